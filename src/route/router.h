/* Every op goes through here: validate, decide, run, fall back, log. */
#ifndef GN_ROUTE_ROUTER_H
#define GN_ROUTE_ROUTER_H

#include "src/route/ops.h"

/* Runs a job whose op, operands and outcomes are set, and returns what the public call does. */
gamnum_status gn_route(gamnum_context *context, gn_job *job);

#endif
