/* Choosing the smoothing parameters by outer iteration (Wood 2011, JRSSB 73, 3-36): each trial is a
 * converged fit and its score (laplace.h). A scan (scan.h) picks the basin, and Newton's method
 * (search.h) finds its bottom. The leading shard decides, and tells the others. */
#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/pirls/descent.h"
#include "src/fit/pirls/pirls.h"
#include "src/fit/smoothing/report.h"
#include "src/fit/smoothing/scan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* At the start, the data decide this fraction of a penalized coefficient. */
static const double first_data_fraction = 0.4;

/* Of a penalty's largest diagonal entry: less may be rounding. */
static const double covered_fraction = 1e-12;

/* In log sp. From far off, a start would see no slope to come back by. */
static const double furthest_start = 6;
static const double furthest_given_start = 15;

/* A jump must promise this much, since each costs a trial. */
static const double least_jump_gain = 0.1;
enum { MOST_LOST_JUMPS = 5 };

/* A first jump that keeps less of its promise than this chose its basin by chance. */
static const double least_promise_kept = 0.1;

typedef struct selection {
    gn_fitter *fitter;
    gn_laplace laplace;
    gn_search search;
    gn_score score;
    double *data, *diagonal, *total; /* diagonals: of X'WX at the start, one penalty, and all */
    double *balances, *jump;
    double *best_beta;
    int lost_jumps;
    void *memory;
    bool cold; /* the last fit is no start for the next */
} selection;

static bool is_free(const gn_fitter *fitter, int64_t penalty) {
    return !fitter->model->penalties[penalty].fixed;
}

/* The log of the multiple of `diagonal` that leaves the data first_data_fraction of a column, on
 * average over those that it really covers; 0 if there are none. */
static double balance(const selection *work, const double *diagonal) {
    int64_t p = work->fitter->p;
    double most = 0;
    for (int64_t j = 0; j < p; j++) {
        most = gn_larger(diagonal[j] / work->data[j], most);
    }
    if (!(most > 0 && isfinite(most))) {
        return 0;
    }
    double low = -5;
    double high = 40;
    while (high - low > 1e-6) {
        double middle = (low + high) / 2;
        double multiple = exp(middle);
        double excess = 0;
        for (int64_t j = 0; j < p; j++) {
            double ratio = diagonal[j] / work->data[j] / most;
            excess +=
                ratio > covered_fraction ? 1 / (1 + multiple * ratio) - first_data_fraction : 0;
        }
        *(excess > 0 ? &low : &high) = middle;
    }
    return low - log(most);
}

/* Adds a multiple of `diagonal` to the total, such that it sums to what the data do over the
 * columns that it covers, and returns the multiple's log. */
static double match_data(const selection *work) {
    int64_t p = work->fitter->p;
    double most = DBL_MIN;
    for (int64_t j = 0; j < p; j++) {
        most = gn_larger(work->diagonal[j], most);
    }
    double data = 0;
    double penalty = 0;
    for (int64_t j = 0; j < p; j++) {
        data += work->diagonal[j] > covered_fraction * most ? work->data[j] : 0;
        penalty += work->diagonal[j];
    }
    double multiple = data > 0 ? data / penalty : 1;
    for (int64_t j = 0; j < p; j++) {
        work->total[j] += multiple * work->diagonal[j];
    }
    return log(multiple);
}

static double clamp(double value, double middle, double reach) {
    return fmin(fmax(value, middle - reach), middle + reach);
}

/* Matching the data and then balancing all penalties at once starts near where mgcv does, so that
 * of several minima the same one is mostly found. Each penalty's own balance is the safeguard,
 * since that does not depend on the columns' scales. */
static void choose_start(selection *work) {
    const gn_penalties *penalties = work->fitter->penalties;
    double *start = work->search.trial;
    for (int64_t index = 0; index < penalties->count; index++) {
        memset(work->diagonal, 0, (size_t)penalties->p * sizeof(double));
        gn_add_penalty_diagonal(penalties, index, work->diagonal);
        work->balances[index] = balance(work, work->diagonal);
        start[index] = match_data(work);
    }
    double common = balance(work, work->total);
    for (int64_t index = 0; index < penalties->count; index++) {
        double given = penalties->sp[index];
        start[index] = given > 0
                           ? clamp(log(given), work->balances[index], furthest_given_start)
                           : clamp(start[index] + common, work->balances[index], furthest_start);
    }
}

