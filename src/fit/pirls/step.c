/* The passes over X, and the step that each leads to. */
#include "base/elements.h"
#include "cpu/blas/lapack.h"
#include "src/fit/pirls/fitter.h"
#include "src/route/devices.h"
#include "src/route/router.h"

#include <string.h>

static gn_job job_at(gn_fitter *fitter, const gn_op *op, const gn_point *point) {
    const gamnum_model *model = fitter->model;
    gn_job job = gn_design_job(fitter->design, op);
    job.parameters = &point->rows;
    job.operand[GN_DESIGN_B] = gamnum_vector(point->beta, fitter->p);
    job.operand[GN_DESIGN_Y] = model->y;
    job.operand[GN_DESIGN_W] = model->weights;
    job.operand[GN_DESIGN_OFFSET] = model->offset;
    job.cache[GN_DESIGN_Y] = &fitter->y_cache;
    job.cache[GN_DESIGN_W] = gn_present(model->weights) ? &fitter->weights_cache : NULL;
    job.cache[GN_DESIGN_OFFSET] = gn_present(model->offset) ? &fitter->offset_cache : NULL;
    return job;
}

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
    gamnum_view score = gamnum_vector(point->score, fitter->p);
    gn_job job = job_at(fitter, &gn_op_pirls_pass, point);
    job.operand[GN_DESIGN_XTV] = score;
    job.operand[GN_DESIGN_SUMS] = gamnum_matrix(point->totals, 1, GN_SUM_COUNT);
    if (extras & GN_WITH_ETA) {
        fitter->has_eta = false;
        job.operand[GN_DESIGN_RESULT] = gamnum_vector(fitter->fit->eta, design->x.rows);
    }
    if (extras & GN_WITH_GRAM) {
        fitter->has_gram = false;
        GN_CHECK(gn_normal_form(&fitter->normal, job));
    } else {
        GN_CHECK(gn_route(design->context, &job));
    }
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

gamnum_status gn_adopt_sp(gn_fitter *fitter) {
    gn_point *here = fitter->here;
    if (fitter->total_penalty) {
        gn_fill(fitter->normal.penalty, 0);
        gn_penalties_add_to(fitter->penalties, fitter->total_penalty);
        gn_cache_drop(&fitter->normal.penalty_cache);
    }
    fitter->has_stack = false;
    fitter->why_qr = fitter->has_gram ? NULL : fitter->why_qr;
    add_own_penalty(fitter, here);
    GN_CHECK(gn_shards_sum(fitter->design, &here->totals[GN_TOTAL_PENALTY],
                           GN_TOTAL_COUNT - GN_TOTAL_PENALTY));
    here->objective = here->totals[GN_SUM_DEVIANCE] + here->totals[GN_TOTAL_PENALTY];
    return GAMNUM_OK;
}

unsigned gn_gram_if_due(const gn_fitter *fitter) {
    bool lasts = fitter->has_gram && gn_has_constant_weights(fitter);
    return (fitter->why_qr && !fitter->gram_has_root) || lasts ? 0 : GN_WITH_GRAM;
}

void gn_move(gn_fitter *fitter, unsigned extras) {
    gn_point *left = fitter->here;
    fitter->here = fitter->next;
    fitter->next = left;
    bool same_weights = gn_has_constant_weights(fitter);
    fitter->has_gram = (extras & GN_WITH_GRAM) || (fitter->has_gram && same_weights);
    fitter->has_stack &= same_weights;
    fitter->has_eta = extras & GN_WITH_ETA;
}

gamnum_status gn_take_caution(gn_fitter *fitter, double fisher_fraction) {
    unsigned extras = gn_gram_if_due(fitter);
    fitter->here->rows.fisher_fraction = fitter->last_caution = fisher_fraction;
    GN_CHECK(gn_evaluate(fitter, fitter->here, extras));
    fitter->has_gram = extras != 0;
    fitter->has_stack = false;
    return GAMNUM_OK;
}

static bool may_be_indefinite(const gn_point *point) {
    return point->rows.weights == GN_NEWTON && point->rows.fisher_fraction < 1;
}

/* Fisher's weights make the Hessian definite but crawl near a saddle, so each time that they are
 * needed again, less of them is tried. */
static gamnum_status raise_caution(gn_fitter *fitter) {
    double failed = fitter->here->rows.fisher_fraction;
    double less = fitter->last_caution > 0 ? fmax(fitter->last_caution / 4, 1e-8) : 1;
    return gn_take_caution(fitter, failed > 0 ? fmin(4 * failed, 1) : less);
}

