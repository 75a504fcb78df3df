/* Penalties as both back ends read them. src/fit/penalty.h makes them. */
#ifndef GN_BASE_PENALTIES_H
#define GN_BASE_PENALTIES_H

#include "base/view.h"

/* Copy c has the columns first + c copy_step + j stride, and the rows of E from
 * first_row + c root.cols on. */
typedef struct gn_penalty_block {
    int64_t penalty, first;
    int64_t first_row;
    int64_t stride, copies, copy_step;
    gamnum_view root;   /* the block's size x its rank, packed: each column is a row of E */
    gamnum_view square; /* root root', packed, with both triangles */
} gn_penalty_block;

static inline int64_t gn_block_column(const gn_penalty_block *block, int64_t copy, int64_t j) {
    return block->first + copy * block->copy_step + j * block->stride;
}

static inline int64_t gn_block_row(const gn_penalty_block *block, int64_t copy, int64_t k) {
    return block->first_row + copy * block->root.cols + k;
}

/* One copy's rows of a matrix that has a row for each coefficient. */
static inline gamnum_view gn_rows_of_copy(gamnum_view matrix, const gn_penalty_block *block,
                                          int64_t copy) {
    matrix = gn_block(matrix, gn_block_column(block, copy, 0), 0, block->root.rows, matrix.cols);
    matrix.row_stride *= block->stride;
    return matrix;
}

/* The blocks, and the rows of E, are in the order of their penalties. */
typedef struct gn_penalties {
    int64_t p, count, block_count;
    int64_t rows; /* of E */
    gn_penalty_block *blocks;
    double *sp;          /* for each penalty; the roots are not multiplied by it */
    gamnum_view numbers; /* one column that holds every root and square, to go to a device */
    void *given_memory, *memory;
} gn_penalties;

/* Adds S to the lower triangle of a packed p x p matrix. */
void gn_penalties_add_to(const gn_penalties *penalties, double *total);

/* A line is a column that one penalty covers. They are counted block after block, and within a
 * block in the order of their columns. */
int64_t gn_count_lines(const gn_penalties *penalties);

/* Sets each line's column, and count + 1 entries for each penalty's first line. */
void gn_list_lines(const gn_penalties *penalties, int64_t *columns, int64_t *first_lines);

/* A block's columns of a column-major matrix, with an item for each copy: of one that has a column
 * for each coefficient, and of one that has a column for each line from the block's first on. */
gamnum_view gn_columns_of_block(gamnum_view matrix, const gn_penalty_block *block);
gamnum_view gn_lines_of_block(gamnum_view matrix, const gn_penalty_block *block);

#endif
