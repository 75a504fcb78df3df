#include "src/cli/files/matrix.h"

#include "src/cli/files/messages.h"
#include "src/cli/files/system.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const double SYMMETRY_TOLERANCE = 1e-12;
static const double GIB = 0x1p30;

/* The system grants more than it has and kills the process later, so ask before allocating. */
bool cli_require_memory(const char *name, int64_t rows, int64_t cols, int copies) {
    double needed = (double)rows * (double)cols * (double)sizeof(double) * copies;
    double memory = cli_physical_memory_bytes();
    return needed <= memory ||
           CLI_FAIL("%s: a %" PRId64 " x %" PRId64 " matrix is too large: it needs %.3g GiB of "
                    "memory, and this machine has %.3g",
                    name, rows, cols, needed / GIB, memory / GIB);
}

bool cli_matrix_create(cli_matrix *matrix, const char *name, int64_t rows, int64_t cols) {
    if (!cli_require_memory(name, rows, cols, 1)) {
        return false;
    }
    *matrix = (cli_matrix){calloc((size_t)(rows * cols), sizeof(double)), rows, cols, name};
    return matrix->data ||
           CLI_FAIL("%s: out of memory for a %" PRId64 " x %" PRId64 " matrix", name, rows, cols);
}

static double largest_entry(const cli_matrix *matrix) {
    double largest = 0;
    for (int64_t i = 0; i < matrix->rows * matrix->cols; i++) {
        largest = fmax(largest, fabs(matrix->data[i]));
    }
    return largest;
}

bool cli_require_symmetric(const cli_matrix *matrix, cli_symmetry_scale scale_by) {
    if (matrix->rows != matrix->cols) {
        return CLI_FAIL("%s: the matrix must be square, and is %" PRId64 " x %" PRId64,
                        matrix->name, matrix->rows, matrix->cols);
    }
    double largest = scale_by == CLI_BY_LARGEST_ENTRY ? largest_entry(matrix) : 0;
    for (int64_t j = 0; j < matrix->cols; j++) {
        for (int64_t i = j + 1; i < matrix->rows; i++) {
            double below = *cli_at(matrix, i, j);
            double above = *cli_at(matrix, j, i);
            if (below == above) {
                continue;
            }
            double diagonal = sqrt(fabs(*cli_at(matrix, i, i))) * sqrt(fabs(*cli_at(matrix, j, j)));
            double scale = fmax(largest, fmax(diagonal, fabs(below)));
            if (fabs(below - above) > SYMMETRY_TOLERANCE * scale) {
                return CLI_FAIL("%s: the matrix is not symmetric: entry (%" PRId64 ", %" PRId64
                                ") is %.15g, and entry (%" PRId64 ", %" PRId64 ") is %.15g",
                                matrix->name, i + 1, j + 1, below, j + 1, i + 1, above);
            }
        }
    }
    return true;
}

bool cli_require_rows_of(cli_matrix *matrix, const cli_matrix *other) {
    if (matrix->rows == 1 && matrix->cols == other->rows) {
        matrix->rows = other->rows;
        matrix->cols = 1;
    }
    return matrix->rows == other->rows ||
           CLI_FAIL("%s has %" PRId64 " rows, but %s has %" PRId64, matrix->name, matrix->rows,
                    other->name, other->rows);
}
