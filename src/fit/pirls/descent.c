/* Newton's method on the penalized deviance (Wood 2017, Generalized Additive Models, section 6.1):
 *
 *   beta += length (X'WX + S)^-1 (X' score - S beta)
 *
 * The length is halved until every row is in the link's range and Armijo's rule holds. A start from
 * the data has no beta, so it is mixed out of eta as steps succeed. An optimum on the edge of the
 * link's range is reached along the central path of a logarithmic barrier (Boyd and Vandenberghe
 * 2004, section 11.2).
 *
 * Where X'WX is costly, a short step keeps the last one (the chord method). The end point always
 * has its own. */
#include "src/fit/pirls/descent.h"

#include <inttypes.h>
#include <string.h>

/* The barrier starts at a fraction of the response's size, and falls by a factor at each stage. */
static const double first_barrier = 0.3;
static const double barrier_factor = 0.15;
static const double last_barrier = 1e-12;

/* The barrier's weights grow as it falls, and the arrow solver has no QR of the rows to keep them
 * from swamping the data's. */
static const double last_arrow_barrier = 1e-7;

/* Ordinary fits are over by this iteration, and never pay for trying a longer step. */
enum { FIRST_LONGER_STEP = 8 };

/* A warm start that is still far off after this many iterations is given up. */
enum { WARM_PATIENCE = 20 };

/* A step that gains this much for each row changes the weights by under a hundredth. It keeps X'WX
 * if the step before it left less than this fraction of the gain. */
static const double short_row_gain = 1e-5;
static const double good_contraction = 3e-3;

typedef enum hessian_age { OWN, KEPT, OWN_AFTER_KEPT } hessian_age;

typedef struct descent_state {
    gn_fitter *fitter;
    gn_convergence convergence;
    int64_t iterations;
    double enough_gain;  /* over the scale, for a rough descent; or 0 */
    hessian_age hessian; /* of `here` */
    bool warm;           /* the start from the data is still there to fall back on */
    bool data_failed;    /* that start never came into range */
} descent_state;

typedef enum line_search_end { MOVED, MOVED_LITTLE, CHANGED_METHOD, STALLED } line_search_end;

static void forget_last_gain(descent_state *descent) { descent->convergence.gain = INFINITY; }

/* From the data, if beta is absent or out of range. */
static gamnum_status start_at(descent_state *descent, gamnum_view beta, double barrier) {
    gn_fitter *fitter = descent->fitter;
    gn_point *start = fitter->next;
    bool from_beta = gn_present(beta);
    descent->warm = from_beta && !descent->data_failed;
    descent->hessian = OWN;
    forget_last_gain(descent);
    start->rows = fitter->response.start;
    start->rows.barrier = barrier;
    start->rows.start_fraction = from_beta ? 0 : 1;
    start->rows.fisher_fraction = start->rows.start_fraction;
    for (int64_t j = 0; j < fitter->p; j++) {
        start->beta[j] = from_beta ? gn_element(beta, j, 0) : 0;
    }
    gn_solver_restart(fitter->solver);
    GN_CHECK(gn_evaluate(fitter, start, GN_FOR_STEP));
    gn_accept_next(fitter);
    if (isfinite(start->objective)) {
        return GAMNUM_OK;
    }
    const char *why =
        fitter->model->custom
            ? "the custom family is not finite at start_eta"
            : "y, the weights or X are so large or small that the first pass overflows";
    return descent->warm ? start_at(descent, gamnum_none(), barrier)
                         : gn_fail(fitter->design->context, GAMNUM_NOT_FINITE, "pirls: %s", why);
}

static gamnum_status try_length(gn_fitter *fitter, double length, bool last, unsigned extras) {
    const gn_point *here = fitter->here;
    gn_point *next = fitter->next;
    for (int64_t j = 0; j < fitter->p; j++) {
        next->beta[j] = here->beta[j] + length * fitter->step.change[j];
    }
    next->rows = here->rows;
    next->rows.start_fraction *= fmax(1 - length, 0);
    next->rows.fisher_fraction = next->rows.start_fraction > 0;
    next->rows.weights = last && !fitter->for_reml ? GN_FISHER : fitter->response.start.weights;
    next->weights_id = here->weights_id;
    return gn_evaluate(fitter, next, extras);
}

