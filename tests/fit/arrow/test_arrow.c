/* The arrow solver, against the dense one. */
#include "base/elements.h"
#include "tests/fit/arrow/levels.h"
#include "tests/fit/terms.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 420, LEVELS = 60 };

static const family_and_link gaussian = {GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_IDENTITY};
static const family_and_link poisson = {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG};
static const family_and_link logistic = {GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_LOGIT};

typedef gamnum_status (*fit_fn)(gamnum_design *, const gamnum_model *, gamnum_fit **);

static char arrow_note[256];
static gamnum_backend blocks_backend;

static void keep_arrow_note(const gamnum_event *event, void *data) {
    (void)data;
    if (strstr(event->note, "arrow solver")) {
        (void)snprintf(arrow_note, sizeof arrow_note, "%s", event->note);
        blocks_backend = event->backend;
    }
}

static gamnum_fit *fit_by(const char *solver, fit_fn call, const levels_problem *made) {
    gamnum_context *context = test_context();
    assert_ok(gamnum_set_option(context, "solver", solver));
    gamnum_set_log(context, keep_arrow_note, NULL);
    arrow_note[0] = '\0';
    gamnum_design *design = levels_design(made, context, 0, made->n);
    gamnum_model model = model_of(&made->problem);
    gamnum_fit *fit = NULL;
    assert_ok(call(design, &model, &fit));
    gamnum_design_free(design);
    if (strcmp(solver, "auto") != 0) {
        require((*arrow_note != '\0') == (strcmp(solver, "arrow") == 0), "the wrong solver ran");
    }
    return fit;
}

