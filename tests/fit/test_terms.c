/* Designs of terms, against the same X held dense. */
#include "base/elements.h"
#include "base/terms/plan.h"
#include "cpu/simd/levels.h"
#include "src/design/design.h"
#include "src/route/ops.h"
#include "tests/fit/reference.h"
#include "tests/fit/terms.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static gamnum_view random_matrix(int64_t rows, int64_t cols, uint64_t seed) {
    gamnum_view matrix = scratch_matrix(rows, cols);
    random_fill(matrix, seed);
    return matrix;
}

typedef struct products {
    gamnum_view xb, xtwx, xtv, variances;
} products;

static products products_of(gamnum_design *design, int64_t n, int64_t p) {
    products made = {random_matrix(n, 2, 1), gamnum_transposed(random_matrix(p, p, 1)),
                     random_matrix(p, 2, 1), random_matrix(n, 1, 1)};
    assert_ok(gamnum_design_multiply(design, gamnum_transposed(random_matrix(2, p, 2)), made.xb));
    assert_ok(gamnum_design_crossprod(design, random_matrix(n, 1, 3), random_matrix(n, 2, 4),
                                      made.xtwx, made.xtv));
    assert_ok(gamnum_design_variances(design, random_matrix(p, p, 5), made.variances));
    gamnum_design_free(design);
    return made;
}

static void require_close(gamnum_view actual, gamnum_view expected, const char *name,
                          uint64_t seed) {
    double size = 1;
    double error = 0;
    for (int64_t i = 0; i < gn_elements(actual); i++) {
        double right = gn_element(expected, i % actual.rows, i / actual.rows);
        double gap = fabs(gn_element(actual, i % actual.rows, i / actual.rows) - right);
        size = fmax(size, fabs(right));
        error = gap <= error ? error : gap;
        require(!isnan(gap), "%s is NaN for seed %d", name, (int)seed);
    }
    require(error <= 1e-12 * size, "%s is off by %g for seed %d", name, error, (int)seed);
}

static void require_dense_products(const term_list *list, const char *kernel) {
    gamnum_view x = expanded(list);
    gamnum_design *dense = NULL;
    assert_ok(gamnum_design_create(test_context(), x, &dense));
    products expected = products_of(dense, x.rows, x.cols);
    products actual = products_of(design_of(list), x.rows, x.cols);
    require(strcmp(last_call()->kernel, kernel) == 0, "the kernel %s ran", last_call()->kernel);
    require_close(actual.xb, expected.xb, "X B", list->seed);
    require_close(actual.xtwx, expected.xtwx, "X'WX", list->seed);
    require_close(actual.xtv, expected.xtv, "X'V", list->seed);
    require_close(actual.variances, expected.variances, "diag(X V X')", list->seed);
}

enum { SHARED_INDEX, BOTH_INDEXED, ONE_MULTIPLIED_OUT, DENSE_GRAM, GROUPED, SORTED, TABLE_KINDS };

/* As the route under test plans them for X'WX. */
static void count_tables(const term_list *list, int counts[TABLE_KINDS]) {
    gamnum_design *design = design_of(list);
    gn_compact_plan plan;
    gn_job job = {
        .op = &gn_op_design_crossprod, .m = list->n, .operand[GN_DESIGN_GRAM] = design->x};
    int lanes = backend_under_test() == ON_CPU ? gn_simd(GAMNUM_F64)->lanes : 0;
    require(gn_plan_compact(&plan, design->terms, &job, lanes), "no plan");
    counts[SORTED] += plan.sorted_by != NULL;
    for (const gn_side_pair *pair = plan.pairs; pair < plan.pairs + plan.pair_count; pair++) {
        counts[SHARED_INDEX] += pair->unfolded && !pair->diagonal;
        counts[BOTH_INDEXED] += !pair->unfolded && pair->inner->indexed && pair->outer->indexed;
        counts[ONE_MULTIPLIED_OUT] +=
            gn_max(pair->inner - plan.sides, pair->outer - plan.sides) >= plan.own_count;
        counts[GROUPED] += pair->grouped && pair->inner->indexed;
        counts[DENSE_GRAM] += gn_is_dense_gram(pair);
    }
    free(plan.memory);
    gamnum_design_free(design);
}

