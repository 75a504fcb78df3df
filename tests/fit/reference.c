#include "tests/fit/reference.h"

#include "base/family/table.h"

#include <math.h>

typedef long double wide;

static const wide pi = 3.14159265358979323846264338327950288L;

typedef struct mean {
    wide mu, slope;
} mean;

static mean mean_at(const gamnum_model *model, wide eta) {
    wide root = model->link == GAMNUM_LINK_POWER ? 1.0L / model->link_power : -0.5L;
    switch (model->link) {
    case GAMNUM_LINK_INVERSE_SQUARE:
    case GAMNUM_LINK_POWER: return (mean){powl(eta, root), root * powl(eta, root - 1)};
    case GAMNUM_LINK_IDENTITY: return (mean){eta, 1};
    case GAMNUM_LINK_LOG: return (mean){expl(eta), expl(eta)};
    case GAMNUM_LINK_INVERSE: return (mean){1 / eta, -1 / (eta * eta)};
    case GAMNUM_LINK_SQRT: return (mean){eta * eta, 2 * eta};
    case GAMNUM_LINK_LOGIT: return (mean){1 / (1 + expl(-eta)), 1 / (2 + 2 * coshl(eta))};
    case GAMNUM_LINK_PROBIT:
        return (mean){erfcl(-eta / sqrtl(2)) / 2, expl(-eta * eta / 2) / sqrtl(2 * pi)};
    case GAMNUM_LINK_CLOGLOG: return (mean){-expm1l(-expl(eta)), expl(eta - expl(eta))};
    default: return (mean){0.5L + atanl(eta) / pi, 1 / (pi * (1 + eta * eta))};
    }
}

static wide times_log_ratio(wide a, wide b) { return a > 0 ? a * log1pl((a - b) / b) : 0; }

/* Of a row of prior weight one, in mu. */
typedef struct row_terms {
    wide half_deviance, score, information;
} row_terms;

static row_terms with_variance(wide residual, wide variance, wide half_deviance) {
    return (row_terms){half_deviance, residual / variance, 1 / variance};
}

static row_terms power_terms(wide y, wide mu, wide power) {
    wide a = 1 - power;
    wide b = 2 - power;
    return with_variance(y - mu, powl(mu, power),
                         powl(y, b) / (a * b) - y * powl(mu, a) / a + powl(mu, b) / b);
}

/* By the recurrence and the asymptotic series; order 0 is digamma, and 1 trigamma. */
static wide polygamma(int order, wide x) {
    wide sum = 0;
    for (int k = 0; k < 40; k++) {
        sum += order ? 1 / ((x + k) * (x + k)) : -1 / (x + k);
    }
    wide t = 1 / (x + 40);
    wide s = t * t;
    return sum + (order ? t + s / 2 + t * s * (1.0L / 6 - s / 30 + s * s / 42)
                        : -logl(t) - t / 2 - s * (1.0L / 12 - s / 120 + s * s / 252));
}

static wide beta_log_density(wide y, wide mu, wide theta) {
    wide a = theta * mu;
    wide b = theta - a;
    return lgammal(theta) - lgammal(a) - lgammal(b) + (a - 1) * logl(y) + (b - 1) * log1pl(-y);
}

static wide beta_score(wide y, wide mu, wide theta) {
    return theta *
           (logl(y / (1 - y)) - polygamma(0, theta * mu) + polygamma(0, theta - theta * mu));
}

double beta_peak(double y, double theta) {
    wide peak = 0.5L;
    for (int bit = 2; bit < 36; bit++) {
        peak += copysignl(ldexpl(1, -bit), beta_score(y, peak, theta));
    }
    return (double)beta_log_density(y, peak, theta);
}

static row_terms terms_at(const gamnum_model *model, wide y, wide mu) {
    wide theta = model->theta_count > 0 ? model->thetas[0].value : model->theta;
    wide sigma = model->theta_count > 1 ? model->thetas[1].value : 1;
    wide r = y - mu;
    switch (model->family) {
    case GAMNUM_FAMILY_GAUSSIAN: return with_variance(r, 1, r * r / 2);
    case GAMNUM_FAMILY_BINOMIAL:
    case GAMNUM_FAMILY_QUASIBINOMIAL:
        return with_variance(r, mu * (1 - mu),
                             times_log_ratio(y, mu) + times_log_ratio(1 - y, 1 - mu));
    case GAMNUM_FAMILY_POISSON:
    case GAMNUM_FAMILY_QUASIPOISSON: return with_variance(r, mu, times_log_ratio(y, mu) - r);
    case GAMNUM_FAMILY_GAMMA: return with_variance(r, mu * mu, r / mu - logl(y / mu));
    case GAMNUM_FAMILY_NEGBIN:
        return with_variance(r, mu + mu * mu / theta,
                             times_log_ratio(y, mu) - times_log_ratio(y + theta, mu + theta));
    case GAMNUM_FAMILY_INVERSE_GAUSSIAN: return power_terms(y, mu, 3);
    case GAMNUM_FAMILY_BETA:
        return (row_terms){beta_peak((double)y, (double)theta) - beta_log_density(y, mu, theta),
                           beta_score(y, mu, theta),
                           theta * theta *
                               (polygamma(1, theta * mu) + polygamma(1, theta - theta * mu))};
    case GAMNUM_FAMILY_SCALED_T:
        return (row_terms){(theta + 1) / 2 * log1pl(r * r / (theta * sigma * sigma)),
                           (theta + 1) * r / (theta * sigma * sigma + r * r),
                           (theta + 1) / (theta + 3) / (sigma * sigma)};
    default: return power_terms(y, mu, theta);
    }
}

