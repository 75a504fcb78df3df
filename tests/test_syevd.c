/* The symmetric eigenproblem's residuals and outcomes, on any back end. */
#include "base/elements.h"
#include "tests/support/operands.h"

#include <math.h>

static const gamnum_type types[] = {GAMNUM_F64, GAMNUM_F32};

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
    for (int64_t n = 1; n <= 140; n++) {
        gamnum_view a = mixed_batch(types[_i], n, n <= 33 ? KINDS + 1 : 2);
        check_call(a, placement_at(n), (vectors_wanted)((n / 2 + _i) % WAYS));
        release_scratch();
    }
}
END_TEST

START_TEST(larger_sizes) {
    check_call(mixed_batch(types[_i], 257, 3), placement_at(1), IN_PLACE);
    check_call(mixed_batch(types[_i], 300, 1), placement_at(LAYOUT_COUNT), NO_VECTORS);
    check_call(mixed_batch(types[_i], 517, 1), placement_at(0), SEPARATE);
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
    gamnum_view a = scratch_batch(types[_i], 3, 3, 1);
    gamnum_view values = scratch_batch(types[_i], 3, 1, 1);
    gn_fill(a, types[_i] == GAMNUM_F32 ? 3e38 : 1.7e308);
    assert_status(gamnum_syevd(test_context(), a, values, gamnum_none(), gamnum_none()),
                  GAMNUM_NOT_FINITE);
    ck_assert(all_nan(values));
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
    TCase *sizes = add_case(suite, "sizes");
    tcase_add_loop_test(sizes, every_size_to_140, 0, 2);
    tcase_add_loop_test(sizes, larger_sizes, 0, 2);
    if (backend_under_test() == ON_CPU) {
        tcase_add_loop_test(sizes, a_workspace_past_32_bits_is_refused_before_any_data_is_read, 0,
                            2);
    }
    return suite;
}
