/* A safeguarded Newton search over the logs of the smoothing parameters. It sees only scores: the
 * caller evaluates `trial`, and asks what to do next. */
#ifndef GN_FIT_SMOOTHING_SEARCH_H
#define GN_FIT_SMOOTHING_SEARCH_H

#include "src/design/design.h"

typedef struct gn_score {
    double value; /* infinite if the fit failed; then nothing else is set */
    double noise; /* in the value; infinite if only the gradient can be trusted */
    double gradient_noise;
    double *gradient, *hessian; /* a parameter whose entries are zero stays where it is */
    double *penalty_term; /* each penalty's own term in the gradient: beta' S beta / (2 scale) */
} gn_score;

typedef enum gn_search_verdict {
    GN_SEARCH_ON,
    GN_SEARCH_DONE,   /* at the trial that was just judged */
    GN_SEARCH_STALLED /* no step from `best` helps */
} gn_search_verdict;

typedef struct gn_search {
    gamnum_context *context;
    int64_t count;
    double tolerance; /* of the gradient */
    double *trial;
    gn_search_verdict verdict;

    double *best;
    gn_score at_best;
    double radius; /* the most that a step may change a parameter */
    int blind_trials;
    double *correction; /* to the Hessian, once `scale` has brought that to a unit diagonal */
    double *step, *scale, *misfit, *values, *vectors;
    void *memory;
} gn_search;

/* A zeroed search may be closed, and one that failed to open must be. */
gamnum_status gn_search_open(gn_search *search, gamnum_context *context, int64_t count,
                             double tolerance);
void gn_search_close(gn_search *search);

/* Takes the score at `trial`, which must be finite the first time, and sets the verdict and the
 * next trial. */
gamnum_status gn_search_judge(gn_search *search, const gn_score *score);

/* The largest entry of the gradient at `best`. */
double gn_search_slope(const gn_search *search);

#endif
