/* A search of the working model's whole range, for the basin that Newton's method should be in.
 * Nothing here is collective. */
#ifndef GN_FIT_SEARCH_SCAN_H
#define GN_FIT_SEARCH_SCAN_H

#include "src/fit/search/movers.h"

/* A criterion's score of the working linear model: a fit's quadratic approximation, whose sp can
 * move with no pass over X. It is the true score where the weights are constant, and otherwise has
 * the true gradient at the fit. */
typedef struct gn_working_model {
    size_t size; /* of the state */

    /* It keeps the criterion's state, whose last score it starts from, and opens the movers. The
     * state starts as zeros, and is closed in any case. */
    gamnum_status (*open)(void *state, const void *criterion, gn_movers *movers);
    void (*close)(void *state);

    /* Goes to the fit. */
    gamnum_status (*reset)(void *state);

    /* The next two change this penalty's log sp. A move ends the selection, and is allowed only
     * where the change is finite. */
    gamnum_status (*select)(void *state, int64_t penalty);
    double (*score_change)(const void *state, double step);
    void (*move)(void *state, double step);
} gn_working_model;

/* Sets *gain to the greatest fall in the score that the working model expects and, unless that is
 * 0, `step` to the change in each log sp that gives it. A penalty that is no mover keeps the step
 * that it had. A move that gains less than `resolution` is left to Newton's method. */
gamnum_status gn_scan(const gn_working_model *model, const void *criterion, gamnum_context *context,
                      double resolution, double *step, double *gain);

#endif
