#include "src/fit/pirls/fitter.h"

#include "base/elements.h"
#include "src/fit/family/custom_pass.h"
#include "src/route/router.h"

static void add_own_penalty(const gn_fitter *fitter, gn_point *point) {
    gn_penalty_value penalty = {0, 0};
    if (gn_leads(fitter->design)) {
        penalty = gn_penalties_apply(fitter->penalties, point->beta, NULL, NULL);
    }
    point->totals[GN_TOTAL_PENALTY] = penalty.value;
    point->totals[GN_TOTAL_PENALTY_NOISE] = penalty.noise;
}

static gamnum_status run_pass(gn_fitter *fitter, gn_point *point, unsigned extras) {
    gamnum_view eta = gamnum_vector(fitter->fit->eta, fitter->design->x.rows);
    if (fitter->model->custom) {
        GN_CHECK(gn_custom_pass(&fitter->data, point));
        if (extras & GN_WITH_ETA) {
            gn_copy(gamnum_vector(point->eta, eta.rows), eta, GN_ALL);
        }
        return GAMNUM_OK;
    }
    gn_job job = gn_pass_job(&fitter->data, &gn_op_pirls_pass, &point->rows, point);
    job.operand[GN_DESIGN_XTV] = gamnum_vector(point->score, fitter->p);
    job.operand[GN_DESIGN_SUMS] = gamnum_matrix(point->totals, 1, GN_SUM_COUNT);
    job.operand[GN_DESIGN_RESULT] = extras & GN_WITH_ETA ? eta : gamnum_none();
    if (extras & GN_SAME_WEIGHTS && point == fitter->next) {
        job.note = "the next step keeps the last X'WX";
    }
    return extras & GN_FOR_STEP ? gn_solver_run_pass(fitter->solver, point, job)
                                : gn_route(fitter->design->context, &job);
}

gamnum_status gn_evaluate(gn_fitter *fitter, gn_point *point, unsigned extras) {
    gamnum_design *design = fitter->design;
    if (!(extras & GN_SAME_WEIGHTS)) {
        point->weights_id = gn_has_constant_weights(&fitter->data) ? 1 : ++fitter->last_weights_id;
    }
    if (extras & GN_WITH_ETA) {
        fitter->eta_point = point;
    } else if (point == fitter->next && fitter->eta_point == point) {
        fitter->eta_point = NULL;
    }
    GN_CHECK(run_pass(fitter, point, extras));
    gamnum_view score = gamnum_vector(point->score, fitter->p);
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

gamnum_status gn_adopt_thetas(gn_fitter *fitter) {
    for (int64_t k = 0; k < fitter->model->theta_count && !fitter->model->custom; k++) {
        fitter->here->rows.theta[k] = fitter->response.start.theta[k] = fitter->data.thetas[k];
    }
    return gn_evaluate(fitter, fitter->here, GN_FOR_STEP);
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
    if (fitter->model->custom) { /* its rows' deviances may be negative, and cancel */
        convergence.noise += 2e-12 * fmax(-here->objective, 0) +
                             1e-13 * fitter->response.rows * fitter->response.known_scale;
    }
    return convergence;
}
