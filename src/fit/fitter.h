/* One fit in progress. Every call here is collective. */
#ifndef GN_FIT_FITTER_H
#define GN_FIT_FITTER_H

#include "src/fit/model.h"
#include "src/fit/normal.h"
#include "src/fit/stack.h"

/* After a pass's sums come the penalty and its rounding. */
enum { GN_TOTAL_PENALTY = GN_SUM_COUNT, GN_TOTAL_PENALTY_NOISE, GN_TOTAL_COUNT };

typedef struct gn_point {
    gn_row_model rows;
    double *beta;
    double *score, *totals; /* p, and GN_TOTAL_COUNT straight after */
    double objective;       /* the penalized deviance; infinite if a row is out of range */
} gn_point;

/* What the leading shard tells the others after each solve; the step and the mask follow it. */
enum {
    GN_NEWS_STATUS,
    GN_NEWS_INFLATION,
    GN_NEWS_GAIN,
    GN_NEWS_ROUNDING,
    GN_NEWS_LOST,
    GN_NEWS_COUNT
};

typedef struct gn_fitter {
    gamnum_design *design;
    const gamnum_model *model;
    const gn_penalties *penalties;
    gn_response response;
    gn_cache y_cache, weights_cache, offset_cache;
    int64_t p;
    gamnum_fit *fit;

    gn_point points[2], *here, *next;
    double *news, *step, *dropped;
    double *gradient, *total_penalty, *memory;

    gn_normal normal;
    gn_stack stack;
    double last_caution; /* that an indefinite Hessian needed */
    bool gram_has_root;  /* X'WX alone may be good enough to give the stack its triangle */
    bool rank_known;     /* the first solve settles it */
    const char *why_qr;  /* NULL while the normal equations serve */

    /* What holds for `here` and its kind of weights. */
    bool has_gram, has_stack, has_eta;
} gn_fitter;

enum { GN_WITH_GRAM = 1, GN_WITH_ETA = 2 };

/* One pass over X at a point whose rows and beta are set. It notes nothing in has_gram or has_eta.
 */
gamnum_status gn_evaluate(gn_fitter *fitter, gn_point *point, unsigned extras);

/* Makes `next`, evaluated with these extras, the current point. */
void gn_move(gn_fitter *fitter, unsigned extras);

/* GN_WITH_GRAM if the next solve will need a new one. */
unsigned gn_gram_if_due(const gn_fitter *fitter);

/* Evaluates `here` again with Newton's weights raised this far toward Fisher's. */
gamnum_status gn_take_caution(gn_fitter *fitter, double caution);

/* Sets the step from `here`, and the news. It turns to cautious weights or to QR as it must. */
gamnum_status gn_find_step(gn_fitter *fitter);

/* Factors the stack for `here`, with the outcome in the news. */
gamnum_status gn_factor_stack(gn_fitter *fitter);

/* Iterates from the start. On GAMNUM_NOT_CONVERGED, `here` is the best point found. */
gamnum_status gn_descend(gn_fitter *fitter);

/* A zeroed result, or NULL. */
gamnum_fit *gn_fit_allocate(int64_t n, int64_t p);

/* Fills the result from `here`. */
gamnum_status gn_conclude(gn_fitter *fitter);

/* A fit of a checked model; *fit is as gamnum_pirls leaves it, but for gn_shards_finish. */
gamnum_status gn_pirls(gamnum_design *design, const gamnum_model *model,
                       const gn_penalties *penalties, gamnum_fit **fit);

#endif
