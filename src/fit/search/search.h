/* A safeguarded Newton search over the logs of the smoothing parameters. It sees only scores: the
 * caller evaluates `trial`, and asks what to do next. */
#ifndef GN_FIT_SEARCH_SEARCH_H
#define GN_FIT_SEARCH_SEARCH_H

#include "src/design/design.h"

typedef struct gn_score {
    double value;          /* infinite if the fit failed; then nothing else is set */
    double noise;          /* in the value; infinite if only the gradient can be trusted */
    bool keeps_meaning;    /* the value still tells better from worse where its noise is infinite */
    double gradient_noise; /* from the inverse of H */
    double row_noise;      /* the rounding in a residual, over its standard deviation */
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
    bool improved; /* the trial that was just judged is now `best` */

    double *best, *last; /* of the trials so far */
    gn_score at_best;
    double radius; /* the most that a step may change a parameter */
    int blind_trials;
    int poles_crossed;
    int64_t retreats_due; /* the parameters that gn_search_retreat has yet to raise */
    bool *pinned;         /* each parameter that has met its minimum at a kink, or has none */
    bool jumping;         /* `trial` is not of the search's own choosing */
    double jump_margin;
    gn_search_verdict before_jump;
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

/* Lowers the tolerance, and sets the verdict and the next trial anew. */
gamnum_status gn_search_tighten(gn_search *search, double tolerance);

/* Makes the next trial the last one plus `step`, whatever the verdict was. If its score is surely
 * below the best by `margin`, the search starts afresh from there. If not, the verdict and `best`
 * stand. */
void gn_search_jump(gn_search *search, const double *step, double margin);

/* Past the first pole the fit is in the higher of its minima, and a smoother one may do better with
 * no pole near. So each call then jumps to `best` with another parameter raised. Otherwise it does
 * nothing.
 */
void gn_search_retreat(gn_search *search);

/* How much lower the score at `trial` should be than at `best`, if that is Newton's step. */
double gn_search_promise(const gn_search *search);

/* The largest entry of the gradient at `best`, less what rounding or a kink may have put there. */
double gn_search_slope(const gn_search *search);

#endif
