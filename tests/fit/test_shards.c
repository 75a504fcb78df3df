/* Sharded designs, with threads standing in for processes. */
#include "base/elements.h"
#include "tests/fit/arrow/levels.h"
#include "tests/fit/reference.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { SHARDS = 3, ROWS = 400, COLUMNS = 9 };

/* The middle shard has no rows. */
static const int64_t first_rows[SHARDS + 1] = {0, 150, 150, ROWS};

typedef struct shard {
    struct team *team;
    int index;
    gamnum_view x;
    gamnum_model model;
    double *values;
    int sums;

    gamnum_status status;
    char message[256];
    gamnum_fit *fit;
    double gram[COLUMNS * COLUMNS], step[COLUMNS];
} shard;

typedef struct team {
    pthread_barrier_t barrier;
    shard shards[SHARDS];
    gamnum_status (*call)(gamnum_design *design, shard *own);
    int failing_sum;
    gamnum_view table; /* if present, the shards' designs are terms that look their rows up in it */
    const levels_problem *levels; /* or else its terms, for the arrow solver */
} team;

static int sum_over_threads(double *values, int64_t length, void *data) {
    shard *own = data;
    shard *all = own->team->shards;
    own->values = values;
    pthread_barrier_wait(&own->team->barrier);
    for (int64_t i = 0; own == all && i < length; i++) {
        all[0].values[i] = all[1].values[i] = all[2].values[i] =
            all[0].values[i] + all[1].values[i] + all[2].values[i];
    }
    pthread_barrier_wait(&own->team->barrier);
    return ++own->sums == own->team->failing_sum;
}

static void create_design(gamnum_context *context, const shard *own, gamnum_design **design) {
    static _Thread_local int32_t index[ROWS];
    if (own->team->levels) {
        gamnum_set_option(context, "solver", "arrow");
        *design = levels_design(own->team->levels, context, first_rows[own->index], own->x.rows);
        return;
    }
    if (!gn_present(own->team->table)) {
        gamnum_design_create(context, own->x, design);
        return;
    }
    for (int32_t i = 0; i < own->x.rows; i++) {
        index[i] = (int32_t)first_rows[own->index] + i;
    }
    gamnum_margin lookup = {GAMNUM_MARGIN_LOOKUP, own->team->table, .index = index};
    gamnum_term term = {sizeof term, &lookup, 1};
    gamnum_design_create_from_terms(context, own->x.rows, &term, 1, design);
}

static void *run_shard(void *data) {
    shard *own = data;
    gamnum_context *context = NULL;
    gamnum_design *design = NULL;
    gamnum_context_create(&context);
    gamnum_set_option(context, "device", backend_under_test() == ON_CPU ? "cpu" : "gpu");
    create_design(context, own, &design);
    gamnum_design_shard(design, own->index, SHARDS, sum_over_threads, own);
    own->status = own->team->call(design, own);
    (void)snprintf(own->message, sizeof own->message, "%s", gamnum_message(context));
    gamnum_design_free(design);
    gamnum_context_free(context);
    return NULL;
}

static gamnum_status fit_shard(gamnum_design *design, shard *own) {
    return gamnum_pirls(design, &own->model, &own->fit);
}

static void share_out(team *all, const fit_problem *problem) {
    *all = (team){.call = fit_shard};
    for (int index = 0; index < SHARDS; index++) {
        int64_t first = first_rows[index];
        int64_t rows = first_rows[index + 1] - first;
        shard *own = &all->shards[index];
        *own =
            (shard){all, index, gn_block(problem->x, first, 0, rows, COLUMNS), model_of(problem)};
        own->model.y = gn_block(own->model.y, first, 0, rows, 1);
        own->model.weights = gn_block(own->model.weights, first, 0, rows, 1);
        own->model.offset = gn_block(own->model.offset, first, 0, rows, 1);
    }
}

