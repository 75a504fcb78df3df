#include "base/system/vector_width.h"

#if !defined(__x86_64__)

int gn_widest_vector_bytes(void) { return 16; }

#elif defined(__APPLE__)

/* Not every toolchain there has the run-time support of __builtin_cpu_supports. */
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/sysctl.h>
#include <sys/types.h>

static bool has(const char *feature) {
    int present = 0;
    size_t bytes = sizeof present;
    return sysctlbyname(feature, &present, &bytes, NULL, 0) == 0 && present;
}

int gn_widest_vector_bytes(void) {
    static atomic_int known;
    if (known == 0) {
        bool avx2 = has("hw.optional.avx2_0") && has("hw.optional.fma");
        bool avx512 = has("hw.optional.avx512f") && has("hw.optional.avx512dq") &&
                      has("hw.optional.avx512vl");
        known = !avx2 ? 16 : avx512 ? 64 : 32;
    }
    return known;
}

#else

int gn_widest_vector_bytes(void) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
        return 16;
    }
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                   __builtin_cpu_supports("avx512vl")
               ? 64
               : 32;
}

#endif
