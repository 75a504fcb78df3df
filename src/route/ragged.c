#include "src/route/ragged.h"

#include "base/workspace.h"
#include "src/route/validate.h"

#include <inttypes.h>
#include <stdlib.h>

static int64_t order_of(gn_orders orders, int64_t item) {
    return orders.orders ? orders.orders[item] : orders.starts[item + 1] - orders.starts[item];
}

/* Fills `squares` and, for a fixed number of right-hand sides, `sides`. */
static gamnum_status find_starts(gamnum_context *context, gn_job *job, gn_orders orders,
                                 int64_t *squares, int64_t *sides) {
    const int64_t most = (int64_t)GN_LARGEST_SPAN;
    int64_t largest = 0;
    int64_t square = 0;
    int64_t side = 0;
    double cubes = 0;
    for (int64_t item = 0; item < orders.count; item++) {
        int64_t order = order_of(orders, item);
        squares[item] = square;
        square += order * order;
        if (orders.sides > 0) {
            sides[item] = side;
            side += order * orders.sides;
        }
        if (order < 0 || square > most || side > most) {
            return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "orders", item + 1,
                              "%s: item %" PRId64 " has the order %" PRId64 ", which is %s",
                              job->op->name, item + 1, order,
                              order < 0 ? "negative" : "more than any memory holds");
        }
        largest = gn_max(largest, order);
        cubes += (double)(order * order) * (double)order;
    }
    squares[orders.count] = square;
    sides[orders.sides > 0 ? orders.count : 0] = side;
    bool square_sides = orders.sides == GN_SQUARE_SIDES;
    job->ragged = (gn_ragged){.square_starts = squares,
                              .side_starts = square_sides       ? squares
                                             : orders.sides > 0 ? sides
                                                                : NULL,
                              .cubes = cubes};
    job->m = job->n = largest;
    job->k = square_sides ? largest : orders.sides;
    job->count = orders.count;
    return GAMNUM_OK;
}

static gamnum_status route_measured(gamnum_context *context, gn_job *job) {
    double squares = (double)job->ragged.square_starts[job->count];
    if (job->n == 0 || squares != (double)job->n * (double)job->n * (double)job->count) {
        return gn_route(context, job);
    }
    /* Equal orders have more kernels to choose from. */
    gamnum_status status = gn_validate(context, job);
    if (status != GAMNUM_OK) {
        return status;
    }
    gn_job batch = gn_job_of_equal_orders(job, 0, job->count);
    return gn_route(context, &batch);
}

gamnum_status gn_route_ragged(gamnum_context *context, gn_job job, gn_orders orders) {
    if (!context) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    const char *op = job.op->name;
    if (orders.count < 0 || (double)orders.count > GN_LARGEST_SPAN) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "count", 0,
                          "%s: there cannot be %" PRId64 " items", op, orders.count);
    }
    if (orders.count > 0 && !orders.orders && !orders.starts) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "orders", 0, "%s: orders is NULL", op);
    }
    int64_t *squares = NULL;
    int64_t *sides = NULL;
    void *memory = GN_UNZEROED_WORKSPACE(GN_ARRAY(squares, orders.count + 1),
                                         GN_ARRAY(sides, orders.sides > 0 ? orders.count + 1 : 1));
    if (!memory) {
        return gn_fail(context, GAMNUM_OUT_OF_MEMORY, "%s: no memory for the items' offsets", op);
    }
    gamnum_status status = find_starts(context, &job, orders, squares, sides);
    status = status == GAMNUM_OK ? route_measured(context, &job) : status;
    free(memory);
    return status;
}
