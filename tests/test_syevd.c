/* The symmetric eigenproblem's residuals and outcomes, on any back end. */
#include "base/eigen.h"
#include "base/elements.h"
#include "src/route/router.h"
#include "tests/support/operands.h"

#include <math.h>
#include <stdlib.h>

static const gamnum_type types[] = {GAMNUM_F64, GAMNUM_F32};

/* Enough items for the widest vector, and one over. */
enum { BATCH = 17 };

typedef enum spectrum { INDEFINITE, REPEATED, HAS_NAN, GRADED, ZERO, HAS_INFINITY, KINDS } spectrum;
typedef enum vectors_wanted { SEPARATE, IN_PLACE, NO_VECTORS, WAYS } vectors_wanted;

static spectrum kind_of(gamnum_view a, int64_t item) { return (spectrum)((a.rows + item) % KINDS); }

static gamnum_view mixed_batch(gamnum_type type, int64_t n, int64_t count) {
    gamnum_view a = scratch_batch(type, n, n, count);
    double *repeated = scratch_batch(GAMNUM_F64, n, 1, 1).data;
    for (int64_t j = 0; j < n; j++) {
        repeated[j] = j % 7 ? 1 : -2;
    }
    random_fill(a, (uint64_t)n);
    for (int64_t item = 0; item < count; item++) {
        gamnum_view one = item_of(a, item);
        switch (kind_of(a, item)) {
        case REPEATED: random_with_spectrum(one, repeated, (uint64_t)item); break;
        case GRADED: random_conditioned(one, 1e20, (uint64_t)item); break;
        case ZERO: gn_fill(one, 0); break;
        case HAS_NAN: set_element(one, n - 1, n / 2, 0, NAN); break;
        case HAS_INFINITY: set_element(one, n / 2, n / 2, 0, INFINITY); break;
        default: break;
        }
    }
    for (int64_t j = 1; j < n; j++) {
        gn_fill(gn_block(a, 0, j, j, 1), NAN);
    }
    return a;
}

static void check_call(gamnum_view a, placement where, vectors_wanted way) {
    operand input = place(a, where);
    operand values = place_blank(a.type, a.rows, 1, a.count, where);
    operand vectors = way == SEPARATE ? place_blank(a.type, a.rows, a.rows, a.count, where) : input;
    operand outcomes = place_blank(GAMNUM_OUTCOME, 1, 1, a.count, where);
    gamnum_status status =
        gamnum_syevd(test_context(), input.view, values.view,
                     way == NO_VECTORS ? gamnum_none() : vectors.view, outcomes.view);
    require(status >= 0, "%s", gamnum_message(test_context()));
    require(way == IN_PLACE || same_bits(a, fetch(input)), "the input was changed");
    gamnum_view all_values = fetch(values);
    gamnum_view all_vectors = fetch(vectors);
    const gamnum_outcome *outcome = fetch(outcomes).data;
    gamnum_status expected_status = GAMNUM_OK;
    for (int64_t item = 0; item < a.count; item++) {
        gamnum_view one = item_of(a, item);
        gamnum_view w = item_of(all_values, item);
        gamnum_view v = item_of(all_vectors, item);
        bool finite = gn_all_finite(one, GN_LOWER);
        double error = !finite             ? 0
                       : way == NO_VECTORS ? eigenvalue_error(one, w)
                                           : eigen_error(one, w, v);
        bool marked = finite || (all_nan(w) && (way == SEPARATE ? all_nan(v) : same_bits(v, one)));
        expected_status = finite ? expected_status : GAMNUM_NOT_FINITE;
        require(outcome[item].status == (finite ? GAMNUM_OK : GAMNUM_NOT_FINITE) &&
                    outcome[item].pivot == 0 && error <= 1 && marked,
                "item %ld of %ld, n %ld, %s, way %d: status %d, error %g, marked %d", (long)item,
                (long)a.count, (long)a.rows, placement_name(where), way, outcome[item].status,
                error, marked);
    }
    require(status == expected_status, "the call returned %d, not %d", status, expected_status);
}

