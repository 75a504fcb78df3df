#include "src/cli/matrix_market.h"

#include "src/cli/messages.h"
#include "src/cli/numbers.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BANNER "%%MatrixMarket matrix array real general"
/* R's writeMM saves any matrix of zeros and ones, such as a ridge penalty, as a pattern. */
#define PATTERN_ADVICE ": for zeros and ones, write real there and add a 1 to each entry"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0" /* comes with text pasted from a web page */
#define BLANKS " \t\r\n" NO_BREAK_SPACE

typedef struct reader {
    FILE *stream;
    const char *path;
    char *line;
    size_t capacity;
    char *rest; /* of the line, after the words taken */
    int64_t line_number;
    bool line_is_open; /* it has no line end */
    bool broken;       /* reading stopped, and the user has been told why */

    bool coordinate, integer, symmetric;
    int64_t entries;
    unsigned char *given; /* a bit for each entry of a coordinate file */
} reader;

#define REFUSE(in, format, ...)                                                                    \
    CLI_FAIL("%s:%" PRId64 ": " format, (in)->path, (in)->line_number, __VA_ARGS__)
#define QUOTED "\"%.40s\""

/* ---- Lines and words ---- */

static bool line_has_more(reader *in) {
    in->rest += strspn(in->rest, BLANKS);
    return *in->rest != '\0' && *in->rest != '%';
}

static char *take_word(reader *in) {
    char *word = in->rest + strspn(in->rest, BLANKS);
    in->rest = word + strcspn(word, BLANKS);
    if (*in->rest != '\0') {
        *in->rest++ = '\0';
    }
    return word;
}

static const char *line_defect(const char *line, size_t length) {
    if (strlen(line) != length) {
        return "not plain text: expected Matrix Market, uncompressed, in ASCII or UTF-8";
    }
    const char *end = line + strcspn(line, "\r");
    return end[strspn(end, BLANKS)]
               ? "a line ends in CR alone: expected Matrix Market with LF or CRLF"
               : NULL;
}

static bool next_line(reader *in) {
    ssize_t length = getline(&in->line, &in->capacity, in->stream);
    if (length < 0) {
        in->broken = !feof(in->stream);
        return in->broken && CLI_FAIL("%s: %s", in->path, strerror(errno));
    }
    in->line_number++;
    in->rest = in->line;
    in->line_is_open = in->line[length - 1] != '\n';
    const char *defect = line_defect(in->line, (size_t)length);
    in->broken = defect != NULL;
    return !defect || REFUSE(in, "%s", defect);
}

/* Moves past comments and blank lines. */
static bool next_data_line(reader *in) {
    while (next_line(in)) {
        if (line_has_more(in)) {
            return true;
        }
    }
    return false;
}

static bool end_line(reader *in, const char *expected) {
    return !line_has_more(in) ||
           REFUSE(in, "unexpected " QUOTED ": expected %s", take_word(in), expected);
}

static bool take_count(reader *in, const char *what, int64_t *count) {
    if (!line_has_more(in)) {
        return REFUSE(in, "the %s is missing", what);
    }
    const char *word = take_word(in);
    const char *defect = cli_parse_count(word, count);
    return !defect || REFUSE(in, "the %s " QUOTED " %s", what, word, defect);
}

static bool take_value(reader *in, double *value) {
    if (!line_has_more(in)) {
        return REFUSE(in, "%s", "the value is missing");
    }
    char *word = take_word(in);
    char *after_digits = word + strspn(word, "+-.0123456789");
    if (after_digits > word && (*after_digits == 'D' || *after_digits == 'd')) {
        *after_digits = 'e'; /* Fortran's exponent */
    }
    const char *defect = cli_parse_real(word, value);
    if (!defect && in->integer && *value != floor(*value)) {
        defect = "is not an integer, as the banner says";
    }
    return !defect || REFUSE(in, QUOTED " %s", word, defect);
}

/* ---- The header ---- */

static bool take_choice(reader *in, const char *usual, const char *other, bool *is_other) {
    const char *word = take_word(in);
    *is_other = strcasecmp(word, other) == 0;
    return *is_other || strcasecmp(word, usual) == 0 ||
           REFUSE(in, "the Matrix Market banner has " QUOTED " where %s or %s is expected%s", word,
                  usual, other, strcasecmp(word, "pattern") == 0 ? PATTERN_ADVICE : "");
}

