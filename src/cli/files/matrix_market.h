/* Reading the Matrix Market text format. */
#ifndef CLI_FILES_MATRIX_MARKET_H
#define CLI_FILES_MATRIX_MARKET_H

#include "src/cli/files/matrix.h"

#include <string.h>

static inline bool cli_is_stdin(const char *path) { return strcmp(path, "-") == 0; }

/* What messages call a file. */
static inline const char *cli_file_name(const char *path) {
    return cli_is_stdin(path) ? "standard input" : path;
}

/* Reads a whole file, with both triangles filled if it is symmetric, or says where it is wrong.
 * It is refused at its size line unless `copies` matrices of that size fit in memory. The matrix's
 * data is the caller's to free either way. */
bool cli_read_matrix(const char *path, int copies, cli_matrix *matrix);

#endif
