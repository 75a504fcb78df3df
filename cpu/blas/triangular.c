#include "cpu/blas/triangular.h"

#include "cpu/blas/lapack.h"

enum { LEAF_ORDER = 32, ALIGNMENT = 16 };

typedef struct halves {
    gamnum_view first, below, second;
} halves;

static halves split(gamnum_view l) {
    int64_t half = gn_round_up(l.rows / 2, ALIGNMENT);
    int64_t rest = l.rows - half;
    return (halves){gn_block(l, 0, 0, half, half), gn_block(l, half, 0, rest, half),
                    gn_block(l, half, half, rest, rest)};
}

/* b = b l^-1 */
// NOLINTNEXTLINE(misc-no-recursion)
static void divide(gamnum_view b, gamnum_view l) {
    if (l.rows <= LEAF_ORDER) {
        gn_trsm(GN_RIGHT, l, GN_LOWER_TRIANGLE, GN_AS_IS, b);
        return;
    }
    halves parts = split(l);
    gamnum_view left = gn_block(b, 0, 0, b.rows, parts.first.cols);
    gamnum_view right = gn_block(b, 0, left.cols, b.rows, parts.second.cols);
    divide(right, parts.second);
    gn_gemm(-1, right, GN_AS_IS, parts.below, GN_AS_IS, 1, left);
    divide(left, parts.first);
}

/* X21 = -X22 L21 L11^-1 by a solve, not a product with X11, keeps X L - I small (Du Croz and Higham
 * 1992, IMA Journal of Numerical Analysis 12, 1-19). */
// NOLINTNEXTLINE(misc-no-recursion)
void gn_invert_lower(gamnum_view l) {
    if (l.rows <= LEAF_ORDER || gn_blas_threads() != 1) {
        gn_trtri(l, GN_LOWER_TRIANGLE);
        return;
    }
    halves parts = split(l);
    gn_invert_lower(parts.second);
    gn_trmm(GN_LEFT, -1, parts.second, GN_LOWER_TRIANGLE, parts.below);
    divide(parts.below, parts.first);
    gn_invert_lower(parts.first);
}
