/* Choosing the smoothing parameters and thetas by outer iteration (Wood 2011, JRSSB 73, 3-36): each
 * trial is a converged fit and its score (scorer.h). A scan picks the basin, and Newton's method
 * (search.h) finds its bottom. The leading shard decides, and tells the others.
 *
 * Where passes over X are what costs, the same search first runs on the working linear model (Gu
 * 1992, JCGS 1, 169-179). That only moves the start, but mostly so near that one trial confirms it.
 * Trials that cannot be the last are then rough: their fits stop short of convergence. */
#include "base/workspace.h"
#include "src/fit/pirls/descent.h"
#include "src/fit/pirls/pirls.h"
#include "src/fit/smoothing/scorer.h"
#include "src/fit/smoothing/start.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A jump must promise this much, since each costs a trial. */
static const double least_jump_gain = 0.1;
enum { MOST_LOST_JUMPS = 5 };

/* A first jump that keeps less of its promise than this chose its basin by chance. */
static const double least_promise_kept = 0.1;

/* In log sp. A shorter jump uphill mostly just follows another parameter's. */
static const double least_crossing = 2;

/* The working model is searched when the fit has this much to gain for each row, so that its
 * weights are within about a tenth, and again when it has this much to gain in all. */
static const double far_row_gain = 0.01;
static const double near_gain = 0.2;
static const double far_slope = 0.5;
enum { MOST_WORKING_TRIALS = 12 };

/* A step that promises the score this much is not the last. Where X'WX is costly, its fit may keep
 * this fraction of that to gain. */
static const double least_rough_promise = 0.01;
static const double rough_fraction = 1e-3;

/* The working model holds the thetas, so a scan cannot see a basin in which a theta trades against
 * an sp. Those arise with few rows for each coefficient. The search then starts twice more, with
 * each log sp this far either way, and the thetas move first. */
static const double restart_distance = 4;
static const double most_restart_rows = 10;

typedef enum trial_kind {
    TRUE_TRIAL,
    THETA_TRIAL, /* the same with the sp held, and no scans */
    FAR_TRIAL,   /* on the working model, with scans */
    NEAR_TRIAL   /* the same without */
} trial_kind;

typedef struct selection {
    gn_fitter *fitter;
    gn_scorer scorer;
    gn_search search;
    trial_kind kind;
    int64_t trials; /* of the current search */
    int lost_jumps;
    double enough_gain; /* for the next fit; 0 if it must converge */
    double *first;      /* the coordinates where the next search will start */
    double *origin;     /* and where the first true one did */
    double *jump, *best_beta, *rival_beta;
    bool crossed_ridge; /* the opening jump went uphill in some parameter */
    bool plain;         /* the current search opens with no scan */
    void *memory;
    bool best_is_rough;
    bool cold; /* the last fit is no start for the next */
} selection;

static bool has_free_sp(const gn_fitter *fitter) {
    return gn_count_free(fitter, 0, fitter->penalties->count) > 0;
}

/* A fit goes on from the last, whose X'WX gives its first step with no pass over X. But under a
 * link that is not canonical, a trial that lost may have strayed to another minimum in beta. */
static gamnum_status choose_beta(selection *work) {
    gn_fitter *fitter = work->fitter;
    if (work->cold) {
        return gn_start(fitter, gamnum_none());
    }
    bool strayed =
        work->trials > 1 && !work->search.improved && fitter->response.start.weights == GN_NEWTON;
    if (strayed) {
        return gn_start(fitter, gamnum_vector(work->best_beta, fitter->p));
    }
    return isfinite(fitter->here->objective) ? GAMNUM_OK : gn_start(fitter, gamnum_none());
}

static gamnum_status score_trial(selection *work) {
    gn_fitter *fitter = work->fitter;
    if (work->kind == FAR_TRIAL || work->kind == NEAR_TRIAL) {
        return gn_scorer_score(&work->scorer, GN_WORKING_FIT);
    }
    GN_CHECK(choose_beta(work));
    work->cold = true;
    work->scorer.score.value = NAN;
    GN_CHECK(gn_descend_roughly(fitter, work->enough_gain));
    GN_CHECK(
        gn_scorer_score(&work->scorer, work->enough_gain > 0 ? GN_ROUGH_FIT : GN_CONVERGED_FIT));
    work->cold = fitter->here->rows.barrier > 0; /* the barrier's path must be walked again */
    if (work->kind == THETA_TRIAL) {
        gn_scorer_hold_sp(&work->scorer);
    }
    return GAMNUM_OK;
}

