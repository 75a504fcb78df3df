#include "gpu/staging/boxes.h"

enum {
    BYTES_WORTH_A_THREAD = 512 << 10,
    SMALLEST_BOX = 256 << 10,
    BOXES_PER_WORKER = 4,
    /* A panel carries a small triangle of zeros; narrower ones would slow the copy engine. */
    NARROWEST_PANEL = 32,
    PANELS_A_TRIANGLE = 16
};

gn_box_iterator gn_cut_into_boxes(const gn_transfer *transfers, int count, int threads,
                                  int64_t buffer_bytes) {
    int64_t bytes = 0;
    for (int index = 0; index < count; index++) {
        bytes += gn_bytes(transfers[index].host) / (transfers[index].part == GN_LOWER ? 2 : 1);
    }
    int64_t workers = gn_max(1, gn_min(threads, bytes / BYTES_WORTH_A_THREAD));
    int64_t box_bytes = gn_max(SMALLEST_BOX, bytes / (workers * BOXES_PER_WORKER));
    return (gn_box_iterator){.end = transfers + count,
                             .box_bytes = gn_min(box_bytes, buffer_bytes),
                             .workers = (int)workers,
                             .lock = GN_MUTEX_INITIALIZER,
                             .next = {.transfer = transfers}};
}

/* The copy engine steps over columns by a pitch, and over items by a whole number of pitches. */
static bool columns_go_together(gamnum_view device) {
    return device.col_stride >= device.rows && device.col_stride * 8 <= INT32_MAX;
}

static bool items_go_together(gamnum_view device) {
    return columns_go_together(device) && device.item_stride % device.col_stride == 0 &&
           device.item_stride / device.col_stride >= device.cols;
}

static void size_box(gn_box *box, int64_t box_bytes) {
    gamnum_view view = box->transfer->device;
    int64_t room = box_bytes / gn_type_size(view.type);
    int64_t widest = columns_go_together(view) ? view.cols : 1;
    if (box->transfer->part == GN_LOWER) {
        widest = gn_min(widest, gn_max(NARROWEST_PANEL, view.cols / PANELS_A_TRIANGLE));
    }
    box->rows = gn_min(view.rows - box->row, room);
    bool whole_columns = box->transfer->part == GN_LOWER ? box->rows == view.rows - box->col
                                                         : box->rows == view.rows;
    box->cols = whole_columns ? gn_min(gn_min(widest, room / box->rows), view.cols - box->col) : 1;
    int64_t items = items_go_together(view) ? gn_max(1, room / (view.rows * widest)) : 1;
    box->count = gn_min(items, view.count - box->item);
}

static void step_past(gn_box *box) {
    gamnum_view view = box->transfer->device;
    box->row += box->rows;
    if (box->row < view.rows) {
        return;
    }
    box->col += box->cols;
    if (box->col == view.cols) {
        box->col = 0;
        box->item += box->count;
    }
    box->row = box->transfer->part == GN_LOWER ? box->col : 0;
    if (box->item == view.count) {
        *box = (gn_box){.transfer = box->transfer + 1};
    }
}

bool gn_next_box(gn_box_iterator *boxes, gn_box *box) {
    gn_lock(&boxes->lock);
    bool any = boxes->next.transfer < boxes->end;
    if (any) {
        size_box(&boxes->next, boxes->box_bytes);
        *box = boxes->next;
        step_past(&boxes->next);
    }
    gn_unlock(&boxes->lock);
    return any;
}

gamnum_view gn_box_of(gamnum_view view, const gn_box *box) {
    return gn_normalized(
        gn_items(gn_block(view, box->row, box->col, box->rows, box->cols), box->item, box->count));
}
