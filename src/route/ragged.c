#include "src/route/ragged.h"

#include "src/context/context.h"

static int64_t order_of(gn_orders orders, int64_t item) {
    return orders.orders ? orders.orders[item] : orders.starts[item + 1] - orders.starts[item];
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

static gamnum_status check_and_route(gamnum_context *context, gn_job job, gn_orders orders) {
    if (!context) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    gn_clear_error(context);
    bool valid = orders.count >= 0 && orders.sides >= 0 && (orders.orders || orders.count == 0);
    for (int role = 0; role < GN_MAX_OPERANDS && valid; role++) {
        const gn_operand_rule *rule = &job.op->operand[role];
        gamnum_view view = job.operand[role];
        double length = 0;
        for (int64_t item = 0; item < orders.count && gn_present(view); item++) {
            int64_t order = order_of(orders, item);
            valid &= order >= 0;
            length += (double)order * (double)length_of(rule->cols, order, orders.sides);
        }
        valid &= !gn_present(view) || ((double)view.rows == length && view.row_stride == 1);
    }
    valid &= !gn_present(job.outcomes) || job.outcomes.count == orders.count;
    return valid ? gn_route_ragged(context, job, orders)
                 : gn_fail(context, GAMNUM_INVALID_ARGUMENT,
                           "%s: the operands do not match the orders", job.op->name);
}

gamnum_status gamnum_cholesky_lower_ragged(gamnum_context *context, const int32_t *orders,
                                           int64_t count, gamnum_view a, gamnum_view l,
                                           gamnum_view outcomes) {
    gn_job job = {.op = &gn_op_cholesky_lower,
                  .operand = {[GN_CHOL_A] = a, [GN_CHOL_L] = l},
                  .outcomes = outcomes};
    return check_and_route(context, job, (gn_orders){.orders = orders, .count = count});
}

gamnum_status gamnum_chol_solve_ragged(gamnum_context *context, const int32_t *orders,
                                       int64_t count, int64_t nrhs, gamnum_view a, gamnum_view b,
                                       gamnum_view x, gamnum_view l, gamnum_view outcomes) {
    gn_job job = {.op = &gn_op_chol_solve,
                  .operand = {[GN_CHOL_A] = a, [GN_CHOL_B] = b, [GN_CHOL_L] = l, [GN_CHOL_X] = x},
                  .outcomes = outcomes};
    return check_and_route(context, job,
                           (gn_orders){.orders = orders, .count = count, .sides = nrhs});
}
