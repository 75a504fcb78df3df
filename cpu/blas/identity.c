/* Which BLAS this process uses. It is asked at run time, since a host such as R brings its own. */
#include "cpu/blas/lapack.h"

#include "base/system/files.h"
#include "base/system/libraries.h"
#include "base/system/threads.h"
#include "cpu/blas/fortran.h"

#include <strings.h>

/* What openblas_get_parallel says of a build on POSIX threads. */
enum { OPENBLAS_PTHREADS = 1 };

static struct {
    char path[GN_PATH_SIZE];
    bool is_openblas;
    const char *(*config)(void), *(*corename)(void);
    int (*num_threads)(void), (*parallel)(void);
} blas = {.path = "unknown"};

/* An OpenBLAS that is merely loaded says nothing about the library that serves dgemm. */
static void identify(void) {
    void *library = gn_library_serving("dgemm_", (gn_function)dgemm_, blas.path, sizeof blas.path);
#define FIND(name) (*(gn_function *)&blas.name = gn_find_function(library, "openblas_get_" #name))
    blas.is_openblas =
        library && FIND(config) && FIND(corename) && FIND(num_threads) && FIND(parallel);
}

static bool is_openblas(void) {
    static gn_once once = GN_ONCE_INITIALIZER;
    gn_call_once(&once, identify);
    return blas.is_openblas;
}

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

gn_blas_report gn_blas_describe(void) {
    if (!is_openblas()) {
        return (gn_blas_report){.config = blas.path, .core = "unknown"};
    }
    const char *core = blas.corename();
    return (gn_blas_report){blas.config(), core, blas.num_threads(), better_core(core)};
}

int gn_blas_threads(void) { return is_openblas() ? blas.num_threads() : 0; }

/* A build without threads may also lack the locks that make it safe to call from several. */
bool gn_blas_allows_threads(void) {
    return gn_blas_threads() == 1 && blas.parallel() == OPENBLAS_PTHREADS;
}
