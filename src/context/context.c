#include "src/context/context.h"

#include "gpu/backend.h"

#include <stdlib.h>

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

const gamnum_error *gamnum_last_error(const gamnum_context *context) {
    static const gamnum_error none = {"", 0};
    return context && context->error.operand ? &context->error : &none;
}

void gn_clear_error(gamnum_context *context) {
    context->message[0] = '\0';
    context->error.operand = NULL;
}

gamnum_status gn_fail(gamnum_context *context, gamnum_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    gn_vformat(context->message, sizeof context->message, format, arguments);
    va_end(arguments);
    context->error.operand = NULL;
    return status;
}

gamnum_status gn_fail_at(gamnum_context *context, gamnum_status status, const char *operand,
                         int64_t row, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    gn_vformat(context->message, sizeof context->message, format, arguments);
    va_end(arguments);
    gn_format(context->error_operand, sizeof context->error_operand, "%s", operand);
    context->error = (gamnum_error){context->error_operand, row};
    return status;
}

void gn_calibration_review(gamnum_context *context) {
    context->policy.calibration =
        gn_calibration_in_force(&context->calibration, context->settings.threads);
}

void gamnum_set_stream(gamnum_context *context, void *stream) {
    if (context) {
        context->settings.stream = stream;
    }
}
