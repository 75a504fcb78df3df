/* What the stand-in's files share. All but standin_enter need the lock that it takes. */
#ifndef GN_TESTS_STANDIN_INTERNAL_H
#define GN_TESTS_STANDIN_INTERNAL_H

#include "gpu/runtime/cuda_symbols.h"
#include "tests/standin/standin.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define STANDIN_PROTOTYPE(name, suffix, parameters) int name##suffix parameters;
GN_DRIVER_SYMBOLS(STANDIN_PROTOTYPE)
GN_SOLVER_SYMBOLS(STANDIN_PROTOTYPE)
GN_OPTIONAL_SOLVER_SYMBOLS(STANDIN_PROTOTYPE)
GN_BLAS_SYMBOLS(STANDIN_PROTOTYPE)

enum { STANDIN_SHARED_BYTES = 227 << 10 }; /* of one block */

typedef enum standin_needs { NEEDS_NOTHING, NEEDS_INIT, NEEDS_CONTEXT } standin_needs;

/* Takes the lock, counts the call and returns the code with which it must fail, or 0. */
int standin_enter(const char *function, standin_needs needs);
void standin_leave(const int *code);

/* Opens an entry point, and holds the lock until it returns. */
#define ENTER(needs)                                                                               \
    __attribute__((cleanup(standin_leave))) const int entry_code = standin_enter(__func__, needs); \
    if (entry_code != 0)                                                                           \
    return entry_code

_Noreturn void standin_misuse(const char *what);
#define REQUIRE(condition) ((condition) ? (void)0 : standin_misuse(#condition))

/* Zeroed host memory, never NULL. */
void *standin_allocate(size_t bytes);

int standin_current_device(void);
standin_counters *standin_current_counters(void);

/* Where the host finds a range that must lie inside one allocation of the current device. */
void *standin_resolve(const void *device_address, size_t bytes);
bool standin_is_pinned(const void *host, size_t bytes);

/* A stream, event or library handle. It starts with its standin_handle. */
typedef struct standin_handle {
    struct standin_handle *next;
    const char *kind;
    int device;
} standin_handle;

void *standin_new_handle(const char *kind, size_t bytes);

/* Returns the handle if it is of that kind and on the current device. */
void *standin_check_handle(void *handle, const char *kind);

/* Work gets its own copy of `arguments`. If the device dies first, `abandon` runs instead. */
typedef void standin_work(void *arguments);
void standin_enqueue(CUstream stream, standin_work *run, standin_work *abandon,
                     const void *arguments, size_t bytes);
void standin_finish_stream(CUstream stream);
void standin_finish_device(int device);
void standin_abandon_device(int device);

#endif
