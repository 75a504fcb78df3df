/* The iteration: where to start, how far to go along each step, and when to stop. */
#include "src/fit/pirls/fitter.h"

#include <inttypes.h>

/* An optimum on the edge of the link's range is approached along a barrier's path. The margin
 * starts at a share of the response's size, and falls by a factor at each stage. */
static const double first_margin = 0.3;
static const double margin_factor = 0.15;
static const double last_margin = 1e-12;

/* Ordinary fits are over by this iteration, and never pay for trying a longer step. */
enum { FIRST_STRETCH = 8 };

/* A warm start that is still far off after this many iterations is given up. */
enum { WARM_PATIENCE = 20 };

typedef struct descent {
    gn_fitter *fitter;
    gn_convergence convergence;
    int64_t iterations;
    bool warm; /* the start from the data is still there to fall back on */
} descent;

typedef enum search_end { MOVED, MOVED_LITTLE, CHANGED_METHOD, STALLED } search_end;

static void forget_pace(descent *walk) { walk->convergence.gain = INFINITY; }

/* From the data, if beta is absent or out of range. */
static gamnum_status start_at(descent *walk, gamnum_view beta, double barrier) {
    gn_fitter *fitter = walk->fitter;
    gn_point *start = fitter->next;
    walk->warm = gn_present(beta);
    forget_pace(walk);
    start->rows = fitter->response.start;
    start->rows.barrier = barrier;
    start->rows.start_fraction = walk->warm ? 0 : 1;
    start->rows.fisher_fraction = start->rows.start_fraction;
    for (int64_t j = 0; j < fitter->p; j++) {
        start->beta[j] = walk->warm ? gn_element(beta, j, 0) : 0;
        fitter->dropped[j] = 0;
    }
    fitter->why_qr = NULL;
    fitter->gram_has_root = fitter->penalties->rows > 0;
    fitter->has_stack = fitter->rank_known = false;
    GN_CHECK(gn_evaluate(fitter, start, GN_WITH_GRAM));
    gn_move(fitter, GN_WITH_GRAM);
    if (isfinite(start->objective)) {
        return GAMNUM_OK;
    }
    return walk->warm ? start_at(walk, gamnum_none(), barrier)
                      : gn_fail(fitter->design->context, GAMNUM_NOT_FINITE,
                                "pirls: y, the weights or X are so large or small that the first "
                                "pass overflows");
}

static gamnum_status try_length(gn_fitter *fitter, double length, bool last, unsigned extras) {
    const gn_point *here = fitter->here;
    gn_point *next = fitter->next;
    for (int64_t j = 0; j < fitter->p; j++) {
        next->beta[j] = here->beta[j] + length * fitter->step[j];
    }
    next->rows = here->rows;
    next->rows.start_fraction *= fmax(1 - length, 0);
    next->rows.fisher_fraction = next->rows.start_fraction > 0;
    next->rows.weights = last && !fitter->selects ? GN_FISHER : here->rows.weights;
    return gn_evaluate(fitter, next, extras);
}

/* The barrier's curvature grows as the margin falls, and the rounding in the gain with it. */
static bool margin_can_fall(const descent *walk) {
    const gn_response *response = &walk->fitter->response;
    const gn_row_model *rows = &walk->fitter->here->rows;
    double size = fmin(response->edge_scale, rows->theta > 0 ? fmin(rows->theta, 1) : 1);
    double next = rows->barrier * margin_factor;
    return rows->barrier > last_margin * size &&
           walk->convergence.floor / margin_factor < 0.01 * next * response->mean_weight;
}

/* The old stage's Hessian is kept: its step lands on the new stage's path. */
static gamnum_status narrow_margin(descent *walk) {
    gn_fitter *fitter = walk->fitter;
    fitter->here->rows.barrier *= margin_factor;
    forget_pace(walk);
    return gn_evaluate(fitter, fitter->here, 0);
}

