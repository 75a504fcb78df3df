#include "tests/fit/reference.h"

#include <math.h>

typedef long double wide;

static const wide pi = 3.14159265358979323846264338327950288L;

typedef struct mean {
    wide mu, slope;
} mean;

static mean mean_at(gamnum_link link, wide eta) {
    switch (link) {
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

static wide variance(const gamnum_model *model, wide mu) {
    switch (model->family) {
    case GAMNUM_FAMILY_GAUSSIAN: return 1;
    case GAMNUM_FAMILY_BINOMIAL: return mu * (1 - mu);
    case GAMNUM_FAMILY_POISSON: return mu;
    case GAMNUM_FAMILY_GAMMA: return mu * mu;
    default: return mu + mu * mu / model->theta;
    }
}

static wide times_log_ratio(wide a, wide b) { return a > 0 ? a * log1pl((a - b) / b) : 0; }

static wide half_deviance(const gamnum_model *model, wide y, wide mu) {
    wide theta = model->theta;
    switch (model->family) {
    case GAMNUM_FAMILY_GAUSSIAN: return (y - mu) * (y - mu) / 2;
    case GAMNUM_FAMILY_BINOMIAL: return times_log_ratio(y, mu) + times_log_ratio(1 - y, 1 - mu);
    case GAMNUM_FAMILY_POISSON: return times_log_ratio(y, mu) - (y - mu);
    case GAMNUM_FAMILY_GAMMA: return (y - mu) / mu - logl(y / mu);
    default: return times_log_ratio(y, mu) - times_log_ratio(y + theta, mu + theta);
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
        mean at = mean_at(model->link, eta_at(problem, i, w, beta));
        wide root = sqrtl(prior_weight / variance(model, at.mu));
        wide *row = w->a + w->penalty_rows + i;
        for (int64_t k = 0; k < w->p; k++) {
            row[k * w->rows] = root * at.slope * *cell(problem->x, i, w->column[k]);
        }
        row[w->p * w->rows] = root * (y - at.mu);
        w->deviance += 2 * prior_weight * half_deviance(model, y, at.mu);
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
    gamnum_family family = problem->model.family;
    check_statistics(&w, fit, family == GAMNUM_FAMILY_GAUSSIAN || family == GAMNUM_FAMILY_GAMMA,
                     tolerance);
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