#define require_same(actual, expected, length, tolerance)                                          \
    do {                                                                                           \
        double gap = relative_gap(gamnum_vector(actual, length), gamnum_vector(expected, length)); \
        require(gap <= (tolerance), "%s is off by %g", #actual, gap);                              \
    } while (0)

static void require_same_fit(const gamnum_fit *arrow, const gamnum_fit *dense, double tolerance) {
    int64_t order = dense->penalty_count + 1;
    require(arrow->rank == dense->rank, "the ranks differ");
    require_same(arrow->beta, dense->beta, dense->p, tolerance);
    require_same(arrow->eta, dense->eta, dense->n, tolerance);
    require_same(arrow->se, dense->se, dense->p, tolerance);
    require_same(arrow->coefficient_edf, dense->coefficient_edf, dense->p, tolerance);
    require_same(&arrow->logdet, &dense->logdet, 1, tolerance);
    require_same(&arrow->reml, &dense->reml, 1, tolerance);
    require_same(arrow->reml_hessian, dense->reml_hessian, order * order, tolerance);
    require_same(arrow->beta_derivatives, dense->beta_derivatives, dense->p * (order - 1),
                 tolerance);
}

static gamnum_view product_of(gamnum_view a, gn_transpose a_op, gamnum_view b, gn_transpose b_op) {
    gamnum_view product =
        scratch_matrix(a_op == GN_AS_IS ? a.rows : a.cols, b_op == GN_AS_IS ? b.cols : b.rows);
    gn_gemm(1, a, a_op, b, b_op, 0, product);
    return product;
}

static gamnum_view information_of(const gamnum_fit *fit, int64_t order) {
    gamnum_view root = gamnum_matrix(fit->information_root, order, order);
    return product_of(root, GN_TRANSPOSE, root, GN_AS_IS);
}

static const char *const expected_notes[LEVELS_KINDS] = {
    [INTERCEPTS] = "60 blocks of order up to 1, and 7 shared",
    [SLOPES] = "blocks of order up to 2, and 7 shared",
    [NESTED] = "blocks of order up to 5, and 7 shared",
    [CROSSED] = "60 blocks of order up to 1, and 27 shared",
    [CURVES] = "60 blocks of order up to 4, and 7 shared",
    [BY_FACTOR] = "10 blocks of order up to 5, and 7 shared",
    [ALONE] = "60 blocks of order up to 1, and 0 shared",
    [ONE_RIDGE] = "60 blocks of order up to 1, and 27 shared"};

/* Each kind with a gaussian and a poisson response, then crossed factors with every family. */
START_TEST(it_agrees_with_the_dense_solver_at_equal_sp) {
    bool by_kind = _i < 2 * LEVELS_KINDS;
    levels_kind kind = by_kind ? _i / 2 : CROSSED;
    levels_problem made;
    make_levels(&made, kind,
                by_kind ? (_i % 2 ? poisson : gaussian) : every_pair[_i - 2 * LEVELS_KINDS], ROWS,
                LEVELS);
    for (int j = 0; !by_kind && j < MOST_PENALTIES; j++) {
        made.problem.penalties[j].sp *= 100; /* which keeps every link inside its range */
    }
    made.problem.model.wants_roots = 1;
    gamnum_fit *dense = fit_by("dense", gamnum_reml_at, &made);
    gamnum_fit *arrow = fit_by("arrow", gamnum_reml_at, &made);
    require(strstr(arrow_note, expected_notes[kind]), "the log says: %s", arrow_note);
    require(blocks_backend == (backend_under_test() == ON_GPU), "the blocks took the wrong route");
    require(!arrow->factored && !arrow->coefficient_edf1, "it was not asked for");
    require_same_fit(arrow, dense, 1e-8);
    int64_t p = made.p;
    gamnum_view root = gamnum_matrix(arrow->covariance_root, p, p);
    require_same(arrow->covariance, dense->covariance, p * p, 1e-8);
    require_same(product_of(root, GN_AS_IS, root, GN_TRANSPOSE).data, dense->covariance, p * p,
                 1e-8);
    require_same(information_of(arrow, p).data, information_of(dense, p).data, p * p, 1e-8);
    gamnum_fit_free(arrow);
    gamnum_fit_free(dense);
}

/* The dense score at the arrow's optimum is no worse than at its own, so the gradients agree. */
START_TEST(the_search_ends_where_the_dense_one_does) {
    levels_problem made;
    make_levels(&made, _i, _i % 2 ? gaussian : poisson, ROWS, LEVELS);
    gamnum_fit *dense = fit_by("dense", gamnum_reml, &made);
    gamnum_fit *arrow = fit_by("arrow", gamnum_reml, &made);
    require_near(arrow->reml, dense->reml, 1e-3);
    require_same(arrow->eta, dense->eta, ROWS, 1e-3);
    gamnum_fit_free(arrow);
    gamnum_fit_free(dense);
}

static void require_same_summaries(const gamnum_fit *arrow, const gamnum_fit *dense) {
    int64_t p = dense->p;
    int64_t q = arrow->factored->shared_count;
    const int32_t *shared = arrow->factored->columns + p - q;
    gamnum_view information = information_of(dense, p);
    gamnum_view f =
        product_of(gamnum_matrix(dense->covariance, p, p), GN_AS_IS, information, GN_AS_IS);
    gamnum_view f_f = product_of(f, GN_AS_IS, f, GN_AS_IS);
    for (int64_t j = 0; j < p; j++) {
        require_near(arrow->coefficient_edf1[j], 2 * *cell(f, j, j) - *cell(f_f, j, j), 1e-8);
    }
    gamnum_view own = q > 0 ? information_of(arrow, q) : gamnum_none();
    for (int64_t i = 0; i < q * q; i++) {
        require_near(*cell(own, i % q, i / q), *cell(information, shared[i % q], shared[i / q]),
                     1e-7);
    }
}

START_TEST(a_factored_covariance_is_the_dense_one) {
    levels_problem made;
    make_levels(&made, _i, poisson, ROWS, LEVELS);
    made.problem.model.wants_roots = made.problem.model.wants_factored = 1;
    gamnum_fit *dense = fit_by("dense", gamnum_reml_at, &made);
    gamnum_fit *arrow = fit_by("arrow", gamnum_reml_at, &made);
    require(!dense->factored && arrow->factored && !arrow->covariance && !arrow->covariance_root,
            "the forms are wrong");
    require_same_fit(arrow, dense, 1e-8);
    require_same_summaries(arrow, dense);

    gamnum_context *context = test_context();
    int64_t p = made.p;
    gamnum_view v = gamnum_matrix(dense->covariance, p, p);
    gamnum_view b = scratch_matrix(p, 19);
    gamnum_view product = scratch_matrix(p, 19);
    random_fill(b, 1);
    assert_ok(gamnum_factored_multiply(context, arrow->factored, b, product));
    require(relative_gap(product, product_of(v, GN_AS_IS, b, GN_AS_IS)) < 1e-8, "V B is wrong");

    const int32_t columns[] = {(int32_t)p - 1, 2, 0, 3, 41, 2};
    gamnum_view block = scratch_matrix(6, 6);
    assert_ok(gamnum_factored_block(context, arrow->factored, columns, 6, block));
    for (int64_t i = 0; i < 36; i++) {
        require_near(*cell(block, i % 6, i / 6), *cell(v, columns[i % 6], columns[i / 6]), 1e-8);
    }

    /* Rows whose levels never met in the fit, and then rows that have every level. */
    for (int64_t i = 0; i < ROWS; i++) {
        made.levels[i] = made.levels[ROWS - 1 - i / 2];
    }
    gamnum_design *designs[] = {levels_design(&made, context, 0, ROWS), NULL};
    assert_ok(gamnum_design_create(context, gamnum_transposed(b), &designs[1]));
    for (int d = 0; d < 2; d++) {
        gamnum_view found = scratch_matrix(d ? b.cols : ROWS, 1);
        gamnum_view expected = scratch_copy(found);
        assert_ok(gamnum_design_factored_variances(designs[d], arrow->factored, found));
        assert_ok(gamnum_design_variances(designs[d], v, expected));
        require(relative_gap(found, expected) < 1e-8, "the variances of design %d are wrong", d);
        gamnum_design_free(designs[d]);
    }
    gamnum_fit_free(arrow);
    gamnum_fit_free(dense);
}

/* Every kind of margin, summands and constraints, beside or within the levels' own term. */
START_TEST(any_terms_may_stand_beside_the_levels) {
    enum { N = 90 };
    term_list list = {.n = N, .seed = (uint64_t)_i};
    add_random_terms(&list);
    list.count = gn_min(list.count, MOST_TERMS - 1);
    gamnum_margin own[] = {
        random_margin(&list, GAMNUM_MARGIN_INDICATOR, 12, 12, 1),
        random_margin(&list, _i % 2 ? GAMNUM_MARGIN_DENSE : GAMNUM_MARGIN_CUBIC, 5, 2, 1)};
    add_term(&list, own, 2);
    gamnum_view x = expanded(&list);
    fit_problem problem = random_problem(poisson, N, 2, 1);
    add_differences(&problem, 0, 1, 0, 2);
    problem.penalties[0].repeats = x.cols;
    gamnum_model model = model_of(&problem);
    model.wants_factored = 1;
    gamnum_design *design = design_of(&list);
    gamnum_fit *fits[2] = {NULL};
    for (int arrow = 0; arrow < 2; arrow++) {
        assert_ok(gamnum_set_option(test_context(), "solver", arrow ? "arrow" : "dense"));
        assert_ok(gamnum_reml_at(design, &model, &fits[arrow]));
    }
    require(fits[1]->factored, "the arrow solver did not run");
    require_same_fit(fits[1], fits[0], 1e-8);
    gamnum_view found = scratch_matrix(N, 1);
    gamnum_view expected = scratch_matrix(N, 1);
    assert_ok(gamnum_design_factored_variances(design, fits[1]->factored, found));
    assert_ok(gamnum_design_variances(design, gamnum_matrix(fits[0]->covariance, x.cols, x.cols),
                                      expected));
    require(relative_gap(found, expected) < 1e-8, "the variances are wrong");
    gamnum_design_free(design);
    gamnum_fit_free(fits[0]);
    gamnum_fit_free(fits[1]);
}

/* A huge sp is a variance of zero for a ridge, and for the others leaves only their null space. */
START_TEST(extreme_smoothing_parameters_keep_their_digits) {
    levels_problem made;
    make_levels(&made, _i % 2 ? BY_FACTOR : NESTED, poisson, ROWS, LEVELS);
    gamnum_penalty *penalties = made.problem.penalties;
    penalties[_i < 2 ? 0 : made.problem.model.penalty_count - 1].sp = 1e15;
    gamnum_fit *dense = fit_by("dense", gamnum_reml_at, &made);
    gamnum_fit *arrow = fit_by("arrow", gamnum_reml_at, &made);
    require(arrow->used_qr == (_i > 0), "the wrong path was taken");
    require_same(arrow->eta, dense->eta, ROWS, 1e-8);
    require_same(arrow->se, dense->se, made.p, 1e-7);
    require_near(arrow->edf, dense->edf, 1e-7);
    require_near(arrow->reml, dense->reml, 1e-6);
    gamnum_fit_free(arrow);
    gamnum_fit_free(dense);
}

/* Without their penalty, the levels span the intercept, and the empty ones have no estimate. */
START_TEST(columns_that_others_determine_are_dropped) {
    levels_problem made;
    make_levels(&made, _i ? SLOPES : INTERCEPTS, gaussian, ROWS, LEVELS);
    made.problem.penalties[0].sp = made.problem.penalties[_i].sp = 0;
    gamnum_fit *dense = fit_by("dense", gamnum_pirls, &made);
    gamnum_fit *arrow = fit_by("arrow", gamnum_pirls, &made);
    require(arrow->rank == dense->rank && arrow->rank < made.p - 3, "the rank is wrong");
    require_near(arrow->edf, dense->edf, 1e-8);
    require_near(arrow->deviance, dense->deviance, 1e-8);
    for (int64_t k = 0; k < made.p - arrow->rank; k++) {
        require(arrow->beta[arrow->dropped[k]] == 0 && arrow->se[arrow->dropped[k]] == 0,
                "a dropped column has an estimate");
    }
    gamnum_fit_free(arrow);
    gamnum_fit_free(dense);
}

START_TEST(separated_levels_are_ordinary) {
    levels_problem made;
    make_levels(&made, _i ? BY_FACTOR : INTERCEPTS, logistic, ROWS, LEVELS);
    for (int64_t i = 0; i < ROWS; i++) {
        double *y = cell(made.problem.model.y, i, 0);
        *y = made.levels[i] % 4 == 1 ? 0 : made.levels[i] % 4 == 2 ? 1 : *y;
    }
    gamnum_fit *dense = fit_by("dense", gamnum_pirls, &made);
    gamnum_fit *arrow = fit_by("arrow", gamnum_pirls, &made);
    require((arrow->saturated > 0) == _i, "only levels with no penalty can run off");
    require_near(arrow->penalized_deviance, dense->penalized_deviance, 1e-7);
    gamnum_fit_free(arrow);
    gamnum_fit_free(dense);
}

START_TEST(a_fit_on_the_edge_of_its_range_loses_no_column) {
    levels_problem made;
    make_levels(&made, _i, (family_and_link){GAMNUM_FAMILY_POISSON, GAMNUM_LINK_IDENTITY}, 130,
                LEVELS);
    for (int j = 0; j < MOST_PENALTIES; j++) {
        made.problem.penalties[j].sp = 0.1;
    }
    gamnum_fit *dense = fit_by("dense", gamnum_pirls, &made);
    gamnum_fit *arrow = fit_by("arrow", gamnum_pirls, &made);
    require(arrow->saturated > 0 && arrow->rank == made.p, "%s", arrow->warning);
    require_same(arrow->eta, dense->eta, made.n, 1e-5);
    gamnum_fit_free(arrow);
    gamnum_fit_free(dense);
}

START_TEST(it_is_chosen_by_cost) {
    levels_problem made;
    make_levels(&made, INTERCEPTS, gaussian, ROWS, _i ? 300 : 30);
    made.problem.model.wants_factored = 1;
    made.problem.penalties[0].sp = _i == 2 ? 0 : 1;
    gamnum_fit *fit = fit_by("auto", gamnum_pirls, &made);
    require((*arrow_note != '\0') == (_i > 0), "the wrong solver started");
    require((fit->factored != NULL) == (_i == 1) && (fit->covariance != NULL) == (_i != 1),
            "a small model that lacks rank goes to the dense solver, and no other");
    gamnum_fit_free(fit);
}

/* A dense Hessian would take 29 GB. */
START_TEST(many_levels_give_the_same_fit_on_any_threads) {
    levels_problem made;
    make_levels(&made, SLOPES, poisson, 70000, 30000);
    made.problem.model.wants_factored = 1;
    assert_ok(gamnum_set_option(test_context(), "threads", "1"));
    gamnum_fit *alone = fit_by("auto", gamnum_reml_at, &made);
    assert_ok(gamnum_set_option(test_context(), "threads", "3"));
    gamnum_fit *together = fit_by("auto", gamnum_reml_at, &made);
    require_same_fit(together, alone, 1e-9);
    gamnum_fit_free(alone);
    gamnum_fit_free(together);
}

START_TEST(a_damaged_covariance_is_refused) {
    levels_problem made;
    make_levels(&made, CROSSED, gaussian, ROWS, LEVELS);
    made.problem.model.wants_factored = 1;
    gamnum_fit *fit = fit_by("arrow", gamnum_pirls, &made);
    gamnum_factored_covariance damaged = *fit->factored;
    int32_t column = 0;
    switch (_i) {
    case 0: damaged.loading_length--; break;
    case 1: ((int32_t *)damaged.columns)[1] = damaged.columns[0]; break;
    case 2: ((int32_t *)damaged.links)[0] = (int32_t)damaged.shared_count; break;
    case 3: ((int32_t *)damaged.block_starts)[1] = -5; break;
    case 4: ((int32_t *)damaged.link_starts)[1] = INT32_MAX; break;
    case 5: damaged.roots = NULL; break;
    default: column = (int32_t)made.p;
    }
    assert_status(gamnum_factored_block(test_context(), &damaged, &column, 1, scratch_matrix(1, 1)),
                  GAMNUM_INVALID_ARGUMENT);
    require_message(_i < 6 ? "covariance" : "entry 1 of columns");
    gamnum_fit_free(fit);
}

Suite *test_suite(void) {
    Suite *suite = suite_create("arrow");
    TCase *fits = add_case(suite, "fits");
    add_sampled_test(add_slow_case(suite), it_agrees_with_the_dense_solver_at_equal_sp,
                     2 * LEVELS_KINDS + PAIR_COUNT, 3);
    add_sampled_test(fits, the_search_ends_where_the_dense_one_does, LEVELS_KINDS, 3);
    add_sampled_test(fits, any_terms_may_stand_beside_the_levels, 12, 3);
    tcase_add_loop_test(fits, extreme_smoothing_parameters_keep_their_digits, 0, 4);
    tcase_add_loop_test(fits, columns_that_others_determine_are_dropped, 0, 2);
    tcase_add_loop_test(fits, separated_levels_are_ordinary, 0, 2);
    add_sampled_test(fits, a_fit_on_the_edge_of_its_range_loses_no_column, CURVES, 3);
    tcase_add_loop_test(fits, it_is_chosen_by_cost, 0, 3);
    TCase *parts = add_case(suite, "parts");
    tcase_add_loop_test(parts, a_factored_covariance_is_the_dense_one, 0, LEVELS_KINDS);
    tcase_add_loop_test(parts, a_damaged_covariance_is_refused, 0, 7);
    tcase_add_test(add_bulk_case(suite), many_levels_give_the_same_fit_on_any_threads);
    return suite;
}
