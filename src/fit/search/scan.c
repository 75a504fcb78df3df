/* Coordinate descent on the working model, in which each step goes to the lowest
 * score on a grid over one log sp's whole range. So it crosses the ridges that stop Newton's
 * method. Optimizing on the working model is performance iteration (Gu 1992, JCGS 1, 169-179); here
 * it only proposes points, and the true score judges them. */
#include "src/fit/search/scan.h"

#include <stdlib.h>
#include <string.h>

/* In log sp. A dip in the score is several of these wide. */
static const double spacing = 0.5;
enum { MOST_POINTS = 56 }; /* on each side of the fit */

/* A parameter that runs off stops this fraction of the resolution short of its limiting score,
 * where it has digits left. */
static const double tail_gap = 0.15;

enum { MOST_SWEEPS = 10 };

/* Each of two flattened curves can look like noise to the other, and each of two overlapping
 * penalties can do the other's work. So a second descent starts with every log sp this much lower,
 * and a third goes round backward, if the penalties' ranks make that a matter of milliseconds. */
static const double low_start = -4;
enum { FROM_FIT, FROM_LOW, BACKWARD, STARTS };
enum { MOST_ROWS_FOR_RESTARTS = 200 };

typedef struct scan_state {
    const gn_working_model *model;
    void *state;
    gn_movers movers;
    int64_t count, selected;
    double resolution;

    /* Both are changes since the fit. */
    double *log_sp;
    double score;
} scan_state;

static bool can_move(const scan_state *scan, int64_t penalty) {
    return scan->movers.budget > 0 && gn_mover_rank(&scan->movers, penalty) > 0;
}

static gamnum_status select_penalty(scan_state *scan, int64_t penalty) {
    scan->selected = penalty;
    gn_pay_for_selection(&scan->movers, penalty);
    return scan->model->select(scan->state, penalty);
}

static double score_change(const scan_state *scan, double step) {
    double change = scan->model->score_change(scan->state, step);
    return isfinite(change) ? change : INFINITY;
}

static void move(scan_state *scan, double step) {
    scan->score += score_change(scan, step);
    scan->log_sp[scan->selected] += step;
    gn_pay_for_move(&scan->movers, scan->selected);
    scan->model->move(scan->state, step);
}

/* How far a log sp may go from the fit's before the working model's rounding shows. */
static double reach_of(const scan_state *scan) {
    double rounding = DBL_EPSILON * scan->movers.rounding_growth;
    return fmin(log(0.01 / rounding), MOST_POINTS * spacing);
}

/* The shortest step to the selected penalty's lowest score. */
static double best_step(const scan_state *scan) {
    double now = scan->log_sp[scan->selected];
    double reach = reach_of(scan);
    int below = (int)fmax((reach + now) / spacing, 0);
    int last = below + (int)fmax((reach - now) / spacing, 0);
    double scores[2 * MOST_POINTS + 2] = {0};
    int best = below;
    for (int i = 0; i <= last; i++) {
        scores[i] = score_change(scan, (i - below) * spacing);
        best = scores[i] < scores[best] ? i : best;
    }
    double enough = scores[best] + tail_gap * scan->resolution;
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
static gamnum_status descend(scan_state *scan, bool backward) {
    int64_t count = scan->count;
    for (int64_t turn = 0, end = count; turn < gn_min(end, MOST_SWEEPS * count); turn++) {
        int64_t penalty = backward ? count - 1 - turn % count : turn % count;
        if (can_move(scan, penalty)) {
            GN_CHECK(select_penalty(scan, penalty));
            double step = best_step(scan);
            if (score_change(scan, step) < -scan->resolution) {
                move(scan, step);
                end = turn + count;
            }
        }
    }
    return GAMNUM_OK;
}

static gamnum_status lower_every_sp(scan_state *scan) {
    for (int64_t j = 0; j < scan->count; j++) {
        if (can_move(scan, j)) {
            GN_CHECK(select_penalty(scan, j));
            if (isfinite(score_change(scan, low_start))) {
                move(scan, low_start);
            }
        }
    }
    return GAMNUM_OK;
}

static gamnum_status descend_from_starts(scan_state *scan, double *step, double *gain) {
    scan->count = scan->movers.fitter->penalties->count;
    scan->log_sp = gn_zeros(scan->count);
    GN_CHECK(scan->log_sp ? GAMNUM_OK : gn_no_memory(scan->movers.fitter->design->context));
    int starts = scan->movers.rows <= MOST_ROWS_FOR_RESTARTS ? STARTS : 1;
    for (int start = 0; start < starts; start++) {
        scan->score = 0;
        memset(scan->log_sp, 0, (size_t)scan->count * sizeof(double));
        GN_CHECK(scan->model->reset(scan->state));
        GN_CHECK(start == FROM_LOW ? lower_every_sp(scan) : GAMNUM_OK);
        GN_CHECK(descend(scan, start == BACKWARD));
        if (-scan->score > *gain + scan->resolution) {
            *gain = -scan->score;
            for (int64_t j = 0; j < scan->count; j++) {
                step[j] = gn_mover_rank(&scan->movers, j) > 0 ? scan->log_sp[j] : step[j];
            }
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_scan(const gn_working_model *model, const void *criterion, gamnum_context *context,
                      double resolution, double *step, double *gain) {
    *gain = 0;
    scan_state scan = {.model = model, .state = calloc(1, model->size), .resolution = resolution};
    GN_CHECK(scan.state ? GAMNUM_OK : gn_no_memory(context));
    gamnum_status status = model->open(scan.state, criterion, &scan.movers);
    if (status == GAMNUM_OK && scan.movers.rows > 0) {
        status = descend_from_starts(&scan, step, gain);
    }
    model->close(scan.state);
    gn_movers_close(&scan.movers);
    free(scan.state);
    free(scan.log_sp);
    return status;
}
