/* Each command prints its result and returns true, or says what went wrong. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "src/cli/arguments.h"

/* Ended by an entry with no name. */
extern const cli_command cli_commands[];

bool cli_solve(gamnum_context *context, const cli_arguments *arguments);
bool cli_chol(gamnum_context *context, const cli_arguments *arguments);
bool cli_eig(gamnum_context *context, const cli_arguments *arguments);
bool cli_qr(gamnum_context *context, const cli_arguments *arguments);
bool cli_fit(gamnum_context *context, const cli_arguments *arguments);
bool cli_route(gamnum_context *context, const cli_arguments *arguments);
bool cli_doctor(gamnum_context *context, const cli_arguments *arguments);
bool cli_calibrate(gamnum_context *context, const cli_arguments *arguments);

#endif
