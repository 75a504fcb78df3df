/* Writing Matrix Market, with the 17 digits that read back exactly. */
#ifndef CLI_FILES_WRITER_H
#define CLI_FILES_WRITER_H

#include "src/cli/files/matrix.h"

#include <signal.h>
#include <stdio.h>

/* Writes the array format, or with `triplets` the coordinate format. It gives up once *stop is set,
 * if `stop` is not NULL. Errors stay on the stream. */
void cli_write_matrix(FILE *stream, const cli_matrix *matrix, bool triplets,
                      const volatile sig_atomic_t *stop);

/* True if the file starts exactly as cli_write_matrix writes one: its banner, no comment, and
 * numbers spelled its way. */
bool cli_is_own_output(const char *path);

#endif
