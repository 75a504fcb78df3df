#include "gpu/qr/qr_arguments.h"
#include "tests/standin/kernels/kernel.h"

static void copy_upper(const void *arguments, standin_grid grid) {
    gn_qr_upper_arguments args = *(const gn_qr_upper_arguments *)arguments;
    RESOLVE(&args.from, &args.to);
    REQUIRE(grid.x * grid.threads >= 32 * args.to.cols * args.to.count);
    for (int64_t item = 0; item < args.to.count; item++) {
        for (int64_t col = 0; col < args.to.cols; col++) {
            for (int64_t row = 0; row < args.to.rows; row++) {
                put(item_of(args.to, item), row, col,
                    row <= col ? element_or(item_of(args.from, item), row, col, row == col) : 0);
            }
        }
    }
}

const standin_kernel standin_module_qr_blocked[] = {
    {"copy_upper_f64", copy_upper, sizeof(gn_qr_upper_arguments)}, {0}};
