#include "gpu/design/rows.h"

#include "gpu/runtime/launch.h"

static int64_t row_blocks(const gn_lease *lease, int64_t rows) {
    return gn_min(gn_ceil_div(rows, GN_ROW_THREADS),
                  (int64_t)lease->multiprocessors * GN_ROW_BLOCKS_A_PROCESSOR);
}

void gn_launch_rows(gn_lease *lease, const gn_rows_arguments *rows) {
    gn_grid grid = {.x = row_blocks(lease, rows->x.rows), .threads = GN_ROW_THREADS};
    gn_launch(lease, "design", gn_is_light(rows->model.family) ? "design_rows" : "design_long_rows",
              grid, rows);
}

gn_rows_arguments gn_rows_of(const gn_job *job) {
    const gamnum_view *operand = job->operand;
    gn_rows_arguments rows = {.x = operand[GN_DESIGN_X],
                              .beta = operand[GN_DESIGN_B],
                              .y = operand[GN_DESIGN_Y],
                              .prior_weight = operand[GN_DESIGN_W],
                              .offset = operand[GN_DESIGN_OFFSET],
                              .eta = operand[GN_DESIGN_RESULT]};
    if (job->parameters) {
        rows.model = *(const gn_row_model *)job->parameters;
    }
    return rows;
}

gn_rows_arguments gn_pass_rows(gn_lease *lease, const gn_job *job, gn_totals *totals) {
    const gamnum_view *operand = job->operand;
    gn_rows_arguments rows = gn_rows_of(job);
    rows.weight =
        gn_present(operand[GN_DESIGN_GRAM]) ? gn_scratch_column(lease, job->m) : gamnum_none();
    rows.score =
        gn_present(operand[GN_DESIGN_XTV]) ? gn_scratch_column(lease, job->m) : gamnum_none();
    rows.sums = gn_partial_sums(lease, totals, gamnum_transposed(operand[GN_DESIGN_SUMS]),
                                row_blocks(lease, job->m));
    return rows;
}
