#include "src/fit/arrow/expand.h"

#include "base/elements.h"
#include "src/fit/arrow/inverse.h"
#include "src/fit/arrow/sweep.h"

#include <stdlib.h>

enum { PANEL = 64 };

static double *at(gamnum_view view, int64_t row, int64_t col) { return gn_at(view, row, col, 0); }

/* The squares and the shared part, with zeros everywhere else. */
static void expand_diagonal(const gn_arrow_shape *shape, const gn_arrow_matrix *matrix,
                            gamnum_view whole) {
    gn_fill(whole, 0);
    for (int64_t b = 0; b <= shape->block_count; b++) {
        gn_tile square = gn_tile_of(matrix->shared);
        if (b < shape->block_count) {
            gn_arrow_block block = gn_block_at(shape, b);
            square = gn_square_of(matrix, &block);
        }
        const int32_t *columns = shape->columns + shape->block_starts[b];
        for (int64_t j = 0; j < square.cols; j++) {
            for (int64_t i = 0; i < square.rows; i++) {
                *at(whole, columns[i], columns[j]) = gn_tile_column(square, j)[i];
            }
        }
    }
}

void gn_expand_matrix(const gn_arrow_shape *shape, const gn_arrow_matrix *matrix,
                      gamnum_view whole) {
    const int32_t *shared = shape->columns + gn_local_count(shape);
    expand_diagonal(shape, matrix, whole);
    for (int64_t b = 0; b < shape->block_count; b++) {
        gn_arrow_block block = gn_block_at(shape, b);
        for (int64_t j = 0; j < block.order; j++) {
            for (int64_t i = 0; i < block.met; i++) {
                int64_t row = shared[gn_met_column(shape, &block, i)];
                *at(whole, row, block.columns[j]) = *at(whole, block.columns[j], row) =
                    gn_tile_column(gn_cross_of(matrix, &block), j)[i];
            }
        }
    }
}

gamnum_status gn_expand_inverse(const gn_arrow_shape *shape, const gn_arrow_matrix *factor,
                                gamnum_view inverse) {
    int64_t p = shape->p;
    gamnum_view units = gamnum_matrix(gn_zeros(p * PANEL), p, PANEL);
    gamnum_status status = gn_present(units) ? GAMNUM_OK : gn_no_memory(shape->context);
    for (int64_t first = 0; status == GAMNUM_OK && first < p; first += PANEL) {
        units.cols = gn_min(PANEL, p - first);
        gn_fill(units, 0);
        for (int64_t j = 0; j < units.cols; j++) {
            *at(units, first + j, j) = 1;
        }
        status = gn_arrow_solve(shape, factor, units, gn_block(inverse, 0, first, p, units.cols));
    }
    gn_mirror_lower(inverse);
    free(units.data);
    return status;
}

/* K = [diag(K(b)), -G K(shared); 0, K(shared)] */
void gn_expand_root(const gn_arrow_shape *shape, const gn_arrow_matrix *factor, gamnum_view root) {
    const int32_t *shared = shape->columns + gn_local_count(shape);
    expand_diagonal(shape, factor, root);
    for (int64_t k = 0; k < shape->q; k++) {
        const double *column = at(factor->shared, 0, k);
        for (int64_t b = 0; b < shape->block_count; b++) {
            gn_arrow_block block = gn_block_at(shape, b);
            for (int64_t j = 0; j < block.order; j++) {
                const double *loadings = gn_tile_column(gn_cross_of(factor, &block), j);
                *at(root, block.columns[j], shared[k]) =
                    -gn_met_dot(shape, &block, loadings, column);
            }
        }
    }
}
