/* Descents from other starts, for the minima that a search and its scans miss. */
#ifndef GN_FIT_SMOOTHING_RESTARTS_H
#define GN_FIT_SMOOTHING_RESTARTS_H

#include "src/fit/smoothing/selection.h"

/* After a search, this leaves in `work` the one that ended lowest. It is collective. */
gamnum_status gn_try_other_starts(gn_selection *work);

#endif
