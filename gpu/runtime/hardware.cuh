// Kernel entry points and all inline PTX, with what differs between cards. Before sm_80 there are
// no asynchronous copies, and no tensor cores for FP64 or TF32, so plain code stands in for them.
#pragma once

// A kernel may ask for no more blocks than a multiprocessor of this card can hold.
constexpr int gn_resident_blocks(int threads, int wanted) {
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ / 100 == 10
    const int most = 2048 / threads < 32 ? 2048 / threads : 32;
#else
    const int most = 1024 / threads < 16 ? 1024 / threads : 16;
#endif
    return wanted < most ? wanted : most;
}

// Declares a kernel whose one parameter is `args`.
#define GN_KERNEL(name, Arguments, max_threads, min_blocks)                                        \
    extern "C" __global__ void __launch_bounds__(max_threads,                                      \
                                                 gn_resident_blocks(max_threads, min_blocks))      \
        name(const __grid_constant__ Arguments args)

// The block's dynamic shared memory.
template <typename T> __device__ inline T *gn_shared() {
    extern __shared__ __align__(16) unsigned char shared_bytes[];
    return reinterpret_cast<T *>(shared_bytes);
}

// A barrier for the whole block that its warps may reach at different places in the code.
__device__ inline void gn_sync_block_from_any_branch() {
    asm volatile("barrier.sync 0;" ::: "memory");
}

template <typename T> struct gn_two { T first, second; };

// The product below without tensor cores. Kernels unroll hundreds, so inlined it would take the
// compiler many minutes.
template <typename T> __device__ __noinline__ gn_two<T> gn_shuffled_product(gn_two<T> c, T a, T b) {
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
#pragma unroll
    for (int k = 0; k < 4; k++) {
        const T left = __shfl_sync(~0U, a, k, 4);
        c.first = fma(left, __shfl_sync(~0U, b, lane % 4 * 8 + k), c.first);
        c.second = fma(left, __shfl_sync(~0U, b, lane % 4 * 8 + 4 + k), c.second);
    }
    return c;
}

template <typename T> __device__ inline void gn_multiply_by_shuffles(T &c0, T &c1, T a, T b) {
    const gn_two<T> c = gn_shuffled_product<T>({c0, c1}, a, b);
    c0 = c.first;
    c1 = c.second;
}

// C (8 x 8) += A (8 x 4) B (4 x 8) on the FP64 tensor cores. With g = lane / 4 and t = lane % 4, a
// lane holds A(g, t), B(t, g), and C(g, 2t) and C(g, 2t + 1). On sm_90 it runs at half rate.
__device__ inline void gn_mma_8x8x4(double &c0, double &c1, double a, double b) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(c0), "+d"(c1)
        : "d"(a), "d"(b));
#else
    gn_multiply_by_shuffles(c0, c1, a, b);
#endif
}

// The same for 16 rows, at full rate: a_low, c[2] and c[3] are row g + 8.
__device__ inline void gn_mma_16x8x4(double (&c)[4], double a_top, double a_low, double b) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(a_top), "d"(a_low), "d"(b));
#else
    gn_mma_8x8x4(c[0], c[1], a_top, b);
    gn_mma_8x8x4(c[2], c[3], a_low, b);
#endif
}

#if __CUDA_ARCH__ >= 800
// Starts a copy of 4, 8 or 16 aligned bytes into shared memory. Only the first `valid_bytes` are
// read; the rest become zero.
template <int bytes>
__device__ inline void gn_copy_async(void *shared, const void *global, int valid_bytes = bytes) {
    auto target = static_cast<unsigned>(__cvta_generic_to_shared(shared));
    if constexpr (bytes == 16) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(global),
                     "r"(valid_bytes)
                     : "memory");
    } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(target), "l"(global),
                     "n"(bytes), "r"(valid_bytes)
                     : "memory");
    }
}

// The same under a condition, with no branch to break up the code around it.
template <int bytes>
__device__ inline void gn_copy_async_if(bool wanted, void *shared, const void *global) {
    auto target = static_cast<unsigned>(__cvta_generic_to_shared(shared));
    if constexpr (bytes == 16) {
        asm volatile("{.reg .pred p; setp.ne.b32 p, %2, 0;"
                     "@p cp.async.cg.shared.global [%0], [%1], 16;}" ::"r"(target),
                     "l"(global), "r"(int{wanted})
                     : "memory");
    } else {
        asm volatile("{.reg .pred p; setp.ne.b32 p, %2, 0;"
                     "@p cp.async.ca.shared.global [%0], [%1], %3;}" ::"r"(target),
                     "l"(global), "r"(int{wanted}), "n"(bytes)
                     : "memory");
    }
}

__device__ inline void gn_commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most `pending` of this thread's committed groups are still in flight.
template <int pending> __device__ inline void gn_wait_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
}
#else
template <int bytes>
__device__ inline void gn_copy_async(void *shared, const void *global, int valid_bytes = bytes) {
#pragma unroll
    for (int word = 0; word < bytes / 4; word++) {
        static_cast<unsigned *>(shared)[word] =
            4 * word < valid_bytes ? static_cast<const unsigned *>(global)[word] : 0;
    }
    asm volatile("" ::: "memory"); // the words are read back under another type
}

template <int bytes>
__device__ inline void gn_copy_async_if(bool wanted, void *shared, const void *global) {
    if (wanted) {
        gn_copy_async<bytes>(shared, global);
    }
}

__device__ inline void gn_commit_copies() {}
template <int pending> __device__ inline void gn_wait_copies() {}
#endif

// The nearest FP16 number.
__device__ inline unsigned short gn_half_bits(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

// C (16 x 8) += A B on the tensor cores, where A is 8 words wide and a word is one TF32 number or
// two FP16 numbers. A lane holds the words A(g, t), A(g + 8, t), A(g, t + 4), A(g + 8, t + 4),
// B(t, g) and B(t + 4, g), and C as in gn_mma_16x8x4.
__device__ inline void gn_mma_tf32(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
        "{%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#else
    const auto number = [](unsigned word) { return __uint_as_float(word & 0xffffe000U); };
#pragma unroll
    for (int word = 0; word < 4; word++) {
        gn_multiply_by_shuffles(c[word % 2 * 2], c[word % 2 * 2 + 1], number(a[word]),
                                number(b[word / 2]));
    }
#endif
}

__device__ inline void gn_mma_fp16(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
        "{%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#else
#pragma unroll
    for (int half = 0; half < 2; half++) {
        asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
            "{%0,%1,%2,%3};"
            : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
            : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(b[half]));
    }
#endif
}

// A word of the two nearest FP16 numbers.
__device__ inline unsigned gn_half_pair(float first, float second) {
#if __CUDA_ARCH__ >= 800
    unsigned word;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
    return word;
#else
    return gn_half_bits(first) | unsigned{gn_half_bits(second)} << 16;
#endif
}

// The special function unit's estimates for normal numbers, good to 20 bits or so.
__device__ inline float gn_estimate_rsqrt(float value) {
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

__device__ inline double gn_estimate_rsqrt(double value) {
    asm("rsqrt.approx.ftz.f64 %0, %0;" : "+d"(value));
    return value;
}

__device__ inline float gn_estimate_reciprocal(float value) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

__device__ inline double gn_estimate_reciprocal(double value) {
    asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(value));
    return value;
}

// Hides a value's history, so that the compiler keeps nothing that it derived from it before.
__device__ inline void gn_forget(int &value) { asm volatile("" : "+r"(value)); }

// Starts bringing an address's line into the L2 cache.
__device__ inline void gn_prefetch(const void *global) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}
