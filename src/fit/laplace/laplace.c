/* The score of laplace.h. With S = E'E, e = E beta, A = E H^-1 E' and g = E H^-1 (d log |H| / d
 * beta), and (j) for one penalty's rows, its slope in log sp(j) is half of
 *
 *   e(j)'e(j) / scale + trace A(j, j) - g(j)'e(j) - d log |S|+ / d log sp(j)
 *
 * (Wood 2011, JRSSB 73, 3-36). d log |H| / d beta = X'(w' diag(X H^-1 X')), where w' is each
 * weight's slope in eta, so it takes two passes over X however many penalties there are. */
#include "src/fit/laplace/laplace.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/family/rows.h"
#include "src/fit/search/pulls.h"
#include "src/fit/search/rounding.h"
#include "src/fit/vectors.h"
#include "src/route/router.h"

#include <stdlib.h>
#include <string.h>

/* The row sums: the saturated rows' leverage, and then these for each theta and for each pair. */
enum { OF_DEVIANCE, OF_LOGDET, SUM_KINDS };

static int64_t row_sum_count(int64_t thetas) {
    return 1 + SUM_KINDS * (thetas + gn_pair_count(thetas));
}

static double *theta_sums(double *sums, int64_t theta) { return sums + 1 + SUM_KINDS * theta; }

static double *pair_sums(double *sums, int64_t thetas, int64_t pair) {
    return theta_sums(sums, thetas + pair);
}

static gamnum_status count_unpenalized(gn_laplace *laplace) {
    gn_fitter *fitter = laplace->fitter;
    gamnum_design *design = fitter->design;
    double count = 0;
    if (gn_leads(design)) {
        GN_CHECK(gn_penalty_logdet_open(&laplace->penalty_logdet, design->context,
                                        fitter->penalties, laplace->data));
        count = (double)(fitter->p - laplace->penalty_logdet.rank);
    }
    GN_CHECK(gn_shards_sum(design, &count, 1));
    bool restricted = fitter->model->criterion == GAMNUM_CRITERION_REML;
    GN_CHECK(gn_scale_profile_open(&laplace->profile, fitter, count, restricted));
    return restricted ? GAMNUM_OK
                      : gn_unpenalized_open(&laplace->unpenalized, fitter, &laplace->penalty_logdet,
                                            (int64_t)count);
}

gamnum_status gn_laplace_open(gn_laplace *laplace, gn_fitter *fitter, double *data) {
    gamnum_design *design = fitter->design;
    const gn_penalties *penalties = fitter->penalties;
    int64_t p = fitter->p;
    int64_t rows = penalties->rows;
    int64_t n = gn_has_constant_weights(&fitter->data) ? 0 : design->x.rows;
    int64_t count = gn_parameter_count(fitter);
    int64_t thetas = gn_has_free_thetas(fitter) ? fitter->model->theta_count : 0;
    *laplace = (gn_laplace){.fitter = fitter, .data = data};
    laplace->memory = GN_WORKSPACE(
        GN_ARRAY(laplace->owners, rows), GN_ARRAY(laplace->row_variances, n),
        GN_MATRIX(laplace->row_pulls, n, thetas + 1),
        GN_ARRAY(laplace->row_sums, row_sum_count(thetas)), GN_ARRAY(laplace->e_beta, rows),
        GN_ARRAY(laplace->e_logdet, rows), GN_ARRAY(laplace->e_column, rows),
        GN_MATRIX(laplace->pulls, p, count + 1), GN_MATRIX(laplace->moves, p, count + 1));
    if (!laplace->memory) {
        return gn_no_memory(design->context);
    }
    laplace->logdet_gradient = gn_at(laplace->pulls, 0, count, 0);
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        for (int64_t k = 0; k < block->copies * block->root.cols; k++) {
            laplace->owners[block->first_row + k] = block->penalty;
        }
    }
    GN_CHECK(gn_shards_broadcast(design, 0, data, p));
    return count_unpenalized(laplace);
}

