/* A response's criterion near a point at which its rows were passed over, as a function of the
 * search's coordinates x that needs no further pass.
 *
 * The deviance D is quadratic in beta and the thetas, and the saturated log likelihood in the
 * thetas and the log precision. The weights are held, but for their first-order effect on log |H|
 * or on the edf. So at a converged point the value and the gradient are exact (Wood 2011, JRSSB 73,
 * 3-36), and the minimum is that of performance iteration (Gu 1992, JCGS 1, 169-179) without its
 * bias.
 *
 * With P = D + beta' S beta, precision q, and u unpenalized coefficients, the scores are
 *
 *   REML   (q P / 2 - saturated) / gamma + (log |H| - log |S|+ - u log(2 pi / (q gamma))) / 2
 *   ML     the same with u = 0, and with only the penalized block of H
 *   GCV    rows (log D / 2 - log(rows - gamma edf))
 *   UBRE   q D / 2 + gamma edf */
#ifndef GN_BASE_MANY_WORKING_MODEL_H
#define GN_BASE_MANY_WORKING_MODEL_H

#include "base/many/dense.h"
#include "base/many/pass.h"

/* Each theta counts here in z = (exp(bend s) - 1) / bend, for a step s in its coordinate. Where the
 * score dies off exponentially toward a bound, a bend of 1 or -1 makes it nearly quadratic. */
typedef struct gn_expansion {
    gn_saturated deviance; /* whose precision's entries are zeros */
    gn_saturated saturated;
    double log_precision;
    double bend[GN_MOST_THETAS];
    double trace_slopes[GN_MOST_THETAS]; /* of log |H|, through the weights */
} gn_expansion;

/* One run of doubles, from `at` on. */
typedef struct gn_working_point {
    gn_expansion *at;
    double *x, *beta;
    double *scores; /* n x GN_PASS_SCORES: X' score, and its derivative in each z */
    double
        *trace_slopes; /* n x GN_PASS_SCORES, of which the first: of log |H| or the edf, in beta */
    double *gram, *fisher; /* the same array, unless GCV needs both kinds of weights */
} gn_working_point;

typedef struct gn_working_fit {
    const gn_batch_model *model;
    gn_batch_numbers numbers;
    int n, count; /* of the coefficients, and of the coordinates: each sp, then each theta */
    double rows;
    gn_working_point point;

    /* What gn_working_value leaves. */
    double *sp, *penalty; /* S's diagonal */
    double *factor, *trace_factor, *lower;
    double *step, *beta;
    double z[GN_MOST_THETAS];
    double deviance, penalized_deviance, edf;
    double log_precision, precision, precision_curvature;

    /* A = H^-1 for REML, that of its penalized block for ML, and at Fisher's weights for GCV. */
    double *trace_inverse;
    double *form; /* GCV's A S A */
} gn_working_fit;

GN_TEAM_STEP bool gn_is_gcv(const gn_batch_model *model) {
    return model->criterion == GAMNUM_CRITERION_GCV;
}

GN_TEAM_STEP double gn_sp_fact(const gn_working_fit *work, int fact, int penalty) {
    return work->numbers.sp[penalty + fact * work->model->penalty_count];
}

GN_TEAM_STEP bool gn_moves(const gn_working_fit *work, int coordinate) {
    int theta = coordinate - work->model->penalty_count;
    return theta < 0 ? gn_sp_fact(work, GN_SP_IS_FREE, coordinate) != 0
                     : !work->model->thetas[theta].fixed;
}

GN_TEAM_CALL void gn_take_sp(gn_working_fit *work, const double *x) {
    int n = work->n;
    int count = work->model->penalty_count;
    GN_EACH(j, count) {
        work->sp[j] = gn_moves(work, j) ? gn_sp_fact(work, GN_SP_LEAST, j) + exp(x[j])
                                        : gn_sp_fact(work, GN_SP_GIVEN, j);
    }
    GN_EACH(a, n) {
        double sum = 0;
        for (int j = 0; j < count; j++) {
            sum += work->sp[j] * work->numbers.diagonals[a + j * n];
        }
        work->penalty[a] = sum;
    }
}

/* An expansion's value and slope at the thetas' z and a change in the log precision. */
GN_TEAM_STEP double gn_expanded_slope(const gn_saturated *f, int variable, const double *z,
                                      double change) {
    return f->gradient[variable] + gn_inner(f->hessian[variable], z, GN_MOST_THETAS) +
           f->hessian[variable][GN_LOG_PRECISION] * change;
}

GN_TEAM_STEP double gn_expanded(const gn_saturated *f, const double *z, double change) {
    double value = f->value;
    GN_UNROLLED for (int j = 0; j < GN_SATURATED_VARIABLES; j++) {
        double step = j < GN_MOST_THETAS ? z[j] : change;
        value += step * (f->gradient[j] + gn_expanded_slope(f, j, z, change)) / 2;
    }
    return value;
}

GN_TEAM_STEP double gn_working_score(const gn_working_fit *work, int a) {
    const double *scores = work->point.scores + a;
    double score = scores[0];
    for (int t = 0; t < work->model->theta_count; t++) {
        score += work->z[t] * scores[(ptrdiff_t)(1 + t) * work->n];
    }
    return score;
}

/* Factors gram + S, and leaves Newton's step from the point in the factor's last column. */
GN_TEAM_CALL bool gn_solve_working(const gn_working_fit *work, const double *gram, double *factor) {
    int n = work->n;
    gn_team_copy(gram, factor, n * n);
    GN_EACH(a, n) {
        factor[a + a * n] += work->penalty[a];
        factor[a + n * n] = gn_working_score(work, a) - work->penalty[a] * work->point.beta[a];
    }
    return gn_team_solve(factor, n);
}

