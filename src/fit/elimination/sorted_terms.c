#include "src/fit/elimination/sorted_terms.h"

#include "base/parallel.h"
#include "base/workspace.h"

#include <stdlib.h>
#include <string.h>

enum { ROWS_A_TASK = 1 << 15 };

typedef struct sorting {
    const int64_t *order;
    int64_t rows;
    const gn_term *from;
    gn_term *to;
} sorting;

gn_term gn_borrow_term(const gn_term *term) {
    gn_term copy = *term;
    copy.memory = NULL;
    for (int64_t m = 0; m < copy.margin_count; m++) {
        copy.margins[m].memory = NULL;
    }
    return copy;
}

static void sort_sparse(const sorting *work, const gn_margin *from, gn_margin *to) {
    int64_t *starts = (int64_t *)to->starts;
    for (int64_t i = 0; i < work->rows; i++) {
        int64_t first = from->starts[work->order[i]];
        size_t length = (size_t)(from->starts[work->order[i] + 1] - first);
        memcpy((int32_t *)to->index + starts[i], from->index + first, length * sizeof *to->index);
        memcpy((double *)to->x + starts[i], from->x + first, length * sizeof *to->x);
        starts[i + 1] = starts[i] + (int64_t)length;
    }
}

static bool make_room(const sorting *work, const gn_margin *from, gn_margin *to) {
    bool dense = from->kind == GAMNUM_MARGIN_DENSE;
    int64_t entries = from->starts ? from->starts[work->rows] : work->rows * work->from->summands;
    gn_margin made = *from;
    to->memory = GN_WORKSPACE(GN_ARRAY(made.index, dense ? 0 : entries),
                              GN_ARRAY(made.x, from->x ? entries : 0),
                              GN_ARRAY(made.starts, from->starts ? work->rows + 1 : 0),
                              GN_MATRIX(made.table, from->cols, dense ? entries : 0));
    to->index = dense ? NULL : made.index;
    to->x = from->x ? made.x : NULL;
    to->starts = from->starts ? made.starts : NULL;
    to->table = dense ? gamnum_transposed(made.table) : from->table;
    return to->memory != NULL;
}

/* A loop for each array, so that many of its reads are under way at once. */
static void sort_entries(const sorting *work, int64_t base, int64_t first, int64_t end) {
    const int64_t *order = work->order;
    for (int64_t i = first; work->from->by && i < end; i++) {
        ((double *)work->to->by)[base + i] = work->from->by[base + order[i]];
    }
    for (int64_t m = 0; m < work->from->margin_count && !work->from->margins[m].starts; m++) {
        const gn_margin from = work->from->margins[m];
        const gn_margin to = work->to->margins[m];
        for (int64_t i = first; to.index && i < end; i++) {
            ((int32_t *)to.index)[base + i] = from.index[base + order[i]];
        }
        for (int64_t i = first; to.x && i < end; i++) {
            ((double *)to.x)[base + i] = from.x[base + order[i]];
        }
        for (int64_t j = 0; from.kind == GAMNUM_MARGIN_DENSE && j < from.cols; j++) {
            for (int64_t i = first; i < end; i++) {
                *(double *)gn_at(to.table, base + i, j, 0) =
                    gn_element(from.table, base + order[i], j);
            }
        }
    }
}

static void run_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const sorting *work = shared;
    for (int64_t summand = 0; summand < work->from->summands; summand++) {
        sort_entries(work, summand * work->rows, task * ROWS_A_TASK,
                     gn_min((task + 1) * ROWS_A_TASK, work->rows));
    }
}

static bool sort_term(sorting work, int threads) {
    const gn_term *from = work.from;
    *work.to = gn_borrow_term(from);
    if (from->by) {
        work.to->memory = GN_WORKSPACE(GN_ARRAY_2D(work.to->by, work.rows, from->summands));
    }
    bool has_room = !from->by || work.to->memory;
    for (int64_t m = 0; has_room && m < from->margin_count; m++) {
        has_room = make_room(&work, &from->margins[m], &work.to->margins[m]);
    }
    if (!has_room) {
        return false;
    }
    if (from->margins[0].starts) {
        sort_sparse(&work, from->margins, work.to->margins);
    }
    gn_parallel_for(threads, gn_ceil_div(work.rows, ROWS_A_TASK), run_task, &work);
    return true;
}

gamnum_status gn_sort_terms(const gamnum_design *design, const int64_t *order, gn_terms **sorted) {
    const gn_terms *given = design->terms;
    gn_terms *terms = *sorted = calloc(1, sizeof *terms);
    if (terms) {
        terms->terms = calloc((size_t)given->count, sizeof *terms->terms);
    }
    bool done = terms && terms->terms;
    for (; done && terms->count < given->count; terms->count++) {
        sorting work = {order, given->rows, &given->terms[terms->count],
                        &terms->terms[terms->count]};
        done = sort_term(work, design->context->settings.threads);
    }
    return done ? GAMNUM_OK : gn_no_memory(design->context);
}
