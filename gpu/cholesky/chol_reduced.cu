// Scaling a matrix into the range of a short format, and refining a solution from its factor.
#include "gpu/cholesky/chol_item.cuh"
#include "gpu/cholesky/chol_reduced_arguments.h"

constexpr int warps = GN_REDUCED_THREADS / 32;

// Powers of two that bring the diagonal near 2^28, and so the factor to just below FP16's largest
// number. They round nothing.
template <typename T> __device__ void choose_scales(const gn_scale_arguments &args) {
    const int64_t i = int64_t{blockIdx.x} * GN_REDUCED_THREADS + threadIdx.x;
    if (i < args.from.rows) {
        const double diagonal = gn_element<T>(args.from, i, i, blockIdx.y);
        gn_element<double>(args.scales, i, 0, blockIdx.y) =
            diagonal > 0 ? ldexp(1.0, 14 - (ilogb(diagonal) >> 1)) : 1;
    }
}

// A block takes a column of the lower triangle.
template <typename T> __device__ void scale_triangle(const gn_scale_arguments &args) {
    constexpr int depth = 4;
    const gn_matrix<T> from(args.from, blockIdx.y);
    const gn_matrix<float> to(args.to, blockIdx.y);
    const gn_matrix<double> scales(args.scales, blockIdx.y);
    const int64_t n = args.from.rows;
    const int64_t col = blockIdx.x;
    const double col_scale = scales(col, 0);
    for (int64_t first = col / 32 * 32 + threadIdx.x; first < n;
         first += depth * GN_REDUCED_THREADS) {
        double values[depth];
        double row_scales[depth];
#pragma unroll
        for (int step = 0; step < depth; step++) {
            const int64_t row = first + step * GN_REDUCED_THREADS;
            values[step] = row < n ? from(row, col) : 0;
            row_scales[step] = row < n ? scales(row, 0) : 1;
        }
#pragma unroll
        for (int step = 0; step < depth; step++) {
            const int64_t row = first + step * GN_REDUCED_THREADS;
            if (row < n) {
                to(row, col) =
                    static_cast<float>(args.undo ? values[step] / row_scales[step]
                                                 : values[step] * row_scales[step] * col_scale);
            }
        }
    }
}

GN_KERNEL(chol_scales_f32, gn_scale_arguments, GN_REDUCED_THREADS, 4) {
    choose_scales<float>(args);
}
GN_KERNEL(chol_scales_f64, gn_scale_arguments, GN_REDUCED_THREADS, 4) {
    choose_scales<double>(args);
}
GN_KERNEL(chol_scale_f32, gn_scale_arguments, GN_REDUCED_THREADS, 4) {
    scale_triangle<float>(args);
}
GN_KERNEL(chol_scale_f64, gn_scale_arguments, GN_REDUCED_THREADS, 4) {
    scale_triangle<double>(args);
}

// Part of one element of A x, and of |A| |x|.
struct Product {
    double sum, size;

    __device__ void add(double a, double x) {
        sum += a * x;
        size += fabs(a) * fabs(x);
    }
};

// b - A x for a band of rows, from the lower triangle, and the largest |b - A x| / (|A| |x| + |b|).
GN_KERNEL(chol_residual, gn_refine_arguments, GN_REDUCED_THREADS, 4) {
    constexpr int cols_per_warp = GN_RESIDUAL_ROWS / warps;
    const int64_t item = blockIdx.y;
    const int64_t rhs = blockIdx.z;
    const int lane = static_cast<int>(threadIdx.x % 32);
    const int warp = static_cast<int>(threadIdx.x / 32);
    const int n = static_cast<int>(args.a.rows);
    const int top = static_cast<int>(blockIdx.x) * GN_RESIDUAL_ROWS;
    const int row = top + lane;
    const gn_matrix<double> a(args.a, item);
    const double *x = &gn_element<double>(args.x, 0, rhs, item);
    Product *parts = gn_shared<Product>(); // a row of them for each warp, and one for the mirror

    Product left = {};
    const int last = row < n ? row : -1;
#pragma unroll 8
    for (int col = warp; col <= last; col += warps) {
        left.add(a(row, col), x[col]);
    }
    parts[threadIdx.x] = left;

    Product mirrored[cols_per_warp] = {};
    const int first_col = top + warp * cols_per_warp;
#pragma unroll 4
    for (int i = row; i < n; i += 32) {
#pragma unroll
        for (int k = 0; k < cols_per_warp; k++) {
            mirrored[k].add(i > first_col + k ? a(i, first_col + k) : 0, x[i]);
        }
    }
#pragma unroll
    for (int k = 0; k < cols_per_warp; k++) {
        const Product total = {gn_warp_sum(mirrored[k].sum), gn_warp_sum(mirrored[k].size)};
        if (lane == 0) {
            parts[GN_REDUCED_THREADS + warp * cols_per_warp + k] = total;
        }
    }
    __syncthreads();

    if (warp == 0 && row < n) {
        const double b = gn_element<double>(args.b, row, rhs, item);
        double residual = b;
        double size = fabs(b);
        for (int part = lane; part < GN_REDUCED_THREADS + GN_RESIDUAL_ROWS; part += 32) {
            residual -= parts[part].sum;
            size += parts[part].size;
        }
        gn_element<double>(args.residual, row, rhs, item) = residual;
        // A row with |A| |x| + |b| = 0 would pass even if A were indefinite, so it fails.
        const double error = size > 0 && isfinite(size) ? fabs(residual) / size : INFINITY;
        atomicMax(args.worst_error, static_cast<unsigned long long>(__double_as_longlong(error)));
    }
}

// step = D residual / size, with a size that brings it into the range of floats.
GN_KERNEL(chol_narrow, gn_refine_arguments, GN_REDUCED_THREADS, 4) {
    const double *scales = &gn_element<double>(args.scales, 0, 0, blockIdx.y);
    const double *residual = &gn_element<double>(args.residual, 0, blockIdx.z, blockIdx.y);
    float *step = &gn_element<float>(args.step, 0, blockIdx.z, blockIdx.y);
    double *sums = gn_shared<double>();
    double sum = 0;
#pragma unroll 8
    for (int64_t i = threadIdx.x; i < args.a.rows; i += GN_REDUCED_THREADS) {
        sum += fabs(scales[i] * residual[i]);
    }
    sums[threadIdx.x] = sum;
    __syncthreads();
    double size = 0;
    for (int i = 0; i < GN_REDUCED_THREADS; i++) {
        size += sums[i];
    }
    const double factor = size > 0 ? 1 / size : 0;
#pragma unroll 8
    for (int64_t i = threadIdx.x; i < args.a.rows; i += GN_REDUCED_THREADS) {
        step[i] = static_cast<float>(scales[i] * residual[i] * factor);
    }
    if (threadIdx.x == 0) {
        gn_element<double>(args.sizes, 0, blockIdx.z, blockIdx.y) = size;
    }
}

// x += size D step
GN_KERNEL(chol_correct, gn_refine_arguments, GN_REDUCED_THREADS, 4) {
    const int64_t i = int64_t{blockIdx.x} * GN_REDUCED_THREADS + threadIdx.x;
    if (i < args.a.rows) {
        gn_element<double>(args.x, i, blockIdx.z, blockIdx.y) +=
            gn_element<double>(args.sizes, 0, blockIdx.z, blockIdx.y) *
            gn_element<float>(args.step, i, blockIdx.z, blockIdx.y) *
            gn_element<double>(args.scales, i, 0, blockIdx.y);
    }
}