void gn_laplace_close(gn_laplace *laplace) {
    gn_penalty_logdet_close(&laplace->penalty_logdet);
    gn_unpenalized_close(&laplace->unpenalized);
    gn_scale_profile_close(&laplace->profile);
    free(laplace->memory);
}

/* ---- The rows' dependence on beta and the thetas ---- */

static void add_theta_row(const gamnum_family_rows *rows, int64_t i, int64_t thetas,
                          double variance, double *sums) {
    for (int64_t k = 0, at = i; k < thetas; k++, at += rows->count) {
        theta_sums(sums, k)[OF_DEVIANCE] += rows->deviance_theta[at];
        theta_sums(sums, k)[OF_LOGDET] += variance * rows->newton_theta[at];
    }
    for (int64_t k = 0, at = i; k < gn_pair_count(thetas); k++, at += rows->count) {
        pair_sums(sums, thetas, k)[OF_DEVIANCE] += rows->deviance_theta_theta[at];
        pair_sums(sums, thetas, k)[OF_LOGDET] += variance * rows->newton_theta_theta[at];
    }
}

/* Saturated rows have left the model. Where they alone hold a coefficient, their part of log |H|
 * says only how far the fit chased it. */
static void differentiate_block(const gn_family_block *block, void *shared, double *sums) {
    const gn_laplace *laplace = shared;
    const gamnum_family_rows *rows = &block->rows;
    int64_t thetas = laplace->row_pulls.cols - 1;
    const double *variances = laplace->row_variances + rows->first;
    double *slopes = gn_at(laplace->row_pulls, rows->first, thetas, 0);
    for (int64_t i = 0; i < rows->count; i++) {
        double variance = block->saturated[i] ? 0 : variances[i];
        sums[0] += block->saturated[i] ? variances[i] * fabs(rows->newton[i]) : 0;
        slopes[i] = variance == 0 ? 0 : variance * rows->newton_eta[i] / block->eta_unit[i];
        add_theta_row(rows, i, thetas, variance, sums);
    }
    if (thetas > 0) {
        gn_copy(gamnum_matrix(rows->score_theta, rows->count, thetas),
                gn_block(laplace->row_pulls, rows->first, 0, rows->count, thetas), GN_ALL);
    }
}

/* Sets the row sums, the thetas' pulls and logdet_gradient. */
static gamnum_status differentiate_rows(gn_laplace *laplace) {
    gn_fitter *fitter = laplace->fitter;
    gamnum_design *design = fitter->design;
    int64_t thetas = laplace->row_pulls.cols - 1;
    GN_CHECK(gn_need_eta(fitter));
    GN_CHECK(gn_solver_row_variances(fitter->solver, laplace->row_variances));
    GN_CHECK(gn_restrict_row_variances(&laplace->unpenalized, laplace->row_variances));
    gn_row_sweep sweep = {.detail = thetas > 0 ? GN_ROW_HESSIAN : GN_ROW_GRADIENT,
                          .with_thetas = thetas > 0,
                          .visit = differentiate_block,
                          .shared = laplace,
                          .sums = laplace->row_sums,
                          .sum_count = row_sum_count(thetas)};
    GN_CHECK(gn_sweep_rows(&fitter->data, &fitter->here->rows, fitter->fit->eta, &sweep));
    GN_CHECK(gn_shards_sum(design, sweep.sums, sweep.sum_count));

    gamnum_view pulls =
        gn_block(laplace->pulls, 0, gn_parameter_count(fitter) - thetas, fitter->p, thetas + 1);
    gn_job job = gn_design_job(design, &gn_op_design_crossprod);
    job.operand[GN_DESIGN_V] = laplace->row_pulls;
    job.operand[GN_DESIGN_XTV] = pulls;
    GN_CHECK(gn_route(design->context, &job));
    return gn_shards_sum(design, pulls.data, gn_elements(pulls));
}

/* ---- The score ---- */

static gamnum_view column(gamnum_view matrix, int64_t index) {
    return gn_block(matrix, 0, index, matrix.rows, 1);
}

