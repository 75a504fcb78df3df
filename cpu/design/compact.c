/* The design ops on a design of terms, with no row of X formed. Each thread takes one range of
 * rows, a block at a time. X b and diag(X V X') read tables of cells that are made first; X'v and
 * X'WX add to tables of the thread's own, which are summed in order at the end. See
 * base/terms/plan.h.
 */
#include "base/elements.h"
#include "base/family/family.h"
#include "base/parallel.h"
#include "cpu/backend.h"
#include "cpu/blas/lapack.h"
#include "cpu/design/host_mapper.h"
#include "cpu/design/row_block.h"
#include "cpu/simd/levels.h"

#include <stdlib.h>
#include <string.h>

/* A block's runs should stay in the second cache, and yet be long enough to bring each table into
 * the first. */
enum { BLOCK_DOUBLES = 1 << 16, MOST_BLOCK_ROWS = 2048 };

/* About what starting a thread costs, and a row's formulas. */
static const double least_range_cycles = 1e6;
static const double formula_cycles = 50;

typedef struct compact_pass {
    const gn_job *job;
    const gn_block_kernels *kernels;
    gn_compact_plan plan;
    int64_t block_rows;
    gamnum_view b_cells; /* a column for each of B's, or none */
    double *v_tables;    /* for the variances */
    gn_mapper mapper;
} compact_pass;

typedef struct row_range {
    const compact_pass *pass;
    int64_t first, end;
    gn_runs *runs; /* for each side */
    gn_runs ones;
    gn_block_rows rows;
    double *scratch, *dense, *dense_scratch;
    gamnum_view xtv_cells;
    double *tables;
    double sums[GN_SUM_COUNT];
    void *memory, *run_memory;
} row_range;

static void load_sides(row_range *range, int64_t first, int64_t rows) {
    const gn_compact_plan *plan = &range->pass->plan;
    range->ones.rows = rows;
    for (int64_t s = 0; s < plan->side_count; s++) {
        const gn_term_side *side = &plan->sides[s];
        range->runs[s].rows = rows;
        gn_runs part = range->runs[s];
        for (int64_t t = 0; side->loaded && t < side->term_count; t++) {
            if (side->indexed) {
                gn_load_runs(plan->terms, side->terms[t], first, &part, range->scratch);
            } else {
                gn_load_products(plan->terms, side->terms[t], first, &part, range->scratch);
                part.values += side->terms[t]->product_cols;
            }
        }
    }
}

/* With `reads`, rows += B cells. Otherwise cells += B' rows. */
static void meet_vector(const row_range *range, bool reads, double *cells, double *rows) {
    const compact_pass *pass = range->pass;
    for (int64_t s = 0; s < pass->plan.own_count; s++) {
        gn_cell_table table = gn_vector_table(&pass->plan.sides[s], cells);
        if (reads) {
            pass->kernels->add_bilinear_forms(&range->runs[s], &range->ones, table, rows);
        } else {
            pass->kernels->add_outer_products(&range->runs[s], &range->ones, rows, table);
        }
    }
}

static void add_dense_gram(const row_range *range, const gn_runs *runs, const double *w,
                           double *table) {
    gamnum_view x = gamnum_transposed(gamnum_matrix(runs->values, runs->stride, runs->rows));
    int64_t height = gn_block_height(range->pass->block_rows);
    double *weights =
        range->rows.offset; /* the kernel may overwrite them, and offsets are used up */
    for (int64_t first = 0; first < x.rows; first += height) {
        int64_t rows = gn_min(height, x.rows - first);
        memset(weights, 0, (size_t)height * sizeof *weights);
        memcpy(weights, w + first, (size_t)rows * sizeof *weights);
        gn_add_gram(gn_block_of(x, first, rows, range->dense), weights, range->dense_scratch,
                    table);
    }
}

/* With `reads`, rows += diag(B table B'). Otherwise table += B' diag(rows) B. */
static void meet_pairs(const row_range *range, bool reads, double *tables, double *rows) {
    const compact_pass *pass = range->pass;
    const gn_compact_plan *plan = &pass->plan;
    for (const gn_side_pair *pair = plan->pairs; pair < plan->pairs + plan->pair_count; pair++) {
        const gn_runs *inner = &range->runs[pair->inner - plan->sides];
        const gn_runs *outer = &range->runs[pair->outer - plan->sides];
        gn_cell_table table = gn_pair_table(pair, tables);
        if (reads) {
            pass->kernels->add_bilinear_forms(inner, outer, table, rows);
        } else if (gn_is_dense_gram(pair)) {
            add_dense_gram(range, inner, rows, table.cells);
        } else {
            pass->kernels->add_outer_products(inner, outer, rows, table);
        }
    }
}

