/* What the formulas of every family take and return. Both C and CUDA C++ compile this folder. */
#ifndef GN_BASE_FAMILY_FORMULA_H
#define GN_BASE_FAMILY_FORMULA_H

#include "base/system/compiler.h"
#include "include/gamnum.h"

#include <math.h>
#include <stdbool.h>

#ifdef __CUDACC__
#define GN_FORMULA static __host__ __device__ __forceinline__
#elif !defined(GN_FORMULA)
#define GN_FORMULA static inline
#endif

/* A loop over rows is vectorized only once the loops within it are gone. */
#ifdef __CUDA_ARCH__
#define GN_UNROLLED _Pragma("unroll")
#elif defined(__CUDACC__)
#define GN_UNROLLED
#else
#define GN_UNROLLED _Pragma("GCC unroll 16")
#endif

/* For a loop that few rows reach. */
#ifdef __CUDA_ARCH__
#define GN_ROLLED _Pragma("unroll 1")
#else
#define GN_ROLLED
#endif

#define GN_PI 3.14159265358979323846

/* A mean this close to a response at the edge of its range is saturated. */
#define GN_SATURATION 1e-9
#define GN_LOG_SATURATION (-20.72)

/* Expected or observed information. pirls_qr reaches the negative observed weights by negating. */
typedef enum gn_weights { GN_FISHER, GN_NEWTON, GN_NEWTON_NEGATED } gn_weights;

/* A family's own parameters, and the pairs (0, 0), (1, 0) and (1, 1) of them. */
enum { GN_MOST_THETAS = 2, GN_MOST_THETA_PAIRS = 3 };

/* How a pass over the rows turns y and eta into a working weight and a score. */
typedef struct gn_row_model {
    gamnum_family family;
    gamnum_link link; /* never the default */
    gn_weights weights;

    /* How far, from 0 to 1, a Newton weight below Fisher's is raised toward it. One above is kept,
     * since there Fisher's would overshoot. */
    double fisher_fraction;

    double theta[GN_MOST_THETAS]; /* 0 past the family's last */
    double link_power;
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
    double pearson;       /* (y - mu)^2 / V(mu) in a family with a scale; else see gn_pearson_at */
    bool saturated;
} gn_unit;

/* Of a gn_unit's weights, in eta. */
typedef struct gn_weight_derivatives {
    double first, second; /* of Newton's: REML's gradient needs the first, and its Hessian both */
    double fisher_first;
} gn_weight_derivatives;

/* Of a gn_unit, and of its Newton weight's slope in eta, in the log of each theta and then in those
 * of each pair. */
typedef struct gn_theta_derivatives {
    double half_deviance[GN_MOST_THETAS], score[GN_MOST_THETAS];
    double newton[GN_MOST_THETAS], newton_eta[GN_MOST_THETAS];
    double half_deviance_pair[GN_MOST_THETA_PAIRS], score_pair[GN_MOST_THETA_PAIRS];
    double newton_pair[GN_MOST_THETA_PAIRS];
} gn_theta_derivatives;

GN_FORMULA gn_theta_derivatives gn_no_theta_derivatives(void) {
    gn_theta_derivatives none = {{0}, {0}, {0}, {0}, {0}, {0}, {0}};
    return none;
}

/* The derivatives of a function from order 0 to 4. */
typedef struct gn_jet {
    double at[5];
} gn_jet;

GN_FORMULA gn_jet gn_jet_times(double factor, gn_jet jet) {
    GN_UNROLLED for (int order = 0; order < 5; order++) { jet.at[order] *= factor; }
    return jet;
}

/* a + factor b */
GN_FORMULA gn_jet gn_jet_sum(gn_jet a, double factor, gn_jet b) {
    GN_UNROLLED for (int order = 0; order < 5; order++) { a.at[order] += factor * b.at[order]; }
    return a;
}

/* Of f(g(x)), from those of f at g(x) and of g at x, by Faa di Bruno's formula. */
GN_FORMULA gn_jet gn_compose(gn_jet outer, gn_jet inner) {
    const double *f = outer.at;
    const double *g = inner.at;
    gn_jet both = {{f[0], f[1] * g[1], f[2] * g[1] * g[1] + f[1] * g[2],
                    (f[3] * g[1] * g[1] + 3 * f[2] * g[2]) * g[1] + f[1] * g[3],
                    (f[4] * g[1] * g[1] + 6 * f[3] * g[2]) * g[1] * g[1] +
                        f[2] * (3 * g[2] * g[2] + 4 * g[1] * g[3]) + f[1] * g[4]}};
    return both;
}

/* `change` is the half deviance's derivative in one log theta, as a function of eta. */
GN_FORMULA void gn_set_theta(gn_theta_derivatives *result, int theta, gn_jet change) {
    result->half_deviance[theta] = change.at[0];
    result->score[theta] = -change.at[1];
    result->newton[theta] = change.at[2];
    result->newton_eta[theta] = change.at[3];
}

GN_FORMULA void gn_set_theta_pair(gn_theta_derivatives *result, int pair, gn_jet change) {
    result->half_deviance_pair[pair] = change.at[0];
    result->score_pair[pair] = -change.at[1];
    result->newton_pair[pair] = change.at[2];
}

/* A function's value, and its two derivatives in the log of its argument. */
typedef struct gn_log_derivatives {
    double value, first, second;
} gn_log_derivatives;

/* Unlike fmin and fmax, these become vector instructions. */
GN_FORMULA double gn_lesser(double a, double b) { return a < b ? a : b; }
GN_FORMULA double gn_greater(double a, double b) { return a > b ? a : b; }

#endif
