/* Arrow matrices. A factor's levels make a block-diagonal corner of the Hessian. With the columns
 * of those blocks first and the q shared columns last,
 *
 *   H = [ D  C' ]     D = diag(D(1), D(2), ...),
 *       [ C  A  ]     and a block's part of C has rows only for the shared columns that it meets.
 *
 * Every block meets the first `dense_count` of those, and then its own list of links. */
#ifndef GN_FIT_ARROW_SHAPE_H
#define GN_FIT_ARROW_SHAPE_H

#include "cpu/blas/lapack.h"
#include "src/design/design.h"

/* A column's place is its index in `columns`. */
typedef struct gn_arrow_shape {
    gamnum_context *context;
    int64_t p, q, dense_count, block_count;
    const int32_t *columns, *block_starts, *link_starts,
        *links; /* see gamnum_factored_covariance */

    /* From gn_shape_measure. */
    int32_t *places;                       /* p */
    int32_t *blocks;                       /* of each place before the shared ones */
    int64_t *square_starts, *cross_starts; /* block_count + 1 */
    int64_t most_order, most_met;
    void *memory; /* for free() */
} gn_arrow_shape;

gamnum_status gn_shape_measure(gn_arrow_shape *shape);

static inline int64_t gn_local_count(const gn_arrow_shape *shape) { return shape->p - shape->q; }

/* A symmetric matrix's entries where H may have them, with both triangles of each square. */
typedef struct gn_arrow_matrix {
    double *squares, *cross;
    gamnum_view shared;
    int64_t length; /* of all three, which lie together from `squares` on */
    void *memory;   /* for free() */
} gn_arrow_matrix;

/* Does nothing if the matrix has its memory already. */
gamnum_status gn_need_matrix(const gn_arrow_shape *shape, gn_arrow_matrix *matrix);

/* Sets p numbers, in the order of X's columns. */
void gn_arrow_diagonal(const gn_arrow_shape *shape, const gn_arrow_matrix *matrix,
                       double *diagonal);

/* A small column-major matrix. */
typedef struct gn_tile {
    double *at;
    int64_t rows, cols, stride;
} gn_tile;

static inline gn_tile gn_tile_part(gn_tile tile, int64_t row, int64_t col, int64_t rows,
                                   int64_t cols) {
    return (gn_tile){tile.at + row + col * tile.stride, rows, cols, tile.stride};
}

static inline double *gn_tile_column(gn_tile tile, int64_t col) {
    return tile.at + col * tile.stride;
}

static inline gamnum_view gn_tile_view(gn_tile tile) {
    return gn_block(gamnum_matrix(tile.at, tile.stride, tile.cols), 0, 0, tile.rows, tile.cols);
}

static inline gn_tile gn_tile_of(gamnum_view view) {
    return (gn_tile){view.data, view.rows, view.cols, view.col_stride};
}

typedef struct gn_arrow_block {
    int64_t index, first; /* the latter is its first place */
    int64_t order, met;   /* its own columns, and the shared ones that it meets */
    int64_t square_start, cross_start;
    const int32_t *columns, *links;
} gn_arrow_block;

static inline gn_arrow_block gn_block_at(const gn_arrow_shape *shape, int64_t index) {
    int64_t first = shape->block_starts[index];
    int64_t link = shape->link_starts[index];
    return (gn_arrow_block){index,
                            first,
                            shape->block_starts[index + 1] - first,
                            shape->dense_count + shape->link_starts[index + 1] - link,
                            shape->square_starts[index],
                            shape->cross_starts[index],
                            shape->columns + first,
                            shape->links + link};
}

/* Which shared column, of the q, is row i of the block's cross part. */
static inline int64_t gn_met_column(const gn_arrow_shape *shape, const gn_arrow_block *block,
                                    int64_t i) {
    return i < shape->dense_count ? i : block->links[i - shape->dense_count];
}

static inline gn_tile gn_square_of(const gn_arrow_matrix *matrix, const gn_arrow_block *block) {
    return (gn_tile){matrix->squares + block->square_start, block->order, block->order,
                     block->order};
}

static inline gn_tile gn_cross_of(const gn_arrow_matrix *matrix, const gn_arrow_block *block) {
    return (gn_tile){matrix->cross + block->cross_start, block->met, block->order, block->met};
}

#endif
