/* A fit's criterion over all of its parameters, in their coordinates. The calls are collective. */
#ifndef GN_FIT_SMOOTHING_SCORER_H
#define GN_FIT_SMOOTHING_SCORER_H

#include "src/fit/search/criterion.h"
#include "src/fit/search/parameters.h"

typedef struct gn_scorer {
    gn_fitter *fitter;
    const gn_criterion *criterion;
    void *state;
    double *data;   /* diag(X'WX) at the start, on the leading shard */
    gn_score score; /* the last, on the leading shard; but every shard has its value */
    gn_score in_logs;
    void *memory;
} gn_scorer;

/* Takes `data` at the fitter's `here`. A zeroed one may be closed, and one that failed must be. */
gamnum_status gn_scorer_open(gn_scorer *scorer, gn_fitter *fitter);
void gn_scorer_close(gn_scorer *scorer);

/* Before the first score, once the fitter has its first sp. */
gamnum_status gn_scorer_begin(gn_scorer *scorer);

/* The value is infinite if any part is not finite. On a working fit, the thetas stay. */
gamnum_status gn_scorer_score(gn_scorer *scorer, gn_fit_state fit);

/* Makes the last score's derivatives in the sp zero, so that a search leaves them. */
void gn_scorer_hold_sp(gn_scorer *scorer);

/* The criterion's scan, whose step is from the coordinates of the last score. It is not collective.
 */
gamnum_status gn_scorer_scan(gn_scorer *scorer, const double *coordinates, double resolution,
                             double *step, double *gain);

/* Puts the last score in the fit. */
gamnum_status gn_scorer_report(gn_scorer *scorer, bool exact);

#endif
