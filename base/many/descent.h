/* The lowest score of a working model: by Newton's method within a box, and by a scan of each sp's
 * whole range, which crosses the ridges that stop Newton's method. Neither takes a pass. */
#ifndef GN_BASE_MANY_DESCENT_H
#define GN_BASE_MANY_DESCENT_H

#include "base/many/derivatives.h"

#include <float.h>

typedef struct gn_descent {
    gn_working_model work;
    gn_derivatives slopes;
    double tolerance; /* of the gradient */

    /* What the working model's Hessian lacks, as far as that has been learnt; count x count. */
    double *correction;

    /* Where the descent stands. The working model and the slopes are left there too. */
    double *x;
    double value;

    double *centre; /* of the box */
    double *trial, *scales;
    double *system; /* count x (count + 1), whose last column ends as Newton's step */
} gn_descent;

enum { GN_MOST_DESCENT_STEPS = 30, GN_MOST_SHORTENINGS = 6, GN_MOST_SWEEPS = 4 };

/* The most that one step changes a coordinate. */
#define GN_LONGEST_STEP 5.0

/* A term whose gradient is below this has about twice as many degrees of freedom left to lose. */
#define GN_TAIL_GRADIENT 0.1

GN_TEAM_STEP double gn_clamp(double value, double least, double most) {
    return gn_lesser(gn_greater(value, least), most);
}

GN_TEAM_STEP double gn_corrected_slope(const gn_descent *descent, const double *x, int j) {
    int count = descent->work.count;
    double slope = 0;
    for (int k = 0; k < count; k++) {
        slope += descent->correction[k + j * count] * (x[k] - descent->work.point.x[k]);
    }
    return slope;
}

GN_TEAM_CALL double gn_corrected_value(gn_descent *descent, const double *x) {
    double sum = 0;
    GN_EACH(j, descent->work.count) {
        sum += gn_corrected_slope(descent, x, j) * (x[j] - descent->work.point.x[j]);
    }
    return gn_team_sum(sum) / 2 + gn_working_value(&descent->work, x);
}

GN_TEAM_CALL void gn_find_slopes(gn_descent *descent) {
    int count = descent->work.count;
    gn_differentiate(&descent->work, &descent->slopes);
    GN_EACH(j, count) { descent->slopes.gradient[j] += gn_corrected_slope(descent, descent->x, j); }
    GN_EACH(i, count * count) { descent->slopes.hessian[i] += descent->correction[i]; }
}

/* False if the score is not finite there. */
GN_TEAM_CALL bool gn_stand_at(gn_descent *descent, const double *x) {
    gn_team_copy(x, descent->x, descent->work.count);
    descent->value = gn_corrected_value(descent, descent->x);
    return descent->value < INFINITY;
}

GN_TEAM_STEP double gn_gradient_noise(const gn_descent *descent) {
    return 1e-10 + DBL_EPSILON * descent->slopes.inflation;
}

GN_TEAM_STEP double gn_value_noise(const gn_descent *descent) {
    const gn_working_model *work = &descent->work;
    return 1e-13 * (fabs(descent->value) + work->precision * fabs(work->penalized_deviance)) +
           10 * gn_gradient_noise(descent);
}

GN_TEAM_STEP double gn_curvature(const gn_descent *descent, int j) {
    return descent->slopes.hessian[j + j * descent->work.count];
}

/* Toward either end of its range, a coordinate's effect on the score dies off exponentially. */
GN_TEAM_STEP bool gn_is_on_tail(const gn_descent *descent, int j) {
    double slope = fabs(descent->slopes.gradient[j]);
    return slope < GN_TAIL_GRADIENT && fabs(fabs(gn_curvature(descent, j)) - slope) < slope / 4;
}

GN_TEAM_STEP bool gn_is_blocked(const gn_descent *descent, int j, double radius) {
    double gone = descent->x[j] - descent->centre[j];
    return (descent->slopes.gradient[j] < 0 ? gone : -gone) >= radius * (1 - 1e-9);
}

