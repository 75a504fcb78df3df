/* Every derivative of every family, against finite differences. */
#include "base/family/saturated.h"
#include "base/view.h"
#include "src/fit/thetas.h"
#include "tests/fit/problem.h"

/* What is differentiated: the half deviance's jet in eta, and Fisher's weight with its slope. */
enum {
    FISHER = 5,
    FISHER_FIRST,
    ONCE,
    TWICE = ONCE + 4 * GN_MOST_THETAS,
    VALUES = TWICE + 3 * GN_MOST_THETA_PAIRS
};

typedef struct row_values {
    double at[VALUES];
} row_values;

typedef struct row_point {
    gn_row_model model;
    double y, eta;
} row_point;

static row_values values_at(row_point row) {
    gn_unit unit = gn_unit_at(&row.model, row.y, row.eta);
    gn_weight_derivatives weight = gn_weight_derivatives_at(&row.model, row.y, row.eta, unit);
    gn_theta_derivatives d = gn_theta_derivatives_at(&row.model, row.y, row.eta, unit);
    row_values values = {{unit.half_deviance, -unit.score, unit.newton, weight.first, weight.second,
                          unit.fisher, weight.fisher_first}};
    for (int64_t k = 0; k < GN_MOST_THETAS; k++) {
        double *once = values.at + ONCE + 4 * k;
        once[0] = d.half_deviance[k];
        once[1] = -d.score[k];
        once[2] = d.newton[k];
        once[3] = d.newton_eta[k];
    }
    for (int64_t pair = 0; pair < GN_MOST_THETA_PAIRS; pair++) {
        double *twice = values.at + TWICE + 3 * pair;
        twice[0] = d.half_deviance_pair[pair];
        twice[1] = -d.score_pair[pair];
        twice[2] = d.newton_pair[pair];
    }
    return values;
}

/* The five-point rule, from values at -2, -1, 1 and 2 steps. The gap between its two differences
 * bounds what it truncates, and `size` is that of the terms whose rounding it sees. */
static void require_slope(double claimed, const double f[4], double step, double size, int index) {
    double near = (f[2] - f[1]) / (2 * step);
    double far = (f[3] - f[0]) / (4 * step);
    double slope = (4 * near - far) / 3;
    double tolerance = 1e-7 * fabs(slope) + 0.01 * fabs(near - far) + 2e-13 * size / step + 1e-290;
    require(fabs(claimed - slope) <= tolerance, "value %d is %.15g, not %.15g", index, claimed,
            slope);
}

static const double offsets[4] = {-2, -1, 1, 2};

/* The distance in eta over which the row's formulas change. */
static double eta_scale(row_point row) {
    gamnum_link link = row.model.link;
    double scale =
        link == GAMNUM_LINK_PROBIT    ? 1 / (1 + fabs(row.eta))
        : link == GAMNUM_LINK_CLOGLOG ? 1 / (1 + exp(row.eta))
        : link == GAMNUM_LINK_CAUCHIT ? 1 + fabs(row.eta)
        : gn_is_power_link(link)      ? fabs(row.eta)
        : gn_family_of(row.model.family).range == GN_PROPORTION && link == GAMNUM_LINK_LOG
            ? fmin(-row.eta, 1)
            : 1;
    if (row.model.family != GAMNUM_FAMILY_SCALED_T) {
        return scale;
    }
    gn_jet mu = gn_mean_jet(&row.model, row.eta);
    double width = hypot(row.y - mu.at[0], row.model.theta[1] * sqrt(row.model.theta[0]));
    return fmin(scale, width / fabs(mu.at[1]));
}

/* Of the run of `count` derivatives that starts at `first`, in the units of the first. */
static double size_of(const row_values *values, int first, int count, double scale) {
    double size = 0;
    for (int order = 0; order < count; order++) {
        size += fabs(values->at[first + order]) * pow(scale, order);
    }
    return size;
}

