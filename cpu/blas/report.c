/* What doctor and the calibration file say of the BLAS. */
#include "cpu/blas/identity.h"
#include "cpu/blas/lapack.h"
#include "cpu/blas/threads.h"

#include <strings.h>

/* OpenBLAS takes a processor newer than itself for a Pentium 4. */
static const char *better_core(const char *core) {
#ifdef __x86_64__
    if (strcasecmp(core, "Prescott") == 0 && __builtin_cpu_supports("avx2")) {
        return __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell";
    }
#endif
    (void)core;
    return NULL;
}

/* Saved calibrations hold these words, so they must not change for any BLAS. */
gn_blas_report gn_blas_describe(void) {
    const gn_blas_identity *blas = gn_host_blas();
    if (blas->kind != GN_BLAS_OPENBLAS) {
        return (gn_blas_report){.config = blas->path, .core = "unknown"};
    }
    const char *core = blas->openblas_get_corename();
    return (gn_blas_report){blas->openblas_get_config(), core, gn_blas_usual_threads(),
                            better_core(core)};
}