/* On a concave tail the gradient is small too, but the minimum lies back inside. */
GN_TEAM_STEP bool gn_is_settled(const gn_descent *descent, int j) {
    double slope = fabs(descent->slopes.gradient[j]);
    double noise = gn_gradient_noise(descent);
    bool overshot = gn_curvature(descent, j) < 0 && gn_is_on_tail(descent, j) && slope > 10 * noise;
    return slope <= descent->tolerance / 2 + noise && !overshot;
}

/* Scales the Hessian to a unit diagonal, after raising that until no lone step is too long. A
 * coordinate that has run far enough stays. False if all are settled. */
GN_TEAM_STEP bool gn_choose_scales(const gn_descent *descent, double radius, double theta_radius) {
    double unsettled = 0;
    GN_EACH(j, descent->work.count) {
        double curvature = fabs(gn_curvature(descent, j));
        bool settled = gn_is_settled(descent, j);
        bool is_sp = j < descent->work.model->penalty_count;
        bool stays = gn_is_blocked(descent, j, is_sp ? radius : theta_radius) ||
                     (settled && curvature <= descent->tolerance);
        double least = fabs(descent->slopes.gradient[j]) / GN_LONGEST_STEP;
        descent->scales[j] = stays ? 0 : 1 / sqrt(gn_greater(curvature, least));
        unsettled += stays || settled ? 0 : 1;
    }
    return gn_team_sum(unsettled) > 0;
}

/* Newton's step along an exponential is always 1, however far there is to go. */
GN_TEAM_STEP double gn_lengthened(const gn_descent *descent, int j, double step) {
    double slope = fabs(descent->slopes.gradient[j]);
    double downhill = descent->slopes.gradient[j] < 0 ? 1 : -1;
    if (!gn_is_on_tail(descent, j) || fabs(step - downhill) > 0.4) {
        return step;
    }
    double ratio = gn_curvature(descent, j) > 0 ? slope / (0.4 * descent->tolerance)
                                                : GN_TAIL_GRADIENT / slope;
    return downhill * gn_clamp(log(ratio), 0.5, GN_LONGEST_STEP);
}

/* The diagonal is made positive, and then raised until the Hessian is positive definite. */
GN_TEAM_STEP bool gn_find_newton_step(const gn_descent *descent) {
    int count = descent->work.count;
    const double *scales = descent->scales;
    double *step = gn_column(descent->system, count, count);
    for (int round = 0; round < 8; round++) {
        double diagonal = round == 0 ? 1 + 1e-6 : 1 + ldexp(0.1, 2 * (round - 1));
        for (int k = 0; k < count; k++) {
            GN_EACH(j, count) {
                descent->system[j + k * count] =
                    j == k ? diagonal
                           : scales[j] * descent->slopes.hessian[j + k * count] * scales[k];
            }
        }
        GN_EACH(j, count) { step[j] = -scales[j] * descent->slopes.gradient[j]; }
        if (gn_team_solve(descent->system, count)) {
            GN_EACH(j, count) { step[j] = gn_lengthened(descent, j, step[j] * scales[j]); }
            return true;
        }
    }
    return false;
}

GN_TEAM_STEP double gn_largest(const double *values, int count) {
    double largest = 0;
    for (int j = 0; j < count; j++) {
        largest = gn_greater(fabs(values[j]), largest);
    }
    return largest;
}

GN_TEAM_STEP bool gn_step_downhill(gn_descent *descent, double radius, double theta_radius) {
    int count = descent->work.count;
    const double *step = gn_column(descent->system, count, count);
    double length = gn_lesser(1, GN_LONGEST_STEP / gn_largest(step, count));
    double enough = descent->value + gn_value_noise(descent);
    for (int round = 0; round < GN_MOST_SHORTENINGS; round++) {
        GN_EACH(j, count) {
            double reach = j < descent->work.model->penalty_count ? radius : theta_radius;
            descent->trial[j] = gn_clamp(descent->x[j] + length * step[j],
                                         descent->centre[j] - reach, descent->centre[j] + reach);
        }
        double value = gn_corrected_value(descent, descent->trial);
        if (value <= enough) {
            gn_team_copy(descent->trial, descent->x, count);
            descent->value = value;
            return true;
        }
        length /= 3;
    }
    gn_stand_at(descent, descent->x);
    return false;
}