static void run_team(team *all, gamnum_status expected) {
    pthread_t threads[SHARDS];
    pthread_barrier_init(&all->barrier, NULL, SHARDS);
    for (int index = 0; index < SHARDS; index++) {
        require(pthread_create(&threads[index], NULL, run_shard, &all->shards[index]) == 0,
                "no thread");
    }
    for (int index = 0; index < SHARDS; index++) {
        pthread_join(threads[index], NULL);
    }
    pthread_barrier_destroy(&all->barrier);
    for (const shard *own = all->shards; own < all->shards + SHARDS; own++) {
        require(own->status == expected, "shard %d gave %s: %s", own->index,
                gamnum_status_name(own->status), own->message);
        require(expected == GAMNUM_OK || !own->fit, "a failure came with a fit");
    }
}

static fit_problem sharded_problem(family_and_link pair) {
    fit_problem problem = random_problem(pair, ROWS, COLUMNS, 1);
    add_weights_and_offset(&problem, 2);
    add_differences(&problem, 4, 5, 2, 3);
    return problem;
}

START_TEST(shards_give_the_answer_of_one_process) {
    fit_problem problem = sharded_problem(every_pair[_i % PAIR_COUNT]);
    bool hard = _i >= PAIR_COUNT;
    for (int64_t i = 0; hard && i < ROWS; i++) {
        *cell(problem.x, i, 2) = *cell(problem.x, i, 1) + 1e-6 * *cell(problem.x, i, 2);
        *cell(problem.x, i, 3) = 2;
    }
    const gamnum_fit *whole = fit_ok(&problem);
    team all;
    share_out(&all, &problem);
    run_team(&all, GAMNUM_OK);
    for (const shard *own = all.shards; own < all.shards + SHARDS; own++) {
        const gamnum_fit *fit = own->fit;
        require(fit->used_qr == hard, "the wrong path was taken");
        require_same_fit(fit, whole, hard ? 1e-7 : 1e-9);
        require_same_fit(fit, all.shards[0].fit, 0);
        require(relative_gap(gamnum_vector(fit->eta, fit->n),
                             gamnum_vector(whole->eta + first_rows[own->index], fit->n)) < 1e-7,
                "eta differs");
    }
    for (int index = 0; index < SHARDS; index++) {
        gamnum_fit_free(all.shards[index].fit);
    }
}
END_TEST

static gamnum_status select_on_shard(gamnum_design *design, shard *own) {
    return gamnum_reml(design, &own->model, &own->fit);
}

static void require_smoothing_of_one_process(int variant, bool as_terms,
                                             gamnum_criterion criterion) {
    fit_problem problem = sharded_problem(every_pair[variant % PAIR_COUNT]);
    add_differences(&problem, 1, 5, 0, 0);
    problem.reml = true;
    problem.model.criterion = criterion;
    if (criterion == GAMNUM_CRITERION_ML && problem.model.theta > 0) {
        static const gamnum_theta estimated = {0};
        problem.model.theta = 0;
        problem.model.thetas = &estimated;
        problem.model.theta_count = 1;
    }
    for (int64_t i = 0; variant >= PAIR_COUNT && i < ROWS; i++) {
        *cell(problem.x, i, 8) = 1 + 1e-7 * *cell(problem.x, i, 8);
    }
    /* Rounding decides the last steps of a small model's close finish, which can move edf by 1e-6.
     * So a search with that column skips the finish, and GCV's goes beyond it. */
    problem.model.tolerance = variant >= PAIR_COUNT               ? 1.01e-10
                              : criterion == GAMNUM_CRITERION_GCV ? 1e-16
                                                                  : 0;
    const gamnum_fit *whole = fit_ok(&problem);
    team all;
    share_out(&all, &problem);
    all.call = select_on_shard;
    all.table = as_terms ? problem.x : gamnum_none();
    run_team(&all, GAMNUM_OK);
    const gamnum_fit *first = all.shards[0].fit;
    require_near(first->reml, whole->reml, 1e-6);
    require_near(first->edf, whole->edf, 1e-6);
    require_near(relative_gap(gamnum_matrix(first->reml_hessian, 3, 3),
                              gamnum_matrix(whole->reml_hessian, 3, 3)),
                 0, 1e-4);
    for (const shard *own = all.shards + 1; own < all.shards + SHARDS; own++) {
        require_same_fit(own->fit, first, 0);
        require(own->fit->reml == first->reml && own->fit->sp[1] == first->sp[1] &&
                    own->fit->reml_hessian[4] == first->reml_hessian[4] &&
                    own->fit->reml_scale == first->reml_scale,
                "the shards differ");
        gamnum_fit_free(own->fit);
    }
    gamnum_fit_free(all.shards[0].fit);
}