/* Value `claimed` must be the slope of value `of`, in the log of a theta or, for -1, in eta. */
static void require_derivative(row_point row, int theta, int claimed, int of, double size) {
    bool is_power = row.model.family == GAMNUM_FAMILY_TWEEDIE && theta == 0;
    double step = 1e-3 * (theta < 0  ? eta_scale(row)
                          : is_power ? (2 - row.model.theta[0]) / 10
                                     : 1);
    double f[4];
    for (int k = 0; k < 4; k++) {
        row_point moved = row;
        if (theta < 0) {
            moved.eta += offsets[k] * step;
        } else {
            moved.model.theta[theta] *= exp(offsets[k] * step);
        }
        f[k] = values_at(moved).at[of];
    }
    require_slope(values_at(row).at[claimed], f, step, size, claimed);
}

static void check_row(row_point row) {
    gn_family facts = gn_family_of(row.model.family);
    row_values values = values_at(row);
    double scale = eta_scale(row);
    double size = size_of(&values, 0, 5, scale) + values.at[FISHER] * scale * scale;
    for (int order = 0; order < 4; order++) {
        int lowest = row.model.family == GAMNUM_FAMILY_BETA ? 0 : (int)gn_min(order, 2);
        double own = size_of(&values, lowest, 5 - lowest, scale) * pow(scale, lowest) +
                     values.at[FISHER] * scale * scale;
        require_derivative(row, -1, order + 1, order, own / pow(scale, order));
    }
    require_derivative(row, -1, FISHER_FIRST, FISHER, size_of(&values, FISHER, 2, scale));
    for (int k = 0; facts.estimates_thetas && k < facts.theta_count; k++) {
        int once = ONCE + 4 * k;
        double size_once =
            size_of(&values, once, 4, scale) + (row.model.family == GAMNUM_FAMILY_BETA ? size : 0);
        for (int order = 0; order < 4; order++) {
            require_derivative(row, k, once + order, order, size / pow(scale, order));
        }
        for (int order = 0; order < 3; order++) {
            require_derivative(row, -1, once + order + 1, once + order,
                               size_once / pow(scale, order));
            for (int l = 0; l < facts.theta_count; l++) {
                require_derivative(row, l, TWICE + 3 * (k + l) + order, once + order,
                                   size_once / pow(scale, order));
            }
        }
    }
}

/* `reach` is from 0 to 1, where negbin's theta and t's df go from 1e-8 to 1e14. */
static gn_row_model random_model(family_and_link pair, double reach, uint64_t trial) {
    gamnum_model given = model_for(pair);
    gn_row_model model = gn_row_model_of(&given);
    double u = random_at(3, trial);
    switch (pair.family) {
    case GAMNUM_FAMILY_NEGBIN:
    case GAMNUM_FAMILY_SCALED_T: model.theta[0] *= pow(10, reach * (3 + 11 * u)); break;
    case GAMNUM_FAMILY_BETA: model.theta[0] *= pow(10, reach * 5 * u); break;
    case GAMNUM_FAMILY_TWEEDIE: model.theta[0] = 1 + 1 / (1 + exp(7 * reach * u)); break;
    case GAMNUM_FAMILY_QUASI: model.theta[0] = floor(4 + 4 * u) / 2; break;
    default: break;
    }
    model.theta[1] *= exp(5 * reach * random_at(4, trial));
    return model;
}

static double random_response(const gn_row_model *model, double reach, uint64_t trial) {
    double y = exp(15 * reach * random_at(1, trial));
    switch (gn_range_at(model)) {
    case GN_REAL: return trial % 3 ? y : -y;
    case GN_POSITIVE: return y;
    case GN_NOT_NEGATIVE: return trial % 3 ? y : 0;
    case GN_PROPORTION: return (double)(trial % 3) / 2;
    default: return y / (1 + y);
    }
}