START_TEST(every_size_to_140) {
    for (int64_t n = 1; n <= full_or_short(140, 50); n += is_short_run() && n > 17 ? 11 : 1) {
        gamnum_view a = mixed_batch(types[_i], n, n <= 33 || n % 8 == 0 ? 2 * KINDS + 1 : 2);
        check_call(a, placement_at(n), (vectors_wanted)((n / 2 + _i) % WAYS));
        release_scratch();
    }
}
END_TEST

START_TEST(larger_sizes) {
    check_call(mixed_batch(types[_i], 257, 3), placement_at(1), IN_PLACE);
    check_call(mixed_batch(types[_i], 300, 1), placement_at(LAYOUT_COUNT), NO_VECTORS);
    check_call(mixed_batch(types[_i], full_or_short(517, 133), 1), placement_at(0), SEPARATE);
}
END_TEST

START_TEST(every_layout) {
    for (int turn = 0; turn < WAYS * placement_count(); turn++) {
        check_call(mixed_batch(types[_i], 9, 13), placement_at(turn / WAYS),
                   (vectors_wanted)(turn % WAYS));
    }
}
END_TEST

START_TEST(eigenvalues_that_overflow_are_not_finite) {
    for (int64_t count = 1; count <= BATCH; count += BATCH - 1) {
        gamnum_view a = scratch_batch(types[_i], 3, 3, count);
        gamnum_view values = scratch_batch(types[_i], 3, 1, count);
        gn_fill(a, types[_i] == GAMNUM_F32 ? 3e38 : 1.7e308);
        assert_status(gamnum_syevd(test_context(), a, values, a, gamnum_none()), GAMNUM_NOT_FINITE);
        ck_assert(all_nan(values) && gn_all_finite(a, GN_ALL));
    }
}
END_TEST

static void assert_our_kernel_ran(void) {
    ck_assert_str_eq(last_call()->kernel, backend_under_test() == ON_CPU ? "simd_lanes" : "small");
}

typedef enum hard_kind {
    CLUSTERS,
    IDENTITY_AND_NOISE,
    RANK_ONE,
    WILKINSON,
    GLUED_WILKINSON,
    ZERO_DIAGONAL,
    GRADED_DOWN,
    GRADED_UP,
    GRADED_TO_THE_MIDDLE,
    WILD_TRIDIAGONAL,
    WILD_ENTRIES,
    HARD_KINDS
} hard_kind;

/* An entry of the lower triangle. `range` is how many powers of two the graded kinds span. */
static double hard_entry(hard_kind kind, int n, int i, int j, double noise, double eps, int range) {
    switch (kind) {
    case CLUSTERS: return (i == j ? i % 3 : 0) + 30 * eps * noise;
    case IDENTITY_AND_NOISE: return (i == j) + eps * noise;
    case RANK_ONE: return 1;
    case WILKINSON: return i == j ? fabs(i - (n - 1) / 2.0) : i == j + 1;
    case GLUED_WILKINSON: return i == j ? abs(i % 7 - 3) : i > j + 1 ? 0 : i % 7 ? 1 : sqrt(eps);
    case ZERO_DIAGONAL: return i == j + 1 ? noise : 0;
    case GRADED_DOWN: return ldexp(noise, -range * (i + j) / (2 * n));
    case GRADED_UP: return ldexp(noise, -range * (2 * n - 2 - i - j) / (2 * n));
    case GRADED_TO_THE_MIDDLE:
        return i > j + 1 ? 0 : ldexp(noise, range * (abs(i + j - n + 1) - n) / n);
    case WILD_TRIDIAGONAL:
        return i > j + 1 ? 0 : ldexp(noise, -(int)fmod(1e9 * fabs(noise), range));
    default: return ldexp(noise, -(int)fmod(1e9 * fabs(noise), range));
    }
}

