/* The iteration: where to start, how far to go along each step, and when to stop. */
#include "src/fit/fitter.h"

#include <inttypes.h>
#include <string.h>

/* An optimum on the edge of the link's range is approached along a barrier's path: the margin, as
 * a share of the response's size, falls by this factor at each of its stages. */
static const double margin_factor = 1e-2;
enum { MARGIN_STAGES = 6 };

/* Ordinary fits are over by this iteration, and never pay for trying a longer step. */
enum { FIRST_STRETCH = 8 };

typedef struct descent {
    gn_fitter *fitter;
    gn_outlook outlook;
    bool warm; /* the start from the data is still there to fall back on */
    int margin_stage;
} descent;

typedef enum search_end { MOVED, MOVED_LITTLE, CHANGED_METHOD, STALLED } search_end;

static gn_weights usual_weights(const gn_fitter *fitter, double blend) {
    return fitter->response.canonical || blend > 0 ? GN_FISHER : GN_NEWTON;
}

static void forget_pace(descent *walk) { walk->outlook.gain = INFINITY; }

static gamnum_status start_at(descent *walk, gamnum_view beta) {
    gn_fitter *fitter = walk->fitter;
    gn_point *start = fitter->next;
    *walk = (descent){.fitter = fitter, .warm = gn_present(beta)};
    forget_pace(walk);
    start->rows = fitter->response.start;
    start->rows.blend = walk->warm ? 0 : 1;
    start->rows.weights = usual_weights(fitter, start->rows.blend);
    for (int64_t j = 0; j < fitter->p; j++) {
        start->beta[j] = walk->warm ? gn_element(beta, j, 0) : 0;
        fitter->dropped[j] = 0;
    }
    fitter->why_qr = NULL;
    fitter->has_stack = false;
    GN_CHECK(gn_evaluate(fitter, start, GN_WITH_GRAM));
    gn_move(fitter, GN_WITH_GRAM);
    if (isfinite(start->objective)) {
        return GAMNUM_OK;
    }
    return walk->warm ? start_at(walk, gamnum_none())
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
    next->rows.blend *= fmax(1 - length, 0);
    next->rows.weights = last ? GN_FISHER : usual_weights(fitter, next->rows.blend);
    return gn_evaluate(fitter, next, extras);
}

static gamnum_status narrow_margin(descent *walk) {
    gn_fitter *fitter = walk->fitter;
    walk->margin_stage++;
    fitter->here->rows.margin =
        fitter->response.edge_scale * pow(margin_factor, walk->margin_stage);
    forget_pace(walk);
    /* The old stage's Hessian is kept: its step lands on the new stage's path. */
    return gn_evaluate(fitter, fitter->here, 0);
}

/* Where one exponential dominates the deviance, Newton's method moves eta by only 1 a step. */
static gamnum_status stretch(descent *walk) {
    gn_fitter *fitter = walk->fitter;
    const gn_outlook *outlook = &walk->outlook;
    double worthwhile = 0.05 * fitter->response.rows * outlook->scale;
    if (fitter->fit->iterations < FIRST_STRETCH || outlook->gain < worthwhile ||
        outlook->objective - fitter->here->objective < 1.15 * outlook->gain) {
        return GAMNUM_OK;
    }
    for (int doublings = 0;; doublings++) {
        GN_CHECK(try_length(fitter, ldexp(1, doublings), false, 0));
        double drop = fitter->here->objective - fitter->next->objective;
        if (!(drop > fmin(worthwhile, 0.05 * fitter->here->objective)) ||
            drop < fitter->response.mean_weight) {
            return GAMNUM_OK;
        }
        gn_move(fitter, 0);
    }
}

/* Until a whole step has stayed in range, eta keeps a share of the start from the data, and the
 * deviance there is no yardstick. */
static gamnum_status search(descent *walk, bool last, search_end *end) {
    gn_fitter *fitter = walk->fitter;
    const gn_outlook *outlook = &walk->outlook;
    const gn_row_model rows = fitter->here->rows;
    unsigned extras = gn_gram_if_due(fitter) | (last ? GN_WITH_ETA : 0);
    *end = STALLED;
    for (int cuts = 0; cuts < (rows.blend > 0 ? 40 : 1000); cuts += cuts < 8 ? 1 : 4) {
        double length = ldexp(1, -cuts);
        GN_CHECK(try_length(fitter, length, last, extras));
        bool in_range = isfinite(fitter->next->objective);
        if (in_range &&
            (rows.blend > 0 || gn_gains_enough(outlook, length, fitter->next->objective))) {
            gn_move(fitter, extras);
            *end = cuts < 8 ? MOVED : MOVED_LITTLE;
            return cuts == 0 && rows.blend == 0 ? stretch(walk) : GAMNUM_OK;
        }
        if (!in_range && fitter->response.edge_scale > 0 && walk->margin_stage == 0) {
            fitter->has_gram = fitter->has_stack = false;
            *end = CHANGED_METHOD;
            return narrow_margin(walk);
        }
        if (in_range && length * outlook->gain <= outlook->noise) {
            break;
        }
        /* Far from the optimum, the observed curvature can be a poor guide. */
        if (cuts == 4 && rows.weights == GN_NEWTON && walk->margin_stage == 0) {
            gn_use_fisher_weights(fitter);
            *end = CHANGED_METHOD;
            break;
        }
        extras = 0;
    }
    return GAMNUM_OK;
}

