/* The design's products, the Newton step, and the rows of a pass in the tails. */
#include "base/elements.h"
#include "base/family/family.h"
#include "src/design/design.h"
#include "src/route/router.h"
#include "tests/fit/problem.h"
#include "tests/support/operands.h"

#include <string.h>

static const int64_t shapes[][2] = {{1, 1},    {7, 3},     {255, 4}, {256, 13},
                                    {300, 24}, {513, 25},  {40, 70}, {1100, 50},
                                    {5000, 9}, {270, 140}, {9, 1030}};
enum { SHAPE_COUNT = sizeof shapes / sizeof *shapes };

static gamnum_view random_matrix(int64_t rows, int64_t cols, uint64_t seed) {
    gamnum_view matrix = scratch_matrix(rows, cols);
    random_fill(matrix, seed);
    return matrix;
}

static gamnum_view product(gamnum_view a, gn_transpose a_op, gamnum_view b) {
    gamnum_view c = scratch_matrix(a_op ? a.cols : a.rows, b.cols);
    gn_gemm(1, a, a_op, b, GN_AS_IS, 0, c);
    return c;
}

static gamnum_view weighted_gram(gamnum_view x, gamnum_view w) {
    gamnum_view weighted = scratch_copy(x);
    for (int64_t j = 0; gn_present(w) && j < x.cols; j++) {
        for (int64_t i = 0; i < x.rows; i++) {
            *cell(weighted, i, j) *= *cell(w, i, 0);
        }
    }
    return product(x, GN_TRANSPOSE, weighted);
}

static gamnum_design *design_of(gamnum_view x) {
    gamnum_design *design = NULL;
    assert_ok(gamnum_design_create(test_context(), x, &design));
    return design;
}

#define require_equal(actual, expected)                                                            \
    require(relative_gap(actual, expected) < 1e-12, "%s is off by %g", #actual,                    \
            relative_gap(actual, expected))

static operand blank(int64_t rows, int64_t cols, placement where) {
    return place_blank(GAMNUM_F64, rows, cols, 1, where);
}

static void check_crossprod(gamnum_design *design, gamnum_view x, gamnum_view w, placement where) {
    gamnum_view v = random_matrix(x.rows, 2, 4);
    operand xtwx = blank(x.cols, x.cols, where);
    operand xtv = blank(x.cols, 2, where);
    assert_ok(gamnum_design_crossprod(design, gn_present(w) ? place(w, where).view : w,
                                      place(v, where).view, xtwx.view, xtv.view));
    gamnum_view expected = weighted_gram(x, w);
    gn_zero_upper(expected);
    require_equal(fetch(xtwx), expected);
    require_equal(fetch(xtv), product(x, GN_TRANSPOSE, v));
    xtv = blank(x.cols, 2, where);
    assert_ok(gamnum_design_crossprod(design, gamnum_none(), v, gamnum_none(), xtv.view));
    require_equal(fetch(xtv), product(x, GN_TRANSPOSE, v));
}

static void check_variances(gamnum_design *design, gamnum_view x, placement where) {
    gamnum_view v = scratch_matrix(x.cols, x.cols);
    random_spd(v, 5);
    gamnum_view xv = product(x, GN_AS_IS, v);
    gamnum_view expected = scratch_matrix(x.rows, 1);
    for (int64_t j = 0; j < x.cols; j++) {
        gn_fill(gn_block(v, 0, j, j, 1), NAN);
        for (int64_t i = 0; i < x.rows; i++) {
            *cell(expected, i, 0) += *cell(xv, i, j) * *cell(x, i, j);
        }
    }
    operand variances = blank(x.rows, 1, where);
    assert_ok(gamnum_design_variances(design, place(v, where).view, variances.view));
    require_equal(fetch(variances), expected);
}

static void check_products(int64_t n, int64_t p, placement of_x, placement of_others) {
    gamnum_view x = random_matrix(n, p, 1);
    gamnum_design *design = design_of(place(x, of_x).view);
    gamnum_view b = random_matrix(p, 3, 2);
    operand xb = blank(n, 3, of_others);
    assert_ok(gamnum_design_multiply(design, place(b, of_others).view, xb.view));
    require_equal(fetch(xb), product(x, GN_AS_IS, b));
    check_crossprod(design, x, random_matrix(n, 1, 3), of_others);
    check_crossprod(design, x, gamnum_none(), of_others);
    check_variances(design, x, of_others);
    gamnum_design_free(design);
}

START_TEST(products_in_every_placement) {
    const int64_t *shape = shapes[_i % SHAPE_COUNT];
    check_products(shape[0], shape[1], placement_at(_i), placement_at(_i / 3));
}
END_TEST

START_TEST(products_on_threads_and_in_chunks) {
    assert_ok(gamnum_set_option(test_context(), "threads", "4"));
    assert_ok(gamnum_set_option(test_context(), "gpu_memory_limit", "2000000"));
    check_products(20011, 30, placement_at(_i), placement_at(0));
}
END_TEST

