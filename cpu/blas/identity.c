/* Which BLAS this process uses. It is asked at run time, since a host such as R brings its own. */
#include "cpu/blas/lapack.h"

#include <dlfcn.h>
#include <pthread.h>
#include <strings.h>

/* What openblas_get_parallel says of a build on POSIX threads. */
enum { OPENBLAS_PTHREADS = 1 };

static struct {
    const char *path;
    bool is_openblas;
    const char *(*config)(void), *(*corename)(void);
    int (*num_threads)(void), (*parallel)(void);
} blas = {.path = "unknown"};

/* An OpenBLAS that is merely loaded says nothing about the library that serves dgemm. */
static void identify(void) {
    Dl_info provider;
    if (!dladdr(dlsym(RTLD_DEFAULT, "dgemm_"), &provider)) {
        return;
    }
    blas.path = provider.dli_fname;
    void *library = dlopen(blas.path, RTLD_LAZY | RTLD_NOLOAD);
#define FIND(name) (*(void **)&blas.name = dlsym(library, "openblas_get_" #name))
    blas.is_openblas =
        library && FIND(config) && FIND(corename) && FIND(num_threads) && FIND(parallel);
}

static bool is_openblas(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, identify);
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
