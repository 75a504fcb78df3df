#include "cpu/design_block.h"

#include "cpu/lapack.h"

#include <math.h>

void gn_scale_rows(gamnum_view x, const double *factors, double *packed) {
    for (int64_t j = 0; j < x.cols; j++) {
        const double *column = gn_at(x, 0, j, 0);
        for (int64_t i = 0; i < x.rows; i++) {
            packed[i + j * x.rows] = factors[i] * column[i];
        }
    }
}

static void add_product(gamnum_view x, const double *b, double *xb) {
    gn_gemv(1, x, GN_AS_IS, gamnum_vector(b, x.cols), 1, gamnum_vector(xb, x.rows));
}

static void add_transposed_product(gamnum_view x, const double *v, double *xtv) {
    gn_gemv(1, x, GN_TRANSPOSE, gamnum_vector(v, x.rows), 1, gamnum_vector(xtv, x.cols));
}

/* Rows of negative weight are packed from the bottom up, to be subtracted. */
static void sort_by_sign(gamnum_view x, const double *signed_roots, double *packed) {
    for (int64_t j = 0; j < x.cols; j++) {
        const double *column = gn_at(x, 0, j, 0);
        double *top = packed + j * x.rows;
        double *bottom = top + x.rows;
        for (int64_t i = 0; i < x.rows; i++) {
            *(signed_roots[i] < 0 ? --bottom : top++) = signed_roots[i] * column[i];
        }
    }
}

static void add_gram(gamnum_view x, double *w, double *spare, double *gram) {
    int64_t negative = 0;
    for (int64_t i = 0; i < x.rows; i++) {
        negative += w[i] < 0;
        w[i] = copysign(sqrt(fabs(w[i])), w[i]);
    }
    gamnum_view scaled = gn_packed_like(x, spare);
    gamnum_view total = gamnum_matrix(gram, x.cols, x.cols);
    int64_t positive = x.rows - negative;
    if (negative) {
        sort_by_sign(x, w, spare);
        gn_syrk(-1, gn_block(scaled, positive, 0, negative, x.cols), GN_TRANSPOSE, 1, total);
    } else {
        gn_scale_rows(x, w, spare);
    }
    gn_syrk(1, gn_block(scaled, 0, 0, positive, x.cols), GN_TRANSPOSE, 1, total);
}

static const gn_block_kernels blas_kernels = {add_product, add_transposed_product, add_gram, true};

const gn_block_kernels *gn_block_kernels_for(int64_t cols) {
    (void)cols;
    return &blas_kernels;
}

int64_t gn_block_rows(const gn_block_kernels *kernels, int64_t cols) {
    (void)kernels;
    (void)cols;
    return 256;
}
