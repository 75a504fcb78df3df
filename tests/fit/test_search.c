/* The search for smoothing parameters: the basin that it ends in, its passes, and what the
 * smoothness must not depend on. */
#include "base/elements.h"
#include "base/family/family.h"
#include "src/fit/search/search.h"
#include "tests/fit/problem.h"

#include <math.h>
#include <string.h>

enum { ROWS = 300, COLUMNS = 20, PENALTIES = 3 };

static const family_and_link gaussian = {GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_IDENTITY};
static const family_and_link poisson = {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG};

/* ---- The basin ---- */

/* A wave in hat functions, with so many periods that a straight line is a minimum too. */
static fit_problem wave_problem(family_and_link pair, uint64_t seed) {
    enum { POINTS = 60 };
    fit_problem problem = random_problem(pair, POINTS, COLUMNS, seed);
    double periods = 6 + 2 * random_at(seed, 0);
    for (int64_t i = 0; i < POINTS; i++) {
        double place = (1 + random_at(seed + 1, (uint64_t)i)) / 2;
        for (int64_t k = 0; k < COLUMNS; k++) {
            *cell(problem.x, i, k) = fmax(1 - fabs(place * (COLUMNS - 1) - (double)k), 0);
        }
        double noise = 4 * random_at(seed + 2, (uint64_t)i);
        *cell(problem.model.y, i, 0) = round(10 + 5 * sin(2 * M_PI * periods * place) + noise);
    }
    add_differences(&problem, 0, COLUMNS, 2, 0);
    problem.reml = true;
    return problem;
}

/* The second half start where the curve is nearly straight. */
START_TEST(no_sp_on_a_grid_scores_lower) {
    fit_problem problem = wave_problem(_i % 2 ? poisson : gaussian, 3 * (uint64_t)_i);
    problem.penalties[0].sp = _i < 20 ? 0 : 1e3;
    double found = fit_ok(&problem)->reml;
    problem.penalties[0].fixed = true;
    for (int log_sp = -8; log_sp <= 12; log_sp++) {
        problem.penalties[0].sp = exp(log_sp);
        double score = fit_ok(&problem)->reml;
        require(found < score + 0.2, "%g, but %g at log sp %d", found, score, log_sp);
    }
}
END_TEST

/* The score falls without limit as log sp nears 0 from above, and has its one minimum at -3. */
START_TEST(the_search_goes_on_past_a_pole) {
    double slope = 0;
    double curvature = 0;
    double term = 1;
    gn_score score = {.gradient = &slope, .hessian = &curvature, .penalty_term = &term};
    gn_search search;
    assert_ok(gn_search_open(&search, test_context(), 1, 1e-4));
    search.trial[0] = 1.5 + random_at(_i, 0);
    for (int trials = 0; trials < 30 && search.verdict == GN_SEARCH_ON; trials++) {
        double x = search.trial[0];
        score.value = x > 0 ? x + log(x) / 4 : 5 + (x + 3) * (x + 3) / 20;
        slope = x > 0 ? 1 + 1 / (4 * x) : (x + 3) / 10;
        curvature = x > 0 ? -1 / (4 * x * x) : 0.1;
        assert_ok(gn_search_judge(&search, &score));
    }
    require(search.verdict == GN_SEARCH_DONE && search.poles_crossed == 1, "it stayed at the pole");
    require_near(search.best[0], -3, 1e-3);
    gn_search_close(&search);
}
END_TEST

/* The score falls toward 0, where it jumps up, as GCV does where a row reaches its range's edge. */
START_TEST(the_search_stops_at_the_foot_of_a_cliff) {
    double slope = 0;
    double curvature = 0.1;
    double term = 1;
    gn_score score = {
        .keeps_meaning = true, .gradient = &slope, .hessian = &curvature, .penalty_term = &term};
    gn_search search;
    assert_ok(gn_search_open(&search, test_context(), 1, 1e-4));
    search.trial[0] = random_at(_i, 0) - 2;
    for (int trials = 0; trials < 30 && search.verdict == GN_SEARCH_ON; trials++) {
        double x = search.trial[0];
        score.value = (x - 3) * (x - 3) / 20 + (x > 0 ? 2 : 0);
        score.noise = x > 0 ? INFINITY : 1e-9;
        slope = (x - 3) / 10;
        assert_ok(gn_search_judge(&search, &score));
    }
    require(search.verdict == GN_SEARCH_DONE, "it did not settle");
    require_near(search.best[0], -0.01, 0.01);
    gn_search_close(&search);
}
END_TEST