/* Where one exponential dominates the deviance, or caution has raised the curvature, a step moves
 * eta by only about 1. Separation looks like the first, but has too little left to gain. */
static gamnum_status stretch(descent *walk, bool cautious) {
    gn_fitter *fitter = walk->fitter;
    const gn_convergence *convergence = &walk->convergence;
    const gn_response *response = &fitter->response;
    if (walk->iterations < FIRST_STRETCH) {
        return GAMNUM_OK;
    }
    double drop = convergence->objective - fitter->here->objective;
    bool undershot = drop > 1.15 * convergence->gain;
    for (int doublings = 0; undershot; doublings++) {
        double size = response->known_scale > 0 ? response->rows * response->known_scale
                                                : fitter->here->objective;
        double worthwhile = cautious ? convergence->noise : 0.05 * size;
        if (!(drop > worthwhile)) {
            break;
        }
        GN_CHECK(try_length(fitter, ldexp(1, doublings), false, 0));
        drop = fitter->here->objective - fitter->next->objective;
        if (drop > worthwhile) {
            gn_move(fitter, 0);
        }
    }
    return GAMNUM_OK;
}

/* Until a whole step has stayed in range, eta keeps a share of the start from the data, and the
 * deviance there is no yardstick. */
static gamnum_status search(descent *walk, bool last, search_end *end) {
    gn_fitter *fitter = walk->fitter;
    const gn_convergence *convergence = &walk->convergence;
    const gn_row_model rows = fitter->here->rows;
    unsigned extras = gn_gram_if_due(fitter) | (last ? GN_WITH_ETA : 0);
    bool near_edge = false;
    *end = STALLED;
    for (int cuts = 0; cuts < (rows.start_fraction > 0 ? 40 : 1000); cuts += cuts < 8 ? 1 : 4) {
        double length = ldexp(1, -cuts);
        GN_CHECK(try_length(fitter, length, last, extras));
        bool in_range = isfinite(fitter->next->objective);
        if (in_range && near_edge) {
            /* The first length in range may end so near the edge that the next steps crawl. */
            length *= 0.75;
            GN_CHECK(try_length(fitter, length, last, extras));
        }
        near_edge = !in_range;
        if (isfinite(fitter->next->objective) &&
            (rows.start_fraction > 0 ||
             gn_gains_enough(convergence, length, fitter->next->objective))) {
            gn_move(fitter, extras);
            *end = cuts < 8 ? MOVED : MOVED_LITTLE;
            return cuts == 0 && rows.start_fraction == 0 ? stretch(walk, rows.fisher_fraction > 0)
                                                         : GAMNUM_OK;
        }
        if (!in_range && fitter->response.edge_scale > 0 && rows.barrier == 0) {
            *end = CHANGED_METHOD;
            return start_at(walk, gamnum_none(), first_margin * fitter->response.edge_scale);
        }
        if (in_range && length * convergence->gain <= convergence->noise) {
            break;
        }
        /* Far from the optimum, the observed curvature can be a poor guide. */
        if (cuts == 4 && rows.weights == GN_NEWTON && rows.fisher_fraction < 1) {
            *end = CHANGED_METHOD;
            return gn_take_caution(
                fitter, rows.fisher_fraction > 0 ? fmin(16 * rows.fisher_fraction, 1) : 1);
        }
        extras = 0;
    }
    return GAMNUM_OK;
}

/* No step will move a coefficient whose column is dropped, or lost in wild weights. */
static bool is_stranded(const gn_fitter *fitter) {
    bool stranded = fitter->news[GN_NEWS_LOST] > 0;
    for (int64_t j = 0; j < fitter->p; j++) {
        stranded |= fitter->dropped[j] != 0 && fitter->here->beta[j] != 0;
    }
    return stranded;
}