START_TEST(products_are_those_of_the_expanded_rows) {
    int counts[TABLE_KINDS] = {0};
    for (uint64_t seed = 0; seed < (is_short_run() ? 30 : 150); seed++) {
        term_list list = {.n = (int64_t[]){1, 37, 300, 300, 2300}[seed % 5], .seed = seed};
        add_random_terms(&list);
        require_dense_products(&list, "compact");
        count_tables(&list, counts);
        release_scratch();
    }
    for (int kind = 0; kind <= (backend_under_test() == ON_CPU ? GROUPED : DENSE_GRAM); kind++) {
        require(counts[kind] >= full_or_short(5, 1), "only %d tables of kind %d were tried",
                counts[kind], kind);
    }
}
END_TEST

/* Tensor products on one index of many levels make tables so large that a CPU sorts the rows, and
 * the first case has two windows of them. The last terms have other than one run to a row. */
START_TEST(sorted_rows_give_the_same_products) {
    bool on_cpu = backend_under_test() == ON_CPU;
    term_list list = {.n = !on_cpu ? 1500 : _i ? 10000 : 132000, .seed = 7};
    gamnum_margin_kind kind = _i ? GAMNUM_MARGIN_CUBIC : GAMNUM_MARGIN_LOOKUP;
    gamnum_margin place = random_margin(&list, kind, _i ? 150 : 4000, _i ? 8 : 4, 1);
    for (int k = 0; k < 2; k++) {
        gamnum_margin other = random_margin(&list, GAMNUM_MARGIN_LOOKUP, 300, _i ? 4 : 3, 1);
        add_term(&list, (gamnum_margin[]){place, other}, 2);
    }
    add_term(&list, (gamnum_margin[]){random_margin(&list, GAMNUM_MARGIN_DENSE, 1, _i ? 40 : 1, 1)},
             1);
    add_term(&list, (gamnum_margin[]){random_margin(&list, GAMNUM_MARGIN_SPARSE, 1, 3, 1)}, 1);
    add_term(&list, (gamnum_margin[]){random_margin(&list, GAMNUM_MARGIN_LOOKUP, 9, 4, 2)}, 1)
        ->summands = 2;
    int counts[TABLE_KINDS] = {0};
    count_tables(&list, counts);
    require(counts[SORTED] == on_cpu, "sorted: %d", counts[SORTED]);
    assert_ok(gamnum_set_option(test_context(), "threads", _i ? "2" : "1"));
    require_dense_products(&list, "compact");
}
END_TEST

/* An intercept, two cubics, a random effect and its interaction with a lookup: 1 + 8 + 8 + 9 + 18.
 */
static void add_model_terms(term_list *list) {
    gamnum_margin factor = random_margin(list, GAMNUM_MARGIN_INDICATOR, 9, 9, 1);
    add_term(list, NULL, 0);
    for (int k = 0; k < 2; k++) {
        add_term(list, (gamnum_margin[]){random_margin(list, GAMNUM_MARGIN_CUBIC, 12, 8, 1)}, 1);
    }
    add_term(list, &factor, 1);
    add_term(list, (gamnum_margin[]){random_margin(list, GAMNUM_MARGIN_LOOKUP, 20, 2, 1), factor},
             2);
}

/* The first limit leaves room for the terms and a few blocks of runs. The second does not, so a GPU
 * gets X in chunks. */
