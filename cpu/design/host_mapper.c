#include "cpu/design/host_mapper.h"

#include "base/elements.h"
#include "cpu/blas/lapack.h"

#include <string.h>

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

/* Adds one element of a block, times a row of the table, to every step-th element of `column`; or
 * the reverse. */
static void unfold_element(const gn_unfolding *map, int64_t level, double *element,
                           double *column) {
    if (!gn_present(map->table)) {
        *(map->back ? element : column + level * map->step) +=
            map->back ? column[level * map->step] : *element;
        return;
    }
    const double *row = gn_at(map->table, level, 0, 0);
    double value = *element;
    for (int64_t col = 0; !map->back && col < map->table.cols; col++) {
        column[col * map->step] += value * row[col];
    }
    for (int64_t col = 0; map->back && col < map->table.cols; col++) {
        value += column[col * map->step] * row[col];
    }
    *element = value;
}

static void unfold(void *unused, const gn_unfolding *map) {
    (void)unused;
    if (!map->back) {
        memset(map->whole.data, 0, (size_t)gn_bytes(map->whole));
    }
    for (int64_t index = 0; index < map->indices; index++) {
        for (int64_t i = 0; i < map->width * map->other_step; i++) {
            double *element = map->blocks + index * map->block_size + i * map->other_stride;
            double *column = gn_at(map->whole, 0, index * map->other_step + i, 0);
            for (int64_t level = index; level < index + map->width; level++) {
                for (int64_t rest = 0; rest < map->step; rest++, element += map->stride) {
                    unfold_element(map, level, element, column + rest);
                }
            }
        }
    }
}

gn_mapper gn_host_mapper(void) {
    return (gn_mapper){
        .multiply = multiply, .copy = copy, .mirror_lower = mirror_lower, .unfold = unfold};
}
