/* A criterion at the caller's parameters, with no search. */
#include "src/fit/pirls/descent.h"
#include "src/fit/pirls/pirls.h"
#include "src/fit/smoothing/scorer.h"

static gamnum_status score_once(gn_fitter *fitter, gn_scorer *scorer) {
    GN_CHECK(gn_require_thetas(fitter->design->context, fitter->model));
    GN_CHECK(gn_scorer_open(scorer, fitter));
    GN_CHECK(gn_start_at_models_beta(fitter));
    GN_CHECK(gn_scorer_begin(scorer));
    fitter->fit->reml_iterations = 1;
    GN_CHECK(gn_descend(fitter));
    GN_CHECK(gn_scorer_score(scorer, GN_CONVERGED_FIT));
    return gn_scorer_report(scorer, true);
}

static gamnum_status keep_smoothing(gn_fitter *fitter) {
    gn_scorer scorer = {0};
    gamnum_status status = score_once(fitter, &scorer);
    gn_scorer_close(&scorer);
    return status;
}

gamnum_status gamnum_reml_at(gamnum_design *design, const gamnum_model *model, gamnum_fit **fit) {
    return gn_fit_call(design, model, keep_smoothing, fit);
}
