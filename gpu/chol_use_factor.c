/* Solutions, inverses and log-determinants from a Cholesky factor, on cuBLAS. */
#include "gpu/blas.h"
#include "gpu/chol_factor.h"
#include "gpu/device_views.h"
#include "gpu/transfer.h"
#include "src/base/elements.h"

#include <math.h>

static gamnum_view diagonal_of(gamnum_view square) {
    gamnum_view diagonal = gn_block(square, 0, 0, square.rows, 1);
    diagonal.row_stride += square.col_stride;
    return diagonal;
}

void gn_chol_substitute(gn_lane *lane, gamnum_view l, gamnum_view b) {
    gn_gpu_trsm(lane, l, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, b);
    gn_gpu_trsm(lane, l, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_T, b);
}

/* Summed on the host, so that it needs no kernel of ours. */
static void log_determinant(gn_lane *lane, gamnum_view diagonals, gamnum_view logdet) {
    gamnum_view host = gn_packed_like(diagonals, gn_host_scratch(lane, gn_bytes(diagonals)));
    gamnum_view sums = gn_packed_like(logdet, gn_host_scratch(lane, gn_bytes(logdet)));
    if (!gn_read(lane, host.data, diagonals.data, gn_bytes(host))) {
        return;
    }
    for (int64_t item = 0; item < host.count; item++) {
        double sum = 0;
        for (int64_t row = 0; row < host.rows; row++) {
            sum += 2 * log(gn_element(gn_items(host, item, 1), row, 0));
        }
        gn_fill(gn_items(sums, item, 1), sum);
    }
    gn_transfer_view(lane, sums, logdet);
}

/* A general product need not round both triangles alike. */
static void make_symmetric(gn_lane *lane, gamnum_view square) {
    if (lane->has_kernels) {
        gn_device_mirror_lower(lane, square);
        return;
    }
    gamnum_view host = gn_packed_like(square, gn_host_scratch(lane, gn_bytes(square)));
    if (gn_read(lane, host.data, square.data, gn_bytes(host))) {
        gn_mirror_lower(host);
        gn_transfer_view(lane, host, square);
    }
}

/* A^-1 = Y Y' with L'Y = I, which leaves a smaller residual than starting from L Y = I. */
static void invert(gn_lane *lane, gamnum_view l) {
    gamnum_view y = gn_scratch_batch(lane, l.type, l.rows, l.rows, l.count);
    gamnum_view ones = gamnum_batch(l.type, NULL, l.rows, 1, l.count);
    ones.data = gn_host_scratch(lane, gn_bytes(ones));
    gn_zero(lane, y.data, gn_bytes(y));
    if (!gn_synchronize(lane)) {
        return;
    }
    gn_fill(ones, 1);
    gn_transfer_view(lane, ones, diagonal_of(y));
    gn_gpu_trsm(lane, l, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_T, y);
    gn_gpu_gemm(lane, 1, y, gamnum_transposed(y), 0, l);
    make_symmetric(lane, l);
}

void gn_chol_use_factor(gn_lane *lane, gn_task *task) {
    const gamnum_view *operand = task->job.operand;
    gamnum_view l = operand[GN_CHOL_A];
    if (gn_present(operand[GN_CHOL_X])) {
        gn_chol_substitute(lane, l, operand[GN_CHOL_X]);
    }
    if (gn_present(operand[GN_CHOL_LOGDET])) {
        if (!gn_present(task->diagonals)) {
            task->diagonals = gn_scratch_batch(lane, l.type, l.rows, 1, l.count);
            gn_device_copy(lane, diagonal_of(l), task->diagonals, GN_ALL);
        }
        log_determinant(lane, task->diagonals, operand[GN_CHOL_LOGDET]);
    }
    if (gn_present(operand[GN_CHOL_INVERSE])) {
        invert(lane, l);
    }
}
