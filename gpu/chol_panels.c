/* The blocked Cholesky factorization: our kernel for each panel, and cuBLAS for the updates. */
#include "gpu/blas.h"
#include "gpu/chol_factor.h"
#include "gpu/chol_plan.h"
#include "gpu/kernels/chol_panel.h"
#include "gpu/launch.h"

enum {
    FEWEST_BLOCK_ROWS = 16,
    HALF_ALIGNMENT = 64,
    /* A slab's square is computed whole. Above this many elements in all, half of that is more
     * than a second product costs. */
    LARGEST_SLAB_SQUARES = 1 << 22
};

typedef struct factorization {
    gamnum_view a;
    gamnum_view squares; /* see gn_finish_arguments */
    gamnum_view halves;  /* a copy of the factor in FP16, or absent */
    gn_precision precision;
    gn_sink sink;
    int64_t width, slab;
} factorization;

static gamnum_view halves_from(gamnum_view halves, int64_t row, int64_t col) {
    if (gn_present(halves)) {
        halves.data = (uint16_t *)halves.data + row + col * halves.col_stride;
    }
    return halves;
}

/* Few rows to a block while that fills the card, since each block repeats the square's work. */
static int64_t block_rows_for(const gn_lane *lane, int64_t below, int64_t width, int64_t count) {
    int64_t most = GN_CHOL_TILE_THREADS - gn_round_up(width, GN_CHOL_TILE);
    while (gn_chol_tile_bytes(width + most, width, 0) > lane->max_shared_bytes) {
        most -= GN_CHOL_TILE;
    }
    int64_t blocks = gn_max(gn_max(gn_ceil_div(below, most), lane->multiprocessors / count), 1);
    return gn_max(gn_round_up(gn_ceil_div(below, blocks), GN_CHOL_TILE), FEWEST_BLOCK_ROWS);
}

static void factor_panel(gn_lane *lane, const factorization *f, int64_t first) {
    int64_t rows = f->a.rows - first;
    int64_t width = gn_min(f->width, rows);
    int64_t block_rows = block_rows_for(lane, rows - width, width, f->a.count);
    gn_panel_arguments arguments = {.panel = gn_block(f->a, first, first, rows, width),
                                    .diagonal = gn_block(f->squares, 0, first, width, width),
                                    .halves = halves_from(f->halves, first, first),
                                    .sink = f->sink,
                                    .first_column = (int)first,
                                    .block_rows = (int)block_rows};
    gn_grid grid = {.x = gn_max(gn_ceil_div(rows - width, block_rows), 1),
                    .y = f->a.count,
                    .threads = GN_CHOL_TILE_THREADS,
                    .shared_bytes = gn_chol_tile_bytes(gn_min(width + block_rows, rows), width, 0)};
    gn_launch(lane, "chol_panel", GN_TYPED_NAME(f->a.type, "chol_panel"), grid, &arguments);
}

/* Takes `depth` finished columns, from column `source`, out of a slab that starts at `first`. */
static void update_slab(gn_lane *lane, const factorization *f, int64_t first, int64_t cols,
                        int64_t source, int64_t depth) {
    int64_t rows = f->a.rows - first;
    gamnum_view slab = gn_block(f->a, first, first, rows, cols);
    gamnum_view left = gn_block(f->a, first, source, rows, depth);
    if (f->precision == GN_PRECISION_FULL) {
        gn_gpu_gemm(lane, -1, left, gamnum_transposed(gn_block(left, 0, 0, cols, depth)), 1, slab);
        return;
    }
    bool halves = f->precision == GN_PRECISION_FP16;
    left = halves ? halves_from(f->halves, first, source) : left;
    cudaDataType type = halves ? CUDA_R_16F : CUDA_R_32F;
    cublasHandle_t blas = gn_blas(lane);
    GN_CUDA(lane, cublasGemmStridedBatchedEx, blas, CUBLAS_OP_N, CUBLAS_OP_T, (int)rows, (int)cols,
            (int)depth, &(float){-1}, left.data, type, (int)left.col_stride, left.item_stride,
            left.data, type, (int)left.col_stride, left.item_stride, &(float){1}, slab.data,
            CUDA_R_32F, (int)slab.col_stride, slab.item_stride, (int)slab.count,
            halves ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_32F_FAST_TF32, CUBLAS_GEMM_DEFAULT);
}

/* The recursion that factors a left half, updates the right half and factors that, unrolled: after
 * panel p, the last 2^k panels update the next 2^k, where 2^k is the largest that divides p. Most
 * of the work is then in a few deep products. */
static void update_after(gn_lane *lane, const factorization *f, int64_t panels) {
    int64_t done = panels * f->width;
    int64_t depth = (panels & -panels) * f->width;
    int64_t end = gn_min(done + depth, f->a.rows);
    for (int64_t first = done; first < end; first += f->slab) {
        update_slab(lane, f, first, gn_min(f->slab, end - first), done - depth, depth);
    }
}

void gn_chol_by_panels(gn_lane *lane, gamnum_view a, gn_precision precision, gn_sink sink) {
    const int64_t n = a.rows;
    const int64_t width = gn_chol_panel_width(lane, n, a.count);
    factorization f = {.a = a, .precision = precision, .sink = sink, .width = width, .slab = width};
    while (4 * f.slab * f.slab * a.count <= LARGEST_SLAB_SQUARES && 2 * f.slab < n) {
        f.slab *= 2;
    }
    f.squares = gn_scratch_batch(lane, a.type, gn_min(width, n), n, a.count);
    if (precision == GN_PRECISION_FP16) {
        f.halves = gamnum_batch(a.type, NULL, gn_round_up(n, HALF_ALIGNMENT), n, a.count);
        f.halves.data = gn_scratch(lane, gn_elements(f.halves) * (int64_t)sizeof(uint16_t));
    }
    for (int64_t panel = 0; panel * width < n && gn_lane_ok(lane); panel++) {
        factor_panel(lane, &f, panel * width);
        update_after(lane, &f, panel + 1);
    }
    gn_finish_arguments arguments = {a, f.squares, (int)f.slab};
    gn_grid grid = {.x = gn_ceil_div(n, GN_CHOL_FINISH_COLUMNS),
                    .y = a.count,
                    .threads = GN_CHOL_FINISH_THREADS};
    gn_launch(lane, "chol_panel", GN_TYPED_NAME(a.type, "chol_finish"), grid, &arguments);
}

void gn_chol_run_in_full(gn_lane *lane, gn_task *task) {
    if (gn_chol_method_for(lane, &task->job) != GN_CHOL_BY_PANELS) {
        gn_chol_run_by_vendor(lane, task);
        return;
    }
    gn_chol_by_panels(lane, task->job.operand[GN_CHOL_A], GN_PRECISION_FULL, task->sink);
    gn_chol_use_factor(lane, task);
}

static bool suits(const gn_lane *lane, const gn_job *job) {
    return gn_chol_method_for(lane, job) == GN_CHOL_BY_PANELS;
}

const gn_gpu_kernel gn_gpu_chol_panels = {.name = "chol_panels",
                                          .ops = GN_CHOLESKY_OPS & ~GN_OP_BIT(CHOL_BACKSOLVE),
                                          .style = GN_PLAIN,
                                          .can_run = suits,
                                          .run = gn_chol_run_in_full};
