#include "cpu/design/sweeper.h"

#include "cpu/design/cell_sums.h"
#include "cpu/design/row_block.h"
#include "cpu/simd/levels.h"

#include <stdlib.h>
#include <string.h>

static int64_t summed_pairs(const gn_row_sweeper *sweeper) {
    return gn_present(sweeper->job->operand[GN_DESIGN_GRAM]) ? sweeper->plan->pair_count : 0;
}

static bool is_divided(const gn_row_sweeper *sweeper, const gn_term_side *side) {
    return gn_divides_cells(side, sweeper->job->m, sweeper->threads);
}

static int64_t spread_vector_doubles(const gn_row_sweeper *sweeper, const gn_term_side *side) {
    return is_divided(sweeper, side) ? 0 : gn_spread_doubles(side, NULL);
}

static int64_t spread_pair_doubles(const gn_side_pair *pair) {
    return pair->unfolded || pair->grouped ? 0 : gn_spread_doubles(pair->inner, pair->outer);
}

static int64_t widest_dense_gram(const gn_compact_plan *plan) {
    int64_t widest = 0;
    for (const gn_side_pair *pair = plan->pairs; pair < plan->pairs + plan->pair_count; pair++) {
        if (gn_is_dense_gram(pair) && !pair->grouped) {
            widest = gn_max(widest, pair->inner->stride);
        }
    }
    return widest;
}

bool gn_sweep_calls_blas(const gn_compact_plan *plan) {
    return gn_gram_calls_blas(widest_dense_gram(plan));
}

/* Divided cells are never touched here, and so take no memory. */
bool gn_open_row_sweeper(gn_row_sweeper *sweeper, int64_t rows) {
    const gn_compact_plan *plan = sweeper->plan;
    int64_t cols = sweeper->job->operand[GN_DESIGN_XTV].cols;
    int64_t pairs = summed_pairs(sweeper);
    int64_t height = gn_block_height(sweeper->block_rows);
    int64_t dense = pairs > 0 ? gn_block_scratch_length(height, widest_dense_gram(plan)) : 0;
    int64_t spread_cells = 0;
    int64_t spread_tables = 0;
    for (int64_t s = 0; s < plan->own_count; s++) {
        spread_cells += spread_vector_doubles(sweeper, &plan->sides[s]);
    }
    for (int64_t k = 0; k < pairs; k++) {
        spread_tables += spread_pair_doubles(&plan->pairs[k]);
    }
    sweeper->kernels = &gn_simd(GAMNUM_F64)->design;
    sweeper->memory =
        GN_WORKSPACE(GN_ARRAY(sweeper->dense, dense), GN_ARRAY(sweeper->dense_scratch, dense),
                     GN_ARRAY(sweeper->dense_weights, height),
                     GN_MATRIX(sweeper->spread_vectors, spread_cells, cols),
                     GN_ARRAY(sweeper->spread_tables, spread_tables),
                     GN_ARRAY(sweeper->tables, pairs > 0 ? plan->table_doubles : 0),
                     GN_MATRIX(sweeper->vectors, plan->vector_cells, cols));
    return sweeper->memory && gn_open_block_runs(&sweeper->runs, plan, sweeper->block_rows) &&
           gn_open_row_sorter(&sweeper->sorter, &sweeper->runs, sweeper->block_rows, rows);
}

void gn_close_row_sweeper(gn_row_sweeper *sweeper) {
    free(sweeper->memory);
    free(sweeper->sorter.memory);
    gn_close_block_runs(&sweeper->runs);
}

void gn_load_block(gn_row_sweeper *sweeper, gn_entries rows) {
    gn_load_block_runs(&sweeper->runs, rows);
    gn_forget_groups(&sweeper->sorter);
}

static const gn_runs *runs_of(const gn_row_sweeper *sweeper, const gn_term_side *side) {
    return side ? &sweeper->runs.of_side[side - sweeper->plan->sides] : &sweeper->runs.ones;
}

/* With `reads`, rows += diag(B1 table B2'). Otherwise table += B1' diag(rows) B2. */
static void meet(const gn_row_sweeper *sweeper, const gn_side_pair *pair, bool reads,
                 gn_cell_table table, double *rows) {
    const gn_runs *inner = runs_of(sweeper, pair->inner);
    const gn_runs *outer = runs_of(sweeper, pair->outer);
    gn_row_groups groups = pair->grouped ? gn_group_rows(&sweeper->sorter, pair->inner, pair->outer)
                                         : (gn_row_groups){0};
    if (groups.count > 0) {
        sweeper->kernels->meet_groups(reads, inner, outer, groups, table, rows);
    } else if (reads) {
        sweeper->kernels->add_bilinear_forms(inner, outer, table, rows);
    } else {
        sweeper->kernels->add_outer_products(inner, outer, rows, table);
    }
}

