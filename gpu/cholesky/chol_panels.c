/* Recursive blocked Cholesky factorization A = L L' (Gustavson 1997):
 *
 *     L11 = chol(A11),  L21 = A21 L11'^-1,  L22 = chol(A22 - L21 L21')
 *
 * One launch factors each panel, and updates run between them. Scratch holds the panels'
 * diagonal blocks, and in FP16 a copy of L. An item with a pivot that is not positive is
 * reported to the sink and computed to the end. */
#include "gpu/cholesky/chol_factor.h"
#include "gpu/cholesky/chol_panel_arguments.h"
#include "gpu/cholesky/chol_plan.h"
#include "gpu/runtime/blas.h"
#include "gpu/runtime/launch.h"

enum { FEWEST_BLOCK_ROWS = 16, HALF_ALIGNMENT = 64, TILES_ACROSS = 8 };

typedef struct factorization {
    gamnum_view a;
    gamnum_view squares; /* see gn_finish_arguments */
    gamnum_view halves;  /* a copy of the factor in FP16, or absent */
    gn_precision precision;
    gn_sink sink;
    gn_chol_blocking blocking;
} factorization;

static gamnum_view halves_block(gamnum_view halves, int64_t row, int64_t col, int64_t cols) {
    if (gn_present(halves)) {
        halves.data = (uint16_t *)halves.data + row + col * halves.col_stride;
        halves.cols = cols;
    }
    return halves;
}

/* Few rows to a block while there are multiprocessors to spare, since that ends sooner. */
static int64_t block_rows_for(const gn_lease *lease, const factorization *f, int64_t below) {
    /* Two narrow blocks share a multiprocessor, which keeps a kilobyte for each. */
    int64_t room = f->blocking.width == GN_CHOL_NARROW_PANEL ? (lease->max_shared_bytes - 1024) / 2
                                                             : lease->max_shared_bytes;
    int64_t most = GN_CHOL_TILE_THREADS - f->blocking.width;
    while (gn_chol_tile_bytes(f->blocking.width + most, f->blocking.width, 0) > room) {
        most -= GN_CHOL_TILE;
    }
    int64_t spare = lease->multiprocessors / f->a.count;
    int64_t blocks = gn_max(gn_max(gn_ceil_div(below, most), spare), 1);
    return gn_max(gn_round_up(gn_ceil_div(below, blocks), GN_CHOL_TILE), FEWEST_BLOCK_ROWS);
}

static void factor_panel(gn_lease *lease, const factorization *f, int64_t first) {
    int64_t rows = f->a.rows - first;
    int64_t width = gn_min(f->blocking.width, rows);
    int64_t block_rows = block_rows_for(lease, f, rows - width);
    gn_panel_arguments arguments = {.panel = gn_block(f->a, first, first, rows, width),
                                    .diagonal = gn_block(f->squares, 0, first, width, width),
                                    .halves = halves_block(f->halves, first, first, width),
                                    .sink = f->sink,
                                    .first_column = (int)first,
                                    .block_rows = (int)block_rows};
    gn_grid grid = {.x = gn_max(gn_ceil_div(rows - width, block_rows), 1),
                    .y = f->a.count,
                    .threads = GN_CHOL_TILE_THREADS,
                    .shared_bytes = gn_chol_tile_bytes(gn_min(width + block_rows, rows), width, 0)};
    gn_launch(lease, "chol_panel", GN_TYPED_NAME(f->a.type, "chol_panel"), grid, &arguments);
}

static void update_by_kernel(gn_lease *lease, gamnum_view a, gamnum_view c) {
    int64_t size = gn_type_size(a.type);
    int64_t across = gn_ceil_div(c.cols, GN_UPDATE_TILE);
    int64_t per_group = gn_min(across, TILES_ACROSS);
    uint64_t offsets = gn_address(a.data) | (uint64_t)((a.col_stride | a.item_stride) * size);
    gn_update_arguments arguments = {a, c, (int)per_group, offsets % GN_CHOL_PACK_BYTES == 0};
    gn_grid grid = {.x = gn_ceil_div(c.rows, GN_UPDATE_TILE) * per_group,
                    .y = gn_ceil_div(across, per_group),
                    .z = c.count,
                    .threads = GN_UPDATE_THREADS,
                    .shared_bytes = GN_UPDATE_STAGE_BYTES / size * 2 * GN_UPDATE_STAGES *
                                    (GN_UPDATE_TILE * size + GN_UPDATE_PADDING_BYTES)};
    gn_launch(lease, "chol_update", GN_TYPED_NAME(a.type, "chol_update"), grid, &arguments);
}

