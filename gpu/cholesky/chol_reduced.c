/* Cholesky with TF32 or FP16 updates, when the `precision` option asks for it. It factors D A D,
 * where D holds powers of two. For floats, that factor is the result. A solve in double is
 * refined (Higham, Accuracy and Stability of Numerical Algorithms, chapter 12):
 *
 *     r = b - A x in double,  x += D (L L')^-1 D r in float
 *
 * until the backward error max |r| / (|A| |x| + |b|) reaches 2 eps or stops halving. If the
 * factor breaks down or the error stays too large, the chunk is done again in full precision
 * from its input, which is kept until then. */
#include "gpu/cholesky/chol_factor.h"
#include "gpu/cholesky/chol_plan.h"
#include "gpu/cholesky/chol_reduced_arguments.h"
#include "gpu/runtime/launch.h"
#include "gpu/staging/views.h"

#include <float.h>
#include <math.h>

/* Each right-hand side costs a pass over A in every round. */
enum { MOST_RIGHT_HAND_SIDES = 16, MOST_ROUNDS = 30 };

typedef struct reduced_factor {
    gamnum_view l;      /* of D A D, in floats */
    gamnum_view scales; /* D */
    int *broke_down;    /* on the device */
} reduced_factor;

static gn_grid grid_over(int64_t blocks, gamnum_view view) {
    return (gn_grid){.x = blocks, .y = view.count, .threads = GN_REDUCED_THREADS};
}

static void scale(gn_lease *lease, gn_scale_arguments arguments) {
    gamnum_view from = arguments.from;
    gn_launch(lease, "chol_reduced", GN_TYPED_NAME(from.type, "chol_scale"),
              grid_over(from.cols, from), &arguments);
}

static reduced_factor factor_reduced(gn_lease *lease, gamnum_view a) {
    const int64_t n = a.rows;
    /* The tensor cores' fast paths want aligned columns. */
    reduced_factor made = {gn_scratch_batch(lease, GAMNUM_F32, gn_round_up(n, 32), n, a.count),
                           gn_scratch_batch(lease, GAMNUM_F64, n, 1, a.count),
                           gn_scratch(lease, sizeof(int))};
    made.l.rows = n;
    gamnum_view outcomes = gn_scratch_batch(lease, GAMNUM_OUTCOME, 1, 1, a.count);
    gn_zero(lease, outcomes.data, gn_bytes(outcomes));
    gn_zero(lease, made.broke_down, sizeof(int));
    gn_scale_arguments arguments = {a, made.l, made.scales, false};
    gn_launch(lease, "chol_reduced", GN_TYPED_NAME(a.type, "chol_scales"),
              grid_over(gn_ceil_div(n, GN_REDUCED_THREADS), a), &arguments);
    scale(lease, arguments);
    gn_chol_by_panels(lease, made.l, lease->settings.precision,
                      (gn_sink){outcomes.data, 1, made.broke_down});
    return made;
}

static bool has_broken_down(gn_lease *lease, const reduced_factor *factor) {
    int broke_down = 0;
    return !gn_read(lease, &broke_down, factor->broke_down, sizeof broke_down) || broke_down;
}

static void launch_for_columns(gn_lease *lease, const char *name, int64_t rows_per_block,
                               const gn_refine_arguments *arguments) {
    gn_grid grid = grid_over(gn_ceil_div(arguments->a.rows, rows_per_block), arguments->a);
    grid.z = arguments->b.cols;
    grid.shared_bytes = GN_REFINE_SHARED_BYTES;
    gn_launch(lease, "chol_reduced", name, grid, arguments);
}