/* From where it stands with its slopes, and no further from there than the radii. */
GN_TEAM_CALL void gn_descend_within(gn_descent *descent, double radius, double theta_radius) {
    gn_team_copy(descent->x, descent->centre, descent->work.count);
    for (int round = 0; round < GN_MOST_DESCENT_STEPS; round++) {
        if (!gn_choose_scales(descent, radius, theta_radius) || !gn_find_newton_step(descent) ||
            !gn_step_downhill(descent, radius, theta_radius)) {
            return;
        }
        gn_find_slopes(descent);
    }
}

/* ---- The scan ---- */

/* In log sp. A dip in the score is a few of these wide. */
#define GN_SCAN_SPACING 1.25

/* Less gain than this is left to Newton's method. */
#define GN_LEAST_SCAN_GAIN 0.005

/* The log sp at which a penalty weighs as much as the data, over the coefficients that it covers.
 */
typedef struct gn_balance {
    double least, mean, most;
} gn_balance;

GN_TEAM_CALL gn_balance gn_balance_of(const gn_working_model *work, int penalty) {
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

/* Moves x(j) to the grid's lowest dip, as parabolas place them, if that is lower. */
GN_TEAM_STEP bool gn_scan_one(gn_descent *descent, int j) {
    gn_balance balance = gn_balance_of(&descent->work, j);
    double first = balance.least - 7;
    double span = gn_clamp(balance.most + 7 - first, -GN_SCAN_SPACING, 60);
    int points = (int)(span / GN_SCAN_SPACING + 1);
    double lowest = descent->value - GN_LEAST_SCAN_GAIN;
    double place = NAN;
    double left = INFINITY;
    double middle = INFINITY;
    gn_team_copy(descent->x, descent->trial, descent->work.count);
    for (int i = 0; i <= points; i++) {
        GN_ONCE { descent->trial[j] = first + i * GN_SCAN_SPACING; }
        double right = i < points ? gn_corrected_value(descent, descent->trial) : INFINITY;
        if (middle < left && middle <= right) {
            double bend = left + right - 2 * middle;
            double offset = bend < INFINITY ? (left - right) / (2 * bend) : 0;
            double value = offset == 0 ? middle : middle - bend * offset * offset / 2;
            double dip = first + (i - 1 + offset) * GN_SCAN_SPACING;
            bool wins = value < lowest && fabs(dip - descent->x[j]) > GN_SCAN_SPACING / 2;
            place = wins ? dip : place;
            lowest = wins ? value : lowest;
        }
        left = middle;
        middle = right;
    }
    GN_ONCE { descent->trial[j] = place; }
    double value = isnan(place) ? INFINITY : gn_corrected_value(descent, descent->trial);
    if (!(value < descent->value - GN_LEAST_SCAN_GAIN)) {
        return false;
    }
    gn_team_copy(descent->trial, descent->x, descent->work.count);
    descent->value = value;
    return true;
}

/* Goes round the penalties until none has moved for a whole turn, and on to the bottom if any did.
 * The correction holds only nearby, so it is forgotten. */
GN_TEAM_CALL bool gn_scan_all(gn_descent *descent, double theta_radius) {
    int count = descent->work.model->penalty_count;
    bool moved = false;
    gn_team_zero(descent->correction, descent->work.count * descent->work.count);
    gn_stand_at(descent, descent->x);
    for (int turn = 0, end = count; turn < end && turn < GN_MOST_SWEEPS * count; turn++) {
        if (gn_moves(&descent->work, turn % count) && gn_scan_one(descent, turn % count)) {
            moved = true;
            end = turn + count;
        }
    }
    gn_stand_at(descent, descent->x);
    if (moved) {
        gn_find_slopes(descent);
        gn_descend_within(descent, GN_LONGEST_STEP, theta_radius);
    }
    return moved;
}

#endif
