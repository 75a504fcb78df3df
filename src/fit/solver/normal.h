/* The normal equations (X'WX + S) step = gradient, scaled to a unit diagonal. Their matrices stay
 * on the device that holds X, and are made again on the host if it dies. */
#ifndef GN_FIT_SOLVER_NORMAL_H
#define GN_FIT_SOLVER_NORMAL_H

#include "base/family/convergence.h"
#include "src/design/design.h"

typedef struct gn_normal {
    gamnum_design *design;
    gamnum_view penalty; /* optional, and set by the owner, as is the mask of dropped columns */
    const double *dropped;
    gn_cache penalty_cache;
    gamnum_view gram, scaled;
    double *scale, *sides, *solutions;
    int *order;
    bool host_only; /* since a device failed */

    /* The job that made the gram, with its own copies of what the caller may change. */
    gn_job source;
    gn_row_model source_rows;
    double *source_beta;
    double source_sums[GN_SUM_COUNT];

    gamnum_view host_gram, host_scaled;
    void *memory;
} gn_normal;

/* gn_normal_close is due even if this fails. */
gamnum_status gn_normal_open(gn_normal *normal, gamnum_design *design);
void gn_normal_close(gn_normal *normal);

/* Runs design_crossprod or pirls_pass with its GRAM output going here, summed over shards. */
gamnum_status gn_normal_form(gn_normal *normal, gn_job job);

/* Moves a gram that is on the host to a GPU, if there is room. */
void gn_normal_move_to_device(gn_normal *normal);

/* The rest are not collective. `inflation` is the trace of the scaled matrix's inverse, which is
 * within a factor p of its condition number; a solve only estimates it. */
gamnum_status gn_normal_solve(gn_normal *normal, double ridge, const double *gradient, double *step,
                              double *inflation);
gamnum_status gn_normal_invert(gn_normal *normal, double *inverse, double *logdet,
                               double *inflation);

/* A p x p K with K K' = (X'WX + S)^-1, whose dropped rows are zero. */
gamnum_status gn_normal_inverse_root(gn_normal *normal, gamnum_view root);

/* A p x p R with R'R = X'WX, which may be singular. Its dropped columns are zero. */
gamnum_status gn_normal_gram_root(gn_normal *normal, gamnum_view root);

/* |diag(X'WX)|, with ones for zeros. */
gamnum_status gn_normal_diagonal(gn_normal *normal, double *diagonal);

/* Column-major r with r'r = X'WX, and the inflation of X'WX alone. `note` goes into the log. */
gamnum_status gn_normal_triangle(gn_normal *normal, const char *note, gamnum_view r,
                                 double *inflation);

#endif
