/* Misuse of the factorizations is refused with a message that names the operand, and nothing is
 * written. Empty problems succeed. */
#include "base/elements.h"
#include "tests/support/operands.h"

#include <string.h>

enum { N = 3, M = 5, K = 2, COUNT = 4, MOST_OPERANDS = 5 };

typedef struct operand_shape {
    const char *name;
    int64_t rows, cols;
    bool written;
} operand_shape;

typedef struct signature {
    const char *op;
    gamnum_status (*call)(gamnum_context *context, const gamnum_view *operand);
    operand_shape operand[MOST_OPERANDS + 1];
} signature;

#define CALL(op, ...)                                                                              \
    static gamnum_status call_##op(gamnum_context *context, const gamnum_view *v) {                \
        return gamnum_##op(context, __VA_ARGS__);                                                  \
    }
CALL(cholesky_lower, v[0], v[1], v[2])
CALL(chol_solve, v[0], v[1], v[2], v[3], v[4])
CALL(chol_backsolve, v[0], v[1], v[2], v[3])
CALL(chol_inverse, v[0], v[1], v[2], v[3])
CALL(chol_logdet, v[0], v[1], v[2])
CALL(syevd, v[0], v[1], v[2], v[3])
CALL(qr, v[0], v[1], v[2], v[3])
CALL(qr_r, v[0], v[1], v[2])
CALL(qr_apply, v[0], v[1], 1, v[2], v[3], v[4])
CALL(qr_q, v[0], v[1], v[2], v[3])
CALL(least_squares, v[0], v[1], v[2], v[3])

// clang-format off
#define IN(name, rows, cols) {name, rows, cols, false}
#define OUT(name, rows, cols) {name, rows, cols, true}
#define SIGNATURE(op, ...) {#op, call_##op, {__VA_ARGS__, OUT("outcomes", 1, 1)}}
// clang-format on

static const signature signatures[] = {
    SIGNATURE(cholesky_lower, IN("a", N, N), OUT("l", N, N)),
    SIGNATURE(chol_solve, IN("a", N, N), IN("b", N, K), OUT("x", N, K), OUT("l", N, N)),
    SIGNATURE(chol_backsolve, IN("l", N, N), IN("b", N, K), OUT("x", N, K)),
    SIGNATURE(chol_inverse, IN("a", N, N), OUT("inverse", N, N), OUT("logdet", 1, 1)),
    SIGNATURE(chol_logdet, IN("a", N, N), OUT("logdet", 1, 1)),
    SIGNATURE(syevd, IN("a", N, N), OUT("values", N, 1), OUT("vectors", N, N)),
    SIGNATURE(qr, IN("a", M, N), OUT("qr", M, N), OUT("tau", N, 1)),
    SIGNATURE(qr_r, IN("a", M, N), OUT("r", N, N)),
    SIGNATURE(qr_apply, IN("qr", M, N), IN("tau", N, 1), IN("c", M, K), OUT("result", M, K)),
    SIGNATURE(qr_q, IN("qr", M, N), IN("tau", N, 1), OUT("q", M, K)),
    SIGNATURE(least_squares, IN("a", M, N), IN("b", M, K), OUT("x", N, K))};

enum { OPS = sizeof signatures / sizeof *signatures };

/* Valid operands, with zeros in the outputs. Returns how many there are. */
static int make_operands(const signature *op, gamnum_view *view) {
    int count = 0;
    for (const operand_shape *shape = op->operand; shape->name; shape++, count++) {
        gamnum_type type = shape[1].name ? GAMNUM_F64 : GAMNUM_OUTCOME;
        view[count] = scratch_batch(type, shape->rows, shape->cols, COUNT);
        if (!shape->written) {
            (shape->rows == shape->cols ? random_spd : random_fill)(view[count], 1);
        }
    }
    return count;
}

typedef enum fault {
    UNKNOWN_TYPE,
    UNKNOWN_MEMORY,
    NEGATIVE_ROWS,
    NEGATIVE_COUNT,
    NEGATIVE_STRIDE,
    ABSURD_SIZE,
    ABSURD_STRIDE,
    MISALIGNED,
    FAULTS_OF_ANY_OPERAND,
    OTHER_TYPE = FAULTS_OF_ANY_OPERAND,
    EXTRA_ROW,
    MISSING_ITEM,
    FAULTS_OF_LATER_OPERANDS,
    ITEMS_COINCIDE = FAULTS_OF_LATER_OPERANDS,
    FAULTS_OF_OUTPUTS
} fault;

