#include "src/context.h"

#include "gpu/backend.h"
#include "src/options.h"

#include <stdlib.h>

gamnum_status gamnum_context_create(gamnum_context **context) {
    if (!context) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    *context = calloc(1, sizeof **context);
    if (!*context) {
        return GAMNUM_OUT_OF_MEMORY;
    }
    gn_calibration_start(*context);
    return gn_options_start(*context);
}

void gamnum_context_free(gamnum_context *context) {
    if (context) {
        gn_gpu_trim();
        free(context->report);
        free(context);
    }
}

const char *gamnum_message(const gamnum_context *context) {
    return context ? context->message : "there is no context";
}

gamnum_status gn_fail(gamnum_context *context, gamnum_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    gn_vformat(context->message, sizeof context->message, format, arguments);
    va_end(arguments);
    return status;
}

void gamnum_set_stream(gamnum_context *context, void *stream) {
    if (context) {
        context->settings.stream = stream;
    }
}
