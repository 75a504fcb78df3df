/* Products of two terms' runs (base/terms/terms.h) with a table of their cells, in double. Vectors
 * of four run along the inner term, which is a cubic's width. */
#ifndef GN_CPU_SIMD_RUN_PRODUCTS_H
#define GN_CPU_SIMD_RUN_PRODUCTS_H

typedef double quad
    __attribute__((vector_size(GN_RUN_GROUP * sizeof(double)), aligned(sizeof(double))));

/* With `reads`, *row += inner' cells outer. Otherwise cells += *row inner outer'. */
INLINE void meet_runs(bool reads, const double *restrict inner, int64_t stride,
                      const double *restrict outer, int64_t length, double *restrict cells,
                      int64_t col_stride, double *row) {
    double weight = reads ? 1 : *row;
    if (stride == 1 && reads) {
        *row += inner[0] * cells[0] * outer[0];
        return;
    }
    if (stride == 1) {
        cells[0] += weight * inner[0] * outer[0];
        return;
    }
    quad sum = {0};
    for (int64_t i = 0; i < stride; i += GN_RUN_GROUP) {
        quad part = weight * *(const quad *)(inner + i);
        quad across = {0}; /* a sum for each group, so that the groups need not wait in turn */
        _Pragma("GCC unroll 4") for (int64_t j = 0; j < length; j++) {
            quad *cell = (quad *)(cells + i + j * col_stride);
            if (reads) {
                across = j > 0 ? across + outer[j] * *cell : outer[j] * *cell;
            } else {
                *cell += outer[j] * part;
            }
        }
        sum += across * part;
    }
    if (reads) {
        *row += (sum[0] + sum[2]) + (sum[1] + sum[3]);
    }
}

INLINE void meet_rows(bool reads, bool single, gn_runs inner, gn_runs outer, gn_cell_table table,
                      double *rows) {
    for (int64_t i = 0; i < inner.rows; i++) {
        double row = reads ? 0 : rows[i];
        int64_t inner_end = single || !inner.starts ? i + 1 : inner.starts[i + 1];
        int64_t outer_end = single || !outer.starts ? i + 1 : outer.starts[i + 1];
        for (int64_t b = single || !outer.starts ? i : outer.starts[i]; b < outer_end; b++) {
            for (int64_t a = single || !inner.starts ? i : inner.starts[i]; a < inner_end; a++) {
                double *cells = table.cells + inner.index[a] * table.inner_step +
                                outer.index[b] * table.outer_step;
                meet_runs(reads, inner.values + a * inner.stride, inner.stride,
                          outer.values + b * outer.stride, outer.length, cells, table.col_stride,
                          &row);
            }
        }
        if (reads) {
            rows[i] += table.factor * row;
        }
    }
}

/* The common shapes get loops of their own, in which the lengths are constants. */
INLINE bool meet_if(int64_t stride, int64_t length, bool reads, gn_runs inner, gn_runs outer,
                    gn_cell_table table, double *rows) {
    if (inner.stride != stride || outer.length != length || inner.starts || outer.starts) {
        return false;
    }
    inner.stride = stride;
    outer.length = length;
    meet_rows(reads, true, inner, outer, table, rows);
    return true;
}

INLINE void meet(bool reads, gn_runs inner, gn_runs outer, gn_cell_table table, double *rows) {
    if (!meet_if(GN_RUN_GROUP, GN_CUBIC_WIDTH, reads, inner, outer, table, rows) &&
        !meet_if(GN_RUN_GROUP, 1, reads, inner, outer, table, rows) &&
        !meet_if(1, 1, reads, inner, outer, table, rows) &&
        !meet_if(inner.stride, 1, reads, inner, outer, table, rows) &&
        !meet_if(inner.stride, GN_CUBIC_WIDTH, reads, inner, outer, table, rows) &&
        !meet_if(inner.stride, outer.length, reads, inner, outer, table, rows)) {
        meet_rows(reads, false, inner, outer, table, rows);
    }
}

static void add_outer_products(const gn_runs *inner, const gn_runs *outer, const double *w,
                               gn_cell_table table) {
    meet(false, *inner, *outer, table, (double *)w);
}

static void add_bilinear_forms(const gn_runs *inner, const gn_runs *outer, gn_cell_table table,
                               double *sums) {
    meet(true, *inner, *outer, table, sums);
}

#endif
