/* Tall-skinny QR, for R alone (TSQR: Demmel, Grigori, Hoemmen and Langou 2012). To fold rows
 * into a triangle R is to replace R by the R factor of [R; rows]. Blocks of rows are folded into
 * triangles of their own, all at once, and then the triangles into one another.
 *
 * Least squares needs no Q: the R of [A B] holds Q'B. The input is only read. Scratch holds the
 * triangles, and for wide rows the work matrices [R; rows] that the blocked QR factors. */
#include "gpu/qr/qr_tall.h"

#include "gpu/qr/qr_householder.h"
#include "gpu/qr/qr_tiling.h"
#include "gpu/runtime/blas.h"
#include "gpu/runtime/launch.h"
#include "gpu/staging/kernel.h"
#include "gpu/staging/views.h"

enum {
    MOST_TILE_COLS = 128, /* wider rows are folded by the blocked factorization */
    MOST_TILE_BYTES = 12 << 10,
    FEW_COLS = 64,
    TALL_ASPECT = 32, /* rows / columns from which this beats one factorization */
    WORK_ROWS = 2048,
    WORK_ASPECT = 3,        /* the least rows / columns of a work matrix, if there are several */
    WORK_BYTES = 512 << 20, /* for all work matrices, unless the ratio below gives more */
    SOURCE_TO_WORK_RATIO = 4,
    ALIGNED_ROWS = 4
};

/* For wide rows: a batch of triangles with rows below them, and how to factor it. */
typedef struct work_matrices {
    gamnum_view work, tau;
    gn_qr_plan plan;
} work_matrices;

/* A tile's triangle is in shared memory, beside its sums and mailboxes. */
static bool folds_in_tiles(const gn_lease *lease, gamnum_type type, int64_t n) {
    return n <= MOST_TILE_COLS &&
           n * (n + 1) / 2 * gn_type_size(type) + MOST_TILE_BYTES <= lease->max_shared_bytes;
}

/* Gives each block a whole number of `unit` rows. */
static void divide_rows(gn_qr_fold_arguments *fold, int64_t most_blocks, int64_t least_rows,
                        int64_t unit) {
    int64_t rows = gn_ceil_div(fold->left.rows, gn_max(most_blocks, 1));
    fold->rows_per_block = gn_round_up(gn_max(rows, least_rows), unit);
    fold->blocks = gn_ceil_div(fold->left.rows, fold->rows_per_block);
}

static work_matrices make_work_matrices(gn_lease *lease, gn_qr_fold_arguments *fold, int64_t n) {
    gamnum_view source = fold->left;
    int64_t bytes = gn_max(WORK_BYTES, gn_bytes(source) / SOURCE_TO_WORK_RATIO);
    if (lease->settings.gpu_memory_limit > 0) {
        bytes = gn_min(bytes, lease->settings.gpu_memory_limit / SOURCE_TO_WORK_RATIO);
    }
    int64_t most_rows = bytes / (n * gn_type_size(source.type) * source.count);
    bool several = WORK_ASPECT * n <= WORK_ROWS;
    int64_t room = several ? WORK_ROWS - n : gn_max(most_rows - n, n);
    int64_t most_blocks = gn_min(most_rows / WORK_ROWS, lease->multiprocessors / source.count);
    divide_rows(fold, several ? most_blocks : 1, gn_min(room, source.rows), 1);
    int64_t rounds = gn_max(gn_ceil_div(fold->rows_per_block, room), 1);
    int64_t rows = gn_round_up(n + gn_ceil_div(fold->rows_per_block, rounds), ALIGNED_ROWS);
    int64_t count = fold->blocks * source.count;
    work_matrices made = {.work = gn_scratch_batch(lease, source.type, rows, n, count),
                          .tau = gn_scratch_batch(lease, source.type, n, 1, count)};
    made.plan = gn_qr_make_plan(lease, made.work, GN_PRECISION_FULL);
    return made;
}

static void fold_by_blocked_qr(gn_lease *lease, work_matrices *wide, gn_qr_fold_arguments fold) {
    int64_t n = wide->work.cols;
    int64_t count = fold.blocks * fold.left.count;
    int64_t rows = gn_min(fold.rows_per_block, fold.left.rows);
    int64_t room = gn_min(rows, wide->work.rows - n);
    gamnum_view work = gn_items(gn_block(wide->work, 0, 0, n + room, n), 0, count);
    const char *name = GN_TYPED_NAME(work.type, "copy_work");
    gn_grid grid = {.x = n * count, .threads = GN_QR_THREADS};
    for (int64_t offset = 0; offset < rows && gn_lease_ok(lease); offset += room) {
        gn_launch(lease, "qr_tall", name, grid, &(gn_qr_work_arguments){fold, work, offset, false});
        gn_qr_factor(lease, &wide->plan, work, gn_items(wide->tau, 0, count));
        gn_launch(lease, "qr_tall", name, grid, &(gn_qr_work_arguments){fold, work, offset, true});
    }
}

