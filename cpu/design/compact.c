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
#include "cpu/blas/threads.h"
#include "cpu/design/cell_sums.h"
#include "cpu/design/host_mapper.h"
#include "cpu/design/row_block.h"
#include "cpu/design/sweeper.h"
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
    gn_compact_plan plan;
    int64_t block_rows;
    int range_count;
    gamnum_view b_cells; /* a column for each of B's, or none */
    double *v_tables;    /* for the variances */
    double *scores;      /* of all the rows, where a PIRLS pass divides a side's cells */
    gn_mapper mapper;
} compact_pass;

typedef struct row_range {
    const compact_pass *pass;
    int64_t first, end;
    gn_row_sweeper sweeper;
    gn_block_rows rows;
    double sums[GN_SUM_COUNT];
    void *memory;
} row_range;

static bool divides_cells(const compact_pass *pass, int64_t s) {
    return gn_divides_cells(&pass->plan.sides[s], pass->job->m, pass->range_count);
}

static void run_block(row_range *range, gn_entries of_design) {
    const compact_pass *pass = range->pass;
    const gamnum_view *operand = pass->job->operand;
    gn_op_id op = pass->job->op->id;
    gn_block_rows *rows = &range->rows;
    gn_entries of_job = of_design;
    of_job.first -= pass->job->first_row;
    gn_load_block(&range->sweeper, of_design);
    gn_load_listed_rows(rows, operand[GN_DESIGN_Y], operand[GN_DESIGN_W], operand[GN_DESIGN_OFFSET],
                        of_job);
    for (int64_t col = 0; col < gn_max(pass->b_cells.cols, 1); col++) {
        memset(rows->eta, 0, (size_t)rows->count * sizeof(double));
        if (op == GN_OP_DESIGN_VARIANCES) {
            gn_read_pairs(&range->sweeper, pass->v_tables, rows->eta);
        } else if (col < pass->b_cells.cols) {
            gn_read_vector(&range->sweeper, gn_at(pass->b_cells, 0, col, 0), rows->eta);
        }
        if (op == GN_OP_PIRLS_PASS) {
            gn_apply_family(pass->job->parameters, of_job.count, rows, range->sums);
        }
        if (gn_present(operand[GN_DESIGN_RESULT])) {
            gn_scatter(rows->eta, of_job,
                       gn_block(operand[GN_DESIGN_RESULT], 0, col, pass->job->m, 1));
        }
    }
    for (int64_t col = 0; col < range->sweeper.vectors.cols; col++) {
        if (op != GN_OP_PIRLS_PASS) {
            gn_gather(gn_block(operand[GN_DESIGN_V], 0, col, pass->job->m, 1), of_job, rows->score);
        }
        gn_add_to_vector(&range->sweeper, col, rows->score);
    }
    if (pass->scores) {
        gn_scatter(rows->score, of_job, gamnum_vector(pass->scores, pass->job->m));
    }
    if (gn_present(operand[GN_DESIGN_GRAM])) {
        gn_add_to_pairs(&range->sweeper,
                        op == GN_OP_PIRLS_PASS ? rows->weight : rows->prior_weight);
    }
}

static void run_range(void *ranges, int64_t index, int worker) {
    (void)worker;
    row_range *range = (row_range *)ranges + index;
    const compact_pass *pass = range->pass;
    const gn_term_side *key = pass->plan.sorted_by;
    int64_t window_rows = key ? gn_window_rows(key) : pass->block_rows;
    for (int64_t first = range->first; first < range->end; first += window_rows) {
        gn_entries window = gn_sort_window(&range->sweeper.sorter, pass->job->first_row + first,
                                           gn_min(window_rows, range->end - first));
        for (int64_t done = 0; done < window.count; done += pass->block_rows) {
            run_block(range, gn_some_entries(window, done, pass->block_rows));
        }
    }
    gn_fold_sums(&range->sweeper);
}

