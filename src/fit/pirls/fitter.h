/* One fit in progress. Every call here is collective. */
#ifndef GN_FIT_PIRLS_FITTER_H
#define GN_FIT_PIRLS_FITTER_H

#include "src/fit/model.h"
#include "src/fit/solver/augmented_qr.h"
#include "src/fit/solver/normal.h"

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
    gn_penalties *penalties;
    bool selects; /* the penalties' sp, whose score needs the last pass at Newton's weights */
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

static inline bool gn_has_constant_weights(const gn_fitter *fitter) {
    return gn_is_linear(fitter->model->family, fitter->model->link);
}

enum { GN_WITH_GRAM = 1, GN_WITH_ETA = 2 };

/* One pass over X at a point whose rows and beta are set. It notes nothing in has_gram or has_eta.
 */
gamnum_status gn_evaluate(gn_fitter *fitter, gn_point *point, unsigned extras);

/* Brings the total penalty and `here` up to date with the penalties' sp, with no pass over X. */
gamnum_status gn_adopt_sp(gn_fitter *fitter);

/* Makes `next`, evaluated with these extras, the current point. */
void gn_move(gn_fitter *fitter, unsigned extras);

/* GN_WITH_GRAM if the next solve will need a new one. */
unsigned gn_gram_if_due(const gn_fitter *fitter);

/* Evaluates `here` again with Newton's weights raised this far toward Fisher's. */
gamnum_status gn_take_caution(gn_fitter *fitter, double fisher_fraction);

/* Sets the step from `here`, and the news. It turns to cautious weights or to QR as it must. */
gamnum_status gn_find_step(gn_fitter *fitter);

/* Factors the stack for `here`, with the outcome in the news. */
gamnum_status gn_factor_stack(gn_fitter *fitter);

/* What the step that was found last promises. */
gn_convergence gn_convergence_here(const gn_fitter *fitter, double last_gain);

/* Sets `here` to beta, or to a start from the data if beta is absent or out of range. */
gamnum_status gn_start(gn_fitter *fitter, gamnum_view beta);

/* Iterates from `here`. On GAMNUM_NOT_CONVERGED, that is the best point found. */
gamnum_status gn_descend(gn_fitter *fitter);

/* The same while choosing the penalties' sp. It fills the result's REML fields. */
gamnum_status gn_select_smoothing(gn_fitter *fitter);

/* A result with nothing in it yet, or NULL. */
gamnum_fit *gn_fit_allocate(const gn_fitter *fitter);

/* Fills the result from `here`. */
gamnum_status gn_conclude(gn_fitter *fitter);

/* A fit of a checked model; *fit is as gamnum_pirls leaves it, but for gn_shards_finish. */
gamnum_status gn_pirls(gamnum_design *design, const gamnum_model *model, gn_penalties *penalties,
                       bool selects, gamnum_fit **fit);

#endif
