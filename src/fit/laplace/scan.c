/* Coordinate descent on the working model (working_model.c), in which each step goes to the lowest
 * score on a grid over one log sp's whole range. So it crosses the ridges that stop Newton's
 * method. Optimizing on the working model is performance iteration (Gu 1992, JCGS 1, 169-179); here
 * it only proposes points, and the true score judges them. */
#include "src/fit/laplace/scan.h"

#include "src/fit/laplace/working_model.h"

/* In log sp. A dip in the score is several of these wide. */
static const double spacing = 0.5;
enum { MOST_POINTS = 56 }; /* on each side of the fit */

/* Less gain than this is left to Newton's method. */
static const double least_gain = 0.02;

/* A parameter that runs off stops this far from its limiting score, where it has digits left. */
static const double tail_gap = 0.003;

enum { MOST_SWEEPS = 10 };

/* Each of two flattened curves can look like noise to the other. So a second descent starts with
 * every log sp this much lower, if the penalties' ranks make that a matter of milliseconds. */
static const double low_start = -4;
enum { MOST_ROWS_FOR_LOW_START = 200 };

/* How far a log sp may go from the fit's before the working model's rounding shows. */
static double reach_of(const gn_working_model *model) {
    double rounding = DBL_EPSILON * model->laplace->inverse.rounding_growth;
    return fmin(log(0.01 / rounding), MOST_POINTS * spacing);
}

/* The shortest step to the selected penalty's lowest score. */
static double best_step(const gn_working_model *model) {
    double now = model->log_sp[model->selected];
    double reach = reach_of(model);
    int below = (int)fmax((reach + now) / spacing, 0);
    int last = below + (int)fmax((reach - now) / spacing, 0);
    double scores[2 * MOST_POINTS + 2] = {0};
    int best = below;
    for (int i = 0; i <= last; i++) {
        scores[i] = gn_working_score_change(model, (i - below) * spacing);
        best = scores[i] < scores[best] ? i : best;
    }
    double enough = scores[best] + tail_gap;
    int inward = best > below ? -1 : 1;
    while (best != below && scores[best + inward] < enough) {
        best += inward;
    }
    double offset = 0;
    if (best > 0 && best < last) {
        double left = scores[best - 1] - scores[best];
        double right = scores[best + 1] - scores[best];
        offset = left > 0 && right > 0 && isfinite(left + right)
                     ? (left - right) / (2 * (left + right))
                     : 0;
    }
    return (best - below + offset) * spacing;
}

/* Goes round the penalties until none has moved for a whole turn. */
static gamnum_status descend(gn_working_model *model) {
    int64_t count = model->laplace->fitter->penalties->count;
    for (int64_t turn = 0, end = count; turn < gn_min(end, MOST_SWEEPS * count); turn++) {
        if (gn_working_can_move(model, turn % count)) {
            GN_CHECK(gn_working_select(model, turn % count));
            double step = best_step(model);
            if (gn_working_score_change(model, step) < -least_gain) {
                gn_working_move(model, step);
                end = turn + count;
            }
        }
    }
    return GAMNUM_OK;
}

static gamnum_status lower_every_sp(gn_working_model *model) {
    for (int64_t j = 0; j < model->laplace->fitter->penalties->count; j++) {
        if (gn_working_can_move(model, j)) {
            GN_CHECK(gn_working_select(model, j));
            if (isfinite(gn_working_score_change(model, low_start))) {
                gn_working_move(model, low_start);
            }
        }
    }
    return GAMNUM_OK;
}

static gamnum_status scan(gn_working_model *model, double *step, double *gain) {
    int64_t count = model->laplace->fitter->penalties->count;
    int64_t rows = model->first[count];
    int starts = rows == 0 ? 0 : rows <= MOST_ROWS_FOR_LOW_START ? 2 : 1;
    for (int start = 0; start < starts; start++) {
        GN_CHECK(gn_working_reset(model));
        GN_CHECK(start > 0 ? lower_every_sp(model) : GAMNUM_OK);
        GN_CHECK(descend(model));
        if (-model->score > *gain + least_gain) {
            *gain = -model->score;
            for (int64_t j = 0; j < count; j++) {
                step[j] = model->first[j + 1] > model->first[j] ? model->log_sp[j] : step[j];
            }
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_scan(const gn_laplace *laplace, double *step, double *gain) {
    gn_working_model model;
    gamnum_status status = gn_working_open(&model, laplace);
    *gain = 0;
    status = status == GAMNUM_OK ? scan(&model, step, gain) : status;
    gn_working_close(&model);
    return status;
}
