#include "src/cli/files/messages.h"

#include <stdarg.h>
#include <stdio.h>

void cli_report(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("gamnum: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
}

bool cli_succeeded(const gamnum_context *context, gamnum_status status, const char *subject) {
    if (status == GAMNUM_OK) {
        return true;
    }
    return subject ? CLI_FAIL("%s: %s", subject, gamnum_message(context))
                   : CLI_FAIL("%s", gamnum_message(context));
}