static gamnum_view damaged(gamnum_view view, fault kind) {
    switch (kind) {
    case UNKNOWN_TYPE: view.type = (gamnum_type)9; break;
    case UNKNOWN_MEMORY: view.memory = (gamnum_memory)9; break;
    case NEGATIVE_ROWS: view.rows = -1; break;
    case NEGATIVE_COUNT: view.count = INT64_MIN; break;
    case NEGATIVE_STRIDE: view.item_stride = -view.item_stride; break;
    case ABSURD_SIZE: return gamnum_batch(view.type, view.data, INT64_MAX, INT64_MAX, COUNT);
    case ABSURD_STRIDE: view.item_stride = INT64_MAX; break;
    case MISALIGNED: view.data = (char *)view.data + 1; break;
    case OTHER_TYPE: view.type = GAMNUM_F32; break;
    case EXTRA_ROW: return gamnum_batch(view.type, view.data, view.rows + 1, view.cols, COUNT);
    case MISSING_ITEM: view.count--; break;
    default: view.item_stride = 0; break;
    }
    return view;
}

static void check_refused(const signature *op, const gamnum_view *valid, int role,
                          gamnum_view replacement) {
    gamnum_view view[MOST_OPERANDS];
    memcpy(view, valid, sizeof view);
    view[role] = replacement;
    assert_status(op->call(test_context(), view), GAMNUM_INVALID_ARGUMENT);
    const char *message = gamnum_message(test_context());
    const char *name = op->operand[role].name;
    bool named = false;
    for (const char *at = strchr(message, ' '); at; at = strchr(at + 1, ' ')) {
        named |= strcspn(at + 1, " ") == strlen(name) && strncmp(at + 1, name, strlen(name)) == 0;
    }
    require(named && strstr(message, op->op), "\"%s\" does not name %s and %s", message, op->op,
            name);
    for (int other = 0; op->operand[other].name; other++) {
        gamnum_view output = valid[other];
        require(!op->operand[other].written ||
                    same_bits(output, scratch_batch(output.type, output.rows, output.cols, COUNT)),
                "%s wrote to %s before it refused", op->op, op->operand[other].name);
    }
}

START_TEST(each_fault_of_each_operand_is_refused) {
    const signature *op = &signatures[_i];
    gamnum_view view[MOST_OPERANDS] = {0};
    int count = make_operands(op, view);
    for (int role = 0; role < count; role++) {
        int faults = op->operand[role].written ? FAULTS_OF_OUTPUTS
                     : role > 0                ? FAULTS_OF_LATER_OPERANDS
                                               : FAULTS_OF_ANY_OPERAND;
        for (int kind = 0; kind < faults; kind++) {
            check_refused(op, view, role, damaged(view[role], (fault)kind));
        }
    }
    assert_ok(op->call(test_context(), view));
    ck_assert_str_eq(gamnum_message(test_context()), "");
}
END_TEST

START_TEST(missing_inputs_and_context_are_refused) {
    const signature *op = &signatures[_i];
    gamnum_view view[MOST_OPERANDS] = {0};
    make_operands(op, view);
    for (int role = 0; !op->operand[role].written; role++) {
        gamnum_view missing = view[role];
        missing.data = NULL;
        check_refused(op, view, role, missing);
    }
    ck_assert_int_eq(op->call(NULL, view), GAMNUM_INVALID_ARGUMENT);
}
END_TEST

START_TEST(an_output_that_partly_overlaps_is_refused) {
    const signature *op = &signatures[_i];
    gamnum_view view[MOST_OPERANDS] = {0};
    int count = make_operands(op, view);
    for (int role = 1; role < count; role++) {
        gamnum_view shifted = view[role];
        shifted.data = gn_at(view[0], 1, 0, 0);
        if (op->operand[role].written) {
            check_refused(op, view, role, shifted);
        }
    }
}
END_TEST

START_TEST(a_batch_of_no_items_succeeds) {
    const signature *op = &signatures[_i];
    gamnum_view view[MOST_OPERANDS] = {0};
    int count = make_operands(op, view);
    for (int role = 0; role < count; role++) {
        view[role].count = 0;
    }
    assert_ok(op->call(test_context(), view));
}
END_TEST

