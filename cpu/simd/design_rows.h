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

#include "cpu/simd/branchless_formulas.h"

#include "base/family/family.h"
#undef exp
#undef expm1
#undef log
#undef log1p

typedef struct row_group {
    double eta[GN_ROW_GROUP], borrowed[GN_ROW_GROUP], weight[GN_ROW_GROUP], score[GN_ROW_GROUP];
    double sums[GN_SUM_COUNT][GN_ROW_GROUP];
} row_group;

INLINE void mix_group(const gn_row_model *model, const gn_block_rows *rows, int64_t first,
                      row_group *group) {
    if (!(model->start_fraction > 0)) {
        ROLLED for (int i = 0; i < GN_ROW_GROUP; i++) {
            group->eta[i] = rows->eta[first + i] + rows->offset[first + i];
        }
        return;
    }
    ROLLED for (int i = 0; i < GN_ROW_GROUP; i++) {
        gn_mixed_eta mixed = gn_mix_start(model, rows->y[first + i], rows->prior_weight[first + i],
                                          rows->offset[first + i], rows->eta[first + i]);
        group->eta[i] = mixed.eta;
        group->borrowed[i] = mixed.borrowed;
    }
}

INLINE void take_unit(const gn_row_model *model, gn_unit unit, const gn_block_rows *rows,
                      int64_t first, int i, row_group *group) {
    double own[GN_SUM_COUNT] = {0};
    gn_row row = gn_row_from_unit(model, unit, rows->prior_weight[first + i],
                                  rows->offset[first + i], rows->eta[first + i],
                                  (gn_mixed_eta){group->eta[i], group->borrowed[i]}, own);
    group->weight[i] = row.weight;
    group->score[i] = row.score;
    UNROLLED for (int sum = 0; sum < GN_SUM_COUNT; sum++) { group->sums[sum][i] += own[sum]; }
}

INLINE void store_group(const row_group *group, const gn_block_rows *rows, int64_t first) {
    memcpy(rows->eta + first, group->eta, sizeof group->eta);
    memcpy(rows->weight + first, group->weight, sizeof group->weight);
    memcpy(rows->score + first, group->score, sizeof group->score);
}

INLINE void add_sums(const row_group *group, double *sums) {
    for (int sum = 0; sum < GN_SUM_COUNT; sum++) {
        for (int i = 0; i < GN_ROW_GROUP; i++) {
            sums[sum] += group->sums[sum][i];
        }
    }
}

/* Calling each family's formula by name spares the compiler all the others. */
#define DEFINE_EVALUATE(ID, name, scale, FAST, ...)                                                \
    static void evaluate_##name(const gn_row_model *given, const gn_block_rows *rows,              \
                                double *sums) {                                                    \
        gn_row_model model = *given;                                                               \
        model.family = GAMNUM_FAMILY_##ID;                                                         \
        model.link = GAMNUM_LINK_##FAST;                                                           \
        row_group group = {.sums = {{0}}};                                                         \
        for (int64_t first = 0; first < rows->count; first += GN_ROW_GROUP) {                      \
            mix_group(&model, rows, first, &group);                                                \
            ROLLED for (int i = 0; i < GN_ROW_GROUP; i++) {                                        \
                gn_unit unit = gn_##name##_unit(&model, rows->y[first + i], group.eta[i]);         \
                take_unit(&model, unit, rows, first, i, &group);                                   \
            }                                                                                      \
            store_group(&group, rows, first);                                                      \
        }                                                                                          \
        add_sums(&group, sums);                                                                    \
    }
GN_FAST_FAMILIES(DEFINE_EVALUATE)
#undef DEFINE_EVALUATE

static bool evaluate_at_fast_link(const gn_row_model *model, const gn_block_rows *rows,
                                  double *sums) {
#define EVALUATE_IF(ID, name, scale, FAST, ...)                                                    \
    if (model->family == GAMNUM_FAMILY_##ID && model->link == GAMNUM_LINK_##FAST &&                \
        model->barrier == 0) {                                                                     \
        evaluate_##name(model, rows, sums);                                                        \
        return true;                                                                               \
    }
    GN_FAST_FAMILIES(EVALUATE_IF)
#undef EVALUATE_IF
    return false;
}

#ifndef __clang__
#pragma GCC pop_options
#endif

#endif

#endif
