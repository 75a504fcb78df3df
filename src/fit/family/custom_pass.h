/* pirls_pass for a custom family: X beta and X' score go by their usual routes, and the rows
 * between them through the callback. */
#ifndef GN_FIT_FAMILY_CUSTOM_PASS_H
#define GN_FIT_FAMILY_CUSTOM_PASS_H

#include "src/fit/pass.h"

/* Sets this shard's part of the point's score and sums, and its eta and weights by row. */
gamnum_status gn_custom_pass(gn_data *data, gn_point *point);

#endif
