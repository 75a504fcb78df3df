#include "gpu/staging/boxes.h"

enum {
    BYTES_WORTH_A_THREAD = 512 << 10,
    SMALLEST_PIECE = 256 << 10,
    PIECES_A_WORKER = 4,
    /* A panel carries a small triangle of zeros; narrower ones would slow the copy engine. */
    NARROWEST_PANEL = 32,
    PANELS_A_TRIANGLE = 16
};

gn_pieces gn_cut(const gn_move *moves, int count, int threads, int64_t slab_bytes) {
    int64_t bytes = 0;
    for (int index = 0; index < count; index++) {
        bytes += gn_bytes(moves[index].host) / (moves[index].part == GN_LOWER ? 2 : 1);
    }
    int64_t workers = gn_max(1, gn_min(threads, bytes / BYTES_WORTH_A_THREAD));
    int64_t piece_bytes = gn_max(SMALLEST_PIECE, bytes / (workers * PIECES_A_WORKER));
    return (gn_pieces){.end = moves + count,
                       .piece_bytes = gn_min(piece_bytes, slab_bytes),
                       .workers = (int)workers,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .next = {.move = moves}};
}

/* The copy engine steps over columns by a pitch, and over items by a whole number of pitches. */
static bool columns_go_together(gamnum_view device) {
    return device.col_stride >= device.rows && device.col_stride * 8 <= INT32_MAX;
}

static bool items_go_together(gamnum_view device) {
    return columns_go_together(device) && device.item_stride % device.col_stride == 0 &&
           device.item_stride / device.col_stride >= device.cols;
}

static void size_piece(gn_piece *piece, int64_t piece_bytes) {
    gamnum_view view = piece->move->device;
    int64_t room = piece_bytes / gn_type_size(view.type);
    int64_t widest = columns_go_together(view) ? view.cols : 1;
    if (piece->move->part == GN_LOWER) {
        widest = gn_min(widest, gn_max(NARROWEST_PANEL, view.cols / PANELS_A_TRIANGLE));
    }
    piece->rows = gn_min(view.rows - piece->row, room);
    bool whole_columns = piece->move->part == GN_LOWER ? piece->rows == view.rows - piece->col
                                                       : piece->rows == view.rows;
    piece->cols =
        whole_columns ? gn_min(gn_min(widest, room / piece->rows), view.cols - piece->col) : 1;
    int64_t items = items_go_together(view) ? gn_max(1, room / (view.rows * widest)) : 1;
    piece->count = gn_min(items, view.count - piece->item);
}

static void step_past(gn_piece *piece) {
    gamnum_view view = piece->move->device;
    piece->row += piece->rows;
    if (piece->row < view.rows) {
        return;
    }
    piece->col += piece->cols;
    if (piece->col == view.cols) {
        piece->col = 0;
        piece->item += piece->count;
    }
    piece->row = piece->move->part == GN_LOWER ? piece->col : 0;
    if (piece->item == view.count) {
        *piece = (gn_piece){.move = piece->move + 1};
    }
}

bool gn_next_piece(gn_pieces *pieces, gn_piece *piece) {
    pthread_mutex_lock(&pieces->lock);
    bool any = pieces->next.move < pieces->end;
    if (any) {
        size_piece(&pieces->next, pieces->piece_bytes);
        *piece = pieces->next;
        step_past(&pieces->next);
    }
    pthread_mutex_unlock(&pieces->lock);
    return any;
}

gamnum_view gn_piece_of(gamnum_view view, const gn_piece *piece) {
    return gn_normalized(gn_items(gn_block(view, piece->row, piece->col, piece->rows, piece->cols),
                                  piece->item, piece->count));
}
