#include "gpu/design/gram.h"

#include "gpu/design/gram_arguments.h"
#include "gpu/runtime/launch.h"

typedef struct gram_shape {
    const char *kernel;
    int64_t panel, panels, depth, stages;
    int64_t blocks_a_processor;
} gram_shape;

/* As instantiated in gram.cu. The last two fit 99 KB and 64 KB of shared memory. */
static const gram_shape shapes[] = {
    {"gram_32", 32, 1, 16, 5, 6},           {"gram_64", 64, 1, 16, 5, 3},
    {"gram_128", 128, 1, 16, 5, 1},         {"gram_wide", 128, 2, 32, 3, 1},
    {"gram_wide_shallow", 128, 2, 8, 4, 1}, {"gram_wide_thin", 128, 2, 4, 3, 1}};

/* Tiles differ in cost, so with several the card is balanced by running many waves of them. */
enum { WAVES = 24, FEWEST_SLICE_ROWS = 128 };

static int64_t shared_bytes(const gram_shape *shape) {
    int64_t of_x = shape->panels * shape->panel * (shape->depth + GN_GRAM_PADDING);
    return shape->stages * (of_x + 2 * shape->depth) * (int64_t)sizeof(double);
}

static const gram_shape *shape_for(const gn_lease *lease, int64_t p) {
    const gram_shape *last = &shapes[sizeof shapes / sizeof *shapes - 1];
    const gram_shape *shape = shapes;
    while (shape < last && ((shape->panels == 1 && p > shape->panel) ||
                            shared_bytes(shape) > lease->max_shared_bytes)) {
        shape++;
    }
    return shape;
}

gamnum_view gn_partial_sums(gn_lease *lease, gn_totals *totals, gamnum_view total, int64_t slices) {
    if (!gn_present(total)) {
        return total;
    }
    gamnum_view partial = gn_scratch_batch(lease, GAMNUM_F64, total.rows, total.cols, slices);
    totals->arguments.total[totals->count++] =
        (gn_total){partial, total, gn_ceil_div(total.rows, GN_TOTAL_ROWS) * total.cols};
    return partial;
}

void gn_gram(gn_lease *lease, gn_totals *totals, gamnum_view x, gamnum_view w, gamnum_view v,
             gamnum_view gram, gamnum_view xtv) {
    if (!gn_present(gram) && !gn_present(xtv)) {
        return;
    }
    const gram_shape *shape = shape_for(lease, x.cols);
    int64_t panels = gn_ceil_div(x.cols, shape->panel);
    int64_t tiles = gn_present(gram) ? panels * (panels + 1) / 2 : panels;
    int64_t blocks = lease->multiprocessors * shape->blocks_a_processor * (tiles > 1 ? WAVES : 1);
    /* With at least p rows to a slice, the partial sums take no more memory than X. */
    int64_t slice_rows =
        gn_max(gn_ceil_div(x.rows, gn_max(blocks / tiles, 1)), gn_max(FEWEST_SLICE_ROWS, x.cols));
    slice_rows = gn_round_up(slice_rows, shape->depth);
    int64_t slices = gn_ceil_div(x.rows, slice_rows);
    gn_gram_arguments arguments = {.x = x,
                                   .w = w,
                                   .v = v,
                                   .gram = gn_partial_sums(lease, totals, gram, slices),
                                   .xtv = gn_partial_sums(lease, totals, xtv, slices),
                                   .slice_rows = slice_rows,
                                   .paired = x.row_stride == 1 && x.col_stride % 2 == 0 &&
                                             (uintptr_t)x.data % 16 == 0};
    gn_grid grid = {.x = tiles,
                    .y = slices,
                    .threads = (int)(2 * shape->panel),
                    .shared_bytes = shared_bytes(shape)};
    gn_launch(lease, "gram", shape->kernel, grid, &arguments);
}

void gn_add_totals(gn_lease *lease, const gn_totals *totals) {
    gn_grid grid = {0};
    int64_t slices = 1;
    for (int index = 0; index < totals->count; index++) {
        const gn_total *total = &totals->arguments.total[index];
        /* The largest total has nearly all the blocks, so it decides their size. */
        slices = total->blocks > grid.x ? total->partial.count : slices;
        grid.x += total->blocks;
    }
    grid.threads = GN_TOTAL_ROWS * (int)gn_min(gn_ceil_div(slices, 8) + 1, GN_MOST_TOTAL_WARPS);
    gn_launch(lease, "design", "add_totals", grid, &totals->arguments);
}
