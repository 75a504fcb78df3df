#include "src/fit/arrow/shape.h"

#include "base/workspace.h"

gamnum_status gn_shape_measure(gn_arrow_shape *shape) {
    int64_t count = shape->block_count;
    shape->memory = GN_WORKSPACE(
        GN_ARRAY(shape->places, shape->p), GN_ARRAY(shape->blocks, gn_local_count(shape)),
        GN_ARRAY(shape->square_starts, count + 1), GN_ARRAY(shape->cross_starts, count + 1));
    if (!shape->memory) {
        return gn_no_memory(shape->context);
    }
    for (int32_t place = 0; place < shape->p; place++) {
        shape->places[shape->columns[place]] = place;
    }
    shape->most_order = shape->most_met = 0;
    for (int32_t b = 0; b < count; b++) {
        gn_arrow_block block = gn_block_at(shape, b);
        shape->square_starts[b + 1] = block.square_start + block.order * block.order;
        shape->cross_starts[b + 1] = block.cross_start + block.met * block.order;
        shape->most_order = gn_max(shape->most_order, block.order);
        shape->most_met = gn_max(shape->most_met, block.met);
        for (int64_t j = 0; j < block.order; j++) {
            shape->blocks[block.first + j] = b;
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_need_matrix(const gn_arrow_shape *shape, gn_arrow_matrix *matrix) {
    if (matrix->memory) {
        return GAMNUM_OK;
    }
    int64_t squares = shape->square_starts[shape->block_count];
    int64_t cross = shape->cross_starts[shape->block_count];
    matrix->length = squares + cross + shape->q * shape->q;
    matrix->memory = GN_WORKSPACE(GN_ARRAY(matrix->squares, matrix->length));
    if (!matrix->memory) {
        return gn_no_memory(shape->context);
    }
    matrix->cross = matrix->squares + squares;
    matrix->shared = gamnum_matrix(matrix->cross + cross, shape->q, shape->q);
    return GAMNUM_OK;
}

void gn_arrow_diagonal(const gn_arrow_shape *shape, const gn_arrow_matrix *matrix,
                       double *diagonal) {
    for (int64_t b = 0; b < shape->block_count; b++) {
        gn_arrow_block block = gn_block_at(shape, b);
        for (int64_t j = 0; j < block.order; j++) {
            diagonal[block.columns[j]] = gn_tile_column(gn_square_of(matrix, &block), j)[j];
        }
    }
    for (int64_t j = 0; j < shape->q; j++) {
        diagonal[shape->columns[gn_local_count(shape) + j]] = gn_element(matrix->shared, j, j);
    }
}
