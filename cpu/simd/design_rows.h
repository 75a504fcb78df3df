/* Each family's formulas at its fast link, in loops that the compiler vectorizes. Each loop sees
 * its family and link as constants, and evaluates both sides of the branches that remain. */
#ifndef GN_CPU_SIMD_DESIGN_ROWS_H
#define GN_CPU_SIMD_DESIGN_ROWS_H

/* Without fused multiply-adds and wide vectors, the C library's functions are faster. */
#if VECTOR_BYTES == 16
#define EVALUATE_ROWS NULL
#else
#define EVALUATE_ROWS evaluate_at_fast_link

#ifndef __clang__
#pragma GCC push_options
#pragma GCC optimize("O3", "no-trapping-math")
#endif

#include "cpu/simd/elementary.h"

#define exp branchless_exp
#define expm1 branchless_expm1
#define log branchless_log
#define log1p branchless_log1p
#define GN_FORMULA INLINE
#include "base/family/family.h"
#undef exp
#undef expm1
#undef log
#undef log1p

INLINE void evaluate_groups(gn_row_model model, const gn_block_rows *rows, double *sums) {
    double partial[GN_SUM_COUNT][GN_ROW_GROUP] = {{0}};
    for (int64_t first = 0; first < rows->count; first += GN_ROW_GROUP) {
        double results[3][GN_ROW_GROUP];
        ROLLED for (int i = 0; i < GN_ROW_GROUP; i++) {
            double own[GN_SUM_COUNT] = {0};
            gn_row row = gn_row_at(&model, rows->y[first + i], rows->prior_weight[first + i],
                                   rows->offset[first + i], rows->eta[first + i], own);
            results[0][i] = row.eta;
            results[1][i] = row.weight;
            results[2][i] = row.score;
            UNROLLED for (int sum = 0; sum < GN_SUM_COUNT; sum++) { partial[sum][i] += own[sum]; }
        }
        memcpy(rows->eta + first, results[0], sizeof results[0]);
        memcpy(rows->weight + first, results[1], sizeof results[1]);
        memcpy(rows->score + first, results[2], sizeof results[2]);
    }
    for (int sum = 0; sum < GN_SUM_COUNT; sum++) {
        for (int i = 0; i < GN_ROW_GROUP; i++) {
            sums[sum] += partial[sum][i];
        }
    }
}

INLINE bool evaluate_if(gamnum_family family, gamnum_link link, gn_row_model model,
                        const gn_block_rows *rows, double *sums) {
    if (model.family != family || model.link != link || model.barrier != 0) {
        return false;
    }
    model.family = family;
    model.link = link;
    model.barrier = 0;
    if (model.start_fraction > 0) {
        evaluate_groups(model, rows, sums);
    } else {
        model.start_fraction = 0;
        evaluate_groups(model, rows, sums);
    }
    return true;
}

static bool evaluate_at_fast_link(const gn_row_model *model, const gn_block_rows *rows,
                                  double *sums) {
#define EVALUATE_IF(ID, name, scale, FAST, ...)                                                    \
    evaluate_if(GAMNUM_FAMILY_##ID, GAMNUM_LINK_##FAST, *model, rows, sums) ||
    return GN_FAST_FAMILIES(EVALUATE_IF)
    false;
#undef EVALUATE_IF
}

#ifndef __clang__
#pragma GCC pop_options
#endif

#endif

#endif