/* E times a column of the moves. */
static const double *e_times_move(const gn_laplace *laplace, int64_t index, double *product) {
    const gn_penalties *penalties = laplace->fitter->penalties;
    gn_penalty_root_times(penalties, column(laplace->moves, index),
                          gamnum_vector(product, penalties->rows));
    return product;
}

/* Sets e_beta, the penalties' pulls, all the moves, and e_logdet. */
static gamnum_status find_moves(const gn_laplace *laplace) {
    gn_find_pulls(laplace->fitter, laplace->e_beta, laplace->e_column, laplace->pulls);
    GN_CHECK(gn_solver_solve(laplace->fitter->solver, laplace->pulls, laplace->moves));
    e_times_move(laplace, laplace->moves.cols - 1, laplace->e_logdet);
    return GAMNUM_OK;
}

/* Those of log |H| / 2 with the weights held. */
static void start_derivatives(const gn_laplace *laplace, gn_score *score) {
    int64_t count = laplace->fitter->penalties->count;
    for (int64_t i = 0; i < count * count; i++) {
        score->hessian[i] = -laplace->inverse.squares[i] / 2;
    }
    for (int64_t j = 0; j < count; j++) {
        score->gradient[j] = laplace->inverse.traces[j] / 2;
        score->hessian[j + j * count] += score->gradient[j];
    }
}

/* The terms that come from beta's moving with sp. Entries (j, k) and (k, j) of the Hessian each
 * gain half of (g(j) - e(j) / scale)' A(j, k) e(k). */
static void add_beta_terms(const gn_laplace *laplace, gn_score *score) {
    const gn_scale_profile *profile = &laplace->profile;
    const gn_penalties *penalties = laplace->fitter->penalties;
    int64_t count = penalties->count;
    const int64_t *owners = laplace->owners;
    const double *e = laplace->e_beta;
    const double *g = laplace->e_logdet;
    double *penalty_term = score->penalty_term;
    memset(penalty_term, 0, (size_t)count * sizeof *penalty_term);
    for (int64_t b = 0; b < penalties->rows; b++) {
        int64_t k = owners[b];
        double scaled = profile->precision * e[b];
        penalty_term[k] += scaled * e[b] / 2;
        double slope = (scaled - g[b]) * e[b] / 2;
        score->gradient[k] += slope;
        score->hessian[k + k * count] += slope;
    }
    for (int64_t k = 0; k < count; k++) {
        const double *e_move = e_times_move(laplace, k, laplace->e_column);
        for (int64_t a = 0; a < penalties->rows; a++) {
            double term = e_move[a] * (profile->precision * e[a] - g[a]) / 2;
            score->hessian[owners[a] + k * count] += term;
            score->hessian[k + owners[a] * count] += term;
        }
    }
    for (int64_t i = 0; i < count * count; i++) {
        score->hessian[i] -= penalty_term[i % count] * penalty_term[i / count] / profile->curvature;
    }
}

/* The fit's untaken step would move the weights, and with them log |H|. */
static void add_step_terms(const gn_laplace *laplace, gn_score *score) {
    const gn_fitter *fitter = laplace->fitter;
    if (laplace->state != GN_CONVERGED_FIT) {
        score->value += gn_dot(fitter->p, laplace->logdet_gradient, fitter->step.change) / 2;
    }
    if (laplace->state == GN_ROUGH_FIT) {
        score->noise += laplace->profile.precision * fitter->step.gain / 10;
    }
}

