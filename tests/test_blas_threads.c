/* Passes that call the BLAS use the threads that the user asked for, while it is held to one. Run
 * it on each BLAS, and with several threads for the BLAS. */
#include "base/system/threads.h"
#include "cpu/blas/identity.h"
#include "cpu/blas/threads.h"
#include "tests/support/dense.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

#include <stdatomic.h>

enum { THREADS = 3, BLAS_THREADS = 4 };

static atomic_int threads_started, starts_beside_blas_threads;

/* Only our own calls come by, and not those of the BLAS. */
// NOLINTBEGIN(bugprone-reserved-identifier)
bool __real_gn_start_thread(gn_thread *thread, void (*run)(void *argument), void *argument);
bool __wrap_gn_start_thread(gn_thread *thread, void (*run)(void *argument), void *argument) {
    threads_started++;
    const gn_blas_identity *blas = gn_host_blas();
    starts_beside_blas_threads += blas->kind == GN_BLAS_OPENBLAS &&
                                  blas->openblas_get_parallel() == GN_OPENBLAS_PTHREADS &&
                                  blas->openblas_get_num_threads() > 1;
    return __real_gn_start_thread(thread, run, argument);
}
// NOLINTEND(bugprone-reserved-identifier)

/* The others are left as they are, and then called from one thread. */
static bool can_be_held(void) {
    const gn_blas_identity *blas = gn_host_blas();
    return blas->kind == GN_BLAS_REFERENCE || blas->kind == GN_BLAS_MKL ||
           (blas->kind == GN_BLAS_OPENBLAS &&
            blas->openblas_get_parallel() == GN_OPENBLAS_PTHREADS) ||
           gn_blas_allows_threads();
}

static void give_blas_threads(void) {
    if (gn_host_blas()->kind == GN_BLAS_OPENBLAS) {
        gn_host_blas()->openblas_set_num_threads(BLAS_THREADS);
    }
    assert_ok(gamnum_set_option(test_context(), "threads", "3"));
}

static void note_blas_threads(void *seen, int64_t task, int worker) {
    (void)worker;
    ((int *)seen)[task] = gn_blas_threads();
}

START_TEST(the_blas_is_held_to_one_thread_and_then_released) {
    int before = gn_blas_threads();
    int seen[4 * THREADS];
    gn_blas_parallel_for(THREADS, sizeof seen / sizeof *seen, note_blas_threads, seen);
    for (size_t task = 0; task < sizeof seen / sizeof *seen; task++) {
        ck_assert_int_eq(seen[task], 1);
    }
    ck_assert_int_eq(gn_blas_threads(), before);
    gn_blas_parallel_for(THREADS, 1, note_blas_threads, seen);
    ck_assert_int_eq(seen[0], before);
}
END_TEST

static void hold_again(void *seen, int64_t task, int worker) {
    (void)worker;
    int inner[2];
    gn_blas_parallel_for(2, 2, note_blas_threads, inner);
    ((int *)seen)[task] = gn_blas_describe().threads;
}

/* As when two contexts work at once. A new one must still match the saved calibration. */
START_TEST(overlapping_holds_keep_the_users_setting) {
    int before = gn_blas_threads();
    int reported = gn_blas_describe().threads;
    int seen[THREADS];
    gn_blas_parallel_for(THREADS, THREADS, hold_again, seen);
    for (int task = 0; task < THREADS; task++) {
        ck_assert_int_eq(seen[task], reported);
    }
    ck_assert_int_eq(gn_blas_threads(), before);
}
END_TEST

START_TEST(only_large_calls_are_left_to_a_blas_with_more_threads) {
    ck_assert_int_eq(gn_blas_callers(THREADS, 1e6), THREADS);
    ck_assert_int_eq(gn_blas_callers(THREADS, 1e10), gn_blas_threads() > THREADS ? 1 : THREADS);
    ck_assert_int_eq(gn_blas_callers(GN_MAX_THREADS, 1e10), GN_MAX_THREADS);
}
END_TEST

static gamnum_status find_variances(gamnum_view result) {
    enum { P = 50 };
    gamnum_view x = scratch_batch(GAMNUM_F64, result.rows, P, 1);
    gamnum_view v = scratch_batch(GAMNUM_F64, P, P, 1);
    random_fill(x, 1);
    random_spd(v, 2);
    gamnum_design *design = NULL;
    assert_ok(gamnum_design_create(test_context(), x, &design));
    threads_started = starts_beside_blas_threads = 0;
    gamnum_status status = gamnum_design_variances(design, v, result);
    gamnum_design_free(design);
    return status;
}

static gamnum_status find_eigenvalues(gamnum_view values) {
    gamnum_view a = scratch_batch(GAMNUM_F64, values.rows, values.rows, values.count);
    random_fill(a, 3);
    threads_started = starts_beside_blas_threads = 0;
    return gamnum_syevd(test_context(), a, values, gamnum_none(), gamnum_none());
}

START_TEST(a_pass_uses_the_threads_asked_for) {
    const struct {
        gamnum_status (*run)(gamnum_view result);
        int64_t rows, count;
        const char *kernel;
    } passes[] = {{find_variances, 8000, 1, "row_blocks"}, {find_eigenvalues, 160, 8, "lapack"}};
    gamnum_view shared = scratch_batch(GAMNUM_F64, passes[_i].rows, 1, passes[_i].count);
    gamnum_view alone = scratch_batch(GAMNUM_F64, passes[_i].rows, 1, passes[_i].count);
    int before = gn_blas_threads();
    assert_ok(passes[_i].run(shared));
    ck_assert_str_eq(last_call()->kernel, passes[_i].kernel);
    ck_assert_int_eq(threads_started, can_be_held() ? THREADS - 1 : 0);
    ck_assert_int_eq(starts_beside_blas_threads, 0);
    ck_assert_int_eq(gn_blas_threads(), before);

    assert_ok(gamnum_set_option(test_context(), "threads", "1"));
    assert_ok(passes[_i].run(alone));
    ck_assert_int_eq(threads_started, 0);
    for (int64_t item = 0; item < alone.count; item++) {
        ck_assert_double_le(relative_gap(item_of(shared, item), item_of(alone, item)), 1e-13);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("BLAS threads");
    TCase *threads = add_case(suite, "threads");
    tcase_add_checked_fixture(threads, give_blas_threads, NULL);
    if (can_be_held()) {
        tcase_add_test(threads, the_blas_is_held_to_one_thread_and_then_released);
        tcase_add_test(threads, overlapping_holds_keep_the_users_setting);
        tcase_add_test(threads, only_large_calls_are_left_to_a_blas_with_more_threads);
    }
    tcase_add_loop_test(threads, a_pass_uses_the_threads_asked_for, 0, 2);
    return suite;
}