/* Corrects x once, and returns its new componentwise backward error. */
static double refine_once(gn_lease *lease, gamnum_view l, const gn_refine_arguments *arguments) {
    double error = INFINITY;
    launch_for_columns(lease, "chol_narrow", l.rows, arguments);
    gn_chol_substitute(lease, l, arguments->step);
    launch_for_columns(lease, "chol_correct", GN_REDUCED_THREADS, arguments);
    gn_zero(lease, arguments->worst_error, sizeof error);
    launch_for_columns(lease, "chol_residual", GN_RESIDUAL_ROWS, arguments);
    return gn_read(lease, &error, arguments->worst_error, sizeof error) ? error : INFINITY;
}

/* Replaces B by X if every column reaches the backward error of a solve in double. */
static bool refine(gn_lease *lease, const reduced_factor *factor, gamnum_view a, gamnum_view b) {
    gn_refine_arguments arguments = {
        .a = a,
        .b = b,
        .x = gn_scratch_batch(lease, GAMNUM_F64, b.rows, b.cols, b.count),
        .residual = gn_scratch_batch(lease, GAMNUM_F64, b.rows, b.cols, b.count),
        .scales = factor->scales,
        .step = gn_scratch_batch(lease, GAMNUM_F32, b.rows, b.cols, b.count),
        .sizes = gn_scratch_batch(lease, GAMNUM_F64, 1, b.cols, b.count),
        .worst_error = gn_scratch(lease, sizeof(double))};
    gn_zero(lease, arguments.x.data, gn_bytes(arguments.x));
    gn_device_copy(lease, b, arguments.residual, GN_ALL);
    double error = 1;
    bool gaining = true;
    for (int round = 0; round < MOST_ROUNDS && gaining && error > 2 * DBL_EPSILON; round++) {
        double before = error;
        error = refine_once(lease, factor->l, &arguments);
        gaining = error <= before / 2;
    }
    /* Rounding in the residual itself can hold the error above 2 eps. This is dsposv's limit. */
    bool passed = error <= sqrt((double)a.rows) * DBL_EPSILON / 2;
    if (passed) {
        gn_device_copy(lease, arguments.x, b, GN_ALL);
    }
    return passed;
}

/* Why the result will not do, or NULL. */
static const char *run_reduced(gn_lease *lease, gn_task *task) {
    gamnum_view a = task->job.operand[GN_CHOL_A];
    reduced_factor factor = factor_reduced(lease, a);
    if (has_broken_down(lease, &factor)) {
        return "the reduced-precision factor broke down, so it was made again in full precision";
    }
    if (a.type == GAMNUM_F32) {
        scale(lease, (gn_scale_arguments){factor.l, a, factor.scales, true});
        gn_chol_use_factor(lease, task);
        return NULL;
    }
    return refine(lease, &factor, a, task->job.operand[GN_CHOL_X])
               ? NULL
               : "refinement fell short of double's backward error, so it was solved again in "
                 "double";
}

static void run(gn_lease *lease, gn_task *task) {
    const char *why_rejected = run_reduced(lease, task);
    if (!gn_lease_ok(lease)) {
        return;
    }
    if (why_rejected) {
        lease->result->note = why_rejected;
        gn_chol_run_by_panels(lease, task);
    } else {
        lease->result->precision = lease->settings.precision == GN_PRECISION_FP16 ? "fp16" : "tf32";
    }
}

/* A smaller matrix has no update that would be reduced. */
static bool suits(const gn_lease *lease, const gn_job *job) {
    (void)lease;
    bool refinable = job->op->id == GN_OP_CHOL_SOLVE && !gn_present(job->operand[GN_CHOL_L]) &&
                     job->k > 0 && job->k <= MOST_RIGHT_HAND_SIDES;
    return job->settings.precision != GN_PRECISION_FULL && job->n > GN_CHOL_REDUCED_DEPTH &&
           (job->type == GAMNUM_F32 || refinable);
}

const gn_gpu_kernel gn_gpu_chol_reduced = {.name = "chol_reduced",
                                           .ops = GN_OP_BIT(CHOLESKY_LOWER) | GN_OP_BIT(CHOL_SOLVE),
                                           .style = GN_LAPACK_LIKE,
                                           .can_run = suits,
                                           .run = run};
