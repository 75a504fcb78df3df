/* log |S|+, the log product of the total penalty's positive eigenvalues, as a function of the
 * smoothing parameters. A block that overlaps no other adds rank log sp and a constant. Blocks that
 * overlap are taken together, and once for all their repeats. Nothing here is collective. */
#ifndef GN_FIT_LAPLACE_PENALTY_LOGDET_H
#define GN_FIT_LAPLACE_PENALTY_LOGDET_H

#include "src/fit/overlap/components.h"
#include "src/fit/overlap/general_sum.h"
#include "src/fit/overlap/kronecker_sum.h"
#include "src/fit/search/search.h"

/* Components that match. Their penalties are a Kronecker sum if `kronecker` is set. */
typedef struct gn_overlap_group {
    int64_t copies, last_component;
    int64_t rows, rank; /* of one copy */
    int64_t penalty_count;
    int64_t *penalties;
    double *root_sp;
    gn_overlap_terms terms;
    gn_kronecker_sum *kronecker;
    gn_general_sum general;
    void *memory;
} gn_overlap_group;

typedef struct gn_penalty_logdet {
    gamnum_context *context;
    const gn_penalties *penalties;
    int64_t rank;
    double constant;
    double *lone_ranks; /* for each penalty, of its blocks that overlap no other */
    bool *overlaps;     /* for each penalty, whether it has rows in a group */
    gn_components components;
    int64_t *previous; /* for each component, the one before it in its group, or -1 */
    gn_overlap_group *groups;
    int64_t group_count;
    void *memory;
} gn_penalty_logdet;

/* Penalties whose sp is zero are left out for good. `data` is diag(X'WX), which gives the columns'
 * scales. A zeroed one may be closed, and one that failed to open must be. */
gamnum_status gn_penalty_logdet_open(gn_penalty_logdet *logdet, gamnum_context *context,
                                     const gn_penalties *penalties, const double *data);
void gn_penalty_logdet_close(gn_penalty_logdet *logdet);

/* Writes an orthonormal basis of the penalties' null space into a zeroed p x (p - rank). */
gamnum_status gn_penalty_null_space(const gn_penalty_logdet *logdet, gamnum_view basis);

/* Subtracts half of log |S|+ from the score and its derivatives. */
gamnum_status gn_penalty_logdet_subtract(const gn_penalty_logdet *logdet, gn_score *score);

/* Writes the lower triangle of E S^+ E' for the groups' rows. Row i of E goes to places[i], or
 * nowhere if that is negative, as it must be for all of a penalty's rows or none. */
gamnum_status gn_overlap_hat(const gn_penalty_logdet *logdet, const int64_t *places,
                             gamnum_view hat);

#endif