START_TEST(threads_and_a_memory_limit_change_only_rounding) {
    term_list list = {.n = 30000, .seed = 1};
    add_model_terms(&list);
    assert_ok(gamnum_set_option(test_context(), "threads", "3"));
    assert_ok(gamnum_set_option(test_context(), "gpu_memory_limit", _i ? "1100K" : "6M"));
    require_dense_products(&list, _i && backend_under_test() != ON_CPU ? "design" : "compact");
    products first = products_of(design_of(&list), list.n, 44);
    products again = products_of(design_of(&list), list.n, 44);
    require(memcmp(first.xtwx.data, again.xtwx.data, (size_t)gn_bytes(first.xtwx)) == 0,
            "X'WX differs");
}
END_TEST

/* An intercept, a random effect, its slope on a covariate, and a curve for each level: more columns
 * than a dense X may have. Threads divide the cells of such terms. */
START_TEST(terms_of_very_many_levels_multiply) {
    enum { N = 70000, LEVELS = 220000, Q = 3, P = 1 + (2 + Q) * LEVELS };
    term_list list = {.n = N, .seed = 6};
    gamnum_margin factor = random_margin(&list, GAMNUM_MARGIN_INDICATOR, 1, LEVELS, 1);
    gamnum_margin curve = random_margin(&list, GAMNUM_MARGIN_LOOKUP, 20, Q, 1);
    const double *by = random_matrix(N, 1, 1).data;
    add_term(&list, NULL, 0);
    add_term(&list, &factor, 1);
    add_term(&list, &factor, 1)->by = by;
    add_term(&list, (gamnum_margin[]){curve, factor}, 2);
    gamnum_view b = random_matrix(P, 1, 2);
    gamnum_view v = random_matrix(N, 1, 3);
    products expected = {.xb = scratch_matrix(N, 1), .xtv = scratch_matrix(P, 1)};
    for (int64_t i = 0; i < N; i++) {
        for (int64_t k = -1; k < 2 + Q; k++) {
            int64_t col = k < 0 ? 0 : 1 + k * LEVELS + factor.index[i];
            double x = k < 1 ? 1 : k == 1 ? by[i] : *cell(curve.table, curve.index[i], k - 2);
            *cell(expected.xb, i, 0) += x * *cell(b, col, 0);
            *cell(expected.xtv, col, 0) += x * *cell(v, i, 0);
        }
    }
    assert_ok(gamnum_set_option(test_context(), "threads", _i ? "3" : "1"));
    gamnum_design *design = design_of(&list);
    products actual = {.xb = random_matrix(N, 1, 4), .xtv = random_matrix(P, 1, 5)};
    assert_ok(gamnum_design_multiply(design, b, actual.xb));
    assert_ok(gamnum_design_crossprod(design, gamnum_none(), v, gamnum_none(), actual.xtv));
    require_close(actual.xb, expected.xb, "X b", list.seed);
    require_close(actual.xtv, expected.xtv, "X'v", list.seed);
    gamnum_design_free(design);
}
END_TEST

START_TEST(a_gpu_declines_to_stream_very_many_levels) {
    enum { N = 100000, LEVELS = 600 };
    term_list list = {.n = N, .seed = 8};
    add_term(&list, (gamnum_margin[]){random_margin(&list, GAMNUM_MARGIN_INDICATOR, 1, LEVELS, 1)},
             1);
    assert_ok(gamnum_set_option(test_context(), "gpu_memory_limit", "400K"));
    gamnum_design *design = design_of(&list);
    bool on_cpu = backend_under_test() == ON_CPU;
    assert_status(gamnum_design_multiply(design, random_matrix(LEVELS, 1, 1), scratch_matrix(N, 1)),
                  on_cpu ? GAMNUM_OK : GAMNUM_TOO_LARGE);
    require_message(on_cpu ? "" : "too wide to stream");
    gamnum_design_free(design);
}
END_TEST

static fit_problem model_on(const term_list *list, family_and_link pair) {
    fit_problem problem = random_problem(pair, list->n, 2, 1);
    problem.x = expanded(list);
    draw_response(&problem, 6, 2);
    add_weights_and_offset(&problem, 3);
    add_differences(&problem, 1, 8, 1, 2);
    add_differences(&problem, 17, 9, 0, 30);
    add_differences(&problem, 26, 18, 0, 50);
    return problem;
}

