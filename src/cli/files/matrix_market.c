#include "src/cli/files/matrix_market.h"

#include "src/cli/files/messages.h"
#include "src/cli/files/numbers.h"
#include "src/cli/files/system.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BANNER "%%MatrixMarket matrix array real general"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0" /* comes with text pasted from a web page */
#define BLANKS " \t\r\n" NO_BREAK_SPACE

/* The banner's words, in the order of the enums. A real Hermitian matrix is symmetric. */
enum { ARRAY, COORDINATE };
enum { REAL, INTEGER, UNSIGNED, PATTERN };
enum { GENERAL, SYMMETRIC, SKEW, HERMITIAN };
static const char *const formats[] = {"array", "coordinate", NULL};
static const char *const fields[] = {"real", "integer", "unsigned-integer", "pattern", NULL};
static const char *const symmetries[] = {"general", "symmetric", "skew-symmetric", "hermitian",
                                         NULL};

typedef struct reader {
    FILE *stream;
    const char *path;
    char *line;
    size_t capacity;
    char *rest; /* of the line, after the words taken */
    int64_t line_number;
    bool lacks_line_end;
    bool broken; /* reading stopped, and the user has been told why */

    int format, field, symmetry;
    int64_t entries;
    unsigned char *given; /* a bit for each entry of a coordinate file */
    bool has_repeats;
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
    ssize_t length = cli_read_line(&in->line, &in->capacity, in->stream);
    if (length < 0) {
        in->broken = !feof(in->stream);
        return in->broken && CLI_FAIL("%s: %s", in->path, strerror(errno));
    }
    in->line_number++;
    in->rest = in->line;
    in->lacks_line_end = in->line[length - 1] != '\n';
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

static const char *value_defect(const reader *in, const char *word, double value) {
    if (in->format == COORDINATE && strcmp(word + (*word == '-'), "1e308") == 0) {
        return "is how R's writeMM saves NA, NaN and Inf: if the number is meant, write 1e+308";
    }
    if (in->field != REAL && value != floor(value)) {
        return "is not an integer, as the banner says";
    }
    return in->field == UNSIGNED && value < 0 ? "is not unsigned, as the banner says" : NULL;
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
    if (!defect) {
        defect = value_defect(in, word, *value);
    }
    return !defect || REFUSE(in, QUOTED " %s", word, defect);
}

/* ---- The header ---- */

static bool take_choice(reader *in, const char *const *choices, int *choice) {
    const char *word = take_word(in);
    char known[64] = "";
    for (*choice = 0; choices[*choice]; ++*choice) {
        if (strcasecmp(word, choices[*choice]) == 0) {
            return true;
        }
        size_t used = strlen(known);
        (void)snprintf(known + used, sizeof known - used, used ? ", %s" : "%s", choices[*choice]);
    }
    return REFUSE(in, "the Matrix Market banner has " QUOTED ": expected one of %s", word, known);
}

static bool require_consistent_banner(const reader *in) {
    if (in->field == PATTERN && in->format == ARRAY) {
        return REFUSE(in, "%s", "a pattern needs the coordinate format");
    }
    /* SciPy writes this for unsigned entries whose negatives wrap round, but not their width. */
    return in->symmetry != SKEW || in->field == REAL || in->field == INTEGER ||
           REFUSE(in, "%s entries cannot be skew-symmetric: save the matrix as general",
                  fields[in->field]);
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
    return take_choice(in, formats, &in->format) && take_choice(in, fields, &in->field) &&
           take_choice(in, symmetries, &in->symmetry) &&
           end_line(in, "the end of the Matrix Market banner") && require_consistent_banner(in);
}

static bool read_size(reader *in, int copies, cli_matrix *matrix) {
    int64_t rows = 0;
    int64_t cols = 0;
    if (!next_data_line(in)) {
        return !in->broken && REFUSE(in, "%s", "the file ends before its size line");
    }
    if (!take_count(in, "number of rows", &rows) || !take_count(in, "number of columns", &cols) ||
        (in->format == COORDINATE && !take_count(in, "number of entries", &in->entries)) ||
        !end_line(in, in->format == COORDINATE ? "rows, columns and entries on the size line"
                                               : "rows and columns on an array's size line")) {
        return false;
    }
    if (rows == 0 || cols == 0 || (in->symmetry != GENERAL && rows != cols)) {
        return REFUSE(in, "a %" PRId64 " x %" PRId64 " matrix %s", rows, cols,
                      rows && cols ? "cannot be symmetric, as the banner says" : "is empty");
    }
    char place[CLI_PATH_SIZE + 32];
    (void)snprintf(place, sizeof place, "%s:%" PRId64, in->path, in->line_number);
    if (!cli_require_memory(place, rows, cols, copies) ||
        !cli_matrix_create(matrix, in->path, rows, cols)) {
        return false;
    }
    if (in->format == ARRAY) {
        int64_t triangle = rows * (in->symmetry == SKEW ? rows - 1 : rows + 1) / 2;
        in->entries = in->symmetry == GENERAL ? rows * cols : triangle;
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
    if (in->symmetry != GENERAL) {
        *cli_at(matrix, col, row) = in->symmetry == SKEW ? 0 - value : value;
    }
}

/* Only a vector may have several values a line: in a matrix they could be a row or a column. */
static bool read_array(reader *in, cli_matrix *matrix) {
    bool is_vector = matrix->rows == 1 || matrix->cols == 1;
    int64_t done = 0;
    for (int64_t col = 0; col < matrix->cols; col++) {
        int64_t first_row = in->symmetry == GENERAL ? 0 : col + (in->symmetry == SKEW);
        for (int64_t row = first_row; row < matrix->rows; row++) {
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

static bool is_given(const reader *in, int64_t at) {
    return in->given[at / CHAR_BIT] >> at % CHAR_BIT & 1;
}

#define ENTRY "entry (%" PRId64 ", %" PRId64 ")"

/* R and SciPy both add up a repeated entry, but they disagree on one in a pattern. */
static bool add_entry(reader *in, cli_matrix *matrix, int64_t row, int64_t col, double value) {
    int64_t at = row + col * matrix->rows;
    if (in->symmetry != GENERAL && row != col && is_given(in, col + row * matrix->rows)) {
        return REFUSE(in, ENTRY " is given twice: a symmetric file lists one triangle", row + 1,
                      col + 1);
    }
    if (in->symmetry == SKEW && row == col && value != 0) {
        return REFUSE(in, ENTRY " must be 0 in a skew-symmetric matrix", row + 1, col + 1);
    }
    if (is_given(in, at)) {
        value += matrix->data[at];
        if (in->field == PATTERN || !isfinite(value)) {
            return REFUSE(in, ENTRY " is given twice%s", row + 1, col + 1,
                          isfinite(value) ? " in a pattern" : ", and the sum is not finite");
        }
        if (!in->has_repeats) {
            cli_report("warning: %s:%" PRId64 ": " ENTRY " is given twice: repeats are added up",
                       in->path, in->line_number, row + 1, col + 1);
        }
        in->has_repeats = true;
    }
    in->given[at / CHAR_BIT] |= (unsigned char)(1U << at % CHAR_BIT);
    store(in, matrix, row, col, value);
    return true;
}

static bool read_coordinates(reader *in, cli_matrix *matrix) {
    bool has_values = in->field != PATTERN;
    for (int64_t done = 0; done < in->entries; done++) {
        int64_t row = 0;
        int64_t col = 0;
        double value = 1;
        if (!reach_entry(in, done) || !take_index(in, "row", matrix->rows, &row) ||
            !take_index(in, "column", matrix->cols, &col) ||
            (has_values && !take_value(in, &value)) ||
            !end_line(in, has_values ? "a row, a column and a value"
                                     : "only a row and a column in a pattern") ||
            !add_entry(in, matrix, row, col, value)) {
            return false;
        }
    }
    return true;
}

static bool read_end(reader *in) {
    bool may_be_cut = in->lacks_line_end;
    if (line_has_more(in) || next_data_line(in)) {
        return REFUSE(in, "more than the %" PRId64 " entries that the header promises%s",
                      in->entries,
                      in->symmetry != GENERAL ? ": a symmetric file lists one triangle" : "");
    }
    if (may_be_cut) {
        cli_report("warning: %s:%" PRId64
                   ": no line end: if the file was cut, its last value is wrong",
                   in->path, in->line_number);
    }
    return !in->broken;
}

bool cli_read_matrix(const char *path, int copies, cli_matrix *matrix) {
    reader in = {.stream = cli_is_stdin(path) ? stdin : cli_open_to_read(path),
                 .path = cli_file_name(path)};
    if (!in.stream) {
        return CLI_FAIL("%s: %s", path, strerror(errno));
    }
    bool ok = read_banner(&in) && read_size(&in, copies, matrix) &&
              (in.format == COORDINATE ? read_coordinates : read_array)(&in, matrix) &&
              read_end(&in);
    free(in.given);
    free(in.line);
    if (in.stream != stdin) {
        (void)fclose(in.stream);
    }
    return ok;
}
