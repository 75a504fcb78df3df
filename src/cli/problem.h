/* What `gamnum fit` is asked to fit, from its flags and files. */
#ifndef CLI_PROBLEM_H
#define CLI_PROBLEM_H

#include "src/cli/files/matrix.h"
#include "src/cli/settings.h"

typedef struct cli_problem {
    cli_matrix x, y, weights, offset;
    cli_settings settings; /* with views of the above; each penalty owns its matrix */
} cli_problem;

/* Fills a zeroed problem, or says what is wrong. It must be freed either way. */
bool cli_problem_read(const cli_arguments *arguments, cli_problem *problem);
void cli_problem_free(cli_problem *problem);

const char *cli_penalty_path(const cli_arguments *arguments, int64_t penalty);

#endif