/* The working model is scanned after the first trial and the last. It is only as good as its
 * weights. So a jump that lost goes on from where it landed, if that promises to win back half of
 * the loss, and near separation, where the weights change fastest, Newton's method goes first. */
static gamnum_status judge(selection *work, bool first) {
    gn_search *search = &work->search;
    const gn_score *score = &work->scorer.score;
    bool jumped = search->jumping;
    GN_CHECK(gn_search_judge(search, score));
    work->lost_jumps += jumped && !search->improved;
    bool opening = first && (work->kind == TRUE_TRIAL || work->kind == FAR_TRIAL) && !work->plain &&
                   work->fitter->here->totals[GN_SUM_SATURATED] == 0;
    double loss = score->value - search->at_best.value;
    bool closing = work->kind == TRUE_TRIAL && search->verdict != GN_SEARCH_ON;
    bool due = search->improved ? opening || closing : jumped && loss >= 0;
    if (!due || work->lost_jumps >= MOST_LOST_JUMPS || !isfinite(score->value + score->noise)) {
        return GAMNUM_OK;
    }
    for (int64_t j = 0; j < search->count; j++) {
        work->jump[j] = first ? search->trial[j] - search->last[j] : 0;
    }
    double gain = 0;
    GN_CHECK(gn_scorer_scan(&work->scorer, search->last, work->jump, &gain));
    if (gain > loss / 2 + least_jump_gain + score->noise) {
        gn_search_jump(search, work->jump, first ? least_promise_kept * gain : 0);
        for (int64_t j = 0; first && j < search->count; j++) {
            work->crossed_ridge |=
                work->jump[j] * score->gradient[j] > 0 && fabs(work->jump[j]) > least_crossing;
        }
    }
    return GAMNUM_OK;
}

/* With saturated rows, a little gain can still mean a long way in eta. */
static double next_enough_gain(const selection *work) {
    double promise = gn_search_promise(&work->search);
    bool rough = work->kind == TRUE_TRIAL && gn_has_costly_hessian(work->fitter) &&
                 work->fitter->here->totals[GN_SUM_SATURATED] == 0 && promise > least_rough_promise;
    return rough ? fmin(rough_fraction * promise, 1) : 0;
}

static gamnum_status try_next(selection *work) {
    gn_fitter *fitter = work->fitter;
    bool first = work->trials++ == 0;
    fitter->fit->reml_iterations += work->kind == TRUE_TRIAL || work->kind == THETA_TRIAL;
    GN_CHECK(first ? GAMNUM_OK : gn_take_parameters(work->fitter, work->search.trial));
    gamnum_status status = score_trial(work);
    bool overflowed = status == GAMNUM_NOT_FINITE && gn_has_free_thetas(fitter);
    if (!first && (status == GAMNUM_NOT_CONVERGED || overflowed)) {
        work->scorer.score.value = INFINITY;
    } else {
        GN_CHECK(status);
    }
    if (first && !isfinite(work->scorer.score.value)) {
        return gn_fail(fitter->design->context, GAMNUM_NOT_FINITE,
                       "reml: the score is not finite at the first smoothing parameters");
    }
    if (gn_leads(fitter->design)) {
        GN_CHECK(judge(work, first));
        gn_search_retreat(&work->search);
    }
    double outcome[] = {work->search.verdict, work->search.improved, next_enough_gain(work)};
    GN_CHECK(gn_shards_broadcast(fitter->design, 0, outcome, 3));
    work->search.verdict = (gn_search_verdict)outcome[0];
    work->search.improved = outcome[1] != 0;
    if (work->search.improved) {
        work->best_is_rough = work->enough_gain > 0;
        memcpy(work->best_beta, fitter->here->beta, (size_t)fitter->p * sizeof(double));
    }
    work->enough_gain = outcome[2];
    return GAMNUM_OK;
}

/* From `first`, which the fitter has already taken, and which is left at the best trial. */
static gamnum_status search_to(selection *work, trial_kind kind, double slope) {
    const gn_fitter *fitter = work->fitter;
    int64_t count = gn_parameter_count(fitter);
    gn_search_close(&work->search);
    GN_CHECK(gn_search_open(&work->search, fitter->design->context, count, slope));
    memcpy(work->search.trial, work->first, (size_t)count * sizeof(double));
    work->kind = kind;
    work->trials = work->lost_jumps = 0;
    int64_t most = kind == TRUE_TRIAL
                       ? gn_max(fitter->model->max_iterations - fitter->fit->reml_iterations, 1)
                       : MOST_WORKING_TRIALS;
    while (work->search.verdict == GN_SEARCH_ON && work->trials < most) {
        GN_CHECK(try_next(work));
    }
    work->enough_gain = 0;
    memcpy(work->first, work->search.best, (size_t)count * sizeof(double));
    return GAMNUM_OK;
}

