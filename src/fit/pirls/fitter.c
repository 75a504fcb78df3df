#include "src/fit/pirls/fitter.h"

#include "base/elements.h"
#include "src/route/router.h"

static void add_own_penalty(const gn_fitter *fitter, gn_point *point) {
    gn_penalty_value penalty = {0, 0};
    if (gn_leads(fitter->design)) {
        penalty = gn_penalties_apply(fitter->penalties, point->beta, NULL, NULL);
    }
    point->totals[GN_TOTAL_PENALTY] = penalty.value;
    point->totals[GN_TOTAL_PENALTY_NOISE] = penalty.noise;
}

gamnum_status gn_evaluate(gn_fitter *fitter, gn_point *point, unsigned extras) {
    gamnum_design *design = fitter->design;
    if (!(extras & GN_SAME_WEIGHTS)) {
        point->weights_id = gn_has_constant_weights(&fitter->data) ? 1 : ++fitter->last_weights_id;
    }
    gamnum_view score = gamnum_vector(point->score, fitter->p);
    gn_job job = gn_pass_job(&fitter->data, &gn_op_pirls_pass, &point->rows, point->beta);
    job.operand[GN_DESIGN_XTV] = score;
    job.operand[GN_DESIGN_SUMS] = gamnum_matrix(point->totals, 1, GN_SUM_COUNT);
    if (extras & GN_SAME_WEIGHTS && point == fitter->next) {
        job.note = "the next step keeps the last X'WX";
    }
    if (extras & GN_WITH_ETA) {
        job.operand[GN_DESIGN_RESULT] = gamnum_vector(fitter->fit->eta, design->x.rows);
        fitter->eta_point = point;
    } else if (point == fitter->next && fitter->eta_point == point) {
        fitter->eta_point = NULL;
    }
    GN_CHECK(extras & GN_FOR_STEP ? gn_solver_run_pass(fitter->solver, point, job)
                                  : gn_route(design->context, &job));
    /* Every element of X is a factor in the score, so this is where a bad one shows. */
    GN_CHECK(gn_all_finite(score, GN_ALL) ? GAMNUM_OK : gn_check_x(design, "pirls"));

    add_own_penalty(fitter, point);
    int64_t length = fitter->p + GN_TOTAL_COUNT;
    GN_CHECK(gn_shards_sum(design, point->score, length));
    bool valid = point->totals[GN_SUM_INVALID] == 0 &&
                 gn_all_finite(gamnum_vector(point->score, length), GN_ALL);
    point->objective =
        valid ? point->totals[GN_SUM_DEVIANCE] + point->totals[GN_TOTAL_PENALTY] : INFINITY;
    return GAMNUM_OK;
}

void gn_accept_next(gn_fitter *fitter) {
    gn_point *left = fitter->here;
    fitter->here = fitter->next;
    fitter->next = left;
}

gamnum_status gn_need_eta(gn_fitter *fitter) {
    return fitter->eta_point == fitter->here
               ? GAMNUM_OK
               : gn_evaluate(fitter, fitter->here, GN_FOR_STEP | GN_WITH_ETA | GN_SAME_WEIGHTS);
}

gamnum_status gn_adopt_sp(gn_fitter *fitter) {
    gn_point *here = fitter->here;
    gn_solver_take_sp(fitter->solver, here);
    add_own_penalty(fitter, here);
    GN_CHECK(gn_shards_sum(fitter->design, &here->totals[GN_TOTAL_PENALTY],
                           GN_TOTAL_COUNT - GN_TOTAL_PENALTY));
    here->objective = here->totals[GN_SUM_DEVIANCE] + here->totals[GN_TOTAL_PENALTY];
    return GAMNUM_OK;
}

gamnum_status gn_raise_weights(gn_fitter *fitter, double fisher_fraction) {
    fitter->here->rows.fisher_fraction = fitter->last_fisher_fraction = fisher_fraction;
    return gn_evaluate(fitter, fitter->here, GN_FOR_STEP);
}

/* Fisher's weights make the Hessian definite but crawl near a saddle, so each time that they are
 * needed again, less of them is tried. */
static double next_fisher_fraction(const gn_fitter *fitter) {
    double failed = fitter->here->rows.fisher_fraction;
    double last = fitter->last_fisher_fraction;
    if (failed > 0) {
        return fmin(4 * failed, 1);
    }
    return last > 0 ? fmax(last / 4, 1e-8) : 1;
}

gamnum_status gn_find_step(gn_fitter *fitter) {
    for (;;) {
        gamnum_status status = gn_solver_find_step(fitter->solver, fitter->here, &fitter->step);
        if (status != GAMNUM_NOT_POSITIVE_DEFINITE) {
            return status;
        }
        GN_CHECK(gn_raise_weights(fitter, next_fisher_fraction(fitter)));
    }
}

gn_convergence gn_convergence_here(const gn_fitter *fitter, double last_gain) {
    const gn_point *here = fitter->here;
    double rounding = here->totals[GN_SUM_ROUNDING] + fitter->step.beta_size;
    gn_convergence convergence = gn_convergence_at(
        &fitter->response, here->objective, fmin(rounding, DBL_MAX), fitter->step.gain, last_gain);
    convergence.noise += here->totals[GN_TOTAL_PENALTY_NOISE];
    return convergence;
}
