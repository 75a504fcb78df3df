#include "base/view.h"

#include "base/system/memory.h"

#include <stdlib.h>

gamnum_view gn_normalized(gamnum_view view) {
    if (view.rows == 1) {
        view.row_stride = 1;
    }
    if (view.cols == 1) {
        view.col_stride = view.rows;
    }
    if (view.count == 1) {
        view.item_stride = view.rows * view.cols;
    }
    return view;
}

static double span_in_elements(gamnum_view view) {
    return 1 + (double)(view.rows - 1) * (double)view.row_stride +
           (double)(view.cols - 1) * (double)view.col_stride +
           (double)(view.count - 1) * (double)view.item_stride;
}

/* Each axis must step over everything that the axes with smaller strides cover. */
static bool repeats_elements(gamnum_view view) {
    const int64_t length[3] = {view.rows, view.cols, view.count};
    const int64_t stride[3] = {view.row_stride, view.col_stride, view.item_stride};
    for (int outer = 0; outer < 3; outer++) {
        int64_t covered = 1;
        for (int inner = 0; inner < 3; inner++) {
            if (inner != outer && stride[inner] <= stride[outer]) {
                covered += (length[inner] - 1) * stride[inner];
            }
        }
        if (length[outer] > 1 && stride[outer] < covered) {
            return true;
        }
    }
    return false;
}

const char *gn_view_defect(gamnum_view view, bool written) {
    if (view.type != GAMNUM_F64 && view.type != GAMNUM_F32 && view.type != GAMNUM_OUTCOME) {
        return "has an unknown element type";
    }
    if (view.memory != GAMNUM_HOST && view.memory != GAMNUM_DEVICE) {
        return "is in neither host nor device memory";
    }
    if (view.rows < 0 || view.cols < 0 || view.count < 0) {
        return "has a negative size";
    }
    if ((double)gn_max(view.rows, 1) * (double)gn_max(view.cols, 1) *
            (double)gn_max(view.count, 1) >
        GN_LARGEST_SPAN) {
        return "has more elements than any memory holds";
    }
    if (gn_elements(view) == 0) {
        return NULL;
    }
    if (!view.data) {
        return "has no data";
    }
    if (view.row_stride < 0 || view.col_stride < 0 || view.item_stride < 0) {
        return "has a negative stride";
    }
    if (span_in_elements(view) > GN_LARGEST_SPAN) {
        return "has strides that reach beyond any memory";
    }
    if ((uintptr_t)view.data % (view.type == GAMNUM_F64 ? 8 : 4) != 0) {
        return "is not aligned for its element type";
    }
    return written && repeats_elements(view) ? "has strides that make its elements overlap" : NULL;
}

bool gn_same_view(gamnum_view a, gamnum_view b) {
    return a.data == b.data && a.memory == b.memory && a.rows == b.rows && a.cols == b.cols &&
           a.row_stride == b.row_stride && a.col_stride == b.col_stride &&
           a.item_stride == b.item_stride;
}

static bool starts_inside(gamnum_view inner, gamnum_view outer) {
    bool gapless = span_in_elements(outer) == (double)gn_elements(outer);
    uintptr_t distance = (uintptr_t)inner.data - (uintptr_t)outer.data;
    return distance == 0 || (gapless && distance < (uintptr_t)gn_bytes(outer));
}

bool gn_overlap(gamnum_view a, gamnum_view b) {
    return gn_present(a) && gn_present(b) && a.memory == b.memory &&
           (starts_inside(a, b) || starts_inside(b, a));
}

void *gn_allocate(int64_t count, int64_t size) {
    if (count < 0 || (double)count * (double)size > GN_LARGEST_SPAN) {
        return NULL;
    }
    return gn_system_allocate((size_t)gn_round_up(gn_max(count * size, 1), GN_CACHE_LINE));
}
