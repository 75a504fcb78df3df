/* Checked sizes, and slicing and inspecting views. */
#ifndef GN_BASE_VIEW_H
#define GN_BASE_VIEW_H

#include "base/system/compiler.h"
#include "include/gamnum.h"

#include <stdbool.h>

/* Far beyond any machine, and small enough that sums of a few such sizes cannot overflow. */
#define GN_LARGEST_SPAN 0x1p56

/* Which elements of each item matter. */
typedef enum gn_part { GN_ALL, GN_LOWER } gn_part;

static inline int64_t gn_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t gn_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t gn_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t gn_round_up(int64_t a, int64_t b) { return gn_ceil_div(a, b) * b; }

static inline int64_t gn_type_size(gamnum_type type) { return type == GAMNUM_F32 ? 4 : 8; }
static inline bool gn_present(gamnum_view view) { return view.data != NULL; }
static inline bool gn_on_device(gamnum_view view) {
    return gn_present(view) && view.memory == GAMNUM_DEVICE;
}
static inline bool gn_on_host(gamnum_view view) {
    return gn_present(view) && view.memory != GAMNUM_DEVICE;
}
static inline int64_t gn_elements(gamnum_view view) { return view.rows * view.cols * view.count; }
static inline int64_t gn_bytes(gamnum_view view) {
    return gn_elements(view) * gn_type_size(view.type);
}

static inline void *gn_at(gamnum_view view, int64_t row, int64_t col, int64_t item) {
    int64_t offset = row * view.row_stride + col * view.col_stride + item * view.item_stride;
    return (char *)view.data + offset * gn_type_size(view.type);
}

/* An element of the first item, of a host view. */
static inline double gn_element(gamnum_view view, int64_t row, int64_t col) {
    const void *at = gn_at(view, row, col, 0);
    return view.type == GAMNUM_F32 ? *(const float *)at : *(const double *)at;
}

/* For a running maximum b: GCC 12 for Arm crashes on a loop of fmax over gn_element. */
static inline double gn_larger(double a, double b) { return a > b ? a : b; }

/* Slices of an absent view are absent. */
static inline gamnum_view gn_block(gamnum_view view, int64_t row, int64_t col, int64_t rows,
                                   int64_t cols) {
    view.data = view.data ? gn_at(view, row, col, 0) : NULL;
    view.rows = rows;
    view.cols = cols;
    return view;
}

static inline gamnum_view gn_items(gamnum_view view, int64_t first, int64_t count) {
    view.data = view.data ? gn_at(view, 0, 0, first) : NULL;
    view.count = count;
    return view;
}

/* A packed column-major host view of the same shape and type. */
static inline gamnum_view gn_packed_like(gamnum_view view, void *data) {
    return gamnum_batch(view.type, data, view.rows, view.cols, view.count);
}

/* True if LAPACK can take each item, with col_stride as its leading dimension. */
static inline bool gn_is_column_major(gamnum_view view) {
    return view.row_stride == 1 && view.col_stride >= gn_max(view.rows, 1) &&
           view.col_stride <= INT32_MAX;
}

static inline bool gn_is_packed(gamnum_view view) {
    return view.row_stride == 1 && view.col_stride == view.rows &&
           (view.count == 1 || view.item_stride == view.rows * view.cols);
}

/* Gives each axis of length one the stride it would have in a packed view. */
gamnum_view gn_normalized(gamnum_view view);

/* Why the view cannot be used, as words that follow its name, or NULL. */
const char *gn_view_defect(gamnum_view view, bool written);

bool gn_same_view(gamnum_view a, gamnum_view b);

/* True where two views surely share an element. Views with gaps may interlock without doing so. */
bool gn_overlap(gamnum_view a, gamnum_view b);

/* Memory for free(), or NULL, also when count * size overflows. Arrays that must be aligned for
 * vectors come from a workspace. */
void *gn_allocate(int64_t count, int64_t size);

#endif