/* Every kind over a small, a middling and nearly the whole range of the type. */
static gamnum_view hard_batch(gamnum_type type, int n, uint64_t seed) {
    int widest = type == GAMNUM_F32 ? 100 : 960;
    const int ranges[] = {30, widest / 2, widest};
    gamnum_view a = scratch_batch(type, n, n, 3 * (int64_t)HARD_KINDS);
    uint64_t drawn = 0;
    for (int item = 0; item < a.count; item++) {
        for (int at = 0; at < n * n; at++) {
            int i = at % n;
            int j = at / n;
            set_element(a, i, j, item,
                        i < j ? NAN
                              : hard_entry((hard_kind)(item / 3), n, i, j, random_at(seed, drawn++),
                                           epsilon_of(type), ranges[item % 3]));
        }
    }
    return a;
}

START_TEST(clustered_repeated_and_graded_spectra) {
    static const int orders[] = {2, 3, 4, 7, 12, 21, 32, 40};
    for (int turn = 0; turn < 2 * full_or_short(sizeof orders / sizeof *orders, 6); turn++) {
        check_call(hard_batch(types[_i], orders[turn / 2], (uint64_t)turn), placement_at(0),
                   turn % 2 ? NO_VECTORS : SEPARATE);
        assert_our_kernel_ran();
        release_scratch();
    }
}
END_TEST

/* D H D with a well conditioned H determines even its smallest eigenvalue to every digit. With the
 * large entries first LAPACK finds them all, and their product is the determinant. */
START_TEST(a_graded_matrix_keeps_its_small_eigenvalues) {
    enum { N = 10 };
    int step = types[_i] == GAMNUM_F32 ? 2 : 12;
    gamnum_view a = scratch_batch(types[_i], N, N, BATCH);
    gamnum_view values = scratch_batch(a.type, N, 1, BATCH);
    for (int at = 0; at < N * N * BATCH; at++) {
        int i = at % N;
        int j = at / N % N;
        int item = at / (N * N);
        set_element(a, i, j, item, ldexp(1, -step * (i + j) - abs(i - j) * (1 + item % 3)));
    }
    assert_ok(gamnum_syevd(test_context(), a, values, gamnum_none(), gamnum_none()));
    assert_our_kernel_ran();
    for (int item = 0; item < BATCH; item++) {
        /* H(i, j) = r^|i - j| has the determinant (1 - r^2)^(n - 1). */
        double ratio = pow(1 - ldexp(1, -2 * (1 + item % 3)), 1 - N);
        for (int j = 0; j < N; j++) {
            ratio *= ldexp(gn_element(item_of(values, item), N - 1 - j, 0), 2 * step * j);
        }
        ck_assert_double_eq_tol(ratio, 1, 20 * N * epsilon_of(a.type));
    }
}
END_TEST

/* Each item is the first times a power of two, from subnormal numbers to the largest. */
START_TEST(a_scale_changes_no_digit) {
    enum { N = 6 };
    bool single = types[_i] == GAMNUM_F32;
    int least = single ? -140 : -1065;
    int most = single ? 121 : 1017;
    gamnum_view a = scratch_batch(types[_i], N, N, BATCH);
    gamnum_view values = scratch_batch(a.type, N, 1, BATCH);
    int exponents[BATCH] = {0};
    for (int item = 0; item < BATCH; item++) {
        exponents[item] = item == 0 ? 0 : least + (most - least) * (item - 1) / (BATCH - 2);
        for (int at = 0; at < N * N; at++) {
            set_element(a, at % N, at / N, item,
                        ldexp(round(16 * random_at(1, at)), exponents[item]));
        }
    }
    assert_ok(gamnum_syevd(test_context(), a, values, a, gamnum_none()));
    assert_our_kernel_ran();
    gamnum_view expected = scratch_batch(a.type, N, 1, 1);
    for (int item = 1; item < BATCH; item++) {
        for (int j = 0; j < N; j++) {
            set_element(expected, j, 0, 0, ldexp(gn_element(values, j, 0), exponents[item]));
        }
        require(same_bits(item_of(values, item), expected) &&
                    same_bits(item_of(a, item), item_of(a, 0)),
                "at the scale 2^%d", exponents[item]);
    }
}
END_TEST

