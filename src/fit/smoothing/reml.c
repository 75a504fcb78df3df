/* Choosing the smoothing parameters and thetas by outer iteration (Wood 2011, JRSSB 73, 3-36): one
 * search (selection.h) and, where trials are cheap, descents from other starts (restarts.h).
 *
 * Where passes over X are what costs, the same search first runs on the working linear model (Gu
 * 1992, JCGS 1, 169-179). That only moves the start, but mostly so near that one trial confirms it.
 * Trials that cannot be the last are then rough: their fits stop short of convergence. */
#include "src/fit/pirls/descent.h"
#include "src/fit/pirls/pirls.h"
#include "src/fit/smoothing/restarts.h"
#include "src/fit/smoothing/start.h"

#include <inttypes.h>
#include <string.h>

/* The working model is searched when the fit has this much to gain for each row, so that its
 * weights are within about a tenth, and again when it has this much to gain in all. */
static const double far_row_gain = 0.01;
static const double near_gain = 0.2;
static const double far_slope = 0.5;

/* ---- The approach, on the working model ---- */

/* A trial there costs about p^3 flops. A row of compact terms takes about as long as 5000. */
static gamnum_status approach_pays(const gn_fitter *fitter, double *pays) {
    double p = (double)fitter->p;
    double row_flops = fitter->design->terms ? fmin(p * p, 5000) : p * p;
    *pays = gn_has_free_sp(fitter) && gn_has_costly_hessian(fitter) &&
            fitter->response.rows >= 10 * p && fitter->response.rows * row_flops >= 3 * p * p * p;
    return gn_shards_broadcast(fitter->design, 0, pays, 1);
}

static gamnum_status search_working_model(gn_selection *work, gn_trial_kind kind, double slope) {
    GN_CHECK(gn_search_to(work, kind, slope));
    return work->search.improved ? GAMNUM_OK : gn_take_parameters(work->fitter, work->first);
}

/* The first search ignores how log |H| changes with the weights, which takes passes to find. A fit
 * on the edge of its range has no working model. */
static gamnum_status approach(gn_selection *work) {
    gn_fitter *fitter = work->fitter;
    GN_CHECK(gn_descend_roughly(fitter, far_row_gain * fitter->response.rows));
    if (fitter->here->rows.barrier > 0) {
        return GAMNUM_OK;
    }
    GN_CHECK(search_working_model(work, GN_FAR_TRIAL, far_slope));
    GN_CHECK(gn_descend_roughly(fitter, near_gain));
    if (fitter->here->rows.barrier > 0) {
        return GAMNUM_OK;
    }
    GN_CHECK(gn_scorer_score(&work->scorer, GN_ROUGH_FIT));
    return search_working_model(work, GN_NEAR_TRIAL, gn_slope_tolerance(fitter) / 2);
}

/* ---- The whole ---- */

/* A search that stalled may be as near as the score's rounding or kinks allow. */
static gamnum_status check_convergence(const gn_selection *work) {
    const gn_fitter *fitter = work->fitter;
    if (work->undercut) {
        return gn_fail(fitter->design->context, GAMNUM_NOT_CONVERGED,
                       "reml: not converged after %" PRId64
                       " trials: this is a local minimum, but another start led to a lower score "
                       "and found no minimum there, as under separation",
                       fitter->fit->reml_iterations);
    }
    bool stalled = work->search.verdict == GN_SEARCH_STALLED;
    double slope = gn_search_slope(&work->search);
    GN_CHECK(gn_shards_broadcast(fitter->design, 0, &slope, 1));
    if (work->search.verdict == GN_SEARCH_DONE ||
        slope <= (stalled ? 100 : 1) * gn_slope_tolerance(fitter)) {
        return GAMNUM_OK;
    }
    return gn_fail(fitter->design->context, GAMNUM_NOT_CONVERGED,
                   "reml: not converged after %" PRId64
                   " trials: %s, though the score still has a slope of %.3g in log sp%s%s",
                   fitter->fit->reml_iterations,
                   stalled ? "no shorter step helps" : "the limit was reached", slope,
                   gn_has_free_thetas(fitter) ? " or a theta" : "",
                   fitter->here->totals[GN_SUM_SATURATED] > 0
                       ? "; it is not smooth where means are at the edge of their range"
                       : "");
}

static gamnum_status choose_first(gn_selection *work) {
    gn_fitter *fitter = work->fitter;
    const gn_penalties *penalties = fitter->penalties;
    GN_CHECK(
        gn_choose_first_sp(fitter->design->context, penalties, work->scorer.data, work->first));
    for (int64_t j = 0; j < penalties->count; j++) {
        double least = fitter->model->penalties[j].min_sp;
        work->first[j] = least > 0 && penalties->sp[j] > least ? log(penalties->sp[j] - least)
                                                               : fmax(work->first[j], log(least));
    }
    for (int64_t j = penalties->count; j < gn_parameter_count(fitter); j++) {
        work->first[j] = gn_coordinate_of(fitter, j, fitter->data.thetas[j - penalties->count]);
    }
    return GAMNUM_OK;
}

static gamnum_status prepare(gn_selection *work) {
    gn_fitter *fitter = work->fitter;
    GN_CHECK(gn_leads(fitter->design) ? choose_first(work) : GAMNUM_OK);
    memcpy(work->origin, work->first, (size_t)gn_parameter_count(fitter) * sizeof(double));
    GN_CHECK(gn_take_parameters(fitter, work->first));
    /* Only now: the weights at a wild beta would put the first sp where the score is flat. */
    GN_CHECK(gn_start_at_models_beta(fitter));
    return gn_scorer_begin(&work->scorer);
}

/* An approach that fails is forgotten, but for where it left the sp. */
static gamnum_status run(gn_selection *work) {
    gn_fitter *fitter = work->fitter;
    GN_CHECK(prepare(work));
    double pays = 0;
    GN_CHECK(approach_pays(fitter, &pays));
    gamnum_status outcome = pays != 0 ? approach(work) : GAMNUM_OK;
    work->cold = outcome == GAMNUM_NOT_CONVERGED || outcome == GAMNUM_NOT_FINITE;
    GN_CHECK(work->cold ? gn_take_parameters(work->fitter, work->first) : outcome);
    work->enough_gain =
        pays == 0 && gn_has_costly_hessian(fitter) && gn_has_free_sp(fitter) ? near_gain : 0;
    GN_CHECK(gn_search_to(work, GN_TRUE_TRIAL, gn_slope_tolerance(fitter)));
    while (work->best_is_rough) { /* only a converged fit may end the search */
        GN_CHECK(gn_take_parameters(work->fitter, work->first));
        GN_CHECK(gn_search_to(work, GN_TRUE_TRIAL, gn_slope_tolerance(fitter)));
    }
    GN_CHECK(gn_try_other_starts(work));
    gamnum_status status = gn_return_to_best(work);
    GN_CHECK(status == GAMNUM_NOT_CONVERGED ? GAMNUM_OK : status);
    GN_CHECK(gn_scorer_report(&work->scorer, false));
    return status == GAMNUM_OK ? check_convergence(work) : status;
}

static gamnum_status select_smoothing(gn_fitter *fitter) {
    gn_selection work;
    gamnum_status status = gn_selection_open(&work, fitter);
    status = status == GAMNUM_OK ? run(&work) : status;
    gn_selection_close(&work);
    return status;
}

gamnum_status gamnum_reml(gamnum_design *design, const gamnum_model *model, gamnum_fit **fit) {
    return gn_fit_call(design, model, select_smoothing, fit);
}
