#include "gpu/staging/views_arguments.h"
#include "tests/standin/kernels/kernel.h"

#include <math.h>
#include <string.h>

/* False if it checks the elements, and one is not finite. */
static bool walk_item(const gn_view_arguments *args, gamnum_view from, gamnum_view to,
                      bool failed) {
    bool checks = args->action == GN_VIEW_COPY_CHECKED || args->action == GN_VIEW_CHECK;
    bool all_finite = true;
    for (int64_t col = 0; col < from.cols; col++) {
        int64_t first = args->action == GN_VIEW_COPY_BELOW_DIAGONAL ? col + 1 : 0;
        for (int64_t row = first; row < from.rows; row++) {
            bool is_unread = args->lower && row < col;
            bool is_bad = checks && !is_unread && !isfinite(gn_element(from, row, col));
            all_finite &= !is_bad;
            if (args->action == GN_VIEW_CHECK) {
                continue;
            }
            if (failed || is_unread || is_bad) {
                put(to, row, col, failed ? NAN : 0);
            } else { /* outcomes travel as floats, so the bits must stay */
                memmove(gn_at(to, row, col, 0), gn_at(from, row, col, 0),
                        (size_t)gn_type_size(from.type));
            }
        }
    }
    return all_finite;
}

static void walk_view(const void *arguments, standin_grid grid) {
    const gn_view_arguments *args = arguments;
    gamnum_view from = resolved(args->from);
    gamnum_view to = resolved(args->to);
    gn_sink sink = resolved_sink(args->sink, from.count);
    REQUIRE(grid.x * grid.threads >= from.cols * from.count * args->row_threads);
    REQUIRE(to.type == from.type && to.rows == from.rows && to.cols == from.cols);
    bool in_place = args->action == GN_VIEW_COMMIT_IN_PLACE;
    bool commits = in_place || args->action == GN_VIEW_COMMIT;
    for (int64_t item = 0; item < from.count; item++) {
        bool failed = sink.outcomes && sink.outcomes[item * sink.stride].status != GAMNUM_OK;
        if (commits && (failed ? in_place : from.data == to.data)) {
            continue;
        }
        if (!walk_item(args, item_of(from, item), item_of(to, item), commits && failed) &&
            !failed) {
            report_outcome(sink, item, GAMNUM_NOT_FINITE,
                           args->action == GN_VIEW_CHECK ? GN_OVERFLOW_PIVOT : 0);
        }
    }
}

const standin_kernel standin_module_views[] = {
    {"walk_view_f32", walk_view, sizeof(gn_view_arguments)},
    {"walk_view_f64", walk_view, sizeof(gn_view_arguments)},
    {0}};
