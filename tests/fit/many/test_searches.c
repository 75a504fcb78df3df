/* The batched search itself: that it keeps each response, and ends where gamnum_reml does. */
#include "base/elements.h"
#include "base/family/table.h"
#include "tests/fit/problem.h"
#include "tests/support/operands.h"

#include <math.h>

enum { RESPONSES = 3, CELLS = 400, KNOTS = 6 };

/* Near a power of 1, Tweedie's likelihood has many peaks in the scale. */
static const gamnum_theta estimated[GN_MOST_THETAS] = {{0}};
static const gamnum_theta bounded_power = {.lower = 1.25, .upper = 1.9};
static const family_and_link gaussian = {GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_IDENTITY};
static const family_and_link negbin = {GAMNUM_FAMILY_NEGBIN, GAMNUM_LINK_LOG};

static void choose_by(fit_problem *problem, gamnum_criterion criterion) {
    gamnum_model *model = &problem->model;
    gn_family family = gn_family_of(model->family);
    model->criterion = criterion;
    problem->reml = true;
    if (family.estimates_thetas && criterion != GAMNUM_CRITERION_GCV) {
        model->theta = 0;
        model->thetas = model->family == GAMNUM_FAMILY_TWEEDIE ? &bounded_power : estimated;
        model->theta_count = family.theta_count;
    }
}

/* Each response misses a different eighth of the rows. */
static void multiply_response(fit_problem *problem, uint64_t seed) {
    gamnum_view y = scratch_matrix(problem->x.rows, RESPONSES);
    for (int64_t k = 0; k < gn_elements(y); k++) {
        *cell(y, k, 0) =
            random_at(seed, (uint64_t)k) < -0.75 ? NAN : *cell(problem->model.y, k % y.rows, 0);
    }
    problem->model.y = y;
}

static gamnum_fits *search_with_status(const fit_problem *problem, gamnum_status status) {
    gamnum_model model = model_of(problem);
    gamnum_fits *fits = NULL;
    gamnum_design *design = NULL;
    assert_ok(gamnum_design_create(test_context(), problem->x, &design));
    assert_status(gamnum_reml_many(design, &model, NULL, &fits), status);
    gamnum_design_free(design);
    return fits;
}

static gamnum_fits *search_all(const fit_problem *problem) {
    return search_with_status(problem, GAMNUM_OK);
}

static fit_problem response_alone(fit_problem problem, int64_t r) {
    gamnum_view y = scratch_matrix(problem.x.rows, 1);
    gamnum_view weights = scratch_matrix(problem.x.rows, 1);
    for (int64_t i = 0; i < y.rows; i++) {
        double value = *cell(problem.model.y, i, r);
        double weight = gn_present(problem.model.weights) ? *cell(problem.model.weights, i, 0) : 1;
        *cell(y, i, 0) = isnan(value) ? 0.5 : value;
        *cell(weights, i, 0) = isnan(value) ? 0 : weight;
    }
    problem.model.y = y;
    problem.model.weights = weights;
    return problem;
}

static double column_gap(const double *columns, int64_t r, const double *expected, int64_t p) {
    return relative_gap(gamnum_vector(columns + r * p, p), gamnum_vector(expected, p));
}

static double eta_at(const fit_problem *problem, const double *beta, int64_t row) {
    double eta = gn_present(problem->model.offset) ? *cell(problem->model.offset, row, 0) : 0;
    for (int64_t j = 0; j < problem->x.cols; j++) {
        eta += *cell(problem->x, row, j) * beta[j];
    }
    return eta;
}

