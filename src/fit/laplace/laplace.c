/* The score of laplace.h. With S = E'E, e = E beta, A = E H^-1 E' and g = E H^-1 (d log |H| / d
 * beta), and (j) for one penalty's rows, its slope in log sp(j) is half of
 *
 *   e(j)'e(j) / scale + trace A(j, j) - g(j)'e(j) - d log |S|+ / d log sp(j)
 *
 * (Wood 2011, JRSSB 73, 3-36). d log |H| / d beta = X'(w' diag(X H^-1 X')), where w' is each
 * weight's slope in eta, so it takes two passes over X however many penalties there are. */
#include "src/fit/laplace/laplace.h"

#include "base/elements.h"
#include "base/parallel.h"
#include "base/workspace.h"
#include "src/route/router.h"

#include <stdlib.h>
#include <string.h>

enum { ROWS_A_TASK = 1 << 13 };

gamnum_status gn_laplace_open(gn_laplace *laplace, gn_fitter *fitter, double *data) {
    gamnum_design *design = fitter->design;
    const gn_penalties *penalties = fitter->penalties;
    int64_t p = fitter->p;
    int64_t rows = penalties->rows;
    int64_t n = gn_has_constant_weights(&fitter->data) ? 0 : design->x.rows;
    *laplace = (gn_laplace){.fitter = fitter, .data = data};
    laplace->memory =
        GN_WORKSPACE(GN_ARRAY(laplace->owners, rows), GN_ARRAY(laplace->row_variances, n),
                     GN_ARRAY(laplace->row_slopes, n), GN_ARRAY(laplace->e_beta, rows),
                     GN_ARRAY(laplace->e_logdet, rows), GN_ARRAY(laplace->e_step, rows),
                     GN_MATRIX(laplace->pulls, p, penalties->count + 1),
                     GN_MATRIX(laplace->moves, p, penalties->count + 1));
    if (!laplace->memory) {
        return gn_no_memory(design->context);
    }
    laplace->logdet_gradient = gn_at(laplace->pulls, 0, penalties->count, 0);
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        for (int64_t k = 0; k < block->copies * block->root.cols; k++) {
            laplace->owners[block->first_row + k] = block->penalty;
        }
    }

    GN_CHECK(gn_shards_broadcast(design, 0, data, p));
    laplace->saturated =
        (gn_saturated_model){.model = fitter->model, .threads = design->context->settings.threads};
    double totals[] = {gn_total_saturated(&laplace->saturated), 0};
    if (gn_leads(design)) {
        GN_CHECK(
            gn_penalty_logdet_open(&laplace->penalty_logdet, design->context, penalties, data));
        totals[1] = (double)(p - laplace->penalty_logdet.rank);
    }
    GN_CHECK(gn_shards_sum(design, totals, 2));
    laplace->constant = totals[0];
    laplace->unpenalized = totals[1];
    if (gn_family_of(fitter->model->family).has_scale &&
        fitter->response.rows <= laplace->unpenalized) {
        return gn_fail(design->context, GAMNUM_INVALID_ARGUMENT,
                       "reml: %.0f rows cannot estimate the scale beside %.0f unpenalized "
                       "coefficients",
                       fitter->response.rows, laplace->unpenalized);
    }
    return GAMNUM_OK;
}

void gn_laplace_close(gn_laplace *laplace) {
    gn_penalty_logdet_close(&laplace->penalty_logdet);
    free(laplace->memory);
}

/* ---- The weights' dependence on beta ---- */

typedef struct row_sweep {
    const gn_laplace *laplace;
    bool separated[GN_MAX_THREADS];
} row_sweep;

/* With a scale, y can be in any units, and the weight's derivatives alone may then be beyond a
 * double's range. They are linear in the unit's, so the factor goes into those. */
gn_weight_derivatives gn_times_weight_derivatives(double factor, const gn_row_model *rows, double y,
                                                  double eta, gn_unit unit) {
    if (!gn_has_units(rows->family)) {
        gn_weight_derivatives plain = gn_weight_derivatives_at(rows, y, eta, unit);
        return (gn_weight_derivatives){factor * plain.first, factor * plain.second,
                                       factor * plain.fisher_first};
    }
    unit.score *= factor;
    unit.fisher *= factor;
    unit.newton *= factor;
    return gn_weight_derivatives_at(rows, y, eta, unit);
}

/* Saturated rows have left the model. Where they alone hold a coefficient, their part of log |H|
 * says only how far the fit chased it. */
