#include "cpu/design/host_mapper.h"

#include "base/elements.h"
#include "cpu/blas/lapack.h"

static void multiply(void *unused, gamnum_view a, gamnum_view b, gamnum_view c) {
    (void)unused;
    bool as_is = gn_is_column_major(b);
    gn_gemm(1, a, GN_AS_IS, as_is ? b : gamnum_transposed(b), as_is ? GN_AS_IS : GN_TRANSPOSE, 0,
            c);
}

static void copy(void *unused, gamnum_view from, gamnum_view to, gn_part part) {
    (void)unused;
    gn_copy(from, to, part);
}

static void mirror_lower(void *unused, gamnum_view square) {
    (void)unused;
    gn_mirror_lower(square);
}

/* Adds column j of one index's block, times the outer table's row, to `whole`; or the reverse. */
static void unfold_column(const gn_unfolding *map, int64_t index, int64_t j) {
    bool identity = !gn_present(map->outer_table);
    double *block = map->blocks + (index * map->width * map->outer_step + j) * map->stride;
    int64_t level = index + j / map->outer_step;
    for (int64_t col = identity ? level : 0; col < (identity ? level + 1 : map->outer_table.cols);
         col++) {
        double factor = identity ? 1 : gn_element(map->outer_table, level, col);
        double *cells = gn_at(map->whole, index * map->inner_step,
                              col * map->outer_step + j % map->outer_step, 0);
        double *to = map->back ? block : cells;
        const double *from = map->back ? cells : block;
        for (int64_t i = 0; i < map->width * map->inner_step; i++) {
            to[i] += factor * from[i];
        }
    }
}

static void unfold(void *unused, const gn_unfolding *map) {
    (void)unused;
    if (!map->back) {
        gn_fill(map->whole, 0);
    }
    for (int64_t index = 0; index < map->indices; index++) {
        for (int64_t j = 0; j < map->width * map->outer_step; j++) {
            unfold_column(map, index, j);
        }
    }
}

gn_mapper gn_host_mapper(void) {
    return (gn_mapper){
        .multiply = multiply, .copy = copy, .mirror_lower = mirror_lower, .unfold = unfold};
}