/* Numerical outcomes of the leader's work are news; only a fault ends the call. */
static gamnum_status spread_news(gn_fitter *fitter, gamnum_status status) {
    if (status < 0) {
        return status;
    }
    fitter->news[GN_NEWS_STATUS] = status;
    return gn_shards_take_from(fitter->design, 0, fitter->news, GN_NEWS_COUNT + 2 * fitter->p);
}

static gamnum_status solve_normal_equations(gn_fitter *fitter) {
    const gn_point *here = fitter->here;
    double *news = fitter->news;
    memcpy(fitter->gradient, here->score, (size_t)fitter->p * sizeof(double));
    gn_penalties_apply(fitter->penalties, here->beta, NULL, fitter->gradient);
    GN_CHECK(gn_normal_solve(&fitter->normal, 0, fitter->gradient, fitter->step,
                             &news[GN_NEWS_INFLATION]));
    news[GN_NEWS_GAIN] = news[GN_NEWS_ROUNDING] = news[GN_NEWS_LOST] = 0;
    for (int64_t j = 0; j < fitter->p; j++) {
        double scale = fitter->normal.scale[j];
        double size = scale > 0 ? here->beta[j] / scale : 0;
        news[GN_NEWS_GAIN] += fitter->step[j] * fitter->gradient[j];
        news[GN_NEWS_ROUNDING] += size * size;
    }
    return GAMNUM_OK;
}

static gamnum_status need_gram(gn_fitter *fitter) {
    GN_CHECK(fitter->has_gram ? GAMNUM_OK : gn_evaluate(fitter, fitter->here, GN_WITH_GRAM));
    fitter->has_gram = true;
    return GAMNUM_OK;
}

static gamnum_status try_normal_equations(gn_fitter *fitter, bool *solved) {
    GN_CHECK(need_gram(fitter));
    GN_CHECK(
        spread_news(fitter, gn_leads(fitter->design) ? solve_normal_equations(fitter) : GAMNUM_OK));
    gamnum_status outcome = (gamnum_status)fitter->news[GN_NEWS_STATUS];
    if (outcome == GAMNUM_OK) {
        *solved = fitter->news[GN_NEWS_INFLATION] < GN_STEP_INFLATION;
        fitter->rank_known |= *solved;
        fitter->why_qr = *solved ? NULL : "switched to QR: the scaled X'WX + S is ill-conditioned";
    } else if (may_be_indefinite(fitter->here) && fitter->here->totals[GN_SUM_NEGATIVE] > 0) {
        return raise_caution(fitter);
    } else {
        fitter->why_qr = outcome == GAMNUM_NOT_FINITE
                             ? "switched to QR: X'WX + S is out of a double's range"
                             : "switched to QR: X'WX + S is numerically singular";
    }
    return GAMNUM_OK;
}

/* Each shard's triangle goes in turn to the leader, which folds it into its own. */
static gamnum_status gather_triangles(gn_fitter *fitter, gamnum_view r) {
    gamnum_design *design = fitter->design;
    gamnum_view carrier = gn_packed_like(r, fitter->stack.qr.data);
    for (int sender = 1; sender < design->shard.count; sender++) {
        gn_copy(r, carrier, GN_ALL);
        GN_CHECK(gn_shards_take_from(design, sender, carrier.data, gn_elements(carrier)));
        GN_CHECK(gn_lapack_status(design->context, gn_leads(design) ? gn_tpqrt(r, carrier) : 0));
    }
    return GAMNUM_OK;
}

static gamnum_status form_triangle(gn_fitter *fitter, gn_row_model rows, gamnum_view r) {
    gn_point point = *fitter->here;
    point.rows = rows;
    gn_job job = job_at(fitter, &gn_op_pirls_qr, &point);
    job.operand[GN_DESIGN_ROOT] = r;
    job.note = fitter->why_qr;
    GN_CHECK(gn_route(fitter->design->context, &job));
    return gather_triangles(fitter, r);
}

static gamnum_status find_rank(gn_fitter *fitter) {
    gn_stack *stack = &fitter->stack;
    gamnum_view plain = stack->r;
    if (!gn_has_constant_weights(fitter)) {
        const gn_row_model prior_only = {.family = GAMNUM_FAMILY_GAUSSIAN,
                                         .link = GAMNUM_LINK_IDENTITY};
        plain = stack->deduction;
        GN_CHECK(form_triangle(fitter, prior_only, plain));
    }
    fitter->rank_known = true;
    return gn_leads(fitter->design) ? gn_stack_reveal(stack, plain, fitter->dropped) : GAMNUM_OK;
}

/* Where only a huge penalty is to blame, Cholesky of X'WX gives the triangle, and saves a QR pass.
 * The limit leaves room for the inflation being an estimate. */
