/* Penalties as roots: S = E'E. A large multiple of S magnifies the rounding in its null space until
 * that competes with the data; the same multiple of E'E does not.
 *
 * Each penalty is cut into blocks that share no column, and equal blocks are held once. So a ridge
 * is one block of one column with many copies, and I x S x I is a few blocks with copies of S. */
#ifndef GN_FIT_PENALTY_H
#define GN_FIT_PENALTY_H

#include "base/penalties.h"
#include "cpu/blas/lapack.h"
#include "src/design/design.h"

gamnum_status gn_check_sp(gamnum_context *context, double sp, int64_t index);

/* Checks and factors the penalties of a model from gn_read_model, and points it to a copy of them
 * in this release's layout. gn_penalties_close is due even if this fails. */
gamnum_status gn_penalties_open(gn_penalties *penalties, gamnum_context *context, int64_t p,
                                gamnum_model *model);
void gn_penalties_close(gn_penalties *penalties);

/* The blocks, and the rows of E, that come before this penalty's. It may be one past the last. */
int64_t gn_first_penalty_block(const gn_penalties *penalties, int64_t penalty);
int64_t gn_first_penalty_row(const gn_penalties *penalties, int64_t penalty);

/* Adds one penalty's diagonal, without its sp, to p numbers. */
void gn_add_penalty_diagonal(const gn_penalties *penalties, int64_t penalty, double *diagonal);

/* Subtracts diag(V S) from p numbers, for a symmetric V with both triangles. */
void gn_subtract_penalized_diagonal(const gn_penalties *penalties, gamnum_view v, double *diagonal);

/* product = E v, and result += E'e. The matrices may have any strides. */
void gn_penalty_root_times(const gn_penalties *penalties, gamnum_view v, gamnum_view product);
void gn_add_transposed_root_times(const gn_penalties *penalties, gamnum_view e, gamnum_view result);

/* The second for one penalty's rows of E alone. */
void gn_add_one_transposed_root_times(const gn_penalties *penalties, int64_t penalty, gamnum_view e,
                                      gamnum_view result);

/* One penalty's rows of a matrix that has E's. */
gamnum_view gn_rows_of_penalty(const gn_penalties *penalties, int64_t penalty, gamnum_view e);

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
