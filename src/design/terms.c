/* A design from a list of terms: checks them, and brings them to the form of base/terms/terms.h. */
#include "base/workspace.h"
#include "src/design/margins.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SUMMANDS = 1 << 20 };

/* Cubic margins that have been read, so that later ones can share their intervals. */
typedef struct known_cubic {
    const gamnum_margin *given;
    int64_t summands;
    gn_margin margin;
} known_cubic;

typedef struct term_reader {
    gn_term_source source;
    known_cubic *cubics;
    int64_t cubic_count;
} term_reader;

static gamnum_status read_margin(term_reader *reader, const gamnum_margin *given,
                                 gn_margin *margin) {
    bool cubic = given->kind == GAMNUM_MARGIN_CUBIC;
    for (int64_t k = 0; cubic && k < reader->cubic_count; k++) {
        const known_cubic *known = &reader->cubics[k];
        if (known->given->x == given->x && known->given->knots == given->knots &&
            known->margin.levels == given->table.rows &&
            known->summands == reader->source.summands) {
            return gn_read_margin(&reader->source, given, &known->margin, margin);
        }
    }
    GN_CHECK(gn_read_margin(&reader->source, given, NULL, margin));
    if (cubic) {
        reader->cubics[reader->cubic_count++] =
            (known_cubic){given, reader->source.summands, *margin};
    }
    return GAMNUM_OK;
}

static gamnum_status read_margins(term_reader *reader, const gamnum_term *given, gn_term *term) {
    const gn_term_source *source = &reader->source;
    term->product_cols = 1;
    while (term->margin_count < given->margin_count) {
        const gamnum_margin *margin = &given->margins[term->margin_count];
        if (margin->kind == GAMNUM_MARGIN_SPARSE &&
            (given->margin_count > 1 || term->summands > 1)) {
            return gn_refuse_term(source, GAMNUM_INVALID_ARGUMENT, -1,
                                  "a sparse margin must be the only one, with one summand");
        }
        gn_margin *read = &term->margins[term->margin_count++];
        GN_CHECK(read_margin(reader, margin, read));
        term->product_cols *= read->cols;
        if (term->product_cols > GN_MAX_TERM_COLUMNS) {
            return gn_refuse_term(source, GAMNUM_TOO_LARGE, -1,
                                  "its margins' product has more than %d columns",
                                  GN_MAX_TERM_COLUMNS);
        }
    }
    return GAMNUM_OK;
}

/* The margin whose runs are shortest, or -1 if none would halve the row. A table must not make
 * more cells than X would have elements, or than LAPACK can count. */
static int64_t choose_indexed(const gn_term *term, int64_t rows) {
    int64_t best = -1;
    int64_t shortest = term->product_cols / 2 + 1;
    for (int64_t m = 0; m < term->margin_count; m++) {
        const gn_margin *margin = &term->margins[m];
        int64_t rest = term->product_cols / margin->cols;
        bool fits = margin->levels <=
                    gn_min(gn_max(rows, 1) * margin->cols, (INT32_MAX - GN_CUBIC_WIDTH) / rest);
        if (margin->kind != GAMNUM_MARGIN_DENSE && fits && margin->width * rest < shortest) {
            best = m;
            shortest = margin->width * rest;
        }
    }
    return best;
}

/* Moves a margin to the front, and notes where each column of the product then belongs. */
static void put_first(gn_term *term, int64_t chosen) {
    int64_t cols = term->margin_count > 0 ? term->margins[chosen].cols : 1;
    int64_t after = 1;
    for (int64_t m = chosen + 1; m < term->margin_count; m++) {
        after *= term->margins[m].cols;
    }
    term->rest_cols = term->product_cols / cols;
    term->later_cols = after;
    int64_t *order = term->order;
    for (int64_t own = 0; own < cols; own++) {
        for (int64_t earlier = 0; earlier * after < term->rest_cols; earlier++) {
            for (int64_t later = 0; later < after; later++) {
                *order++ = (earlier * cols + own) * after + later;
            }
        }
    }
    gn_margin first = term->margins[chosen];
    memmove(term->margins + 1, term->margins, (size_t)chosen * sizeof first);
    term->margins[0] = first;
}

static void count_runs(gn_term *term, int64_t rows) {
    const int64_t *starts = term->margins[0].starts;
    int64_t total = starts ? starts[rows] : rows * term->summands;
    term->most_runs = starts ? 0 : term->summands;
    for (int64_t i = 0; starts && i < rows; i++) {
        term->most_runs = gn_max(term->most_runs, starts[i + 1] - starts[i]);
    }
    for (int64_t i = 0; !starts && term->by && i < rows * term->summands; i++) {
        total -= term->by[i] == 0;
    }
    term->mean_runs = (double)total / (double)gn_max(rows, 1);
}

static gamnum_status check_factors(const gn_term_source *source, const gamnum_term *given,
                                   int64_t product_cols) {
    for (int64_t i = 0; given->by && i < source->rows * source->summands; i++) {
        if (!isfinite(given->by[i])) {
            return gn_refuse_term(source, GAMNUM_NOT_FINITE, i, "by is not finite");
        }
    }
    if (!gn_present(given->constraint)) {
        return GAMNUM_OK;
    }
    if (given->constraint.rows != product_cols) {
        return gn_refuse_term(source, GAMNUM_INVALID_ARGUMENT, -1,
                              "the constraint has %" PRId64 " rows but must have %" PRId64,
                              given->constraint.rows, product_cols);
    }
    return gn_check_term_matrix(source, "the constraint", given->constraint);
}