void gn_read_vector(const gn_row_sweeper *sweeper, double *cells, double *sums) {
    const gn_compact_plan *plan = sweeper->plan;
    for (const gn_term_side *side = plan->sides; side < plan->sides + plan->own_count; side++) {
        gn_side_pair alone = {.inner = side, .grouped = !side->indexed && side->length > 8};
        meet(sweeper, &alone, true, gn_vector_table(side, cells), sums);
    }
}

void gn_read_pairs(const gn_row_sweeper *sweeper, double *tables, double *sums) {
    const gn_compact_plan *plan = sweeper->plan;
    for (const gn_side_pair *pair = plan->pairs; pair < plan->pairs + plan->pair_count; pair++) {
        meet(sweeper, pair, true, gn_pair_table(pair, tables), sums);
    }
}

static gn_cell_table own_vector(const gn_row_sweeper *sweeper, const gn_term_side *side,
                                int64_t col) {
    return gn_vector_table(side, gn_at(sweeper->vectors, 0, col, 0));
}

void gn_add_to_vector(const gn_row_sweeper *sweeper, int64_t col, double *v) {
    const gn_compact_plan *plan = sweeper->plan;
    double *spread = gn_at(sweeper->spread_vectors, 0, col, 0);
    for (const gn_term_side *side = plan->sides; side < plan->sides + plan->own_count; side++) {
        int64_t doubles = spread_vector_doubles(sweeper, side);
        if (!is_divided(sweeper, side)) {
            meet(sweeper, &(gn_side_pair){.inner = side, .grouped = !side->indexed}, false,
                 doubles > 0 ? gn_spread_table(side, NULL, spread) : own_vector(sweeper, side, col),
                 v);
        }
        spread += doubles;
    }
}

static void add_dense_gram(const gn_row_sweeper *sweeper, const gn_runs *runs, const double *w,
                           double *table) {
    gamnum_view x = gamnum_transposed(gamnum_matrix(runs->values, runs->stride, runs->rows));
    int64_t height = gn_block_height(sweeper->block_rows);
    double *weights = sweeper->dense_weights; /* which the kernel may overwrite */
    for (int64_t first = 0; first < x.rows; first += height) {
        int64_t rows = gn_min(height, x.rows - first);
        memset(weights, 0, (size_t)height * sizeof *weights);
        memcpy(weights, w + first, (size_t)rows * sizeof *weights);
        gn_add_gram(gn_block_of(x, first, rows, sweeper->dense), weights, sweeper->dense_scratch,
                    table);
    }
}

void gn_add_to_pairs(const gn_row_sweeper *sweeper, double *w) {
    const gn_compact_plan *plan = sweeper->plan;
    double *spread = sweeper->spread_tables;
    for (const gn_side_pair *pair = plan->pairs; pair < plan->pairs + plan->pair_count; pair++) {
        int64_t doubles = spread_pair_doubles(pair);
        gn_cell_table table = doubles > 0 ? gn_spread_table(pair->inner, pair->outer, spread)
                                          : gn_pair_table(pair, sweeper->tables);
        if (gn_is_dense_gram(pair) && !pair->grouped) {
            add_dense_gram(sweeper, runs_of(sweeper, pair->inner), w, table.cells);
        } else {
            meet(sweeper, pair, false, table, w);
        }
        spread += doubles;
    }
}

void gn_fold_sums(const gn_row_sweeper *sweeper) {
    const gn_compact_plan *plan = sweeper->plan;
    const double *spread = sweeper->spread_vectors.data;
    for (int64_t k = 0; k < sweeper->vectors.cols * plan->own_count; k++) {
        const gn_term_side *side = &plan->sides[k % plan->own_count];
        int64_t doubles = spread_vector_doubles(sweeper, side);
        if (doubles > 0) {
            gn_fold_table(side, NULL, spread, own_vector(sweeper, side, k / plan->own_count));
        }
        spread += doubles;
    }
    spread = sweeper->spread_tables;
    for (int64_t k = 0; k < summed_pairs(sweeper); k++) {
        const gn_side_pair *pair = &plan->pairs[k];
        if (spread_pair_doubles(pair) > 0) {
            gn_fold_table(pair->inner, pair->outer, spread, gn_pair_table(pair, sweeper->tables));
        }
        spread += spread_pair_doubles(pair);
    }
}
