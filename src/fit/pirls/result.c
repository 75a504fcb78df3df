/* What a fit reports. It all comes from the model as stated, at Fisher's weights. */
#include "src/fit/pirls/fitter.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { WARNING_SIZE = 512, COLUMNS_NAMED = 12 };

/* One allocation: the struct, the doubles, the dropped columns, the warning. */
gamnum_fit *gn_fit_allocate(const gn_fitter *fitter) {
    int64_t n = fitter->design->x.rows;
    int64_t p = fitter->p;
    int64_t count = fitter->penalties->count;
    int64_t hessian = fitter->selects ? (count + 1) * (count + 1) : 0;
    size_t numbers = (size_t)n + (size_t)(p * (p + 4) + count + hessian);
    gamnum_fit *fit = calloc(numbers + (sizeof *fit + WARNING_SIZE) / 8 + 1, 8);
    if (fit) {
        *fit = (gamnum_fit){.n = n,
                            .p = p,
                            .beta = (double *)(fit + 1),
                            .penalty_count = count,
                            .reml = NAN,
                            .reml_scale = NAN};
        fit->eta = fit->beta + p;
        fit->se = fit->eta + n;
        fit->coefficient_edf = fit->se + p;
        fit->covariance = fit->coefficient_edf + p;
        fit->sp = fit->covariance + p * p;
        fit->reml_hessian = fitter->selects ? fit->sp + count : NULL;
        fit->dropped = (int64_t *)(fit->sp + count + hessian);
        fit->warning = (char *)(fit->dropped + p);
    }
    return fit;
}

void gamnum_fit_free(gamnum_fit *fit) { free(fit); }

/* diag(H^-1 X'WX) = 1 - diag(H^-1 S), which leaves X'WX where it is. */
static gamnum_status invert_normal_equations(gn_fitter *fitter, double *inflation) {
    gamnum_fit *fit = fitter->fit;
    int64_t p = fitter->p;
    gamnum_status status =
        gn_normal_invert(&fitter->normal, fit->covariance, &fit->logdet, inflation);
    if (status != GAMNUM_OK) {
        *inflation = INFINITY;
        return status < 0 ? status : GAMNUM_OK;
    }
    for (int64_t j = 0; j < p; j++) {
        fit->coefficient_edf[j] = fitter->dropped[j] == 0;
    }
    for (int64_t j = 0; fitter->total_penalty && j < p; j++) {
        for (int64_t i = j; i < p; i++) {
            double product = fit->covariance[i + j * p] * fitter->total_penalty[i + j * p];
            fit->coefficient_edf[j] -= product;
            fit->coefficient_edf[i] -= i > j ? product : 0;
        }
    }
    return GAMNUM_OK;
}

static int64_t list_dropped(const gn_fitter *fitter) {
    int64_t count = 0;
    for (int64_t j = 0; j < fitter->p; j++) {
        if (fitter->dropped[j] != 0) {
            fitter->fit->dropped[count++] = j;
        }
    }
    return count;
}

static gamnum_status take_statistics(gn_fitter *fitter) {
    gamnum_design *design = fitter->design;
    gamnum_fit *fit = fitter->fit;
    unsigned extras =
        (fitter->has_eta ? 0 : GN_WITH_ETA) | (fitter->has_gram ? 0 : gn_gram_if_due(fitter));
    GN_CHECK(extras ? gn_evaluate(fitter, fitter->here, extras) : GAMNUM_OK);
    fitter->has_gram |= extras & GN_WITH_GRAM;
    if (!fitter->why_qr) {
        double inflation = 0;
        GN_CHECK(gn_leads(design) ? invert_normal_equations(fitter, &inflation) : GAMNUM_OK);
        GN_CHECK(gn_shards_take_from(design, 0, &inflation, 1));
        /* A search that ends at slopes of 1e-4 has no use for more than five digits. */
        if (!(inflation < (fitter->selects ? GN_STEP_INFLATION : GN_RESULT_INFLATION))) {
            fitter->why_qr =
                "switched to QR: edf and logdet would lose digits in the normal equations";
        }
    }
    if (fitter->why_qr) {
        GN_CHECK(fitter->has_stack ? GAMNUM_OK : gn_factor_stack(fitter));
        fitter->has_stack = false;
        if (gn_leads(design)) {
            GN_CHECK(gn_stack_conclude(&fitter->stack, fitter->dropped, fit->covariance,
                                       fit->coefficient_edf, &fit->logdet));
        }
    }
    GN_CHECK(gn_shards_take_from(design, 0, &fit->logdet, 1));
    GN_CHECK(gn_shards_take_from(design, 0, fitter->dropped, fitter->p));
    return gn_shards_take_from(design, 0, fit->coefficient_edf, fitter->p * (fitter->p + 1));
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

gamnum_status gn_conclude(gn_fitter *fitter) {
    gn_point *here = fitter->here;
    gamnum_fit *fit = fitter->fit;
    fit->saturated = (int64_t)here->totals[GN_SUM_SATURATED];
    bool had_margin = here->rows.barrier > 0;
    if (had_margin || here->rows.weights != GN_FISHER) {
        here->rows.barrier = 0;
        here->rows.weights = GN_FISHER;
        fitter->has_gram = fitter->has_stack = fitter->has_eta = false;
    }
    GN_CHECK(take_statistics(fitter));

    memcpy(fit->beta, here->beta, (size_t)fit->p * sizeof *fit->beta);
    memcpy(fit->sp, fitter->penalties->sp, (size_t)fit->penalty_count * sizeof *fit->sp);
    fit->rank = fit->p - list_dropped(fitter);
    fit->deviance = here->totals[GN_SUM_DEVIANCE];
    fit->penalized_deviance = here->objective;
    fit->edf = 0;
    for (int64_t j = 0; j < fit->p; j++) {
        fit->edf += fit->coefficient_edf[j];
    }
    fit->scale = gn_scale_estimate(&fitter->response, here->totals[GN_SUM_PEARSON], fit->edf);
    for (int64_t j = 0; j < fit->p; j++) {
        fit->se[j] =
            fitter->dropped[j] != 0 ? 0 : sqrt(fit->scale * fit->covariance[j + j * fit->p]);
    }
    write_warning(fit, fitter->model->family, had_margin);
    return GAMNUM_OK;
}
