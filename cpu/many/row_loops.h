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
#ifndef __clang__
#pragma GCC optimize("O3", "no-trapping-math", "no-thread-jumps", "fp-contract=fast")
#endif
#include "cpu/simd/elementary.h"
#define exp branchless_exp
#define expm1 branchless_expm1
#define log branchless_log
#define log1p branchless_log1p
#define GN_FORMULA INLINE
#define GN_COMPILED_FAMILIES GN_LIGHT_FAMILIES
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
            UNROLLED for (int v = 0; v < FORM_VECTORS; v++) {
                int64_t row = v * LANES < rows ? v * LANES : 0;
                vec entry = load_some(x + row + i * stride, 1, rows - row);
                UNROLLED for (int c = 0; c < 2; c++) {
                    sum[c][v] = add_product(sum[c][v], entry, splat(half * form[i + pair[c] * n]));
                }
            }
        }
        UNROLLED for (int c = 0; c < 2; c++) {
            UNROLLED for (int v = 0; v < FORM_VECTORS; v++) {
                int64_t row = v * LANES < rows ? v * LANES : 0;
                vec entry = load_some(x + row + pair[c] * stride, 1, rows - row);
                total[v] = j + c < n ? add_product(total[v], entry, sum[c][v]) : total[v];
            }
        }
    }
    UNROLLED for (int v = 0; v < FORM_VECTORS; v++) {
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

INLINE gn_pass_row one_row(gn_pass_kind kind, const gn_row_model *model, bool with_thetas,
                           const gn_pass_block *block, int64_t i, double *sums) {
    double y = block->y[i];
    double prior_weight = block->prior_weight[i];
    double offset = block->offset[i];
    if (kind == GN_TALLY_PASS) {
        gn_add_moments(model, y, prior_weight, offset, sums);
        return (gn_pass_row){0, {0}};
    }
    return kind == GN_FIT_PASS
               ? gn_fit_row(model, with_thetas, y, prior_weight, offset, block->xb[i], sums)
               : gn_slope_row(model, with_thetas, y, prior_weight, offset, block->xb[i],
                              block->form[i], sums);
}

INLINE void apply_to_groups(gn_pass_kind kind, gn_row_model model, bool with_thetas,
                            gn_pass_block block, double *sums) {
    int score_count = with_thetas && kind == GN_FIT_PASS ? GN_PASS_SCORES : 1;
    double partial[GN_PASS_SUMS][GN_ROW_GROUP] = {{0}};
    for (int64_t first = 0; first < block.count; first += GN_ROW_GROUP) {
        double results[1 + GN_PASS_SCORES][GN_ROW_GROUP];
        ROLLED for (int i = 0; i < GN_ROW_GROUP; i++) {
            double own[GN_PASS_SUMS];
            UNROLLED for (int sum = 0; sum < GN_PASS_SUMS; sum++) { own[sum] = partial[sum][i]; }
            gn_pass_row row = one_row(kind, &model, with_thetas, &block, first + i, own);
            results[0][i] = row.weight;
            UNROLLED for (int k = 0; k < GN_PASS_SCORES; k++) { results[1 + k][i] = row.scores[k]; }
            UNROLLED for (int sum = 0; sum < GN_PASS_SUMS; sum++) { partial[sum][i] = own[sum]; }
        }
        memcpy(block.weight + first, results[0], sizeof results[0]);
        for (int k = 0; k < score_count; k++) {
            memcpy(block.scores + first + k * block.count, results[1 + k], sizeof results[0]);
        }
    }
    for (int sum = 0; sum < GN_PASS_SUMS; sum++) {
        vec total = splat(0);
        UNROLLED for (int i = 0; i < GN_ROW_GROUP; i += LANES) { total += load(partial[sum] + i); }
        UNROLLED for (int lane = 0; lane < LANES; lane++) { sums[sum] += total[lane]; }
    }
}

#if VECTOR_BYTES == 16

static void apply_formulas(const gn_pass *pass, const gn_pass_block *block) {
    apply_to_groups(pass->kind, pass->rows, pass->with_thetas, *block, pass->sums);
}

#else

INLINE bool apply_if(gamnum_family family, gamnum_link link, const gn_pass *pass,
                     const gn_pass_block *block) {
    gn_row_model model = pass->rows;
    bool has_thetas = gn_family_of(family).estimates_thetas;
    if (model.family != family || model.link != link) {
        return false;
    }
    model.family = family;
    model.link = link;
    if (pass->kind == GN_TALLY_PASS) {
        apply_to_groups(GN_TALLY_PASS, model, false, *block, pass->sums);
    } else if (pass->kind == GN_SLOPE_PASS) {
        apply_to_groups(GN_SLOPE_PASS, model, has_thetas, *block, pass->sums);
    } else if (has_thetas && pass->with_thetas) {
        apply_to_groups(GN_FIT_PASS, model, true, *block, pass->sums);
    } else {
        apply_to_groups(GN_FIT_PASS, model, false, *block, pass->sums);
    }
    return true;
}

static void apply_formulas(const gn_pass *pass, const gn_pass_block *block) {
#define APPLY_IF(ID, name, scale, FAST, ...)                                                       \
    apply_if(GAMNUM_FAMILY_##ID, GAMNUM_LINK_##FAST, pass, block) ||
    if (!(GN_LIGHT_FAMILIES(APPLY_IF) false)) {
        gn_many_baseline.apply_formulas(pass, block);
    }
#undef APPLY_IF
}

#endif

const gn_many_kernels GN_MANY_BUILD = {find_forms, apply_formulas};

#if VECTOR_BYTES > 16 && defined(__clang__)
#pragma clang attribute pop
#endif

#endif