/* At the batch's own sp and thetas, everything must be the single fit's to several digits. */
static void require_same_fit(fit_problem one, const gamnum_fits *fits, int64_t r) {
    gamnum_theta thetas[GN_MOST_THETAS] = {{0}};
    for (int64_t j = 0; j < fits->penalty_count; j++) {
        one.penalties[j].sp = fits->sp[j + r * fits->penalty_count];
        one.penalties[j].fixed = true;
    }
    for (int64_t t = 0; t < one.model.theta_count; t++) {
        thetas[t] = (gamnum_theta){.value = fits->thetas[t + r * fits->theta_count], .fixed = true};
    }
    one.model.thetas = thetas;
    const gamnum_fit *fit = fit_ok(&one);
    require(fits->rank[r] == fit->rank, "the rank differs");
    require_near(fits->reml[r], fit->reml, 1e-4);
    require_near(fits->edf[r], fit->edf, 1e-4);
    require_near(fits->logdet[r], fit->logdet, 1e-3);
    require_near(fits->deviance[r] / fit->deviance, 1, 1e-5);
    require_near(fits->penalized_deviance[r] / fit->penalized_deviance, 1, 1e-6);
    require_near(fits->scale[r] / fit->scale, 1, 1e-4);
    require_near(fits->fletcher_scale[r] / fit->fletcher_scale, 1, 1e-4);
    require_near(fits->reml_scale[r] / fit->reml_scale, 1, 1e-4);
    for (int64_t i = 0; i < fit->n; i++) {
        require_near(eta_at(&one, fits->beta + r * fit->p, i), fit->eta[i], 1e-4);
    }
    if (fit->rank == fit->p) { /* else the two may drop different columns */
        require_near(column_gap(fits->se, r, fit->se, fit->p), 0, 1e-4);
        require_near(column_gap(fits->coefficient_edf, r, fit->coefficient_edf, fit->p), 0, 1e-4);
    }
}

/* In units of a log likelihood. */
static double score_excess(const fit_problem *problem, double score, const gamnum_fit *fit) {
    const gamnum_model *model = &problem->model;
    bool is_ratio = model->scale == 0 && gn_family_of(model->family).has_scale;
    double unit = is_ratio ? fit->reml : model->scale > 0 ? model->scale : 1;
    return (score - fit->reml) *
           (model->criterion == GAMNUM_CRITERION_GCV ? (double)fit->n / 2 / unit : 1);
}

/* No GPU kernel sums Tweedie's series. */
static void require_fast_and_right(const fit_problem *problem) {
    bool careful = backend_under_test() == ON_GPU && problem->model.family == GAMNUM_FAMILY_TWEEDIE;
    gamnum_fits *fits = search_all(problem);
    for (int64_t r = 0; r < fits->count; r++) {
        require(fits->careful[r] == careful, "response %d took the wrong path", (int)r);
        fit_problem one = response_alone(*problem, r);
        double excess = score_excess(problem, fits->reml[r], fit_ok(&one));
        require(excess < 1e-3, "response %d ends %g above the single search", (int)r, excess);
        require_same_fit(one, fits, r);
    }
    gamnum_fits_free(fits);
}

/* Each family at its default link and at one that is not canonical, under each criterion. */
START_TEST(each_family_and_criterion_ends_as_the_single_search) {
    gamnum_family family = (gamnum_family)(_i / 3);
    gn_range range = gn_family_of(family).range;
    gamnum_link other = range == GN_PROPORTION || range == GN_FRACTION         ? GAMNUM_LINK_PROBIT
                        : gn_family_of(family).default_link == GAMNUM_LINK_LOG ? GAMNUM_LINK_SQRT
                                                                               : GAMNUM_LINK_LOG;
    for (int usual = 0; usual < 2; usual++) {
        family_and_link pair = {family, usual ? gn_family_of(family).default_link : other};
        fit_problem problem = smooth_problem(pair, 500);
        gn_fill(problem.model.offset, pair.link == GAMNUM_LINK_LOG ? 0.3 : 0);
        choose_by(&problem, (gamnum_criterion)(_i % 3));
        multiply_response(&problem, 1);
        problem.model.y.cols = 1;
        require_fast_and_right(&problem);
    }
}
END_TEST

START_TEST(the_criteria_take_their_arguments) {
    fit_problem plain = smooth_problem(_i % 2 ? negbin : gaussian, 300);
    choose_by(&plain, (gamnum_criterion)(_i / 2));
    multiply_response(&plain, 2);
    plain.model.y.cols = 1;
    fit_problem problem = plain;
    problem.model.gamma = 1.4;
    problem.penalties[0].min_sp = 300;
    require_fast_and_right(&problem);
    problem = plain;
    problem.model.scale = _i % 2 ? 0 : 9;
    problem.penalties[0].sp = 20;
    problem.penalties[1].fixed = problem.penalties[2].fixed = true;
    problem.penalties[1].sp = 5;
    require_fast_and_right(&problem);
    problem.model.penalty_count = 0;
    require_fast_and_right(&problem);
}
END_TEST

