/* Thetas, ML, gamma, a known scale and min_sp: the score against its own differences, on each
 * solver, and against closed forms. */
#include "base/elements.h"
#include "tests/fit/arrow/levels.h"
#include "tests/fit/reference.h"

#include <math.h>
#include <string.h>

enum { ROWS = 300, MOST_PARAMETERS = MOST_PENALTIES + 2 };

typedef enum solver_kind { NORMAL, QR, ARROW, SOLVER_KINDS } solver_kind;

typedef struct variant {
    family_and_link pair;
    gamnum_criterion criterion;
    int thetas;
    double gamma, scale, min_sp;
} variant;

#define PAIR(FAMILY, LINK)                                                                         \
    { GAMNUM_FAMILY_##FAMILY, GAMNUM_LINK_##LINK }

static const variant variants[] = {
    {PAIR(NEGBIN, LOG), GAMNUM_CRITERION_REML, 1, 0, 0, 0},
    {PAIR(NEGBIN, SQRT), GAMNUM_CRITERION_ML, 1, 1.4, 0, 0.3},
    {PAIR(GAUSSIAN, IDENTITY), GAMNUM_CRITERION_ML, 0, 0, 0, 0},
    {PAIR(GAMMA, LOG), GAMNUM_CRITERION_REML, 0, 1.4, 0, 0.3},
    {PAIR(GAMMA, IDENTITY), GAMNUM_CRITERION_ML, 0, 0, 0.2, 0},
};
enum { VARIANTS = sizeof variants / sizeof *variants };

typedef struct surface {
    levels_problem made;
    gamnum_design *design;
    gamnum_theta thetas[2];
    int count; /* of parameters */
} surface;

static void open_surface(surface *on, variant chosen, solver_kind solver) {
    fit_problem *problem = &on->made.problem;
    if (solver == ARROW) {
        make_levels(&on->made, BY_FACTOR, chosen.pair, ROWS, 12);
        assert_ok(gamnum_set_option(test_context(), "solver", "arrow"));
        on->design = levels_design(&on->made, test_context(), 0, ROWS);
    } else {
        *problem = smooth_problem(chosen.pair, ROWS);
        for (int64_t i = 0; solver == QR && i < ROWS; i++) {
            *cell(problem->x, i, 1) = 1 + 1e-7 * *cell(problem->x, i, 1);
        }
        assert_ok(gamnum_design_create(test_context(), problem->x, &on->design));
    }
    gamnum_model *model = &problem->model;
    on->thetas[0] = on->thetas[1] = (gamnum_theta){0};
    model->theta = 0;
    model->thetas = on->thetas;
    model->theta_count = chosen.thetas;
    model->criterion = chosen.criterion;
    model->gamma = chosen.gamma;
    model->scale = chosen.scale;
    model->tolerance = 1e-13;
    for (int j = 0; j < model->penalty_count; j++) {
        problem->penalties[j].fixed = false;
        problem->penalties[j].min_sp = chosen.min_sp;
    }
    on->count = (int)model->penalty_count + chosen.thetas;
}

/* A value after a step in what is searched over. */
static double moved(const surface *on, int j, double value, double step) {
    const fit_problem *problem = &on->made.problem;
    int64_t theta = j - problem->model.penalty_count;
    if (theta >= 0 && problem->model.family == GAMNUM_FAMILY_TWEEDIE) {
        double odds = (value - 1.01) / (1.99 - value) * exp(step);
        return 1.01 + 0.98 * odds / (1 + odds);
    }
    bool degrees = theta == 0 && problem->model.family == GAMNUM_FAMILY_SCALED_T;
    double lower = theta < 0 ? problem->penalties[j].min_sp : degrees ? 3 : 0;
    return lower + (value - lower) * exp(step);
}

/* The caller frees it. */
static gamnum_fit *fit_at(surface *on, const double *values, int j, double step, int k,
                          double other) {
    fit_problem *problem = &on->made.problem;
    int64_t penalties = problem->model.penalty_count;
    for (int i = 0; i < on->count; i++) {
        *(i < penalties ? &problem->penalties[i].sp : &on->thetas[i - penalties].value) =
            moved(on, i, values[i], (i == j) * step + (i == k) * other);
    }
    gamnum_model model = model_of(problem);
    gamnum_fit *fit = NULL;
    assert_ok(gamnum_reml_at(on->design, &model, &fit));
    return fit;
}

static double score_at(surface *on, const double *values, int j, double step, int k, double other) {
    gamnum_fit *fit = fit_at(on, values, j, step, k, other);
    double score = fit->reml;
    gamnum_fit_free(fit);
    return score;
}

static void search(surface *on, double *values) {
    gamnum_model model = model_of(&on->made.problem);
    model.max_iterations = 25; /* which leaves no room for other starts */
    gamnum_fit *fit = NULL;
    assert_ok(gamnum_reml(on->design, &model, &fit));
    memcpy(values, fit->sp, (size_t)fit->penalty_count * sizeof *values);
    memcpy(values + fit->penalty_count, fit->thetas, (size_t)fit->theta_count * sizeof *values);
    gamnum_fit_free(fit);
}

static void require_move_of_beta(surface *on, const double *values, const gamnum_fit *fit, int j) {
    gamnum_fit *up = fit_at(on, values, j, 1e-3, j, 0);
    gamnum_fit *down = fit_at(on, values, j, -1e-3, j, 0);
    for (int64_t i = 2; i < fit->p; i++) {
        require_near(fit->beta_derivatives[i + j * fit->p], (up->beta[i] - down->beta[i]) / 2e-3,
                     1e-5);
    }
    gamnum_fit_free(up);
    gamnum_fit_free(down);
}

static void require_exact_hessian(surface *on, const double *values) {
    const double h = 0.01;
    int count = on->count;
    gamnum_fit *fit = fit_at(on, values, 0, 0, 0, 0);
    gamnum_view hessian = gamnum_matrix(fit->reml_hessian, count + 1, count + 1);
    double of_scale = *cell(hessian, count, count);
    for (int j = 0; j < count; j++) {
        require_move_of_beta(on, values, fit, j);
        for (int k = 0; k <= j; k++) {
            double difference =
                score_at(on, values, j, h, k, h) - score_at(on, values, j, h, k, -h) -
                score_at(on, values, j, -h, k, h) + score_at(on, values, j, -h, k, -h);
            double profiled = *cell(hessian, j, k);
            profiled -=
                of_scale > 0 ? *cell(hessian, j, count) * *cell(hessian, count, k) / of_scale : 0;
            require_near(profiled, difference / (4 * h * h), 2e-4 * (1 + fabs(profiled)));
        }
    }
    gamnum_fit_free(fit);
}

START_TEST(the_search_ends_level_and_the_hessian_is_exact) {
    surface on;
    double values[MOST_PARAMETERS];
    open_surface(&on, variants[_i % VARIANTS], _i / VARIANTS);
    search(&on, values);
    for (int j = 0; j < on.count; j++) {
        double rise = score_at(&on, values, j, 1e-3, j, 0) - score_at(&on, values, j, -1e-3, j, 0);
        require_near(rise / 2e-3, 0, 1e-4);
    }
    for (int j = 0; j < on.count; j++) { /* away from the minimum, and from any limit */
        values[j] =
            j < on.made.problem.model.penalty_count ? 2.0 + j : moved(&on, j, values[j], 0.3);
    }
    require_exact_hessian(&on, values);
    gamnum_design_free(on.design);
}
END_TEST

/* A mean, which may be there twice, and a random effect of three levels with two rows each. */
static fit_problem one_way(int means) {
    static const double y[] = {1, 3, 8, 6, 14, 10};
    fit_problem problem = {.x = scratch_matrix(6, means + 3),
                           .model = {.size = sizeof(gamnum_model), .y = gamnum_vector(y, 6)},
                           .reml = true};
    for (int i = 0; i < 6; i++) {
        *cell(problem.x, i, 0) = 1;
        *cell(problem.x, i, means - 1) = 2 * means - 1;
        *cell(problem.x, i, means + i / 2) = 1;
    }
    add_differences(&problem, means, 3, 0, 0);
    problem.model.tolerance = 1e-14;
    return problem;
}

/* The sums of squares are 12 within and 100 between. ML divides both by 3, and REML the second by 2
 * (Searle, Casella and McCulloch 1992, Variance Components, section 3.7). */
START_TEST(ml_has_the_one_way_closed_form) {
    fit_problem problem = one_way(1 + _i);
    problem.model.criterion = GAMNUM_CRITERION_ML;
    const gamnum_fit *fit = fit_ok(&problem);
    require_near(fit->reml_scale, 4, 1e-5);
    require_near(fit->reml_scale / fit->sp[0], (100.0 / 3 - 4) / 2, 1e-4);
    require_near(fit->reml, 3 * (1 + log(2 * M_PI)) + 1.5 * log(4 * 100.0 / 3), 1e-9);
}
END_TEST

START_TEST(a_known_scale_and_min_sp_hold) {
    fit_problem problem = one_way(1);
    problem.model.scale = 10;
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->scale == 10 && fit->fletcher_scale == 10, "the scale is %g", fit->scale);
    require_near(fit->reml_scale, 10, 1e-12);
    require_near(10 / fit->sp[0], (100.0 / 2 - 10) / 2, 1e-4);
    problem.penalties[0].min_sp = 0.2;
    require_near(fit_ok(&problem)->sp[0], 0.5, 1e-5);
    problem.penalties[0].min_sp = 3;
    require_near(fit_ok(&problem)->sp[0], 3, 1e-4);
}
END_TEST

