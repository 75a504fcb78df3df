/* What each criterion gives the search, against differences of its value: GCV's derivatives, and
 * every working model. */
#include "src/fit/pirls/descent.h"
#include "src/fit/pirls/pirls.h"
#include "src/fit/smoothing/scorer.h"
#include "tests/fit/arrow/levels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 300, TURNS = 2, CRITERIA = 3 };

static const family_and_link gaussian = {GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_IDENTITY};

typedef enum solver_kind { NORMAL, QR, ARROW } solver_kind;

/* A model, with the steps that the working model is to take from its sp. */
static struct {
    levels_problem levels; /* for the arrow solver; the others use its `problem` alone */
    solver_kind solver;
    double steps[TURNS][MOST_PENALTIES];
} trial;

typedef struct findings {
    double value, gradient[MOST_PENALTIES], hessian[MOST_PENALTIES * MOST_PENALTIES];
    double working_change, moved[MOST_PENALTIES];
} findings;

static findings found;

static void take_steps(const gn_scorer *scorer) {
    const gn_working_model *model = scorer->criterion->working_model;
    void *state = calloc(1, model->size);
    gn_movers movers = {0};
    assert_ok(model->open(state, scorer->state, &movers));
    assert_ok(movers.rows > 0 ? model->reset(state) : GAMNUM_OK);
    for (int turn = 0; turn < TURNS; turn++) {
        for (int j = 0; j < scorer->fitter->penalties->count; j++) {
            if (gn_mover_rank(&movers, j) > 0) {
                assert_ok(model->select(state, j));
                found.working_change += model->score_change(state, trial.steps[turn][j]);
                found.moved[j] += trial.steps[turn][j];
                model->move(state, trial.steps[turn][j]);
            }
        }
    }
    model->close(state);
    gn_movers_close(&movers);
    free(state);
}

static gamnum_status examine(gn_fitter *fitter) {
    size_t count = (size_t)fitter->penalties->count;
    size_t order = (size_t)gn_parameter_count(fitter);
    gn_scorer scorer;
    assert_ok(gn_scorer_open(&scorer, fitter));
    assert_ok(gn_scorer_begin(&scorer));
    assert_ok(gn_descend(fitter));
    assert_ok(gn_scorer_score(&scorer, GN_CONVERGED_FIT));
    require(gn_solver_is_arrow(fitter->solver, &(gn_arrow_facts){0}) == (trial.solver == ARROW),
            "the wrong solver ran");
    found = (findings){.value = scorer.score.value};
    for (size_t j = 0; j < count; j++) {
        found.gradient[j] = scorer.score.gradient[j];
        memcpy(found.hessian + j * count, scorer.score.hessian + j * order, count * sizeof(double));
    }
    take_steps(&scorer);
    gn_scorer_close(&scorer);
    return GAMNUM_OK;
}

/* With each log sp moved by `length` times its entry of `direction`, unless that is NULL. */
static findings examine_at(const double *direction, double length) {
    fit_problem problem = trial.levels.problem;
    for (int j = 0; direction && j < MOST_PENALTIES; j++) {
        problem.penalties[j].sp *= exp(length * direction[j]);
    }
    gamnum_design *design = NULL;
    if (trial.solver == ARROW) {
        design = levels_design(&trial.levels, test_context(), 0, trial.levels.n);
    } else {
        assert_ok(gamnum_design_create(test_context(), problem.x, &design));
    }
    gamnum_fit *fit = NULL;
    gamnum_model model = model_of(&problem);
    assert_ok(gn_fit_call(design, &model, examine, &fit));
    require(trial.solver == ARROW || fit->used_qr == (trial.solver == QR), "the wrong path");
    gamnum_fit_free(fit);
    gamnum_design_free(design);
    return found;
}

