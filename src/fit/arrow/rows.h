/* Reading rows of a design with no work for the levels that a row does not have. */
#ifndef GN_FIT_ARROW_ROWS_H
#define GN_FIT_ARROW_ROWS_H

#include "src/fit/arrow/shape.h"

/* Whether each row has at most one level of the term, whose columns lie together. A level has
 * rest_cols of them. */
bool gn_has_levels(const gn_term *term);

/* The first column of X for the row's level, or -1 where `by` is zero. */
static inline int64_t gn_level_column(const gn_term *term, int64_t row) {
    return term->by && term->by[row] == 0
               ? -1
               : term->first_col + term->margins[0].index[row] * term->rest_cols;
}

/* Of each row, the first `written` terms give all their columns, and the rest one level's. */
typedef struct gn_row_reader {
    const gamnum_design *design;
    const int32_t *places; /* of X's columns */
    const gn_term **terms;
    int64_t written, count;
    int64_t written_cols, length; /* of those terms, and of all that a row gives */
    int64_t height, widest;       /* the most rows at once, and a term's longest product */
} gn_row_reader;

/* Sets the fields from written_cols on. A design with no terms has a count of 0. */
void gn_reader_measure(gn_row_reader *reader);

typedef struct gn_read_rows {
    gn_row_major values;
    int32_t *places; /* for each row and each term with levels: its level's first, or -1 */
} gn_read_rows;

/* What gn_read_design needs, and where it leaves the rows. */
int64_t gn_reader_doubles(const gn_row_reader *reader);
gn_read_rows gn_rows_in(const gn_row_reader *reader, double *memory);

void gn_read_design(const gn_row_reader *reader, gn_entries rows, double *memory);

#endif