static gamnum_status return_to_best(selection *work) {
    GN_CHECK(gn_take_parameters(work->fitter, work->search.best));
    return score_trial(work);
}

static double slope_tolerance(const gn_fitter *fitter) {
    return 10 * sqrt(fitter->model->tolerance);
}

/* ---- The approach, on the working model ---- */

/* A trial there costs about p^3 flops. A row of compact terms takes about as long as 5000. */
static gamnum_status approach_pays(const gn_fitter *fitter, double *pays) {
    double p = (double)fitter->p;
    double row_flops = fitter->design->terms ? fmin(p * p, 5000) : p * p;
    *pays = has_free_sp(fitter) && gn_has_costly_hessian(fitter) &&
            fitter->response.rows >= 10 * p && fitter->response.rows * row_flops >= 3 * p * p * p;
    return gn_shards_broadcast(fitter->design, 0, pays, 1);
}

static gamnum_status search_working_model(selection *work, trial_kind kind, double slope) {
    GN_CHECK(search_to(work, kind, slope));
    return work->search.improved ? GAMNUM_OK : gn_take_parameters(work->fitter, work->first);
}

/* The first search ignores how log |H| changes with the weights, which takes passes to find. A fit
 * on the edge of its range has no working model. */
static gamnum_status approach(selection *work) {
    gn_fitter *fitter = work->fitter;
    GN_CHECK(gn_descend_roughly(fitter, far_row_gain * fitter->response.rows));
    if (fitter->here->rows.barrier > 0) {
        return GAMNUM_OK;
    }
    GN_CHECK(search_working_model(work, FAR_TRIAL, far_slope));
    GN_CHECK(gn_descend_roughly(fitter, near_gain));
    if (fitter->here->rows.barrier > 0) {
        return GAMNUM_OK;
    }
    GN_CHECK(gn_scorer_score(&work->scorer, GN_ROUGH_FIT));
    return search_working_model(work, NEAR_TRIAL, slope_tolerance(fitter) / 2);
}

/* ---- Other starts ---- */

static gamnum_status search_from(selection *work, double shift) {
    gn_fitter *fitter = work->fitter;
    for (int64_t j = 0; j < gn_parameter_count(fitter); j++) {
        work->first[j] = work->origin[j] + (j < fitter->penalties->count ? shift : 0);
    }
    work->cold = true;
    GN_CHECK(gn_take_parameters(fitter, work->first));
    if (gn_has_free_thetas(fitter)) {
        GN_CHECK(search_to(work, THETA_TRIAL, far_slope));
        GN_CHECK(gn_take_parameters(fitter, work->first));
    }
    return search_to(work, TRUE_TRIAL, slope_tolerance(fitter));
}

/* Keeps the better of the last search and a new one. A score that only falls without limit, as
 * under separation, is no better. */
static gamnum_status restart(selection *work, double shift) {
    const gn_fitter *fitter = work->fitter;
    if (fitter->fit->reml_iterations + MOST_WORKING_TRIALS >= fitter->model->max_iterations) {
        return GAMNUM_OK;
    }
    size_t bytes = (size_t)fitter->p * sizeof(double);
    gn_search rival = work->search;
    bool was_cold = work->cold;
    memcpy(work->rival_beta, work->best_beta, bytes);
    work->search = (gn_search){0};
    gamnum_status status = search_from(work, shift);
    const gn_score *found = &work->search.at_best;
    double wins = status == GAMNUM_OK && work->search.verdict == GN_SEARCH_DONE &&
                  found->value + found->noise + 10 * rival.tolerance < rival.at_best.value;
    if (status == GAMNUM_OK || status == GAMNUM_NOT_CONVERGED || status == GAMNUM_NOT_FINITE) {
        status = gn_shards_broadcast(work->fitter->design, 0, &wins, 1);
    }
    gn_search_close(wins != 0 ? &rival : &work->search);
    if (wins == 0) {
        work->search = rival;
        work->search.improved = false;
        work->kind = TRUE_TRIAL;
        work->trials = 2; /* so that the next fit starts from best_beta */
        work->cold = was_cold;
        memcpy(work->best_beta, work->rival_beta, bytes);
    }
    return status;
}

/* As the weights change, a wiggly fit's prediction error can fall by more than the working model
 * expects. So Newton's method also goes down in the basin that the opening jump left. */
