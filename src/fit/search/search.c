/* Newton's method in a trust region (Nocedal and Wright 2006, Numerical Optimization, sections 3.4
 * and 4.1). With g the gradient, and the Hessian scaled to a unit diagonal and written U D U',
 *
 *   step = -U |D|^-1 U' g,
 *
 * cut so that no parameter moves further than the radius. That doubles after a step that lowers the
 * score, and falls to a third of one that does not. */
#include "src/fit/search/search.h"

#include "base/workspace.h"
#include "cpu/blas/lapack.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double widest_radius = 5;
static const double least_radius = 1e-6;

/* A score with no reliable value may have kinks. A step this short places one well enough. */
static const double kink_width = 0.2;

/* In a value that keeps its meaning there. */
static const double edge_noise = 1e-3;

/* The search could circle round kinks for ever. So after this many trials the radius shrinks at
 * each step, unless the slope was nearly as steep at its end as at its start. */
enum { BLIND_TRIALS = 15 };
static const double least_blind_radius = 1e-3;

/* The score may lead from each of two poles to the other, with no minimum between. */
enum { MOST_POLES = 4 };

/* In log sp: enough to flatten a curve, and with it any direction of negative curvature. */
static const double retreat_length = 8;

/* A penalty's term below this no longer holds its coefficients back. */
static const double vanished_term = 1e-6;

/* Of the Hessian scaled to a unit diagonal. */
static const double least_eigenvalue = 1e-6;

/* A term whose gradient is below this has about twice as many degrees of freedom left to lose. */
static const double tail_gradient = 0.1;

/* A slope this steep mostly belongs to a penalty of large rank. */
static const double steep_gradient = 100;
static const double longest_steep_step = 2;

gamnum_status gn_search_open(gn_search *search, gamnum_context *context, int64_t count,
                             double tolerance) {
    *search = (gn_search){.context = context,
                          .count = count,
                          .tolerance = tolerance,
                          .at_best.value = INFINITY,
                          .radius = widest_radius};
    gn_score *best = &search->at_best;
    search->memory = GN_WORKSPACE(
        GN_ARRAY(search->trial, count), GN_ARRAY(search->best, count),
        GN_ARRAY(search->last, count), GN_ARRAY(search->pinned, count),
        GN_ARRAY(search->step, count), GN_ARRAY(search->scale, count),
        GN_ARRAY(search->values, count), GN_ARRAY(search->misfit, count),
        GN_ARRAY(best->penalty_term, count), GN_ARRAY(best->gradient, count),
        GN_ARRAY_2D(best->hessian, count, count), GN_ARRAY_2D(search->vectors, count, count),
        GN_ARRAY_2D(search->correction, count, count));
    return search->memory ? GAMNUM_OK : gn_no_memory(context);
}

void gn_search_close(gn_search *search) { free(search->memory); }

static double largest(const double *values, int64_t count) {
    double most = 0;
    for (int64_t j = 0; j < count; j++) {
        most = gn_larger(fabs(values[j]), most);
    }
    return most;
}

/* A penalty's term is |e|^2 / 2, where rounding moves e by about row_noise, and the scale by up to
 * the square of that. */
static double slope_noise(const gn_search *search, int64_t j) {
    const gn_score *best = &search->at_best;
    double term = best->penalty_term[j];
    return best->gradient_noise + best->row_noise * (sqrt(2 * term) + best->row_noise * term);
}

double gn_search_slope(const gn_search *search) {
    double most = 0;
    for (int64_t j = 0; j < search->count; j++) {
        double slope = fabs(search->at_best.gradient[j]) - 10 * slope_noise(search, j);
        most = search->pinned[j] ? most : gn_larger(slope, most);
    }
    return most;
}

double gn_search_promise(const gn_search *search) {
    double promise = 0;
    for (int64_t j = 0; j < search->count; j++) {
        promise -= search->at_best.gradient[j] * (search->trial[j] - search->best[j]) / 2;
    }
    return promise;
}

static double curvature(const gn_search *search, int64_t j) {
    return search->at_best.hessian[j + j * search->count];
}

/* Toward either end of its range, a parameter's effect on the score dies off exponentially. */
static bool is_on_tail(const gn_search *search, int64_t j) {
    double slope = fabs(search->at_best.gradient[j]);
    return slope < tail_gradient && fabs(fabs(curvature(search, j)) - slope) < 0.25 * slope;
}