static void slope_rows(void *shared, int64_t task, int worker) {
    row_sweep *sweep = shared;
    const gn_laplace *laplace = sweep->laplace;
    const gamnum_model *model = laplace->fitter->model;
    const gn_row_model *rows = &laplace->fitter->here->rows;
    double saturated_leverage = 0;
    for (int64_t i = task * ROWS_A_TASK; i < gn_min((task + 1) * ROWS_A_TASK, model->y.rows); i++) {
        double prior_weight = gn_prior_weight(model, i);
        double y = gn_element(model->y, i, 0);
        double eta = laplace->fitter->fit->eta[i];
        double leverage = prior_weight * laplace->row_variances[i];
        laplace->row_slopes[i] = 0;
        if (prior_weight > 0) {
            gn_unit unit = gn_unit_at(rows, y, eta);
            saturated_leverage += unit.saturated ? leverage * fabs(unit.newton) : 0;
            laplace->row_slopes[i] =
                unit.saturated ? 0
                               : gn_times_weight_derivatives(leverage, rows, y, eta, unit).first;
        }
    }
    sweep->separated[worker] |= saturated_leverage > 1e-4;
}

/* Sets logdet_gradient. */
static gamnum_status differentiate_logdet(gn_laplace *laplace, double *separated) {
    gn_fitter *fitter = laplace->fitter;
    gamnum_design *design = fitter->design;
    int64_t n = design->x.rows;
    GN_CHECK(gn_need_eta(fitter));
    GN_CHECK(gn_solver_row_variances(fitter->solver, laplace->row_variances));
    row_sweep sweep = {.laplace = laplace};
    gn_parallel_for(design->context->settings.threads, gn_ceil_div(n, ROWS_A_TASK), slope_rows,
                    &sweep);
    for (int worker = 0; worker < GN_MAX_THREADS; worker++) {
        *separated += sweep.separated[worker];
    }
    GN_CHECK(gn_shards_sum(design, separated, 1));

    gn_job job = gn_design_job(design, &gn_op_design_crossprod);
    job.operand[GN_DESIGN_V] = gamnum_vector(laplace->row_slopes, n);
    job.operand[GN_DESIGN_XTV] = gamnum_vector(laplace->logdet_gradient, fitter->p);
    GN_CHECK(gn_route(design->context, &job));
    return gn_shards_sum(design, laplace->logdet_gradient, fitter->p);
}

/* ---- Rounding ---- */

/* About the norm of the rounding in the weighted residuals, from each eta and from the products
 * that add up to it. */
static double residual_rounding(const gn_laplace *laplace) {
    const gn_point *here = laplace->fitter->here;
    double squares = here->totals[GN_SUM_ROUNDING];
    for (int64_t j = 0; j < laplace->fitter->p; j++) {
        squares += laplace->data[j] * here->beta[j] * here->beta[j];
    }
    return DBL_EPSILON * sqrt(fmin(squares, DBL_MAX));
}

/* The floor keeps the scale positive, and is too small to matter unless the fit is perfect. There
 * it drowns the residuals, so that the search does not take their rounding for a signal. It must
 * not change with sp, since the gradient knows nothing of it. */
static double floor_for(const gn_fitter *fitter, double deviance, double rounding) {
    double least_normal = DBL_MIN * fitter->response.rows * fmax(fitter->response.mean_weight, 1);
    double least = fmax(rounding * rounding, least_normal);
    return deviance <= 4 * least ? 1e6 * least : least;
}

/* The rows' rounding errors are taken to be independent of their residuals. */
static void estimate_noise(const gn_laplace *laplace, double rounding, gn_score *score) {
    const gn_fitter *fitter = laplace->fitter;
    double precision = laplace->profile.precision;
    double misfit = precision * laplace->profile.deviance;
    double all_rows = rounding * sqrt(precision);
    score->row_noise = all_rows / sqrt(fitter->response.rows);
    score->gradient_noise = 1e-10 + DBL_EPSILON * laplace->inverse.rounding_growth;
    score->noise = 1e-12 * misfit + 8 * score->row_noise * sqrt(misfit) + 4 * all_rows * all_rows +
                   precision * fitter->here->totals[GN_TOTAL_PENALTY_NOISE] +
                   10 * score->gradient_noise;
}

/* ---- The score ---- */

/* The step that the fit left untaken counts: beside a large intercept it can be far above the
 * rounding in the other coefficients. */
static void find_e_beta(const gn_laplace *laplace) {
    const gn_fitter *fitter = laplace->fitter;
    gn_penalties_apply(fitter->penalties, fitter->here->beta, laplace->e_beta, NULL);
    gn_penalties_apply(fitter->penalties, fitter->step.change, laplace->e_step, NULL);
    for (int64_t i = 0; i < fitter->penalties->rows; i++) {
        laplace->e_beta[i] += laplace->e_step[i];
    }
}

static gamnum_view penalty_part(const gn_laplace *laplace, gamnum_view matrix, int64_t penalty) {
    return gn_block(matrix, 0, penalty, laplace->fitter->p, 1);
}

