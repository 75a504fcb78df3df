/* The gradient and Hessian of a working model. Write S(j) for S's derivative in coordinate j, and
 * pull(j) for that of X' score - S beta at a fixed beta. Then beta's derivatives are
 *
 *   move(j) = H^-1 pull(j),   and   [j = k is an sp] move(j) - H^-1 (S(j) move(k) + S(k) move(j)).
 *
 * Every score has a part that is linear in beta, which `adjoint` = H^-1 (its gradient) carries. */
#ifndef GN_BASE_MANY_DERIVATIVES_H
#define GN_BASE_MANY_DERIVATIVES_H

#include "base/many/working_model.h"

typedef struct gn_derivatives {
    double *gradient, *hessian;
    double inflation; /* the sum of H(a, a) H^-1(a, a) */

    double *inverse;                         /* of H; it is the trace_inverse if that is equal */
    double *shares, *pulls, *moves, *traces; /* n x count; a share is S(j)'s diagonal */
    double *linear, *adjoint;                /* n */
    double *parts;                           /* 2 x count: first derivatives of a score's parts */
} gn_derivatives;

GN_TEAM_STEP void gn_find_moves(const gn_working_fit *work, gn_derivatives *own) {
    int n = work->n;
    if (own->inverse != work->trace_inverse) {
        if (gn_is_gcv(work->model)) {
            gn_team_invert_factor(work->factor, n, work->lower);
        }
        gn_team_invert(work->lower, n, n, own->inverse);
    }
    double inflation = 0;
    GN_EACH(a, n) {
        inflation += (work->point.gram[a + a * n] + work->penalty[a]) * own->inverse[a + a * n];
    }
    own->inflation = gn_team_sum(inflation);
    for (int j = 0; j < work->count; j++) {
        int theta = j - work->model->penalty_count;
        bool moves = gn_moves(work, j);
        double excess = theta < 0 && moves ? work->sp[j] - gn_sp_fact(work, GN_SP_LEAST, j) : 0;
        GN_EACH(a, n) {
            double share = theta < 0 ? excess * work->numbers.diagonals[a + j * n] : 0;
            own->shares[a + j * n] = share;
            own->pulls[a + j * n] = theta < 0 || !moves ? -share * work->beta[a]
                                                        : work->point.scores[a + (1 + theta) * n];
        }
    }
    gn_team_multiply(own->inverse, own->pulls, n, work->count, own->moves);
}

/* traces(a, k) is the sum over b of A(a, b) B(a, b) S(k)(b, b), less S(k)(a, a) / S(a, a)^2 in a
 * likelihood. There B = A, and for GCV it is A - A S A. */
GN_TEAM_STEP void gn_find_traces(const gn_working_fit *work, const gn_derivatives *own) {
    int n = work->n;
    int penalized = work->model->penalized;
    gn_team_zero(own->traces, n * work->count);
    for (int k = 0; k < work->model->penalty_count; k++) {
        const double *shares = gn_column(own->shares, n, k);
        GN_EACH(a, penalized) {
            const double *inverse = gn_column(work->trace_inverse, n, a);
            double less =
                gn_is_gcv(work->model)
                    ? gn_weighted_inner(inverse, shares, gn_column(work->form, n, a), penalized)
                    : shares[a] / work->penalty[a] / work->penalty[a];
            own->traces[a + k * n] = gn_weighted_inner(inverse, shares, inverse, penalized) - less;
        }
    }
}

/* The linear part's second derivative, but for what the first adds to the diagonal. */
GN_TEAM_STEP double gn_linear_curvature(const gn_derivatives *own, int n, int j, int k) {
    return -gn_weighted_inner(own->adjoint, gn_column(own->shares, n, j),
                              gn_column(own->moves, n, k), n) -
           gn_weighted_inner(own->adjoint, gn_column(own->shares, n, k),
                             gn_column(own->moves, n, j), n);
}

/* Entry j of `parts` is gamma times the derivative in both x(j) and the log precision. */
GN_TEAM_STEP void gn_laplace_gradient(const gn_working_fit *work, const gn_derivatives *own) {
    const gn_expansion *at = work->point.at;
    int n = work->n;
    double half_precision = work->precision / 2;
    double change = work->log_precision - at->log_precision;
    GN_EACH(a, n) { own->linear[a] = work->point.trace_slopes[a] / 2; }
    gn_team_multiply(own->inverse, own->linear, n, 1, own->adjoint);
    GN_EACH(j, work->count) {
        int t = j - work->model->penalty_count;
        const double *pull = gn_column(own->pulls, n, j);
        double misfit = 0;
        double trace = 0;
        if (t < 0) {
            misfit = own->parts[j] = -half_precision * gn_inner(pull, work->beta, n);
            for (int a = 0; a < work->model->penalized; a++) {
                trace += own->shares[a + j * n] *
                         (work->trace_inverse[a + a * n] - 1 / work->penalty[a]);
            }
        } else {
            misfit = half_precision * (gn_expanded_slope(&at->deviance, t, work->z, 0) -
                                       2 * gn_inner(pull, work->step, n));
            own->parts[j] = misfit - at->saturated.hessian[t][GN_LOG_PRECISION];
            misfit -= gn_expanded_slope(&at->saturated, t, work->z, change);
            trace = at->trace_slopes[t];
        }
        own->gradient[j] =
            misfit / work->model->gamma + trace / 2 + gn_inner(own->adjoint, pull, n);
    }
}