/* Case 0 is a plain fit, 1 has a repeated term and so needs QR, and 2 and 3 are those by REML. */
START_TEST(fits_are_those_of_the_expanded_rows) {
    term_list list = {.n = 500, .seed = 2};
    add_model_terms(&list);
    if (_i % 2) {
        add_term(&list, NULL, 0);
    }
    fit_problem problem = model_on(&list, (family_and_link){GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_LOG});
    problem.reml = _i >= 2;
    const gamnum_fit *expected = fit_ok(&problem);
    for (int k = 1; k < 3; k++) {
        gamnum_view *s = &problem.penalties[k].s;
        *s = scratch_matrix(s->rows, 1);
        gn_fill(*s, 1);
    }
    gamnum_design *design = design_of(&list);
    gamnum_model model = model_of(&problem);
    gamnum_fit *fit = NULL;
    assert_ok((problem.reml ? gamnum_reml : gamnum_pirls)(design, &model, &fit));
    require(fit->used_qr == expected->used_qr && fit->rank == 44, "the wrong path");
    require_same_fit(fit, expected, problem.reml ? 1e-6 : 1e-9);
    if (problem.reml) {
        require_near(relative_gap(gamnum_matrix(fit->reml_hessian, 4, 4),
                                  gamnum_matrix(expected->reml_hessian, 4, 4)),
                     0, 1e-5);
    }
    gamnum_fit_free(fit);
    gamnum_design_free(design);
}
END_TEST

START_TEST(many_responses_stay_on_the_fast_path) {
    term_list list = {.n = 500, .seed = 3};
    add_model_terms(&list);
    fit_problem problem =
        model_on(&list, (family_and_link){GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG});
    gamnum_design *design = design_of(&list);
    gamnum_model model = model_of(&problem);
    model.y.cols = 3;
    model.y.col_stride = 0;
    gamnum_fits *fits = NULL;
    assert_ok(gamnum_pirls_many(design, &model, &fits));
    require(strcmp(last_call()->kernel, "many_fits") == 0, "the careful path ran");
    require_near(relative_gap(gamnum_vector(fits->beta + 2 * fits->p, 44),
                              gamnum_vector(fit_ok(&problem)->beta, 44)),
                 0, 1e-7);
    gamnum_fits_free(fits);
    gamnum_design_free(design);
}
END_TEST

static void require_refusal(const term_list *list, gamnum_status status, const char *term,
                            int64_t row, const char *words) {
    gamnum_design *design = NULL;
    assert_status(
        gamnum_design_create_from_terms(test_context(), list->n, list->terms, list->count, &design),
        status);
    require_message(words);
    const gamnum_error *error = gamnum_last_error(test_context());
    require(!design && strcmp(error->operand, term) == 0 && error->row == row, "%s, row %d",
            error->operand, (int)error->row);
}

