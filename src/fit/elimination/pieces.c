/* Dividing the penalties' copies between the arrow's blocks and its shared columns. */
#include "base/workspace.h"
#include "src/fit/elimination/layout.h"

static int64_t place_of(const gn_arrow_layout *layout, const gn_penalty_block *block,
                        int64_t copy) {
    return layout->shape.places[gn_block_column(block, copy, 0)];
}

/* Copies that stay evenly spaced among the shared columns stay one block. */
static bool follows_last(const gn_arrow_layout *layout, const gn_penalty_block *block,
                         int64_t copy) {
    int64_t before = copy > 0 ? place_of(layout, block, copy - 1) : -1;
    return before >= gn_local_count(&layout->shape) &&
           place_of(layout, block, copy) == before + block->copy_step;
}

static void add_shared_copy(gn_arrow_layout *layout, const gn_penalty_block *block, int64_t copy) {
    gn_penalties *shared = &layout->shared_penalties;
    if (!follows_last(layout, block, copy)) {
        gn_penalty_block *added = &shared->blocks[shared->block_count++];
        *added = *block;
        added->first = place_of(layout, block, copy) - gn_local_count(&layout->shape);
        added->first_row = shared->rows;
        added->copies = 0;
    }
    shared->blocks[shared->block_count - 1].copies++;
    for (int64_t k = 0; k < block->root.cols; k++) {
        layout->shared_rows[shared->rows++] = gn_block_row(block, copy, k);
    }
}

static void count_pieces(gn_arrow_layout *layout) {
    const gn_arrow_shape *shape = &layout->shape;
    const gn_penalties *penalties = layout->penalties;
    for (int64_t j = 0; j < penalties->count; j++) {
        layout->local_penalties[j] = -1;
    }
    for (int64_t source = 0; source < penalties->block_count; source++) {
        const gn_penalty_block *block = &penalties->blocks[source];
        int64_t *local = &layout->local_penalties[block->penalty];
        for (int64_t copy = 0; copy < block->copies; copy++) {
            int64_t place = place_of(layout, block, copy);
            if (place >= gn_local_count(shape)) {
                add_shared_copy(layout, block, copy);
            } else {
                layout->piece_starts[shape->blocks[place] + 1]++;
                *local = *local < 0 ? layout->local_penalty_count++ : *local;
            }
        }
    }
}

static void list_pieces(gn_arrow_layout *layout) {
    const gn_arrow_shape *shape = &layout->shape;
    const gn_penalties *penalties = layout->penalties;
    gn_add_up_starts(layout->piece_starts, shape->block_count);
    for (int32_t source = 0; source < penalties->block_count; source++) {
        for (int64_t copy = 0; copy < penalties->blocks[source].copies; copy++) {
            int64_t place = place_of(layout, &penalties->blocks[source], copy);
            if (place < gn_local_count(shape)) {
                int64_t b = shape->blocks[place];
                layout->pieces[layout->piece_starts[b]++] =
                    (gn_penalty_piece){source, (int32_t)place - shape->block_starts[b]};
            }
        }
    }
    gn_rewind_starts(layout->piece_starts, shape->block_count);
    for (int64_t b = 0; b < shape->block_count; b++) {
        int64_t rows = 0;
        for (int64_t i = layout->piece_starts[b]; i < layout->piece_starts[b + 1]; i++) {
            rows += penalties->blocks[layout->pieces[i].source].root.cols;
        }
        layout->most_penalty_rows = gn_max(layout->most_penalty_rows, rows);
    }
}

gamnum_status gn_divide_penalties(gn_arrow_layout *layout) {
    const gn_penalties *penalties = layout->penalties;
    int64_t pieces = 0;
    int64_t shared_blocks = 0;
    int64_t shared_rows = 0;
    for (int64_t source = 0; source < penalties->block_count; source++) {
        const gn_penalty_block *block = &penalties->blocks[source];
        for (int64_t copy = 0; copy < block->copies; copy++) {
            bool local = place_of(layout, block, copy) < gn_local_count(&layout->shape);
            pieces += local;
            shared_blocks += !local && !follows_last(layout, block, copy);
            shared_rows += local ? 0 : block->root.cols;
        }
    }
    gn_penalties *shared = &layout->shared_penalties;
    *shared = (gn_penalties){.p = layout->shape.q, .count = penalties->count, .sp = penalties->sp};
    layout->penalty_memory = GN_WORKSPACE(
        GN_ARRAY(layout->pieces, pieces),
        GN_ARRAY(layout->piece_starts, layout->shape.block_count + 1),
        GN_ARRAY(layout->local_penalties, penalties->count),
        GN_ARRAY(shared->blocks, shared_blocks), GN_ARRAY(layout->shared_rows, shared_rows));
    if (!layout->penalty_memory) {
        return gn_no_memory(layout->design->context);
    }
    count_pieces(layout);
    list_pieces(layout);
    return GAMNUM_OK;
}
