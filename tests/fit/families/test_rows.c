/* What gamnum_row_values makes of each family's formulas. */
#include "base/family/saturated.h"
#include "src/fit/thetas.h"
#include "tests/fit/reference.h"

#include <string.h>

typedef struct one_row {
    gamnum_family family;
    gamnum_link link;
    double theta, y, weight, eta;
} one_row;

static gamnum_model model_of_row(const one_row *row) {
    gamnum_model model = model_for((family_and_link){row->family, row->link});
    model.theta = row->theta;
    model.y = gamnum_vector(&row->y, 1);
    model.weights = gamnum_vector(&row->weight, 1);
    return model;
}

static double value_of(one_row row, gamnum_row_kind which) {
    gamnum_model model = model_of_row(&row);
    double value = 0;
    assert_ok(gamnum_row_values(test_context(), &model, gamnum_vector(&row.eta, 1), 0.5, which,
                                gamnum_vector(&value, 1)));
    return value;
}

/* The mixture of gammas, term by term. */
static double tweedie_log_density(double y, double mu, double power, double scale) {
    long double count = powl(mu, 2.0L - power) / (scale * (2.0L - power));
    long double shape = (2.0L - power) / (power - 1.0L);
    long double rate = count * shape / mu;
    long double middle = count * powl(y / mu, 2.0L - power);
    long double reach = 60 + 12 * sqrtl(middle);
    long double most = -INFINITY;
    long double sum = 0;
    for (int64_t j = (int64_t)fmaxl(middle - reach, 1); y > 0 && j < middle + reach; j++) {
        long double term =
            j * logl(count) - lgammal(j + 1) + j * shape * logl(rate * y) - lgammal(j * shape);
        sum = sum * expl(most - fmaxl(most, term)) + expl(term - fmaxl(most, term));
        most = fmaxl(most, term);
    }
    return (double)(y > 0 ? most + logl(sum / y) - rate * y - count : -count);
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
    case GAMNUM_FAMILY_NEGBIN:
        *variance = mu + mu * mu / theta;
        *log_density = w * (lgamma(y + theta) - lgamma(theta) - lgamma(y + 1) +
                            theta * log(theta / (mu + theta)) + y * log(mu / (mu + theta)));
        break;
    case GAMNUM_FAMILY_INVERSE_GAUSSIAN:
        *variance = pow(mu, 3);
        *log_density = log(w / (M_PI * pow(y, 3))) / 2 - w * pow(y / mu - 1, 2) / y;
        break;
    case GAMNUM_FAMILY_TWEEDIE:
        *variance = pow(mu, theta);
        *log_density = w * tweedie_log_density(y, mu, theta, 0.5);
        break;
    case GAMNUM_FAMILY_BETA:
        *variance = mu * (1 - mu) / (1 + theta);
        *log_density = w * (lgamma(theta) - lgamma(theta * mu) - lgamma(theta - theta * mu) +
                            (theta * mu - 1) * log(y) + (theta - theta * mu - 1) * log(1 - y));
        break;
    case GAMNUM_FAMILY_SCALED_T: /* on 4 degrees of freedom, with sigma = 2.5 */
        *variance = 12.5;
        *log_density = w * log(0.15 * pow(1 + (y - mu) * (y - mu) / 25, -2.5));
        break;
    case GAMNUM_FAMILY_QUASIPOISSON:
        *variance = mu;
        *log_density = log(2 * w) / 2 - 2 * w * (y * log(y / mu) - y + mu);
        break;
    case GAMNUM_FAMILY_QUASIBINOMIAL:
        *variance = mu * (1 - mu);
        *log_density =
            log(2 * w) / 2 - 2 * w * (y * log(y / mu) + (1 - y) * log((1 - y) / (1 - mu)));
        break;
    case GAMNUM_FAMILY_QUASI: /* at a power of 2.5 */
        *variance = pow(mu, 2.5);
        *log_density =
            log(2 * w) / 2 - 2 * w * (4 / sqrt(y) + 2 * y / pow(mu, 1.5) - 6 / sqrt(mu)) / 3;
        break;
    }
}