START_TEST(gcv_refuses_a_free_theta) {
    fit_problem problem = smooth_problem(negbin, 100);
    choose_by(&problem, GAMNUM_CRITERION_REML);
    problem.model.criterion = GAMNUM_CRITERION_GCV;
    require(!search_with_status(&problem, GAMNUM_INVALID_ARGUMENT), "there are fits");
    require_message("GCV estimates no theta");
}
END_TEST

/* Of the response, and of a covariate. */
START_TEST(the_units_do_not_matter) {
    static const family_and_link pairs[] = {{GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_IDENTITY},
                                            {GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_LOG},
                                            {GAMNUM_FAMILY_SCALED_T, GAMNUM_LINK_IDENTITY}};
    fit_problem problem = smooth_problem(pairs[_i / 2], 300);
    problem.model.offset = gamnum_none();
    choose_by(&problem, GAMNUM_CRITERION_REML);
    gamnum_fits *plain = search_all(&problem);
    for (int64_t i = 0; i < problem.x.rows; i++) {
        *cell(problem.model.y, i, 0) *= _i % 2 ? 1e30 : 1e-30;
        *cell(problem.x, i, 1) *= _i % 2 ? 1e-9 : 1e9;
    }
    gamnum_fits *scaled = search_all(&problem);
    require(!plain->careful[0] && !scaled->careful[0], "it left the fast path");
    require_near(scaled->edf[0], plain->edf[0], 1e-3);
    gamnum_fits_free(plain);
    gamnum_fits_free(scaled);
}
END_TEST

static double hat(double x, int64_t knot, int64_t knots) {
    return fmax(1 - fabs((x + 1) / 2 * (double)(knots - 1) - (double)knot), 0);
}

/* A surface in k x k hat functions, with a penalty along each margin and one on their null space.
 */
static fit_problem surface_problem(int64_t k, int64_t rows) {
    fit_problem problem = random_problem(negbin, rows, 3, 3);
    gamnum_view x = scratch_matrix(rows, k * k);
    add_differences(&problem, 0, k, 1, 0);
    gamnum_view margin = problem.penalties[0].s;
    problem.model.penalty_count = 3;
    for (int j = 0; j < 3; j++) {
        problem.penalties[j] = (gamnum_penalty){.s = scratch_matrix(k * k, k * k)};
    }
    for (int64_t a = 0; a < k * k; a++) {
        for (int64_t i = 0; i < rows; i++) {
            *cell(x, i, a) =
                hat(*cell(problem.x, i, 1), a / k, k) * hat(*cell(problem.x, i, 2), a % k, k);
        }
        for (int64_t b = 0; b < k * k; b++) {
            *cell(problem.penalties[0].s, a, b) = a % k == b % k ? *cell(margin, a / k, b / k) : 0;
            *cell(problem.penalties[1].s, a, b) = a / k == b / k ? *cell(margin, a % k, b % k) : 0;
            *cell(problem.penalties[2].s, a, b) = 1;
        }
    }
    problem.x = x;
    choose_by(&problem, GAMNUM_CRITERION_REML);
    multiply_response(&problem, 4);
    return problem;
}

/* Around the edges of a GPU's tiles and of its bins for small counts. The widest tile does not fit
 * its shared memory. */
START_TEST(a_response_of_any_shape_has_the_same_bits_alone) {
    static const int64_t shapes[][2] = {{31, 3},   {96, 13},  {97, 14},
                                        {161, 17}, {200, 33}, {255, 62}};
    fit_problem problem = random_problem(negbin, shapes[_i][0], shapes[_i][1], 1);
    add_differences(&problem, 1, problem.x.cols - 1, 0, 0);
    choose_by(&problem, GAMNUM_CRITERION_REML);
    gn_copy(gamnum_vector((double[]){31, 32, 2.5}, 3), gn_block(problem.model.y, 0, 0, 3, 1),
            GN_ALL);
    multiply_response(&problem, 3);
    gamnum_fits *all = search_all(&problem);
    problem.model.y = gn_block(problem.model.y, 0, RESPONSES - 1, problem.x.rows, 1);
    gamnum_fits *last = search_all(&problem);
    require(column_gap(all->beta, RESPONSES - 1, last->beta, all->p) == 0, "its neighbours matter");
    gamnum_fits_free(all);
    gamnum_fits_free(last);
    require_fast_and_right(&problem);
}
END_TEST