/* The barrier's curvature grows as the barrier falls, and the rounding in the gain with it. */
static bool barrier_can_fall(const descent_state *descent) {
    const gn_response *response = &descent->fitter->response;
    const gn_row_model *rows = &descent->fitter->here->rows;
    double size = fmin(response->edge_scale,
                       rows->family == GAMNUM_FAMILY_NEGBIN ? fmin(rows->theta[0], 1) : 1);
    double next = rows->barrier * barrier_factor;
    bool arrow = gn_solver_is_arrow(descent->fitter->solver, &(gn_arrow_facts){0});
    return rows->barrier > (arrow ? last_arrow_barrier : last_barrier) * size &&
           descent->convergence.floor / barrier_factor < 0.01 * next * response->mean_weight;
}

/* The old stage's Hessian is kept: its step lands on the new stage's path. */
static gamnum_status narrow_barrier(descent_state *descent) {
    gn_fitter *fitter = descent->fitter;
    fitter->here->rows.barrier *= barrier_factor;
    forget_last_gain(descent);
    return gn_evaluate(fitter, fitter->here, GN_SAME_WEIGHTS);
}

/* Where one exponential dominates the deviance, or the weights were raised, a step moves
 * eta by only about 1. Separation looks like the first, but has too little left to gain. */
static gamnum_status lengthen_step(descent_state *descent, bool raised) {
    gn_fitter *fitter = descent->fitter;
    const gn_convergence *convergence = &descent->convergence;
    const gn_response *response = &fitter->response;
    if (descent->iterations < FIRST_LONGER_STEP) {
        return GAMNUM_OK;
    }
    double drop = convergence->objective - fitter->here->objective;
    bool undershot = drop > 1.15 * convergence->gain;
    for (int doublings = 0; undershot; doublings++) {
        double size = response->known_scale > 0 ? response->rows * response->known_scale
                                                : fitter->here->objective;
        double worthwhile = raised ? convergence->noise : 0.05 * size;
        if (!(drop > worthwhile)) {
            break;
        }
        GN_CHECK(try_length(fitter, ldexp(1, doublings), false, 0));
        drop = fitter->here->objective - fitter->next->objective;
        if (drop > worthwhile) {
            gn_accept_next(fitter);
        }
    }
    return GAMNUM_OK;
}

/* A first step from a beta mostly follows a change of sp, whose gain says little of its length. One
 * from the data has weights that follow y, which on average are near the final ones, except for a
 * proportion. After that, a rough descent may end at any point, so each needs its own X'WX. */
static bool may_keep_hessian(const descent_state *descent) {
    const gn_fitter *fitter = descent->fitter;
    const gn_convergence *convergence = &descent->convergence;
    const gn_row_model *rows = &fitter->here->rows;
    if (!gn_has_costly_hessian(fitter) || rows->barrier > 0) {
        return false;
    }
    if (descent->iterations == 0 && rows->start_fraction > 0) {
        return !fitter->model->custom && gn_family_of(rows->family).range != GN_PROPORTION;
    }
    bool is_short =
        descent->enough_gain == 0 &&
        convergence->gain <= short_row_gain * fitter->response.rows * convergence->scale &&
        convergence->gain <= good_contraction * convergence->last_gain;
    return rows->fisher_fraction == 0 && (descent->iterations == 0 || is_short);
}

/* Under separation each step moves eta by 1 and leaves 1 / e of the gain, some thirty times over.
 * A longer step breaks that rate, so a plain one follows and mends the other coefficients. */
static double first_length(const descent_state *descent) {
    const gn_convergence *convergence = &descent->convergence;
    double rate = convergence->gain / convergence->last_gain;
    bool separating = gn_has_costly_hessian(descent->fitter) && descent->hessian == OWN &&
                      descent->fitter->response.edge_scale == 0 &&
                      convergence->gain < 0.1 * convergence->scale && fabs(log(rate) + 1) < 0.1;
    return separating ? 5 : 1;
}

