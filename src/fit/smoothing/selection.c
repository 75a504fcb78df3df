#include "src/fit/smoothing/selection.h"

#include "base/workspace.h"
#include "src/fit/pirls/descent.h"

#include <stdlib.h>
#include <string.h>

/* A jump must promise this much, since each costs a trial. */
static const double least_jump_gain = 0.1;
enum { MOST_LOST_JUMPS = 5 };

/* A thorough search pauses at the first slope for its last scan, which cannot reach back from far
 * out on a tail. A dip that is 1e-3 deep can hold a tenth of a degree of freedom, so it looks for
 * such dips too. It ends at the second slope, since at the usual one a parameter with little
 * curvature can leave edf 1e-3 off. */
static const double pausing_slope = 1e-3;
static const double finishing_slope = 1e-6;
static const double least_thorough_gain = 3e-4;

/* A first jump that keeps less of its promise than this chose its basin by chance. */
static const double least_promise_kept = 0.1;

/* In log sp. A shorter jump uphill mostly just follows another parameter's. */
static const double least_crossing = 2;

enum { MOST_WORKING_TRIALS = 12 };

/* A step that promises the score this much is not the last. Where X'WX is costly, its fit may keep
 * this fraction of that to gain. */
static const double least_rough_promise = 0.01;
static const double rough_fraction = 1e-3;

gamnum_status gn_selection_open(gn_selection *work, gn_fitter *fitter) {
    int64_t count = gn_parameter_count(fitter);
    *work = (gn_selection){.fitter = fitter};
    work->memory = GN_WORKSPACE(GN_ARRAY(work->best_beta, fitter->p), GN_ARRAY(work->first, count),
                                GN_ARRAY(work->jump, count), GN_ARRAY(work->origin, count),
                                GN_ARRAY(work->spare_beta, fitter->p));
    return work->memory ? gn_scorer_open(&work->scorer, fitter)
                        : gn_no_memory(fitter->design->context);
}

void gn_selection_close(gn_selection *work) {
    gn_scorer_close(&work->scorer);
    gn_search_close(&work->search);
    free(work->memory);
}

/* Under a link that is not canonical, a trial that lost may be at another minimum in beta. */
static bool may_stray(const gn_fitter *fitter) {
    return fitter->response.start.weights == GN_NEWTON;
}

/* A fit goes on from the last, whose X'WX gives its first step with no pass over X. */
static gamnum_status choose_beta(gn_selection *work) {
    gn_fitter *fitter = work->fitter;
    if (work->cold) {
        return gn_start(fitter, gamnum_none());
    }
    if (work->trials > 1 && !work->search.improved && may_stray(fitter)) {
        return gn_start(fitter, gamnum_vector(work->best_beta, fitter->p));
    }
    return isfinite(fitter->here->objective) ? GAMNUM_OK : gn_start(fitter, gamnum_none());
}

static bool is_on_working_model(const gn_selection *work) {
    return work->kind == GN_FAR_TRIAL || work->kind == GN_NEAR_TRIAL;
}

static gamnum_status score_trial(gn_selection *work) {
    gn_fitter *fitter = work->fitter;
    if (is_on_working_model(work)) {
        return gn_scorer_score(&work->scorer, GN_WORKING_FIT);
    }
    GN_CHECK(choose_beta(work));
    work->cold = true;
    work->scorer.score.value = NAN;
    GN_CHECK(gn_descend_roughly(fitter, work->enough_gain));
    GN_CHECK(
        gn_scorer_score(&work->scorer, work->enough_gain > 0 ? GN_ROUGH_FIT : GN_CONVERGED_FIT));
    work->cold = fitter->here->rows.barrier > 0; /* the barrier's path must be walked again */
    if (work->kind == GN_THETA_TRIAL) {
        gn_scorer_hold_sp(&work->scorer);
    }
    return GAMNUM_OK;
}

/* Under separation a slight slope can lead on without end. */
static bool is_thorough(const gn_selection *work) {
    return work->kind == GN_TRUE_TRIAL && gn_affords_care(work->fitter) &&
           work->fitter->here->totals[GN_SUM_SATURATED] == 0 && isfinite(work->scorer.score.noise);
}

static double ending_slope(const gn_selection *work) {
    double usual = gn_slope_tolerance(work->fitter);
    if (!is_thorough(work)) {
        return usual;
    }
    return work->finishing ? fmin(finishing_slope, usual) : pausing_slope;
}

/* The working model is scanned after the first trial and the last. It is only as good as its
 * weights. So a jump that lost goes on from where it landed, if that promises to win back half of
 * the loss, and near separation, where the weights change fastest, Newton's method goes first. */
