/* The op table. Each row is defined in src/route/ops, beside its public call. */
#ifndef GN_ROUTE_OPS_H
#define GN_ROUTE_OPS_H

#include "base/job.h"

#define GN_DECLARE_OP(ID, name) extern const gn_op gn_op_##name;
GN_OPS(GN_DECLARE_OP)
#undef GN_DECLARE_OP

/* The op of that name, or NULL. */
const gn_op *gn_op_named(const char *name);

#endif
