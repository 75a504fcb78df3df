/* The family table, each family's formulas, and what gamnum_row_values makes of them. */
#include "base/family/family.h"
#include "tests/fit/problem.h"

#include <string.h>

/* Minus the log likelihood, and its first four derivatives in eta. */
static double derivative(const gn_row_model *model, double y, double eta, int order) {
    gn_unit unit = gn_unit_at(model, y, eta);
    gn_weight_derivatives weight = gn_weight_derivatives_at(model, y, eta, unit);
    return (double[]){unit.half_deviance, -unit.score, unit.newton, weight.first,
                      weight.second}[order];
}

START_TEST(each_derivative_is_the_slope_of_the_one_before) {
    gn_row_model model = {every_pair[_i].family, every_pair[_i].link, .theta = {1.5}};
    bool proportion = gn_family_of(model.family).range == GN_PROPORTION;
    for (uint64_t trial = 0; trial < 300; trial++) {
        double y = proportion ? (double)(trial % 3) / 2 : exp(2 * random_at(1, trial));
        double eta = 4 * random_at(2, trial);
        if (gn_is_power_link(model.link) || (proportion && model.link == GAMNUM_LINK_LOG)) {
            eta = (proportion ? -1 : 1) * exp(eta / 2);
        }
        const double h = 1e-5;
        for (int order = 1; order <= 4; order++) {
            double slope = (derivative(&model, y, eta + h, order - 1) -
                            derivative(&model, y, eta - h, order - 1)) /
                           (2 * h);
            double size = 1 + fabs(slope) + fabs(derivative(&model, y, eta, order - 1));
            require_near(derivative(&model, y, eta, order), slope, 1e-6 * size);
        }
    }
}
END_TEST

typedef struct one_row {
    gamnum_family family;
    gamnum_link link;
    double theta, y, weight, eta;
} one_row;

static double value_of(one_row row, gamnum_row_value which) {
    gamnum_model model = {sizeof model,
                          row.family,
                          row.link,
                          row.theta,
                          gamnum_vector(&row.y, 1),
                          gamnum_vector(&row.weight, 1)};
    double value = 0;
    assert_ok(gamnum_row_values(test_context(), &model, gamnum_vector(&row.eta, 1), 0.5, which,
                                gamnum_vector(&value, 1)));
    return value;
}

/* The textbook's variance and log density, at a scale of 0.5 where there is one. */
static void textbook(one_row row, double mu, double *variance, double *log_density) {
    double y = row.y;
    double w = row.weight;
    double theta = row.theta;
    switch (row.family) {
    case GAMNUM_FAMILY_GAUSSIAN:
        *variance = 1;
        *log_density = log(w / M_PI) / 2 - w * (y - mu) * (y - mu);
        break;
    case GAMNUM_FAMILY_BINOMIAL:
        *variance = mu * (1 - mu);
        *log_density = lgamma(w + 1) - lgamma(w * y + 1) - lgamma(w - w * y + 1) + w * y * log(mu) +
                       w * (1 - y) * log(1 - mu);
        break;
    case GAMNUM_FAMILY_POISSON:
        *variance = mu;
        *log_density = w * (y * log(mu) - mu - lgamma(y + 1));
        break;
    case GAMNUM_FAMILY_GAMMA:
        *variance = mu * mu;
        *log_density = 2 * w * (log(2 * w * y / mu) - y / mu) - log(y) - lgamma(2 * w);
        break;
    default:
        *variance = mu + mu * mu / theta;
        *log_density = w * (lgamma(y + theta) - lgamma(theta) - lgamma(y + 1) +
                            theta * log(theta / (mu + theta)) + y * log(mu / (mu + theta)));
    }
}

START_TEST(row_values_are_the_textbooks) {
    gn_family facts = gn_family_of(every_pair[_i].family);
    bool proportion = facts.range == GN_PROPORTION;
    for (int high = 0; high < 2; high++) {
        one_row row = {every_pair[_i].family,
                       every_pair[_i].link,
                       facts.theta_count ? 1.5 : 0,
                       proportion ? 0.125 + 0.75 * high : 0.25 + 4 * high,
                       8,
                       proportion ? -0.4 : 0.8};
        double mu = value_of(row, GAMNUM_ROW_MEAN);
        double slope = (gn_inverse_link(&(gn_row_model){.link = row.link}, row.eta + 1e-6) -
                        gn_inverse_link(&(gn_row_model){.link = row.link}, row.eta - 1e-6)) /
                       2e-6;
        double variance = 0;
        double log_density = 0;
        double saturated = 0;
        textbook(row, row.y, &variance, &saturated);
        textbook(row, mu, &variance, &log_density);
        double deviance = (facts.has_scale ? 1 : 2) * (saturated - log_density);
        require_near(value_of(row, GAMNUM_ROW_LOG_LIKELIHOOD), log_density, 1e-11);
        require_near(value_of(row, GAMNUM_ROW_WEIGHT), 8 * slope * slope / variance, 1e-7);
        require_near(value_of(row, GAMNUM_ROW_PEARSON_RESIDUAL), (row.y - mu) * sqrt(8 / variance),
                     1e-12);
        require_near(value_of(row, GAMNUM_ROW_DEVIANCE_RESIDUAL),
                     copysign(sqrt(deviance), row.y - mu), 1e-11);
        if (row.link == facts.canonical_link) {
            require_near(value_of(row, GAMNUM_ROW_WORKING_RESIDUAL), (row.y - mu) / slope, 1e-8);
        }
    }
}
END_TEST

