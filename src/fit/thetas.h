/* The thetas of a family, as a caller gives them. */
#ifndef GN_FIT_THETAS_H
#define GN_FIT_THETAS_H

#include "base/family/table.h"
#include "src/design/design.h"

/* A value that is to be estimated may be 0. */
gamnum_status gn_check_thetas(gamnum_context *context, const gamnum_model *model);

/* For a call that estimates none: refuses that 0. */
gamnum_status gn_require_thetas(gamnum_context *context, const gamnum_model *model);

/* From `thetas` or `theta`, with the family's bounds filled in. No upper bound is INFINITY. */
gamnum_theta gn_read_theta(const gamnum_model *model, int index);

/* With the family, the link and their parameters set. */
gn_row_model gn_row_model_of(const gamnum_model *model);

/* Sets each theta that is to be estimated and has no value, from the moments of a checked y over
 * all shards, to a start inside its bounds. */
gamnum_status gn_start_thetas(gamnum_design *design, const gamnum_model *model,
                              double theta[GN_MOST_THETAS]);

#endif
