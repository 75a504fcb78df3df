/* The threads that share one response's small arithmetic: one on the CPU, and a warp on the GPU.
 *
 * All of them run the same code, each on its own copy of the scalars. They write to shared arrays
 * only inside GN_EACH, whose iterations must not read what another writes, nor leave the loop. The
 * team meets before and after each such loop, so loops of this kind do not nest. */
#ifndef GN_BASE_MANY_TEAM_H
#define GN_BASE_MANY_TEAM_H

#include "base/family/formula.h"

#include <stddef.h>

#ifdef __CUDACC__

#define GN_TEAM_STEP static __device__ __forceinline__
#define GN_TEAM_CALL static __device__ __noinline__
enum { GN_TEAM_SIZE = 32 };

GN_TEAM_STEP int gn_team_enter(void) {
    __syncwarp();
    return (int)(threadIdx.x % GN_TEAM_SIZE);
}

GN_TEAM_STEP bool gn_team_leave(void) {
    __syncwarp();
    return false;
}

/* Every thread gets the same bits. */
GN_TEAM_STEP double gn_team_sum(double value) {
    for (int distance = GN_TEAM_SIZE / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(~0U, value, distance);
    }
    return value;
}

/* Unrolling these short loops would triple the code, and the time to compile it. */
#define GN_EACH(i, count)                                                                          \
    GN_ROLLED for (int i = gn_team_enter(); i < (count) || gn_team_leave(); i += GN_TEAM_SIZE)

#else

#define GN_TEAM_STEP static inline
#define GN_TEAM_CALL static inline
enum { GN_TEAM_SIZE = 1 };

GN_TEAM_STEP double gn_team_sum(double value) { return value; }

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define GN_EACH(i, count) for (int i = 0; i < (count); i++)

#endif

/* For what one thread writes. */
#define GN_ONCE GN_EACH(gn_once, 1)

#endif
