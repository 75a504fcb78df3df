/* Which kernel takes which factorization. The last resort on each back end gives the same answers,
 * so only the log shows that a faster kernel has dropped out. */
#include "cpu/blas/lapack.h"
#include "cpu/simd/levels.h"
#include "tests/support/harness.h"

typedef enum call { FACTOR, SOLVE, INVERSE, EIGEN, QR, LEAST_SQUARES } call;

static const struct choice {
    call call;
    int64_t m, n, count;
    const char *on_cpu, *on_gpu;
} choices[] = {{FACTOR, 64, 64, 20, "simd_tiles", "chol_fragments"},
               {SOLVE, 3, 3, 64, "simd_lanes", "chol_thread"},
               {SOLVE, 20, 20, 64, "simd_lanes", "chol_warp"},
               {SOLVE, 20, 20, 1, "simd_tiles", "chol_warp"},
               {SOLVE, 64, 64, 20, "simd_tiles", "chol_block"},
               {SOLVE, 240, 240, 1, "simd_tiles", "chol_panels"},
               {INVERSE, 12, 12, 64, "simd_lanes", "chol_warp"},
               {INVERSE, 100, 100, 1, "simd_tiles", "chol_block"},
               {EIGEN, 3, 3, 64, "simd_lanes", "small"},
               {EIGEN, 32, 32, 16, "simd_lanes", "small"},
               {EIGEN, 32, 32, 1, "lapack", "small"},
               {QR, 8, 4, 64, "simd_lanes", "square"},
               {QR, 30, 20, 1, "lapack", "square"},
               {QR, 128, 128, 1, "lapack", "square"},
               {QR, 300, 20, 1, "lapack", "small"},
               {QR, 700, 100, 1, "lapack", "blocked"},
               {LEAST_SQUARES, 40, 5, 64, "simd_lanes", "tall"},
               {LEAST_SQUARES, 500, 20, 1, "lapack", "tall"},
               {LEAST_SQUARES, 200, 150, 1, "lapack", "blocked"},
               {FACTOR, 130, 130, 200, "simd_tiles", "chol_left"},
               {EIGEN, 140, 140, 8, "lapack", "cusolver_syevd"},
               {SOLVE, 1030, 1030, 1, "lapack", "chol_panels"}};

/* Each choice is tried in both types. The last three are slow. */
enum { TURNS = 2 * sizeof choices / sizeof *choices, QUICK_TURNS = TURNS - 2 * 3 };

static gamnum_status make_call(const struct choice *choice, gamnum_type type) {
    gamnum_context *context = test_context();
    gamnum_view none = gamnum_none();
    gamnum_view a = scratch_batch(type, choice->m, choice->n, choice->count);
    gamnum_view b = scratch_batch(type, choice->m, 1, choice->count);
    gamnum_view x = scratch_batch(type, choice->n, 1, choice->count);
    (choice->call < QR ? random_spd : random_fill)(a, 1);
    random_fill(b, 2);
    switch (choice->call) {
    case FACTOR: return gamnum_cholesky_lower(context, a, a, none);
    case SOLVE: return gamnum_chol_solve(context, a, b, x, none, none);
    case INVERSE: return gamnum_chol_inverse(context, a, a, none, none);
    case EIGEN: return gamnum_syevd(context, a, x, a, none);
    case QR: return gamnum_qr(context, a, a, x, none);
    default: return gamnum_least_squares(context, a, b, x, none);
    }
}

static const char *expected_kernel(const struct choice *choice) {
    switch (backend_under_test()) {
    case ON_CPU: return choice->on_cpu;
    case ON_GPU: return choice->on_gpu;
    default:
        return choice->call < EIGEN ? "cusolver_potrf"
               : choice->call < QR  ? "cusolver_syevd"
                                    : "cusolver_geqrf";
    }
}

START_TEST(each_shape_gets_its_kernel) {
    const struct choice *choice = &choices[_i / 2];
    assert_ok(make_call(choice, _i % 2 ? GAMNUM_F32 : GAMNUM_F64));
    ck_assert_str_eq(last_call()->kernel, expected_kernel(choice));
    ck_assert_str_eq(last_call()->precision, "full");
}
END_TEST

/* The tiles give a matrix one thread, so a large one is theirs only if the BLAS has no more. */
START_TEST(a_large_factor_stays_in_tiles_on_one_thread) {
    assert_ok(make_call(&(struct choice){FACTOR, 1030, 1030, .count = 1}, GAMNUM_F64));
    bool tiles = gn_blas_threads() == 1 && gn_simd_level_in_use() > GN_SIMD_BASELINE;
    ck_assert_str_eq(last_call()->kernel, tiles ? "simd_tiles" : "lapack");
}
END_TEST

/* Kernels keep their names at every level, so the log cannot show this. */
START_TEST(the_widest_vectors_are_used) {
    gn_simd_level level = gn_simd_level_in_use();
    ck_assert_int_eq(gn_simd(GAMNUM_F64)->lanes, 2 << level);
    ck_assert_int_eq(gn_simd(GAMNUM_F32)->lanes, 4 << level);
#ifdef __x86_64__
    gn_simd_limit(GN_SIMD_AVX512);
    bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    ck_assert_int_eq(gn_simd_level_in_use() > GN_SIMD_BASELINE, has_avx2);
    gn_simd_limit(level);
#elif defined(__aarch64__)
    ck_assert_str_eq(gn_simd(GAMNUM_F64)->name, "NEON");
    ck_assert_str_eq(gn_simd(GAMNUM_F32)->name, "NEON");
#endif
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("kernels");
    TCase *kernels = add_case(suite, "choices");
    TCase *slow = add_slow_case(suite);
    tcase_add_loop_test(kernels, each_shape_gets_its_kernel, 0, QUICK_TURNS);
    tcase_add_loop_test(slow, each_shape_gets_its_kernel, QUICK_TURNS, TURNS);
    if (backend_under_test() == ON_CPU) {
        tcase_add_test(slow, a_large_factor_stays_in_tiles_on_one_thread);
    }
    tcase_add_test(kernels, the_widest_vectors_are_used);
    return suite;
}
