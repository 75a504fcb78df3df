/* Matching each penalty's diagonal to the data's, and then balancing all at once, starts near where
 * mgcv does, so that of several minima the same one is mostly found. Each penalty's own balance is
 * the safeguard, since that does not depend on the columns' scales. */
#include "src/fit/smoothing/start.h"

#include "base/workspace.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* At the start, the data decide this fraction of a penalized coefficient. */
static const double first_data_fraction = 0.4;

/* Of a penalty's largest diagonal entry: less may be rounding. */
static const double covered_fraction = 1e-12;

/* In log sp. From far off, a start would see no slope to come back by. */
static const double furthest_start = 6;
static const double furthest_given_start = 15;

/* A mean over this many columns is near enough for a start. */
enum { MOST_COLUMNS = 4096 };

typedef struct diagonals {
    int64_t p;
    const double *data;
    double *diagonal, *total; /* of one penalty, and of all */
    double *ratios;           /* scratch */
} diagonals;

/* Steps of the golden ratio spread evenly, and fall in with no period of the columns. */
static double mean_data_fraction(const double *ratios, int64_t count, double multiple) {
    int64_t taken = gn_min(count, MOST_COLUMNS);
    double sum = 0;
    for (int64_t k = 0; k < taken; k++) {
        int64_t j =
            taken == count ? k : (int64_t)(fmod((double)k * 0.6180339887498949, 1) * (double)count);
        sum += 1 / (1 + multiple * ratios[j]);
    }
    return sum / (double)taken;
}

/* The log of the multiple of `diagonal` that leaves the data first_data_fraction of a column, on
 * average over those that it really covers; 0 if there are none. */
static double balance(const diagonals *work, const double *diagonal) {
    double most = 0;
    for (int64_t j = 0; j < work->p; j++) {
        work->ratios[j] = diagonal[j] / work->data[j];
        most = gn_larger(work->ratios[j], most);
    }
    if (!(most > 0 && isfinite(most))) {
        return 0;
    }
    int64_t covered = 0;
    for (int64_t j = 0; j < work->p; j++) {
        work->ratios[covered] = work->ratios[j] / most;
        covered += work->ratios[covered] > covered_fraction;
    }
    double low = -5;
    double high = 40;
    while (high - low > 1e-6) {
        double middle = (low + high) / 2;
        double fraction = mean_data_fraction(work->ratios, covered, exp(middle));
        *(fraction > first_data_fraction ? &low : &high) = middle;
    }
    return low - log(most);
}

/* Adds a multiple of `diagonal` to the total, such that it sums to what the data do over the
 * columns that it covers, and returns the multiple's log. */
static double match_data(const diagonals *work) {
    int64_t p = work->p;
    double most = DBL_MIN;
    for (int64_t j = 0; j < p; j++) {
        most = gn_larger(work->diagonal[j], most);
    }
    double data = 0;
    double penalty = 0;
    for (int64_t j = 0; j < p; j++) {
        data += work->diagonal[j] > covered_fraction * most ? work->data[j] : 0;
        penalty += work->diagonal[j];
    }
    double multiple = data > 0 ? data / penalty : 1;
    for (int64_t j = 0; j < p; j++) {
        work->total[j] += multiple * work->diagonal[j];
    }
    return log(multiple);
}

static double clamp(double value, double middle, double reach) {
    return fmin(fmax(value, middle - reach), middle + reach);
}

gamnum_status gn_choose_first_sp(gamnum_context *context, const gn_penalties *penalties,
                                 const double *data, double *log_sp) {
    int64_t p = penalties->p;
    diagonals work = {.p = p, .data = data};
    double *balances = NULL;
    void *memory = GN_WORKSPACE(GN_ARRAY(work.diagonal, p), GN_ARRAY(work.total, p),
                                GN_ARRAY(work.ratios, p), GN_ARRAY(balances, penalties->count));
    if (!memory) {
        return gn_no_memory(context);
    }
    for (int64_t j = 0; j < penalties->count; j++) {
        memset(work.diagonal, 0, (size_t)p * sizeof(double));
        gn_add_penalty_diagonal(penalties, j, work.diagonal);
        balances[j] = balance(&work, work.diagonal);
        log_sp[j] = match_data(&work);
    }
    double common = balance(&work, work.total);
    for (int64_t j = 0; j < penalties->count; j++) {
        double given = penalties->sp[j];
        log_sp[j] = given > 0 ? clamp(log(given), balances[j], furthest_given_start)
                              : clamp(log_sp[j] + common, balances[j], furthest_start);
    }
    free(memory);
    return GAMNUM_OK;
}
