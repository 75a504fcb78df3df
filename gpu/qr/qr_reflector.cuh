// Making and storing Householder reflectors. For a column x from its diagonal entry alpha down, as
// in LAPACK's larfg,
//
//     beta = -sign(alpha) |x|,  v = (x - beta e1) / (alpha - beta),  tau = 1 - alpha / beta
//
// and each later column a becomes a - tau v v'a.
#pragma once

#include "gpu/qr/qr_arguments.h"
#include "gpu/runtime/kernel.cuh"

// The numbers of larfg for a column with that diagonal entry and sum of squares. They lie on every
// step's critical path, so the root and the reciprocal are refined side by side, each by one
// third-order step.
template <typename T> struct Householder {
    T beta, tau, inverse; // v is the column times `inverse`

    __device__ Householder(T alpha, T squares) {
        const T rough = gn_estimate_rsqrt(squares);
        const T rough_inverse = gn_estimate_reciprocal(fabs(alpha) + squares * rough);
        const T miss = 1 - squares * rough * rough;
        const T over_norm = rough + rough * miss * (T(0.5) + T(0.375) * miss);
        T norm = squares * over_norm;
        norm += fma(-norm, norm, squares) * (T(0.5) * rough);
        const T gap = fabs(alpha) + norm;
        const T inverse_miss = 1 - gap * rough_inverse;
        beta = -copysign(norm, alpha);
        tau = 1 + fabs(alpha) * over_norm;
        inverse = copysign(
            rough_inverse + rough_inverse * (inverse_miss + inverse_miss * inverse_miss), alpha);
    }
};

// The bits of a magnitude that hold its exponent. They sort as the magnitudes do, with NaN last.
__device__ inline int magnitude_bits(float value) { return __float_as_int(value) & INT32_MAX; }
__device__ inline int magnitude_bits(double value) { return __double2hiint(value) & INT32_MAX; }

// Scaling a column by a power of two changes neither the reflectors nor any rounding. With every
// column's largest entry near 2^top, products of whole columns stay in range, so x'a can be taken
// before |x| is known. Where so little is left of a column that its squares are below `tiny`,
// that part is multiplied by `grow` and the step starts again.
template <typename T> struct ColumnScale {
    static constexpr bool wide = sizeof(T) == 8;
    static constexpr int shift = wide ? 20 : 23, bias = wide ? 1023 : 127, top = wide ? 480 : 56;
    static constexpr T tiny = wide ? T(0x1p-960) : T(0x1p-100);
    static constexpr T grow = wide ? T(0x1p600) : T(0x1p100);

    T forth, back;

    __device__ explicit ColumnScale(int largest_bits) {
        const int exponent = min(top + bias - (largest_bits >> shift), bias - 1);
        forth = power_of_two(exponent);
        back = power_of_two(-exponent);
    }

    __device__ static bool is_finite(int bits) { return bits >> shift <= 2 * bias; }

    __device__ static T power_of_two(int exponent) {
        const int bits = (exponent + bias) << shift;
        return wide ? T(__hiloint2double(bits, 0)) : T(__int_as_float(bits));
    }

    // `below` is the sum of a scaled column's squares below the diagonal.
    __device__ static bool is_tiny(T alpha, T below) { return below + alpha * alpha < tiny; }

    __device__ static Householder<T> reflector(T alpha, T below) {
        Householder<T> scalars(alpha, below + alpha * alpha);
        if (below == 0) {
            scalars.beta = alpha;
            scalars.tau = scalars.inverse = 0;
        }
        return scalars;
    }
};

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
