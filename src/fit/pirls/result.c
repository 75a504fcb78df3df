#include "src/fit/pirls/result.h"

#include "base/family/saturated.h"
#include "base/workspace.h"
#include "src/fit/arrow/factored.h"
#include "src/fit/family/rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { WARNING_SIZE = 512, COLUMNS_NAMED = 12 };

typedef struct owned_fit {
    gamnum_fit fit;
    char warning[WARNING_SIZE];
    void *arrays;
} owned_fit;

gamnum_fit *gn_fit_allocate(const gn_fitter *fitter) {
    int64_t n = fitter->design->x.rows;
    int64_t p = fitter->p;
    int64_t count = fitter->penalties->count;
    int64_t thetas = fitter->model->theta_count;
    int64_t order = fitter->for_reml ? count + thetas + 1 : 0;
    gn_arrow_facts arrow = {0};
    bool factored = fitter->model->wants_factored && gn_solver_is_arrow(fitter->solver, &arrow);
    int64_t dense = factored && !arrow.may_hand_over ? 0 : p;
    int64_t root_order = !fitter->model->wants_roots ? 0 : dense > 0 ? p : arrow.shared_count;
    owned_fit *owner = calloc(1, sizeof *owner);
    if (!owner) {
        return NULL;
    }
    gamnum_fit *fit = &owner->fit;
    *fit = (gamnum_fit){.n = n,
                        .p = p,
                        .warning = owner->warning,
                        .penalty_count = count,
                        .theta_count = thetas,
                        .reml = NAN,
                        .reml_scale = NAN};
    owner->arrays =
        GN_WORKSPACE(GN_ARRAY(fit->beta, p), GN_ARRAY(fit->eta, n), GN_ARRAY(fit->se, p),
                     GN_ARRAY(fit->coefficient_edf, p), GN_ARRAY_2D(fit->covariance, p, dense),
                     GN_ARRAY(fit->coefficient_edf1, factored ? p : 0), GN_ARRAY(fit->dropped, p),
                     GN_ARRAY(fit->sp, count), GN_ARRAY(fit->thetas, thetas),
                     GN_ARRAY_2D(fit->reml_hessian, order, order),
                     GN_ARRAY_2D(fit->beta_derivatives, p, fitter->for_reml ? count + thetas : 0),
                     GN_ARRAY_2D(fit->covariance_root, dense, root_order),
                     GN_ARRAY_2D(fit->information_root, root_order, root_order));
    if (!owner->arrays) {
        free(owner);
        return NULL;
    }
    if (!fitter->for_reml) {
        fit->reml_hessian = fit->beta_derivatives = NULL;
    }
    if (!fitter->model->wants_roots) {
        fit->covariance_root = fit->information_root = NULL;
    }
    return fit;
}

void gamnum_fit_free(gamnum_fit *fit) {
    if (fit) {
        gn_factored_free(fit->factored);
        free(((owned_fit *)fit)->arrays);
        free(fit);
    }
}

static void write_warning(const gamnum_fit *fit, gamnum_family family, bool at_edge) {
    char *text = (char *)fit->warning;
    text[0] = '\0';
    int64_t dropped = fit->p - fit->rank;
    if (dropped > 0) {
        gn_append(text, WARNING_SIZE,
                  "the model has rank %" PRId64 " of %" PRId64 ": dropped column%s", fit->rank,
                  fit->p, dropped > 1 ? "s" : "");
        for (int64_t i = 0; i < gn_min(dropped, COLUMNS_NAMED); i++) {
            gn_append(text, WARNING_SIZE, "%s %" PRId64, i ? "," : "", fit->dropped[i] + 1);
        }
        gn_append(text, WARNING_SIZE, "%s\n", dropped > COLUMNS_NAMED ? " and more" : "");
    }
    if (fit->saturated > 0) {
        gn_append(
            text, WARNING_SIZE, "fitted %s in %" PRId64 " row%s: %s\n",
            gn_family_of(family).range == GN_PROPORTION ? "probabilities are numerically 0 or 1"
                                                        : "means are numerically 0",
            fit->saturated, fit->saturated > 1 ? "s" : "",
            at_edge
                ? "the fit is on the edge of the link's range, where standard errors do not hold"
                : "under separation some coefficients have no finite estimate");
    }
}

