// One response's normal equations H step = gradient, solved by a whole block in shared or global
// memory. H = L L' by left-looking Cholesky on panels of four columns, in place in a packed
// lower triangle.
#pragma once

#include "gpu/many/many_arguments.h"
#include "gpu/runtime/kernel.cuh"

// Element (i, j) of a packed lower triangle is at packed_column(p, j) + i.
__device__ inline int packed_column(int p, int j) { return j * p - j * (j + 1) / 2; }

// Calls visit(i) for this thread's rows among `first` to p - 1.
template <typename Visit> __device__ inline void for_rows(int first, int p, Visit visit) {
#pragma unroll 1
    for (int i = first + threadIdx.x; i < p; i += blockDim.x) {
        visit(i);
    }
}

// Every thread gets the sum, added in a fixed order. It is also a barrier.
__device__ inline double block_sum(double value) {
    __shared__ double of_warp[GN_MANY_MOST_STEP_THREADS / 32];
    value = gn_warp_sum(value);
    __syncthreads();
    if (threadIdx.x % 32 == 0) {
        of_warp[threadIdx.x / 32] = value;
    }
    __syncthreads();
    double sum = 0;
#pragma unroll 1
    for (int warp = 0; warp < static_cast<int>(blockDim.x) / 32; warp++) {
        sum += of_warp[warp];
    }
    return sum;
}

constexpr int panel = 4;

// A panel's diagonal block, padded as the identity would be. Every thread keeps its own copy.
struct diagonal_block {
    double at[panel][panel];
    double roots[panel];

    __device__ void forward(double (&row)[panel], int length = panel) const {
#pragma unroll
        for (int j = 0; j < length; j++) {
#pragma unroll
            for (int k = 0; k < j; k++) {
                row[j] -= row[k] * at[j][k];
            }
            row[j] *= roots[j];
        }
    }

    __device__ void backward(double (&row)[panel]) const {
#pragma unroll
        for (int j = panel - 1; j >= 0; j--) {
#pragma unroll
            for (int k = j + 1; k < panel; k++) {
                row[j] -= row[k] * at[k][j];
            }
            row[j] *= roots[j];
        }
    }

    __device__ bool factor() {
        bool positive = true;
#pragma unroll
        for (int i = 0; i < panel; i++) {
            forward(at[i], i);
#pragma unroll
            for (int k = 0; k < i; k++) {
                at[i][i] -= at[i][k] * at[i][k];
            }
            positive &= at[i][i] > 0;
            roots[i] = rsqrt(at[i][i]);
        }
        return positive;
    }
};

// The whole block calls each method, and is synchronized before and after it.
struct packed_system {
    int p;
    double *gradient, *diagonal, *spare;
    double *roots; // the reciprocals of the factor's diagonal
    double *triangle;

    __device__ packed_system(double *memory, int order)
        : p(order), gradient(memory + GN_SYSTEM_GRADIENT * p),
          diagonal(memory + GN_SYSTEM_DIAGONAL * p), spare(memory + GN_SYSTEM_SPARE * p),
          roots(memory + GN_SYSTEM_ROOTS * p), triangle(memory + GN_SYSTEM_VECTORS * p) {}

    __device__ double *column(int j) const { return triangle + packed_column(p, j); }

    // Updates the panel that starts at column `first` by the columns before it.
    __device__ void update_panel(int first) const {
        for_rows(first, p, [&](int i) {
            double sums[panel] = {};
            const double *earlier = triangle;
#pragma unroll 4
            for (int k = 0; k < first; k++) {
#pragma unroll
                for (int j = 0; j < panel; j++) {
                    if (first + j < p) {
                        sums[j] += earlier[i] * earlier[first + j];
                    }
                }
                earlier += p - 1 - k;
            }
#pragma unroll
            for (int j = 0; j < panel; j++) {
                if (first + j <= i) {
                    column(first + j)[i] -= sums[j];
                }
            }
        });
        __syncthreads();
    }

    // Also gives the panel's part of `spare`.
    __device__ diagonal_block diagonal_block_at(int first, double (&rhs)[panel]) const {
        diagonal_block block;
#pragma unroll
        for (int i = 0; i < panel; i++) {
            const bool inside = first + i < p;
            rhs[i] = inside ? spare[first + i] : 0;
#pragma unroll
            for (int j = 0; j <= i; j++) {
                block.at[i][j] = inside ? column(first + j)[first + i] : i == j;
            }
        }
        return block;
    }

    // Calls store(i) in one thread for each of a panel's rows, once all have read the old values.
    template <typename Store> __device__ void close_panel(int first, Store store) const {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < panel; i++) {
            if (threadIdx.x == 0 && first + i < p) {
                store(i);
            }
        }
    }

    // Leaves L below the diagonal, and replaces `spare` by L^-1 spare. False if there is no L.
    __device__ bool factor() const {
        for (int first = 0; first < p; first += panel) {
            update_panel(first);
            double rhs[panel];
            diagonal_block block = diagonal_block_at(first, rhs);
            if (!block.factor()) {
                return false;
            }
            block.forward(rhs);
            for_rows(first + panel, p, [&](int i) {
                double row[panel];
#pragma unroll
                for (int j = 0; j < panel; j++) {
                    row[j] = column(first + j)[i];
                }
                block.forward(row);
                double rest = spare[i];
#pragma unroll
                for (int j = 0; j < panel; j++) {
                    column(first + j)[i] = row[j];
                    rest -= row[j] * rhs[j];
                }
                spare[i] = rest;
            });
            close_panel(first, [&](int i) {
                spare[first + i] = rhs[i];
                roots[first + i] = block.roots[i];
#pragma unroll
                for (int j = 0; j < i; j++) {
                    column(first + j)[first + i] = block.at[i][j];
                }
            });
        }
        __syncthreads();
        return true;
    }

    // Replaces `spare` by L'^-1 spare.
    __device__ void solve_backward() const {
        for (int first = (p - 1) / panel * panel; first >= 0; first -= panel) {
            double rhs[panel];
            diagonal_block block = diagonal_block_at(first, rhs);
#pragma unroll
            for (int i = 0; i < panel; i++) {
                block.roots[i] = first + i < p ? roots[first + i] : 1;
            }
            block.backward(rhs);
            for_rows(0, first, [&](int j) {
                double rest = spare[j];
#pragma unroll
                for (int i = 0; i < panel; i++) {
                    rest -= first + i < p ? column(j)[first + i] * rhs[i] : 0;
                }
                spare[j] = rest;
            });
            close_panel(first, [&](int i) { spare[first + i] = rhs[i]; });
        }
        __syncthreads();
    }

    // Replaces the factor by its inverse.
    __device__ void invert_factor() const {
        for (int j = p - 1; j >= 0; j--) {
            double *own = column(j);
            for_rows(j + 1, p, [&](int i) { spare[i] = own[i]; });
            __syncthreads();
            for_rows(j, p, [&](int i) {
                double value = i == j;
                const double *later = own;
#pragma unroll 4
                for (int k = j + 1; k <= i; k++) {
                    later += p - k;
                    value -= later[i] * spare[k];
                }
                own[i] = value * roots[j];
            });
            __syncthreads();
        }
    }

    // H^-1(i, j) for i >= j, from the inverted factor. Any thread may ask at any time.
    __device__ double inverse_at(int i, int j) const {
        const double *left = column(i);
        const double *right = column(j);
        double sum = 0;
#pragma unroll 4
        for (int k = p - 1; k >= i; k--) {
            sum += left[k] * right[k];
        }
        return sum;
    }
};