START_TEST(row_values_are_the_textbooks) {
    family_and_link pair = table_pair(_i);
    gn_family facts = gn_family_of(pair.family);
    gamnum_model model = model_for(pair);
    gn_row_model rows = gn_row_model_of(&model);
    bool proportion = facts.range == GN_PROPORTION || facts.range == GN_FRACTION;
    for (int high = 0; high < 2; high++) {
        one_row row = {pair.family, pair.link,
                       model.theta, proportion ? 0.125 + 0.75 * high : 0.25 + 4 * high,
                       8,           proportion ? -0.4 : 0.8};
        double mu = value_of(row, GAMNUM_ROW_MEAN);
        double slope =
            (gn_inverse_link(&rows, row.eta + 1e-6) - gn_inverse_link(&rows, row.eta - 1e-6)) /
            2e-6;
        double variance = 0;
        double log_density = 0;
        double saturated = 0;
        textbook(row, row.y, &variance, &saturated);
        textbook(row, mu, &variance, &log_density);
        saturated = row.family == GAMNUM_FAMILY_BETA ? 8 * beta_peak(row.y, row.theta) : saturated;
        double deviance = (facts.has_scale ? 1 : 2) * (saturated - log_density);
        require_near(value_of(row, GAMNUM_ROW_LOG_LIKELIHOOD), log_density, 1e-11);
        if (row.family != GAMNUM_FAMILY_BETA && row.family != GAMNUM_FAMILY_SCALED_T) {
            require_near(value_of(row, GAMNUM_ROW_WEIGHT), 8 * slope * slope / variance, 1e-7);
        }
        require_near(value_of(row, GAMNUM_ROW_PEARSON_RESIDUAL), (row.y - mu) * sqrt(8 / variance),
                     1e-12);
        require_near(value_of(row, GAMNUM_ROW_DEVIANCE_RESIDUAL),
                     copysign(sqrt(deviance), row.y - mu), 1e-11);
        if (row.link == facts.canonical_link) {
            require_near(value_of(row, GAMNUM_ROW_WORKING_RESIDUAL), (row.y - mu) / slope, 1e-8);
        }
        double above = 0;
        double below = 0;
        textbook(row, mu + 1e-6, &above, &log_density);
        textbook(row, mu - 1e-6, &below, &log_density);
        require_near(gn_skew_at(&rows, row.y, row.eta), (row.y - mu) * log(above / below) / 2e-6,
                     1e-8);
    }
}
END_TEST

START_TEST(betas_peak_is_found_for_any_response) {
    static const double responses[] = {1e-300, 1e-14, 1e-3, 0.3, 0.5, 0.97, 1 - 1e-14};
    for (int power = -3; power <= 4; power++) {
        one_row row = {
            GAMNUM_FAMILY_BETA, GAMNUM_LINK_PROBIT, pow(10, power), responses[_i], 1, 0.2};
        double deviance =
            2 * (beta_peak(row.y, row.theta) - value_of(row, GAMNUM_ROW_LOG_LIKELIHOOD));
        require_near(pow(value_of(row, GAMNUM_ROW_DEVIANCE_RESIDUAL), 2), deviance,
                     1e-11 * (1 + deviance));
    }
}
END_TEST

static const double tweedie_powers[] = {1.0001, 1.01, 1.1, 1.3, 1.5, 1.8, 1.99, 1.9999};

/* The Poisson means run from 1e-6 to past where the series gives way to Laplace's method. */
START_TEST(the_tweedie_density_is_its_series) {
    double power = tweedie_powers[_i];
    for (int step = -12; step <= 12; step++) {
        double count = pow(10, step / 2.0) * 1.03;
        for (int size = -1; size <= 1; size++) {
            double y = pow(1e100, size);
            double scale = pow(y, 2 - power) / (2 - power) / count;
            gn_saturated sum = {0};
            gn_row_model rows = {.family = GAMNUM_FAMILY_TWEEDIE, .theta = {power}};
            gn_sum_saturated(&rows, gamnum_vector(&y, 1), gamnum_none(), 0, 1, 1 / scale, &sum);
            double expected = tweedie_log_density(y, y, power, scale);
            double rounding = 1e-13 * fabs(expected) + 1e-17 * (count + 3e4) / (power - 1);
            require_near(sum.value, expected, 1e-12 + rounding);
        }
    }
}
END_TEST