static gamnum_status look_ahead(descent *walk) {
    gn_fitter *fitter = walk->fitter;
    GN_CHECK(gn_find_step(fitter));
    const gn_point *here = fitter->here;
    double rounding = here->totals[GN_SUM_ROUNDING] + fitter->news[GN_NEWS_ROUNDING];
    walk->outlook = gn_outlook_at(&fitter->response, here->objective, fmin(rounding, DBL_MAX),
                                  fitter->news[GN_NEWS_GAIN], walk->outlook.gain);
    walk->outlook.noise += here->totals[GN_TOTAL_PENALTY_NOISE];
    return GAMNUM_OK;
}

/* Other columns can take over from one that they determine. One that was dropped because its
 * rows' weights vanished keeps its coefficient, unless a wild warm start may be to blame. */
static gamnum_status clear_dropped(descent *walk) {
    gn_fitter *fitter = walk->fitter;
    fitter->mask_changed = false;
    bool any = false;
    for (int64_t j = 0; j < fitter->p; j++) {
        any |= fitter->dropped[j] != 0 && fitter->here->beta[j] != 0;
    }
    if (!any || fitter->here->rows.blend > 0) {
        return GAMNUM_OK;
    }
    GN_CHECK(gn_find_transfer(fitter));
    GN_CHECK(try_length(fitter, 1, false, 0));
    if (fitter->next->objective <= fitter->here->objective + walk->outlook.noise) {
        gn_move(fitter, 0);
    } else if (walk->warm) {
        GN_CHECK(start_at(walk, gamnum_none()));
    }
    forget_pace(walk);
    return look_ahead(walk);
}

static gn_stage stage_of(const descent *walk) {
    const gn_fitter *fitter = walk->fitter;
    const gn_row_model *rows = &fitter->here->rows;
    if (rows->blend > 0) {
        return GN_GO_ON;
    }
    gn_stage stage = gn_stage_of(&walk->outlook, fitter->model->tolerance);
    if (walk->margin_stage == 0) {
        return stage;
    }
    bool on_path = walk->outlook.gain <= 0.05 * rows->margin * fitter->response.mean_weight;
    return on_path && walk->margin_stage < MARGIN_STAGES ? GN_SETTLED : stage;
}

static gamnum_status report_progress(gn_fitter *fitter) {
    const gamnum_model *model = fitter->model;
    gamnum_progress progress = {++fitter->fit->iterations, fitter->here->totals[GN_SUM_DEVIANCE],
                                fitter->here->objective};
    if (model->progress && model->progress(&progress, model->progress_data)) {
        return gn_fail(fitter->design->context, GAMNUM_CANCELLED,
                       "pirls: cancelled after iteration %" PRId64, progress.iteration);
    }
    return GAMNUM_OK;
}

static gamnum_status give_up(const descent *walk, const char *how) {
    const gn_fitter *fitter = walk->fitter;
    gamnum_context *context = fitter->design->context;
    if (fitter->here->rows.blend > 0) {
        return gn_fail(
            context, GAMNUM_NOT_CONVERGED,
            "pirls: found no coefficients that keep every row in the range of the %s link",
            gamnum_link_name(fitter->model->link));
    }
    return gn_fail(context, GAMNUM_NOT_CONVERGED,
                   "pirls: not converged after %" PRId64
                   " iterations: %s, though the penalized deviance may still fall by %.3g",
                   fitter->fit->iterations, how, walk->outlook.gain);
}

static gamnum_status iterate(descent *walk, bool *done) {
    gn_fitter *fitter = walk->fitter;
    GN_CHECK(look_ahead(walk));
    GN_CHECK(fitter->mask_changed ? clear_dropped(walk) : GAMNUM_OK);
    gn_stage stage = stage_of(walk);
    if (stage != GN_GO_ON && walk->margin_stage > 0 && walk->margin_stage < MARGIN_STAGES) {
        return narrow_margin(walk);
    }
    bool out_of_iterations = fitter->fit->iterations >= fitter->model->max_iterations;
    if (stage == GN_SETTLED || out_of_iterations) {
        *done = true;
        return stage == GN_GO_ON ? give_up(walk, "the limit was reached") : GAMNUM_OK;
    }
    search_end end = STALLED;
    GN_CHECK(search(walk, stage == GN_LAST_STEP, &end));
    if (end == CHANGED_METHOD) {
        forget_pace(walk);
        return GAMNUM_OK;
    }
    GN_CHECK(end == STALLED ? GAMNUM_OK : report_progress(fitter));
    *done = stage == GN_LAST_STEP;
    if (*done || end == MOVED) {
        return GAMNUM_OK;
    }
    if (walk->warm) {
        return start_at(walk, gamnum_none());
    }
    *done = end == STALLED;
    bool unmeasurable = fitter->here->rows.blend == 0 && walk->outlook.gain <= walk->outlook.noise;
    return *done && !unmeasurable ? give_up(walk, "no shorter step helps") : GAMNUM_OK;
}

gamnum_status gn_descend(gn_fitter *fitter, bool resume) {
    descent walk = {.fitter = fitter};
    forget_pace(&walk);
    GN_CHECK(resume ? GAMNUM_OK : start_at(&walk, fitter->model->start));
    for (bool done = false; !done;) {
        GN_CHECK(iterate(&walk, &done));
    }
    return GAMNUM_OK;
}
