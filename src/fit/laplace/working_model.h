/* The REML score of the working linear model: a fit's quadratic approximation, whose sp can move
 * with no pass over X. It is the true score where the weights are constant, and otherwise has the
 * true gradient at the fit. Nothing here is collective. */
#ifndef GN_FIT_LAPLACE_WORKING_MODEL_H
#define GN_FIT_LAPLACE_WORKING_MODEL_H

#include "src/fit/laplace/laplace.h"

/* I - E M^-1 E', where M is H or the total penalty. */
typedef struct gn_complement {
    gamnum_view matrix;  /* its lower triangle */
    gamnum_view vectors; /* with `values`, of the selected penalty's diagonal block */
    double *values;
} gn_complement;

typedef struct gn_working_model {
    const gn_laplace *laplace;
    int64_t *first;  /* count + 1: each penalty's rows in the complements; none if it cannot move */
    int64_t *places; /* for each row of E, its row in the complements, or -1 */
    gn_complement of_hessian, of_penalty;

    double budget; /* the flops that are left for selections and moves */

    /* Both are changes since the fit. */
    double *log_sp;
    double score;

    int64_t selected;
    gamnum_view border; /* e and g, for the selected penalty */
    gamnum_view columns, rotated;
    void *index_memory, *memory;
} gn_working_model;

/* A zeroed one may be closed, and one that failed to open must be. */
gamnum_status gn_working_open(gn_working_model *model, const gn_laplace *laplace);
void gn_working_close(gn_working_model *model);

/* False if the penalty is fixed or empty, or too dear for the budget, or that is spent. */
static inline bool gn_working_can_move(const gn_working_model *model, int64_t penalty) {
    return model->budget > 0 && model->first[penalty + 1] > model->first[penalty];
}

/* Goes to the fit that was scored last. */
gamnum_status gn_working_reset(gn_working_model *model);

/* The next two change this penalty's log sp. A move ends the selection. The change is infinite,
 * and no move allowed, where negative weights or rounding would bring H near to singular. */
gamnum_status gn_working_select(gn_working_model *model, int64_t penalty);
double gn_working_score_change(const gn_working_model *model, double step);
void gn_working_move(gn_working_model *model, double step);

#endif
