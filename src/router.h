/* The one way through: validate, decide, run, fall back, log. */
#ifndef GN_ROUTER_H
#define GN_ROUTER_H

#include "src/base/job.h"

#define GN_DECLARE_OP(ID, name) extern const gn_op gn_op_##name;
GN_OPS(GN_DECLARE_OP)
#undef GN_DECLARE_OP

/* The op of that name, or NULL. */
const gn_op *gn_op_named(const char *name);

/* Runs a job whose op, operands and outcomes are set, and returns what the public call does. */
gamnum_status gn_route(gamnum_context *context, gn_job *job);

/* A packed device matrix of doubles beside a cache's copy, for results that later jobs read there.
 * Absent if the cache has no copy or memory is short. Free it with gamnum_device_free. */
gamnum_view gn_matrix_beside(gamnum_context *context, const gn_cache *cache, int64_t rows,
                             int64_t cols);

/* Forgets the device's copy: when the host's data changes, and at the end. */
void gn_cache_drop(gn_cache *cache);

#endif