START_TEST(shapes_that_have_no_meaning_are_refused) {
    gamnum_view tall = scratch_batch(GAMNUM_F64, M, N, 1);
    gamnum_view square = scratch_batch(GAMNUM_F64, N, N, 1);
    gamnum_view short_column = scratch_batch(GAMNUM_F64, N, 1, 1);
    gamnum_view long_column = scratch_batch(GAMNUM_F64, M, 1, 1);
    gamnum_view wide = scratch_batch(GAMNUM_F64, N, M, 1);
    gamnum_context *context = test_context();
    gamnum_view none = gamnum_none();
    assert_status(gamnum_cholesky_lower(context, tall, tall, none), GAMNUM_INVALID_ARGUMENT);
    assert_status(gamnum_syevd(context, tall, short_column, none, none), GAMNUM_INVALID_ARGUMENT);
    assert_status(gamnum_least_squares(context, wide, short_column, long_column, none),
                  GAMNUM_INVALID_ARGUMENT);
    assert_status(gamnum_qr_q(context, square, short_column, wide, none), GAMNUM_INVALID_ARGUMENT);
    assert_status(gamnum_cholesky_lower(context, square, gamnum_transposed(square), none),
                  GAMNUM_INVALID_ARGUMENT);
}
END_TEST

START_TEST(matrices_of_order_zero_succeed_with_determinant_one) {
    double logdet[2] = {7, 7};
    gamnum_outcome outcomes[2] = {{7, 7}, {7, 7}};
    assert_ok(gamnum_chol_logdet(test_context(), gamnum_batch(GAMNUM_F64, logdet, 0, 0, 2),
                                 gamnum_batch(GAMNUM_F64, logdet, 1, 1, 2),
                                 gamnum_outcomes(outcomes, 2)));
    ck_assert(logdet[0] == 0 && logdet[1] == 0);
    ck_assert(outcomes[1].status == GAMNUM_OK && outcomes[1].pivot == 0);
}
END_TEST

START_TEST(a_solve_with_no_right_sides_still_factors) {
    gamnum_view a = scratch_batch(GAMNUM_F64, N, N, COUNT);
    gamnum_view l = scratch_batch(GAMNUM_F64, N, N, COUNT);
    gamnum_view b = scratch_batch(GAMNUM_F64, N, 0, COUNT);
    random_spd(a, 2);
    assert_ok(gamnum_chol_solve(test_context(), a, b, b, l, gamnum_none()));
    ck_assert_double_le(cholesky_error(a, l), 1);
    assert_ok(gamnum_chol_backsolve(test_context(), l, b, b, gamnum_none()));
    gn_fill(item_of(a, 1), 0);
    assert_status(gamnum_chol_solve(test_context(), a, b, b, gamnum_none(), gamnum_none()),
                  GAMNUM_NOT_POSITIVE_DEFINITE);
}
END_TEST

/* LAPACK would print a complaint and go on, or exit. */
START_TEST(bad_arguments_never_reach_lapack) {
    gamnum_view square = scratch_batch(GAMNUM_F64, N, N, 1);
    gamnum_view tall = scratch_batch(GAMNUM_F64, M, N, 1);
    gamnum_view floats = scratch_batch(GAMNUM_F32, N, N, 1);
    double reciprocal = 0;
    const int refusals[] = {gn_potrf(tall),
                            gn_potrf(gamnum_transposed(square)),
                            gn_potrf(gamnum_on_device(square)),
                            gn_potrs(square, floats),
                            gn_pocon(square, -1, &reciprocal),
                            gn_gemm(1, tall, GN_AS_IS, tall, GN_AS_IS, 0, square),
                            gn_syrk(1, tall, GN_AS_IS, 0, square),
                            gn_trsm(GN_LEFT, square, GN_LOWER_TRIANGLE, GN_AS_IS, tall),
                            gn_geqrf(tall, square)};
    for (size_t index = 0; index < sizeof refusals / sizeof *refusals; index++) {
        ck_assert_int_eq(refusals[index], GAMNUM_INVALID_ARGUMENT);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("arguments");
    TCase *misuse = add_case(suite, "misuse");
    tcase_add_loop_test(misuse, each_fault_of_each_operand_is_refused, 0, OPS);
    tcase_add_loop_test(misuse, missing_inputs_and_context_are_refused, 0, OPS);
    tcase_add_loop_test(misuse, an_output_that_partly_overlaps_is_refused, 0, OPS);
    tcase_add_test(misuse, shapes_that_have_no_meaning_are_refused);
    tcase_add_test(misuse, bad_arguments_never_reach_lapack);
    TCase *empty = add_case(suite, "empty");
    tcase_add_loop_test(empty, a_batch_of_no_items_succeeds, 0, OPS);
    tcase_add_test(empty, matrices_of_order_zero_succeed_with_determinant_one);
    tcase_add_test(empty, a_solve_with_no_right_sides_still_factors);
    return suite;
}