static gamnum_status take_sp(selection *work, const double *log_sp) {
    gn_fitter *fitter = work->fitter;
    gn_penalties *penalties = fitter->penalties;
    for (int64_t j = 0; j < penalties->count; j++) {
        penalties->sp[j] =
            is_free(fitter, j) ? fmin(fmax(exp(log_sp[j]), DBL_MIN), DBL_MAX) : penalties->sp[j];
    }
    GN_CHECK(gn_shards_broadcast(fitter->design, 0, penalties->sp, penalties->count));
    return gn_adopt_sp(fitter);
}

/* A fit goes on from the last, whose X'WX gives its first step with no pass over X. But under a
 * link that is not canonical, a trial that lost may have strayed to another minimum in beta. */
static gamnum_status choose_beta(selection *work) {
    gn_fitter *fitter = work->fitter;
    if (work->cold) {
        return gn_start(fitter, gamnum_none());
    }
    bool strayed = fitter->fit->reml_iterations > 1 && !work->search.improved &&
                   fitter->response.start.weights == GN_NEWTON;
    return strayed ? gn_start(fitter, gamnum_vector(work->best_beta, fitter->p)) : GAMNUM_OK;
}

static gamnum_status fit_and_score(selection *work) {
    gn_fitter *fitter = work->fitter;
    int64_t count = fitter->penalties->count;
    gn_score *score = &work->score;
    GN_CHECK(choose_beta(work));
    work->cold = true;
    score->value = NAN;
    GN_CHECK(gn_descend(fitter));
    GN_CHECK(gn_laplace_score(&work->laplace, score));
    work->cold = fitter->here->rows.barrier > 0; /* the barrier's path must be walked again */
    for (int64_t i = 0; i < count * count; i++) {
        score->hessian[i] =
            is_free(fitter, i % count) && is_free(fitter, i / count) ? score->hessian[i] : 0;
    }
    for (int64_t j = 0; j < count; j++) {
        score->gradient[j] = is_free(fitter, j) ? score->gradient[j] : 0;
    }
    bool finite = gn_all_finite(gamnum_vector(score->gradient, count), GN_ALL) &&
                  gn_all_finite(gamnum_matrix(score->hessian, count, count), GN_ALL);
    score->value = finite && isfinite(score->value) ? score->value : INFINITY;
    return gn_shards_broadcast(fitter->design, 0, &score->value, 1);
}

/* The working model is scanned after the first trial and the last. It is only as good as its
 * weights. So a jump that lost goes on from where it landed, if that promises to win back half of
 * the loss, and near separation, where the weights change fastest, Newton's method goes first. */
static gamnum_status judge(selection *work, bool first) {
    gn_search *search = &work->search;
    const gn_score *score = &work->score;
    bool jumped = search->jumping;
    GN_CHECK(gn_search_judge(search, score));
    work->lost_jumps += jumped && !search->improved;
    bool opening = first && work->fitter->here->totals[GN_SUM_SATURATED] == 0;
    double loss = score->value - search->at_best.value;
    bool due = search->improved ? opening || search->verdict != GN_SEARCH_ON : jumped && loss >= 0;
    if (!due || work->lost_jumps >= MOST_LOST_JUMPS || !isfinite(score->value + score->noise)) {
        return GAMNUM_OK;
    }
    double gain = 0;
    GN_CHECK(gn_scan(&work->laplace, work->jump, &gain));
    if (gain > loss / 2 + least_jump_gain + score->noise) {
        gn_search_jump(search, work->jump, first ? least_promise_kept * gain : 0);
    }
    return GAMNUM_OK;
}