static gamnum_status triangle_from_gram(gn_fitter *fitter) {
    double *news = fitter->news;
    GN_CHECK(need_gram(fitter));
    gamnum_status status = GAMNUM_OK;
    if (gn_leads(fitter->design)) {
        status = gn_normal_triangle(&fitter->normal, fitter->why_qr, fitter->stack.r,
                                    &news[GN_NEWS_INFLATION]);
    }
    GN_CHECK(spread_news(fitter, status));
    fitter->gram_has_root =
        news[GN_NEWS_STATUS] == GAMNUM_OK && news[GN_NEWS_INFLATION] < GN_RESULT_INFLATION / 10;
    fitter->rank_known |= fitter->gram_has_root;
    fitter->stack.has_deduction = false;
    return GAMNUM_OK;
}

static gamnum_status triangles_from_rows(gn_fitter *fitter) {
    gn_stack *stack = &fitter->stack;
    gn_row_model rows = fitter->here->rows;
    GN_CHECK(form_triangle(fitter, rows, stack->r));
    GN_CHECK(fitter->rank_known ? GAMNUM_OK : find_rank(fitter));
    stack->has_deduction =
        may_be_indefinite(fitter->here) && fitter->here->totals[GN_SUM_NEGATIVE] > 0;
    rows.weights = GN_NEWTON_NEGATED;
    return stack->has_deduction ? form_triangle(fitter, rows, stack->deduction) : GAMNUM_OK;
}

/* Newton's weights may vanish on rows that do inform the fit, so they must lose no column. */
gamnum_status gn_factor_stack(gn_fitter *fitter) {
    gn_stack *stack = &fitter->stack;
    if (!stack->memory) {
        GN_CHECK(gn_stack_open(stack, fitter->design->context, fitter->penalties));
    }
    fitter->fit->used_qr = true;
    GN_CHECK(fitter->gram_has_root ? triangle_from_gram(fitter) : GAMNUM_OK);
    GN_CHECK(fitter->gram_has_root ? GAMNUM_OK : triangles_from_rows(fitter));
    bool newton = may_be_indefinite(fitter->here);
    gamnum_status status =
        gn_leads(fitter->design) ? gn_stack_factor(stack, fitter->dropped) : GAMNUM_OK;
    if (status == GAMNUM_NOT_FINITE) {
        return status;
    }
    fitter->news[GN_NEWS_LOST] = (double)stack->lost;
    GN_CHECK(spread_news(fitter, status));
    fitter->has_stack =
        fitter->news[GN_NEWS_STATUS] == GAMNUM_OK && !(newton && fitter->news[GN_NEWS_LOST] > 0);
    return GAMNUM_OK;
}

static gamnum_status solve_stack(gn_fitter *fitter) {
    const gn_point *here = fitter->here;
    double *news = fitter->news;
    news[GN_NEWS_INFLATION] = fitter->stack.inflation;
    news[GN_NEWS_ROUNDING] = 0;
    for (int64_t j = 0; j < fitter->p; j++) {
        double size = here->beta[j] * fitter->stack.data_norms[j];
        news[GN_NEWS_ROUNDING] += size * size;
    }
    return gn_stack_solve(&fitter->stack, here->beta, here->score, fitter->step,
                          &news[GN_NEWS_GAIN]);
}

static gamnum_status try_qr(gn_fitter *fitter, bool *solved) {
    if (!fitter->has_stack) {
        GN_CHECK(gn_factor_stack(fitter));
    }
    if (!fitter->has_stack) {
        return raise_caution(fitter);
    }
    *solved = true;
    GN_CHECK(spread_news(fitter, gn_leads(fitter->design) ? solve_stack(fitter) : GAMNUM_OK));
    /* Dropping columns, or calmer weights, may have cured the normal equations. */
    if (fitter->news[GN_NEWS_INFLATION] < GN_RESULT_INFLATION && fitter->news[GN_NEWS_LOST] == 0 &&
        !gn_has_constant_weights(fitter)) {
        fitter->why_qr = NULL;
    }
    return GAMNUM_OK;
}

gamnum_status gn_find_step(gn_fitter *fitter) {
    for (bool solved = false; !solved;) {
        GN_CHECK(fitter->why_qr ? try_qr(fitter, &solved) : try_normal_equations(fitter, &solved));
    }
    return GAMNUM_OK;
}

gn_convergence gn_convergence_here(const gn_fitter *fitter, double last_gain) {
    const gn_point *here = fitter->here;
    double rounding = here->totals[GN_SUM_ROUNDING] + fitter->news[GN_NEWS_ROUNDING];
    gn_convergence convergence =
        gn_convergence_at(&fitter->response, here->objective, fmin(rounding, DBL_MAX),
                          fitter->news[GN_NEWS_GAIN], last_gain);
    convergence.noise += here->totals[GN_TOTAL_PENALTY_NOISE];
    return convergence;
}