static bool read_banner(reader *in) {
    const char *first = "";
    while (*first == '\0' && next_line(in)) {
        if (strncmp(in->rest, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) {
            in->rest += strlen(BYTE_ORDER_MARK);
        }
        first = take_word(in);
    }
    if (in->broken) {
        return false;
    }
    if (*first == '\0') {
        return CLI_FAIL("%s: the file is empty: expected Matrix Market", in->path);
    }
    /* A banner that went through printf has lost one of its two signs. */
    if (strcasecmp(first + strspn(first, "%"), "MatrixMarket") != 0 ||
        strcasecmp(take_word(in), "matrix") != 0) {
        return REFUSE(in, "expected a Matrix Market file, which starts like \"%s\"", BANNER);
    }
    return take_choice(in, "array", "coordinate", &in->coordinate) &&
           take_choice(in, "real", "integer", &in->integer) &&
           take_choice(in, "general", "symmetric", &in->symmetric) &&
           end_line(in, "the end of the Matrix Market banner");
}

static bool read_size(reader *in, int copies, cli_matrix *matrix) {
    int64_t rows = 0;
    int64_t cols = 0;
    if (!next_data_line(in)) {
        return !in->broken && REFUSE(in, "%s", "the file ends before its size line");
    }
    if (!take_count(in, "number of rows", &rows) || !take_count(in, "number of columns", &cols) ||
        (in->coordinate && !take_count(in, "number of entries", &in->entries)) ||
        !end_line(in, in->coordinate ? "rows, columns and entries on the size line"
                                     : "rows and columns on an array's size line")) {
        return false;
    }
    if (rows == 0 || cols == 0 || (in->symmetric && rows != cols)) {
        return REFUSE(in, "a %" PRId64 " x %" PRId64 " matrix %s", rows, cols,
                      rows && cols ? "cannot be symmetric, as the banner says" : "is empty");
    }
    char place[PATH_MAX + 32];
    (void)snprintf(place, sizeof place, "%s:%" PRId64, in->path, in->line_number);
    if (!cli_matrices_fit(place, rows, cols, copies) ||
        !cli_matrix_create(matrix, in->path, rows, cols)) {
        return false;
    }
    if (!in->coordinate) {
        in->entries = in->symmetric ? rows * (rows + 1) / 2 : rows * cols;
        return true;
    }
    in->given = calloc((size_t)(rows * cols / CHAR_BIT + 1), 1);
    return in->given || CLI_FAIL("%s: out of memory", place);
}

/* ---- The entries ---- */

static bool reach_entry(reader *in, int64_t done) {
    return line_has_more(in) || next_data_line(in) ||
           (!in->broken && REFUSE(in, "the file ends after %" PRId64 " of %" PRId64 " entries",
                                  done, in->entries));
}

static void store(const reader *in, cli_matrix *matrix, int64_t row, int64_t col, double value) {
    *cli_at(matrix, row, col) = value;
    if (in->symmetric) {
        *cli_at(matrix, col, row) = value;
    }
}

/* Several values on a line of a matrix may be a row as typed, or a column as wrapped. */
static bool read_array(reader *in, cli_matrix *matrix) {
    bool is_vector = matrix->rows == 1 || matrix->cols == 1;
    int64_t done = 0;
    for (int64_t col = 0; col < matrix->cols; col++) {
        for (int64_t row = in->symmetric ? col : 0; row < matrix->rows; row++) {
            double value = 0;
            if (!reach_entry(in, done++) || !take_value(in, &value) ||
                !(is_vector || end_line(in, "one value a line, column by column"))) {
                return false;
            }
            store(in, matrix, row, col, value);
        }
    }
    return true;
}

static bool take_index(reader *in, const char *what, int64_t limit, int64_t *index) {
    if (!take_count(in, what, index)) {
        return false;
    }
    if (*index < 1 || *index > limit) {
        return REFUSE(in, "%s %" PRId64 " is outside 1 to %" PRId64, what, *index, limit);
    }
    --*index;
    return true;
}

/* Some programs add up repeated entries and others keep the last, so neither is safe. */
static bool claim(reader *in, const cli_matrix *matrix, int64_t row, int64_t col) {
    int64_t at = in->symmetric && row < col ? col + row * matrix->rows : row + col * matrix->rows;
    unsigned char bit = (unsigned char)(1U << at % CHAR_BIT);
    if (in->given[at / CHAR_BIT] & bit) {
        return REFUSE(in, "entry (%" PRId64 ", %" PRId64 ") is given twice%s", row + 1, col + 1,
                      in->symmetric && row != col ? ": a symmetric file lists one triangle" : "");
    }
    in->given[at / CHAR_BIT] |= bit;
    return true;
}

static bool read_coordinates(reader *in, cli_matrix *matrix) {
    for (int64_t done = 0; done < in->entries; done++) {
        int64_t row = 0;
        int64_t col = 0;
        double value = 0;
        if (!reach_entry(in, done) || !take_index(in, "row", matrix->rows, &row) ||
            !take_index(in, "column", matrix->cols, &col) || !take_value(in, &value) ||
            !end_line(in, "a row, a column and a value") || !claim(in, matrix, row, col)) {
            return false;
        }
        store(in, matrix, row, col, value);
    }
    return true;
}

static bool read_end(reader *in) {
    bool may_be_cut = in->line_is_open;
    if (line_has_more(in) || next_data_line(in)) {
        return REFUSE(in, "more than the %" PRId64 " entries that the header promises%s",
                      in->entries, in->symmetric ? ": a symmetric file lists one triangle" : "");
    }
    if (may_be_cut) {
        cli_say("warning: %s:%" PRId64
                ": no line end: if the file was cut, its last value is wrong",
                in->path, in->line_number);
    }
    return !in->broken;
}

bool cli_read_matrix(const char *path, int copies, cli_matrix *matrix) {
    reader in = {.stream = fopen(path, "r"), .path = path};
    if (!in.stream) {
        return CLI_FAIL("%s: %s", path, strerror(errno));
    }
    bool ok = read_banner(&in) && read_size(&in, copies, matrix) &&
              (in.coordinate ? read_coordinates : read_array)(&in, matrix) && read_end(&in);
    free(in.given);
    free(in.line);
    (void)fclose(in.stream);
    return ok;
}

void cli_write_matrix(FILE *stream, const cli_matrix *matrix) {
    (void)fprintf(stream, "%s\n%" PRId64 " %" PRId64 "\n", BANNER, matrix->rows, matrix->cols);
    for (int64_t i = 0; i < matrix->rows * matrix->cols && !ferror(stream); i++) {
        (void)fprintf(stream, "%.17g\n", matrix->data[i]);
    }
}
