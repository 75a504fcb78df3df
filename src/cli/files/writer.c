/* Microsoft's printf writes some NaNs as -nan(ind), which R does not read. MinGW has its own. */
#undef __USE_MINGW_ANSI_STDIO
#define __USE_MINGW_ANSI_STDIO 1 // NOLINT(bugprone-reserved-identifier)

#include "src/cli/files/writer.h"

#include "src/cli/files/system.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_BANNER "%%MatrixMarket matrix array real general\n"
#define COORDINATE_BANNER "%%MatrixMarket matrix coordinate real general\n"
#define VALUE "%.17g\n"

void cli_write_matrix(FILE *stream, const cli_matrix *matrix, bool triplets,
                      const volatile sig_atomic_t *stop) {
    int64_t size = matrix->rows * matrix->cols;
    (void)fprintf(stream, "%s%" PRId64 " %" PRId64, triplets ? COORDINATE_BANNER : ARRAY_BANNER,
                  matrix->rows, matrix->cols);
    if (triplets) {
        int64_t nonzeros = 0;
        for (int64_t i = 0; i < size; i++) {
            nonzeros += matrix->data[i] != 0;
        }
        (void)fprintf(stream, " %" PRId64, nonzeros);
    }
    (void)fputc('\n', stream);
    for (int64_t i = 0; i < size && !ferror(stream) && !(stop && *stop); i++) {
        if (!triplets) {
            (void)fprintf(stream, VALUE, matrix->data[i]);
        } else if (matrix->data[i] != 0) {
            (void)fprintf(stream, "%" PRId64 " %" PRId64 " " VALUE, i % matrix->rows + 1,
                          i / matrix->rows + 1, matrix->data[i]);
        }
    }
}

static bool ends_in_own_value(const char *line) {
    const char *space = strrchr(line, ' ');
    const char *word = space ? space + 1 : line;
    char own[32];
    (void)snprintf(own, sizeof own, VALUE, strtod(word, NULL));
    return strcmp(word, own) == 0;
}

bool cli_is_own_output(const char *path) {
    enum { LINES_CHECKED = 1000 };
    FILE *stream = cli_is_regular_file(path) ? cli_open_to_read(path) : NULL;
    if (!stream) {
        return false;
    }
    char line[128];
    bool own = fgets(line, sizeof line, stream) &&
               (strcmp(line, ARRAY_BANNER) == 0 || strcmp(line, COORDINATE_BANNER) == 0);
    for (int i = 0; own && i < LINES_CHECKED && fgets(line, sizeof line, stream); i++) {
        own = ends_in_own_value(line);
    }
    (void)fclose(stream);
    return own;
}
