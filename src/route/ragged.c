#include "src/route/ragged.h"

static int64_t order_of(gn_orders orders, int64_t item) {
    return orders.starts[item + 1] - orders.starts[item];
}

static int64_t length_of(gn_extent extent, int64_t order, int64_t sides) {
    return extent == GN_ONE ? 1 : extent == GN_K && sides != GN_SQUARE_SIDES ? sides : order;
}

/* The next `count` items of an operand, which is left to point past them. */
static gamnum_view take_items(gamnum_view *rest, int64_t rows, int64_t cols, int64_t count) {
    gamnum_view items = gamnum_batch(rest->type, rest->data, rows, cols, count);
    items.memory = rest->memory;
    rest->data = (char *)rest->data + gn_bytes(items);
    return items;
}

gamnum_status gn_route_ragged(gamnum_context *context, gn_job job, gn_orders orders) {
    gamnum_status first_failure = GAMNUM_OK;
    for (int64_t first = 0, end = 0; first < orders.count; first = end) {
        int64_t order = order_of(orders, first);
        while (end < orders.count && order_of(orders, end) == order) {
            end++;
        }
        gn_job batch = job;
        batch.outcomes = gn_items(job.outcomes, first, end - first);
        for (int role = 0; role < GN_MAX_OPERANDS; role++) {
            const gn_operand_rule *rule = &job.op->operand[role];
            if (gn_present(job.operand[role])) {
                batch.operand[role] =
                    take_items(&job.operand[role], length_of(rule->rows, order, orders.sides),
                               length_of(rule->cols, order, orders.sides), end - first);
            }
        }
        gamnum_status status = gn_route(context, &batch);
        if (status < 0) {
            return status;
        }
        first_failure = first_failure == GAMNUM_OK ? status : first_failure;
        job.note = NULL;
    }
    return first_failure;
}