GN_TEAM_STEP double gn_laplace_curvature(const gn_working_fit *work, const gn_derivatives *own,
                                         int j, int k) {
    const gn_expansion *at = work->point.at;
    int n = work->n;
    int s = j - work->model->penalty_count;
    int t = k - work->model->penalty_count;
    double misfit =
        -work->precision * gn_inner(gn_column(own->pulls, n, j), gn_column(own->moves, n, k), n);
    if (s >= 0 && t >= 0) {
        misfit += work->precision * at->deviance.hessian[s][t] / 2 - at->saturated.hessian[s][t];
    }
    if (work->model->scale == 0) {
        misfit -= own->parts[j] * own->parts[k] / work->precision_curvature;
    }
    return misfit / work->model->gamma -
           gn_inner(gn_column(own->shares, n, j), gn_column(own->traces, n, k), n) / 2;
}

/* The score's derivative in the edf. */
GN_TEAM_STEP double gn_edf_price(const gn_working_fit *work) {
    double gamma = work->model->gamma;
    return work->model->scale > 0 ? gamma : gamma / (1 - gamma * work->edf / work->rows);
}

/* `parts` has what the deviance and the edf each add. */
GN_TEAM_STEP void gn_gcv_gradient(const gn_working_fit *work, const gn_derivatives *own) {
    int n = work->n;
    double price = gn_edf_price(work);
    GN_EACH(a, n) {
        own->linear[a] = price * work->point.trace_slopes[a] -
                         work->precision * work->penalty[a] * work->beta[a];
    }
    gn_team_multiply(own->inverse, own->linear, n, 1, own->adjoint);
    GN_EACH(j, work->count) {
        const double *move = gn_column(own->moves, n, j);
        double edf = gn_inner(work->point.trace_slopes, move, n);
        for (int a = 0; a < work->model->penalized; a++) {
            edf -=
                own->shares[a + j * n] * (work->trace_inverse[a + a * n] - work->form[a + a * n]);
        }
        own->parts[j] = -work->precision * gn_weighted_inner(work->beta, work->penalty, move, n);
        own->parts[work->count + j] = price * edf;
        own->gradient[j] = own->parts[j] + price * edf;
    }
}

GN_TEAM_STEP double gn_gcv_curvature(const gn_working_fit *work, const gn_derivatives *own, int j,
                                     int k) {
    int n = work->n;
    const double *move = gn_column(own->moves, n, k);
    const double *of_edf = own->parts + work->count;
    double fit = gn_inner(gn_column(own->pulls, n, j), move, n) -
                 gn_weighted_inner(gn_column(own->moves, n, j), work->penalty, move, n);
    double edf = 2 * gn_inner(gn_column(own->shares, n, j), gn_column(own->traces, n, k), n);
    double of_logs = (of_edf[j] * of_edf[k] - 2 * own->parts[j] * own->parts[k]) / work->rows;
    return work->precision * fit + gn_edf_price(work) * edf +
           (work->model->scale > 0 ? 0 : of_logs);
}

/* dz / dx of a theta, or 1 of an sp; 0 of either if it is fixed. */
GN_TEAM_STEP double gn_stretch(const gn_working_fit *work, int j) {
    int theta = j - work->model->penalty_count;
    return !gn_moves(work, j) ? 0
           : theta < 0        ? 1
                              : 1 + work->point.at->bend[theta] * work->z[theta];
}

/* After a finite gn_working_value. */
GN_TEAM_CALL void gn_differentiate(const gn_working_fit *work, gn_derivatives *own) {
    int count = work->count;
    bool gcv = gn_is_gcv(work->model);
    gn_working_form(work);
    gn_find_moves(work, own);
    gn_find_traces(work, own);
    if (gcv) {
        gn_gcv_gradient(work, own);
    } else {
        gn_laplace_gradient(work, own);
    }
    GN_EACH(j, count) { own->gradient[j] *= gn_stretch(work, j); }
    for (int k = 0; k < count; k++) {
        int theta = k - work->model->penalty_count;
        double bend = theta < 0 ? 1 : work->point.at->bend[theta];
        GN_EACH(j, k + 1) {
            double entry =
                gn_linear_curvature(own, work->n, j, k) +
                (gcv ? gn_gcv_curvature(work, own, j, k) : gn_laplace_curvature(work, own, j, k));
            own->hessian[j + k * count] = own->hessian[k + j * count] =
                entry * gn_stretch(work, j) * gn_stretch(work, k) +
                (j == k ? bend * own->gradient[k] : 0);
        }
    }
}

#endif