/* In FP16, `a` holds halves. */
static void update_by_cublas(gn_lease *lease, gn_precision precision, gamnum_view a,
                             gamnum_view c) {
    if (precision == GN_PRECISION_FULL) {
        gn_gpu_gemm(lease, -1, a, gamnum_transposed(gn_block(a, 0, 0, c.cols, a.cols)), 1, c);
        return;
    }
    bool halves = precision == GN_PRECISION_FP16;
    cudaDataType type = halves ? CUDA_R_16F : CUDA_R_32F;
    cublasHandle_t blas = gn_blas(lease);
    GN_CUDA(lease, cublasGemmStridedBatchedEx, blas, CUBLAS_OP_N, CUBLAS_OP_T, (int)c.rows,
            (int)c.cols, (int)a.cols, &(float){-1}, a.data, type, (int)a.col_stride, a.item_stride,
            a.data, type, (int)a.col_stride, a.item_stride, &(float){1}, c.data, CUDA_R_32F,
            (int)c.col_stride, c.item_stride, (int)c.count,
            halves ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_32F_FAST_TF32, CUBLAS_GEMM_DEFAULT);
}

/* Updates the `depth` columns from `done` on by the `depth` finished columns before them. */
static void update(gn_lease *lease, const factorization *f, int64_t done, int64_t depth) {
    bool by_cublas = depth >= f->blocking.cublas_depth;
    int64_t step = by_cublas ? f->blocking.gemm_width : depth;
    int64_t end = gn_min(done + depth, f->a.rows);
    for (int64_t first = done; first < end; first += step) {
        int64_t rows = f->a.rows - first;
        gamnum_view a = gn_block(f->a, first, done - depth, rows, depth);
        gamnum_view halves = halves_block(f->halves, first, done - depth, depth);
        gamnum_view c = gn_block(f->a, first, first, rows, gn_min(step, end - first));
        if (by_cublas) {
            update_by_cublas(lease, f->precision, gn_present(halves) ? halves : a, c);
        } else {
            update_by_kernel(lease, a, c);
        }
    }
}

void gn_chol_by_panels(gn_lease *lease, gamnum_view a, gn_precision precision, gn_sink sink) {
    const int64_t n = a.rows;
    factorization f = {.a = a, .precision = precision, .sink = sink};
    f.blocking = gn_chol_blocking_for(lease, a, precision);
    f.squares = gn_scratch_batch(lease, a.type, gn_min(f.blocking.width, n), n, a.count);
    if (precision == GN_PRECISION_FP16) {
        f.halves = gamnum_batch(a.type, NULL, gn_round_up(n, HALF_ALIGNMENT), n, a.count);
        f.halves.data = gn_scratch(lease, gn_elements(f.halves) * (int64_t)sizeof(uint16_t));
    }
    /* The recursion that factors a left half, updates the right half and factors that, unrolled:
     * after panel p, the last 2^k panels update the next 2^k, where 2^k is the largest power that
     * divides p. Most of the work is then in a few deep products. */
    for (int64_t p = 1; (p - 1) * f.blocking.width < n && gn_lease_ok(lease); p++) {
        factor_panel(lease, &f, (p - 1) * f.blocking.width);
        update(lease, &f, p * f.blocking.width, (p & -p) * f.blocking.width);
    }
    gn_finish_arguments arguments = {a, f.squares, (int)f.blocking.gemm_width};
    gn_grid grid = {.x = gn_ceil_div(n, GN_CHOL_FINISH_COLUMNS),
                    .y = a.count,
                    .threads = GN_CHOL_FINISH_THREADS};
    gn_launch(lease, "chol_panel", GN_TYPED_NAME(a.type, "chol_finish"), grid, &arguments);
}

void gn_chol_run_by_panels(gn_lease *lease, gn_task *task) {
    gn_chol_by_panels(lease, task->job.operand[GN_CHOL_A], GN_PRECISION_FULL, task->sink);
    gn_chol_use_factor(lease, task);
}

const gn_gpu_kernel gn_gpu_chol_panels = {.name = "chol_panels",
                                          .ops = GN_CHOLESKY_OPS & ~GN_OP_BIT(CHOL_BACKSOLVE),
                                          .style = GN_LAPACK_LIKE,
                                          .run = gn_chol_run_by_panels};
