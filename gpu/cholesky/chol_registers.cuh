// Cholesky and substitution on an N x N lower triangle in one thread's registers.
#pragma once

#include "gpu/cholesky/chol_item.cuh"

template <typename T, int N> struct gn_triangle {
    T at[N][N];
    T reciprocal[N]; // of the factor's diagonal

    __device__ void factor(gn_item_status &status, int first_column) {
#pragma unroll
        for (int j = 0; j < N; j++) {
            status.see_pivot(at[j][j], first_column + j);
            reciprocal[j] = gn_rsqrt(at[j][j]);
#pragma unroll
            for (int i = j; i < N; i++) {
                at[i][j] *= reciprocal[j];
#pragma unroll
                for (int k = j + 1; k <= i; k++) {
                    at[i][k] -= at[i][j] * at[k][j];
                }
            }
        }
    }

    // x = L^-1 x
    __device__ void forward(T (&x)[N]) const {
#pragma unroll
        for (int j = 0; j < N; j++) {
            x[j] *= reciprocal[j];
#pragma unroll
            for (int i = j + 1; i < N; i++) {
                x[i] -= x[j] * at[i][j];
            }
        }
    }

    // x = L'^-1 x
    __device__ void backward(T (&x)[N]) const {
#pragma unroll
        for (int j = N - 1; j >= 0; j--) {
            x[j] *= reciprocal[j];
#pragma unroll
            for (int i = 0; i < j; i++) {
                x[i] -= x[j] * at[j][i];
            }
        }
    }
};
