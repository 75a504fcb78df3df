/* The work on one column-major block of a design's rows. Nothing here skips a zero, so NaN in the
 * block always reaches the result. */
#ifndef GN_CPU_DESIGN_ROW_BLOCK_H
#define GN_CPU_DESIGN_ROW_BLOCK_H

#include "base/job.h"
#include "base/workspace.h"
#include "cpu/simd/design_kernels.h"

/* The rows in a block, a multiple of GN_ROW_GROUP; and the doubles of `scratch` that it needs, a
 * multiple of 8, aligned to 64 bytes. */
int64_t gn_block_height(int64_t rows);
int64_t gn_block_scratch_length(int64_t height, int64_t cols);

/* Rows of an operand, column-major: in place where they already are. */
gamnum_view gn_block_of(gamnum_view view, int64_t first, int64_t rows, double *scratch);

/* The same for a job's X, which may have to be expanded from its terms. Absent if memory ran out.
 */
gamnum_view gn_design_block(const gn_job *job, int64_t first, int64_t rows, double *scratch);

/* The vectors of a gn_block_rows, as entries in a list of workspace.h. */
#define GN_BLOCK_ROWS_ARRAYS(rows, height)                                                         \
    GN_ARRAY((rows).y, height), GN_ARRAY((rows).prior_weight, height),                             \
        GN_ARRAY((rows).offset, height), GN_ARRAY((rows).eta, height),                             \
        GN_ARRAY((rows).weight, height), GN_ARRAY((rows).score, height)

/* Loads `count` rows from `first` on; the prior weight and offset are optional. */
void gn_load_rows(gn_block_rows *rows, gamnum_view y, gamnum_view prior_weight, gamnum_view offset,
                  int64_t first, int64_t count);

/* The same for listed rows. */
void gn_load_listed_rows(gn_block_rows *rows, gamnum_view y, gamnum_view prior_weight,
                         gamnum_view offset, gn_entries listed);

/* From the listed rows of a column to `values`, and back. */
void gn_gather(gamnum_view column, gn_entries listed, double *values);
void gn_scatter(const double *values, gn_entries listed, gamnum_view column);

/* Sets eta, weight and score at `beta` (NULL for zero), and adds to the GN_SUM_COUNT sums. */
void gn_evaluate_rows(const struct gn_row_model *model, gamnum_view x, const double *beta,
                      const gn_block_rows *rows, double *sums);

/* The same for `count` rows whose eta holds x beta. */
void gn_apply_family(const struct gn_row_model *model, int64_t count, const gn_block_rows *rows,
                     double *sums);

static inline void gn_add_to(double *total, const double *part, int64_t length) {
    for (int64_t i = 0; i < length; i++) {
        total[i] += part[i];
    }
}

void gn_add_score(gamnum_view x, const double *score, double *total);

/* Adds x' diag(w) x to the lower triangle of packed `gram`. It may overwrite the upper triangle,
 * and w. */
void gn_add_gram(gamnum_view x, double *w, double *scratch, double *gram);
bool gn_gram_calls_blas(int64_t cols);

/* packed = diag(factors) x */
void gn_scale_rows(gamnum_view x, const double *factors, double *packed);

#endif