START_TEST(bad_terms_are_refused_with_their_row) {
    term_list list = {.n = 20, .seed = 4};
    add_model_terms(&list);
    add_term(&list, (gamnum_margin[]){random_margin(&list, GAMNUM_MARGIN_SPARSE, 1, 3, 1)}, 1);
    gamnum_margin(*margins)[MOST_MARGINS] = list.margins;
#define REFUSED(place, value, status, term, row, words)                                            \
    do {                                                                                           \
        __typeof__(place) good = (place);                                                          \
        (place) = (value);                                                                         \
        require_refusal(&list, GAMNUM_##status, term, row, words);                                 \
        (place) = good;                                                                            \
    } while (0)
    REFUSED(((int32_t *)margins[3][0].index)[6], 9, INVALID_ARGUMENT, "term 4", 7,
            "term 4, row 7: index is 9, but must be from 0 to 8");
    REFUSED(((int32_t *)margins[4][0].index)[0], -1, INVALID_ARGUMENT, "term 5", 1, "index is -1");
    REFUSED(((double *)margins[1][0].x)[19], 1e3, INVALID_ARGUMENT, "term 2", 20, "x is 1000");
    REFUSED(((double *)margins[1][0].x)[2], NAN, NOT_FINITE, "term 2", 3, "x is nan");
    REFUSED(((double *)margins[2][0].knots)[5], -1, INVALID_ARGUMENT, "term 3", 0, "knot 6");
    REFUSED(*cell(margins[4][0].table, 3, 1), INFINITY, NOT_FINITE, "term 5", 0,
            "row 4 of the table");
    REFUSED(margins[4][0].kind, GAMNUM_MARGIN_DENSE + 9, INVALID_ARGUMENT, "term 5", 0, "kind");
    REFUSED(margins[2][0].kind, GAMNUM_MARGIN_DENSE, INVALID_ARGUMENT, "term 3", 0,
            "has 12 rows but must have 20");
    REFUSED(margins[2][0].table.rows, 3, INVALID_ARGUMENT, "term 3", 0, "from 4");
    REFUSED(margins[3][0].index, NULL, INVALID_ARGUMENT, "term 4", 0, "index is NULL");
    REFUSED(margins[4][1].cols, 1 << 30, TOO_LARGE, "term 5", 0, "columns");
    REFUSED(((int32_t *)margins[5][0].index)[0], 20, INVALID_ARGUMENT, "term 6", 0,
            "column 1 has the index 20");
    REFUSED(((int64_t *)margins[5][0].starts)[1], -1, INVALID_ARGUMENT, "term 6", 0, "never fall");
    REFUSED(list.terms[5].summands, 2, INVALID_ARGUMENT, "term 6", 0, "one summand");
    REFUSED(list.terms[1].constraint, scratch_matrix(7, 7), INVALID_ARGUMENT, "term 2", 0,
            "has 7 rows but must have 8");
    REFUSED(list.terms[0].size, 8, INVALID_ARGUMENT, "term 1", 0, "sizeof");
    REFUSED(list.count, 0, INVALID_ARGUMENT, "", 0, "count");
    double by[40] = {[23] = NAN};
    list.terms[0].summands = 2;
    REFUSED(list.terms[0].by, by, NOT_FINITE, "term 1", 4, "row 4 of summand 2: by");
}
END_TEST

START_TEST(a_design_of_no_rows_has_zero_products) {
    term_list list = {.n = 0, .seed = 5};
    add_model_terms(&list);
    gamnum_design *design = design_of(&list);
    gamnum_view xtwx = random_matrix(44, 44, 1);
    assert_ok(gamnum_design_crossprod(design, gamnum_none(), gamnum_none(), xtwx, gamnum_none()));
    require_close(xtwx, scratch_matrix(44, 44), "X'WX", 5);
    gamnum_design_free(design);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("terms");
    TCase *answers = add_case(suite, "answers");
    tcase_add_test(answers, products_are_those_of_the_expanded_rows);
    tcase_add_loop_test(add_slow_case(suite), sorted_rows_give_the_same_products, 0, 1);
    tcase_add_loop_test(answers, sorted_rows_give_the_same_products, 1, 2);
    add_sampled_test(answers, fits_are_those_of_the_expanded_rows, 4, 3);
    tcase_add_test(answers, many_responses_stay_on_the_fast_path);
    TCase *input = add_case(suite, "input");
    tcase_add_test(input, bad_terms_are_refused_with_their_row);
    tcase_add_test(input, a_design_of_no_rows_has_zero_products);
    TCase *bulk = add_bulk_case(suite);
    tcase_add_loop_test(bulk, threads_and_a_memory_limit_change_only_rounding, 0, 2);
    tcase_add_loop_test(bulk, terms_of_very_many_levels_multiply, 0, 2);
    tcase_add_test(bulk, a_gpu_declines_to_stream_very_many_levels);
    return suite;
}
