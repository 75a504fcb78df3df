/* Coordinate descent on a working model, in which each step goes to the lowest dip on a grid over
 * one sp's whole range. So it crosses the ridges that stop Newton's method. */
#ifndef GN_BASE_MANY_SCAN_H
#define GN_BASE_MANY_SCAN_H

#include "base/many/descent.h"

/* In log sp. A dip in the score is a few of these wide, and lies near some coefficient's balance.
 */
#define GN_SCAN_SPACING 1.25
#define GN_SCAN_MARGIN 6.0
enum { GN_MOST_SCAN_POINTS = 48, GN_MOST_SWEEPS = 4 };

/* Less gain than this is not worth a trial. */
#define GN_LEAST_SCAN_GAIN 0.005

/* A working model may be wrong by this multiple of the third-order term that it lacks. With few
 * counts, that hides whole basins. But none that looks worse by more than the second is tried. */
#define GN_DOUBT 1.6
#define GN_MOST_DOUBT 5.0

/* The log sp at which a penalty weighs as much as the data, over the coefficients that it covers.
 */
typedef struct gn_balance {
    double least, mean, most;
} gn_balance;

GN_TEAM_CALL gn_balance gn_balance_of(const gn_working_fit *work, int penalty) {
    const double *diagonal = gn_column(work->numbers.diagonals, work->n, penalty);
    double count = 0;
    gn_balance balance = {INFINITY, 0, -INFINITY};
    for (int a = 0; a < work->model->penalized; a++) {
        double data = work->point.gram[a + a * work->n];
        if (diagonal[a] > 0 && data > 0) {
            double even = log(data / diagonal[a]);
            balance.least = gn_lesser(even, balance.least);
            balance.most = gn_greater(even, balance.most);
            balance.mean += (even - balance.mean) / ++count;
        }
    }
    return balance;
}

/* The working model's step from its point, squared in X'WX over the scale. */
GN_TEAM_STEP double gn_step_size(const gn_working_fit *work) {
    return work->precision * gn_team_form(work->point.gram, work->step, work->n);
}

/* The score less what it may be wrong by. A step of the size `reach` changes the weights by a
 * factor of e. */
GN_TEAM_CALL double gn_hopeful_value(gn_descent *descent, const double *x, double reach) {
    double value = gn_working_value(&descent->work, x);
    double size = value < INFINITY && reach < INFINITY ? gn_step_size(&descent->work) : 0;
    return size > 0 ? value - gn_lesser(GN_DOUBT * size * sqrt(size / reach), GN_MOST_DOUBT)
                    : value;
}

/* Moves x(j) to the grid's lowest dip, as parabolas place them, if that is lower. */
GN_TEAM_STEP bool gn_scan_one(gn_descent *descent, int j, double reach) {
    gn_balance balance = gn_balance_of(&descent->work, j);
    double first = gn_greater(balance.least - GN_SCAN_MARGIN, descent->floor[j]);
    double span = (balance.most + GN_SCAN_MARGIN - first) / GN_SCAN_SPACING;
    int points = (int)gn_clamped(span + 1, 0, GN_MOST_SCAN_POINTS);
    double lowest = descent->value - GN_LEAST_SCAN_GAIN;
    double place = NAN;
    double left = INFINITY;
    double middle = INFINITY;
    gn_team_copy(descent->x, descent->trial, descent->work.count);
    for (int i = 0; i <= points; i++) {
        GN_ONCE { descent->trial[j] = first + i * GN_SCAN_SPACING; }
        double right = i < points ? gn_hopeful_value(descent, descent->trial, reach) : INFINITY;
        if (middle < left && middle <= right) {
            double bend = left + right - 2 * middle;
            double offset = bend < INFINITY ? (left - right) / (2 * bend) : 0;
            double value = offset == 0 ? middle : middle - bend * offset * offset / 2;
            double dip = first + (i - 1 + offset) * GN_SCAN_SPACING;
            bool wins = value < lowest && fabs(dip - descent->x[j]) > GN_SCAN_SPACING;
            place = wins ? dip : place;
            lowest = wins ? value : lowest;
        }
        left = middle;
        middle = right;
    }
    GN_ONCE { descent->trial[j] = place; }
    double value = isnan(place) ? INFINITY : gn_hopeful_value(descent, descent->trial, reach);
    if (!(value < descent->value - GN_LEAST_SCAN_GAIN)) {
        return false;
    }
    gn_team_copy(descent->trial, descent->x, descent->work.count);
    descent->value = value;
    return true;
}

