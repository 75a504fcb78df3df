/* The design ops on terms that are on the device. Inputs are mapped to tables of cells, the rows
 * are swept, and the sums are mapped back, as base/terms/plan.h says. */
#include "gpu/design/compact.h"

#include "gpu/design/meetings.h"
#include "gpu/design/rows.h"
#include "gpu/runtime/blas.h"
#include "gpu/runtime/launch.h"
#include "gpu/staging/device_terms.h"
#include "gpu/staging/views.h"

#include <stdlib.h>

static void multiply(void *lease, gamnum_view a, gamnum_view b, gamnum_view c) {
    gn_gpu_gemm(lease, 1, a, b, 0, c);
}

static void copy(void *lease, gamnum_view from, gamnum_view to, gn_part part) {
    gn_device_copy(lease, from, to, part);
}

static void mirror_lower(void *lease, gamnum_view square) { gn_device_mirror_lower(lease, square); }

static void unfold(void *lease, const gn_unfolding *map) {
    gn_grid grid = {.x = gn_ceil_div(gn_unfolded_count(map), GN_COMPACT_THREADS),
                    .threads = GN_COMPACT_THREADS};
    gn_launch(lease, "compact", "unfold", grid, map);
}

/* Absent if it would be empty. */
static gamnum_view zeros(gn_lease *lease, int64_t rows, int64_t cols) {
    if (rows * cols == 0) {
        return gamnum_none();
    }
    gamnum_view matrix = gn_scratch_batch(lease, GAMNUM_F64, rows, cols, 1);
    gn_zero(lease, matrix.data, gn_bytes(matrix));
    return matrix;
}

/* X B, which is one column of zeros without B; or diag(X B X'). */
static gamnum_view read_rows(gn_sweeper *sweeper, gn_mapper *mapper) {
    gn_lease *lease = sweeper->lease;
    const gn_compact_plan *plan = sweeper->plan;
    gamnum_view b = sweeper->job->operand[GN_DESIGN_B];
    bool variances = sweeper->job->op->id == GN_OP_DESIGN_VARIANCES;
    gamnum_view result = zeros(lease, sweeper->job->m, variances ? 1 : gn_max(b.cols, 1));
    gamnum_view cells =
        variances ? zeros(lease, plan->table_doubles, 1) : zeros(lease, plan->vector_cells, b.cols);
    if (!gn_lease_ok(lease) || !gn_present(b)) {
        return result;
    }
    if (variances) {
        gn_covariance_to_tables(mapper, plan, b, cells.data);
        gn_read_tables(sweeper, (gn_sweep){.tables = cells.data, .of_tables = result});
        return result;
    }
    for (int64_t col = 0; col < b.cols; col++) {
        gn_column_to_cells(mapper, plan, gn_block(b, 0, col, b.rows, 1), gn_at(cells, 0, col, 0));
    }
    gn_read_tables(sweeper, (gn_sweep){.vectors = cells, .columns = result});
    return result;
}

/* Adds X' diag(w) X and X'v to the job's outputs, along with what `totals` holds. */
static void sum_rows(gn_sweeper *sweeper, gn_mapper *mapper, gamnum_view w, gamnum_view v,
                     gn_totals *totals) {
    gn_lease *lease = sweeper->lease;
    const gn_compact_plan *plan = sweeper->plan;
    gamnum_view xtv = sweeper->job->operand[GN_DESIGN_XTV];
    gamnum_view gram = gn_partial_sums(lease, totals, sweeper->job->operand[GN_DESIGN_GRAM], 1);
    /* The packed X'v is added as one long column, since only a lower triangle would be. */
    gamnum_view products =
        gn_partial_sums(lease, totals, gamnum_vector(xtv.data, gn_elements(xtv)), 1);
    gn_sweep sweep = {zeros(lease, plan->vector_cells, xtv.cols),
                      gn_present(xtv) ? v : gamnum_none(),
                      zeros(lease, plan->table_doubles, 1).data, w};
    if (gn_lease_ok(lease) && (gn_present(gram) || gn_present(xtv))) {
        gn_add_to_tables(sweeper, sweep);
    }
    if (!gn_lease_ok(lease)) {
        return;
    }
    for (int64_t col = 0; col < xtv.cols; col++) {
        gn_cells_to_column(mapper, plan, gn_at(sweep.vectors, 0, col, 0),
                           gn_block(products, col * xtv.rows, 0, xtv.rows, 1));
    }
    gn_tables_to_gram(mapper, plan, sweep.tables, gram);
    gn_add_totals(lease, totals);
}

/* The rows' kernel takes X beta as a design of one column. */
static void pirls_pass(gn_sweeper *sweeper, gn_mapper *mapper) {
    static const double one = 1;
    gn_lease *lease = sweeper->lease;
    gn_totals totals = {0};
    gn_rows_arguments rows = gn_pass_rows(lease, sweeper->job, &totals);
    rows.x = read_rows(sweeper, mapper);
    rows.beta = gn_scratch_column(lease, 1);
    gn_write(lease, rows.beta.data, &one, sizeof one);
    gn_launch_rows(lease, &rows);
    sum_rows(sweeper, mapper, rows.weight, rows.score, &totals);
}

static void run_planned(gn_lease *lease, const gn_job *job, const gn_compact_plan *plan) {
    const gamnum_view *operand = job->operand;
    gn_sweeper sweeper = gn_open_sweeper(lease, job, plan);
    gn_mapper mapper = {lease,
                        multiply,
                        copy,
                        mirror_lower,
                        unfold,
                        {gn_scratch_column(lease, plan->scratch_doubles).data,
                         gn_scratch_column(lease, plan->scratch_doubles).data},
                        0};
    if (!gn_lease_ok(lease)) {
        return;
    }
    if (job->op->id == GN_OP_PIRLS_PASS) {
        pirls_pass(&sweeper, &mapper);
    } else if (job->op->id == GN_OP_DESIGN_CROSSPROD) {
        sum_rows(&sweeper, &mapper, operand[GN_DESIGN_W], operand[GN_DESIGN_V], &(gn_totals){0});
    } else {
        gn_device_copy(lease, read_rows(&sweeper, &mapper), operand[GN_DESIGN_RESULT], GN_ALL);
    }
}

void gn_run_on_terms(gn_lease *lease, const gn_job *job) {
    lease->result->kernel = "compact";
    const gn_terms *terms = gn_terms_on_device(lease, job->terms, job->operand[GN_DESIGN_X].data);
    gn_compact_plan plan = {0};
    if (terms && gn_plan_compact(&plan, terms, job, 0)) {
        run_planned(lease, job, &plan);
    } else {
        gn_lease_fail(lease, GAMNUM_OUT_OF_MEMORY, "no host memory to plan a pass over the terms");
    }
    free(plan.memory);
}
