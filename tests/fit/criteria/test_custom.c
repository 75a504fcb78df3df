/* A custom family gives what the built-in one with the same likelihood does, on each solver. */
#include "base/elements.h"
#include "tests/fit/arrow/levels.h"
#include "tests/fit/reference.h"

#include <math.h>
#include <string.h>

enum { ROWS = 300 };

typedef enum solver_kind { NORMAL, QR, ARROW, SOLVER_KINDS } solver_kind;

typedef struct own_family {
    gamnum_view y, weights;
    int calls, fails_at;
    int64_t longest_block;
    gamnum_custom_family custom;
} own_family;

static double weight_at(const own_family *own, int64_t row) {
    return gn_present(own->weights) ? *cell(own->weights, row, 0) : 1;
}

static void set(double *array, int64_t i, double value) {
    if (array) {
        array[i] = value;
    }
}

static int count_call(own_family *own, int64_t rows) {
    own->longest_block = gn_max(own->longest_block, rows);
    return ++own->calls == own->fails_at;
}

/* ---- The normal distribution with a log link, whose Newton weights can be negative ---- */

static int normal_rows(const gamnum_family_rows *rows, void *data) {
    for (int64_t i = 0; i < rows->count; i++) {
        double y = *cell(((own_family *)data)->y, rows->first + i, 0);
        double w = weight_at(data, rows->first + i);
        double mu = exp(rows->eta[i]);
        rows->deviance[i] = w > 0 ? w * (y - mu) * (y - mu) : NAN;
        rows->score[i] = w * (y - mu) * mu;
        rows->newton[i] = w * (2 * mu - y) * mu;
        rows->fisher[i] = w * mu * mu;
        set(rows->pearson, i, rows->deviance[i]);
        set(rows->fisher_eta, i, 2 * w * mu * mu);
        set(rows->newton_eta, i, w * (4 * mu - y) * mu);
        set(rows->newton_eta_eta, i, w * (8 * mu - y) * mu);
    }
    return count_call(data, rows->count);
}

static int normal_saturated(const double *thetas, double scale, double *value, double *gradient,
                            double *hessian, void *data) {
    (void)thetas;
    *hessian = 0;
    for (int64_t i = 0; i < ((own_family *)data)->y.rows; i++) {
        double w = weight_at(data, i);
        *value -= w > 0 ? log(2 * M_PI * scale / w) / 2 : 0;
        *gradient -= w > 0 ? 0.5 : 0;
    }
    return count_call(data, 0);
}

/* ---- The negative binomial with a log link, in the log of its size k ---- */

/* The deviance may be measured from any level, even one that makes it negative. */
static const double level = 3;

/* With q = mu / (mu + k), v = q (1 - q) and t = y + k. A unit of log k moves q as -1 of eta does.
 */
static int count_rows(const gamnum_family_rows *rows, void *data) {
    double k = exp(rows->thetas[0]);
    for (int64_t i = 0; i < rows->count; i++) {
        double y = *cell(((own_family *)data)->y, rows->first + i, 0);
        double w = weight_at(data, rows->first + i);
        double mu = exp(rows->eta[i]);
        double t = y + k;
        double q = mu / (mu + k);
        double v = q * (1 - q);
        double v1 = v * (1 - 2 * q);
        double v2 = v * (1 - 6 * v);
        double gap = log(t / (mu + k));
        double by_theta = k * (t / (mu + k) - 1 - gap);
        rows->deviance[i] = 2 * w * ((y > 0 ? y * log(y / mu) : 0) - t * gap) - 2 * level;
        rows->score[i] = w * (y - t * q);
        rows->newton[i] = w * t * v;
        rows->fisher[i] = w * k * q;
        set(rows->fisher_eta, i, w * k * v);
        set(rows->newton_eta, i, w * t * v1);
        set(rows->newton_eta_eta, i, w * t * v2);
        set(rows->deviance_theta, i, 2 * w * by_theta);
        set(rows->deviance_theta_theta, i,
            2 * w * (by_theta - pow(k * (y - mu) / (mu + k), 2) / t));
        set(rows->score_theta, i, w * (t * v - k * q));
        set(rows->score_theta_theta, i, w * (2 * k * v - t * v1 - k * q));
        set(rows->newton_theta, i, w * (k * v - t * v1));
        set(rows->newton_eta_theta, i, w * (k * v1 - t * v2));
        set(rows->newton_theta_theta, i, w * (k * v - 2 * k * v1 + t * v2));
    }
    return count_call(data, rows->count);
}

