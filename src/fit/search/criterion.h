/* What the search over smoothing parameters asks of a criterion. A score is in units of a log
 * likelihood, with its derivatives in the log of each whole sp. parameters.h takes it from there.
 *
 * The calls are collective unless they say otherwise, and the leading shard alone gets a score. */
#ifndef GN_FIT_SEARCH_CRITERION_H
#define GN_FIT_SEARCH_CRITERION_H

#include "src/fit/search/scan.h"
#include "src/fit/search/search.h"

/* The fitter's `here`, when a score is taken. */
typedef enum gn_fit_state {
    GN_CONVERGED_FIT,
    GN_ROUGH_FIT,  /* its untaken step counts, to first order */
    GN_WORKING_FIT /* only the sp have changed since its pass, and the score must take none */
} gn_fit_state;

typedef struct gn_criterion {
    size_t size; /* of the state, which starts as zeros and must then be closed in any case */

    /* It keeps `data`, the leader's diag(X'WX) at the start, and may give it to every shard. */
    gamnum_status (*open)(void *state, gn_fitter *fitter, double *data);
    void (*close)(void *state);

    /* Over the penalties alone, fixed ones included. */
    gamnum_status (*score)(void *state, gn_fit_state fit, gn_score *score);

    /* Sets the thetas' entries, once that score has been widened for them. On the leader alone.
     * NULL if the criterion estimates none. */
    void (*add_thetas)(void *state, gn_score *score);

    const gn_working_model *working_model; /* for gn_scan */

    /* From the last score, which is finite and widened, sets the leader's reml, reml_hessian and
     * beta_derivatives in the fit, and everyone's reml_scale and reml_hessian_is_exact. A
     * reml_scale that is left NaN becomes the fit's scale. */
    gamnum_status (*report)(void *state, const gn_score *score, bool exact);

    /* So it gets more starts. Its values must compare under separation too. */
    bool has_many_minima;
} gn_criterion;

#endif
