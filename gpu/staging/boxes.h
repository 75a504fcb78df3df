/* Cuts operands into boxes that each fit a pinned slab, for several threads to take in turn. */
#ifndef GN_GPU_STAGING_BOXES_H
#define GN_GPU_STAGING_BOXES_H

#include "base/view.h"

#include <pthread.h>

/* An operand on its way between the host and the device. */
typedef struct gn_move {
    gamnum_view host, device; /* `device` has a row stride of 1 */
    gn_part part;
    gamnum_outcome *outcomes; /* if given, items that are not finite are failed here on the way */
} gn_move;

/* With GN_LOWER a piece starts on the diagonal, and what lies above it belongs to no piece. */
typedef struct gn_piece {
    const gn_move *move;
    int64_t row, col, item;
    int64_t rows, cols, count;
} gn_piece;

typedef struct gn_pieces {
    const gn_move *end;
    int64_t piece_bytes;
    int workers; /* how many threads are worth starting */
    pthread_mutex_t lock;
    gn_piece next;
} gn_pieces;

gn_pieces gn_cut(const gn_move *moves, int count, int threads, int64_t slab_bytes);

/* False when none is left. */
bool gn_next_piece(gn_pieces *pieces, gn_piece *piece);

/* The piece's box in either view of its move. */
gamnum_view gn_piece_of(gamnum_view view, const gn_piece *piece);

#endif