/* A variance component with many levels: the score is (rank / 2) log(1 + exp(x)) - x rank / 4. */
START_TEST(the_search_does_not_leap_across_a_narrow_valley) {
    const double rank = 2000;
    double slope = 0;
    double curvature = 0;
    double term = 0;
    gn_score score = {.gradient = &slope, .hessian = &curvature, .penalty_term = &term};
    gn_search search;
    assert_ok(gn_search_open(&search, test_context(), 1, 1e-4));
    search.trial[0] = _i % 2 ? 3 + _i : -3 - _i;
    while (search.verdict == GN_SEARCH_ON) {
        double x = search.trial[0];
        term = rank / 2 / (1 + exp(-x));
        score.value = rank / 2 * log1p(exp(x)) - x * rank / 4;
        slope = term - rank / 4;
        curvature = term / (1 + exp(x));
        assert_ok(gn_search_judge(&search, &score));
        require(search.improved, "the trial at %g was wasted", x);
    }
    require_near(search.best[0], 0, 1e-6);
    gn_search_close(&search);
}
END_TEST

/* ---- Fewer passes ---- */

typedef struct pass_counts {
    int all, keeping, variances;
} pass_counts;

static void count_passes(const gamnum_event *event, void *data) {
    pass_counts *counts = data;
    counts->all += !strcmp(event->op, "pirls_pass");
    counts->keeping += strstr(event->note, "keeps the last X'WX") != NULL;
    counts->variances += !strcmp(event->op, "design_variances");
}

static const gamnum_fit *fit_and_count(const fit_problem *problem, pass_counts *counts) {
    *counts = (pass_counts){0};
    gamnum_set_log(test_context(), count_passes, counts);
    const gamnum_fit *fit = fit_ok(problem);
    gamnum_set_log(test_context(), NULL, NULL);
    return fit;
}

/* The signal is in the second column, which the first penalty covers. The second covers noise. */
static fit_problem wide_problem(family_and_link pair, int64_t rows, int64_t columns) {
    fit_problem problem = random_problem(pair, rows, columns, 5);
    add_weights_and_offset(&problem, 6);
    add_differences(&problem, 1, 9, 0, 0);
    add_differences(&problem, 10, columns - 10, 0, 0);
    problem.reml = true;
    return problem;
}

/* The fit is converged, its figures are those of its own weights, and the score is level. */
static void require_converged(fit_problem problem, const gamnum_fit *fit) {
    double score = fit->reml;
    double edf = fit->edf;
    fix_sp(&problem, fit);
    problem.model.start = scratch_copy(gamnum_vector(fit->beta, fit->p));
    fit = fit_ok(&problem);
    require(fit->iterations <= 1, "%d more steps", (int)fit->iterations);
    require_near(fit->reml, score, 1e-7);
    require_near(fit->edf, edf, 1e-7);
    problem.penalties[0].sp *= exp(0.005);
    double rise = fit_ok(&problem)->reml;
    problem.penalties[0].sp *= exp(-0.01);
    require_near((rise - fit_ok(&problem)->reml) / 0.01, 0, 1.5e-4);
}

static const family_and_link costly_pairs[] = {{GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_LOGIT},
                                               {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG},
                                               {GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_LOG}};

/* The working model takes one pass for the leverages beyond the trials' own. */
START_TEST(a_long_design_is_searched_on_the_working_model) {
    fit_problem problem = wide_problem(costly_pairs[_i], 14000, 100);
    pass_counts counts;
    const gamnum_fit *fit = fit_and_count(&problem, &counts);
    require(fit->reml_iterations <= 2 && counts.variances == fit->reml_iterations + 1,
            "%d trials and %d passes for leverages", (int)fit->reml_iterations, counts.variances);
    require(counts.keeping > 0 && counts.all - counts.keeping <= 7, "%d passes, of which %d kept",
            counts.all, counts.keeping);
    require_converged(problem, fit);
}
END_TEST

START_TEST(rough_trials_end_in_a_converged_fit) {
    fit_problem problem = wide_problem(costly_pairs[_i], 2200, 250);
    pass_counts counts;
    const gamnum_fit *fit = fit_and_count(&problem, &counts);
    require(counts.keeping > 0 && counts.variances == fit->reml_iterations,
            "%d passes kept X'WX, and %d found leverages", counts.keeping, counts.variances);
    require_converged(problem, fit);
}
END_TEST

