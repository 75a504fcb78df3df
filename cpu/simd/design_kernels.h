/* What the vector kernels do to one column-major block of a design's rows. */
#ifndef GN_CPU_SIMD_DESIGN_KERNELS_H
#define GN_CPU_SIMD_DESIGN_KERNELS_H

#include "base/terms/plan.h"

struct gn_row_model;

enum { GN_ROW_GROUP = 16 };

/* A block's vectors, padded to a multiple of GN_ROW_GROUP with rows of zero prior weight. */
typedef struct gn_block_rows {
    int64_t count;
    double *y, *prior_weight, *offset;
    double *eta; /* comes to gn_evaluate_rows as x beta */
    double *weight, *score;
} gn_block_rows;

/* Some rows of a side. A run starts at cell index[run] times the side's step. */
typedef struct gn_runs {
    int64_t rows, length;
    int64_t stride;  /* between runs in `values`, whose gaps are never written */
    int32_t *starts; /* each row's first run, and the end; NULL where each row has one */
    int32_t *index;
    double *values; /* with room for a vector after the last */
    bool are_ones;
} gn_runs;

/* Group g is the rows order[starts[g]] up to order[starts[g + 1]], and may be empty. */
typedef struct gn_row_groups {
    int64_t count;
    const int32_t *starts, *order;
} gn_row_groups;

/* What each instruction set builds. The first two add x b to xb, and x' v to xtv. */
typedef struct gn_block_kernels {
    void (*add_product)(gamnum_view x, const double *b, double *xb);
    void (*add_transposed_product)(gamnum_view x, const double *v, double *xtv);
    void (*add_gram)(gamnum_view x, const double *w, double *scratch, double *gram);

    /* NULL, or false, where it has no loop for the model. */
    bool (*evaluate_rows)(const struct gn_row_model *model, const gn_block_rows *rows,
                          double *sums);

    /* That of base/terms/rows.h. */
    void (*write_rows)(const gn_term *term, bool as_runs, int64_t rows, gn_entries entries,
                       gn_row_major to, double *scratch);

    /* For each row and each pair of its runs, table += w inner outer', or sums += factor inner'
     * table outer. Either both runs are single numbers, or the inner ones are
     * padded with zeros to a multiple of GN_RUN_GROUP, and the table has room for that after its
     * last cell. */
    void (*add_outer_products)(const gn_runs *inner, const gn_runs *outer, const double *w,
                               gn_cell_table table);
    void (*add_bilinear_forms)(const gn_runs *inner, const gn_runs *outer, gn_cell_table table,
                               double *sums);

    /* Either of those, for single runs, where each group's rows reach the same cells. `rows` are
     * the sums if it `reads`, and otherwise the weights. */
    void (*meet_groups)(bool reads, const gn_runs *inner, const gn_runs *outer,
                        gn_row_groups groups, gn_cell_table table, double *rows);
} gn_block_kernels;

#endif