/* One sweep for each row finishes a diagonal matrix, but not a full one. */
START_TEST(an_item_that_does_not_converge_fails_alone) {
    enum { N = 9 };
    gamnum_view given = scratch_batch(types[_i], N, N, BATCH);
    for (int item = 0; item < BATCH; item++) {
        for (int j = 0; j < N; j++) {
            set_element(given, j, j, item, j + item);
        }
        if (item % 3 == 1) {
            random_fill(item_of(given, item), (uint64_t)item);
        }
    }
    operand a = place(given, placement_at(placement_count() - 1));
    gamnum_view values = scratch_batch(given.type, N, 1, BATCH);
    gamnum_outcome outcomes[BATCH];
    gn_job job = {
        .op = &gn_op_syevd,
        .operand = {[GN_EIG_A] = a.view, [GN_EIG_VALUES] = values, [GN_EIG_VECTORS] = a.view},
        .outcomes = gamnum_outcomes(outcomes, BATCH),
        .parameters = &(gn_eigen_parameters){.sweeps_a_row = 1}};
    assert_status(gn_route(test_context(), &job), GAMNUM_NOT_CONVERGED);
    assert_our_kernel_ran();
    gamnum_view vectors = fetch(a);
    for (int item = 0; item < BATCH; item++) {
        gamnum_view one = item_of(given, item);
        gamnum_view w = item_of(values, item);
        gamnum_view v = item_of(vectors, item);
        ck_assert_int_eq(outcomes[item].status, item % 3 == 1 ? GAMNUM_NOT_CONVERGED : GAMNUM_OK);
        ck_assert_int_eq(outcomes[item].pivot, 0);
        ck_assert(item % 3 == 1 ? all_nan(w) && same_bits(v, one) : eigen_error(one, w, v) <= 1);
    }
}
END_TEST

/* The stand-in refuses more than 32000 items at once, and a workspace that is not zeroed. */
START_TEST(more_items_than_the_vendor_takes_at_once) {
    check_call(mixed_batch(GAMNUM_F64, 2, 32001), placement_at(0), SEPARATE);
}
END_TEST

/* Only the first element exists, so reading the matrix would crash. */
START_TEST(a_workspace_past_32_bits_is_refused_before_any_data_is_read) {
    double element = 1;
    gamnum_view a = gamnum_batch(types[_i], &element, 32767, 32767, 1);
    gamnum_view values = gamnum_batch(types[_i], &element, 32767, 1, 1);
    values.data = (char *)&element - gn_bytes(values);
    assert_status(gamnum_syevd(test_context(), a, values, a, gamnum_none()), GAMNUM_TOO_LARGE);
    ck_assert(gn_syevd_fits(32766, true) && gn_syevd_fits(32767, false));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("syevd");
    TCase *quick = add_case(suite, "quick");
    tcase_add_loop_test(quick, every_layout, 0, 2);
    tcase_add_loop_test(quick, eigenvalues_that_overflow_are_not_finite, 0, 2);
    if (backend_under_test() != ON_STANDIN) {
        tcase_add_loop_test(quick, clustered_repeated_and_graded_spectra, 0, 2);
        tcase_add_loop_test(quick, a_graded_matrix_keeps_its_small_eigenvalues, 0, 2);
        tcase_add_loop_test(quick, a_scale_changes_no_digit, 0, 2);
        tcase_add_loop_test(quick, an_item_that_does_not_converge_fails_alone, 0, 2);
    }
    TCase *sizes = add_case(suite, "sizes");
    tcase_add_loop_test(sizes, every_size_to_140, 0, 2);
    if (backend_under_test() == ON_CPU) {
        tcase_add_loop_test(sizes, a_workspace_past_32_bits_is_refused_before_any_data_is_read, 0,
                            2);
    }
    TCase *bulk = add_bulk_case(suite);
    tcase_add_loop_test(bulk, larger_sizes, 0, 2);
    tcase_add_test(bulk, more_items_than_the_vendor_takes_at_once);
    return suite;
}