/* On a concave tail the gradient is small too, but the minimum lies back inside. */
static bool is_settled(const gn_search *search, int64_t j) {
    double slope = fabs(search->at_best.gradient[j]);
    double noise = slope_noise(search, j);
    bool overshot = curvature(search, j) < 0 && is_on_tail(search, j) && slope > 10 * noise;
    return search->pinned[j] || (slope <= search->tolerance + noise && !overshot);
}

/* One that has run far enough would only spoil the fit's conditioning by going on. */
static bool stays(const gn_search *search, int64_t j) {
    return search->pinned[j] ||
           (is_settled(search, j) && fabs(curvature(search, j)) <= 2 * search->tolerance);
}

/* Scales the Hessian to a unit diagonal, after raising that until no lone step passes the radius.
 */
static void scale_hessian(gn_search *search) {
    int64_t count = search->count;
    for (int64_t j = 0; j < count; j++) {
        double least = fabs(search->at_best.gradient[j]) / search->radius;
        search->scale[j] = stays(search, j) ? 0 : 1 / sqrt(fmax(fabs(curvature(search, j)), least));
    }
    for (int64_t k = 0; k < count; k++) {
        for (int64_t j = 0; j < count; j++) {
            double entry = search->at_best.hessian[j + k * count];
            double scales = search->scale[j] * search->scale[k];
            search->vectors[j + k * count] = (j == k ? copysign(1, entry) : scales * entry) +
                                             (scales > 0 ? search->correction[j + k * count] : 0);
        }
    }
}

/* Newton's step with each eigenvalue made positive. */
static gamnum_status newton_step(gn_search *search) {
    int64_t count = search->count;
    const double *gradient = search->at_best.gradient;
    scale_hessian(search);
    int info = gn_syevd(gamnum_matrix(search->vectors, count, count),
                        gamnum_vector(search->values, count), true);
    memset(search->step, 0, (size_t)count * sizeof *search->step);
    for (int64_t k = 0; k < count; k++) {
        const double *vector = search->vectors + k * count;
        double along = 0;
        for (int64_t j = 0; j < count; j++) {
            along -= vector[j] * search->scale[j] * gradient[j];
        }
        along /= fmax(fabs(search->values[k]), least_eigenvalue);
        for (int64_t j = 0; j < count; j++) {
            search->step[j] += search->scale[j] * vector[j] * along;
        }
    }
    return gn_lapack_status(search->context, info);
}

/* Newton's step along an exponential is always 1, however far there is to go. Where the penalty's
 * own term is that exponential, Fellner and Schall's update knows the distance. */
static void lengthen_tail_steps(gn_search *search) {
    for (int64_t j = 0; j < search->count; j++) {
        double gradient = search->at_best.gradient[j];
        double downhill = -copysign(1, gradient);
        if (is_on_tail(search, j) && fabs(search->step[j] - downhill) < 0.4) {
            double ratio = curvature(search, j) > 0 ? fabs(gradient) / (0.7 * search->tolerance)
                                                    : tail_gradient / fabs(gradient);
            search->step[j] = downhill * fmin(fmax(log(ratio), 0.5), search->radius);
        } else if (gradient > 1 && search->step[j] < 0 && !search->pinned[j]) {
            double ratio =
                fmax(1 - gradient / search->at_best.penalty_term[j], exp(-search->radius));
            search->step[j] = fmin(search->step[j], log(ratio));
        }
    }
}

/* A penalty of large rank has a narrow valley between two nearly straight slopes, and Newton's step
 * from one would land on the other. Fellner and Schall's update does not overshoot. */
static void shorten_steep_steps(gn_search *search) {
    for (int64_t j = 0; j < search->count; j++) {
        double gradient = search->at_best.gradient[j];
        double ratio = 1 - gradient / search->at_best.penalty_term[j];
        if (fabs(gradient) > steep_gradient && ratio > 0) {
            double most = fmax(fabs(log(ratio)), longest_steep_step);
            search->step[j] = fmin(fmax(search->step[j], -most), most);
        }
    }
}

static void set_trial(gn_search *search) {
    double cut = fmin(1, search->radius / largest(search->step, search->count));
    for (int64_t j = 0; j < search->count; j++) {
        search->step[j] *= cut;
        search->trial[j] = search->best[j] + search->step[j];
    }
}

static double slope_along_step(const gn_search *search, const gn_score *score) {
    double slope = 0;
    for (int64_t j = 0; j < search->count; j++) {
        slope += search->step[j] * score->gradient[j];
    }
    return slope;
}

