/* A scan sees the working model, whose weights and thetas are held. With few rows, a wiggly fit
 * moves those so far that the true score has basins which the working model lacks. So short
 * descents on the true score, the scouts, set out from the first sp and from multiples of them. */
#include "src/fit/smoothing/restarts.h"

#include <string.h>

/* Added to every log sp. A start that is not near leads many a binary response to separation,
 * though a sound minimum lies next to the balanced start. */
enum { LIKELIHOOD_STARTS = 2, PREDICTION_STARTS = 5 };
static const double likelihood_shifts[LIKELIHOOD_STARTS] = {-4, 4};
static const double prediction_shifts[PREDICTION_STARTS] = {0, -2.4, -1.2, 4, -5};
static const double lowest_near_shift = -2.4;

/* For each coefficient. With more rows, the working model is near enough to the true one. */
static const double most_rows = 100;

/* The same, where a trial costs more. A theta then trades against an sp most often. */
static const double few_rows = 10;

/* A scout stops within about this much of its basin's bottom. */
static const double scout_slope = 1e-3;

/* The thetas need only come near their best before the sp move. */
static const double theta_slope = 0.5;

/* A search that found no minimum must be this much lower to discredit one that did. */
static const double least_open_gain = 0.1;

typedef enum outcome { LOSES, WINS, UNDERCUTS } outcome;

/* The best search so far. */
typedef struct rival {
    gn_search search;
    double *beta;
    bool saturated, on_edge;
} rival;

static gamnum_status scout_from(gn_selection *work, const double *origin, double shift) {
    gn_fitter *fitter = work->fitter;
    for (int64_t j = 0; j < gn_parameter_count(fitter); j++) {
        work->first[j] = origin[j] + (j < fitter->penalties->count ? shift : 0);
    }
    work->cold = true;
    GN_CHECK(gn_take_parameters(fitter, work->first));
    if (gn_has_free_thetas(fitter)) {
        GN_CHECK(gn_search_to(work, GN_THETA_TRIAL, theta_slope));
        GN_CHECK(gn_take_parameters(fitter, work->first));
    }
    return gn_search_to(work, GN_SCOUT_TRIAL, scout_slope);
}

static bool has_minimum(const gn_selection *work) {
    return work->search.verdict == GN_SEARCH_DONE ||
           gn_search_slope(&work->search) <= gn_slope_tolerance(work->fitter);
}

/* A likelihood's score falls without limit under separation and at a pole, so only a true minimum
 * counts. A prediction error keeps its meaning there. If it is lower where a near start led, the
 * rival's is not the least, whether or not the new search can reach a minimum. */
static outcome compare(const gn_selection *work, const rival *other, double shift) {
    const gn_score *found = &work->search.at_best;
    bool keeps_meaning = work->scorer.criterion->has_many_minima;
    bool is_near = keeps_meaning && shift >= lowest_near_shift;
    double noise = keeps_meaning && isinf(found->noise) ? 0 : found->noise;
    double gain = other->search.at_best.value - found->value - noise;
    if (!has_minimum(work)) {
        return is_near && gain > least_open_gain ? UNDERCUTS : LOSES;
    }
    bool separates = keeps_meaning && work->best_is_saturated && !other->saturated;
    return (is_near || !separates) && gain > 10 * gn_slope_tolerance(work->fitter) ? WINS : LOSES;
}

static gamnum_status agree_on(const gn_selection *work, const rival *other, double shift,
                              outcome *result) {
    double code = compare(work, other, shift);
    GN_CHECK(gn_shards_broadcast(work->fitter->design, 0, &code, 1));
    *result = (outcome)code;
    return GAMNUM_OK;
}