/* Until a whole step has stayed in range, eta keeps a fraction of the start from the data, and the
 * deviance there cannot be compared with the next. */
static gamnum_status line_search(descent_state *descent, bool last, line_search_end *end) {
    gn_fitter *fitter = descent->fitter;
    const gn_convergence *convergence = &descent->convergence;
    const gn_row_model rows = fitter->here->rows;
    bool may_end = last || descent->enough_gain > 0;
    unsigned extras = GN_FOR_STEP | (!last && may_keep_hessian(descent) ? GN_SAME_WEIGHTS
                                     : may_end                          ? GN_WITH_ETA
                                                                        : 0);
    double longest = last || rows.start_fraction > 0 ? 1 : first_length(descent);
    bool near_edge = false;
    *end = STALLED;
    for (int cuts = 0; cuts < (rows.start_fraction > 0 ? 40 : 1000); cuts += cuts < 8 ? 1 : 4) {
        double length = ldexp(longest, -cuts);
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
            gn_accept_next(fitter);
            descent->hessian = extras & GN_SAME_WEIGHTS   ? KEPT
                               : descent->hessian == KEPT ? OWN_AFTER_KEPT
                                                          : OWN;
            *end = cuts < 8 ? MOVED : MOVED_LITTLE;
            return cuts == 0 && rows.start_fraction == 0
                       ? lengthen_step(descent, rows.fisher_fraction > 0)
                       : GAMNUM_OK;
        }
        if (!in_range && fitter->response.edge_scale > 0 && rows.barrier == 0) {
            *end = CHANGED_METHOD;
            gamnum_view beta =
                gamnum_vector(descent->data_failed ? fitter->here->beta : NULL, fitter->p);
            return start_at(descent, beta, first_barrier * fitter->response.edge_scale);
        }
        if (in_range && length * convergence->gain <= convergence->noise) {
            break;
        }
        /* Far from the optimum, the observed curvature can be a poor guide. */
        if (cuts == 4 && rows.weights == GN_NEWTON && rows.fisher_fraction < 1) {
            *end = CHANGED_METHOD;
            return gn_raise_weights(
                fitter, rows.fisher_fraction > 0 ? fmin(16 * rows.fisher_fraction, 1) : 1);
        }
        extras = 0;
    }
    return GAMNUM_OK;
}

/* No step will move a coefficient whose column is dropped, or lost in wild weights. */
static bool has_stuck_coefficient(const gn_fitter *fitter) {
    bool stuck = fitter->step.lost > 0;
    for (int64_t j = 0; j < fitter->p; j++) {
        stuck |= fitter->step.dropped[j] != 0 && fitter->here->beta[j] != 0;
    }
    return stuck;
}