/* A change that is lost in the noise is taken from the slopes at the step's two ends. */
static bool improves(const gn_search *search, const gn_score *score) {
    const gn_score *best = &search->at_best;
    double change = score->value - best->value;
    double noise = score->noise + best->noise;
    if (isfinite(change) &&
        fabs(change) <= (isinf(noise) && score->keeps_meaning ? edge_noise : noise)) {
        change = (slope_along_step(search, score) + slope_along_step(search, best)) / 2;
    }
    return change < 0;
}

/* The Hessian lacks terms that would each cost a pass over X. They are learnt from how the gradient
 * changed along a short step, by Powell's symmetric update. */
static void learn_correction(gn_search *search, const gn_score *score) {
    int64_t count = search->count;
    const gn_score *best = &search->at_best;
    double *scaled = search->values;
    double length = 0;
    for (int64_t j = 0; j < count; j++) {
        scaled[j] = search->scale[j] > 0 ? search->step[j] / search->scale[j] : 0;
        length += scaled[j] * scaled[j];
    }
    if (!isfinite(score->value) || length == 0 || largest(search->step, count) > 1) {
        return;
    }
    double along = 0;
    for (int64_t j = 0; j < count; j++) {
        double misfit = search->scale[j] * (score->gradient[j] - best->gradient[j]);
        for (int64_t k = 0; k < count; k++) {
            int64_t at = j + k * count;
            double mean = (score->hessian[at] + best->hessian[at]) / 2;
            misfit -=
                search->scale[j] * mean * search->step[k] + search->correction[at] * scaled[k];
        }
        search->misfit[j] = search->scale[j] > 0 ? misfit / length : 0;
        along += search->misfit[j] * scaled[j] / length;
    }
    for (int64_t k = 0; k < count; k++) {
        for (int64_t j = 0; j < count; j++) {
            search->correction[j + k * count] +=
                search->misfit[j] * scaled[k] + scaled[j] * (search->misfit[k] - along * scaled[k]);
        }
    }
}

/* Where a row reaches the edge of its range, the gradient jumps. A slope that changes its sign over
 * a short step, by far more than the curvature explains, has its minimum there. */
static bool pin_kinks(gn_search *search, const gn_score *score) {
    int64_t count = search->count;
    const gn_score *best = &search->at_best;
    if (!isfinite(score->value) || isfinite(score->noise + best->noise) ||
        largest(search->step, count) > kink_width) {
        return false;
    }
    bool found = false;
    for (int64_t j = 0; j < count; j++) {
        double explained = 0;
        for (int64_t k = 0; k < count; k++) {
            explained += fabs(best->hessian[j + k * count] * search->step[k]);
        }
        if (!search->pinned[j] && score->gradient[j] * best->gradient[j] < 0 &&
            fabs(score->gradient[j] - best->gradient[j]) > 3 * explained + search->tolerance) {
            search->pinned[j] = found = true;
        }
    }
    return found;
}

/* Where a row leaves the edge of its range, edf jumps. A search that has closed in on such a cliff
 * from below stays there. */
static bool pin_at_cliff(gn_search *search, const gn_score *score) {
    bool at_cliff = score->keeps_meaning && isinf(score->noise + search->at_best.noise) &&
                    score->value > search->at_best.value + edge_noise &&
                    largest(search->step, search->count) <= kink_width / 10;
    for (int64_t j = 0; j < search->count; j++) {
        search->pinned[j] |=
            at_cliff && fabs(search->step[j]) >= largest(search->step, search->count);
    }
    return at_cliff;
}

/* Where a curve separates the rows, their weights vanish with its sp, and the score falls without
 * limit. Going on would only scale the curve up. */
static void pin_separating(gn_search *search) {
    const gn_score *best = &search->at_best;
    for (int64_t j = 0; j < search->count; j++) {
        search->pinned[j] |= isinf(best->noise) && best->penalty_term[j] < vanished_term &&
                             best->gradient[j] > tail_gradient;
    }
}

/* Where the fit's minimum in beta vanishes, H turns singular and the score falls without limit.
 * Just past that pole the fit is in another minimum. So a short step down a steep slope ends
 * higher and far flatter, which one that merely overshot would not. */
static bool crossed_pole(const gn_search *search, const gn_score *score) {
    return !search->improved && isfinite(score->value + score->noise + search->at_best.noise) &&
           largest(search->step, search->count) <= kink_width &&
           gn_search_slope(search) > fmax(1, 5 * largest(score->gradient, search->count));
}

