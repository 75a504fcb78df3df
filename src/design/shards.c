/* Rows spread over processes, which talk only through the caller's sum. */
#include "base/elements.h"
#include "src/design/design.h"

#include <stdlib.h>
#include <string.h>

gamnum_status gamnum_design_shard(gamnum_design *design, int index, int count, gamnum_sum_fn sum,
                                  void *user_data) {
    if (!design) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    if (sum && (index < 0 || index >= count)) {
        return gn_fail(design->context, GAMNUM_INVALID_ARGUMENT,
                       "design_shard: index %d is not one of %d shards", index, count);
    }
    design->shard = sum ? (gn_shard){index, count, sum, user_data, false} : (gn_shard){.count = 1};
    return GAMNUM_OK;
}

static gamnum_status call_sum(gamnum_design *design, double *values, int64_t length) {
    int code = design->shard.sum(values, length, design->shard.user_data);
    if (code != 0) {
        design->shard.failure_known = true;
        return gn_fail(design->context, GAMNUM_CALLBACK_FAILED, "the sum over shards returned %d",
                       code);
    }
    return GAMNUM_OK;
}

enum { WORST = GAMNUM_CALLBACK_FAILED, STATUSES = GAMNUM_CANCELLED - WORST + 1 };
enum { SHARDS = STATUSES, INDICES, LENGTHS, SQUARED_LENGTHS, CHECK_IN_SIZE };

/* A sum of fixed length that comes before every other. It spreads failures, and makes sure that the
 * shards agree on the length of the next sum. */
static gamnum_status check_in(gamnum_design *design, gamnum_status own, int64_t length) {
    /* Small enough for its square to add up exactly. */
    double digest = (double)(length % 8191);
    double counts[CHECK_IN_SIZE] = {[SHARDS] = 1,
                                    [INDICES] = design->shard.index,
                                    [LENGTHS] = digest,
                                    [SQUARED_LENGTHS] = digest * digest};
    counts[own - WORST] = 1;
    GN_CHECK(call_sum(design, counts, CHECK_IN_SIZE));
    design->shard.failure_known = true;
    for (gamnum_status status = (gamnum_status)WORST; status <= GAMNUM_CANCELLED; status++) {
        if (status != GAMNUM_OK && counts[status - WORST] > 0) {
            return status == own ? own
                                 : gn_fail(design->context, status, "another shard stopped: %s",
                                           gamnum_status_name(status));
        }
    }
    double count = counts[SHARDS];
    if (count != design->shard.count || 2 * counts[INDICES] != count * (count - 1) ||
        count * counts[SQUARED_LENGTHS] != counts[LENGTHS] * counts[LENGTHS]) {
        return gn_fail(
            design->context, GAMNUM_INVALID_ARGUMENT,
            "the shards disagree on their number, their indices or the call's arguments");
    }
    design->shard.failure_known = false;
    return GAMNUM_OK;
}

gamnum_status gn_shards_sum(gamnum_design *design, double *values, int64_t length) {
    if (!design->shard.sum) {
        return GAMNUM_OK;
    }
    GN_CHECK(check_in(design, GAMNUM_OK, length));
    return call_sum(design, values, length);
}

gamnum_status gn_shards_broadcast(gamnum_design *design, int index, double *values,
                                  int64_t length) {
    if (design->shard.index != index) {
        memset(values, 0, (size_t)length * sizeof *values);
    }
    return gn_shards_sum(design, values, length);
}

gamnum_status gn_shards_sum_view(gamnum_design *design, gamnum_view view) {
    if (!design->shard.sum) {
        return GAMNUM_OK;
    }
    if (gn_on_device(view)) {
        return gn_fail(design->context, GAMNUM_INVALID_ARGUMENT,
                       "the outputs of a sharded design must be in host memory");
    }
    gamnum_view packed = gn_packed_like(view, gn_zeros(gn_elements(view)));
    if (!gn_present(packed)) {
        return gn_no_memory(design->context);
    }
    gn_copy(view, packed, GN_ALL);
    gamnum_status status = gn_shards_sum(design, packed.data, gn_elements(view));
    gn_copy(packed, view, GN_ALL);
    free(packed.data);
    return status;
}

gamnum_status gn_shards_finish(gamnum_design *design, gamnum_status status) {
    if (design->shard.sum && !design->shard.failure_known) {
        status = check_in(design, status, 0);
    }
    design->shard.failure_known = false;
    return status;
}