static int count_saturated(const double *thetas, double scale, double *value, double *gradient,
                           double *hessian, void *data) {
    (void)scale;
    double k = exp(thetas[0]);
    for (int64_t i = 0; i < ((own_family *)data)->y.rows; i++) {
        double y = *cell(((own_family *)data)->y, i, 0);
        double w = weight_at(data, i);
        double slope = k * log(k / (y + k));
        *value += w * (slope + (y > 0 ? y * log(y / (y + k)) : 0));
        *hessian += w * k * y / (y + k);
        for (int below = 0; below < (int)y; below++) {
            *value += w * log((k + below) / (1 + below));
            slope += k / (k + below);
            *hessian -= w * pow(k / (k + below), 2);
        }
        *value -= w > 0 ? level : 0;
        *gradient += w * slope;
        *hessian += w * slope;
    }
    return count_call(data, 0);
}

/* ---- Tests ---- */

static gamnum_model as_custom(gamnum_model model, own_family *own) {
    static const gamnum_theta log_size = {0};
    bool counts = model.family == GAMNUM_FAMILY_NEGBIN;
    gamnum_view start = scratch_copy(model.y);
    for (int64_t i = 0; i < start.rows; i++) {
        *cell(start, i, 0) = log(fmax(*cell(start, i, 0), 0.5));
    }
    *own =
        (own_family){model.y, model.weights,
                     .custom = {counts ? count_rows : normal_rows,
                                counts ? count_saturated : normal_saturated, own, start, !counts}};
    model.custom = &own->custom;
    model.thetas = &log_size;
    model.y = gamnum_none();
    return model;
}

static gamnum_design *design_for(levels_problem *made, bool counts, solver_kind solver, int64_t n) {
    family_and_link pair = {counts ? GAMNUM_FAMILY_NEGBIN : GAMNUM_FAMILY_GAUSSIAN,
                            GAMNUM_LINK_LOG};
    static const gamnum_theta size = {.value = 1};
    fit_problem *problem = &made->problem;
    gamnum_design *design = NULL;
    if (solver == ARROW) {
        make_levels(made, CROSSED, pair, n, 12);
        assert_ok(gamnum_set_option(test_context(), "solver", "arrow"));
        design = levels_design(made, test_context(), 0, n);
    } else {
        *problem = smooth_problem(pair, n);
        for (int64_t i = 0; solver == QR && i < n; i++) {
            *cell(problem->x, i, 1) = 1 + 1e-7 * *cell(problem->x, i, 1);
        }
        assert_ok(gamnum_design_create(test_context(), problem->x, &design));
    }
    problem->model.theta = 0;
    problem->model.thetas = &size;
    problem->model.theta_count = counts;
    problem->model.tolerance = 1e-13;
    return design;
}

static double gap(const double *actual, const double *expected, int64_t length) {
    return relative_gap(gamnum_vector(actual, length), gamnum_vector(expected, length));
}

