/* Cuts operands into boxes (ranges of rows, columns and items) that each fit a pinned buffer,
 * for several threads to take in turn. */
#ifndef GN_GPU_STAGING_BOXES_H
#define GN_GPU_STAGING_BOXES_H

#include "base/system/threads.h"
#include "base/view.h"

/* An operand on its way between the host and the device. */
typedef struct gn_transfer {
    gamnum_view host, device; /* `device` has a row stride of 1 */
    gn_part part;
    gamnum_outcome *outcomes; /* if given, items that are not finite are failed here on the way */
} gn_transfer;

/* With GN_LOWER a box starts on the diagonal, and what lies above it belongs to no box. */
typedef struct gn_box {
    const gn_transfer *transfer;
    int64_t row, col, item;
    int64_t rows, cols, count;
} gn_box;

typedef struct gn_box_iterator {
    const gn_transfer *end;
    int64_t box_bytes;
    int workers; /* how many threads are worth starting */
    gn_mutex lock;
    gn_box next;
} gn_box_iterator;

gn_box_iterator gn_cut_into_boxes(const gn_transfer *transfers, int count, int threads,
                                  int64_t buffer_bytes);

/* False when none is left. */
bool gn_next_box(gn_box_iterator *boxes, gn_box *box);

/* The box's part of either view of its transfer. */
gamnum_view gn_box_of(gamnum_view view, const gn_box *box);

#endif
