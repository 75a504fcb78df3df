#ifndef GN_CALIBRATE_CALIBRATE_H
#define GN_CALIBRATE_CALIBRATE_H

#include "include/gamnum.h"

/* gamnum_calibrate. Each series gets its smallest shape whatever the budget. */
gamnum_status gn_calibrate_within(gamnum_context *context, double budget_seconds);

#endif