START_TEST(each_derivative_is_the_slope_of_the_one_before) {
    family_and_link pair = table_pair(_i);
    bool proportion = gn_family_of(pair.family).range == GN_PROPORTION;
    for (uint64_t trial = 0; trial < 120; trial++) {
        double reach = trial % 2 ? 1 : 0.1;
        row_point row = {.model = random_model(pair, reach, trial),
                         .eta = 30 * reach * random_at(2, trial)};
        row.y = random_response(&row.model, reach, trial);
        if (gn_is_power_link(pair.link)) {
            row.eta = gn_power_link_of(&row.model, exp(row.eta));
        } else if (pair.link == GAMNUM_LINK_CLOGLOG) {
            row.eta = row.eta < 0 ? row.eta : row.eta / 7;
        } else if (pair.link == GAMNUM_LINK_PROBIT) {
            row.eta /= 2;
        } else if (proportion && pair.link == GAMNUM_LINK_LOG) {
            row.eta = -exp(-fabs(row.eta) / 2) * 30;
        }
        check_row(row);
    }
}
END_TEST

/* ---- The saturated likelihood ---- */

typedef struct some_rows {
    gn_row_model model;
    gamnum_view y, weights;
    double precision;
} some_rows;

static gn_saturated saturated_of(some_rows rows, int64_t first, int64_t end) {
    gn_saturated sum = {0};
    gn_sum_saturated(&rows.model, rows.y, rows.weights, first, end, rows.precision, &sum);
    return sum;
}

static some_rows random_rows(gamnum_family family, int64_t n, double reach, uint64_t trial) {
    some_rows rows = {
        random_model((family_and_link){family, gn_family_of(family).default_link}, reach, trial),
        scratch_matrix(n, 1), scratch_matrix(n, 1), exp(15 * reach * random_at(5, trial))};
    for (int64_t i = 0; i < n; i++) {
        double y = random_response(&rows.model, reach, trial + (uint64_t)i);
        *cell(rows.y, i, 0) = gn_family_of(family).counts && i % 2 ? round(y) : y;
        *cell(rows.weights, i, 0) = (double)((i + 3) / 3 % 4) / 2;
    }
    return rows;
}

static void check_saturated(some_rows rows, int variable) {
    double power = rows.model.theta[0];
    bool tweedie = rows.model.family == GAMNUM_FAMILY_TWEEDIE;
    double step = tweedie ? 1e-3 * (power - 1) * (variable == 0 ? (2 - power) / 10 : 1) : 1e-3;
    double f[1 + GN_SATURATED_VARIABLES][4];
    for (int k = 0; k < 4; k++) {
        some_rows moved = rows;
        *(variable == GN_LOG_PRECISION ? &moved.precision : &moved.model.theta[variable]) *=
            exp(offsets[k] * step);
        gn_saturated there = saturated_of(moved, 0, 1);
        f[GN_SATURATED_VARIABLES][k] = there.value;
        for (int j = 0; j < GN_SATURATED_VARIABLES; j++) {
            f[j][k] = there.gradient[j];
        }
    }
    gn_saturated here = saturated_of(rows, 0, 1);
    double slopes = fabs(here.gradient[0]) + fabs(here.gradient[GN_LOG_PRECISION]);
    require_slope(here.gradient[variable], f[GN_SATURATED_VARIABLES], step,
                  1 + fabs(here.value) + slopes, -1);
    for (int j = 0; j < GN_SATURATED_VARIABLES; j++) {
        double size = tweedie ? 10 / ((power - 1) * (2 - power)) + fabs(here.hessian[j][0])
                              : 1 / fmax(power, 1);
        require_slope(here.hessian[j][variable], f[j], step, size + fabs(here.gradient[j]), j);
    }
}

