/* Holds a job's operands against its op's rules. */
#ifndef GN_ROUTE_VALIDATE_H
#define GN_ROUTE_VALIDATE_H

#include "src/context/context.h"

/* Fills in the job's type, sizes and settings, or names the operand at fault. */
gamnum_status gn_validate(gamnum_context *context, gn_job *job);

/* The length of an axis in a job whose sizes are filled in. */
int64_t gn_extent_length(const gn_job *job, gn_extent extent);

#endif
