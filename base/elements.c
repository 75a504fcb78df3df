#include "base/elements.h"

#include <string.h>

enum { STRIP_ROWS = 16 };

/* An outcome is as wide as a double but aligned like a float. */
typedef uint64_t __attribute__((may_alias, aligned(4))) wide_bits;
typedef uint32_t __attribute__((may_alias)) narrow_bits;

static int64_t first_row(gamnum_view view, int64_t col, gn_part part) {
    return part == GN_LOWER ? gn_min(col, view.rows) : 0;
}

#define REAL double
#define BITS wide_bits
#define TYPED(name) name##_f64
#include "base/elements_template.h"

#define REAL float
#define BITS narrow_bits
#define TYPED(name) name##_f32
#include "base/elements_template.h"

static gamnum_view as_one_column(gamnum_view packed) {
    return gamnum_batch(packed.type, packed.data, gn_elements(packed), 1, 1);
}

void gn_copy(gamnum_view from, gamnum_view to, gn_part part) {
    if (part == GN_ALL && gn_is_packed(from) && gn_is_packed(to)) {
        from = as_one_column(from);
        to = as_one_column(to);
    }
    for (int64_t item = 0; item < from.count && gn_elements(from) > 0; item++) {
        (from.type == GAMNUM_F32 ? copy_item_f32 : copy_item_f64)(gn_items(from, item, 1),
                                                                  gn_items(to, item, 1), part);
    }
}

void gn_fill(gamnum_view view, double value) {
    if (view.col_stride < view.row_stride) {
        view = gamnum_transposed(view);
    }
    for (int64_t item = 0; item < view.count; item++) {
        (view.type == GAMNUM_F32 ? fill_item_f32 : fill_item_f64)(gn_items(view, item, 1), value);
    }
}

void gn_zero_upper(gamnum_view view) {
    for (int64_t item = 0; item < view.count; item++) {
        for (int64_t j = 1; j < view.cols; j++) {
            gn_fill(gn_block(gn_items(view, item, 1), 0, j, gn_min(j, view.rows), 1), 0);
        }
    }
}

void gn_mirror_lower(gamnum_view a) {
    for (int64_t first = 0; first < a.rows; first += STRIP_ROWS) {
        int64_t end = gn_min(first + STRIP_ROWS, a.rows);
        for (int64_t j = first; j < end; j++) {
            gn_copy(gamnum_transposed(gn_block(a, j + 1, j, end - j - 1, 1)),
                    gn_block(a, j, j + 1, 1, end - j - 1), GN_ALL);
        }
        gn_copy(gamnum_transposed(gn_block(a, end, first, a.rows - end, end - first)),
                gn_block(a, first, end, end - first, a.rows - end), GN_ALL);
    }
}

bool gn_all_finite(gamnum_view view, gn_part part) {
    if (part == GN_ALL && gn_is_packed(view)) {
        view = as_one_column(view);
    } else if (part == GN_ALL && view.col_stride < view.row_stride) {
        view = gamnum_transposed(view);
    }
    for (int64_t item = 0; item < view.count; item++) {
        if (!(view.type == GAMNUM_F32 ? item_is_finite_f32
                                      : item_is_finite_f64)(gn_items(view, item, 1), part)) {
            return false;
        }
    }
    return true;
}