/* Once all the rows' scores are known, each thread sums its share of the divided cells. */
static void run_share(void *ranges, int64_t index, int worker) {
    (void)worker;
    row_range *all = ranges;
    const compact_pass *pass = all->pass;
    const gn_job *job = pass->job;
    gamnum_view columns =
        pass->scores ? gamnum_vector(pass->scores, job->m) : job->operand[GN_DESIGN_V];
    for (int64_t s = 0; s < pass->plan.own_count; s++) {
        if (divides_cells(pass, s)) {
            gn_add_to_share(&all[index].sweeper.runs,
                            (gn_cell_share){s, (int)index, pass->range_count, job->first_row,
                                            pass->block_rows, columns, all->sweeper.vectors});
        }
    }
}

/* Adds one part of `length` doubles of a range to the first range's. */
static void add_part(double *total, const double *own, int64_t length, int64_t part,
                     int64_t parts) {
    int64_t first = length * part / parts;
    gn_add_to(total + first, own + first, length * (part + 1) / parts - first);
}

static void sum_ranges(void *ranges, int64_t index, int worker) {
    (void)worker;
    const row_range *all = ranges;
    const compact_pass *pass = all->pass;
    const gn_compact_plan *plan = &pass->plan;
    for (const row_range *range = all + 1; range < all + pass->range_count; range++) {
        for (int64_t k = 0; k < all->sweeper.vectors.cols * plan->own_count; k++) {
            const gn_term_side *side = &plan->sides[k % plan->own_count];
            int64_t col = k / plan->own_count;
            add_part(gn_at(all->sweeper.vectors, side->first_cell, col, 0),
                     gn_at(range->sweeper.vectors, side->first_cell, col, 0),
                     divides_cells(pass, k % plan->own_count) ? 0 : side->cells, index,
                     pass->range_count);
        }
        add_part(all->sweeper.tables, range->sweeper.tables,
                 pass->v_tables ? 0 : plan->table_doubles, index, pass->range_count);
    }
}

/* ---- Before and after ---- */

static bool allocate_range(row_range *range) {
    const compact_pass *pass = range->pass;
    range->sweeper = (gn_row_sweeper){.job = pass->job,
                                      .plan = &pass->plan,
                                      .threads = pass->range_count,
                                      .block_rows = pass->block_rows};
    range->memory = GN_WORKSPACE(GN_BLOCK_ROWS_ARRAYS(range->rows, pass->block_rows));
    return range->memory &&
           gn_open_row_sweeper(&range->sweeper, gn_max(range->end - range->first, 0));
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

static void write_sums(compact_pass *pass, row_range *ranges) {
    const gn_compact_plan *plan = &pass->plan;
    gamnum_view xtv = pass->job->operand[GN_DESIGN_XTV];
    gamnum_view gram = pass->job->operand[GN_DESIGN_GRAM];
    for (const row_range *range = ranges + 1; range < ranges + pass->range_count; range++) {
        gn_add_to(ranges->sums, range->sums, GN_SUM_COUNT);
    }
    for (int64_t col = 0; col < xtv.cols; col++) {
        gn_cells_to_column(&pass->mapper, plan, gn_at(ranges->sweeper.vectors, 0, col, 0),
                           gn_block(xtv, 0, col, xtv.rows, 1));
    }
    if (gn_present(gram)) {
        gn_zero_upper(gram);
        gn_tables_to_gram(&pass->mapper, plan, ranges->sweeper.tables, gram);
    }
    if (pass->job->op->id == GN_OP_PIRLS_PASS) {
        gn_copy(gamnum_matrix(ranges->sums, 1, GN_SUM_COUNT), pass->job->operand[GN_DESIGN_SUMS],
                GN_ALL);
    }
}

static bool rows_call_blas(const compact_pass *pass) {
    return gn_present(pass->job->operand[GN_DESIGN_GRAM]) && gn_sweep_calls_blas(&pass->plan);
}

/* A range's rows must outweigh the tables that it adds. */
static int count_ranges(const compact_pass *pass) {
    const gn_job *job = pass->job;
    const gn_compact_plan *plan = &pass->plan;
    bool gram = gn_present(job->operand[GN_DESIGN_GRAM]);
    if (rows_call_blas(pass) && !gn_blas_allows_threads()) {
        return 1;
    }
    double cycles =
        (double)job->m * (plan->row_cost + 4 * plan->terms->row_length + formula_cycles);
    double overhead = least_range_cycles + (gram ? 16 * (double)plan->table_doubles : 0);
    return (int)fmax(1, fmin(cycles / overhead, job->settings.threads));
}

static bool divides_any(const compact_pass *pass) {
    bool any = false;
    for (int64_t s = 0; s < pass->plan.own_count; s++) {
        any |= divides_cells(pass, s);
    }
    return any && gn_present(pass->job->operand[GN_DESIGN_XTV]);
}

static void run_threads(const compact_pass *pass, row_range *ranges) {
    gn_thread_pool *pool = NULL;
    int count = pass->range_count;
    (rows_call_blas(pass) ? gn_blas_pool_run : gn_thread_pool_run)(&pool, count, count, run_range,
                                                                   ranges);
    gn_thread_pool_run(&pool, count, divides_any(pass) ? count : 0, run_share, ranges);
    gn_thread_pool_run(&pool, count, count, sum_ranges, ranges);
    gn_thread_pool_free(pool);
}

static bool run_ranges(compact_pass *pass) {
    int count = pass->range_count;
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
        run_threads(pass, ranges);
        write_sums(pass, ranges);
    }
    for (int i = 0; ranges && i < count; i++) {
        free(ranges[i].memory);
        gn_close_row_sweeper(&ranges[i].sweeper);
    }
    free(ranges);
    return allocated;
}