static void add_skew(const gn_family_block *block, void *shared, double *sum) {
    (void)shared;
    for (int64_t i = 0; i < block->rows.count; i++) {
        *sum += block->rows.skew[i];
    }
}

/* scale / (1 + the mean of (y - mu) V' / V), from Fletcher (2012), Biometrika 99, 230-237. */
static gamnum_status correct_scale(const gn_fitter *fitter) {
    gamnum_fit *fit = fitter->fit;
    fit->fletcher_scale = fit->scale;
    if (!gn_estimates_scale(fitter->model) || gn_has_constant_weights(&fitter->data)) {
        return GAMNUM_OK;
    }
    double skew = 0;
    gn_row_sweep sweep = {GN_ROW_WEIGHTS, false, add_skew, NULL, &skew, 1};
    GN_CHECK(gn_sweep_rows(&fitter->data, &fitter->here->rows, fit->eta, &sweep));
    GN_CHECK(gn_shards_sum(fitter->design, &skew, 1));
    fit->fletcher_scale /= fmax(1 + skew / fitter->response.rows, 0.1);
    return GAMNUM_OK;
}

/* The scale of the standard errors, and that of a criterion which has none of its own. */
static void set_scales(const gn_fitter *fitter) {
    gamnum_fit *fit = fitter->fit;
    double pearson = fitter->here->totals[GN_SUM_PEARSON];
    fit->scale = fitter->model->scale > 0 ? fitter->model->scale
                                          : gn_scale_estimate(&fitter->response, pearson, fit->edf);
    fit->reml_scale = isfinite(fit->reml) && isnan(fit->reml_scale) ? fit->scale : fit->reml_scale;
}

gamnum_status gn_conclude(gn_fitter *fitter) {
    gn_point *here = fitter->here;
    gamnum_fit *fit = fitter->fit;
    fit->saturated = (int64_t)here->totals[GN_SUM_SATURATED];
    bool had_barrier = here->rows.barrier > 0;
    if (had_barrier || here->rows.weights != GN_FISHER) {
        here->rows.barrier = 0;
        here->rows.weights = GN_FISHER;
        GN_CHECK(gn_evaluate(fitter, here, GN_FOR_STEP | GN_WITH_ETA));
    }
    GN_CHECK(gn_need_eta(fitter));
    /* A search that ends at slopes of 1e-4 has no use for more than five digits. */
    GN_CHECK(gn_solver_conclude(fitter->solver, here,
                                fitter->for_reml ? GN_STEP_INFLATION : GN_RESULT_INFLATION, fit));

    memcpy(fit->beta, here->beta, (size_t)fit->p * sizeof *fit->beta);
    memcpy(fit->sp, fitter->penalties->sp, (size_t)fit->penalty_count * sizeof *fit->sp);
    memcpy(fit->thetas, fitter->data.thetas, (size_t)fit->theta_count * sizeof *fit->thetas);
    double excess = gn_deviance_excess(fitter->design->context->settings.threads, &here->rows,
                                       fitter->model->y, fitter->model->weights);
    GN_CHECK(gn_shards_sum(fitter->design, &excess, 1));
    fit->deviance = here->totals[GN_SUM_DEVIANCE] - excess;
    fit->penalized_deviance = here->objective - excess;
    fit->edf = 0;
    for (int64_t j = 0; j < fit->p; j++) {
        fit->edf += fit->coefficient_edf[j];
    }
    set_scales(fitter);
    for (int64_t j = 0; j < fit->p; j++) {
        fit->se[j] = sqrt(fit->scale * fit->se[j]);
    }
    for (int64_t k = 0; k < fit->p - fit->rank; k++) {
        fit->se[fit->dropped[k]] = 0; /* even where the scale is NaN */
    }
    write_warning(fit, fitter->model->family, had_barrier);
    return correct_scale(fitter);
}
