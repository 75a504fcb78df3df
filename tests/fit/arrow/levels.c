#include "tests/fit/arrow/levels.h"

#include <math.h>

enum { TABLE_ROWS = 23, SMOOTH_COLS = 6, CURVE_COLS = 4 };

static int32_t *new_indices(int64_t n) { return scratch_matrix(n, 1).data; }

static int32_t pick(uint64_t seed, int64_t row, int64_t count) {
    return (int32_t)((random_at(seed, (uint64_t)row) + 1) / 2 * (double)count);
}

static gamnum_margin indicator(const int32_t *index, int64_t cols) {
    return (gamnum_margin){GAMNUM_MARGIN_INDICATOR, .cols = cols, .index = index};
}

static gamnum_margin lookup(int64_t n, int64_t cols, uint64_t seed) {
    int32_t *index = new_indices(n);
    for (int64_t i = 0; i < n; i++) {
        index[i] = pick(seed, i, TABLE_ROWS);
    }
    gamnum_view table = scratch_matrix(TABLE_ROWS, cols);
    random_fill(table, seed + 1);
    return (gamnum_margin){GAMNUM_MARGIN_LOOKUP, table, .index = index};
}

/* Returns its first column. */
static int64_t add(levels_problem *made, const gamnum_margin *margins, int64_t count,
                   const double *by) {
    int64_t first = made->p;
    int64_t cols = 1;
    for (int64_t m = 0; m < count; m++) {
        made->margins[made->count][m] = margins[m];
        cols *= margins[m].kind == GAMNUM_MARGIN_LOOKUP ? margins[m].table.cols : margins[m].cols;
    }
    made->terms[made->count] =
        (gamnum_term){sizeof(gamnum_term), made->margins[made->count], count, .by = by};
    made->count++;
    made->p += cols;
    return first;
}

static void penalize(levels_problem *made, int64_t first, int64_t size, int order,
                     int64_t repeats) {
    fit_problem *problem = &made->problem;
    add_differences(problem, first, size, order, 0.5 + (double)problem->model.penalty_count);
    problem->penalties[problem->model.penalty_count - 1].repeats = repeats;
}

static void add_effect(levels_problem *made, const int32_t *index, int64_t levels,
                       const double *by) {
    penalize(made, add(made, (gamnum_margin[]){indicator(index, levels)}, 1, by), 1, 0, levels);
}

static void add_by_factor(levels_problem *made, int64_t levels) {
    int32_t *contrasts = new_indices(made->n);
    double *by = scratch_matrix(made->n, 1).data;
    for (int64_t i = 0; i < made->n; i++) {
        made->levels[i] = (int32_t)(i % levels);
        contrasts[i] = made->levels[i] > 0 ? made->levels[i] - 1 : 0;
        by[i] = made->levels[i] > 0;
    }
    add(made, (gamnum_margin[]){indicator(contrasts, levels - 1)}, 1, by);
    gamnum_margin margins[] = {indicator(made->levels, levels), lookup(made->n, CURVE_COLS, 7)};
    penalize(made, add(made, margins, 2, NULL), CURVE_COLS, 1, levels);
}

static void add_levels(levels_problem *made, levels_kind kind, int64_t levels) {
    int32_t *other = new_indices(made->n);
    gamnum_view slopes = scratch_matrix(made->n, 1);
    random_fill(slopes, 5);
    for (int64_t i = 0; i < made->n; i++) {
        int32_t level = made->levels[i];
        other[i] = kind == NESTED ? level / 6 * 2 + (level % 6 > 1) : pick(6, i, levels / 3);
    }
    gamnum_margin own = indicator(made->levels, levels);
    int64_t first = made->p;
    switch (kind) {
    case SLOPES: add_effect(made, made->levels, levels, slopes.data); break;
    case NESTED:
    case CROSSED: add_effect(made, other, levels / 3, NULL); break;
    case CURVES:
        add(made, (gamnum_margin[]){own, lookup(made->n, CURVE_COLS, 7)}, 2, NULL);
        penalize(made, first, CURVE_COLS, 2, levels);
        penalize(made, first, CURVE_COLS, 0, levels);
        return;
    case BY_FACTOR: add_by_factor(made, levels / 6); return;
    case ONE_RIDGE:
        add(made, &own, 1, NULL);
        add(made, (gamnum_margin[]){indicator(other, levels / 3)}, 1, NULL);
        penalize(made, first, 1, 0, made->p - first);
        return;
    default: break;
    }
    add_effect(made, made->levels, levels, NULL);
}

/* The response follows the second column of a plain problem, which stands for all the effects. */
static void draw_from_terms(levels_problem *made) {
    gamnum_view beta = scratch_matrix(made->p, 1);
    random_fill(beta, 8);
    gamnum_view signal = gn_block(made->problem.x, 0, 1, made->n, 1);
    gamnum_design *design = levels_design(made, test_context(), 0, made->n);
    assert_ok(gamnum_design_multiply(design, beta, signal));
    gamnum_design_free(design);
    for (int64_t i = 0; i < made->n; i++) {
        *cell(signal, i, 0) = tanh(*cell(signal, i, 0) / 2);
    }
    draw_response(&made->problem, 1, 9);
}

void make_levels(levels_problem *made, levels_kind kind, family_and_link pair, int64_t n,
                 int64_t levels) {
    *made = (levels_problem){random_problem(pair, n, 2, 1), n, .levels = new_indices(n)};
    for (int64_t i = 0; i < n; i++) {
        made->levels[i] = i < 3 ? (int32_t)(levels - 1 - 2 * i) : pick(2, i, levels - 6);
    }
    if (kind != ALONE) {
        add(made, NULL, 0, NULL);
    }
    add_levels(made, kind, levels);
    if (kind != ALONE) {
        int64_t first = add(made, (gamnum_margin[]){lookup(n, SMOOTH_COLS, 3)}, 1, NULL);
        penalize(made, first, SMOOTH_COLS, 2, 1);
    }
    draw_from_terms(made);
    add_weights_and_offset(&made->problem, 4);
}

gamnum_design *levels_design(const levels_problem *made, gamnum_context *context, int64_t first,
                             int64_t rows) {
    levels_problem part = *made;
    for (int64_t t = 0; t < part.count; t++) {
        part.terms[t].margins = part.margins[t];
        part.terms[t].by = part.terms[t].by ? part.terms[t].by + first : NULL;
        for (int64_t m = 0; m < part.terms[t].margin_count; m++) {
            part.margins[t][m].index += first;
        }
    }
    gamnum_design *design = NULL;
    gamnum_design_create_from_terms(context, rows, part.terms, part.count, &design);
    return design;
}
