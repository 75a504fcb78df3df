/* The design ops, and the steps of a fit. */
#include "gpu/design/compact.h"
#include "gpu/design/rows.h"
#include "gpu/qr/qr_tall.h"
#include "gpu/runtime/blas.h"
#include "gpu/runtime/launch.h"
#include "gpu/staging/kernel.h"
#include "gpu/staging/views.h"

enum { PRODUCT_BYTES = 64 << 20 };

static gamnum_view column_major(gn_lease *lease, gamnum_view view) {
    if (gn_is_column_major(view)) {
        return view;
    }
    gamnum_view copy = gn_scratch_batch(lease, GAMNUM_F64, view.rows, view.cols, 1);
    gn_device_copy(lease, view, copy, GN_ALL);
    return copy;
}

static gamnum_view fit_for_gemm(gn_lease *lease, gamnum_view view) {
    return gn_is_column_major(gamnum_transposed(view)) ? view : column_major(lease, view);
}

static void multiply(gn_lease *lease, const gn_job *job) {
    gn_rows_arguments rows = gn_rows_of(job);
    if (job->k == 1) {
        gn_launch_rows(lease, &rows);
        return;
    }
    gamnum_view product = gn_is_column_major(rows.eta)
                              ? rows.eta
                              : gn_scratch_batch(lease, GAMNUM_F64, job->m, job->k, 1);
    gn_gpu_gemm(lease, 1, fit_for_gemm(lease, rows.x), fit_for_gemm(lease, rows.beta), 0, product);
    if (product.data != rows.eta.data) {
        gn_device_copy(lease, product, rows.eta, GN_ALL);
    }
}

static void crossprod(gn_lease *lease, const gn_job *job) {
    const gamnum_view *operand = job->operand;
    bool fused = job->k <= 1;
    gn_totals totals = {0};
    gn_gram(lease, &totals, operand[GN_DESIGN_X], operand[GN_DESIGN_W],
            fused ? operand[GN_DESIGN_V] : gamnum_none(), operand[GN_DESIGN_GRAM],
            fused ? operand[GN_DESIGN_XTV] : gamnum_none());
    if (!fused) {
        gn_gpu_gemm(lease, 1, gamnum_transposed(fit_for_gemm(lease, operand[GN_DESIGN_X])),
                    fit_for_gemm(lease, operand[GN_DESIGN_V]), 1, operand[GN_DESIGN_XTV]);
    }
    gn_add_totals(lease, &totals);
}

static void variances(gn_lease *lease, const gn_job *job) {
    const int64_t p = job->n;
    const int64_t step = gn_min(job->m, gn_max(PRODUCT_BYTES / 8 / p, 1 << 14));
    gamnum_view x = fit_for_gemm(lease, job->operand[GN_DESIGN_X]);
    gamnum_view lower = gn_scratch_batch(lease, GAMNUM_F64, p, p, 1);
    gamnum_view product = gn_scratch_batch(lease, GAMNUM_F64, step, p, 1);
    gn_device_copy(lease, job->operand[GN_DESIGN_B], lower, GN_LOWER);
    for (int64_t first = 0; first < job->m; first += step) {
        int64_t rows = gn_min(step, job->m - first);
        gn_variances_arguments arguments = {
            gn_block(x, first, 0, rows, p), lower, gn_block(product, 0, 0, rows, p),
            gn_block(job->operand[GN_DESIGN_RESULT], first, 0, rows, 1)};
        gn_gpu_gemm(lease, 1, arguments.x, lower, 0, arguments.product);
        gn_grid grid = {.x = gn_ceil_div(rows, GN_ROW_THREADS), .threads = GN_ROW_THREADS};
        gn_launch(lease, "design", "design_variances", grid, &arguments);
    }
}

static void pirls_pass(gn_lease *lease, const gn_job *job) {
    const gamnum_view gram = job->operand[GN_DESIGN_GRAM];
    const gamnum_view xtv = job->operand[GN_DESIGN_XTV];
    gn_totals totals = {0};
    gn_rows_arguments rows = gn_pass_rows(lease, job, &totals);
    gn_launch_rows(lease, &rows);
    gn_gram(lease, &totals, rows.x, rows.weight, rows.score, gram, xtv);
    gn_add_totals(lease, &totals);
}

static void pirls_qr(gn_lease *lease, const gn_job *job) {
    gn_rows_arguments rows = gn_rows_of(job);
    rows.root_weight = gn_scratch_column(lease, job->m);
    gn_launch_rows(lease, &rows);
    gamnum_view x = column_major(lease, rows.x);
    if (gn_lease_ok(lease)) {
        gn_accumulate_r(lease, x, rows.root_weight.data, job->operand[GN_DESIGN_ROOT]);
    }
}

static void run_design(gn_lease *lease, gn_task *task) {
    if (task->on_terms) {
        gn_run_on_terms(lease, &task->job);
        return;
    }
    switch (task->job.op->id) {
    case GN_OP_DESIGN_MULTIPLY: multiply(lease, &task->job); break;
    case GN_OP_DESIGN_CROSSPROD: crossprod(lease, &task->job); break;
    case GN_OP_DESIGN_VARIANCES: variances(lease, &task->job); break;
    case GN_OP_PIRLS_PASS: pirls_pass(lease, &task->job); break;
    default: pirls_qr(lease, &task->job);
    }
}

const gn_gpu_kernel gn_gpu_design = {
    .name = "design",
    .ops = GN_OP_BIT(DESIGN_MULTIPLY) | GN_OP_BIT(DESIGN_CROSSPROD) | GN_OP_BIT(DESIGN_VARIANCES) |
           GN_OP_BIT(PIRLS_PASS) | GN_OP_BIT(PIRLS_QR),
    .run = run_design};