START_TEST(it_gets_the_built_in_familys_fit) {
    levels_problem made;
    own_family own;
    bool counts = _i % 2;
    solver_kind solver = _i / 2 % SOLVER_KINDS;
    gamnum_design *design = design_for(&made, counts, solver, ROWS);
    gamnum_model built_in = model_of(&made.problem);
    built_in.criterion = _i / 2 / SOLVER_KINDS;
    gamnum_model custom = as_custom(built_in, &own);
    gamnum_fit *expected = NULL;
    gamnum_fit *fit = NULL;
    assert_ok(gamnum_reml(design, &built_in, &expected));
    assert_ok(gamnum_reml(design, &custom, &fit));
    int64_t order = fit->penalty_count + fit->theta_count + 1;
    require(fit->used_qr == (solver == QR), "the wrong solver ran");
    require_near(fit->reml, expected->reml, 1e-5);
    require_near(fit->fletcher_scale / expected->fletcher_scale, 1, 1e-5);
    require_near(gap(fit->eta, expected->eta, ROWS), 0, 1e-5);
    require_near(gap(fit->se, expected->se, fit->p), 0, 1e-4);
    require_near(gap(fit->reml_hessian, expected->reml_hessian, order * order), 0, 1e-5);
    require(!counts || fabs(fit->thetas[0] - log(expected->thetas[0])) < 1e-5, "theta differs");
    gamnum_fit_free(fit);
    gamnum_fit_free(expected);
    gamnum_design_free(design);
}
END_TEST

START_TEST(many_rows_come_in_blocks) {
    levels_problem made;
    own_family own;
    gamnum_design *design = design_for(&made, false, NORMAL, 90000);
    gamnum_model built_in = model_of(&made.problem);
    gamnum_model custom = as_custom(built_in, &own);
    gamnum_fit *expected = NULL;
    gamnum_fit *fit = NULL;
    assert_ok(gamnum_pirls(design, &built_in, &expected));
    assert_ok(gamnum_pirls(design, &custom, &fit));
    require(own.longest_block < fit->n, "all rows came at once");
    require_near(gap(fit->beta, expected->beta, fit->p), 0, 1e-8);
    gamnum_fit_free(fit);
    gamnum_fit_free(expected);
    gamnum_design_free(design);
}
END_TEST

/* The sanitizers' run of this also finds what a failure leaks. */
START_TEST(a_failure_of_any_call_ends_the_fit) {
    levels_problem made;
    own_family own;
    gamnum_design *design = design_for(&made, _i, NORMAL, 60);
    gamnum_model model = as_custom(model_of(&made.problem), &own);
    model.tolerance = 1e-4;
    gamnum_fit *fit = NULL;
    assert_ok(gamnum_reml(design, &model, &fit));
    gamnum_fit_free(fit);
    for (own.fails_at = own.calls; own.fails_at > 0; own.fails_at--) {
        own.calls = 0;
        assert_status(gamnum_reml(design, &model, &fit), GAMNUM_CALLBACK_FAILED);
        require(!fit && own.calls == own.fails_at, "the fit went on");
        require_message("the custom family failed");
    }
    gamnum_design_free(design);
}
END_TEST

START_TEST(what_it_lacks_is_named) {
    levels_problem made;
    own_family own;
    gamnum_design *design = design_for(&made, true, NORMAL, 60);
    gamnum_model model = as_custom(model_of(&made.problem), &own);
    const char *const words[] = {"no `rows`", "saturated likelihood", "start_eta", "thetas",
                                 "not finite at start_eta"};
    own.custom.rows = _i == 0 ? NULL : own.custom.rows;
    own.custom.saturated = _i == 1 ? NULL : own.custom.saturated;
    own.custom.start_eta.rows -= _i == 2;
    model.thetas = _i == 3 ? NULL : model.thetas;
    gn_fill(own.custom.start_eta, _i == 4 ? 1000 : 1);
    gamnum_fit *fit = NULL;
    assert_status(gamnum_reml(design, &model, &fit),
                  _i == 4 ? GAMNUM_NOT_FINITE : GAMNUM_INVALID_ARGUMENT);
    require_message(words[_i]);
    gamnum_design_free(design);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("custom");
    TCase *custom = add_case(suite, "custom");
    add_sampled_test(custom, it_gets_the_built_in_familys_fit, 4 * SOLVER_KINDS, 5);
    tcase_add_loop_test(custom, what_it_lacks_is_named, 0, 5);
    TCase *bulk = add_bulk_case(suite);
    tcase_add_test(bulk, many_rows_come_in_blocks);
    tcase_add_loop_test(bulk, a_failure_of_any_call_ends_the_fit, 0, 2);
    return suite;
}
