/* Where device operands live, and what it means when that device is gone. */
#ifndef GN_DEVICES_H
#define GN_DEVICES_H

#include "src/context.h"

/* If the view is on a device, sets *home to it. *home is -1 or the device of the call's other
 * operands. Refuses what is not device memory, which would otherwise kill the device. */
gamnum_status gn_find_home(gamnum_context *context, const char *name, gamnum_view view, int *home);

/* Sets the context's message from a result. The status becomes GAMNUM_DATA_LOST if `home` died. */
gamnum_status gn_device_failure(gamnum_context *context, const char *call, int home,
                                gamnum_status status, const gn_result *result);

#endif