START_TEST(a_small_fit_takes_no_short_cuts) {
    fit_problem problem = smooth_problem(poisson, ROWS);
    pass_counts counts;
    const gamnum_fit *fit = fit_and_count(&problem, &counts);
    /* After the other starts, the best trial is scored again. */
    require(counts.keeping == 0 && counts.variances == fit->reml_iterations + 1, "it took one");
}
END_TEST

/* The last column is a level of five rows with no events, and nothing penalizes it. */
START_TEST(a_kept_hessian_does_not_hide_separation) {
    fit_problem problem = random_problem(costly_pairs[_i], 4500, 151, 7);
    add_differences(&problem, 1, 149, 0, 1);
    problem.reml = _i == 0;
    for (int64_t i = 0; i < problem.x.rows; i++) {
        *cell(problem.x, i, 150) = i < 5;
        *cell(problem.model.y, i, 0) *= i >= 5;
    }
    pass_counts counts;
    const gamnum_fit *fit = fit_and_count(&problem, &counts);
    require(counts.keeping > 0, "no pass kept X'WX");
    require(fit->iterations <= 28, "%d steps", (int)fit->iterations);
    require(fit->saturated == 5 && strstr(fit->warning, "separation"), "%s", fit->warning);
}
END_TEST

/* ---- Origin and units ---- */

/* smooth_problem with an intercept that no penalty can stand in for, and y on a grid of 2^-10. */
static fit_problem centred_problem(family_and_link pair, int64_t rows, uint64_t seed) {
    fit_problem problem = smooth_problem(pair, rows);
    problem.model.offset = scratch_matrix(rows, 1);
    for (int64_t i = 0; i < rows; i++) {
        double *y = cell(problem.model.y, i, 0);
        if (pair.family == GAMNUM_FAMILY_GAUSSIAN || pair.family == GAMNUM_FAMILY_GAMMA) {
            *y = round(1024 * (*y + 0.5 * random_at(seed, (uint64_t)i))) / 1024;
        }
    }
    return problem;
}

static void transform(gamnum_view column, double factor, double shift) {
    for (int64_t i = 0; i < column.rows; i++) {
        *cell(column, i, 0) = factor * *cell(column, i, 0) + shift;
    }
}

/* The score's Hessian in log sp and log scale has no units either. */
static void require_same_smoothness(const fit_problem *problem, const gamnum_fit *expected,
                                    double tolerance) {
    enum { ENTRIES = (PENALTIES + 1) * (PENALTIES + 1) };
    /* The next fit frees `expected`. */
    double edf = expected->edf;
    gamnum_view hessian = scratch_matrix(ENTRIES, 1);
    gn_copy(gamnum_vector(expected->reml_hessian, ENTRIES), hessian, GN_ALL);
    require(first_search(*problem)->reml_iterations <= 12, "the search crawled");
    const gamnum_fit *fit = fit_ok(problem);
    require_near(fit->edf / edf, 1, tolerance);
    require(fit->reml_hessian_is_exact, "the wrong Hessian");
    for (int i = 0; i < ENTRIES; i++) {
        double entry = *cell(hessian, i, 0);
        require_near(fit->reml_hessian[i], entry, 10 * tolerance * (1 + fabs(entry)));
    }
}

/* The level is in y or in the offset. Doubles hold an eta near 4e12 to 2e-4 of the noise. */
START_TEST(the_origin_of_y_does_not_matter) {
    fit_problem problem = centred_problem(gaussian, _i % 5 ? ROWS : 20000, _i);
    const gamnum_fit *expected = fit_ok(&problem);
    double level = ldexp(_i % 3 ? 1 : -1, 42 - _i / 2);
    transform(_i % 2 ? problem.model.offset : problem.model.y, 1, level);
    require_same_smoothness(&problem, expected, 1e-3);
}
END_TEST

START_TEST(a_large_offset_does_not_matter) {
    fit_problem problem = centred_problem(every_pair[_i], 2 * (int64_t)ROWS, _i);
    const gamnum_fit *expected = fit_ok(&problem);
    transform(problem.model.offset, 1, 1e8);
    require_same_smoothness(&problem, expected, 1e-3);
}
END_TEST

/* The working weights are y to this power, and sp follows them, so both must fit in a double. */
static const struct {
    family_and_link pair;
    double power;
} scaled_pairs[] = {{{GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_IDENTITY}, 0},
                    {{GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_LOG}, 2},
                    {{GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_INVERSE}, 4},
                    {{GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_INVERSE}, 2},
                    {{GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_IDENTITY}, 2},
                    {{GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_LOG}, 0}};