START_TEST(row_values_clip_nothing) {
    one_row outlier = {GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_PROBIT, 0, 0, 1, 18};
    require_near(value_of(outlier, GAMNUM_ROW_LOG_LIKELIHOOD), log(erfc(18 / sqrt(2)) / 2), 1e-10);
    one_row tiny = {GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_LOG, 0, 3e-100, 1, log(1e-100)};
    require_near(value_of(tiny, GAMNUM_ROW_MEAN) * 1e100, 1, 1e-13);
    require_near(value_of(tiny, GAMNUM_ROW_PEARSON_RESIDUAL), 2, 1e-12);
    one_row nearly_poisson = {GAMNUM_FAMILY_NEGBIN, GAMNUM_LINK_LOG, 1e15, 3, 1, log(2)};
    require_near(value_of(nearly_poisson, GAMNUM_ROW_LOG_LIKELIHOOD), log(8.0 / 6) - 2, 1e-12);
    one_row empty = {GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_LOGIT, 0, 0, 1, -INFINITY};
    one_row unused = {GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_LOG, 0, -1, 0, 1};
    one_row missing = {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG, 0, 1, 1, NAN};
    for (gamnum_row_value which = 0; which <= GAMNUM_ROW_LOG_LIKELIHOOD; which++) {
        require(value_of(empty, which) == 0, "value %d of a certain outcome", which);
        require(isnan(value_of(missing, which)), "value %d of a missing row", which);
    }
    require(value_of(unused, GAMNUM_ROW_LOG_LIKELIHOOD) == 0, "a row of zero weight counts");
}
END_TEST

static void require_error(const char *operand, int64_t row) {
    const gamnum_error *error = gamnum_last_error(test_context());
    require(strcmp(error->operand, operand) == 0 && error->row == row, "\"%s\" and %d for: %s",
            error->operand, (int)error->row, gamnum_message(test_context()));
}

START_TEST(errors_have_their_operand_and_row_as_fields) {
    const family_and_link poisson = {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG};
    static const char *const names[] = {"X", "y", "weights", "offset", "penalty 1"};
    fit_problem problem = random_problem(poisson, 20, 6, 1);
    add_weights_and_offset(&problem, 2);
    add_differences(&problem, 1, 5, 0, 1);
    gamnum_model *model = &problem.model;
    const gamnum_view operands[] = {problem.x, model->y, model->weights, model->offset,
                                    problem.penalties[0].s};
    *cell(model->weights, 3, 0) = 1;
    for (int i = 0; i < 5; i++) {
        double good = *cell(operands[i], 3, 0);
        *cell(operands[i], 3, 0) = NAN;
        fit_with_status(&problem, GAMNUM_NOT_FINITE);
        require_error(names[i], 4);
        *cell(operands[i], 3, 0) = -1;
        if (i == 1 || i == 2) {
            fit_with_status(&problem, GAMNUM_INVALID_ARGUMENT);
            require_error(names[i], 4);
        }
        *cell(operands[i], 3, 0) = good;
    }
    fit_ok(&problem);
    require_error("", 0);
    assert_status(
        gamnum_row_values(test_context(), model, model->offset, 1, GAMNUM_ROW_MEAN, problem.x),
        GAMNUM_INVALID_ARGUMENT);
    require_error("result", 0);
    assert_status(gamnum_chol_logdet(test_context(), problem.x, model->y, gamnum_none()),
                  GAMNUM_INVALID_ARGUMENT);
    require_error("a", 0);
    model->theta = 2;
    fit_with_status(&problem, GAMNUM_INVALID_ARGUMENT);
    require_error("theta", 0);
    ck_assert_str_eq(gamnum_last_error(NULL)->operand, "");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("families");
    TCase *formulas = add_case(suite, "formulas");
    tcase_add_loop_test(formulas, each_derivative_is_the_slope_of_the_one_before, 0, PAIR_COUNT);
    TCase *rows = add_case(suite, "rows");
    tcase_add_loop_test(rows, row_values_are_the_textbooks, 0, PAIR_COUNT);
    tcase_add_test(rows, row_values_clip_nothing);
    tcase_add_test(rows, errors_have_their_operand_and_row_as_fields);
    return suite;
}