/* A scout that ends lower goes on as a whole search. */
static gamnum_status challenge(gn_selection *work, const rival *other, const double *origin,
                               double shift, outcome *result) {
    GN_CHECK(scout_from(work, origin, shift));
    GN_CHECK(agree_on(work, other, shift, result));
    if (*result == LOSES) {
        return GAMNUM_OK;
    }
    GN_CHECK(gn_resume_at_best(work));
    GN_CHECK(gn_search_to(work, GN_TRUE_TRIAL, gn_slope_tolerance(work->fitter)));
    return agree_on(work, other, shift, result);
}

/* Keeps the better of the last search and a new one. A start where the fit fails is passed over. */
static gamnum_status restart(gn_selection *work, const double *origin, double shift) {
    if (work->fitter->fit->reml_iterations + GN_MOST_SCOUT_TRIALS >=
        work->fitter->model->max_iterations) {
        return GAMNUM_OK;
    }
    size_t bytes = (size_t)work->fitter->p * sizeof(double);
    rival other = {work->search, memcpy(work->spare_beta, work->best_beta, bytes),
                   work->best_is_saturated, work->best_is_on_edge};
    work->search = (gn_search){0};
    outcome result = LOSES;
    gamnum_status status = challenge(work, &other, origin, shift, &result);
    work->undercut = result == UNDERCUTS || (work->undercut && result == LOSES);
    if (status == GAMNUM_OK && result == WINS) {
        gn_search_close(&other.search);
        return GAMNUM_OK;
    }
    gn_search_close(&work->search);
    work->search = other.search;
    work->search.improved = false;
    work->cold = true;
    work->best_is_saturated = other.saturated;
    work->best_is_on_edge = other.on_edge;
    memcpy(work->best_beta, other.beta, bytes);
    return status == GAMNUM_NOT_CONVERGED || status == GAMNUM_NOT_FINITE ? GAMNUM_OK : status;
}

/* A caller who gives every start has chosen the basin. */
static bool chooses_a_start(const gn_fitter *fitter) {
    for (int64_t j = 0; j < fitter->penalties->count; j++) {
        if (gn_is_free(fitter, j) && fitter->model->penalties[j].sp == 0) {
            return true;
        }
    }
    return false;
}

/* A model that affords no care, or whose rows are slowed by a custom family's thetas, gets only the
 * starts that are likeliest to pay: for thetas with few rows, or into the basin that a jump left.
 */
static int count_starts(const gn_selection *work) {
    const gn_fitter *fitter = work->fitter;
    double rows = fitter->response.rows / (double)fitter->p;
    if (gn_has_costly_hessian(fitter) || gn_has_constant_weights(&fitter->data) ||
        !chooses_a_start(fitter)) {
        return 0;
    }
    bool has_slow_rows = fitter->model->custom && gn_has_free_thetas(fitter);
    bool is_cheap = gn_affords_care(fitter) && !has_slow_rows && rows <= most_rows;
    if (work->scorer.criterion->has_many_minima) {
        return is_cheap ? PREDICTION_STARTS : work->crossed_ridge;
    }
    return is_cheap || (gn_has_free_thetas(fitter) && rows <= few_rows) ? LIKELIHOOD_STARTS : 0;
}

gamnum_status gn_try_other_starts(gn_selection *work) {
    const gn_fitter *fitter = work->fitter;
    const double *shifts =
        work->scorer.criterion->has_many_minima ? prediction_shifts : likelihood_shifts;
    /* Negative weights allow several minima in beta, and warm starts never leave the first one. So
     * the last scout has the best parameters, and only its beta is new. */
    bool may_have_other_beta =
        gn_affords_care(fitter) && chooses_a_start(fitter) && gn_has_negative_weights(fitter->here);
    double count = count_starts(work);
    GN_CHECK(gn_shards_broadcast(fitter->design, 0, &count, 1));
    for (int k = 0; k < (int)count; k++) {
        GN_CHECK(restart(work, work->origin, shifts[k]));
    }
    return may_have_other_beta ? restart(work, work->search.best, 0) : GAMNUM_OK;
}
