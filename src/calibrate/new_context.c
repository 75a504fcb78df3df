/* A new context starts from the saved calibration, whose samples only the router can cost. */
#include "src/calibrate/calibration_file.h"
#include "src/context/options.h"

#include <stdlib.h>

gamnum_status gamnum_context_create(gamnum_context **context) {
    if (!context) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    *context = calloc(1, sizeof **context);
    if (!*context) {
        return GAMNUM_OUT_OF_MEMORY;
    }
    gn_saved_calibration *saved = &(*context)->calibration;
    gn_calibration_read(*context, saved);
    gn_check_identity(saved, GN_CPU_IDENTITY);
    gn_check_identity(saved, GN_BLAS_IDENTITY);
    gn_clear_error(*context); /* a sample that makes no job is no failure of the caller's */
    return gn_options_start(*context);
}