static void accept(gn_search *search, const gn_score *score) {
    size_t bytes = (size_t)search->count * sizeof(double);
    gn_score *best = &search->at_best;
    best->value = score->value;
    best->noise = score->noise;
    best->gradient_noise = score->gradient_noise;
    best->row_noise = score->row_noise;
    memcpy(best->penalty_term, score->penalty_term, bytes);
    memcpy(best->gradient, score->gradient, bytes);
    memcpy(best->hessian, score->hessian, bytes * (size_t)search->count);
    memcpy(search->best, search->trial, bytes);
    pin_separating(search);
}

static gn_search_verdict verdict_at_best(const gn_search *search) {
    bool settled = true;
    for (int64_t j = 0; j < search->count; j++) {
        settled &= is_settled(search, j);
    }
    return settled ? GN_SEARCH_DONE : GN_SEARCH_ON;
}

/* What was learnt of the score does not hold in another basin, or from across a kink or pole. */
static void start_afresh(gn_search *search) {
    search->radius = widest_radius;
    search->blind_trials = 0;
    memset(search->correction, 0, (size_t)(search->count * search->count) * sizeof(double));
}

static gn_search_verdict judge_jump(gn_search *search, const gn_score *score) {
    search->jumping = false;
    search->improved =
        score->value < search->at_best.value - search->jump_margin && isfinite(score->noise);
    if (!search->improved) {
        return search->before_jump;
    }
    start_afresh(search);
    memset(search->pinned, 0, (size_t)search->count * sizeof *search->pinned);
    accept(search, score);
    return verdict_at_best(search);
}

static gn_search_verdict judge_step(gn_search *search, const gn_score *score) {
    search->blind_trials += isinf(score->noise);
    bool circling = search->blind_trials > BLIND_TRIALS;
    bool fell_short =
        slope_along_step(search, score) < 0.8 * slope_along_step(search, &search->at_best);
    learn_correction(search, score);
    search->improved = improves(search, score);
    bool at_kink = pin_kinks(search, score) || pin_at_cliff(search, score);
    bool past_pole = search->poles_crossed < MOST_POLES && crossed_pole(search, score);
    search->poles_crossed += past_pole;
    search->retreats_due = past_pole && search->poles_crossed == 1 ? search->count : 0;
    search->improved |= past_pole;
    if (search->improved) {
        accept(search, score);
    }
    if (at_kink || past_pole) {
        start_afresh(search);
        return verdict_at_best(search);
    }
    if (!search->improved) {
        search->radius = largest(search->step, search->count) / 3;
    } else if (verdict_at_best(search) == GN_SEARCH_DONE) {
        return GN_SEARCH_DONE;
    } else {
        search->radius = circling && !fell_short ? 0.8 * search->radius
                                                 : fmin(2 * search->radius, widest_radius);
    }
    bool stalled = search->radius < (circling ? least_blind_radius : least_radius);
    return stalled ? GN_SEARCH_STALLED : GN_SEARCH_ON;
}

void gn_search_jump(gn_search *search, const double *step, double margin) {
    search->jumping = true;
    search->jump_margin = margin;
    search->before_jump = search->verdict;
    search->verdict = GN_SEARCH_ON;
    for (int64_t j = 0; j < search->count; j++) {
        search->trial[j] = search->last[j] + step[j];
    }
}

void gn_search_retreat(gn_search *search) {
    while (search->retreats_due > 0 && !search->jumping) {
        int64_t raised = --search->retreats_due;
        if (!stays(search, raised)) {
            for (int64_t j = 0; j < search->count; j++) {
                search->step[j] = search->best[j] - search->last[j];
            }
            search->step[raised] += retreat_length;
            gn_search_jump(search, search->step, 0);
        }
    }
}

static gamnum_status choose_trial(gn_search *search) {
    if (search->verdict == GN_SEARCH_ON) {
        GN_CHECK(newton_step(search));
        lengthen_tail_steps(search);
        shorten_steep_steps(search);
        set_trial(search);
    }
    return GAMNUM_OK;
}

gamnum_status gn_search_judge(gn_search *search, const gn_score *score) {
    memcpy(search->last, search->trial, (size_t)search->count * sizeof(double));
    search->verdict = search->jumping ? judge_jump(search, score) : judge_step(search, score);
    return choose_trial(search);
}

gamnum_status gn_search_tighten(gn_search *search, double tolerance) {
    search->tolerance = tolerance;
    search->verdict = verdict_at_best(search);
    return choose_trial(search);
}
