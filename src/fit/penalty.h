/* Penalties as roots: S = E'E. A large multiple of S magnifies the rounding in its null space until
 * that competes with the data; the same multiple of E'E does not.
 *
 * Each penalty is cut into its diagonal blocks, and each block's root comes from a pivoted Cholesky
 * factorization (Higham 2002, section 10.3). */
#ifndef GN_FIT_PENALTY_H
#define GN_FIT_PENALTY_H

#include "cpu/blas/lapack.h"
#include "src/design/design.h"

/* A diagonal block of one penalty. */
typedef struct gn_penalty_block {
    int64_t penalty, first;
    int64_t first_row; /* in E */
    gamnum_view root;  /* the block's size x its rank, packed: each column is a row of E */
} gn_penalty_block;

typedef struct gn_penalties {
    int64_t p, count, block_count;
    int64_t rows; /* of E */
    gn_penalty_block *blocks;
    double *sp; /* for each penalty; the roots are not multiplied by it */
} gn_penalties;

gamnum_status gn_check_sp(gamnum_context *context, double sp, int64_t index);

/* Checks and factors the penalties. gn_penalties_close is due even if this fails. */
gamnum_status gn_penalties_open(gn_penalties *penalties, gamnum_context *context, int64_t p,
                                const gamnum_penalty *given, int64_t count);
void gn_penalties_close(gn_penalties *penalties);

/* The rows of E that come before this penalty's. It may be one past the last. */
int64_t gn_first_penalty_row(const gn_penalties *penalties, int64_t penalty);

/* Adds S to the lower triangle of a packed p x p matrix. */
void gn_penalties_add_to(const gn_penalties *penalties, double *total);

/* product = op(matrix) E' */
void gn_times_penalty_root(const gn_penalties *penalties, gamnum_view matrix, gn_transpose op,
                           gamnum_view product);

typedef struct gn_penalty_value {
    double value, noise; /* beta' S beta, and a bound on its rounding */
} gn_penalty_value;

/* Sets e_beta = E beta, with zeros for entries that are only rounding, and subtracts S beta from
 * `gradient`. Both are optional. */
gn_penalty_value gn_penalties_apply(const gn_penalties *penalties, const double *beta,
                                    double *e_beta, double *gradient);

#endif