START_TEST(the_saturated_likelihood_has_its_gradient_and_hessian) {
    gn_family facts = gn_family_of(_i);
    for (uint64_t trial = 0; trial < 300; trial++) {
        some_rows rows = random_rows(_i, 1, trial % 2 ? 1 : 0.2, trial);
        for (int k = 0; facts.estimates_thetas && k < facts.theta_count; k++) {
            check_saturated(rows, k);
        }
        check_saturated(rows, GN_LOG_PRECISION);
    }
}
END_TEST

/* The sum takes shortcuts: it bins counts, and interpolates Tweedie's series. */
START_TEST(the_saturated_likelihood_is_the_sum_over_its_rows) {
    enum { ROWS = 1500 };
    for (uint64_t trial = 0; trial < (_i == GAMNUM_FAMILY_TWEEDIE ? 12 : 2); trial++) {
        some_rows rows = random_rows(_i, ROWS, 0.3, trial);
        gn_saturated rest = saturated_of(rows, 1, ROWS);
        for (int64_t i = 1; i < ROWS; i++) {
            double weight = *cell(rows.weights, i, 0);
            gn_saturated row =
                weight > 0 && gn_saturated_is_closed(_i)
                    ? gn_saturated_at(&rows.model, *cell(rows.y, i, 0), weight, rows.precision)
                    : saturated_of(rows, i, i + 1);
            gn_saturated_add(&rest, -1, &row);
        }
        gn_saturated whole = saturated_of(rows, 1, ROWS);
        require_near(rest.value, 0, 1e-12 * (ROWS + fabs(whole.value)));
        for (int j = 0; j < GN_SATURATED_VARIABLES; j++) {
            require_near(rest.gradient[j], 0, 1e-11 * (ROWS + fabs(whole.gradient[j])));
            for (int k = 0; k < GN_SATURATED_VARIABLES; k++) {
                require_near(rest.hessian[j][k], 0, 1e-9 * (ROWS + fabs(whole.hessian[j][k])));
            }
        }
    }
}
END_TEST

/* Each log likelihood is its limit's plus a known multiple of 1 / theta, to order theta^-2. */
START_TEST(a_huge_theta_keeps_the_digits_of_its_derivatives) {
    double theta = (double[]){1e10, 1e40, 1e70}[_i / 2];
    double y = 7;
    double mu = 4;
    gn_row_model model = {.family = _i % 2 ? GAMNUM_FAMILY_SCALED_T : GAMNUM_FAMILY_NEGBIN,
                          .link = GAMNUM_LINK_IDENTITY,
                          .theta = {theta, 1}};
    double square = (y - mu) * (y - mu);
    double multiple = _i % 2 ? (square * square - 2 * square - 1) / 4 : (square - y) / 2;
    gn_saturated saturated = gn_saturated_at(&model, y, 1, 1);
    gn_theta_derivatives d = gn_theta_derivatives_at(&model, y, mu, gn_unit_at(&model, y, mu));
    require_near(theta * (saturated.gradient[0] - d.half_deviance[0]), -multiple, 1e-7);
    require_near(theta * (saturated.hessian[0][0] - d.half_deviance_pair[0]), multiple, 1e-7);
}
END_TEST

Suite *test_suite(void) {
    enum { FAMILY_COUNT = GAMNUM_FAMILY_QUASI + 1 };
    Suite *suite = suite_create("family derivatives");
    TCase *rows = add_case(suite, "rows");
    tcase_add_loop_test(rows, each_derivative_is_the_slope_of_the_one_before, 0, TABLE_PAIR_COUNT);
    tcase_add_loop_test(rows, a_huge_theta_keeps_the_digits_of_its_derivatives, 0, 6);
    TCase *saturated = add_case(suite, "saturated");
    tcase_add_loop_test(saturated, the_saturated_likelihood_has_its_gradient_and_hessian, 0,
                        FAMILY_COUNT);
    tcase_add_loop_test(saturated, the_saturated_likelihood_is_the_sum_over_its_rows, 0,
                        FAMILY_COUNT);
    return suite;
}
