/* One build of row_kernels.h, for VECTOR_BYTES, named GN_MANY_BUILD. As in design_rows.h, the
 * compiler vectorizes a loop for each family at its fast link. */
#include "cpu/many/row_kernels.h"

#include <float.h>
#include <math.h>
#include <string.h>

#if VECTOR_BYTES == 16 || defined(__x86_64__)

#define REAL_BYTES 8
#include "cpu/simd/vector.h"

#if VECTOR_BYTES > 16
/* Partial redundancy elimination and jump threading leave loops that GCC cannot vectorize. */
#ifndef __clang__
#pragma GCC optimize("O3", "no-trapping-math", "no-tree-pre", "no-thread-jumps", "fp-contract=fast")
#endif
#include "cpu/simd/branchless_formulas.h"
#endif

#include "base/many/rows.h"

enum { FORM_VECTORS = 4, FORM_ROWS = FORM_VECTORS * LANES };

/* Two columns of the form's lower triangle at a time, whose square on the diagonal counts half. */
INLINE void find_some_forms(const double *x, int64_t stride, int64_t n, int64_t rows,
                            const double *form, double *forms) {
    vec total[FORM_VECTORS] = {0};
    for (int64_t j = 0; j < n; j += 2) {
        int64_t pair[2] = {j, gn_min(j + 1, n - 1)};
        vec sum[2][FORM_VECTORS] = {0};
        for (int64_t i = j; i < n; i++) {
            double half = i <= pair[1] ? 0.5 : 1;
            UNROLLED for (int64_t v = 0; v < FORM_VECTORS; v++) {
                int64_t row = v * LANES < rows ? v * LANES : 0;
                vec entry = load_some(x + row + i * stride, 1, rows - row);
                UNROLLED for (int c = 0; c < 2; c++) {
                    sum[c][v] = add_product(sum[c][v], entry, splat(half * form[i + pair[c] * n]));
                }
            }
        }
        UNROLLED for (int c = 0; c < 2; c++) {
            UNROLLED for (int64_t v = 0; v < FORM_VECTORS; v++) {
                int64_t row = v * LANES < rows ? v * LANES : 0;
                vec entry = load_some(x + row + pair[c] * stride, 1, rows - row);
                total[v] = j + c < n ? add_product(total[v], entry, sum[c][v]) : total[v];
            }
        }
    }
    UNROLLED for (int64_t v = 0; v < FORM_VECTORS; v++) {
        if (v * LANES < rows) {
            store(forms + v * LANES, 2 * total[v]);
        }
    }
}

static void find_forms(gamnum_view x, const double *form, double *forms) {
    const double *data = x.data;
    int64_t first = 0;
    for (; first + FORM_ROWS <= x.rows; first += FORM_ROWS) {
        find_some_forms(data + first, x.col_stride, x.cols, FORM_ROWS, form, forms + first);
    }
    if (first < x.rows) {
        find_some_forms(data + first, x.col_stride, x.cols, x.rows - first, form, forms + first);
    }
}

typedef struct pass_group {
    double weight[GN_ROW_GROUP], scores[GN_PASS_SCORES][GN_ROW_GROUP];
    double sums[GN_PASS_SUMS][GN_ROW_GROUP];
} pass_group;

INLINE void read_sums(const pass_group *group, int i, double *sums) {
    UNROLLED for (int sum = 0; sum < GN_PASS_SUMS; sum++) { sums[sum] = group->sums[sum][i]; }
}

INLINE void write_row(gn_pass_row row, const double *sums, int i, pass_group *group) {
    group->weight[i] = row.weight;
    UNROLLED for (int k = 0; k < GN_PASS_SCORES; k++) { group->scores[k][i] = row.scores[k]; }
    UNROLLED for (int sum = 0; sum < GN_PASS_SUMS; sum++) { group->sums[sum][i] = sums[sum]; }
}

INLINE void store_group(const pass_group *group, const gn_pass_block *block, int64_t first) {
    memcpy(block->weight + first, group->weight, sizeof group->weight);
    UNROLLED for (int k = 0; k < GN_PASS_SCORES; k++) {
        memcpy(block->scores + first + k * block->count, group->scores[k], sizeof group->weight);
    }
}

