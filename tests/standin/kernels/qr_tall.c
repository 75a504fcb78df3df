#include "gpu/qr/qr_arguments.h"
#include "tests/standin/kernels/kernel.h"

#include <math.h>
#include <stdlib.h>

/* R becomes the R factor of [R; row], by Givens rotations. */
static void fold_row(gamnum_view r, double *row) {
    for (int64_t j = 0; j < r.cols; j++) {
        if (row[j] == 0) {
            continue;
        }
        double length = hypot(gn_element(r, j, j), row[j]);
        double cosine = gn_element(r, j, j) / length;
        double sine = row[j] / length;
        for (int64_t col = j; col < r.cols; col++) {
            double above = gn_element(r, j, col);
            put(r, j, col, cosine * above + sine * row[col]);
            row[col] = cosine * row[col] - sine * above;
        }
    }
}

static void fold_rows(const void *arguments, standin_grid grid) {
    gn_qr_fold_arguments args = *(const gn_qr_fold_arguments *)arguments;
    gamnum_view scale = gamnum_vector(args.row_scale, args.left.rows);
    RESOLVE(&args.left, &args.right, &args.triangles, &scale);
    int64_t n = args.triangles.cols;
    REQUIRE(grid.x == args.blocks * args.left.count && args.blocks * n <= args.triangles.rows);
    REQUIRE(args.blocks * args.rows_per_block >= args.left.rows);
    double *values = standin_allocate((size_t)n * sizeof(double));
    for (int64_t item = 0; item < args.left.count; item++) {
        gamnum_view left = item_of(args.left, item);
        gamnum_view right = item_of(args.right, item);
        for (int64_t row = 0; row < left.rows; row++) {
            for (int64_t col = 0; col < n; col++) {
                values[col] = element_or(scale, row, 0, 1) *
                              (col < left.cols ? gn_element(left, row, col)
                                               : gn_element(right, row, col - left.cols));
            }
            int64_t top = row / args.rows_per_block * n;
            fold_row(gn_block(item_of(args.triangles, item), top, 0, n, n), values);
        }
    }
    free(values);
}

#define FOLD_ROWS(suffix, type, depth, slots, threads)                                             \
    {"fold_rows_" #depth "_" #slots "_" #suffix, fold_rows, sizeof(gn_qr_fold_arguments)},
const standin_kernel standin_module_qr_tall[] = {GN_QR_TILES(FOLD_ROWS){0}};
