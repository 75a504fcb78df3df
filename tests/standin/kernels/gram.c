#include "gpu/design/gram_arguments.h"
#include "tests/standin/kernels/kernel.h"

/* The sum of x(i, col) w(i) b(i) over the rows of one slice. */
static double weighted_dot(const gn_gram_arguments *args, int64_t slice, int64_t col, gamnum_view w,
                           gamnum_view b) {
    int64_t end = gn_min((slice + 1) * args->slice_rows, args->x.rows);
    double sum = 0;
    for (int64_t row = slice * args->slice_rows; row < end; row++) {
        sum += gn_element(args->x, row, col) * (element_or(w, row, 0, 1) * gn_element(b, row, 0));
    }
    return sum;
}

static void gram(const void *arguments, standin_grid grid) {
    gn_gram_arguments args = *(const gn_gram_arguments *)arguments;
    RESOLVE(&args.x, &args.w, &args.v, &args.gram, &args.xtv);
    gamnum_view x = args.x;
    int64_t panels = gn_ceil_div(x.cols, grid.threads / 2);
    REQUIRE(grid.x == (gn_present(args.gram) ? panels * (panels + 1) / 2 : panels));
    REQUIRE(grid.y == gn_ceil_div(x.rows, args.slice_rows));
    REQUIRE(!args.paired || (x.row_stride == 1 && (uintptr_t)x.data % 16 == 0 &&
                             x.col_stride % 2 == 0 && args.slice_rows % 2 == 0));
    for (int64_t slice = 0; slice < grid.y; slice++) {
        for (int64_t i = 0; i < x.cols; i++) {
            for (int64_t j = 0; gn_present(args.gram) && j <= i; j++) {
                put(item_of(args.gram, slice), i, j,
                    weighted_dot(&args, slice, i, args.w, gn_block(x, 0, j, x.rows, 1)));
            }
            if (gn_present(args.xtv)) {
                put(item_of(args.xtv, slice), i, 0,
                    weighted_dot(&args, slice, i, gamnum_none(), args.v));
            }
        }
    }
}

const standin_kernel standin_module_gram[] = {
    {"gram_32", gram, sizeof(gn_gram_arguments)},
    {"gram_64", gram, sizeof(gn_gram_arguments)},
    {"gram_128", gram, sizeof(gn_gram_arguments)},
    {"gram_wide", gram, sizeof(gn_gram_arguments)},
    {"gram_wide_thin", gram, sizeof(gn_gram_arguments)},
    {"gram_wide_shallow", gram, sizeof(gn_gram_arguments)},
    {0}};