static void add_group_sums(const pass_group *group, double *sums) {
    for (int sum = 0; sum < GN_PASS_SUMS; sum++) {
        vec total = splat(0);
        UNROLLED for (int i = 0; i < GN_ROW_GROUP; i += LANES) {
            total += load(group->sums[sum] + i);
        }
        UNROLLED for (int lane = 0; lane < LANES; lane++) { sums[sum] += total[lane]; }
    }
}

/* ROW is an expression in the names that this declares. */
#define FOR_EACH_ROW(ROW)                                                                          \
    for (int64_t first = 0; first < block.count; first += GN_ROW_GROUP) {                          \
        ROLLED for (int i = 0; i < GN_ROW_GROUP; i++) {                                            \
            int64_t at = first + i;                                                                \
            double y = block.y[at];                                                                \
            double w = block.prior_weight[at];                                                     \
            double offset = block.offset[at];                                                      \
            double sums[GN_PASS_SUMS];                                                             \
            read_sums(&group, i, sums);                                                            \
            gn_pass_row row = (ROW);                                                               \
            write_row(row, sums, i, &group);                                                       \
        }                                                                                          \
        store_group(&group, &block, first);                                                        \
    }

INLINE gn_pass_row tally_row(const gn_row_model *model, double y, double prior_weight,
                             double offset, double *sums) {
    gn_add_moments(model, y, prior_weight, offset, sums);
    return (gn_pass_row){0, {0}};
}

#define DEFINE_APPLY(function, FAMILY, LINK, FIT_ROW, SLOPE_ROW)                                   \
    static void function(const gn_pass *pass, const gn_pass_block *given) {                        \
        const gn_pass_block block = *given;                                                        \
        gn_row_model model = pass->rows;                                                           \
        model.family = (FAMILY);                                                                   \
        model.link = (LINK);                                                                       \
        pass_group group = {.sums = {{0}}};                                                        \
        if (pass->kind == GN_TALLY_PASS) {                                                         \
            FOR_EACH_ROW(tally_row(&model, y, w, offset, sums))                                    \
        } else if (pass->kind == GN_FIT_PASS) {                                                    \
            FOR_EACH_ROW(FIT_ROW)                                                                  \
        } else {                                                                                   \
            FOR_EACH_ROW(SLOPE_ROW)                                                                \
        }                                                                                          \
        add_group_sums(&group, pass->sums);                                                        \
    }

#if VECTOR_BYTES == 16

DEFINE_APPLY(apply_formulas, model.family, model.link,
             gn_fit_row(&model, pass->with_thetas, y, w, offset, block.xb[at], sums),
             gn_slope_row(&model, pass->with_thetas, y, w, offset, block.xb[at], block.form[at],
                          sums))

#else

/* Calling each family's formulas by name spares the compiler all the others. */
#define ETA (block.xb[at] + offset)
#define CHANGE(name, thetas)                                                                       \
    thetas(gn_##name##_theta_derivatives(&model, y, ETA), gn_no_theta_derivatives())
#define DEFINE_FAMILY(ID, name, scale, FAST, blocks, thetas, ...)                                  \
    DEFINE_APPLY(apply_##name, GAMNUM_FAMILY_##ID, GAMNUM_LINK_##FAST,                             \
                 gn_fit_row_from(&model, gn_##name##_unit(&model, y, ETA), CHANGE(name, thetas),   \
                                 y, w, offset, block.xb[at], sums),                                \
                 gn_slope_row_from(&model,                                                         \
                                   gn_##name##_weight_derivatives(                                 \
                                       &model, y, ETA, gn_##name##_unit(&model, y, ETA)),          \
                                   CHANGE(name, thetas), w, block.form[at], sums))
GN_FAST_FAMILIES(DEFINE_FAMILY)

static void apply_formulas(const gn_pass *pass, const gn_pass_block *block) {
#define APPLY_IF(ID, name, scale, FAST, ...)                                                       \
    if (pass->rows.family == GAMNUM_FAMILY_##ID && pass->rows.link == GAMNUM_LINK_##FAST) {        \
        apply_##name(pass, block);                                                                 \
        return;                                                                                    \
    }
    GN_FAST_FAMILIES(APPLY_IF)
    gn_many_baseline.apply_formulas(pass, block);
}

#endif

const gn_many_kernels GN_MANY_BUILD = {find_forms, apply_formulas};

#if VECTOR_BYTES > 16 && defined(__clang__)
#pragma clang attribute pop
#endif

#endif