START_TEST(the_units_of_y_do_not_matter) {
    fit_problem problem = centred_problem(scaled_pairs[_i % 6].pair, ROWS, _i);
    const gamnum_fit *expected = fit_ok(&problem);
    double power = scaled_pairs[_i % 6].power;
    double widest = power > 0 ? 290 / power : 150;
    double exponent = _i < 6 ? widest : _i < 12 ? -widest : widest * random_at(_i, 0);
    transform(problem.model.y, pow(10, exponent), 0);
    require_same_smoothness(&problem, expected, 1e-4);
}
END_TEST

/* The weights' units are only another scale, and the columns' go into the penalties. */
START_TEST(the_units_of_weights_and_columns_do_not_matter) {
    fit_problem problem = centred_problem(scaled_pairs[_i % 6].pair, ROWS, _i);
    const gamnum_fit *expected = fit_ok(&problem);
    double exponent = _i < 12 ? 150 - 300 * (_i % 12 >= 6) : 150 * random_at(_i, 0);
    if (_i < 12 || _i >= 24) {
        transform(problem.model.weights, pow(10, exponent), 0);
    }
    for (int64_t j = 0; _i >= 12 && j < COLUMNS; j++) {
        int64_t term = j < 2 ? j : j < 12 ? 2 : 3;
        double widest = _i < 24 ? 150 : 70;
        transform(gn_block(problem.x, 0, j, ROWS, 1), pow(10, widest * random_at(_i, 1 + term)), 0);
    }
    require_same_smoothness(&problem, expected, 1e-4);
}
END_TEST

/* The mean is a line, which no penalty sees, or else needs every column. */
START_TEST(a_perfect_fit_ends_finite) {
    static const double sizes[] = {1, 1e-100, 1e60, 3e-9};
    family_and_link pair = scaled_pairs[_i % 6].pair;
    fit_problem problem = centred_problem(pair, ROWS, _i);
    bool is_line = _i / 6 % 2;
    double size = pow(sizes[_i / 12], 1 / fmax(scaled_pairs[_i % 6].power / 2, 1));
    for (int64_t i = 0; i < ROWS; i++) {
        double eta = 3;
        for (int64_t j = 1; j < (is_line ? 2 : COLUMNS); j++) {
            eta += 0.1 * random_at(_i, (uint64_t)j) * *cell(problem.x, i, j);
        }
        *cell(problem.model.y, i, 0) =
            size * gn_mean_at(&(gn_row_model){.link = pair.link}, eta).mu;
    }
    const gamnum_fit *fit = fit_ok(&problem);
    require(isfinite(fit->reml) && fit->reml_scale > 0, "the score is %g", fit->reml);
    require_near(fit->edf, is_line ? 4 : COLUMNS, 1e-2);
    require(first_search(problem)->reml_iterations <= 25, "the search crawled");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("search");
    TCase *basin = add_case(suite, "basin");
    add_sampled_test(basin, no_sp_on_a_grid_scores_lower, 40, 13);
    tcase_add_loop_test(basin, the_search_goes_on_past_a_pole, 0, 10);
    tcase_add_loop_test(basin, the_search_stops_at_the_foot_of_a_cliff, 0, 4);
    tcase_add_loop_test(basin, the_search_does_not_leap_across_a_narrow_valley, 0, 4);
    TCase *passes = add_case(suite, "passes");
    tcase_add_test(passes, a_small_fit_takes_no_short_cuts);
    TCase *units = add_case(suite, "units");
    add_sampled_test(units, the_origin_of_y_does_not_matter, 20, 7);
    add_sampled_test(units, a_large_offset_does_not_matter, PAIR_COUNT, 7);
    add_sampled_test(units, the_units_of_y_do_not_matter, 30, 11);
    add_sampled_test(units, the_units_of_weights_and_columns_do_not_matter, 36, 11);
    add_sampled_test(units, a_perfect_fit_ends_finite, 48, 11);
    TCase *bulk = add_bulk_case(suite);
    tcase_add_loop_test(bulk, a_long_design_is_searched_on_the_working_model, 0, 3);
    tcase_add_loop_test(bulk, rough_trials_end_in_a_converged_fit, 1, 3);
    tcase_add_loop_test(bulk, a_kept_hessian_does_not_hide_separation, 0, 2);
    return suite;
}
