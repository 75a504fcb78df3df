#include "cpu/blas/strided.h"

#include "base/elements.h"
#include "cpu/blas/lapack.h"

enum { TILE = 48 };

static bool suits_blas(gamnum_view view) {
    return gn_is_column_major(gn_normalized(view)) ||
           gn_is_column_major(gn_normalized(gamnum_transposed(view)));
}

static gn_transpose make_column_major(gamnum_view *view) {
    bool as_is = gn_is_column_major(gn_normalized(*view));
    *view = gn_normalized(as_is ? *view : gamnum_transposed(*view));
    return as_is ? GN_AS_IS : GN_TRANSPOSE;
}

static void add_by_blas(double alpha, gamnum_view a, gamnum_view b, gamnum_view c) {
    bool flipped = make_column_major(&c) == GN_TRANSPOSE;
    gamnum_view left = flipped ? gamnum_transposed(b) : a;
    gamnum_view right = flipped ? gamnum_transposed(a) : b;
    gn_transpose left_op = make_column_major(&left);
    gn_transpose right_op = make_column_major(&right);
    gn_gemm(alpha, left, left_op, right, right_op, 1, c);
}

static gamnum_view tile_of(gamnum_view view, int64_t row, int64_t col) {
    return gn_block(view, row, col, gn_min(TILE, view.rows - row), gn_min(TILE, view.cols - col));
}

static gamnum_view gathered(gamnum_view tile, double *buffer) {
    if (suits_blas(tile)) {
        return tile;
    }
    gn_copy(tile, gn_packed_like(tile, buffer), GN_ALL);
    return gn_packed_like(tile, buffer);
}

void gn_add_product(double alpha, gamnum_view a, gamnum_view b, gamnum_view c) {
    if (suits_blas(a) && suits_blas(b) && suits_blas(c)) {
        add_by_blas(alpha, a, b, c);
        return;
    }
    double buffers[3][TILE * TILE];
    for (int64_t j = 0; j < c.cols; j += TILE) {
        for (int64_t i = 0; i < c.rows; i += TILE) {
            gamnum_view sum = gathered(tile_of(c, i, j), buffers[2]);
            for (int64_t k = 0; k < a.cols; k += TILE) {
                add_by_blas(alpha, gathered(tile_of(a, i, k), buffers[0]),
                            gathered(tile_of(b, k, j), buffers[1]), sum);
            }
            if (sum.data == buffers[2]) {
                gn_copy(sum, tile_of(c, i, j), GN_ALL);
            }
        }
    }
}