START_TEST(a_tensor_product_stays_on_the_fast_path) {
    fit_problem problem = _i ? surface_problem(7, 600) : surface_problem(4, 300);
    problem.model.y.cols = _i ? 1 : RESPONSES;
    require_fast_and_right(&problem);
}
END_TEST

START_TEST(penalties_that_do_not_commute_take_the_careful_path) {
    fit_problem problem = smooth_problem(gaussian, 200);
    add_differences(&problem, 12, 5, 2, 0);
    multiply_response(&problem, 5);
    gamnum_fits *fits = search_all(&problem);
    for (int64_t r = 0; r < RESPONSES; r++) {
        require(fits->careful[r], "response %d took the fast path", (int)r);
    }
    gamnum_fits_free(fits);
}
END_TEST

/* An intercept, and a curve with one sp for each of two lineages, the even cells and the odd. Their
 * constants add up to the intercept, so a column is dropped. */
static fit_problem gene_problem(int64_t genes) {
    fit_problem problem = {.x = scratch_matrix(CELLS, 1 + 2 * KNOTS), .model = model_for(negbin)};
    problem.model.offset = scratch_matrix(CELLS, 1);
    problem.model.y = scratch_matrix(CELLS, genes);
    for (int64_t i = 0; i < CELLS; i++) {
        *cell(problem.x, i, 0) = 1;
        *cell(problem.model.offset, i, 0) = 0.6 * random_at(6, (uint64_t)i);
        for (int64_t k = 0; k < KNOTS; k++) {
            *cell(problem.x, i, 1 + k + i % 2 * KNOTS) = hat(random_at(7, (uint64_t)i), k, KNOTS);
        }
    }
    add_differences(&problem, 1, KNOTS, 2, 0);
    problem.penalties[0].repeats = 2;
    return problem;
}

/* Geometric counts, whose theta is 1. */
static void draw_gene(const fit_problem *problem, int64_t gene, double level) {
    for (int64_t i = 0; i < CELLS; i++) {
        double time = random_at(7, (uint64_t)i);
        double mean = level * exp(*cell(problem->model.offset, i, 0) +
                                  (double)(gene % 3) * sin(3 * time + (double)(i % 2)) / 2);
        double uniform = (random_at(100 + (uint64_t)gene, (uint64_t)i) + 1) / 2;
        *cell(problem->model.y, i, gene) = floor(log(uniform) / -log1p(1 / mean));
    }
}

START_TEST(genes_of_a_design_of_low_rank_end_as_the_single_search) {
    fit_problem problem = gene_problem(_i == 0 ? 12 : 4);
    for (int64_t gene = 0; gene < problem.model.y.cols; gene++) {
        draw_gene(&problem, gene, 3000 * pow(0.4, (double)gene));
    }
    choose_by(&problem, (gamnum_criterion)_i);
    require_fast_and_right(&problem);
}
END_TEST

/* Their scores fall without end, so no two searches agree on them. But a lineage with no counts
 * must end with none, and be reported. */
static void require_sound(const fit_problem *problem, const gamnum_fits *fits, int64_t gene) {
    const double *beta = fits->beta + gene * fits->p;
    require(!fits->careful[gene], "gene %d left the fast path", (int)gene);
    require(gn_all_finite(gamnum_vector(fits->se + gene * fits->p, fits->p), GN_ALL) &&
                isfinite(fits->reml[gene] + fits->sp[gene] + fits->thetas[gene]) &&
                fits->edf[gene] > 3.99 && fits->edf[gene] < 2 * KNOTS,
            "gene %d is not finite, or has %g edf", (int)gene, fits->edf[gene]);
    for (int64_t lineage = 0; lineage < 2; lineage++) {
        double counts = 0;
        double fitted = 0;
        for (int64_t i = lineage; i < CELLS; i += 2) {
            counts += *cell(problem->model.y, i, gene);
            fitted += exp(eta_at(problem, beta, i));
        }
        require(counts > 0 ? fitted > counts / 100 : fitted < 1e-5 && fits->saturated[gene] > 0,
                "gene %d has %g for %g counts", (int)gene, fitted, counts);
    }
}

