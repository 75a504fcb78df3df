/* The arguments of the small eigensolver. */
#ifndef GN_GPU_EIGEN_EIGEN_ARGUMENTS_H
#define GN_GPU_EIGEN_EIGEN_ARGUMENTS_H

#include "gpu/runtime/arguments.h"

/* Shared memory holds each item's matrix with an odd column length, and four more columns. */
#define GN_EIGEN_ELEMENTS(n) (((n) | 1) * ((n) + 4))

/* A block is one warp, which is divided into teams of `team_size` lanes. */
typedef struct gn_eigen_arguments {
    gamnum_view a, values, vectors;
    gn_sink sink;
    int team_size; /* a power of two */
    int most_sweeps;
    int in_place;
} gn_eigen_arguments;

#endif