static void run_block(row_range *range, int64_t first, int64_t count) {
    const compact_pass *pass = range->pass;
    const gamnum_view *operand = pass->job->operand;
    gn_op_id op = pass->job->op->id;
    gn_block_rows *rows = &range->rows;
    load_sides(range, pass->job->first_row + first, count);
    gn_load_rows(rows, operand[GN_DESIGN_Y], operand[GN_DESIGN_W], operand[GN_DESIGN_OFFSET], first,
                 count);
    for (int64_t col = 0; col < gn_max(pass->b_cells.cols, 1); col++) {
        memset(rows->eta, 0, (size_t)rows->count * sizeof(double));
        if (op == GN_OP_DESIGN_VARIANCES) {
            meet_pairs(range, true, pass->v_tables, rows->eta);
        } else if (col < pass->b_cells.cols) {
            meet_vector(range, true, gn_at(pass->b_cells, 0, col, 0), rows->eta);
        }
        if (op == GN_OP_PIRLS_PASS) {
            gn_apply_family(pass->job->parameters, count, rows, range->sums);
        }
        if (gn_present(operand[GN_DESIGN_RESULT])) {
            gn_copy(gamnum_vector(rows->eta, count),
                    gn_block(operand[GN_DESIGN_RESULT], first, col, count, 1), GN_ALL);
        }
    }
    for (int64_t col = 0; col < range->xtv_cells.cols; col++) {
        if (op != GN_OP_PIRLS_PASS) {
            gn_copy(gn_block(operand[GN_DESIGN_V], first, col, count, 1),
                    gamnum_vector(rows->score, count), GN_ALL);
        }
        meet_vector(range, false, gn_at(range->xtv_cells, 0, col, 0), rows->score);
    }
    if (gn_present(operand[GN_DESIGN_GRAM])) {
        meet_pairs(range, false, range->tables,
                   op == GN_OP_PIRLS_PASS ? rows->weight : rows->prior_weight);
    }
}

static void run_range(void *ranges, int64_t index, int worker) {
    (void)worker;
    row_range *range = (row_range *)ranges + index;
    int64_t block_rows = range->pass->block_rows;
    for (int64_t first = range->first; first < range->end; first += block_rows) {
        run_block(range, first, gn_min(block_rows, range->end - first));
    }
}

/* ---- Before and after ---- */

static int64_t widest_dense_gram(const gn_compact_plan *plan) {
    int64_t widest = 0;
    for (const gn_side_pair *pair = plan->pairs; pair < plan->pairs + plan->pair_count; pair++) {
        widest = gn_is_dense_gram(pair) ? gn_max(widest, pair->inner->stride) : widest;
    }
    return widest;
}

static int64_t lay_out_runs(row_range *range, char *memory) {
    const gn_compact_plan *plan = &range->pass->plan;
    int64_t used = 0;
    for (int64_t s = 0; s < plan->side_count; s++) {
        const gn_term_side *side = &plan->sides[s];
        int64_t rows = side->loaded ? range->pass->block_rows : 0;
        gn_runs *runs = &range->runs[s];
        *runs = (gn_runs){.length = side->length, .stride = side->stride};
        used += GN_CARVE(memory ? memory + used : NULL, GN_ARRAY(runs->starts, rows + 1),
                         GN_ARRAY_2D(runs->index, rows, side->most_runs),
                         GN_ARRAY_2D(runs->values, rows * side->most_runs, side->stride));
        runs->starts = side->indexed && gn_needs_starts(side->terms[0]) ? runs->starts : NULL;
    }
    return used;
}

static bool allocate_range(row_range *range) {
    const compact_pass *pass = range->pass;
    const gamnum_view *operand = pass->job->operand;
    bool gram = gn_present(operand[GN_DESIGN_GRAM]);
    int64_t rows = pass->block_rows;
    int64_t dense =
        gram ? gn_block_scratch_length(gn_block_height(rows), widest_dense_gram(&pass->plan)) : 0;
    range->ones = (gn_runs){.length = 1, .stride = 1};
    range->memory = GN_WORKSPACE(
        GN_ARRAY(range->runs, pass->plan.side_count), GN_ARRAY(range->ones.index, rows),
        GN_ARRAY(range->ones.values, rows), GN_BLOCK_ROWS_ARRAYS(range->rows, rows),
        GN_ARRAY_2D(range->scratch, pass->plan.terms->widest, 2), GN_ARRAY(range->dense, dense),
        GN_ARRAY(range->dense_scratch, dense),
        GN_MATRIX(range->xtv_cells, pass->plan.vector_cells, operand[GN_DESIGN_XTV].cols),
        GN_ARRAY(range->tables, gram ? pass->plan.table_doubles : 0));
    if (!range->memory) {
        return false;
    }
    gn_fill(gamnum_vector(range->ones.values, rows), 1);
    char *run_bytes = NULL;
    int64_t bytes = lay_out_runs(range, NULL);
    range->run_memory = GN_WORKSPACE(GN_ARRAY(run_bytes, bytes));
    lay_out_runs(range, run_bytes);
    return range->run_memory != NULL;
}

