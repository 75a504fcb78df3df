/* One search for the smoothing parameters and thetas, from one start. Each trial is a fit and its
 * score (scorer.h). A scan picks the basin, and Newton's method (search.h) finds its bottom. The
 * calls are collective: the leading shard decides, and tells the others. */
#ifndef GN_FIT_SMOOTHING_SELECTION_H
#define GN_FIT_SMOOTHING_SELECTION_H

#include "src/fit/smoothing/scorer.h"

typedef enum gn_trial_kind {
    GN_TRUE_TRIAL,
    GN_SCOUT_TRIAL, /* the same with no scans */
    GN_THETA_TRIAL, /* a scout's, with the sp held */
    GN_FAR_TRIAL,   /* on the working model, with scans */
    GN_NEAR_TRIAL   /* the same without */
} gn_trial_kind;

enum { GN_MOST_SCOUT_TRIALS = 30 };

typedef struct gn_selection {
    gn_fitter *fitter;
    gn_scorer scorer;
    gn_search search;
    gn_trial_kind kind;
    int64_t trials; /* of the current search */
    int lost_jumps;
    double enough_gain; /* for the next fit; 0 if it must converge */
    double *first;      /* the coordinates where the next search will start */
    double *origin;     /* and where the first did */
    double *jump, *best_beta, *spare_beta;
    bool crossed_ridge;         /* the opening jump went uphill in some parameter */
    bool may_finish, finishing; /* from the best trial, at a smaller slope than the usual */
    bool undercut;              /* another search went lower, but found no minimum */
    bool best_is_rough, best_is_saturated, best_is_on_edge;
    bool cold; /* the last fit is no start for the next */
    void *memory;
} gn_selection;

/* It must be closed even if this fails. */
gamnum_status gn_selection_open(gn_selection *work, gn_fitter *fitter);
void gn_selection_close(gn_selection *work);

/* From `first`, which the fitter has already taken, and which is left at the best trial. It ends
 * where every slope is below `slope`, or well below it in a true search that affords care. */
gamnum_status gn_search_to(gn_selection *work, gn_trial_kind kind, double slope);

/* Makes the best trial's parameters and beta the start of the next fit. */
gamnum_status gn_resume_at_best(gn_selection *work);

/* Fits and scores the best trial again, unless it was the last. */
gamnum_status gn_return_to_best(gn_selection *work);

static inline double gn_slope_tolerance(const gn_fitter *fitter) {
    return 10 * sqrt(fitter->model->tolerance);
}

/* A trial takes a few milliseconds at most, and the tolerance is no looser than the default. */
static inline bool gn_affords_care(const gn_fitter *fitter) {
    double p = (double)fitter->p;
    return fitter->response.rows * p * p <= 1e7 && fitter->model->tolerance <= 1e-10;
}

static inline bool gn_has_free_sp(const gn_fitter *fitter) {
    return gn_count_free(fitter, 0, fitter->penalties->count) > 0;
}

#endif