START_TEST(the_tweedie_density_integrates_to_one) {
    one_row row = {GAMNUM_FAMILY_TWEEDIE, GAMNUM_LINK_LOG, tweedie_powers[_i], 0, 1, 0.3};
    double total = exp(value_of(row, GAMNUM_ROW_LOG_LIKELIHOOD));
    double mean = 0;
    double step = (row.theta - 1) / 4;
    for (int k = (int)(-200 * (row.theta - 1) / step); k * step < 5; k++) {
        row.y = exp(k * step);
        double mass = step * row.y * exp(value_of(row, GAMNUM_ROW_LOG_LIKELIHOOD));
        total += mass;
        mean += mass * row.y;
    }
    require_near(total, 1, 1e-9);
    require_near(mean, exp(0.3), 1e-9);
}
END_TEST

START_TEST(tweedie_ends_as_gamma_and_at_a_tiny_scale_as_the_normal) {
    one_row row = {GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_LOG, 0, 3, 1, 0.3};
    double gamma = value_of(row, GAMNUM_ROW_LOG_LIKELIHOOD);
    row.family = GAMNUM_FAMILY_TWEEDIE;
    for (int digits = 4; digits <= 16; digits += 4) {
        row.theta = 2 - pow(10, -digits);
        require_near(value_of(row, GAMNUM_ROW_LOG_LIKELIHOOD), gamma, 3 * (2 - row.theta) + 1e-14);
    }
    gn_row_model rows = {.family = GAMNUM_FAMILY_TWEEDIE, .theta = {1.3}};
    gn_saturated sum = {0};
    gn_sum_saturated(&rows, gamnum_vector(&row.y, 1), gamnum_none(), 0, 1, 1e300, &sum);
    require_near(sum.value, log(1e300 / (2 * M_PI * pow(3, 1.3))) / 2, 1e-12);
    require_near(sum.gradient[0], -1.3 * log(3) / 2, 1e-12);
    require_near(sum.hessian[GN_LOG_PRECISION][GN_LOG_PRECISION], 0, 1e-12);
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
    for (gamnum_row_kind which = 0; which <= GAMNUM_ROW_LOG_LIKELIHOOD; which++) {
        require(value_of(empty, which) == 0, "value %d of a certain outcome", which);
        require(isnan(value_of(missing, which)), "value %d of a missing row", which);
    }
    one_row underflow = {GAMNUM_FAMILY_TWEEDIE, GAMNUM_LINK_LOG, 1.99, 0, 1, -1000};
    require_near(value_of(underflow, GAMNUM_ROW_LOG_LIKELIHOOD), -200 * exp(-10), 1e-14);
    gn_row_model certain = {.family = GAMNUM_FAMILY_QUASIBINOMIAL, .link = GAMNUM_LINK_LOGIT};
    require_near(gn_skew_at(&certain, 1, 800), -1, 0);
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
    Suite *suite = suite_create("family rows");
    TCase *tweedie = add_case(suite, "tweedie");
    tcase_add_loop_test(tweedie, the_tweedie_density_integrates_to_one, 1, 7);
    tcase_add_test(tweedie, tweedie_ends_as_gamma_and_at_a_tiny_scale_as_the_normal);
    TCase *rows = add_case(suite, "rows");
    tcase_add_loop_test(rows, row_values_are_the_textbooks, 0, TABLE_PAIR_COUNT);
    tcase_add_loop_test(rows, betas_peak_is_found_for_any_response, 0, 7);
    tcase_add_test(rows, row_values_clip_nothing);
    tcase_add_test(rows, errors_have_their_operand_and_row_as_fields);
    add_sampled_test(add_bulk_case(suite), the_tweedie_density_is_its_series, 8, 7);
    return suite;
}
