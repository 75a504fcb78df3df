/* The vector type of one build, and the few operations that C's operators do not give. */
#ifndef GN_CPU_SIMD_VECTOR_H
#define GN_CPU_SIMD_VECTOR_H

#include "base/system/vector_stack.h"

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if VECTOR_BYTES == 64
#define LEVEL_NAME "AVX-512"
#define X86(name) WITH_TYPE(_mm512_##name)
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,avx512vl,fma"))),             \
                             apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq,avx512vl,fma")
#endif
#elif VECTOR_BYTES == 32
#define LEVEL_NAME "AVX2"
#define X86(name) WITH_TYPE(_mm256_##name)
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC target("avx2,fma")
#endif
#elif defined(__aarch64__)
#define LEVEL_NAME "NEON"
#else
#define LEVEL_NAME "baseline"
#define X86(name) WITH_TYPE(_mm_##name)
#endif

#if REAL_BYTES == 8
typedef double real;
typedef int64_t real_bits;
#define SMALLEST_NORMAL DBL_MIN
#define WITH_TYPE(name) name##_pd
#define NEON(name) name##_f64
#else
typedef float real;
typedef int32_t real_bits;
#define SMALLEST_NORMAL FLT_MIN
#define WITH_TYPE(name) name##_ps
#define NEON(name) name##_f32
#endif

#define LANES (VECTOR_BYTES / REAL_BYTES)
#define ALL_LANES ((1U << LANES) - 1)
#define REGISTERS (VECTOR_BYTES == 64 ? 32 : 16)

/* For code that must see its constant arguments, and loops whose arrays must stay in registers. */
#define INLINE static inline __attribute__((always_inline, unused))
#define UNROLLED _Pragma("GCC unroll 16")
#define ROLLED _Pragma("GCC unroll 1")

/* For code that is only faster for a copy with each constant argument. A sanitizer would take long
 * to compile those copies, and learn nothing more from them. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SPECIALIZED static __attribute__((noinline))
#define SPECIALIZED_FORMULA static inline
#else
#define SPECIALIZED INLINE
#define SPECIALIZED_FORMULA INLINE
#endif

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits vec_bits __attribute__((vector_size(VECTOR_BYTES)));
typedef real unaligned_vec __attribute__((vector_size(VECTOR_BYTES), aligned(REAL_BYTES)));

#define FOUR_LANES(F, x, first) F(x, first), F(x, (first) + 1), F(x, (first) + 2), F(x, (first) + 3)
#if LANES == 2
#define EACH_LANE(F, x) F(x, 0), F(x, 1)
#elif LANES == 4
#define EACH_LANE(F, x) FOUR_LANES(F, x, 0)
#elif LANES == 8
#define EACH_LANE(F, x) FOUR_LANES(F, x, 0), FOUR_LANES(F, x, 4)
#else
#define EACH_LANE(F, x)                                                                            \
    FOUR_LANES(F, x, 0), FOUR_LANES(F, x, 4), FOUR_LANES(F, x, 8), FOUR_LANES(F, x, 12)
#endif
#define THE_VALUE(x, lane) (x)
#define THE_LANE(x, lane) (lane)

INLINE vec splat(real x) { return (vec){EACH_LANE(THE_VALUE, x)}; }
INLINE vec_bits lane_numbers(void) { return (vec_bits){EACH_LANE(THE_LANE, 0)}; }
INLINE vec load(const real *from) { return *(const unaligned_vec *)from; }
INLINE void store(real *to, vec v) { *(unaligned_vec *)to = v; }

/* `where` is the result of a comparison. */
INLINE vec choose(vec_bits where, vec yes, vec no) {
    return (vec)((where & (vec_bits)yes) | (~where & (vec_bits)no));
}

INLINE vec_bits lanes_from(int64_t first) { return lane_numbers() >= (real_bits)first; }
INLINE vec zero_before(vec v, int64_t first) { return (vec)((vec_bits)v & lanes_from(first)); }

/* c + a b and c - a b. ISO C mode fuses nothing unasked. */
INLINE vec add_product(vec c, vec a, vec b) {
#if VECTOR_BYTES > 16
    return X86(fmadd)(a, b, c);
#elif defined(__aarch64__)
    return NEON(vfmaq)(c, a, b);
#else
    return c + a * b;
#endif
}

