/* Cholesky with reduced-precision updates, when the `precision` option asks for it: of floats as it
 * is, and for a solve in double with iterative refinement. The input is kept until the result has
 * passed, and otherwise the chunk is done again in full precision. */
#include "gpu/kernels/chol_reduced.h"
#include "gpu/chol_factor.h"
#include "gpu/chol_plan.h"
#include "gpu/device_views.h"
#include "gpu/launch.h"

#include <float.h>
#include <math.h>

/* Each right-hand side costs a pass over A in every round. */
enum { MOST_RIGHT_HAND_SIDES = 16, MOST_ROUNDS = 30 };

typedef struct cheap_factor {
    gamnum_view l;      /* of D A D, in floats */
    gamnum_view scales; /* D */
    int *broke_down;    /* on the device */
} cheap_factor;

static gn_grid grid_over(int64_t blocks, gamnum_view view) {
    return (gn_grid){.x = blocks, .y = view.count, .threads = GN_REDUCED_THREADS};
}

static void scale(gn_lane *lane, gn_scale_arguments arguments) {
    gamnum_view from = arguments.from;
    gn_launch(lane, "chol_reduced", GN_TYPED_NAME(from.type, "chol_scale"),
              grid_over(from.cols, from), &arguments);
}

static cheap_factor factor_cheaply(gn_lane *lane, gamnum_view a) {
    const int64_t n = a.rows;
    /* The tensor cores' fast paths want aligned columns. */
    cheap_factor made = {gn_scratch_batch(lane, GAMNUM_F32, gn_round_up(n, 32), n, a.count),
                         gn_scratch_batch(lane, GAMNUM_F64, n, 1, a.count),
                         gn_scratch(lane, sizeof(int))};
    made.l.rows = n;
    gamnum_view outcomes = gn_scratch_batch(lane, GAMNUM_OUTCOME, 1, 1, a.count);
    gn_zero(lane, outcomes.data, gn_bytes(outcomes));
    gn_zero(lane, made.broke_down, sizeof(int));
    gn_scale_arguments arguments = {a, made.l, made.scales, false};
    gn_launch(lane, "chol_reduced", GN_TYPED_NAME(a.type, "chol_scales"),
              grid_over(gn_ceil_div(n, GN_REDUCED_THREADS), a), &arguments);
    scale(lane, arguments);
    gn_chol_by_panels(lane, made.l, lane->settings.precision,
                      (gn_sink){outcomes.data, 1, made.broke_down});
    return made;
}

static bool has_broken_down(gn_lane *lane, const cheap_factor *factor) {
    int broke_down = 0;
    return !gn_read(lane, &broke_down, factor->broke_down, sizeof broke_down) || broke_down;
}

static void launch_for_columns(gn_lane *lane, const char *name, int64_t rows_per_block,
                               const gn_refine_arguments *arguments) {
    gn_grid grid = grid_over(gn_ceil_div(arguments->a.rows, rows_per_block), arguments->a);
    grid.z = arguments->b.cols;
    grid.shared_bytes = GN_REFINE_SHARED_BYTES;
    gn_launch(lane, "chol_reduced", name, grid, arguments);
}

/* Corrects x once, and returns its new componentwise backward error. */
static double refine_once(gn_lane *lane, gamnum_view l, const gn_refine_arguments *arguments) {
    double error = INFINITY;
    launch_for_columns(lane, "chol_narrow", l.rows, arguments);
    gn_chol_substitute(lane, l, arguments->step);
    launch_for_columns(lane, "chol_correct", GN_REDUCED_THREADS, arguments);
    gn_zero(lane, arguments->worst_error, sizeof error);
    launch_for_columns(lane, "chol_residual", GN_RESIDUAL_ROWS, arguments);
    return gn_read(lane, &error, arguments->worst_error, sizeof error) ? error : INFINITY;
}

/* Replaces B by X if every column reaches the backward error of a solve in double. */
static bool refine(gn_lane *lane, const cheap_factor *factor, gamnum_view a, gamnum_view b) {
    gn_refine_arguments arguments = {
        .a = a,
        .b = b,
        .x = gn_scratch_batch(lane, GAMNUM_F64, b.rows, b.cols, b.count),
        .residual = gn_scratch_batch(lane, GAMNUM_F64, b.rows, b.cols, b.count),
        .scales = factor->scales,
        .step = gn_scratch_batch(lane, GAMNUM_F32, b.rows, b.cols, b.count),
        .sizes = gn_scratch_batch(lane, GAMNUM_F64, 1, b.cols, b.count),
        .worst_error = gn_scratch(lane, sizeof(double))};
    gn_zero(lane, arguments.x.data, gn_bytes(arguments.x));
    gn_device_copy(lane, b, arguments.residual, GN_ALL);
    double error = 1;
    bool gaining = true;
    for (int round = 0; round < MOST_ROUNDS && gaining && error > 2 * DBL_EPSILON; round++) {
        double before = error;
        error = refine_once(lane, factor->l, &arguments);
        gaining = error <= before / 2;
    }
    /* Rounding in the residual itself can hold the error above 2 eps. This is dsposv's limit. */
    bool passed = error <= sqrt((double)a.rows) * DBL_EPSILON / 2;
    if (passed) {
        gn_device_copy(lane, arguments.x, b, GN_ALL);
    }
    return passed;
}

/* Why the result will not do, or NULL. */
static const char *run_cheaply(gn_lane *lane, gn_task *task) {
    gamnum_view a = task->job.operand[GN_CHOL_A];
    cheap_factor factor = factor_cheaply(lane, a);
    if (has_broken_down(lane, &factor)) {
        return "the reduced-precision factor broke down, so it was made again in full precision";
    }
    if (a.type == GAMNUM_F32) {
        scale(lane, (gn_scale_arguments){factor.l, a, factor.scales, true});
        gn_chol_use_factor(lane, task);
        return NULL;
    }
    return refine(lane, &factor, a, task->job.operand[GN_CHOL_X])
               ? NULL
               : "refinement fell short of double's backward error, so it was solved again in "
                 "double";
}

static void run(gn_lane *lane, gn_task *task) {
    const char *objection = run_cheaply(lane, task);
    if (!gn_lane_ok(lane)) {
        return;
    }
    if (objection) {
        lane->result->note = objection;
        gn_chol_run_by_panels(lane, task);
    } else {
        lane->result->precision = lane->settings.precision == GN_PRECISION_FP16 ? "fp16" : "tf32";
    }
}

/* A smaller matrix has no update that would be reduced. */
static bool suits(const gn_lane *lane, const gn_job *job) {
    (void)lane;
    bool refinable = job->op->id == GN_OP_CHOL_SOLVE && !gn_present(job->operand[GN_CHOL_L]) &&
                     job->k > 0 && job->k <= MOST_RIGHT_HAND_SIDES;
    return job->settings.precision != GN_PRECISION_FULL && job->n > GN_CHOL_REDUCED_DEPTH &&
           (job->type == GAMNUM_F32 || refinable);
}

const gn_gpu_kernel gn_gpu_chol_reduced = {.name = "chol_reduced",
                                           .ops = GN_OP_BIT(CHOLESKY_LOWER) | GN_OP_BIT(CHOL_SOLVE),
                                           .style = GN_PLAIN,
                                           .can_run = suits,
                                           .run = run};