/* Sets the penalties' pulls, all the moves, and e_logdet. */
static gamnum_status find_moves(const gn_laplace *laplace) {
    const gn_penalties *penalties = laplace->fitter->penalties;
    gn_fill(gn_block(laplace->pulls, 0, 0, penalties->p, penalties->count), 0);
    for (int64_t i = 0; i < penalties->rows; i++) {
        laplace->e_step[i] = -laplace->e_beta[i];
    }
    for (int64_t j = 0; j < penalties->count; j++) {
        int64_t first = gn_first_penalty_block(penalties, j);
        gn_penalties one = *penalties;
        one.blocks += first;
        one.block_count = gn_first_penalty_block(penalties, j + 1) - first;
        gn_add_transposed_root_times(&one, gamnum_vector(laplace->e_step, penalties->rows),
                                     penalty_part(laplace, laplace->pulls, j));
    }
    GN_CHECK(gn_solver_solve(laplace->fitter->solver, laplace->pulls, laplace->moves));
    gn_penalty_root_times(penalties, penalty_part(laplace, laplace->moves, penalties->count),
                          gamnum_vector(laplace->e_logdet, penalties->rows));
    return GAMNUM_OK;
}

/* The slope is concave in the precision and starts at or below zero, so Newton's steps rise to its
 * root. A gaussian fit starts there. */
static gamnum_status profile_scale(gn_laplace *laplace, bool working, double deviance) {
    gn_scale_profile *profile = &laplace->profile;
    const gn_fitter *fitter = laplace->fitter;
    double half_rank = laplace->unpenalized / 2;
    double terms[GN_SCALE_TERMS] = {0};
    *profile = (gn_scale_profile){1, 0, INFINITY, deviance};
    double next = (fitter->response.rows - laplace->unpenalized) / deviance;
    for (int round = 0; gn_family_of(fitter->model->family).has_scale && round < 50; round++) {
        profile->precision = next;
        gn_saturated_by_scale_at(&laplace->saturated, next, working, terms);
        GN_CHECK(gn_shards_sum(fitter->design, terms, GN_SCALE_TERMS));
        profile->curvature = deviance * next / 2 - terms[GN_SCALE_CURVATURE];
        double slope = deviance * next / 2 - terms[GN_SCALE_SLOPE] + half_rank;
        next *= 1 - slope / profile->curvature;
        GN_CHECK(gn_shards_broadcast(fitter->design, 0, &next, 1));
        if (next <= profile->precision * (1 + 1e-10)) {
            break;
        }
    }
    profile->value = deviance * profile->precision / 2 - laplace->constant - terms[GN_SCALE_VALUE] +
                     half_rank * log(profile->precision / (2 * GN_PI));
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
    double *e_move = laplace->e_step;
    for (int64_t k = 0; k < count; k++) {
        gn_penalty_root_times(penalties, penalty_part(laplace, laplace->moves, k),
                              gamnum_vector(e_move, penalties->rows));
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

static gamnum_status find_score(gn_laplace *laplace, bool working, gn_score *score) {
    gn_fitter *fitter = laplace->fitter;
    gamnum_design *design = fitter->design;
    GN_CHECK(gn_find_step(fitter));
    GN_CHECK(gn_solver_invert(fitter->solver, fitter->here, &laplace->inverse));
    double separated = (double)fitter->step.lost;
    if (!working && !gn_has_constant_weights(&fitter->data)) {
        GN_CHECK(differentiate_logdet(laplace, &separated));
    }

    double deviance = fmax(fitter->here->objective - fitter->step.gain, 0);
    double rounding = residual_rounding(laplace);
    if (gn_family_of(fitter->model->family).has_scale && laplace->floor == 0) {
        laplace->floor = floor_for(fitter, deviance, rounding);
    }
    GN_CHECK(profile_scale(laplace, working, deviance + laplace->floor));
    if (!gn_leads(design)) {
        return GAMNUM_OK;
    }
    score->value = laplace->profile.value + laplace->inverse.logdet / 2;
    estimate_noise(laplace, rounding, score);
    score->noise = separated > 0 ? INFINITY : score->noise;
    find_e_beta(laplace);
    GN_CHECK(find_moves(laplace));
    start_derivatives(laplace, score);
    add_beta_terms(laplace, score);
    return gn_penalty_logdet_subtract(&laplace->penalty_logdet, score);
}

gamnum_status gn_laplace_score(gn_laplace *laplace, gn_score *score) {
    return find_score(laplace, false, score);
}

double gn_laplace_step_term(const gn_laplace *laplace) {
    double change = 0;
    for (int64_t j = 0; j < laplace->fitter->p; j++) {
        change += laplace->logdet_gradient[j] * laplace->fitter->step.change[j];
    }
    return change / 2;
}

gamnum_status gn_laplace_working_score(gn_laplace *laplace, gn_score *score) {
    GN_CHECK(find_score(laplace, true, score));
    score->value += gn_laplace_step_term(laplace);
    return GAMNUM_OK;
}