/* How one level of the tree folds its rows: in work matrices if they are wide, or else in tiles. */
typedef struct fold_method {
    work_matrices wide;
    gn_qr_tiling tiling;
} fold_method;

/* Returns the rows that a triangle takes in one go. */
static int64_t prepare_level(const gn_lease *lease, fold_method *level, gamnum_view rows,
                             int64_t n) {
    if (!folds_in_tiles(lease, rows.type, n)) {
        return level->wide.work.rows - n;
    }
    level->tiling = gn_qr_tiling_for_rows(lease, rows.type, rows.rows, n, rows.count);
    return gn_qr_tile_rows(level->tiling);
}

static void fold_level(gn_lease *lease, fold_method *level, gn_qr_fold_arguments fold) {
    if (!folds_in_tiles(lease, fold.left.type, fold.triangles.cols)) {
        fold_by_blocked_qr(lease, &level->wide, fold);
        return;
    }
    fold.team = level->tiling.team;
    gn_qr_launch_tiles(lease, "qr_tall", "fold_rows", level->tiling, fold.blocks * fold.left.count,
                       &fold);
}

/* Returns, in scratch memory, the R of `start` above the rows that `fold` names. */
static gamnum_view reduce(gn_lease *lease, gn_qr_fold_arguments fold, gamnum_view start) {
    int64_t n = fold.left.cols + fold.right.cols;
    int64_t count = fold.left.count;
    fold_method level = {0};
    if (!folds_in_tiles(lease, fold.left.type, n)) {
        level.wide = make_work_matrices(lease, &fold, n);
    } else {
        int64_t unit = prepare_level(lease, &level, fold.left, n);
        divide_rows(&fold, level.tiling.resident / count, n, unit);
    }
    gamnum_view triangles = gn_scratch_batch(lease, fold.left.type, fold.blocks * n, n, count);
    gamnum_view root = gn_block(triangles, 0, 0, n, n);
    gn_zero(lease, triangles.data, gn_bytes(triangles));
    if (gn_present(start)) {
        gn_qr_copy_upper(lease, start, root);
    }
    fold.triangles = triangles;
    fold_level(lease, &level, fold);

    /* The leading triangles take the others as rows. */
    for (int64_t left = fold.blocks; left > 1 && gn_lease_ok(lease);) {
        gamnum_view others = gn_block(triangles, n, 0, (left - 1) * n, n);
        int64_t taken = gn_round_up(n, prepare_level(lease, &level, others, n));
        int64_t kept = gn_ceil_div(left * n, taken + n);
        fold_level(
            lease, &level,
            (gn_qr_fold_arguments){.left = gn_block(triangles, kept * n, 0, (left - kept) * n, n),
                                   .triangles = triangles,
                                   .blocks = kept,
                                   .rows_per_block = taken});
        left = kept;
    }
    return root;
}

void gn_accumulate_r(gn_lease *lease, gamnum_view x, const double *row_scale, gamnum_view r) {
    gn_qr_fold_arguments fold = {.left = x, .row_scale = row_scale};
    gn_qr_copy_upper(lease, reduce(lease, fold, r), r);
}

static bool can_run(const gn_lease *lease, const gn_job *job) {
    int64_t n = job->n + job->k;
    if (job->k > gn_max(job->n, GN_QR_PANEL_WIDTH)) {
        return false; /* factoring B too would cost more than it saves */
    }
    if (folds_in_tiles(lease, job->type, n)) {
        return job->m >= (n <= FEW_COLS ? job->n : WORK_ASPECT * n);
    }
    return WORK_ASPECT * n <= WORK_ROWS && job->m >= TALL_ASPECT * n;
}

/* Whatever is not finite in the rows is not finite in R either. */
static void run(gn_lease *lease, gn_task *task) {
    const gn_job *job = &task->job;
    gamnum_view result = job->operand[GN_QR_RESULT];
    gn_qr_fold_arguments fold = {.left = job->operand[GN_QR_A], .right = job->operand[GN_QR_B]};
    fold.right.cols = job->k;
    gamnum_view r = reduce(lease, fold, gamnum_none());
    gn_qr_inspect(lease, job, r, task->sink, true);
    if (job->op->id == GN_OP_QR_R) {
        gn_device_commit(lease, r, result, false, task->sink);
    } else {
        gamnum_view x = gn_block(r, 0, job->n, job->n, job->k);
        gn_gpu_trsm(lease, gn_block(r, 0, 0, job->n, job->n), CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N,
                    x);
        gn_qr_inspect(lease, job, r, task->sink, false);
        gn_device_commit(lease, x, result, false, task->sink);
    }
}

const gn_gpu_kernel gn_gpu_tall_qr = {.name = "tall",
                                      .ops = GN_OP_BIT(QR_R) | GN_OP_BIT(LEAST_SQUARES),
                                      .style = GN_SELF_CHECKING,
                                      .can_run = can_run,
                                      .run = run};
