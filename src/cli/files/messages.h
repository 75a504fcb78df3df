/* What the command says on stderr. */
#ifndef CLI_FILES_MESSAGES_H
#define CLI_FILES_MESSAGES_H

#include "include/gamnum.h"

#include <stdbool.h>

#define CLI_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Prints a line that starts with "gamnum: ". */
void cli_report(const char *format, ...) CLI_PRINTF(1);

/* Says why and is false, for `return CLI_FAIL(...)`. */
#define CLI_FAIL(...) (cli_report(__VA_ARGS__), false)

/* True for GAMNUM_OK. Otherwise says the library's message, after `subject` unless that is NULL. */
bool cli_succeeded(const gamnum_context *context, gamnum_status status, const char *subject);

#endif
