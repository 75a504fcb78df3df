/* What doctor and the calibration file say of the BLAS. */
#include "base/system/vector_width.h"
#include "cpu/blas/identity.h"
#include "cpu/blas/lapack.h"
#include "cpu/blas/threads.h"

#include <strings.h>

/* OpenBLAS takes a processor newer than itself for a Pentium 4. */
static const char *better_core(const char *core) {
    int bytes = gn_widest_vector_bytes();
    if (strcasecmp(core, "Prescott") != 0 || bytes == 16) {
        return NULL;
    }
    return bytes == 64 ? "SkylakeX" : "Haswell";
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
