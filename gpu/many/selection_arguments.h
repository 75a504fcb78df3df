#ifndef GN_GPU_MANY_SELECTION_ARGUMENTS_H
#define GN_GPU_MANY_SELECTION_ARGUMENTS_H

#include "base/many/pass.h"
#include "gpu/runtime/arguments.h"

/* A block is one warp, and this many fit a multiprocessor's registers. */
enum { GN_SELECTION_BLOCKS = 16 };

/* A tile has 32 rows. Its columns are the rows' weights, then X's, then the
 * scores, padded for the tensor cores. The stride spreads a fragment over all banks. */
enum { GN_TILE_ROWS = 32, GN_TILE_STRIDE = 36, GN_TILE_PANEL = 16 };

GN_FORMULA int gn_tile_doubles(int n) {
    int panels = (n + GN_PASS_SCORES + GN_TILE_PANEL - 1) / GN_TILE_PANEL;
    return GN_TILE_STRIDE * (1 + panels * GN_TILE_PANEL);
}

typedef struct gn_selection_arguments {
    /* Column-major. What the responses share has an item stride of zero. */
    gamnum_view x, y, prior_weight, offset;

    gn_batch_outputs outputs;
    gn_sink sink;
    double *numbers;

    /* A column for each block. Absent tiles are in shared memory. */
    gamnum_view tiles, workspaces;

    int *taken; /* counts the responses that blocks have begun, from zero */
    gn_batch_model model;
} gn_selection_arguments;

GN_FORMULA gamnum_view gn_item_view(gamnum_view view, int64_t item) {
    view.data = view.data ? (double *)view.data + item * view.item_stride : view.data;
    return view;
}

GN_FORMULA gn_batch_outputs gn_outputs_of(const gn_batch_outputs *all, int64_t response) {
    gn_batch_outputs own = {
        gn_item_view(all->coefficients, response), gn_item_view(all->covariance, response),
        gn_item_view(all->information, response), gn_item_view(all->parameters, response),
        gn_item_view(all->report, response)};
    return own;
}

#endif
