/* What each instruction set builds for the passes of base/many/pass.h, on one block of rows. */
#ifndef GN_CPU_MANY_ROW_KERNELS_H
#define GN_CPU_MANY_ROW_KERNELS_H

#include "cpu/simd/design_kernels.h"

struct gn_pass;

/* `count` is a multiple of GN_ROW_GROUP, made up by rows of zero prior weight. */
typedef struct gn_pass_block {
    int64_t count;
    const double *y, *prior_weight, *offset;
    double *xb, *form;
    double *weight, *scores; /* each score has `count` rows */
} gn_pass_block;

typedef struct gn_many_kernels {
    /* forms = diag(x form x'), for a column-major x and a packed, symmetric form. */
    void (*find_forms)(gamnum_view x, const double *form, double *forms);

    /* Sets the weight and scores, and adds to the pass's sums. */
    void (*apply_formulas)(const struct gn_pass *pass, const gn_pass_block *block);
} gn_many_kernels;

extern const gn_many_kernels gn_many_baseline, gn_many_avx2, gn_many_avx512;

#endif
