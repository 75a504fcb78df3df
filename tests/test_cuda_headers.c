/* Holds our hand-written CUDA declarations against the toolkit's headers. A prototype or a layout
 * that differs fails to compile. */
#include <cublas_v2.h>
#include <cuda.h>
#include <cusolverDn.h>

#define GN_REAL_CUDA_HEADERS
#include "gpu/runtime/cuda_symbols.h"

#include <check.h>
#include <stdlib.h>

#define SAME_VALUE(name, value) _Static_assert((int)(name) == (value), #name);
GN_CUDA_CONSTANTS(SAME_VALUE)

#define SAME_FIELD(ours, theirs)                                                                   \
    _Static_assert(offsetof(gn_copy_3d, ours) == offsetof(CUDA_MEMCPY3D, theirs) &&                \
                       sizeof(((gn_copy_3d *)0)->ours) == sizeof(((CUDA_MEMCPY3D *)0)->theirs),    \
                   #theirs);
// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-sizeof-expression)
#define SAME_SIDE(ours, theirs)                                                                    \
    SAME_FIELD(ours.x_bytes, theirs##XInBytes)                                                     \
    SAME_FIELD(ours.y, theirs##Y)                                                                  \
    SAME_FIELD(ours.z, theirs##Z)                                                                  \
    SAME_FIELD(ours.level, theirs##LOD)                                                            \
    SAME_FIELD(ours.memory_type, theirs##MemoryType)                                               \
    SAME_FIELD(ours.host, theirs##Host)                                                            \
    SAME_FIELD(ours.device, theirs##Device)                                                        \
    SAME_FIELD(ours.array, theirs##Array)                                                          \
    SAME_FIELD(ours.pitch, theirs##Pitch)                                                          \
    SAME_FIELD(ours.height, theirs##Height)
SAME_SIDE(from, src)
SAME_SIDE(to, dst)
SAME_FIELD(width_bytes, WidthInBytes)
SAME_FIELD(height, Height)
SAME_FIELD(depth, Depth)
_Static_assert(sizeof(gn_copy_3d) == sizeof(CUDA_MEMCPY3D), "CUDA_MEMCPY3D");

/* The status enums are compatible with unsigned, and returned as an int is. */
#define SAME_PROTOTYPE(name, suffix, parameters)                                                   \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name##suffix), unsigned parameters),    \
                   #name);
GN_DRIVER_SYMBOLS(SAME_PROTOTYPE)
GN_SOLVER_SYMBOLS(SAME_PROTOTYPE)
GN_BLAS_SYMBOLS(SAME_PROTOTYPE)
#if CUSOLVER_VERSION >= 11701
GN_OPTIONAL_SOLVER_SYMBOLS(SAME_PROTOTYPE)
#endif
// NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression)

/* The headers turn a bare name into its current version with a macro. */
#define SPELLING(name) #name
#define BOTH_NAMES(name, suffix, parameters) {#name #suffix, SPELLING(name)},
static const struct {
    const char *ours, *theirs;
} names[] = {GN_DRIVER_SYMBOLS(BOTH_NAMES) GN_SOLVER_SYMBOLS(BOTH_NAMES)
                 GN_OPTIONAL_SOLVER_SYMBOLS(BOTH_NAMES) GN_BLAS_SYMBOLS(BOTH_NAMES)};

START_TEST(each_symbol_has_the_version_that_the_headers_choose) {
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        ck_assert_str_eq(names[i].ours, names[i].theirs);
    }
}
END_TEST

int main(void) {
    Suite *suite = suite_create("cuda_headers");
    TCase *symbols = tcase_create("symbols");
    tcase_add_test(symbols, each_symbol_has_the_version_that_the_headers_choose);
    suite_add_tcase(suite, symbols);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
