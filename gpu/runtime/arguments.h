/* What launchers in C and kernels in CUDA C++ both see. A kernel takes one struct by value, which
 * is declared in a header next to it. */
#ifndef GN_GPU_RUNTIME_ARGUMENTS_H
#define GN_GPU_RUNTIME_ARGUMENTS_H

#include "include/gamnum.h"

/* The sink is where a kernel writes each item's outcome. The host reads `outcomes` only if
 * `any_failed`, a word of mapped host memory, was set. */
typedef struct gn_sink {
    gamnum_outcome *outcomes;
    int64_t stride;
    int *any_failed;
} gn_sink;

#endif
