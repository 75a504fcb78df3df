/* The command's dense matrices. A function that returns false has said why. */
#ifndef CLI_FILES_MATRIX_H
#define CLI_FILES_MATRIX_H

#include "include/gamnum.h"

#include <stdbool.h>

/* Column-major. It starts zeroed and its data ends with free(). */
typedef struct cli_matrix {
    double *data;
    int64_t rows, cols;
    const char *name; /* its file, for messages */
} cli_matrix;

static inline double *cli_at(const cli_matrix *matrix, int64_t row, int64_t col) {
    return &matrix->data[row + col * matrix->rows];
}

static inline gamnum_view cli_view(const cli_matrix *matrix) {
    return gamnum_matrix(matrix->data, matrix->rows, matrix->cols);
}

/* True if this machine's memory holds that many matrices. `name` starts the message if not. */
bool cli_require_memory(const char *name, int64_t rows, int64_t cols, int copies);

/* Makes a matrix of zeros. */
bool cli_matrix_create(cli_matrix *matrix, const char *name, int64_t rows, int64_t cols);

/* What a difference between entries (i, j) and (j, i) is measured against. A Cholesky factor keeps
 * its accuracy however the diagonal is scaled, so there one huge entry must not excuse the others.
 */
typedef enum cli_symmetry_scale { CLI_BY_DIAGONAL, CLI_BY_LARGEST_ENTRY } cli_symmetry_scale;

bool cli_require_symmetric(const cli_matrix *matrix, cli_symmetry_scale scale_by);

/* True if `matrix` has as many rows as `other`. One row of the right length becomes a column. */
bool cli_require_rows_of(cli_matrix *matrix, const cli_matrix *other);

#endif
