/* The main program of a Check suite. `PROGRAM [cpu|gpu|standin]` runs it on one back end, by
 * default the CPU; `avx2` and `baseline` are the CPU with its SIMD level capped. Where there is no
 * GPU, `gpu` exits with automake's status for a skip, or fails if GAMNUM_TEST_REQUIRE_GPU is set.
 * GAMNUM_TEST_SHARED_KB gives a block only that much shared memory, as on a smaller card.
 * Check's CK_RUN_CASE picks one case. */
#ifndef TESTS_SUPPORT_HARNESS_H
#define TESTS_SUPPORT_HARNESS_H

#include "tests/support/dense.h"
#include "tests/support/random.h"
#include "tests/support/residuals.h"

#include <check.h>

/* ON_STANDIN rejects our kernels, so it takes host operands only. With their host versions, the
 * stand-in driver counts as ON_GPU. */
typedef enum test_backend { ON_CPU, ON_GPU, ON_STANDIN } test_backend;

enum { EXIT_SKIPPED = 77 };

/* Each test program defines this. */
Suite *test_suite(void);

/* Adds a case with a generous time limit, whose tests each get a new context. */
TCase *add_case(Suite *suite, const char *name);

/* Two cases, tagged by their names, for tests that take too long under qemu. Those in "bulk" reach
 * no vector code that others do not, so the lower SIMD levels leave them out too. */
TCase *add_slow_case(Suite *suite);
TCase *add_bulk_case(Suite *suite);

test_backend backend_under_test(void);

/* GAMNUM_TEST_SHORT=1 asks for the short run, for sanitizers and emulators. It has fewer draws and
 * smaller sizes, chosen to reach the same code. */
bool is_short_run(void);
static inline int64_t full_or_short(int64_t full, int64_t shortened) {
    return is_short_run() ? shortened : full;
}

/* A loop test over [0, count), of which the short run takes every `stride`th turn. */
void add_sampled_test(TCase *test_case, const TTest *test, int count, int stride);

/* The running test's context, with `device` forced to the back end. */
gamnum_context *test_context(void);

/* What the log said of the context's last call. */
typedef struct logged_call {
    gamnum_backend backend;
    char kernel[64], precision[16], note[256];
} logged_call;

const logged_call *last_call(void);

/* Zeroed host memory that lasts until release_scratch or the end of the test. */
gamnum_view scratch_batch(gamnum_type type, int64_t rows, int64_t cols, int64_t count);

/* The same for device memory, which is not zeroed. */
void *scratch_on_device(size_t bytes);
void release_scratch(void);

/* Releases only what came after the mark. */
typedef const struct allocation *scratch_mark;
scratch_mark mark_scratch(void);
void release_scratch_since(scratch_mark mark);

/* Where the data that lies beside the clone is, or NULL after printing that the test is skipped.
 * The path is valid until the next call. */
const char *shared_path(const char *name);

#define assert_status(call, expected) assert_status_at(call, expected, #call, __FILE__, __LINE__)
#define assert_ok(call) assert_status(call, GAMNUM_OK)
void assert_status_at(gamnum_status status, gamnum_status expected, const char *call,
                      const char *file, int line);

/* Like ck_assert_msg, but with no system call when it passes. */
#define require(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            ck_abort_msg(__VA_ARGS__);                                                             \
        }                                                                                          \
    } while (0)

#endif
