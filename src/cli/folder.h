/* The folder that --out names. A function that returns false has said why. */
#ifndef CLI_FOLDER_H
#define CLI_FOLDER_H

#include "src/cli/matrix.h"

/* Makes the folder and its parents if need be, and checks that it takes files. */
bool cli_folder_prepare(const char *folder, bool *created);

/* Writes each matrix under its name. No file is replaced until all are complete. */
bool cli_folder_write(const char *folder, const cli_matrix *matrices, int count);

#endif
