#ifndef GN_ROUTE_EXPLAIN_H
#define GN_ROUTE_EXPLAIN_H

#include "src/context/context.h"

/* A valid job for `op` with a first operand shaped like `matrix` and every other one present. Its
 * operands have made-up addresses, so it can be costed but not run. */
gamnum_status gn_job_of_shape(gamnum_context *context, const char *op, gamnum_view matrix,
                              int64_t nrhs, gn_job *job);

#endif