START_TEST(products_name_what_is_not_finite) {
    gamnum_view x = random_matrix(40, 3, 1);
    gamnum_view w = scratch_matrix(40, 1);
    gamnum_view gram = scratch_matrix(3, 3);
    *cell(x, 9, 1) = NAN;
    gamnum_design *design = design_of(x);
    assert_status(gamnum_design_crossprod(design, w, gamnum_none(), gram, gamnum_none()),
                  GAMNUM_NOT_FINITE);
    require_message("X is NaN at row 10, column 2");
    *cell(w, 4, 0) = INFINITY;
    assert_status(gamnum_design_crossprod(design, w, gamnum_none(), gram, gamnum_none()),
                  GAMNUM_NOT_FINITE);
    require_message("w is infinite at row 5");
    assert_status(gamnum_design_crossprod(design, w, w, gram, gamnum_none()),
                  GAMNUM_INVALID_ARGUMENT);
    assert_status(gamnum_design_multiply(design, w, scratch_matrix(40, 1)),
                  GAMNUM_INVALID_ARGUMENT);
    require_message("b is 40 x 1 but must be 3 x 1");
    gamnum_design_free(design);
    assert_status(gamnum_design_create(test_context(), gamnum_matrix(x.data, 40, 0), &design),
                  GAMNUM_INVALID_ARGUMENT);
    require(!design, "a refused design was returned");
}
END_TEST

static void require_step(gamnum_view hessian, double ridge, gamnum_view step,
                         gamnum_view gradient) {
    gamnum_view damped = scratch_copy(hessian);
    for (int64_t j = 0; j < damped.cols; j++) {
        *cell(damped, j, j) += ridge * fabs(*cell(damped, j, j));
    }
    double gap = relative_gap(product(damped, GN_AS_IS, step), gradient);
    require(gap < 1e-9, "the step is off by %g", gap);
}

START_TEST(a_newton_step_solves_the_penalized_equations) {
    placement where = placement_at(_i);
    gamnum_view x = random_matrix(500, 20, 1);
    gamnum_view w = random_matrix(500, 1, 2);
    gamnum_view gradient = random_matrix(20, 1, 3);
    gamnum_view hessian = weighted_gram(x, w);
    gamnum_view penalty = scratch_matrix(20, 20);
    for (int64_t j = 0; j < 20; j++) {
        *cell(hessian, j, j) += *cell(penalty, j, j) = 100 + (double)j;
    }
    gamnum_design *design = design_of(place(x, placement_at(_i / 2)).view);
    for (int call = 0; call < 2; call++) {
        operand step = blank(20, 1, where);
        double ridge = -1;
        assert_ok(gamnum_newton_step(design, place(w, where).view, place(gradient, where).view,
                                     place(penalty, where).view, 1, step.view, &ridge));
        require(ridge == 0, "a ridge of %g was not needed", ridge);
        require_step(hessian, 0, fetch(step), gradient);
    }
    gamnum_design_free(design);
}
END_TEST

static int64_t calls_of(const char *op) {
    return gamnum_call_count(test_context(), op, GAMNUM_CPU) +
           gamnum_call_count(test_context(), op, GAMNUM_GPU);
}

START_TEST(an_indefinite_step_takes_a_ridge_and_one_pass) {
    gamnum_view x = random_matrix(500, 20, 1);
    gamnum_view w = random_matrix(500, 1, 2);
    gamnum_view gradient = random_matrix(20, 1, 3);
    gamnum_view step = scratch_matrix(20, 1);
    gamnum_design *design = design_of(x);
    double ridge = 0;
    assert_ok(gamnum_newton_step(design, w, gradient, gamnum_none(), 1e6, step, &ridge));
    require(ridge > 1 && calls_of("design_crossprod") == 1, "the ridge is %g", ridge);
    require_step(weighted_gram(x, w), ridge, step, gradient);
    double too_small = ridge / 10;
    assert_status(gamnum_newton_step(design, w, gradient, gamnum_none(), too_small, step, &ridge),
                  GAMNUM_NOT_POSITIVE_DEFINITE);
    require(ridge == too_small, "the last ridge tried is %g", ridge);
    *cell(gradient, 2, 0) = NAN;
    assert_status(gamnum_newton_step(design, w, gradient, gamnum_none(), 1, step, NULL),
                  GAMNUM_NOT_FINITE);
    require_message("gradient is NaN at row 3");
    gamnum_design_free(design);
}
END_TEST