static gamnum_status report_progress(descent *walk) {
    gn_fitter *fitter = walk->fitter;
    walk->iterations++;
    const gamnum_model *model = fitter->model;
    gamnum_progress progress = {.iteration = ++fitter->fit->iterations,
                                .deviance = fitter->here->totals[GN_SUM_DEVIANCE],
                                .penalized_deviance = fitter->here->objective,
                                .count = 1};
    if (model->progress && model->progress(&progress, model->progress_data)) {
        return gn_fail(fitter->design->context, GAMNUM_CANCELLED,
                       "pirls: cancelled after iteration %" PRId64, progress.iteration);
    }
    return GAMNUM_OK;
}

static gamnum_status give_up(const descent *walk, const char *how) {
    const gn_fitter *fitter = walk->fitter;
    gamnum_context *context = fitter->design->context;
    if (fitter->here->rows.start_fraction > 0) {
        return gn_fail(
            context, GAMNUM_NOT_CONVERGED,
            "pirls: found no coefficients that keep every row in the range of the %s link",
            gamnum_link_name(fitter->model->link));
    }
    return gn_fail(context, GAMNUM_NOT_CONVERGED,
                   "pirls: not converged after %" PRId64
                   " iterations: %s, though the penalized deviance may still fall by %.3g",
                   walk->iterations, how, walk->convergence.gain);
}

static gamnum_status advance(descent *walk, bool last, bool *done) {
    gn_fitter *fitter = walk->fitter;
    search_end end = STALLED;
    GN_CHECK(search(walk, last, &end));
    if (end == CHANGED_METHOD) {
        forget_pace(walk);
        return GAMNUM_OK;
    }
    GN_CHECK(end == STALLED ? GAMNUM_OK : report_progress(walk));
    *done = last;
    if (last || end == MOVED) {
        return GAMNUM_OK;
    }
    if (walk->warm) {
        return start_at(walk, gamnum_none(), 0);
    }
    *done = end == STALLED;
    bool unmeasurable =
        fitter->here->rows.start_fraction == 0 && walk->convergence.gain <= walk->convergence.noise;
    return *done && !unmeasurable ? give_up(walk, "no shorter step helps") : GAMNUM_OK;
}

static gamnum_status iterate(descent *walk, bool *done) {
    gn_fitter *fitter = walk->fitter;
    GN_CHECK(gn_find_step(fitter));
    walk->convergence = gn_convergence_here(fitter, walk->convergence.gain);
    bool astray =
        walk->iterations >= WARM_PATIENCE && walk->convergence.gain > walk->convergence.scale;
    if (walk->warm && (astray || is_stranded(fitter))) {
        return start_at(walk, gamnum_none(), 0);
    }
    const gn_row_model *rows = &fitter->here->rows;
    gn_stage stage = rows->start_fraction > 0
                         ? GN_GO_ON
                         : gn_stage_of(&walk->convergence, fitter->model->tolerance);
    bool on_path = rows->start_fraction == 0 &&
                   walk->convergence.gain <= 0.05 * rows->barrier * fitter->response.mean_weight;
    if ((on_path || stage != GN_GO_ON) && margin_can_fall(walk)) {
        return narrow_margin(walk);
    }
    if (stage == GN_SETTLED || walk->iterations >= fitter->model->max_iterations) {
        *done = true;
        return stage == GN_GO_ON ? give_up(walk, "the limit was reached") : GAMNUM_OK;
    }
    return advance(walk, stage == GN_LAST_STEP, done);
}

gamnum_status gn_start(gn_fitter *fitter, gamnum_view beta) {
    descent walk = {.fitter = fitter};
    return start_at(&walk, beta, 0);
}

gamnum_status gn_descend(gn_fitter *fitter) {
    descent walk = {.fitter = fitter,
                    .convergence.gain = INFINITY,
                    .warm = fitter->here->rows.start_fraction == 0};
    for (bool done = false; !done;) {
        GN_CHECK(iterate(&walk, &done));
    }
    return GAMNUM_OK;
}
