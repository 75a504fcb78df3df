/* Solutions, inverses and log-determinants from a Cholesky factor, on cuBLAS. */
#include "base/elements.h"
#include "gpu/cholesky/chol_factor.h"
#include "gpu/runtime/blas.h"
#include "gpu/staging/transfer.h"
#include "gpu/staging/views.h"

#include <math.h>

enum { INVERSE_BANDS = 8, BAND_ALIGNMENT = 32 };

static gamnum_view diagonal_of(gamnum_view square) {
    gamnum_view diagonal = gn_block(square, 0, 0, square.rows, 1);
    diagonal.row_stride += square.col_stride;
    return diagonal;
}

void gn_chol_substitute(gn_lease *lease, gamnum_view l, gamnum_view b) {
    gn_gpu_trsm(lease, l, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, b);
    gn_gpu_trsm(lease, l, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_T, b);
}

/* Summed on the host, so that it needs no kernel of ours. */
static void log_determinant(gn_lease *lease, gamnum_view diagonals, gamnum_view logdet) {
    gamnum_view host = gn_packed_like(diagonals, gn_host_scratch(lease, gn_bytes(diagonals)));
    gamnum_view sums = gn_packed_like(logdet, gn_host_scratch(lease, gn_bytes(logdet)));
    if (!gn_read(lease, host.data, diagonals.data, gn_bytes(host))) {
        return;
    }
    for (int64_t item = 0; item < host.count; item++) {
        double sum = 0;
        for (int64_t row = 0; row < host.rows; row++) {
            sum += 2 * log(gn_element(gn_items(host, item, 1), row, 0));
        }
        gn_fill(gn_items(sums, item, 1), sum);
    }
    gn_transfer_view(lease, sums, logdet);
}

static void make_symmetric(gn_lease *lease, gamnum_view square) {
    if (lease->has_kernels) {
        gn_device_mirror_lower(lease, square);
        return;
    }
    gamnum_view host = gn_packed_like(square, gn_host_scratch(lease, gn_bytes(square)));
    if (gn_read(lease, host.data, square.data, gn_bytes(host))) {
        gn_mirror_lower(host);
        gn_transfer_view(lease, host, square);
    }
}

static gamnum_view identity_like(gn_lease *lease, gamnum_view square) {
    gamnum_view made = gn_scratch_batch(lease, square.type, square.rows, square.rows, square.count);
    gamnum_view diagonal = diagonal_of(made);
    /* One number stands for every element. */
    gamnum_view one = gamnum_batch(square.type, gn_host_scratch(lease, sizeof(double)), 1, 1, 1);
    gamnum_view ones = {one.data, one.type, GAMNUM_HOST, made.rows, 1, made.count, 0, 0, 0};
    gn_zero(lease, made.data, gn_bytes(made));
    if (!gn_lease_ok(lease)) {
        return made;
    }
    gn_fill(one, 1);
    if (lease->has_kernels) {
        ones.data = gn_scratch(lease, gn_bytes(one));
        gn_write(lease, ones.data, one.data, gn_bytes(one));
        gn_device_copy(lease, gamnum_on_device(ones), diagonal, GN_ALL);
    } else if (gn_synchronize(lease)) {
        gn_transfer_view(lease, ones, diagonal);
    }
    return made;
}

/* Both steps of an inversion go by bands of rows, to skip most of the zeros below Y's diagonal. */
static int64_t band_for(int64_t n) {
    return gn_round_up(gn_ceil_div(n, INVERSE_BANDS), BAND_ALIGNMENT);
}

gamnum_view gn_chol_inverse_root(gn_lease *lease, gamnum_view l) {
    const int64_t n = l.rows;
    const int64_t band = band_for(n);
    gamnum_view y = identity_like(lease, l);
    for (int64_t top = (n - 1) / band * band; top >= 0; top -= band) {
        int64_t rows = gn_min(band, n - top);
        int64_t end = top + rows;
        if (end < n) {
            gn_gpu_gemm(lease, -1, gamnum_transposed(gn_block(l, end, top, n - end, rows)),
                        gn_block(y, end, end, n - end, n - end), 0,
                        gn_block(y, top, end, rows, n - end));
        }
        gn_gpu_trsm(lease, gn_block(l, top, top, rows, rows), CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_T,
                    gn_block(y, top, top, rows, n - top));
    }
    return y;
}

void gn_chol_multiply_root(gn_lease *lease, gamnum_view y, gamnum_view inverse) {
    const int64_t n = y.rows;
    const int64_t band = band_for(n);
    for (int64_t top = 0; top < n; top += band) {
        int64_t rows = gn_min(band, n - top);
        gn_gpu_gemm(lease, 1, gn_block(y, top, top, rows, n - top),
                    gamnum_transposed(gn_block(y, 0, top, top + rows, n - top)), 0,
                    gn_block(inverse, top, 0, rows, top + rows));
    }
}

void gn_chol_use_factor(gn_lease *lease, gn_task *task) {
    const gamnum_view *operand = task->job.operand;
    gamnum_view l = operand[GN_CHOL_A];
    if (gn_present(operand[GN_CHOL_X])) {
        gn_chol_substitute(lease, l, operand[GN_CHOL_X]);
    }
    if (gn_present(operand[GN_CHOL_LOGDET])) {
        if (!gn_present(task->diagonals)) {
            task->diagonals = gn_scratch_batch(lease, l.type, l.rows, 1, l.count);
            gn_device_copy(lease, diagonal_of(l), task->diagonals, GN_ALL);
        }
        log_determinant(lease, task->diagonals, operand[GN_CHOL_LOGDET]);
    }
    if (gn_present(operand[GN_CHOL_INVERSE])) {
        gn_chol_multiply_root(lease, gn_chol_inverse_root(lease, l), l);
        make_symmetric(lease, l);
    }
}