START_TEST(gamma_divides_the_weights_of_counts) {
    fit_problem problem = smooth_problem((family_and_link)PAIR(POISSON, LOG), ROWS);
    problem.model.gamma = 2;
    double edf = fit_ok(&problem)->edf;
    problem.model.gamma = 0;
    for (int64_t i = 0; i < ROWS; i++) {
        *cell(problem.model.weights, i, 0) /= 2;
    }
    require_near(fit_ok(&problem)->edf, edf, 1e-3);
}
END_TEST

/* These counts vary less than Poisson's. */
START_TEST(a_theta_that_runs_off_ends_as_the_poisson_fit) {
    fit_problem problem = smooth_problem((family_and_link)PAIR(POISSON, LOG), ROWS);
    for (int64_t i = 0; i < ROWS; i++) {
        *cell(problem.model.y, i, 0) = floor(5 + *cell(problem.model.y, i, 0) / 2);
    }
    const gamnum_fit *fit = fit_ok(&problem);
    double score = fit->reml;
    gamnum_view eta = scratch_copy(gamnum_vector(fit->eta, ROWS));
    problem.model.family = GAMNUM_FAMILY_NEGBIN;
    problem.model.thetas = &(gamnum_theta){0};
    problem.model.theta_count = 1;
    fit = first_search(problem);
    require(fit->thetas[0] > 1e6 && fit->reml_iterations <= 15, "theta is %g after %d trials",
            fit->thetas[0], (int)fit->reml_iterations);
    require_near(fit->reml, score, 5e-4);
    require_near(relative_gap(gamnum_vector(fit->eta, ROWS), eta), 0, 1e-4);
}
END_TEST

