/* What the command says on stderr. */
#ifndef CLI_FILES_MESSAGES_H
#define CLI_FILES_MESSAGES_H

#include "include/gamnum.h"

#include <stdbool.h>
#include <stdio.h>

/* To MinGW's compiler, plain printf means Microsoft's old one. */
#ifdef __MINGW_PRINTF_FORMAT
#define CLI_PRINTF __attribute__((format(__MINGW_PRINTF_FORMAT, 1, 2)))
#else
#define CLI_PRINTF __attribute__((format(printf, 1, 2)))
#endif

/* Prints a line that starts with "gamnum: ". */
void cli_report(const char *format, ...) CLI_PRINTF;

/* Says why and is false, for `return CLI_FAIL(...)`. */
#define CLI_FAIL(...) (cli_report(__VA_ARGS__), false)

/* True for GAMNUM_OK. Otherwise says the library's message, after `subject` unless that is NULL. */
bool cli_succeeded(const gamnum_context *context, gamnum_status status, const char *subject);

#endif
