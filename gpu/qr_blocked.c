/* The whole QR family, at any size, on our blocked factorization. */
#include "gpu/blas.h"
#include "gpu/device_views.h"
#include "gpu/kernel.h"
#include "gpu/qr_householder.h"

/* Where the vendor has the first panels, only split products give us an edge. */
static bool can_run(const gn_lane *lane, const gn_job *job) {
    bool vendor_wins = job->op->id == GN_OP_QR &&
                       (job->type == GAMNUM_F64 || job->settings.precision == GN_PRECISION_FULL) &&
                       gn_qr_vendor_wins(job->operand[GN_QR_A]);
    return !vendor_wins && gn_qr_fits_vendor(lane, job);
}

static void solve(gn_lane *lane, gn_task *task, gamnum_view tau) {
    const gn_job *job = &task->job;
    gamnum_view qr = job->operand[GN_QR_A];
    gamnum_view b = job->operand[GN_QR_B];
    gamnum_view x = job->operand[GN_QR_RESULT];
    gamnum_view r = gn_scratch_batch(lane, job->type, job->n, job->n, job->count);
    gn_qr_copy_upper(lane, qr, r);
    gn_qr_inspect(lane, job, r, task->sink, false);
    gn_qr_multiply(lane, qr, tau, true, b);
    gn_device_copy(lane, gn_block(b, 0, 0, x.rows, x.cols), x, GN_ALL);
    gn_gpu_trsm(lane, r, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N, x);
}

static void factor(gn_lane *lane, gn_task *task) {
    const gn_job *job = &task->job;
    gamnum_view a = job->operand[GN_QR_A];
    gamnum_view tau = gn_qr_tau(lane, job);
    gn_qr_plan plan = gn_qr_make_plan(lane, a, job->settings.precision);
    gn_qr_factor(lane, &plan, a, tau);
    if (job->op->id == GN_OP_QR_R) {
        gn_qr_copy_upper(lane, a, job->operand[GN_QR_RESULT]);
    } else if (job->op->id == GN_OP_LEAST_SQUARES) {
        solve(lane, task, tau);
    }
}

static void run(gn_lane *lane, gn_task *task) {
    const gamnum_view *operand = task->job.operand;
    gn_op_id op = task->job.op->id;
    if (op != GN_OP_QR_APPLY && op != GN_OP_QR_Q) {
        factor(lane, task);
    } else if (op == GN_OP_QR_Q) {
        gn_qr_form_q(lane, operand[GN_QR_A], operand[GN_QR_TAU], operand[GN_QR_RESULT]);
    } else {
        gn_qr_multiply(lane, operand[GN_QR_A], operand[GN_QR_TAU],
                       *(const bool *)task->job.parameters, operand[GN_QR_RESULT]);
    }
}

const gn_gpu_kernel gn_gpu_blocked_qr = {
    .name = "blocked", .ops = GN_QR_OPS, .style = GN_PLAIN, .can_run = can_run, .run = run};