static gamnum_status read_term(term_reader *reader, const gamnum_term *given, gn_term *term) {
    gn_term_source *source = &reader->source;
    source->summands = term->summands = gn_max(given->summands, 1);
    term->by = given->by;
    GN_CHECK(read_margins(reader, given, term));
    GN_CHECK(check_factors(source, given, term->product_cols));
    bool constrained = gn_present(given->constraint);
    term->cols = constrained ? given->constraint.cols : term->product_cols;
    gamnum_view constraint;
    term->memory =
        GN_WORKSPACE(GN_ARRAY(term->order, term->product_cols),
                     GN_MATRIX(constraint, term->product_cols, constrained ? term->cols : 0));
    GN_CHECK(term->memory ? GAMNUM_OK : gn_no_memory(source->context));
    int64_t chosen = choose_indexed(term, source->rows);
    term->indexed = chosen >= 0;
    put_first(term, gn_max(chosen, 0));
    count_runs(term, source->rows);
    for (int64_t j = 0; j < constraint.cols; j++) {
        for (int64_t k = 0; k < term->product_cols; k++) {
            *(double *)gn_at(constraint, k, j, 0) =
                gn_element(given->constraint, term->order[k], j);
        }
    }
    term->constraint = constrained ? constraint : gamnum_none();
    return GAMNUM_OK;
}

static void name_term(gn_term_source *source, int64_t index) {
    gn_format(source->name, sizeof source->name, "term %" PRId64, index + 1);
}

static gamnum_status check_counts(const gn_term_source *source, const gamnum_term *given) {
    const char *defect = NULL;
    if (given->size != sizeof *given) {
        defect = "size must be sizeof(gamnum_term)";
    } else if (given->margin_count < 0 || given->margin_count > GN_MOST_MARGINS) {
        defect = "margin_count must be from 0 to 8";
    } else if (given->margin_count > 0 && !given->margins) {
        defect = "margins is NULL";
    } else if (given->summands < 0 || given->summands > MOST_SUMMANDS ||
               (double)given->summands * (double)source->rows > GN_LARGEST_SPAN) {
        defect = "summands must be from 0 to 2^20";
    }
    return defect ? gn_refuse_term(source, GAMNUM_INVALID_ARGUMENT, -1, "%s", defect) : GAMNUM_OK;
}

static gamnum_status read_all(term_reader *reader, const gamnum_term *given, int64_t count,
                              gn_terms *terms) {
    while (terms->count < count) {
        name_term(&reader->source, terms->count);
        gn_term *term = &terms->terms[terms->count];
        GN_CHECK(read_term(reader, &given[terms->count++], term));
        gn_append_term(terms, term);
        if (terms->cols > GN_MAX_TERM_COLUMNS ||
            (double)terms->cols * (double)terms->rows > GN_LARGEST_SPAN) {
            return gn_refuse_term(&reader->source, GAMNUM_TOO_LARGE, -1,
                                  "the design has more than 2^30 columns or 2^56 elements");
        }
    }
    return GAMNUM_OK;
}

static gamnum_status read_terms(gamnum_context *context, const gamnum_term *given, int64_t count,
                                gn_terms *terms) {
    term_reader reader = {.source = {.context = context, .rows = terms->rows}};
    int64_t margins = 0;
    for (int64_t index = 0; index < count; index++) {
        name_term(&reader.source, index);
        GN_CHECK(check_counts(&reader.source, &given[index]));
        margins += given[index].margin_count;
    }
    terms->terms = calloc((size_t)count, sizeof *terms->terms);
    void *memory = GN_WORKSPACE(GN_ARRAY(reader.cubics, margins));
    gamnum_status status =
        terms->terms && memory ? read_all(&reader, given, count, terms) : gn_no_memory(context);
    free(memory);
    return status;
}

gamnum_status gamnum_design_create_from_terms(gamnum_context *context, int64_t n,
                                              const gamnum_term *terms, int64_t count,
                                              gamnum_design **design) {
    if (design) {
        *design = NULL;
    }
    if (!context) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    if (!design || !terms || n < 0 || (double)n > GN_LARGEST_SPAN / GN_MAX_COLUMNS || count < 1 ||
        count > GN_MAX_COLUMNS) {
        return gn_fail(context, GAMNUM_INVALID_ARGUMENT, "design_create_from_terms: %s",
                       !design  ? "design is NULL"
                       : !terms ? "terms is NULL"
                                : "n must be from 0 to 2^36, and count from 1 to 2^20");
    }
    gn_terms *made = calloc(1, sizeof *made);
    GN_CHECK(made ? GAMNUM_OK : gn_no_memory(context));
    made->rows = n;
    gamnum_status status = read_terms(context, terms, count, made);
    if (status == GAMNUM_OK) {
        /* A dense X could not have all the columns. */
        status = gamnum_design_create(context, gn_block(gn_terms_view(made), 0, 0, n, 1), design);
    }
    if (status != GAMNUM_OK) {
        gn_terms_free(made);
        return status;
    }
    (*design)->x = gn_terms_view(made);
    (*design)->terms = made;
    (*design)->x_is_finite = true;
    return GAMNUM_OK;
}