gamnum_status gn_laplace_score(gn_laplace *laplace, gn_fit_state state, gn_score *score) {
    gn_fitter *fitter = laplace->fitter;
    bool working = state == GN_WORKING_FIT;
    bool new_search = laplace->state == GN_WORKING_FIT && !working;
    laplace->state = state;
    GN_CHECK(gn_find_step(fitter));
    GN_CHECK(gn_solver_invert(fitter->solver, fitter->here, &laplace->inverse));
    GN_CHECK(gn_restrict_inverse(&laplace->unpenalized, &laplace->inverse));
    bool separated = fitter->step.lost > 0;
    if (!working && !gn_has_constant_weights(&fitter->data)) {
        GN_CHECK(differentiate_rows(laplace));
        separated |= laplace->row_sums[0] > 1e-4;
    }

    /* A custom family with no scale may measure its deviance from any level. */
    double deviance = fitter->here->objective - fitter->step.gain;
    deviance = gn_estimates_scale(fitter->model) ? fmax(deviance, 0) : deviance;
    double rounding = gn_residual_rounding(fitter, laplace->data);
    if (gn_estimates_scale(fitter->model) && (laplace->floor == 0 || new_search)) {
        laplace->floor = gn_deviance_floor(fitter, deviance, rounding);
    }
    GN_CHECK(gn_profile_scale(&laplace->profile, deviance + laplace->floor, working));
    if (!gn_leads(fitter->design)) {
        return GAMNUM_OK;
    }
    score->value = laplace->profile.value + laplace->inverse.logdet / 2;
    gn_estimate_noise(fitter, laplace->profile.deviance, laplace->profile.precision, rounding,
                      laplace->inverse.rounding_growth, score);
    score->noise = separated ? INFINITY : score->noise;
    GN_CHECK(find_moves(laplace));
    start_derivatives(laplace, score);
    add_beta_terms(laplace, score);
    add_step_terms(laplace, score);
    return gn_penalty_logdet_subtract(&laplace->penalty_logdet, score);
}

/* ---- The thetas ---- */

static double pull_times_move(const gn_laplace *laplace, int64_t pull, int64_t move) {
    return gn_dot(laplace->fitter->p, gn_at(laplace->pulls, 0, pull, 0),
                  gn_at(laplace->moves, 0, move, 0));
}

/* Of Dp / (2 scale gamma) + log |H| / 2, with beta held. */
static double direct_effect(const gn_laplace *laplace, const double *sums) {
    return (laplace->profile.precision * sums[OF_DEVIANCE] + sums[OF_LOGDET]) / 2;
}

static void set_theta_column(const gn_laplace *laplace, int64_t theta, const gn_score *score) {
    const gn_scale_profile *profile = &laplace->profile;
    const gn_penalties *penalties = laplace->fitter->penalties;
    int64_t count = gn_parameter_count(laplace->fitter);
    int64_t thetas = count - penalties->count;
    int64_t k = penalties->count + theta;
    double *entries = score->hessian + k * count;
    const double *e_move = e_times_move(laplace, k, laplace->e_column);
    for (int64_t a = 0; a < penalties->rows; a++) {
        entries[laplace->owners[a]] +=
            e_move[a] * (profile->precision * laplace->e_beta[a] - laplace->e_logdet[a] / 2);
    }
    for (int64_t other = 0; other <= theta; other++) {
        int64_t pair = gn_pair_column(other, theta, thetas);
        entries[penalties->count + other] =
            direct_effect(laplace, pair_sums(laplace->row_sums, thetas, pair)) -
            gn_saturated_curvature(profile, other, theta) -
            profile->precision * pull_times_move(laplace, penalties->count + other, k);
    }
    for (int64_t j = 0; j <= k; j++) {
        entries[j] -= score->penalty_term[j] * score->penalty_term[k] / profile->curvature;
        score->hessian[k + j * count] = entries[j];
    }
}

/* A theta's penalty_term is, as a penalty's, its second derivative with the log precision. */
void gn_laplace_add_thetas(const gn_laplace *laplace, gn_score *score) {
    const gn_scale_profile *profile = &laplace->profile;
    int64_t count = gn_parameter_count(laplace->fitter);
    int64_t thetas = laplace->fitter->model->theta_count;
    for (int64_t theta = 0, k = count - thetas; theta < thetas; theta++, k++) {
        const double *sums = theta_sums(laplace->row_sums, theta);
        score->gradient[k] = direct_effect(laplace, sums) - gn_saturated_slope(profile, theta) +
                             pull_times_move(laplace, count, k) / 2;
        score->penalty_term[k] = profile->precision * sums[OF_DEVIANCE] / 2 -
                                 gn_saturated_curvature(profile, theta, thetas);
        set_theta_column(laplace, theta, score);
    }
}
