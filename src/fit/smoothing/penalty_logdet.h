/* log |S|+, the log product of the total penalty's positive eigenvalues, as a function of the
 * smoothing parameters. A block that overlaps no other adds rank log sp and a constant. Blocks that
 * overlap are factored together at each sp, by a QR with sorted rows and pivoted columns, which
 * stays accurate however far apart their sp are (Cox and Higham 1998). Nothing here is collective.
 */
#ifndef GN_FIT_SMOOTHING_PENALTY_LOGDET_H
#define GN_FIT_SMOOTHING_PENALTY_LOGDET_H

#include "src/fit/penalty.h"
#include "src/fit/smoothing/search.h"

/* Blocks whose columns overlap. Their rows of E are diag(lengths) basis B, where `basis` has
 * orthonormal columns and B, of full rank, only adds a constant. */
typedef struct gn_overlap_group {
    gamnum_view basis;
    double *lengths;
    int64_t *owners;  /* each row's penalty */
    int64_t *sources; /* and its row in E */
    void *memory;
} gn_overlap_group;

typedef struct gn_penalty_logdet {
    gamnum_context *context;
    const gn_penalties *penalties;
    int64_t rank;
    double constant;
    double *lone_ranks; /* for each penalty, of its blocks that overlap no other */
    bool *overlaps;     /* for each penalty, whether it has rows in a group */
    gn_overlap_group *groups;
    int64_t group_count;
    void *memory;
} gn_penalty_logdet;

/* Penalties whose sp is zero are left out for good. `data` is diag(X'WX), which gives the columns'
 * scales. A zeroed one may be closed, and one that failed to open must be. */
gamnum_status gn_penalty_logdet_open(gn_penalty_logdet *logdet, gamnum_context *context,
                                     const gn_penalties *penalties, const double *data);
void gn_penalty_logdet_close(gn_penalty_logdet *logdet);

/* Subtracts half of log |S|+ from the score and its derivatives. */
gamnum_status gn_penalty_logdet_subtract(const gn_penalty_logdet *logdet, gn_score *score);

/* Writes the lower triangle of E S^+ E' for the groups' rows. Row i of E goes to places[i], or
 * nowhere if that is negative. */
gamnum_status gn_overlap_hat(const gn_penalty_logdet *logdet, const int64_t *places,
                             gamnum_view hat);

/* For a matrix A + E'E, adds `factor` times the derivatives of its log determinant, given the lower
 * triangle of E (A + E'E)^-1 E' and each row's penalty. */
void gn_add_logdet_derivatives(gamnum_view hat, const int64_t *owners, double factor, int64_t count,
                               gn_score *score);

#endif
