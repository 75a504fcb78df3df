/* The Matrix Market text format. */
#ifndef CLI_MATRIX_MARKET_H
#define CLI_MATRIX_MARKET_H

#include "src/cli/matrix.h"

#include <stdio.h>

/* Reads a whole file, with both triangles filled if it is symmetric, or says where it is wrong.
 * It is refused at its size line unless `copies` matrices of that size fit in memory. The matrix's
 * data is the caller's to free either way. */
bool cli_read_matrix(const char *path, int copies, cli_matrix *matrix);

/* Writes an array that reads back exactly. Errors stay on the stream. */
void cli_write_matrix(FILE *stream, const cli_matrix *matrix);

#endif
