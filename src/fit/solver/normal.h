/* The normal equations (X'WX + S) step = gradient, scaled to a unit diagonal. X'WX, the factor and
 * the inverse are each made once, and kept until the weights, the sp or the dropped columns change.
 * They stay on the device that holds X, and are made again on the host if it dies. */
#ifndef GN_FIT_SOLVER_NORMAL_H
#define GN_FIT_SOLVER_NORMAL_H

#include "base/family/convergence.h"
#include "src/fit/penalty.h"

typedef struct gn_normal {
    gamnum_design *design;

    /* Optional, and set by the owner: S as blocks or as a matrix, and the mask of dropped columns.
     */
    const gn_penalties *penalties;
    gamnum_view penalty;
    const double *dropped;

    gn_cache penalty_cache, numbers_cache;
    gamnum_view gram, scaled, inverse;
    double *scale, *sides, *solutions;
    gamnum_view diagonals; /* of invert_hessian */
    bool host_only;        /* since a device failed */

    /* A GPU has inverted this gram's Hessian. If the gram serves again, it goes there too, even
     * where the passes over X do not. */
    bool worth_moving;

    bool factored; /* `scaled` holds the factor */
    bool inverted;
    double *dropped_in_factor;
    double inflation; /* the factor's estimate */

    /* The job that made the gram, with its own copies of what the caller may change. */
    gn_job source;
    gn_row_model source_rows;
    double *source_beta;
    double source_sums[GN_SUM_COUNT];

    gamnum_view host_gram, host_scaled, host_inverse;
    void *memory;
} gn_normal;

/* gn_normal_close is due even if this fails. */
gamnum_status gn_normal_open(gn_normal *normal, gamnum_design *design);
void gn_normal_close(gn_normal *normal);

/* Runs design_crossprod or pirls_pass with its GRAM output going here, summed over shards. */
gamnum_status gn_normal_form(gn_normal *normal, gn_job job);

/* Moves a gram that is on the host to a GPU, if there is room. */
void gn_normal_move_to_device(gn_normal *normal);

/* Follows a change in the penalties' sp. */
void gn_normal_forget_factor(gn_normal *normal);

/* The rest are not collective. `inflation` is the trace of the scaled matrix's inverse, which is
 * within a factor p of its condition number; a solve only estimates it. The first keeps no factor.
 */
gamnum_status gn_normal_solve_with_ridge(gn_normal *normal, double ridge, const double *gradient,
                                         double *step, double *inflation);
gamnum_status gn_normal_solve(gn_normal *normal, const double *gradient, double *step,
                              double *inflation);

/* A p x p R with R'R = X'WX, which may be singular. Its dropped columns are zero. */
gamnum_status gn_normal_gram_root(gn_normal *normal, gamnum_view root);

/* |diag(X'WX)|, with ones for zeros. */
gamnum_status gn_normal_diagonal(gn_normal *normal, double *diagonal);

/* Column-major r with r'r = X'WX, and the inflation of X'WX alone. `note` goes into the log. */
gamnum_status gn_normal_triangle(gn_normal *normal, const char *note, gamnum_view r,
                                 double *inflation);

/* Runs an action on the matrices, and again if it has lost their device. */
typedef gamnum_status (*gn_normal_action)(gn_normal *normal, const void *request);
gamnum_status gn_with_normal(gn_normal *normal, gn_normal_action action, const void *request);

/* For actions: bringing the factor up to date; a Hessian op's job on the penalties' blocks; and a
 * p x p matrix on the device of the others, absent if there is no such place. */
gamnum_status gn_normal_need_factor(gn_normal *normal);
gn_job gn_normal_penalty_job(gn_normal *normal, const gn_op *op,
                             const gn_hessian_parameters *parameters);
gamnum_view gn_normal_matrix_beside(const gn_normal *normal);

#endif
