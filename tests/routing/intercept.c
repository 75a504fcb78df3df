/* The linker's --wrap sends calls from our own objects here. Those of the stand-in, OpenBLAS and
 * the C library do not come by. */
#include "tests/routing/rig.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

interception intercepted;

static bool allocation_fails(void) {
    return intercepted.allocations_to_failure > 0 && intercepted.allocations_to_failure-- == 1;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *data, size_t bytes);
void *__real_aligned_alloc(size_t alignment, size_t bytes);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument);
void *__real_dlopen(const char *name, int flags);

void *__wrap_malloc(size_t bytes) { return allocation_fails() ? NULL : __real_malloc(bytes); }

void *__wrap_calloc(size_t count, size_t size) {
    return allocation_fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *data, size_t bytes) {
    return allocation_fails() ? NULL : __real_realloc(data, bytes);
}

void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
    return allocation_fails() ? NULL : __real_aligned_alloc(alignment, bytes);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument) {
    return allocation_fails() ? EAGAIN : __real_pthread_create(thread, attributes, run, argument);
}

void *__wrap_dlopen(const char *name, int flags) {
    const char *hidden = intercepted.hidden_library;
    char absent[256];
    intercepted.libraries_opened += !(flags & RTLD_NOLOAD);
    if (name && strstr(name, "libcusolver") && !(flags & RTLD_NOLOAD)) {
        gn_format(intercepted.last_solver, sizeof intercepted.last_solver, "%s", name);
    }
    if (intercepted.has_cuda_12 && name && strcmp(name, "libcusolver.so.11") == 0) {
        return __real_dlopen("libcusolver.so.12", flags);
    }
    if (hidden && name && strstr(name, hidden)) {
        gn_format(absent, sizeof absent, "%s.absent", name);
        name = absent;
    }
    return __real_dlopen(name, flags);
}
// NOLINTEND(bugprone-reserved-identifier)