/* Takes the root of q P / 2 = d saturated / d log q - gamma u / 2 by Newton's method on the log of
 * each side, which is nearly linear in log q. */
GN_TEAM_CALL bool gn_profile_precision(gn_working_fit *work, double unpenalized) {
    const gn_expansion *at = work->point.at;
    double bend = at->saturated.hessian[GN_LOG_PRECISION][GN_LOG_PRECISION];
    double log_misfit = log(work->penalized_deviance / 2) + at->log_precision;
    double change = 0;
    for (int round = 0; round < 20; round++) {
        double slope = gn_expanded_slope(&at->saturated, GN_LOG_PRECISION, work->z, change) -
                       work->model->gamma * unpenalized / 2;
        double step = (log(slope) - log_misfit - change) / gn_greater(1 - bend / slope, 0.25);
        change += step;
        if (bend == 0 || !(fabs(step) > 1e-9)) {
            break;
        }
    }
    work->log_precision = at->log_precision + change;
    work->precision = exp(work->log_precision);
    work->precision_curvature = work->precision * work->penalized_deviance / 2 - bend;
    return work->precision_curvature > 0;
}

GN_TEAM_STEP double gn_laplace_value(gn_working_fit *work, double trace_change) {
    const gn_batch_model *model = work->model;
    const gn_expansion *at = work->point.at;
    bool restricted = model->criterion == GAMNUM_CRITERION_REML;
    double unpenalized = restricted ? model->unpenalized : 0;
    if (model->scale == 0 && !gn_profile_precision(work, unpenalized)) {
        return INFINITY;
    }
    double saturated =
        gn_expanded(&at->saturated, work->z, work->log_precision - at->log_precision);
    double logdets =
        gn_team_logdet(work->factor, work->n, restricted ? work->n : model->penalized) -
        gn_team_log_product(work->penalty, 1, model->penalized);
    return (work->precision * work->penalized_deviance / 2 - saturated) / model->gamma +
           (logdets + trace_change + unpenalized * work->log_precision) / 2;
}

GN_TEAM_STEP double gn_gcv_value(gn_working_fit *work, double trace_change) {
    const gn_batch_model *model = work->model;
    int n = work->n;
    if (work->trace_factor != work->factor &&
        !gn_solve_working(work, work->point.fisher, work->trace_factor)) {
        return INFINITY;
    }
    gn_team_invert_factor(work->trace_factor, n, work->lower);
    double lost = 0;
    GN_EACH(a, model->penalized) {
        const double *column = gn_column(work->lower, n, a) + a;
        lost += work->penalty[a] * gn_inner(column, column, n - a);
    }
    work->edf = n - gn_team_sum(lost) + trace_change;
    if (model->scale > 0) {
        return work->precision * work->deviance / 2 + model->gamma * work->edf;
    }
    work->precision = work->rows / work->deviance;
    work->log_precision = log(work->precision);
    return -work->rows * (work->log_precision / 2 + log1p(-model->gamma * work->edf / work->rows));
}

/* Less constants; infinite where H is not positive definite. */
GN_TEAM_CALL double gn_working_value(gn_working_fit *work, const double *x) {
    const gn_working_point *point = &work->point;
    int n = work->n;
    gn_take_sp(work, x);
    for (int t = 0; t < work->model->theta_count; t++) {
        int j = work->model->penalty_count + t;
        double bend = point->at->bend[t];
        work->z[t] = bend == 0 ? x[j] - point->x[j] : expm1(bend * (x[j] - point->x[j])) / bend;
    }
    if (!gn_solve_working(work, point->gram, work->factor)) {
        return INFINITY;
    }
    double change = 0;
    double penalty = 0;
    double trace_change = 0;
    gn_dots pulls;
    gn_begin_dots(&pulls, point->gram, n, n, n, work->step);
    GN_EACH(a, n) {
        double step = work->step[a];
        work->beta[a] = point->beta[a] + step;
        change += step * (gn_dot_at(&pulls, a) - 2 * gn_working_score(work, a));
        penalty += work->penalty[a] * work->beta[a] * work->beta[a];
        trace_change += point->trace_slopes[a] * step;
    }
    work->deviance = gn_expanded(&point->at->deviance, work->z, 0) + gn_team_sum(change);
    work->penalized_deviance = work->deviance + gn_team_sum(penalty);
    trace_change =
        gn_team_sum(trace_change) + gn_inner(point->at->trace_slopes, work->z, GN_MOST_THETAS);
    double value = gn_is_gcv(work->model) ? gn_gcv_value(work, trace_change)
                                          : gn_laplace_value(work, trace_change);
    return isfinite(value) ? value : INFINITY;
}

/* Once after gn_working_value: sets trace_inverse and returns the matrix M whose trace(M dX'WX) is
 * the change in log |H| or in the edf. */
GN_TEAM_CALL double *gn_working_form(const gn_working_fit *work) {
    const gn_batch_model *model = work->model;
    int n = work->n;
    if (!gn_is_gcv(model)) {
        gn_team_invert_factor(work->factor, n, work->lower);
    }
    gn_team_invert(work->lower, n, model->criterion == GAMNUM_CRITERION_ML ? model->penalized : n,
                   work->trace_inverse);
    for (int b = 0; gn_is_gcv(model) && b < n; b++) {
        const double *own = gn_column(work->trace_inverse, n, b);
        gn_dots dots;
        GN_EACH(a, n) { work->lower[a] = work->penalty[a] * own[a]; }
        gn_begin_dots(&dots, work->trace_inverse, n, model->penalized, b + 1, work->lower);
        GN_EACH(a, b + 1) { work->form[a + b * n] = work->form[b + a * n] = gn_dot_at(&dots, a); }
    }
    return gn_is_gcv(model) ? work->form : work->trace_inverse;
}

#endif
