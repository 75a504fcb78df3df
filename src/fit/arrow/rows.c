#include "src/fit/arrow/rows.h"

#include "base/elements.h"
#include "cpu/simd/levels.h"

/* The rows that are read at once stay in the second cache. */
enum { READ_DOUBLES = 1 << 13, LEAST_HEIGHT = 8, MOST_HEIGHT = 256 };

bool gn_has_levels(const gn_term *term) {
    return term->indexed && term->margins[0].kind == GAMNUM_MARGIN_INDICATOR &&
           term->summands == 1 && !gn_present(term->constraint) && gn_keeps_order(term);
}

void gn_reader_measure(gn_row_reader *reader) {
    reader->length = reader->written_cols = reader->design->terms ? 0 : reader->design->x.cols;
    reader->widest = 1;
    for (int64_t t = 0; t < reader->count; t++) {
        const gn_term *term = reader->terms[t];
        bool written = t < reader->written;
        reader->written_cols += written ? term->cols : 0;
        reader->length += written ? term->cols : term->rest_cols;
        reader->widest = gn_max(reader->widest, written ? term->product_cols : term->rest_cols);
    }
    reader->height =
        gn_min(gn_max(READ_DOUBLES / gn_max(reader->length, 1), LEAST_HEIGHT), MOST_HEIGHT);
}

/* The memory has the values, a term's products, the scratch of write_rows, and the places. */
static int64_t doubles_before_places(const gn_row_reader *reader) {
    return reader->height * (reader->length + reader->widest) + gn_row_scratch(reader->widest);
}

int64_t gn_reader_doubles(const gn_row_reader *reader) {
    return doubles_before_places(reader) + reader->height * (reader->count - reader->written);
}

gn_read_rows gn_rows_in(const gn_row_reader *reader, double *memory) {
    return (gn_read_rows){{memory, reader->length},
                          (void *)(memory + doubles_before_places(reader))};
}

static void read_places(const gn_row_reader *reader, gn_entries rows, int32_t *places) {
    int64_t with_levels = reader->count - reader->written;
    for (int64_t t = 0; t < with_levels; t++) {
        const gn_term *term = reader->terms[reader->written + t];
        for (int64_t i = 0; i < rows.count; i++) {
            int64_t column = gn_level_column(term, gn_entry(rows, i));
            places[i * with_levels + t] = column < 0 ? -1 : reader->places[column];
        }
    }
}

void gn_read_design(const gn_row_reader *reader, gn_entries rows, double *memory) {
    gamnum_view x = reader->design->x;
    gn_row_major to = gn_rows_in(reader, memory).values;
    for (int64_t i = 0; !reader->design->terms && i < rows.count; i++) {
        gn_copy(gn_block(x, gn_entry(rows, i), 0, 1, x.cols),
                gamnum_matrix(gn_row_of(to, i), 1, x.cols), GN_ALL);
    }
    double *products = memory + reader->height * reader->length;
    double *scratch = products + reader->height * reader->widest;
    for (int64_t t = 0; t < reader->count; t++) {
        const gn_term *term = reader->terms[t];
        bool written = t < reader->written;
        bool in_place = !gn_present(term->constraint) && gn_keeps_order(term);
        gn_row_major product = in_place ? to : (gn_row_major){products, term->product_cols};
        gn_simd(GAMNUM_F64)->design.write_rows(term, !written, x.rows, rows, product, scratch);
        for (int64_t i = 0; !in_place && i < rows.count; i++) {
            gn_place_row(term, gn_row_of(product, i), gn_row_of(to, i), 1);
        }
        to.values += written ? term->cols : term->rest_cols;
    }
    read_places(reader, rows, gn_rows_in(reader, memory).places);
}