static void make_tables(compact_pass *pass) {
    const gn_compact_plan *plan = &pass->plan;
    gamnum_view b = pass->job->operand[GN_DESIGN_B];
    for (int64_t col = 0; col < pass->b_cells.cols; col++) {
        gn_column_to_cells(&pass->mapper, plan, gn_block(b, 0, col, b.rows, 1),
                           gn_at(pass->b_cells, 0, col, 0));
    }
    if (pass->job->op->id == GN_OP_DESIGN_VARIANCES) {
        gn_covariance_to_tables(&pass->mapper, plan, b, pass->v_tables);
    }
}

static void write_sums(compact_pass *pass, row_range *ranges, int count) {
    const gn_compact_plan *plan = &pass->plan;
    gamnum_view xtv = pass->job->operand[GN_DESIGN_XTV];
    gamnum_view gram = pass->job->operand[GN_DESIGN_GRAM];
    for (const row_range *range = ranges + 1; range < ranges + count; range++) {
        gn_add_to(ranges->sums, range->sums, GN_SUM_COUNT);
        gn_add_to(ranges->xtv_cells.data, range->xtv_cells.data, gn_elements(range->xtv_cells));
        gn_add_to(ranges->tables, range->tables, gn_present(gram) ? plan->table_doubles : 0);
    }
    for (int64_t col = 0; col < xtv.cols; col++) {
        gn_cells_to_column(&pass->mapper, plan, gn_at(ranges->xtv_cells, 0, col, 0),
                           gn_block(xtv, 0, col, xtv.rows, 1));
    }
    if (gn_present(gram)) {
        gn_zero_upper(gram);
        gn_tables_to_gram(&pass->mapper, plan, ranges->tables, gram);
    }
    if (pass->job->op->id == GN_OP_PIRLS_PASS) {
        gn_copy(gamnum_matrix(ranges->sums, 1, GN_SUM_COUNT), pass->job->operand[GN_DESIGN_SUMS],
                GN_ALL);
    }
}

/* A range's rows must outweigh the tables that it adds. */
static int count_ranges(const compact_pass *pass) {
    const gn_job *job = pass->job;
    const gn_compact_plan *plan = &pass->plan;
    bool gram = gn_present(job->operand[GN_DESIGN_GRAM]);
    if (gram && gn_gram_calls_blas(widest_dense_gram(plan)) && !gn_blas_allows_threads()) {
        return 1;
    }
    double cycles =
        (double)job->m * (plan->row_cycles + 4 * plan->terms->row_length + formula_cycles);
    double overhead = least_range_cycles + (gram ? 16 * (double)plan->table_doubles : 0);
    return (int)fmax(1, fmin(cycles / overhead, job->settings.threads));
}

static bool run_ranges(compact_pass *pass) {
    int count = count_ranges(pass);
    int64_t m = pass->job->m;
    int64_t range_rows = gn_ceil_div(m, count);
    row_range *ranges = calloc((size_t)count, sizeof *ranges);
    bool allocated = ranges != NULL;
    for (int i = 0; allocated && i < count; i++) {
        ranges[i] = (row_range){
            .pass = pass, .first = i * range_rows, .end = gn_min((i + 1) * range_rows, m)};
        allocated = allocate_range(&ranges[i]);
    }
    if (allocated) {
        make_tables(pass);
        gn_parallel_for(count, count, run_range, ranges);
        write_sums(pass, ranges, count);
    }
    for (int i = 0; ranges && i < count; i++) {
        free(ranges[i].memory);
        free(ranges[i].run_memory);
    }
    free(ranges);
    return allocated;
}

static bool run_planned(compact_pass *pass) {
    const gn_job *job = pass->job;
    const gn_compact_plan *plan = &pass->plan;
    pass->block_rows = gn_round_up(
        gn_min(gn_min(gn_max(BLOCK_DOUBLES / plan->row_doubles, 1), MOST_BLOCK_ROWS), job->m),
        GN_ROW_GROUP);
    bool variances = job->op->id == GN_OP_DESIGN_VARIANCES;
    void *memory = GN_WORKSPACE(GN_MATRIX(pass->b_cells, pass->plan.vector_cells,
                                          variances ? 0 : job->operand[GN_DESIGN_B].cols),
                                GN_ARRAY(pass->v_tables, variances ? plan->table_doubles : 0),
                                GN_ARRAY(pass->mapper.scratch[0], plan->scratch_doubles),
                                GN_ARRAY(pass->mapper.scratch[1], plan->scratch_doubles));
    bool done = memory && run_ranges(pass);
    free(memory);
    return done;
}

static gamnum_status run_compact(const gn_job *job, gn_result *result) {
    compact_pass pass = {
        .job = job, .kernels = &gn_simd(GAMNUM_F64)->design, .mapper = gn_host_mapper()};
    bool done = gn_plan_compact(&pass.plan, job->terms, job) && run_planned(&pass);
    free(pass.plan.memory);
    return done ? GAMNUM_OK
                : gn_result_fail(result, GAMNUM_OUT_OF_MEMORY, "no memory for the terms' tables");
}

static bool has_terms(const gn_job *job) { return job->terms != NULL; }

const gn_cpu_kernel gn_cpu_compact = {"compact", GN_COMPACT_OPS, has_terms, run_compact};