START_TEST(a_singular_step_is_not_let_through_by_rounding) {
    gamnum_view x = random_matrix(100, 5, _i);
    for (int64_t i = 0; i < 100; i++) {
        *cell(x, i, 4) = *cell(x, i, 0) / 3 - *cell(x, i, _i % 3 + 1);
    }
    gamnum_view gradient = product(x, GN_TRANSPOSE, random_matrix(100, 1, 50));
    gamnum_view step = scratch_matrix(5, 1);
    gamnum_design *design = design_of(x);
    double ridge = 0;
    assert_ok(gamnum_newton_step(design, gamnum_none(), gradient, gamnum_none(), 1, step, &ridge));
    require(ridge == 1e-10, "the ridge is %g", ridge);
    require_step(weighted_gram(x, gamnum_none()), ridge, step, gradient);
    gamnum_design_free(design);
}
END_TEST

/* One row through the back end: its deviance, score, Newton weight, and whether it is invalid. */
static void pass_one_row(family_and_link pair, double y, double eta, double out[4]) {
    const double one = 1;
    double sums[GN_SUM_COUNT];
    gn_row_model model = {
        .family = pair.family, .link = pair.link, .weights = GN_NEWTON, .theta = {0.5}};
    gn_job job = {.op = &gn_op_pirls_pass,
                  .parameters = &model,
                  .operand = {[GN_DESIGN_X] = gamnum_vector(&one, 1),
                              [GN_DESIGN_B] = gamnum_vector(&eta, 1),
                              [GN_DESIGN_Y] = gamnum_vector(&y, 1),
                              [GN_DESIGN_XTV] = gamnum_vector(&out[1], 1),
                              [GN_DESIGN_GRAM] = gamnum_vector(&out[2], 1),
                              [GN_DESIGN_SUMS] = gamnum_matrix(sums, 1, GN_SUM_COUNT)}};
    assert_ok(gn_route(test_context(), &job));
    out[0] = sums[GN_SUM_DEVIANCE];
    out[3] = sums[GN_SUM_INVALID];
}

START_TEST(the_tails_keep_their_digits) {
    /* The deviances are from the closed forms; the probit's is from R's pnorm(log.p = TRUE). */
    const struct {
        int pair;
        double y, eta, deviance;
    } rows[] = {{3, 1, -800, 1600},
                {3, 1, 40, 2 * exp(-40)},
                {3, 0.5, 800, 800 - 2 * log(2)},
                {4, 1, -40, 1609.2168840275075},
                {4, 0, 24.99, 632.77811839727337},
                {5, 0, 30, 2 * exp(30)},
                {5, 1, -100, 200},
                {6, 0, 1e12, 2 * log(GN_PI * 1e12)},
                {8, 0, -700, 2 * exp(-700)},
                {8, 1, 700, 2 * exp(700)},
                {13, 1, -600, 2 * exp(600)},
                {14, 0, 100, 100 + log(2)}};
    double row[4];
    double above[4];
    double below[4];
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        family_and_link pair = every_pair[rows[i].pair];
        double h = pair.link == GAMNUM_LINK_CAUCHIT ? 1e7 : 1e-4;
        pass_one_row(pair, rows[i].y, rows[i].eta, row);
        pass_one_row(pair, rows[i].y, rows[i].eta + h, above);
        pass_one_row(pair, rows[i].y, rows[i].eta - h, below);
        require_near(row[0] / rows[i].deviance, 1, 1e-13);
        require_near(row[1], (below[0] - above[0]) / 4 / h, 1e-7 * fabs(row[1]));
        require_near(row[2], (below[1] - above[1]) / 2 / h, 1e-7 * (fabs(row[2]) + fabs(row[1])));
    }
    const struct {
        int pair;
        double y, eta;
    } out_of_range[] = {{7, 1, 0.1}, {8, 1, 710},  {9, 0, -1}, {10, 2, -1},
                        {11, 1, 0},  {14, 1, NAN}, {3, 0, NAN}};
    for (size_t i = 0; i < sizeof out_of_range / sizeof *out_of_range; i++) {
        pass_one_row(every_pair[out_of_range[i].pair], out_of_range[i].y, out_of_range[i].eta, row);
        require(row[3] == 1 && row[0] == 0 && row[2] == 0, "row %zu is taken as in range", i);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("design");
    TCase *products = add_case(suite, "products");
    tcase_add_loop_test(products, products_in_every_placement, 0,
                        (int)full_or_short(30, SHAPE_COUNT));
    tcase_add_test(products, products_name_what_is_not_finite);
    TCase *newton = add_case(suite, "newton");
    tcase_add_loop_test(newton, a_newton_step_solves_the_penalized_equations, 0, placement_count());
    tcase_add_test(newton, an_indefinite_step_takes_a_ridge_and_one_pass);
    tcase_add_loop_test(newton, a_singular_step_is_not_let_through_by_rounding, 0, 12);
    tcase_add_test(add_case(suite, "tails"), the_tails_keep_their_digits);
    add_sampled_test(add_bulk_case(suite), products_on_threads_and_in_chunks, 3, 2);
    return suite;
}
