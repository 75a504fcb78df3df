/* QR, or R alone, of matrices that fit in a block's registers. */
#include "gpu/qr/qr_tiling.h"
#include "gpu/staging/kernel.h"

static bool can_run(const gn_lease *lease, const gn_job *job) {
    return gn_qr_tiling_for_columns(lease, job->operand[GN_QR_A], GN_QR_FOR_WHOLE).depth > 0;
}

static void run(gn_lease *lease, gn_task *task) {
    const gn_job *job = &task->job;
    gn_qr_tiling tiling = gn_qr_tiling_for_columns(lease, job->operand[GN_QR_A], GN_QR_FOR_WHOLE);
    gn_qr_small_arguments arguments = {.a = job->operand[GN_QR_A],
                                       .result = job->operand[GN_QR_RESULT],
                                       .tau = job->operand[GN_QR_TAU],
                                       .sink = task->sink,
                                       .team = tiling.team,
                                       .in_place = gn_job_in_place(job, GN_QR_RESULT)};
    gn_qr_launch_tiles(lease, "qr_small", "factor_whole", tiling, job->count, &arguments);
}

const gn_gpu_kernel gn_gpu_small_qr = {.name = "small",
                                       .ops = GN_OP_BIT(QR) | GN_OP_BIT(QR_R),
                                       .style = GN_SELF_CHECKING,
                                       .can_run = can_run,
                                       .run = run};