static gamnum_status try_other_starts(selection *work) {
    const gn_fitter *fitter = work->fitter;
    if (gn_has_costly_hessian(fitter) || gn_has_constant_weights(&fitter->data)) {
        return GAMNUM_OK;
    }
    if (gn_has_free_thetas(fitter) && has_free_sp(fitter) &&
        fitter->response.rows <= most_restart_rows * (double)fitter->p) {
        GN_CHECK(restart(work, -restart_distance));
        return restart(work, restart_distance);
    }
    double left_basin = work->crossed_ridge && work->scorer.criterion->has_many_minima &&
                        work->search.verdict == GN_SEARCH_DONE &&
                        isfinite(work->search.at_best.noise);
    GN_CHECK(gn_shards_broadcast(fitter->design, 0, &left_basin, 1));
    work->plain = true;
    return left_basin != 0 ? restart(work, 0) : GAMNUM_OK;
}

/* ---- The whole ---- */

/* A search that stalled may be as near as the score's rounding or kinks allow. */
static gamnum_status check_convergence(const selection *work) {
    const gn_fitter *fitter = work->fitter;
    bool stalled = work->search.verdict == GN_SEARCH_STALLED;
    double slope = gn_search_slope(&work->search);
    GN_CHECK(gn_shards_broadcast(fitter->design, 0, &slope, 1));
    if (work->search.verdict == GN_SEARCH_DONE ||
        slope <= (stalled ? 100 : 1) * work->search.tolerance) {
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

static gamnum_status choose_first(selection *work) {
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

static gamnum_status prepare(selection *work) {
    gn_fitter *fitter = work->fitter;
    int64_t count = gn_parameter_count(fitter);
    work->memory = GN_WORKSPACE(GN_ARRAY(work->best_beta, fitter->p), GN_ARRAY(work->first, count),
                                GN_ARRAY(work->jump, count), GN_ARRAY(work->origin, count),
                                GN_ARRAY(work->rival_beta, fitter->p));
    GN_CHECK(work->memory ? GAMNUM_OK : gn_no_memory(fitter->design->context));
    GN_CHECK(gn_scorer_open(&work->scorer, fitter));
    GN_CHECK(gn_leads(fitter->design) ? choose_first(work) : GAMNUM_OK);
    GN_CHECK(gn_take_parameters(fitter, work->first));
    /* Only now: the weights at a wild beta would put the first sp where the score is flat. */
    GN_CHECK(gn_start_at_models_beta(fitter));
    return gn_scorer_begin(&work->scorer);
}

/* An approach that fails is forgotten, but for where it left the sp. */
static gamnum_status run(selection *work) {
    gn_fitter *fitter = work->fitter;
    GN_CHECK(prepare(work));
    double pays = 0;
    GN_CHECK(approach_pays(fitter, &pays));
    gamnum_status outcome = pays != 0 ? approach(work) : GAMNUM_OK;
    work->cold = outcome == GAMNUM_NOT_CONVERGED || outcome == GAMNUM_NOT_FINITE;
    GN_CHECK(work->cold ? gn_take_parameters(work->fitter, work->first) : outcome);
    work->enough_gain =
        pays == 0 && gn_has_costly_hessian(fitter) && has_free_sp(fitter) ? near_gain : 0;
    memcpy(work->origin, work->first, (size_t)gn_parameter_count(fitter) * sizeof(double));
    GN_CHECK(search_to(work, TRUE_TRIAL, slope_tolerance(fitter)));
    while (work->best_is_rough) { /* only a converged fit may end the search */
        GN_CHECK(gn_take_parameters(work->fitter, work->first));
        GN_CHECK(search_to(work, TRUE_TRIAL, slope_tolerance(fitter)));
    }
    GN_CHECK(try_other_starts(work));
    gamnum_status status = work->search.improved ? GAMNUM_OK : return_to_best(work);
    GN_CHECK(status == GAMNUM_NOT_CONVERGED ? GAMNUM_OK : status);
    GN_CHECK(gn_scorer_report(&work->scorer, false));
    return status == GAMNUM_OK ? check_convergence(work) : status;
}

static gamnum_status select_smoothing(gn_fitter *fitter) {
    selection work = {.fitter = fitter};
    gamnum_status status = run(&work);
    gn_scorer_close(&work.scorer);
    gn_search_close(&work.search);
    free(work.memory);
    return status;
}

gamnum_status gamnum_reml(gamnum_design *design, const gamnum_model *model, gamnum_fit **fit) {
    return gn_fit_call(design, model, select_smoothing, fit);
}
