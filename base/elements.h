/* Copying, filling and checking the elements of host views in any layout. */
#ifndef GN_BASE_ELEMENTS_H
#define GN_BASE_ELEMENTS_H

#include "base/view.h"

/* Copies between views of one shape and type. With GN_LOWER, nothing above the diagonal is read,
 * and zeros are written there. */
void gn_copy(gamnum_view from, gamnum_view to, gn_part part);

void gn_fill(gamnum_view view, double value);
void gn_zero_upper(gamnum_view view);

/* Copies each square item's lower triangle onto its upper. */
void gn_mirror_lower(gamnum_view a);

bool gn_all_finite(gamnum_view view, gn_part part);

#endif
