/* The normal equations' factor and inverse: what comes of them, and how often they are made. */
#include "base/elements.h"
#include "src/fit/solver/normal_inverse.h"
#include "src/route/router.h"
#include "tests/fit/problem.h"

#include <math.h>
#include <string.h>

enum { ACROSS = 5, LEVELS = 9 };

/* Two free columns, a tensor product with a margin of this size, and a random effect, which
 * makes X'X singular. */
static fit_problem tensor_problem(family_and_link pair, int64_t size) {
    int64_t cells = size * ACROSS;
    fit_problem problem = random_problem(pair, 4 * (cells + LEVELS), 2 + cells + LEVELS, 1);
    for (int64_t i = 0; i < problem.x.rows; i++) {
        for (int64_t level = 0; level < LEVELS; level++) {
            *cell(problem.x, i, 2 + cells + level) = i % LEVELS == level;
        }
    }
    add_differences(&problem, 2, size, 2, 30);
    add_differences(&problem, 2, ACROSS, 1, 2);
    add_differences(&problem, 2 + cells, LEVELS, 0, 0.5);
    gamnum_view margin = problem.penalties[0].s;
    gamnum_view s = problem.penalties[0].s = scratch_matrix(cells, cells);
    for (int64_t j = 0; j < cells; j++) {
        for (int64_t i = j % ACROSS; i < cells; i += ACROSS) {
            *cell(s, i, j) = *cell(margin, i / ACROSS, j / ACROSS);
        }
    }
    problem.penalties[1].repeats = size;
    return problem;
}

static gamnum_view product_of(gamnum_view a, gn_transpose a_op, gamnum_view b, gn_transpose b_op) {
    gamnum_view c = scratch_matrix(a_op ? a.cols : a.rows, b_op ? b.rows : b.cols);
    ck_assert_int_eq(gn_gemm(1, a, a_op, b, b_op, 0, c), 0);
    return c;
}

static gamnum_view poisoned(int64_t rows, int64_t cols) {
    gamnum_view matrix = scratch_matrix(rows, cols);
    gn_fill(matrix, NAN);
    return matrix;
}

static void require_hat(gn_normal *normal, gamnum_view inverse) {
    const gn_penalties *penalties = normal->penalties;
    gamnum_view half = scratch_matrix(penalties->rows, penalties->p);
    gamnum_view hat = scratch_matrix(penalties->rows, penalties->rows);
    gn_penalty_root_times(penalties, inverse, half);
    gn_times_penalty_root(penalties, half, GN_AS_IS, hat);
    double traces[3];
    double squares[9];
    assert_ok(gn_normal_traces(normal, traces, squares));
    int64_t *owners = scratch_matrix(hat.rows, 1).data;
    int64_t *places = scratch_matrix(hat.rows, 1).data;
    int64_t skipped = gn_first_penalty_row(penalties, 1);
    for (int64_t a = 0; a < hat.rows; a++) {
        owners[a] = (a >= skipped) + (a >= gn_first_penalty_row(penalties, 2));
        places[a] = gn_max(a - skipped, -1);
        traces[owners[a]] -= *cell(hat, a, a);
    }
    for (int64_t i = 0; i < gn_elements(hat); i++) {
        squares[owners[i % hat.rows] + 3 * owners[i / hat.rows]] -= pow(*cell(hat, i, 0), 2);
    }
    for (int i = 0; i < 9; i++) {
        require_near(traces[i % 3], 0, 1e-9);
        require_near(squares[i], 0, 1e-9);
    }
    gamnum_view placed = poisoned(hat.rows - skipped, hat.rows - skipped);
    assert_ok(gn_normal_penalty_hat(normal, places, placed));
    gn_mirror_lower(placed);
    require_near(relative_gap(placed, gn_block(hat, skipped, skipped, placed.rows, placed.rows)), 0,
                 1e-11);
}

/* With column 1 dropped. */
static void require_dense_answers(gn_normal *normal, gamnum_view x) {
    int64_t p = x.cols;
    gamnum_view gram = product_of(x, GN_TRANSPOSE, x, GN_AS_IS);
    gn_fill(gn_block(gram, 1, 0, 1, p), 0);
    gn_fill(gn_block(gram, 0, 1, p, 1), 0);
    gamnum_view inverse = scratch_copy(gram);
    gn_penalties_add_to(normal->penalties, inverse.data);
    *cell(inverse, 1, 1) = 1;
    ck_assert_int_eq(gn_potrf(inverse), 0);
    double expected_logdet = 0;
    for (int64_t j = 0; j < p; j++) {
        expected_logdet += 2 * log(*cell(inverse, j, j));
    }
    gn_potri(inverse);
    gn_mirror_lower(inverse);
    *cell(inverse, 1, 1) = 0;

    double logdet = 0;
    double inflation = 0;
    for (int kept = 0; kept < 2; kept++) {
        gamnum_view square = poisoned(p, p);
        assert_ok(gn_normal_invert(normal, square, &logdet, &inflation));
        require_near(relative_gap(square, inverse), 0, 1e-11);
        require_near(logdet, expected_logdet, 1e-9);
        require_hat(normal, inverse);
    }
    gamnum_view right = gn_block(x, 0, 2, p, 6);
    gamnum_view solution = poisoned(p, 6);
    assert_ok(gn_normal_solve_each(normal, right, solution));
    require_near(relative_gap(solution, product_of(inverse, GN_AS_IS, right, GN_AS_IS)), 0, 1e-11);
    double *variances = poisoned(x.rows, 1).data;
    assert_ok(gn_normal_row_variances(normal, variances));
    gamnum_view last = gn_block(x, x.rows - 1, 0, 1, p);
    gamnum_view variance =
        product_of(product_of(last, GN_AS_IS, inverse, GN_AS_IS), GN_AS_IS, last, GN_TRANSPOSE);
    require_near(variances[x.rows - 1], *cell(variance, 0, 0), 1e-11);

    gamnum_view root = poisoned(p, p);
    assert_ok(gn_normal_inverse_root(normal, root));
    require_near(relative_gap(product_of(root, GN_AS_IS, root, GN_TRANSPOSE), inverse), 0, 1e-11);
    root = poisoned(p, p);
    assert_ok(gn_normal_gram_root(normal, root));
    require_near(relative_gap(product_of(root, GN_TRANSPOSE, root, GN_AS_IS), gram), 0, 1e-13);
}

