/* All the QR ops, at any size, on our blocked factorization. */
#include "gpu/qr/qr_householder.h"
#include "gpu/runtime/blas.h"
#include "gpu/staging/kernel.h"
#include "gpu/staging/views.h"

/* Where cuSOLVER would factor the first panels anyway, this is faster only with split products. */
static bool can_run(const gn_lease *lease, const gn_job *job) {
    bool vendor_wins = job->op->id == GN_OP_QR &&
                       (job->type == GAMNUM_F64 || job->settings.precision == GN_PRECISION_FULL) &&
                       gn_qr_vendor_wins(job->operand[GN_QR_A]);
    return !vendor_wins && gn_qr_fits_vendor(lease, job);
}

static void solve(gn_lease *lease, gn_task *task, gamnum_view tau) {
    const gn_job *job = &task->job;
    gamnum_view qr = job->operand[GN_QR_A];
    gamnum_view b = job->operand[GN_QR_B];
    gamnum_view x = job->operand[GN_QR_RESULT];
    gamnum_view r = gn_scratch_batch(lease, job->type, job->n, job->n, job->count);
    gn_qr_copy_upper(lease, qr, r);
    gn_qr_inspect(lease, job, r, task->sink, false);
    gn_qr_multiply(lease, qr, tau, true, b);
    gn_device_copy(lease, gn_block(b, 0, 0, x.rows, x.cols), x, GN_ALL);
    gn_gpu_trsm(lease, r, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N, x);
}

static void factor(gn_lease *lease, gn_task *task) {
    const gn_job *job = &task->job;
    gamnum_view a = job->operand[GN_QR_A];
    gamnum_view tau = gn_qr_tau(lease, job);
    gn_qr_plan plan = gn_qr_make_plan(lease, a, job->settings.precision);
    gn_qr_factor(lease, &plan, a, tau);
    if (job->op->id == GN_OP_QR_R) {
        gn_qr_copy_upper(lease, a, job->operand[GN_QR_RESULT]);
    } else if (job->op->id == GN_OP_LEAST_SQUARES) {
        solve(lease, task, tau);
    }
}

static void run(gn_lease *lease, gn_task *task) {
    const gamnum_view *operand = task->job.operand;
    gn_op_id op = task->job.op->id;
    if (op != GN_OP_QR_APPLY && op != GN_OP_QR_Q) {
        factor(lease, task);
    } else if (op == GN_OP_QR_Q) {
        gn_qr_form_q(lease, operand[GN_QR_A], operand[GN_QR_TAU], operand[GN_QR_RESULT]);
    } else {
        gn_qr_multiply(lease, operand[GN_QR_A], operand[GN_QR_TAU],
                       *(const bool *)task->job.parameters, operand[GN_QR_RESULT]);
    }
}

const gn_gpu_kernel gn_gpu_blocked_qr = {
    .name = "blocked", .ops = GN_QR_OPS, .style = GN_LAPACK_LIKE, .can_run = can_run, .run = run};
