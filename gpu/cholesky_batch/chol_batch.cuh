// Finds an item of a batch that may be ragged.
#pragma once

#include "gpu/cholesky/chol_item.cuh"
#include "gpu/cholesky_batch/chol_batch_arguments.h"

__device__ inline int gn_ragged_order(const int64_t *starts, int64_t item) {
    return static_cast<int>(sqrt(static_cast<double>(starts[item + 1] - starts[item])));
}

__device__ inline int gn_order_of(const gn_factor_arguments &args, int64_t item) {
    return args.starts ? gn_ragged_order(args.starts, item) : static_cast<int>(args.a.rows);
}

// The item as the trailing part of a matrix with `pad` more rows and columns, which must not be
// touched. Padding at the front costs least, since the first columns have no update.
template <typename T>
__device__ inline gn_matrix<T> gn_padded_item(const gamnum_view &view, const int64_t *starts,
                                              int64_t item, int order, int pad) {
    gn_matrix<T> matrix(view, starts ? 0 : item);
    matrix.row_stride = 1;
    if (starts) {
        matrix.data += starts[item] - starts[0];
        matrix.col_stride = order;
    }
    matrix.data -= pad * (1 + matrix.col_stride);
    return matrix;
}
