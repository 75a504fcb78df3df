/* The command line: its flags, how it is parsed, and its help. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "include/gamnum.h"
#include "src/cli/files/folder.h"

#include <stdbool.h>
#include <stdio.h>

typedef enum cli_flag {
    CLI_PENALTY,
    CLI_SP,
    CLI_MIN_SP,
    CLI_H,
    CLI_METHOD,
    CLI_GAMMA,
    CLI_SCALE,
    CLI_FAMILY,
    CLI_LINK,
    CLI_THETA,
    CLI_WEIGHTS,
    CLI_OFFSET,
    CLI_TOLERANCE,
    CLI_MAX_ITERATIONS,
    CLI_OUT,
    CLI_TRIPLETS,
    CLI_P,
    CLI_ROWS,
    CLI_BATCH,
    CLI_NRHS,
    CLI_HELP,
    CLI_VERSION,
    CLI_FLAG_COUNT
} cli_flag;

typedef struct cli_arguments cli_arguments;

typedef struct cli_command {
    const char *name;
    const char *operands;
    int operand_count;
    unsigned flags; /* a bit for each that it takes, beside --help and the library's options */
    const char *summary;
    bool (*run)(gamnum_context *context, const cli_arguments *arguments);
    enum { CLI_CALLS_BLAS, CLI_ONLY_REPORTS } work;
} cli_command;

struct cli_arguments {
    const cli_command *commands; /* all of them; set by the caller */
    const cli_command *command;  /* NULL only with --help or --version */
    char *const *operand;
    const char *flag[CLI_FLAG_COUNT]; /* its last value, or NULL if it was not given */
    const char **penalties;           /* every --penalty; for free() */
    const char **sp_lists;            /* every --sp; in the same allocation */
    int penalty_count, sp_list_count;
    cli_output output; /* its inputs are in the same allocation too */
};

/* Fills the rest of `arguments` and sets the library's options, or says what is wrong. */
bool cli_parse_arguments(int argc, char **argv, gamnum_context *context, cli_arguments *arguments);

/* These leave *value alone if the flag was not given, and say why if they return false. */
bool cli_flag_count(const cli_arguments *arguments, cli_flag flag, int64_t *value);
bool cli_flag_real(const cli_arguments *arguments, cli_flag flag, double *value);

const char *cli_flag_name(cli_flag flag);

/* For the command that was named, or else for all. */
void cli_print_help(const cli_arguments *arguments);

#endif