/* A log sp above this leaves its penalty's shapes nothing to speak of. */
GN_TEAM_STEP double gn_flattening(const gn_working_fit *work, int j) {
    return gn_balance_of(work, j).most + GN_SCAN_MARGIN / 2;
}

GN_TEAM_CALL bool gn_in_other_basin(const gn_descent *descent, const double *x) {
    bool apart = false;
    for (int j = 0; j < descent->work.model->penalty_count; j++) {
        double flat = gn_flattening(&descent->work, j);
        apart =
            apart || fabs(gn_lesser(descent->x[j], flat) - gn_lesser(x[j], flat)) > GN_SCAN_SPACING;
    }
    return apart;
}

/* Two penalties can each leave a shape to the other, as a curve's and its null space's do, and then
 * neither sp gains by moving alone. So this flattens one, frees the others that are flat, and
 * descends. It goes back unless that is lower. */
GN_TEAM_STEP bool gn_try_without(gn_descent *descent, int j) {
    const gn_working_fit *work = &descent->work;
    double flat = gn_flattening(work, j);
    double value = descent->value;
    if (!gn_moves(work, j) || !(descent->x[j] < flat)) {
        return false;
    }
    gn_team_copy(descent->x, descent->kept, work->count);
    for (int k = 0; k < work->model->penalty_count; k++) {
        double freed = gn_greater(gn_balance_of(work, k).mean, descent->floor[k]);
        double x = k == j              ? flat
                   : gn_moves(work, k) ? gn_lesser(descent->x[k], freed + 1)
                                       : descent->x[k];
        GN_ONCE { descent->x[k] = x; }
    }
    if (gn_stand_at(descent, descent->x)) {
        gn_find_slopes(descent);
        gn_descend_within(descent, 4 * GN_LONGEST_STEP, 0);
    }
    bool wins =
        descent->value < value - GN_LEAST_SCAN_GAIN && gn_in_other_basin(descent, descent->kept);
    gn_team_copy(descent->kept, descent->x, wins ? 0 : work->count);
    descent->value = wins ? descent->value : value;
    return wins;
}

GN_TEAM_CALL bool gn_try_without_each(gn_descent *descent) {
    const gn_batch_model *model = descent->work.model;
    bool moved = false;
    gn_forget_correction(descent);
    gn_stand_at(descent, descent->x);
    for (int j = 0; j < model->penalty_count; j++) {
        moved =
            (gn_sp_fact(&descent->work, GN_SP_HAS_RIVAL, j) != 0 && gn_try_without(descent, j)) ||
            moved;
    }
    gn_stand_at(descent, descent->x);
    return moved;
}

/* Goes round the penalties until none has moved for a whole turn, and stands there. The correction
 * holds only nearby, so it is forgotten. True if any moved. */
GN_TEAM_CALL bool gn_scan_all(gn_descent *descent, double reach) {
    int count = descent->work.model->penalty_count;
    bool moved = false;
    gn_forget_correction(descent);
    descent->value = gn_hopeful_value(descent, descent->x, reach);
    for (int turn = 0, end = count; turn < end && turn < GN_MOST_SWEEPS * count; turn++) {
        if (gn_moves(&descent->work, turn % count) && gn_scan_one(descent, turn % count, reach)) {
            moved = true;
            end = turn + count;
        }
    }
    gn_stand_at(descent, descent->x);
    return moved;
}

#endif