START_TEST(shards_choose_the_smoothing_of_one_process) {
    require_smoothing_of_one_process(_i, false, GAMNUM_CRITERION_REML);
}
END_TEST

START_TEST(shards_of_terms_choose_it_too) {
    require_smoothing_of_one_process(_i, true, GAMNUM_CRITERION_REML);
}
END_TEST

/* These pairs include the negative binomial's, whose theta is then estimated. */
START_TEST(shards_choose_it_by_ml_too) {
    require_smoothing_of_one_process(3 * _i + 2, _i % 2, GAMNUM_CRITERION_ML);
}
END_TEST

START_TEST(shards_choose_it_by_gcv_too) {
    require_smoothing_of_one_process(3 * _i, _i % 2, GAMNUM_CRITERION_GCV);
}
END_TEST

static gamnum_status own_loop(gamnum_design *design, shard *own) {
    gamnum_view w = own->model.weights;
    gamnum_view step = gamnum_vector(own->step, COLUMNS);
    gamnum_status status = gamnum_design_crossprod(
        design, w, own->model.y, gamnum_matrix(own->gram, COLUMNS, COLUMNS), step);
    return status ? status : gamnum_newton_step(design, w, step, gamnum_none(), 0, step, NULL);
}

START_TEST(products_and_steps_cover_all_rows) {
    fit_problem problem = sharded_problem(every_pair[0]);
    shard whole = {.model = problem.model};
    gamnum_design *design = NULL;
    assert_ok(gamnum_design_create(test_context(), problem.x, &design));
    assert_ok(own_loop(design, &whole));
    assert_status(gamnum_design_shard(design, 2, 2, sum_over_threads, NULL),
                  GAMNUM_INVALID_ARGUMENT);
    gamnum_design_free(design);
    team all;
    share_out(&all, &problem);
    all.call = own_loop;
    run_team(&all, GAMNUM_OK);
    for (const shard *own = all.shards; own < all.shards + SHARDS; own++) {
        require(relative_gap(gamnum_matrix(own->gram, COLUMNS, COLUMNS),
                             gamnum_matrix(whole.gram, COLUMNS, COLUMNS)) < 1e-13,
                "X'WX differs");
        require(relative_gap(gamnum_vector(own->step, COLUMNS),
                             gamnum_vector(whole.step, COLUMNS)) < 1e-12,
                "the step differs");
    }
}
END_TEST

static int cancel(const gamnum_progress *progress, void *data) {
    (void)data;
    return progress->iteration == 2;
}