static int64_t calls_of(const char *op) {
    return gamnum_call_count(test_context(), op,
                             backend_under_test() == ON_CPU ? GAMNUM_CPU : GAMNUM_GPU);
}

START_TEST(the_kept_matrices_give_the_dense_answers) {
    fit_problem problem = tensor_problem(every_pair[0], _i);
    gamnum_model model = model_of(&problem);
    gamnum_design *design = NULL;
    gn_penalties penalties;
    gn_normal normal;
    assert_ok(gamnum_design_create(test_context(), problem.x, &design));
    assert_ok(gn_penalties_open(&penalties, test_context(), problem.x.cols, &model));
    assert_ok(gn_normal_open(&normal, design));
    double *dropped = scratch_matrix(problem.x.cols, 1).data;
    normal.penalties = &penalties;
    normal.dropped = dropped;
    assert_ok(gn_normal_form(&normal, gn_design_job(design, &gn_op_design_crossprod)));
    ck_assert(gn_on_device(normal.gram) == (backend_under_test() == ON_GPU));
    assert_ok(gn_normal_need_factor(&normal));
    dropped[1] = 1;
    require_dense_answers(&normal, problem.x);
    ck_assert_int_eq(calls_of("chol_solve"), 2);
    assert_ok(gn_normal_need_factor(&normal));
    penalties.sp[0] *= 100;
    gn_normal_forget_factor(&normal);
    require_dense_answers(&normal, problem.x);
    gn_normal_close(&normal);
    gn_penalties_close(&penalties);
    gamnum_design_free(design);
}
END_TEST

typedef struct traffic {
    int64_t matrix_bytes, matrices;
} traffic;

static void count_matrices(const gamnum_event *event, void *data) {
    traffic *seen = data;
    seen->matrices += event->rows == event->cols &&
                      event->bytes_to_device + event->bytes_from_device >= seen->matrix_bytes;
}

START_TEST(a_trial_factors_once_and_moves_no_matrix) {
    fit_problem problem = tensor_problem(every_pair[0], 14);
    problem.reml = true;
    problem.model.wants_roots = true;
    traffic seen = {.matrix_bytes = problem.x.cols * problem.x.cols * 4};
    gamnum_set_log(test_context(), count_matrices, &seen);
    const gamnum_fit *fit = fit_ok(&problem);
    require(!fit->used_qr && fit->reml_iterations > 2,
            "it was not a search by the normal equations");
    require(calls_of("chol_solve") <= fit->reml_iterations + 1, "%d factors",
            (int)calls_of("chol_solve"));
    ck_assert_int_eq(calls_of("invert_hessian"), calls_of("chol_solve") + 1); /* and the root */
    ck_assert_int_eq(seen.matrices, backend_under_test() == ON_GPU ? 2 : 0);  /* both roots */
}
END_TEST

START_TEST(the_matrices_go_to_the_gpu_that_inverts_them_though_x_does_not) {
    fit_problem problem = tensor_problem(every_pair[0], 14);
    problem.reml = true;
    double score = fit_ok(&problem)->reml;
    int64_t passes = calls_of("pirls_pass");
    int64_t traces = calls_of("penalty_traces");
    assert_ok(gamnum_set_option(test_context(), "device", "auto"));
    assert_ok(gamnum_set_option(test_context(), "chol_min_p", "1"));
    assert_ok(gamnum_set_option(test_context(), "batched_min_flops", "1e15"));
    require_near(fit_ok(&problem)->reml, score, 1e-8);
    ck_assert_int_eq(calls_of("pirls_pass"), passes);
    ck_assert_int_eq(calls_of("penalty_traces"), 2 * traces - 1);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("hessian");
    TCase *small = add_case(suite, "small");
    tcase_add_loop_test(small, the_kept_matrices_give_the_dense_answers, 13, 15);
    tcase_add_test(add_slow_case(suite), a_trial_factors_once_and_moves_no_matrix);
    if (backend_under_test() == ON_GPU) {
        tcase_add_test(small, the_matrices_go_to_the_gpu_that_inverts_them_though_x_does_not);
    }
    TCase *large = add_case(suite, "large");
    tcase_set_tags(large, "panels");
    tcase_add_loop_test(large, the_kept_matrices_give_the_dense_answers, 60, 61);
    return suite;
}
