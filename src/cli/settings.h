/* The model that the flags of `gamnum fit` describe, less its matrices. */
#ifndef CLI_SETTINGS_H
#define CLI_SETTINGS_H

#include "base/family/table.h"
#include "src/cli/arguments.h"

typedef struct cli_settings {
    gamnum_model model;
    gamnum_penalty *penalties; /* each --penalty, and then any --H; for free() */
    gamnum_theta thetas[GN_MOST_THETAS];
    bool estimates_thetas;
    bool has_criterion; /* something is to be estimated, or --method asks for the score */
} cli_settings;

/* Fills zeroed settings, which must not move, or says what is wrong. */
bool cli_settings_read(const cli_arguments *arguments, cli_settings *settings);

/* "reml", "ml", "gcv" or "ubre". */
const char *cli_score_name(const gamnum_model *model);

#endif