/* The working least-squares problem: the penalties' rows, then the data's. Column p is the
 * right-hand side, and dropped columns are left out. */
typedef struct working {
    int64_t rows, penalty_rows, p;
    int64_t *column;
    wide *a, *r;
    wide deviance, pearson, used_rows;
} working;

static wide *wide_zeros(int64_t count) { return scratch_matrix(2 * count, 1).data; }

static working lay_out(const fit_problem *problem, const gamnum_fit *fit) {
    working w = {.column = scratch_matrix(fit->p, 1).data};
    for (int64_t j = 0; j < fit->p; j++) {
        int64_t dropped = j - w.p;
        if (dropped == fit->p - fit->rank || fit->dropped[dropped] != j) {
            w.column[w.p++] = j;
        } else {
            require(fit->beta[j] == 0 && fit->se[j] == 0 && fit->coefficient_edf[j] == 0 &&
                        fit->covariance[j + j * fit->p] == 0,
                    "dropped column %d is not zero", (int)j);
        }
    }
    for (int64_t s = 0; s < problem->model.penalty_count; s++) {
        w.penalty_rows += problem->roots[s].rows;
    }
    w.rows = w.penalty_rows + fit->n;
    w.a = wide_zeros(w.rows * (w.p + 1));
    w.r = wide_zeros(w.p * (w.p + 1));
    return w;
}

static void fill_penalty_rows(working *w, const fit_problem *problem, const double *beta) {
    int64_t row = 0;
    for (int64_t s = 0; s < problem->model.penalty_count; s++) {
        gamnum_view root = problem->roots[s];
        for (int64_t i = 0; i < root.rows; i++, row++) {
            for (int64_t k = 0; k < w->p; k++) {
                int64_t j = w->column[k] - problem->penalties[s].first;
                wide entry = j >= 0 && j < root.cols ? *cell(root, i, j) : 0;
                w->a[row + k * w->rows] = entry * sqrtl(problem->penalties[s].sp);
                w->a[row + w->p * w->rows] -= w->a[row + k * w->rows] * beta[w->column[k]];
            }
        }
    }
}

static wide row_times(const fit_problem *problem, int64_t i, const working *w, const wide *b) {
    wide sum = 0;
    for (int64_t k = 0; k < w->p; k++) {
        sum += *cell(problem->x, i, w->column[k]) * b[k];
    }
    return sum;
}

static wide eta_at(const fit_problem *problem, int64_t i, const working *w, const wide *beta) {
    gamnum_view offset = problem->model.offset;
    return row_times(problem, i, w, beta) + (gn_present(offset) ? *cell(offset, i, 0) : 0);
}

static void fill_data_rows(working *w, const fit_problem *problem, const wide *beta) {
    const gamnum_model *model = &problem->model;
    for (int64_t i = 0; i < problem->x.rows; i++) {
        wide prior_weight = gn_present(model->weights) ? *cell(model->weights, i, 0) : 1;
        if (prior_weight == 0) {
            continue;
        }
        wide y = *cell(model->y, i, 0);
        mean at = mean_at(model, eta_at(problem, i, w, beta));
        row_terms terms = terms_at(model, y, at.mu);
        wide root = sqrtl(prior_weight * terms.information);
        wide *row = w->a + w->penalty_rows + i;
        for (int64_t k = 0; k < w->p; k++) {
            row[k * w->rows] = root * at.slope * *cell(problem->x, i, w->column[k]);
        }
        row[w->p * w->rows] = root * terms.score / terms.information;
        w->deviance += 2 * prior_weight * terms.half_deviance;
        w->pearson += row[w->p * w->rows] * row[w->p * w->rows];
        w->used_rows++;
    }
}

static wide dot(const wide *a, const wide *b, int64_t length) {
    wide sum = 0;
    for (int64_t i = 0; i < length; i++) {
        sum += a[i] * b[i];
    }
    return sum;
}

/* Each column is orthogonalized twice, which leaves Q orthonormal to rounding. */
static void orthogonalize(working *w) {
    for (int64_t k = 0; k <= w->p; k++) {
        wide *column = w->a + k * w->rows;
        for (int64_t turn = 0; turn < 2 * k; turn++) {
            const wide *q = w->a + turn % k * w->rows;
            wide projection = dot(q, column, w->rows);
            w->r[turn % k + k * w->p] += projection;
            for (int64_t i = 0; i < w->rows; i++) {
                column[i] -= projection * q[i];
            }
        }
        if (k < w->p) {
            wide norm = w->r[k + k * w->p] = sqrtl(dot(column, column, w->rows));
            for (int64_t i = 0; i < w->rows; i++) {
                column[i] /= norm;
            }
        }
    }
}

