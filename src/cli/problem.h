/* What `gamnum fit` is asked to fit, from its flags and files. */
#ifndef CLI_PROBLEM_H
#define CLI_PROBLEM_H

#include "src/cli/arguments.h"
#include "src/cli/files/matrix.h"

typedef struct cli_problem {
    cli_matrix x, y, weights, offset;
    gamnum_penalty *penalties; /* each owns its matrix */
    gamnum_model model;        /* views of the above */
    bool reml;
} cli_problem;

/* Fills a zeroed problem, or says what is wrong. It must be freed either way. */
bool cli_problem_read(const cli_arguments *arguments, cli_problem *problem);
void cli_problem_free(cli_problem *problem);

#endif
