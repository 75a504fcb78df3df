#include "base/penalties.h"

void gn_penalties_add_to(const gn_penalties *penalties, double *total) {
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        double sp = penalties->sp[block->penalty];
        int64_t size = block->root.rows;
        for (int64_t copy = 0; copy < block->copies; copy++) {
            for (int64_t j = 0; j < size; j++) {
                const double *from = gn_at(block->square, 0, j, 0);
                double *to = total + gn_block_column(block, copy, j) * penalties->p;
                for (int64_t i = j; i < size; i++) {
                    to[gn_block_column(block, copy, i)] += sp * from[i];
                }
            }
        }
    }
}

int64_t gn_count_lines(const gn_penalties *penalties) {
    int64_t lines = 0;
    for (int64_t b = 0; b < penalties->block_count; b++) {
        lines += penalties->blocks[b].copies * penalties->blocks[b].root.rows;
    }
    return lines;
}

/* The block with the gaps between its columns closed, and its first at 0. */
static gn_penalty_block closed_up(gn_penalty_block block) {
    bool interleaved = block.copy_step < block.stride;
    block.first = 0;
    block.stride = interleaved ? block.copies : 1;
    block.copy_step = interleaved ? 1 : block.root.rows;
    return block;
}

void gn_list_lines(const gn_penalties *penalties, int64_t *columns, int64_t *first_lines) {
    first_lines[0] = 0;
    for (int64_t j = 0, b = 0, line = 0; j < penalties->count; first_lines[++j] = line) {
        for (; b < penalties->block_count && penalties->blocks[b].penalty == j; b++) {
            const gn_penalty_block *block = &penalties->blocks[b];
            const gn_penalty_block lines = closed_up(*block);
            for (int64_t copy = 0; copy < block->copies; copy++) {
                for (int64_t i = 0; i < block->root.rows; i++) {
                    columns[line + gn_block_column(&lines, copy, i)] =
                        gn_block_column(block, copy, i);
                }
            }
            line += block->copies * block->root.rows;
        }
    }
}

gamnum_view gn_columns_of_block(gamnum_view matrix, const gn_penalty_block *block) {
    gamnum_view columns = gn_block(matrix, 0, block->first, matrix.rows, block->root.rows);
    columns.count = block->copies;
    columns.item_stride = matrix.col_stride * block->copy_step;
    columns.col_stride *= block->stride;
    return columns;
}

gamnum_view gn_lines_of_block(gamnum_view matrix, const gn_penalty_block *block) {
    const gn_penalty_block lines = closed_up(*block);
    return gn_columns_of_block(matrix, &lines);
}