static bool run_planned(compact_pass *pass) {
    const gn_job *job = pass->job;
    const gn_compact_plan *plan = &pass->plan;
    int64_t block_rows = gn_min(gn_max(BLOCK_DOUBLES / plan->row_doubles, 1), MOST_BLOCK_ROWS);
    pass->block_rows = gn_round_up(gn_min(block_rows, job->m), GN_ROW_GROUP);
    pass->range_count = count_ranges(pass);
    bool variances = job->op->id == GN_OP_DESIGN_VARIANCES;
    bool keeps_scores = job->op->id == GN_OP_PIRLS_PASS && divides_any(pass);
    void *memory = GN_WORKSPACE(GN_MATRIX(pass->b_cells, pass->plan.vector_cells,
                                          variances ? 0 : job->operand[GN_DESIGN_B].cols),
                                GN_ARRAY(pass->v_tables, variances ? plan->table_doubles : 0),
                                GN_ARRAY(pass->scores, keeps_scores ? job->m : 0),
                                GN_ARRAY(pass->mapper.scratch[0], plan->scratch_doubles),
                                GN_ARRAY(pass->mapper.scratch[1], plan->scratch_doubles));
    pass->v_tables = variances ? pass->v_tables : NULL;
    pass->scores = keeps_scores ? pass->scores : NULL;
    bool done = memory && run_ranges(pass);
    free(memory);
    return done;
}

static gamnum_status run_compact(const gn_job *job, gn_result *result) {
    compact_pass pass = {.job = job, .mapper = gn_host_mapper()};
    bool done = gn_plan_compact(&pass.plan, job->terms, job, gn_simd(GAMNUM_F64)->lanes) &&
                run_planned(&pass);
    free(pass.plan.memory);
    return done ? GAMNUM_OK
                : gn_result_fail(result, GAMNUM_OUT_OF_MEMORY, "no memory for the terms' tables");
}

static bool has_terms(const gn_job *job) { return job->terms != NULL; }

const gn_cpu_kernel gn_cpu_compact = {"compact", GN_COMPACT_OPS, has_terms, run_compact};