static gamnum_status judge(gn_selection *work, bool first) {
    gn_search *search = &work->search;
    const gn_score *score = &work->scorer.score;
    bool jumped = search->jumping;
    if (work->kind == GN_TRUE_TRIAL) {
        search->tolerance = ending_slope(work);
    }
    GN_CHECK(gn_search_judge(search, score));
    work->may_finish = search->improved ? is_thorough(work) : work->may_finish;
    work->lost_jumps += jumped && !search->improved;
    bool opening = first && (work->kind == GN_TRUE_TRIAL || work->kind == GN_FAR_TRIAL) &&
                   work->fitter->here->totals[GN_SUM_SATURATED] == 0;
    double loss = score->value - search->at_best.value;
    bool closing = work->kind == GN_TRUE_TRIAL && search->verdict != GN_SEARCH_ON;
    bool due = search->improved ? opening || closing : jumped && loss >= 0;
    if (!due || work->finishing || work->lost_jumps >= MOST_LOST_JUMPS ||
        !isfinite(score->value + score->noise)) {
        return GAMNUM_OK;
    }
    for (int64_t j = 0; j < search->count; j++) {
        work->jump[j] = first ? search->trial[j] - search->last[j] : 0;
    }
    double gain = 0;
    double least_gain =
        closing && search->improved && work->may_finish ? least_thorough_gain : least_jump_gain;
    GN_CHECK(gn_scorer_scan(&work->scorer, search->last, least_gain / 5, work->jump, &gain));
    if (gain > loss / 2 + least_gain + score->noise) {
        gn_search_jump(search, work->jump, first ? least_promise_kept * gain : 0);
        for (int64_t j = 0; first && j < search->count; j++) {
            work->crossed_ridge |=
                work->jump[j] * score->gradient[j] > 0 && fabs(work->jump[j]) > least_crossing;
        }
    }
    return GAMNUM_OK;
}

static gamnum_status finish_after_pause(gn_selection *work) {
    if (work->kind != GN_TRUE_TRIAL || work->search.verdict != GN_SEARCH_DONE ||
        !work->may_finish || work->finishing) {
        return GAMNUM_OK;
    }
    work->finishing = true;
    return gn_search_tighten(&work->search,
                             fmin(finishing_slope, gn_slope_tolerance(work->fitter)));
}

/* With saturated rows, a little gain can still mean a long way in eta. */
static double next_enough_gain(const gn_selection *work) {
    double promise = gn_search_promise(&work->search);
    bool rough = work->kind == GN_TRUE_TRIAL && gn_has_costly_hessian(work->fitter) &&
                 work->fitter->here->totals[GN_SUM_SATURATED] == 0 && promise > least_rough_promise;
    return rough ? fmin(rough_fraction * promise, 1) : 0;
}

static gamnum_status try_next(gn_selection *work) {
    gn_fitter *fitter = work->fitter;
    bool first = work->trials++ == 0;
    fitter->fit->reml_iterations += !is_on_working_model(work);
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
        GN_CHECK(finish_after_pause(work));
    }
    double outcome[] = {work->search.verdict, work->search.improved, next_enough_gain(work)};
    GN_CHECK(gn_shards_broadcast(fitter->design, 0, outcome, 3));
    work->search.verdict = (gn_search_verdict)outcome[0];
    work->search.improved = outcome[1] != 0;
    if (work->search.improved) {
        work->best_is_rough = work->enough_gain > 0;
        work->best_is_saturated = fitter->here->totals[GN_SUM_SATURATED] > 0;
        work->best_is_on_edge = fitter->here->rows.barrier > 0;
        memcpy(work->best_beta, fitter->here->beta, (size_t)fitter->p * sizeof(double));
    }
    work->enough_gain = outcome[2];
    return GAMNUM_OK;
}

static int64_t most_trials(const gn_selection *work) {
    const gn_fitter *fitter = work->fitter;
    int64_t left = gn_max(fitter->model->max_iterations - fitter->fit->reml_iterations, 1);
    switch (work->kind) {
    case GN_TRUE_TRIAL: return left;
    case GN_SCOUT_TRIAL: return gn_min(GN_MOST_SCOUT_TRIALS, left);
    default: return MOST_WORKING_TRIALS;
    }
}

gamnum_status gn_search_to(gn_selection *work, gn_trial_kind kind, double slope) {
    const gn_fitter *fitter = work->fitter;
    int64_t count = gn_parameter_count(fitter);
    gn_search_close(&work->search);
    GN_CHECK(gn_search_open(&work->search, fitter->design->context, count, slope));
    memcpy(work->search.trial, work->first, (size_t)count * sizeof(double));
    work->kind = kind;
    work->trials = work->lost_jumps = 0;
    work->finishing = false;
    int64_t most = most_trials(work);
    while (work->search.verdict == GN_SEARCH_ON && work->trials < most) {
        GN_CHECK(try_next(work));
    }
    work->enough_gain = 0;
    memcpy(work->first, work->search.best, (size_t)count * sizeof(double));
    return GAMNUM_OK;
}

gamnum_status gn_resume_at_best(gn_selection *work) {
    gn_fitter *fitter = work->fitter;
    GN_CHECK(gn_take_parameters(fitter, work->search.best));
    bool strayed = work->cold || (!work->search.improved && may_stray(fitter));
    work->trials = 0;
    work->cold = work->best_is_on_edge; /* the barrier's path must be walked again */
    return work->cold || !strayed ? GAMNUM_OK
                                  : gn_start(fitter, gamnum_vector(work->best_beta, fitter->p));
}

gamnum_status gn_return_to_best(gn_selection *work) {
    if (work->search.improved) {
        return GAMNUM_OK;
    }
    work->kind = GN_TRUE_TRIAL;
    GN_CHECK(gn_resume_at_best(work));
    return score_trial(work);
}