START_TEST(nearly_empty_genes_stay_on_the_fast_path) {
    enum { ALL_ZERO, EMPTY_LINEAGE, ONE_HUGE_COUNT, ALL_ONES, DRAWN, GENES = 40 };
    fit_problem problem = gene_problem(GENES);
    gamnum_view y = problem.model.y;
    draw_gene(&problem, EMPTY_LINEAGE, 20);
    for (int64_t i = 0; i < CELLS; i++) {
        *cell(y, i, EMPTY_LINEAGE) *= (double)(i % 2);
        *cell(y, i, ALL_ONES) = 1;
    }
    *cell(y, 10, ONE_HUGE_COUNT) = 5000;
    for (int64_t gene = DRAWN; gene < GENES; gene++) {
        draw_gene(&problem, gene, (double)(1 + gene % 5) / CELLS);
    }
    choose_by(&problem, (gamnum_criterion)_i);
    gamnum_fits *fits = search_all(&problem);
    for (int64_t gene = 0; gene < GENES; gene++) {
        require_sound(&problem, fits, gene);
    }
    require(fits->saturated[ALL_ZERO] == CELLS && fits->iterations[ALL_ZERO] == 1,
            "all zeros were not seen as such");
    require(_i == GAMNUM_CRITERION_GCV ||
                (fits->thetas[ALL_ONES] > 1e4 && fabs(log(fits->thetas[EMPTY_LINEAGE])) < 0.3),
            "the thetas are %g and %g", fits->thetas[ALL_ONES], fits->thetas[EMPTY_LINEAGE]);
    gamnum_fits_free(fits);
}
END_TEST

/* With 10 to 30 counts the score often has two minima, and the working model is a poor guide. */
START_TEST(sparse_genes_end_no_higher_than_the_single_search) {
    enum { GENES = 24 };
    fit_problem problem = gene_problem(GENES);
    for (int64_t gene = 0; gene < GENES; gene++) {
        draw_gene(&problem, gene, (double)(10 + gene) / CELLS);
    }
    choose_by(&problem, GAMNUM_CRITERION_REML);
    gamnum_fits *fits = search_all(&problem);
    for (int64_t gene = 0; gene < GENES; gene++) {
        fit_problem one = response_alone(problem, gene);
        double excess = fits->reml[gene] - fit_ok(&one)->reml;
        require(!fits->careful[gene] && excess < 0.01, "gene %d ends %g higher", (int)gene, excess);
    }
    gamnum_fits_free(fits);
}
END_TEST

/* The speed of the whole rests on this. */
START_TEST(a_gene_takes_few_passes) {
    enum { GENES = 30 };
    fit_problem problem = gene_problem(GENES);
    for (int64_t gene = 0; gene < GENES; gene++) {
        draw_gene(&problem, gene, 0.3 * pow(1.2, (double)gene));
    }
    choose_by(&problem, GAMNUM_CRITERION_REML);
    gamnum_fits *fits = search_all(&problem);
    int64_t passes = 0;
    for (int64_t gene = 0; gene < GENES; gene++) {
        passes += fits->iterations[gene] + fits->reml_iterations[gene];
    }
    require(passes <= 10 * (int64_t)GENES, "%d genes took %d passes", GENES, (int)passes);
    gamnum_fits_free(fits);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("the batched search");
    TCase *models = add_case(suite, "models");
    add_sampled_test(models, each_family_and_criterion_ends_as_the_single_search,
                     3 * (GAMNUM_FAMILY_QUASI + 1), 4);
    add_sampled_test(models, the_criteria_take_their_arguments, 6, 5);
    tcase_add_test(models, gcv_refuses_a_free_theta);
    add_sampled_test(models, the_units_do_not_matter, 6, 5);
    add_sampled_test(models, a_tensor_product_stays_on_the_fast_path, 2, 2);
    tcase_add_test(models, penalties_that_do_not_commute_take_the_careful_path);
    TCase *shapes = add_case(suite, "shapes");
    tcase_add_loop_test(shapes, a_response_of_any_shape_has_the_same_bits_alone, 0, 4);
    TCase *genes = add_case(suite, "genes");
    TCase *slow = add_slow_case(suite);
    tcase_add_loop_test(slow, a_response_of_any_shape_has_the_same_bits_alone, 4, 6);
    add_sampled_test(genes, genes_of_a_design_of_low_rank_end_as_the_single_search, 3, 3);
    add_sampled_test(slow, nearly_empty_genes_stay_on_the_fast_path, 3, 3);
    tcase_add_test(slow, sparse_genes_end_no_higher_than_the_single_search);
    tcase_add_test(genes, a_gene_takes_few_passes);
    return suite;
}
