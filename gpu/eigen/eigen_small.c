/* Symmetric eigenproblems that fit in shared memory. */
#include "base/eigen.h"
#include "gpu/eigen/eigen_arguments.h"
#include "gpu/runtime/launch.h"
#include "gpu/staging/kernel.h"

enum { WARP = 32, ROWS_A_LANE = 3 };

/* An item has one warp at most, so above this order cuSOLVER is faster for a few items. */
enum { LARGEST_LONE_ORDER = 48 };

/* One lane of a team makes the rotations, so small teams waste the least. The size depends on the
 * order alone, so that an item's result does not depend on the batch. */
static int team_size(int64_t n) {
    int size = 1;
    while (size < WARP && size < gn_ceil_div(n, ROWS_A_LANE)) {
        size *= 2;
    }
    return size;
}

static int64_t shared_bytes(const gn_job *job) {
    return GN_EIGEN_ELEMENTS(job->n) * gn_type_size(job->type) * (WARP / team_size(job->n));
}

static bool can_run(const gn_lease *lease, const gn_job *job) {
    int largest =
        job->count < lease->multiprocessors ? LARGEST_LONE_ORDER : GN_LARGEST_GPU_EIGEN_ORDER;
    return job->n <= largest && shared_bytes(job) <= lease->max_shared_bytes;
}

static void run(gn_lease *lease, gn_task *task) {
    const gn_job *job = &task->job;
    const gn_eigen_parameters *parameters = job->parameters;
    gn_eigen_arguments arguments = {.a = job->operand[GN_EIG_A],
                                    .values = job->operand[GN_EIG_VALUES],
                                    .vectors = job->operand[GN_EIG_VECTORS],
                                    .sink = task->sink,
                                    .team_size = team_size(job->n),
                                    .most_sweeps = parameters->sweeps_a_row * (int)job->n,
                                    .in_place = gn_job_in_place(job, GN_EIG_VECTORS)};
    gn_grid grid = {.x = gn_ceil_div(job->count, WARP / arguments.team_size),
                    .threads = WARP,
                    .shared_bytes = shared_bytes(job)};
    gn_launch(lease, "eigen_small", GN_TYPED_NAME(job->type, "decompose"), grid, &arguments);
}

const gn_gpu_kernel gn_gpu_small_eigen = {.name = "small",
                                          .ops = GN_OP_BIT(SYEVD),
                                          .style = GN_SELF_CHECKING,
                                          .can_run = can_run,
                                          .run = run};
