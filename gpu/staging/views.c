#include "gpu/staging/views.h"

#include "gpu/runtime/launch.h"

/* The kernel moves floats and doubles; an outcome is two of the former. */
static gamnum_view as_numbers(gamnum_view view) {
    if (view.type == GAMNUM_OUTCOME) {
        view = (gamnum_view){view.data, GAMNUM_F32, view.memory,         2, 1, view.count,
                             1,         2,          2 * view.item_stride};
    }
    return view;
}

static void walk(gn_lease *lease, gn_view_action action, gamnum_view from, gamnum_view to,
                 gn_part part, gn_sink sink) {
    gn_view_arguments arguments = {as_numbers(from), as_numbers(to),   sink,
                                   action,           part == GN_LOWER, 1};
    from = arguments.from;
    while (arguments.row_threads < GN_VIEW_THREADS &&
           (int64_t)arguments.row_threads * (arguments.row_threads < 32 ? 1 : GN_VIEW_UNROLL) <
               from.rows) {
        arguments.row_threads *= 2;
    }
    gn_grid grid = {
        .x = gn_ceil_div(from.cols * from.count, GN_VIEW_THREADS / arguments.row_threads),
        .y = gn_min(gn_ceil_div(from.rows, (int64_t)arguments.row_threads * GN_VIEW_UNROLL), 65535),
        .threads = GN_VIEW_THREADS};
    gn_launch(lease, "views", GN_TYPED_NAME(from.type, "walk_view"), grid, &arguments);
}

void gn_device_copy(gn_lease *lease, gamnum_view from, gamnum_view to, gn_part part) {
    walk(lease, GN_VIEW_COPY, from, to, part, (gn_sink){0});
}

void gn_device_copy_checked(gn_lease *lease, gamnum_view from, gamnum_view to, gn_part part,
                            gn_sink sink) {
    walk(lease, GN_VIEW_COPY_CHECKED, from, to, part, sink);
}

void gn_device_mirror_lower(gn_lease *lease, gamnum_view view) {
    walk(lease, GN_VIEW_COPY_BELOW_DIAGONAL, view, gamnum_transposed(view), GN_LOWER, (gn_sink){0});
}

void gn_device_check(gn_lease *lease, gamnum_view view, gn_sink sink) {
    walk(lease, GN_VIEW_CHECK, view, view, GN_ALL, sink);
}

void gn_device_commit(gn_lease *lease, gamnum_view from, gamnum_view to, bool in_place,
                      gn_sink sink) {
    walk(lease, in_place ? GN_VIEW_COMMIT_IN_PLACE : GN_VIEW_COMMIT, from, to, GN_ALL, sink);
}
