/* Batches of square matrices whose orders differ, for the Cholesky ops. */
#ifndef GN_ROUTE_RAGGED_H
#define GN_ROUTE_RAGGED_H

#include "src/route/router.h"

/* As many right-hand sides as the item's order. */
enum { GN_SQUARE_SIDES = -1 };

typedef struct gn_orders {
    const int32_t *orders;
    const int32_t *starts; /* or else count + 1: item i has the order starts[i + 1] - starts[i] */
    int64_t count;
    int64_t sides; /* of a solve */
} gn_orders;

/* Routes a factorization, solve or backsolve whose operands are columns of packed items. */
gamnum_status gn_route_ragged(gamnum_context *context, gn_job job, gn_orders orders);

#endif