static gamnum_status try_next(selection *work) {
    gn_fitter *fitter = work->fitter;
    bool first = fitter->fit->reml_iterations++ == 0;
    GN_CHECK(first ? GAMNUM_OK : take_sp(work, work->search.trial));
    gamnum_status status = fit_and_score(work);
    if (!first && status == GAMNUM_NOT_CONVERGED) {
        work->score.value = INFINITY;
    } else {
        GN_CHECK(status);
    }
    if (first && !isfinite(work->score.value)) {
        return gn_fail(fitter->design->context, GAMNUM_NOT_FINITE,
                       "reml: the score is not finite at the first smoothing parameters");
    }
    if (gn_leads(fitter->design)) {
        GN_CHECK(judge(work, first));
        gn_search_retreat(&work->search);
    }
    double outcome[] = {work->search.verdict, work->search.improved};
    GN_CHECK(gn_shards_broadcast(fitter->design, 0, outcome, 2));
    work->search.verdict = (gn_search_verdict)outcome[0];
    work->search.improved = outcome[1] != 0;
    if (work->search.improved) {
        memcpy(work->best_beta, fitter->here->beta, (size_t)fitter->p * sizeof(double));
    }
    return GAMNUM_OK;
}

static gamnum_status return_to_best(selection *work) {
    GN_CHECK(take_sp(work, work->search.best));
    return fit_and_score(work);
}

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
                   " trials: %s, though the score still has a slope of %.3g in log sp%s",
                   fitter->fit->reml_iterations,
                   stalled ? "no shorter step helps" : "the limit was reached", slope,
                   fitter->here->totals[GN_SUM_SATURATED] > 0
                       ? "; it is not smooth where means are at the edge of their range"
                       : "");
}

static gamnum_status prepare(selection *work) {
    gn_fitter *fitter = work->fitter;
    int64_t count = fitter->penalties->count;
    int64_t p = fitter->p;
    gn_score *score = &work->score;
    work->memory =
        GN_WORKSPACE(GN_ARRAY(work->data, p), GN_ARRAY(work->diagonal, p), GN_ARRAY(work->total, p),
                     GN_ARRAY(work->balances, count), GN_ARRAY(work->jump, count),
                     GN_ARRAY(work->best_beta, p), GN_ARRAY(score->penalty_term, count),
                     GN_ARRAY(score->gradient, count), GN_ARRAY_2D(score->hessian, count, count));
    GN_CHECK(gn_search_open(&work->search, fitter->design->context, count,
                            10 * sqrt(fitter->model->tolerance)));
    if (!work->memory) {
        return gn_no_memory(fitter->design->context);
    }
    GN_CHECK(gn_solver_gram_diagonal(fitter->solver, fitter->here, work->data));
    if (gn_leads(fitter->design)) {
        choose_start(work);
    }
    GN_CHECK(take_sp(work, work->search.trial));
    /* Only now: the weights at a wild beta would put the first sp where the score is flat. */
    GN_CHECK(gn_present(fitter->model->start) ? gn_start(fitter, fitter->model->start) : GAMNUM_OK);
    return gn_laplace_open(&work->laplace, fitter, work->data);
}

static gamnum_status run(selection *work) {
    gn_fitter *fitter = work->fitter;
    gamnum_fit *fit = fitter->fit;
    GN_CHECK(prepare(work));
    while (work->search.verdict == GN_SEARCH_ON &&
           fit->reml_iterations < fitter->model->max_iterations) {
        GN_CHECK(try_next(work));
    }
    gamnum_status status = work->search.improved ? GAMNUM_OK : return_to_best(work);
    GN_CHECK(status == GAMNUM_NOT_CONVERGED ? GAMNUM_OK : status);
    GN_CHECK(gn_report_reml(&work->laplace, &work->score));
    return status == GAMNUM_OK ? check_convergence(work) : status;
}

static gamnum_status select_smoothing(gn_fitter *fitter) {
    selection work = {.fitter = fitter};
    gamnum_status status = run(&work);
    gn_laplace_close(&work.laplace);
    gn_search_close(&work.search);
    free(work.memory);
    return status;
}

gamnum_status gamnum_reml(gamnum_design *design, const gamnum_model *model, gamnum_fit **fit) {
    return gn_fit_call(design, model, select_smoothing, fit);
}