START_TEST(shards_fail_together) {
    fit_problem problem = sharded_problem(every_pair[8]);
    team all;
    share_out(&all, &problem);
    all.shards[2].model.progress = cancel;
    run_team(&all, GAMNUM_CANCELLED);

    share_out(&all, &problem);
    all.shards[1].model.theta = 1;
    run_team(&all, GAMNUM_INVALID_ARGUMENT);

    share_out(&all, &problem);
    all.shards[2].x.cols--;
    all.shards[2].model.penalty_count = 0;
    run_team(&all, GAMNUM_INVALID_ARGUMENT);
    require(strstr(all.shards[0].message, "the shards disagree"), "%s", all.shards[0].message);

    for (int sum = 1; sum < 12; sum++) {
        share_out(&all, &problem);
        all.failing_sum = sum;
        run_team(&all, GAMNUM_CALLBACK_FAILED);
    }

    *cell(problem.x, 160, 3) = NAN;
    share_out(&all, &problem);
    run_team(&all, GAMNUM_NOT_FINITE);
    require(strstr(all.shards[2].message, "row 11, column 4"), "%s", all.shards[2].message);
    require(strstr(all.shards[0].message, "another shard"), "%s", all.shards[0].message);
}
END_TEST

static gamnum_status score_shard(gamnum_design *design, shard *own) {
    return gamnum_reml_at(design, &own->model, &own->fit);
}

/* Most levels have rows in two shards, and some pairs of levels meet in only one. */
START_TEST(the_arrow_solver_joins_levels_across_shards) {
    levels_problem made;
    make_levels(&made, _i % LEVELS_KINDS, (family_and_link){GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG},
                ROWS, 60);
    made.problem.model.criterion = _i < LEVELS_KINDS ? GAMNUM_CRITERION_REML : GAMNUM_CRITERION_GCV;
    gamnum_model model = model_of(&made.problem);
    gamnum_design *design = levels_design(&made, test_context(), 0, ROWS);
    gamnum_fit *whole = NULL;
    assert_ok(gamnum_reml_at(design, &model, &whole));
    gamnum_design_free(design);
    made.problem.model.wants_factored = made.problem.model.wants_roots = 1;
    team all;
    share_out(&all, &made.problem);
    all.levels = &made;
    all.call = score_shard;
    run_team(&all, GAMNUM_OK);
    int64_t order = whole->penalty_count + 1;
    gamnum_view ones = scratch_matrix(made.p, 1);
    gamnum_view sums = scratch_matrix(made.p, 1);
    gn_fill(ones, 1);
    for (const shard *own = all.shards; own < all.shards + SHARDS; own++) {
        require_near(own->fit->reml, whole->reml, 1e-8);
        require_near(own->fit->edf, whole->edf, 1e-8);
        for (int64_t i = 0; i < order * order; i++) {
            require_near(own->fit->reml_hessian[i], whole->reml_hessian[i], 1e-8);
        }
        assert_ok(gamnum_factored_multiply(test_context(), own->fit->factored, ones, sums));
        gn_gemv(-1, gamnum_matrix(whole->covariance, made.p, made.p), GN_AS_IS, ones, 1, sums);
        for (int64_t j = 0; j < made.p; j++) {
            require_near(own->fit->se[j], whole->se[j], 1e-8);
            require_near(*cell(sums, j, 0), 0, 1e-8);
        }
        gamnum_fit_free(own->fit);
    }
    gamnum_fit_free(whole);
}

Suite *test_suite(void) {
    Suite *suite = suite_create("shards");
    TCase *shards = add_case(suite, "shards");
    add_sampled_test(shards, shards_give_the_answer_of_one_process, 2 * PAIR_COUNT, 7);
    add_sampled_test(shards, shards_choose_the_smoothing_of_one_process, 2 * PAIR_COUNT, 13);
    tcase_add_loop_test(shards, shards_of_terms_choose_it_too, PAIR_COUNT - 2, PAIR_COUNT + 1);
    add_sampled_test(shards, shards_choose_it_by_ml_too, 2 * PAIR_COUNT / 3, 7);
    add_sampled_test(shards, shards_choose_it_by_gcv_too, 2 * PAIR_COUNT / 3, 7);
    tcase_add_test(shards, products_and_steps_cover_all_rows);
    tcase_add_test(shards, shards_fail_together);
    add_sampled_test(shards, the_arrow_solver_joins_levels_across_shards, 2 * LEVELS_KINDS, 5);
    return suite;
}
