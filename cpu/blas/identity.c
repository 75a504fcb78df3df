#include "cpu/blas/identity.h"

#include "base/system/libraries.h"
#include "base/system/threads.h"
#include "cpu/blas/fortran.h"

#include <string.h>

static gn_blas_identity blas = {.name = "unknown", .path = "unknown"};

/* Two have no function of their own, and are known by what they have that the BLAS's standard does
 * not ask for: the reference BLAS, and BLIS where it shows the BLAS alone, as Debian's does. */
static gn_blas_kind kind_of(void *library) {
    if (blas.openblas_get_config && blas.openblas_get_corename && blas.openblas_get_parallel &&
        blas.openblas_get_num_threads && blas.openblas_set_num_threads) {
        return GN_BLAS_OPENBLAS;
    }
    if (blas.MKL_Get_Max_Threads && blas.MKL_Set_Num_Threads_Local) {
        return GN_BLAS_MKL;
    }
    if (blas.bli_thread_get_num_threads && blas.bli_thread_set_num_threads) {
        return GN_BLAS_BLIS;
    }
    if (strstr(blas.path, "/Accelerate.framework/")) {
        return GN_BLAS_ACCELERATE;
    }
    static const char *const marks_of_others[] = {"flexiblas_get_version", "ATL_dgemm",
                                                  "armplversion", "nvpl_blas_get_version"};
    for (size_t i = 0; i < sizeof marks_of_others / sizeof *marks_of_others; i++) {
        if (gn_find_function(library, marks_of_others[i])) {
            return GN_BLAS_UNKNOWN;
        }
    }
    if (!gn_find_function(library, "dcabs1_")) {
        return GN_BLAS_UNKNOWN;
    }
    if (gn_find_function(library, "dgemm_batch_")) {
        return GN_BLAS_BLIS;
    }
    return blas.omp_get_max_threads ? GN_BLAS_UNKNOWN : GN_BLAS_REFERENCE;
}

/* An OpenBLAS that is merely loaded says nothing about the library that serves dgemm. */
static void identify(void) {
    static const char *const names[] = {
        [GN_BLAS_UNKNOWN] = "unknown",   [GN_BLAS_REFERENCE] = "the reference BLAS",
        [GN_BLAS_OPENBLAS] = "OpenBLAS", [GN_BLAS_MKL] = "MKL",
        [GN_BLAS_BLIS] = "BLIS",         [GN_BLAS_ACCELERATE] = "Accelerate"};
    void *library = gn_library_serving("dgemm_", (gn_function)dgemm_, blas.path, sizeof blas.path);
    if (!library) {
        return;
    }
// NOLINTBEGIN(bugprone-macro-parentheses)
#define FIND(name, result, parameters)                                                             \
    blas.name = (result(*) parameters)gn_find_function(library, #name);
    // NOLINTEND(bugprone-macro-parentheses)
    GN_BLAS_EXTRAS(FIND)
    blas.kind = kind_of(library);
    blas.name = names[blas.kind];
}

const gn_blas_identity *gn_host_blas(void) {
    static gn_once once = GN_ONCE_INITIALIZER;
    gn_call_once(&once, identify);
    return &blas;
}
