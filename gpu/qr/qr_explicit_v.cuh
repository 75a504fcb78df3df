#pragma once

#include "gpu/qr/qr_arguments.h"
#include "gpu/runtime/kernel.cuh"

// Makes V explicit, or restores R, for one item. The caller is warp `warp` of `warps`.
template <typename T>
__device__ void make_v_explicit(const gn_qr_explicit_v &job, int64_t item, int warp, int warps) {
    for (int64_t col = job.first + warp; col < job.first + job.count; col += warps) {
        const int diagonal = static_cast<int>(col) % job.block_width;
        for (int row = static_cast<int>(threadIdx.x % 32); row <= diagonal; row += 32) {
            T &element = gn_element<T>(job.a, col - diagonal + row, col, item);
            if (job.restore) {
                element = gn_element<T>(job.saved_r, row, col, item);
                continue;
            }
            if (job.saved_r.data != nullptr) {
                gn_element<T>(job.saved_r, row, col, item) = element;
            }
            element = row == diagonal ? 1 : 0;
        }
    }
}