INLINE vec subtract_product(vec c, vec a, vec b) {
#if VECTOR_BYTES > 16
    return X86(fnmadd)(a, b, c);
#elif defined(__aarch64__)
    return NEON(vfmsq)(c, a, b);
#else
    return c - a * b;
#endif
}

INLINE vec square_root(vec v) {
#ifdef __x86_64__
    return X86(sqrt)(v);
#elif defined(__aarch64__)
    return NEON(vsqrtq)(v);
#else
    for (int lane = 0; lane < LANES; lane++) {
        v[lane] = (real)sqrt(v[lane]);
    }
    return v;
#endif
}

/* A taint starts as zero, and turns NaN in each lane where it meets a value that is not finite. */
INLINE vec tainted(vec taint, vec v) { return add_product(taint, v, splat(0)); }

/* A bit for each lane that is still zero. */
INLINE unsigned clean_lanes(vec taint) {
#if VECTOR_BYTES == 64 && REAL_BYTES == 8
    return _mm512_cmp_pd_mask(taint, taint, _CMP_ORD_Q);
#elif VECTOR_BYTES == 64
    return _mm512_cmp_ps_mask(taint, taint, _CMP_ORD_Q);
#elif defined(__x86_64__)
    return (unsigned)X86(movemask)((vec)(taint == 0));
#else
    unsigned clean = 0;
    for (int lane = 0; lane < LANES; lane++) {
        clean |= (unsigned)(taint[lane] == 0) << lane;
    }
    return clean;
#endif
}

#if LANES == 16
typedef uint16_t lane_mask;
#else
typedef uint8_t lane_mask;
#endif

/* The first `count` elements, at least one, `stride` apart; the other lanes are zero. No memory
 * past them is touched. */
INLINE vec load_some(const real *from, int64_t stride, int64_t count) {
    if (stride == 1 && count >= LANES) {
        return load(from);
    }
#if VECTOR_BYTES == 64
    if (stride == 1) {
        return X86(maskz_loadu)((lane_mask)((1U << count) - 1), from);
    }
#elif VECTOR_BYTES == 32
    if (stride == 1) {
        return X86(maskload)(from, (__m256i)~lanes_from(count));
    }
#endif
#define ELEMENT(x, lane) (lane) < count ? from[(lane)*stride] : 0
    return (vec){EACH_LANE(ELEMENT, 0)};
#undef ELEMENT
}

INLINE void store_some(real *to, int64_t stride, int64_t count, vec v) {
    if (stride == 1 && count >= LANES) {
        store(to, v);
        return;
    }
#if VECTOR_BYTES == 64
    if (stride == 1) {
        X86(mask_storeu)(to, (lane_mask)((1U << count) - 1), v);
        return;
    }
#endif
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        if (lane < count) {
            to[lane * stride] = v[lane];
        }
    }
}

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vec_bits){__VA_ARGS__})
#endif
#define FIRST_BLOCKS(size, lane) ((lane) & (size) ? LANES + (lane) - (size) : (lane))
#define SECOND_BLOCKS(size, lane) ((lane) & (size) ? LANES + (lane) : (lane) + (size))
#define SWAP_BLOCKS(v, size)                                                                       \
    UNROLLED for (int pair = 0; pair < LANES / 2; pair++) {                                        \
        int at = pair / (size)*2 * (size) + pair % (size);                                         \
        vec first = SHUFFLE((v)[at], (v)[at + (size)], EACH_LANE(FIRST_BLOCKS, size));             \
        (v)[at + (size)] = SHUFFLE((v)[at], (v)[at + (size)], EACH_LANE(SECOND_BLOCKS, size));     \
        (v)[at] = first;                                                                           \
    }

/* Swaps the off-diagonal blocks at every scale. */
INLINE void transpose(vec v[LANES]) {
    SWAP_BLOCKS(v, 1)
#if LANES > 2
    SWAP_BLOCKS(v, 2)
#endif
#if LANES > 4
    SWAP_BLOCKS(v, 4)
#endif
#if LANES > 8
    SWAP_BLOCKS(v, 8)
#endif
}

#endif