START_TEST(bad_arguments_are_named) {
    fit_problem problem = smooth_problem((family_and_link)PAIR(NEGBIN, LOG), ROWS);
    gamnum_model *model = &problem.model;
    const char *const words[] = {"gamma must",      "scale must", "no scale to estimate",
                                 "not a gamnum_c",  "min_sp of",  "GCV estimates no theta",
                                 "needs a positive"};
    model->gamma = _i == 0 ? -1 : 0;
    model->scale = _i == 1 ? NAN : _i == 2 ? -1 : 0;
    model->criterion = _i == 3 ? 3 : _i == 5 ? GAMNUM_CRITERION_GCV : GAMNUM_CRITERION_REML;
    problem.penalties[1].min_sp = _i == 4 ? -1 : 0;
    problem.reml = _i != 6;
    model->theta = 0;
    model->thetas = &(gamnum_theta){0};
    model->theta_count = 1;
    fit_with_status(&problem, GAMNUM_INVALID_ARGUMENT);
    require_message(words[_i]);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("laplace");
    add_sampled_test(add_slow_case(suite), the_search_ends_level_and_the_hessian_is_exact,
                     SOLVER_KINDS * VARIANTS, 6);
    TCase *answers = add_case(suite, "answers");
    tcase_add_loop_test(answers, ml_has_the_one_way_closed_form, 0, 2);
    tcase_add_test(answers, a_known_scale_and_min_sp_hold);
    tcase_add_test(answers, gamma_divides_the_weights_of_counts);
    tcase_add_test(answers, a_theta_that_runs_off_ends_as_the_poisson_fit);
    tcase_add_loop_test(answers, bad_arguments_are_named, 0, 7);
    return suite;
}