/* The seed also picks the arrow's kind of model. */
static fit_problem *prepare(solver_kind solver, family_and_link pair, gamnum_criterion criterion,
                            double length, int seed) {
    fit_problem *problem = &trial.levels.problem;
    trial.solver = solver;
    assert_ok(gamnum_set_option(test_context(), "solver", solver == ARROW ? "arrow" : "dense"));
    if (solver == ARROW) {
        make_levels(&trial.levels, seed % LEVELS_KINDS, pair, ROWS, 30);
    } else {
        *problem = smooth_problem(pair, 2 * (int64_t)ROWS);
    }
    for (int64_t i = 0; solver == QR && i < problem->x.rows; i++) {
        *cell(problem->x, i, 1) = 1 + 1e-6 * *cell(problem->x, i, 1);
    }
    for (int j = 0; j < MOST_PENALTIES; j++) {
        bool may_leave_range = solver == ARROW && pair.link != GAMNUM_LINK_LOGIT;
        problem->penalties[j].sp = may_leave_range ? 100 * problem->penalties[j].sp : 10;
        problem->penalties[j].fixed = false;
        for (int turn = 0; turn < TURNS; turn++) {
            trial.steps[turn][j] =
                length * random_at((uint64_t)seed, TURNS * (uint64_t)j + (uint64_t)turn);
        }
    }
    problem->model.criterion = criterion;
    problem->model.gamma = seed % 2 ? 1.4 : 1;
    problem->model.tolerance = 1e-13;
    return problem;
}

static double slope_along(const double *direction, double length) {
    return (examine_at(direction, length).value - examine_at(direction, -length).value) /
           (2 * length);
}

/* The usual families on the QR and arrow solvers, and then all on the normal equations. */
START_TEST(gcv_has_an_exact_gradient) {
    bool usual = _i < 2 * PAIR_COUNT;
    prepare(usual ? QR + _i / PAIR_COUNT : NORMAL,
            usual ? every_pair[_i % PAIR_COUNT] : table_pair(_i - 2 * PAIR_COUNT),
            GAMNUM_CRITERION_GCV, 0, _i);
    double direction[MOST_PENALTIES];
    double slope = 0;
    findings here = examine_at(NULL, 0);
    for (int j = 0; j < MOST_PENALTIES; j++) {
        direction[j] = random_at((uint64_t)_i, (uint64_t)j);
        slope += direction[j] * here.gradient[j];
    }
    require_near(slope, slope_along(direction, 1e-3), 1e-5 * (1 + fabs(slope)));
}
END_TEST

/* The second half know the scale. */
START_TEST(gcv_has_a_close_hessian_where_weights_are_constant) {
    fit_problem *problem = prepare(_i % 3, gaussian, GAMNUM_CRITERION_GCV, 0, _i);
    problem->model.scale = _i < 6 ? 0 : 2;
    int count = (int)problem->model.penalty_count;
    findings here = examine_at(NULL, 0);
    for (int k = 0; k < count; k++) {
        double direction[MOST_PENALTIES] = {0};
        direction[k] = 1;
        findings above = examine_at(direction, 1e-3);
        findings below = examine_at(direction, -1e-3);
        for (int j = 0; j < count; j++) {
            double expected = (above.gradient[j] - below.gradient[j]) / 2e-3;
            require_near(here.hessian[j + k * count], expected, 2e-3 * (1 + fabs(expected)));
        }
    }
}
END_TEST

/* A fixed penalty, or the arrow's local ones, stay while the others move. */
START_TEST(a_working_model_is_exact_where_weights_are_constant) {
    int variant = _i / CRITERIA;
    fit_problem *problem =
        prepare(variant < 8 ? NORMAL : ARROW, gaussian, _i % CRITERIA, 5, variant);
    problem->penalties[variant % MOST_PENALTIES].fixed = variant < 6;
    problem->model.scale = variant % 3 ? 0 : 2;
    findings here = examine_at(NULL, 0);
    double change = examine_at(here.moved, 1).value - here.value;
    require_near(here.working_change, change, 1e-7 * (1 + fabs(change)));
}
END_TEST

START_TEST(a_working_model_has_the_true_gradient) {
    fit_problem *problem = prepare(NORMAL, every_pair[_i / CRITERIA], _i % CRITERIA, 1e-5, _i);
    problem->penalties[1].fixed = _i % 2;
    findings here = examine_at(NULL, 0);
    require_near(here.working_change, slope_along(here.moved, 100), 1e-8);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("scores");
    TCase *gcv = add_case(suite, "gcv");
    add_sampled_test(gcv, gcv_has_an_exact_gradient, 2 * PAIR_COUNT + TABLE_PAIR_COUNT, 11);
    tcase_add_loop_test(gcv, gcv_has_a_close_hessian_where_weights_are_constant, 0, 12);
    TCase *working = add_case(suite, "working");
    add_sampled_test(working, a_working_model_is_exact_where_weights_are_constant,
                     CRITERIA * (8 + LEVELS_KINDS), 5);
    add_sampled_test(working, a_working_model_has_the_true_gradient, CRITERIA * PAIR_COUNT, 7);
    return suite;
}
