/* The folder that --out names. A function that returns false has said why. */
#ifndef CLI_FILES_FOLDER_H
#define CLI_FILES_FOLDER_H

#include "src/cli/files/matrix.h"

typedef struct cli_output {
    const char *folder; /* NULL without --out: the functions below then do nothing */
    bool triplets;
    const char **inputs; /* the paths of the files to spare, ended by NULL */
} cli_output;

/* Every file that a command can write. This run writes the first `written`, and removes an earlier
 * run's copies of the rest. */
typedef struct cli_result_files {
    const char *const *names;
    int count, written;
} cli_result_files;

/* Makes the folder and its parents if need be, and checks that it takes files. */
bool cli_folder_prepare(const cli_output *output, bool *created);

/* Checks, ahead of the work, that old results can be removed, and that no input must be. */
bool cli_folder_check(const cli_output *output, cli_result_files files);

/* Writes a matrix to each file. However the process ends, no old result is left beside a new one.
 */
bool cli_folder_write(const cli_output *output, cli_result_files files, const cli_matrix *matrices);

#endif
