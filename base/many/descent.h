/* The lowest score of a working model within a box, by Newton's method, which takes no pass. */
#ifndef GN_BASE_MANY_DESCENT_H
#define GN_BASE_MANY_DESCENT_H

#include "base/family/response.h"
#include "base/many/derivatives.h"

#include <float.h>

typedef struct gn_descent {
    gn_working_fit work;
    gn_derivatives slopes;
    double tolerance; /* of the gradient */

    /* What the working model's Hessian lacks, as far as that has been learnt; count x count. */
    double *correction;

    /* Where the descent stands. The working model and the slopes are left there too. */
    double *x;
    double value;

    double *floor;        /* of each coordinate, for the whole search */
    double *least, *most; /* the box */
    double *trial, *kept, *scales;
    double *system; /* count x (count + 1), whose last column ends as Newton's step */
} gn_descent;

enum { GN_MOST_DESCENT_STEPS = 30, GN_MOST_SHORTENINGS = 6 };

/* The most that one step changes a coordinate. */
#define GN_LONGEST_STEP 5.0

/* The same for a theta, whose expansion holds less far, unless it is on its way along a tail. */
#define GN_LONGEST_THETA_STEP 1.5

/* A term whose gradient is below this has about twice as many degrees of freedom left to lose. */
#define GN_TAIL_GRADIENT 0.1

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

GN_TEAM_STEP void gn_forget_correction(const gn_descent *descent) {
    gn_team_zero(descent->correction, descent->work.count * descent->work.count);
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
    const gn_working_fit *work = &descent->work;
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

GN_TEAM_STEP bool gn_is_blocked(const gn_descent *descent, int j) {
    return descent->slopes.gradient[j] < 0 ? descent->x[j] >= descent->most[j]
                                           : descent->x[j] <= descent->least[j];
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
GN_TEAM_STEP bool gn_choose_scales(const gn_descent *descent) {
    double unsettled = 0;
    GN_EACH(j, descent->work.count) {
        double curvature = fabs(gn_curvature(descent, j));
        bool settled = gn_is_settled(descent, j);
        bool stays = gn_is_blocked(descent, j) || (settled && curvature <= descent->tolerance);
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
    return downhill * gn_clamped(log(ratio), 0.5, GN_LONGEST_STEP);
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

GN_TEAM_STEP bool gn_step_downhill(gn_descent *descent) {
    int count = descent->work.count;
    const double *step = gn_column(descent->system, count, count);
    double length = gn_lesser(1, GN_LONGEST_STEP / gn_largest(step, count));
    double enough = descent->value + gn_value_noise(descent);
    for (int round = 0; round < GN_MOST_SHORTENINGS; round++) {
        GN_EACH(j, count) {
            descent->trial[j] =
                gn_clamped(descent->x[j] + length * step[j], descent->least[j], descent->most[j]);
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
    GN_EACH(j, descent->work.count) {
        int theta = j - descent->work.model->penalty_count;
        double bend = theta < 0 ? 0 : descent->work.point.at->bend[theta];
        double near = gn_lesser(theta_radius, GN_LONGEST_THETA_STEP);
        double down = theta < 0 ? radius : bend > 0.75 ? theta_radius : near;
        double up = theta < 0 ? radius : bend < -0.75 ? theta_radius : near;
        descent->least[j] = gn_clamped(descent->floor[j], descent->x[j] - down, descent->x[j]);
        descent->most[j] = descent->x[j] + up;
    }
    for (int round = 0; round < GN_MOST_DESCENT_STEPS; round++) {
        if (!gn_choose_scales(descent) || !gn_find_newton_step(descent) ||
            !gn_step_downhill(descent)) {
            return;
        }
        gn_find_slopes(descent);
    }
}

#endif
