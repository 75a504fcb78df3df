/* The linker's --wrap sends calls from our own objects here. Those of the stand-in, OpenBLAS and
 * the C library do not come by. */
#include "base/system/libraries.h"
#include "base/system/threads.h"
#include "tests/routing/rig.h"

interception intercepted;

static bool allocation_fails(void) {
    return intercepted.allocations_to_failure > 0 && intercepted.allocations_to_failure-- == 1;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *data, size_t bytes);
bool __real_gn_start_thread(gn_thread *thread, void (*run)(void *argument), void *argument);
void *__real_gn_open_library(const char *name, char *why, size_t size);

void *__wrap_malloc(size_t bytes) { return allocation_fails() ? NULL : __real_malloc(bytes); }

void *__wrap_calloc(size_t count, size_t size) {
    return allocation_fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *data, size_t bytes) {
    return allocation_fails() ? NULL : __real_realloc(data, bytes);
}

#ifndef _WIN32
void *__real_aligned_alloc(size_t alignment, size_t bytes);

void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
    return allocation_fails() ? NULL : __real_aligned_alloc(alignment, bytes);
}
#endif

bool __wrap_gn_start_thread(gn_thread *thread, void (*run)(void *argument), void *argument) {
    return !allocation_fails() && __real_gn_start_thread(thread, run, argument);
}

void *__wrap_gn_open_library(const char *name, char *why, size_t size) {
    const char *hidden = intercepted.hidden_library;
    const char *old_blas = GN_CUDA_12_BLAS;
    char absent[256];
    intercepted.libraries_opened++;
    if (strstr(name, "cusolver")) {
        gn_format(intercepted.last_solver, sizeof intercepted.last_solver, "%s", name);
    }
    if (intercepted.has_cuda_12 && strcmp(name, GN_CUDA_12_SOLVER) == 0) {
        name = GN_CUDA_13_SOLVER;
    } else if (intercepted.has_cuda_12 && old_blas && strcmp(name, old_blas) == 0) {
        name = GN_CUDA_13_BLAS;
    } else if (hidden && strstr(name, hidden)) {
        gn_format(absent, sizeof absent, "%s.absent", name);
        name = absent;
    }
    return __real_gn_open_library(name, why, size);
}
// NOLINTEND(bugprone-reserved-identifier)
