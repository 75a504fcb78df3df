/* What the formulas of every family take and return. Both C and CUDA C++ compile this folder. */
#ifndef GN_BASE_FAMILY_FORMULA_H
#define GN_BASE_FAMILY_FORMULA_H

#include "include/gamnum.h"

#include <math.h>
#include <stdbool.h>

#ifdef __CUDACC__
#define GN_FORMULA static __host__ __device__ __forceinline__
#elif !defined(GN_FORMULA)
#define GN_FORMULA static inline
#endif

#define GN_PI 3.14159265358979323846

/* A mean this close to a response at the edge of its range is saturated. */
#define GN_SATURATION 1e-9

/* Expected or observed information. pirls_qr reaches the negative observed weights by negating. */
typedef enum gn_weights { GN_FISHER, GN_NEWTON, GN_NEWTON_NEGATED } gn_weights;

/* How a pass over the rows turns y and eta into a working weight and a score. */
typedef struct gn_row_model {
    gamnum_family family;
    gamnum_link link; /* never the default */
    gn_weights weights;

    /* How far, from 0 to 1, a Newton weight below Fisher's is raised toward it. One above is kept,
     * since there Fisher's would overshoot. */
    double fisher_fraction;

    double theta;
    double least_start; /* a starting mean where the response cannot be one */

    /* The fraction of the start from the data that is still in eta: 1 at first, with beta = 0, and
     * 0 once a whole step has stayed in range. The score then also asks a step to replace it. */
    double start_fraction;

    /* Responses at the edge of their range move this far inside, which is a logarithmic barrier. */
    double barrier;
} gn_row_model;

/* A row of prior weight one and scale one, whose log likelihood is l(eta). */
typedef struct gn_unit {
    double half_deviance; /* NaN where eta is out of range */
    double score;         /* l' */
    double fisher;        /* -E(l'') */
    double newton;        /* -l'' */
    double pearson;       /* (y - mu)^2 / V(mu) in a family with a scale, and 0 in the others */
    bool saturated;
} gn_unit;

/* Of a gn_unit's Newton weight, in eta. REML's gradient needs the first, and its Hessian both. */
typedef struct gn_weight_derivatives {
    double first, second;
} gn_weight_derivatives;

/* A function's value, and its two derivatives in the log of its argument. */
typedef struct gn_log_derivatives {
    double value, first, second;
} gn_log_derivatives;

/* Unlike fmin and fmax, these become vector instructions. */
GN_FORMULA double gn_lesser(double a, double b) { return a < b ? a : b; }
GN_FORMULA double gn_greater(double a, double b) { return a > b ? a : b; }

#endif