static gamnum_status report_progress(descent_state *descent) {
    gn_fitter *fitter = descent->fitter;
    descent->iterations++;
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

static gamnum_status give_up(const descent_state *descent, const char *how) {
    const gn_fitter *fitter = descent->fitter;
    gamnum_context *context = fitter->design->context;
    if (fitter->here->rows.start_fraction > 0) {
        return gn_fail(
            context, GAMNUM_NOT_CONVERGED,
            "pirls: found no coefficients that keep every row in the range of the %s link",
            fitter->model->custom ? "custom" : gamnum_link_name(fitter->model->link));
    }
    return gn_fail(context, GAMNUM_NOT_CONVERGED,
                   "pirls: not converged after %" PRId64
                   " iterations: %s, though the penalized deviance may still fall by %.3g",
                   descent->iterations, how, descent->convergence.gain);
}

static gamnum_status advance(descent_state *descent, bool last, bool *done) {
    gn_fitter *fitter = descent->fitter;
    line_search_end end = STALLED;
    GN_CHECK(line_search(descent, last, &end));
    if (end == CHANGED_METHOD) {
        forget_last_gain(descent);
        return GAMNUM_OK;
    }
    GN_CHECK(end == STALLED ? GAMNUM_OK : report_progress(descent));
    *done = last;
    if (last || end == MOVED) {
        return GAMNUM_OK;
    }
    if (descent->warm) {
        return start_at(descent, gamnum_none(), 0);
    }
    *done = end == STALLED;
    bool unmeasurable = fitter->here->rows.start_fraction == 0 &&
                        descent->convergence.gain <= descent->convergence.noise;
    return *done && !unmeasurable ? give_up(descent, "no shorter step helps") : GAMNUM_OK;
}

static gamnum_status iterate(descent_state *descent, bool *done) {
    gn_fitter *fitter = descent->fitter;
    GN_CHECK(gn_find_step(fitter));
    /* A gain by a stale X'WX says nothing of the rate, so no comparison with it may hold. */
    double last_gain = descent->hessian == OWN_AFTER_KEPT ? NAN : descent->convergence.gain;
    descent->convergence = gn_convergence_here(fitter, last_gain);
    bool far_off = descent->iterations >= WARM_PATIENCE &&
                   descent->convergence.gain > descent->convergence.scale;
    if (descent->warm && (far_off || has_stuck_coefficient(fitter))) {
        return start_at(descent, gamnum_none(), 0);
    }
    const gn_row_model *rows = &fitter->here->rows;
    gn_stage stage = rows->start_fraction > 0
                         ? GN_GO_ON
                         : gn_stage_of(&descent->convergence, fitter->model->tolerance);
    if (rows->fisher_fraction == 0 && rows->barrier == 0 && descent->hessian != KEPT &&
        descent->convergence.gain < descent->enough_gain * descent->convergence.scale) {
        stage = GN_SETTLED;
    }
    bool on_path = rows->start_fraction == 0 &&
                   descent->convergence.gain <= 0.05 * rows->barrier * fitter->response.mean_weight;
    if ((on_path || stage != GN_GO_ON) && barrier_can_fall(descent)) {
        return narrow_barrier(descent);
    }
    if (stage == GN_SETTLED || descent->iterations >= fitter->model->max_iterations) {
        *done = true;
        return stage == GN_GO_ON ? give_up(descent, "the limit was reached") : GAMNUM_OK;
    }
    return advance(descent, stage == GN_LAST_STEP, done);
}

gamnum_status gn_start(gn_fitter *fitter, gamnum_view beta) {
    descent_state descent = {.fitter = fitter};
    return start_at(&descent, beta, 0);
}

/* An end that was judged by a kept X'WX is judged again. */
static gamnum_status iterate_to_end(descent_state *descent) {
    for (bool done = false; !done;) {
        gamnum_status status = iterate(descent, &done);
        if (descent->hessian == KEPT &&
            (status == GAMNUM_NOT_CONVERGED || (done && status == GAMNUM_OK))) {
            descent->hessian = OWN_AFTER_KEPT;
            done = false;
            status = gn_evaluate(descent->fitter, descent->fitter->here, GN_FOR_STEP | GN_WITH_ETA);
        }
        GN_CHECK(status);
    }
    return GAMNUM_OK;
}

gamnum_status gn_descend_roughly(gn_fitter *fitter, double gain) {
    bool warm = fitter->here->rows.start_fraction == 0;
    descent_state descent = {
        .fitter = fitter, .convergence.gain = INFINITY, .enough_gain = gain, .warm = warm};
    memcpy(fitter->first_beta, fitter->here->beta, (size_t)fitter->p * sizeof(double));
    gamnum_status status = iterate_to_end(&descent);
    bool lost = status == GAMNUM_NOT_CONVERGED || status == GAMNUM_NOT_FINITE;
    if (!warm || !lost || fitter->here->rows.start_fraction == 0) {
        return status;
    }
    /* A beta in range was given up for a start from the data, which found none. */
    descent = (descent_state){.fitter = fitter, .data_failed = true};
    GN_CHECK(start_at(&descent, gamnum_vector(fitter->first_beta, fitter->p), 0));
    return iterate_to_end(&descent);
}

gamnum_status gn_descend(gn_fitter *fitter) { return gn_descend_roughly(fitter, 0); }
