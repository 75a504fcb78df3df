/* A model as the arrow solver sees it: its shape, and each block's rows and penalties. */
#ifndef GN_FIT_ELIMINATION_LAYOUT_H
#define GN_FIT_ELIMINATION_LAYOUT_H

#include "src/fit/arrow/rows.h"
#include "src/fit/elimination/choice.h"

/* One copy of a gn_penalty_block, from this one of an arrow block's columns on. */
typedef struct gn_penalty_piece {
    int32_t source, first;
} gn_penalty_piece;

typedef struct gn_arrow_layout {
    gamnum_design *design;
    const gn_penalties *penalties;
    gn_arrow_shape shape; /* the blocks rise in order, so that equal ones make a batch */

    /* The terms are the dense, the linked and then the local ones, in the order of their places. */
    gn_row_reader reader;
    int64_t first_local_term;
    int64_t *rows, *row_starts; /* this shard's, block by block */
    gn_terms *sorted_terms;     /* the reader's, whose rows are in that order */

    gn_penalty_piece *pieces; /* block by block, and within that in the order of E */
    int64_t *piece_starts;
    int64_t most_penalty_rows;   /* in a block */
    int64_t *local_penalties;    /* for each penalty, its index among those with pieces, or -1 */
    int64_t local_penalty_count; /* of those */

    /* The shared columns alone. The design is NULL if there are none, and is never sharded. */
    gamnum_design *shared_design;
    gn_penalties shared_penalties;
    int64_t *shared_rows; /* for each row of their E, its row in the model's */

    void *memory, *row_memory, *link_memory, *penalty_memory;
} gn_arrow_layout;

/* It is collective. A zeroed layout may be closed, and one that failed to open must be. */
gamnum_status gn_layout_open(gn_arrow_layout *layout, gamnum_design *design,
                             const gn_penalties *penalties, const gn_arrow_choice *choice);
void gn_layout_close(gn_arrow_layout *layout);

/* A step of gn_layout_open, which sets the fields for penalties. */
gamnum_status gn_divide_penalties(gn_arrow_layout *layout);

/* Turns counts, each held one place after its own, into where each list starts. Filling the lists
 * by starts[k]++ leaves each start at the next, which gn_rewind_starts undoes. */
void gn_add_up_starts(int64_t *starts, int64_t count);
void gn_rewind_starts(int64_t *starts, int64_t count);

#endif