static void back_substitute(const working *w, wide *side) {
    for (int64_t k = w->p - 1; k >= 0; k--) {
        side[k] /= w->r[k + k * w->p];
        for (int64_t i = 0; i < k; i++) {
            side[i] -= w->r[i + k * w->p] * side[k];
        }
    }
}

static void require_close(const char *name, double actual, wide expected, wide size,
                          double tolerance) {
    require(fabsl(actual - expected) <= tolerance * size, "%s is %.15g, not %.15Lg", name, actual,
            expected);
}

/* H^-1 = R^-1 R^-T, and H^-1 X'WX = R^-1 (Q_X' Q_X) R, with Q_X the data's rows of Q. */
static void check_statistics(const working *w, const gamnum_fit *fit, bool free_scale,
                             double tolerance) {
    int64_t p = w->p;
    wide *inverse = wide_zeros(p * p);
    wide *influence = wide_zeros(p * p);
    wide edf = 0;
    wide logdet = 0;
    for (int64_t k = 0; k < p; k++) {
        for (int64_t l = 0; l < p; l++) {
            influence[l + k * p] = dot(w->a + w->penalty_rows + l * w->rows,
                                       w->a + w->penalty_rows + k * w->rows, fit->n);
        }
        edf += influence[k + k * p];
        logdet += 2 * logl(w->r[k + k * p]);
        inverse[k + k * p] = 1;
        back_substitute(w, inverse + k * p);
        back_substitute(w, influence + k * p);
    }
    wide scale = free_scale ? w->pearson / (w->used_rows - edf) : 1;
    require_close("edf", fit->edf, edf, edf, tolerance);
    require_close("logdet", fit->logdet, logdet, 1, tolerance);
    require_close("scale", fit->scale, scale, scale, 100 * tolerance);
    for (int64_t k = 0; k < p; k++) {
        int64_t j = w->column[k];
        wide own = 0, variance = 0, with_first = 0, of_first = 0;
        for (int64_t l = 0; l < p; l++) {
            own += influence[k + l * p] * w->r[l + k * p];
            variance += inverse[k + l * p] * inverse[k + l * p];
            with_first += inverse[k + l * p] * inverse[l * p];
            of_first += inverse[l * p] * inverse[l * p];
        }
        wide size = sqrtl(variance * of_first);
        require_close("an edf", fit->coefficient_edf[j], own, 1 + fabsl(own), 100 * tolerance);
        require_close("a standard error", fit->se[j], sqrtl(scale * variance), fit->se[j],
                      100 * tolerance);
        require_close("a covariance", fit->covariance[j + w->column[0] * fit->p], with_first, size,
                      100 * tolerance);
        require_close("its mirror", fit->covariance[w->column[0] + j * fit->p], with_first, size,
                      100 * tolerance);
    }
}

void require_optimal(const fit_problem *problem, const gamnum_fit *fit, double tolerance) {
    scratch_mark mark = mark_scratch();
    working w = lay_out(problem, fit);
    wide *beta = wide_zeros(w.p);
    for (int64_t k = 0; k < w.p; k++) {
        beta[k] = fit->beta[w.column[k]];
    }
    fill_penalty_rows(&w, problem, fit->beta);
    wide penalty = dot(w.a + w.p * w.rows, w.a + w.p * w.rows, w.penalty_rows);
    fill_data_rows(&w, problem, beta);
    require_close("the deviance", fit->deviance, w.deviance, w.deviance, tolerance);
    require_close("the penalty", fit->penalized_deviance - fit->deviance, penalty,
                  penalty + w.deviance, tolerance);

    orthogonalize(&w);
    wide *step = w.r + w.p * w.p;
    back_substitute(&w, step);
    double size = 0;
    for (int64_t i = 0; i < fit->n; i++) {
        size = fmax(size, fabs(fit->eta[i]));
    }
    for (int64_t i = 0; i < fit->n; i++) {
        wide eta = eta_at(problem, i, &w, beta) + row_times(problem, i, &w, step);
        require_close("eta", fit->eta[i], eta, size, tolerance);
    }
    check_statistics(&w, fit, gn_family_of(problem->model.family).has_scale, tolerance);
    release_scratch_since(mark);
}

void require_same_fit(const gamnum_fit *actual, const gamnum_fit *expected, double tolerance) {
    int64_t p = expected->p;
    require(actual->rank == expected->rank, "the rank is %d, not %d", (int)actual->rank,
            (int)expected->rank);
    require_close("the deviance", actual->deviance, expected->deviance, expected->deviance,
                  tolerance);
    require_close("edf", actual->edf, expected->edf, expected->edf, tolerance);
    require_close("logdet", actual->logdet, expected->logdet, 1, tolerance);
    require(relative_gap(gamnum_vector(actual->beta, p), gamnum_vector(expected->beta, p)) <=
                100 * tolerance,
            "beta differs");
    require(relative_gap(gamnum_vector(actual->se, p), gamnum_vector(expected->se, p)) <=
                100 * tolerance,
            "se differs");
}
