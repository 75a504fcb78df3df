/* Products with one column-major block of a design's rows. */
#ifndef GN_CPU_DESIGN_BLOCK_H
#define GN_CPU_DESIGN_BLOCK_H

#include "src/base/view.h"

enum { GN_BLOCK_SPARE_COLUMNS = 8 };

/* None of these skips a zero, so NaN in x always reaches the result. */
typedef struct gn_block_kernels {
    /* xb += x b, and xtv += x' v */
    void (*add_product)(gamnum_view x, const double *b, double *xb);
    void (*add_transposed_product)(gamnum_view x, const double *v, double *xtv);

    /* Adds x' diag(w) x to the lower triangle of packed `gram`, and may spoil the rest, and w.
     * `spare` is aligned, with x's rows rounded up to 8 and at least GN_BLOCK_SPARE_COLUMNS. */
    void (*add_gram)(gamnum_view x, double *w, double *spare, double *gram);
    bool calls_blas;
} gn_block_kernels;

const gn_block_kernels *gn_block_kernels_for(int64_t cols);

/* A multiple of 8. */
int64_t gn_block_rows(const gn_block_kernels *kernels, int64_t cols);

/* packed = diag(factors) x */
void gn_scale_rows(gamnum_view x, const double *factors, double *packed);

#endif
