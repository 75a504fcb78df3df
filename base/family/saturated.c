#include "base/family/saturated.h"

#include "base/family/table.h"
#include "base/view.h"

#include <string.h>

typedef struct some_rows {
    const gn_row_model *model;
    gamnum_view y, weights;
    int64_t first, end;
    double precision;
} some_rows;

static double weight_at(const some_rows *rows, int64_t row) {
    return gn_present(rows->weights) ? gn_element(rows->weights, row, 0) : 1;
}

void gn_saturated_add(gn_saturated *sum, double times, const gn_saturated *term) {
    sum->value += times * term->value;
    for (int j = 0; j < GN_SATURATED_VARIABLES; j++) {
        sum->gradient[j] += times * term->gradient[j];
        for (int k = 0; k < GN_SATURATED_VARIABLES; k++) {
            sum->hessian[j][k] += times * term->hessian[j][k];
        }
    }
}

static void add_in_one(gn_saturated *sum, int variable, double times, gn_log_derivatives term) {
    sum->value += times * term.value;
    sum->gradient[variable] += times * term.first;
    sum->hessian[variable][variable] += times * term.second;
}

/* ---- Counts ---- */

typedef gn_log_derivatives count_formula(double y, double theta);

/* Each count takes gamma functions, so the weights of small ones are gathered first. */
static void add_counts(const some_rows *rows, count_formula *formula, gn_saturated *sum) {
    enum { MOST_BINS = 2048 };
    double bins[MOST_BINS];
    int64_t bin_count = gn_min(rows->end - rows->first, MOST_BINS);
    memset(bins, 0, (size_t)bin_count * sizeof *bins);
    double theta = rows->model->theta[0];
    for (int64_t i = rows->first; i < rows->end; i++) {
        double weight = weight_at(rows, i);
        double y = weight > 0 ? gn_element(rows->y, i, 0) : 0;
        if (y < (double)bin_count && y == (double)(int64_t)y) {
            bins[(int64_t)y] += weight;
        } else {
            add_in_one(sum, 0, weight, formula(y, theta));
        }
    }
    for (int64_t count = 1; count < bin_count; count++) {
        if (bins[count] > 0) {
            add_in_one(sum, 0, bins[count], formula((double)count, theta));
        }
    }
}

static gn_log_derivatives poisson_count(double y, double theta) {
    (void)theta;
    return (gn_log_derivatives){gn_poisson_peak(y), 0, 0};
}

static gn_log_derivatives negbin_count(double y, double theta) {
    gn_log_derivatives peak = gn_negbin_peak(y, theta);
    peak.value += gn_poisson_peak(y);
    return peak;
}

static void add_poisson(const some_rows *rows, gn_saturated *sum) {
    add_counts(rows, poisson_count, sum);
}

static void add_negbin(const some_rows *rows, gn_saturated *sum) {
    add_counts(rows, negbin_count, sum);
}

static void add_binomial(const some_rows *rows, gn_saturated *sum) {
    for (int64_t i = rows->first; i < rows->end; i++) {
        double trials = weight_at(rows, i);
        double y = gn_element(rows->y, i, 0);
        if (trials > 0 && y > 0 && y < 1) {
            sum->value += gn_poisson_peak(trials * y) + gn_poisson_peak(trials * (1 - y)) -
                          gn_poisson_peak(trials);
        }
    }
}

/* ---- Families whose prior weight divides the scale ---- */

gn_log_derivatives gn_saturated_by_scale(gamnum_family family, double precision) {
    if (gn_family_of(family).weighting != GN_PRECISION) {
        return (gn_log_derivatives){0, 0, 0};
    }
    if (family == GAMNUM_FAMILY_GAMMA) {
        return gn_stirling(precision);
    }
    return (gn_log_derivatives){log(precision / (2 * GN_PI)) / 2, 0.5, 0};
}

/* Rows of equal weight in a run share one evaluation. */
static void add_by_scale(const some_rows *rows, gn_saturated *sum) {
    for (int64_t i = rows->first, end = i; rows->precision > 0 && i < rows->end; i = end) {
        double weight = weight_at(rows, i);
        while (end < rows->end && weight_at(rows, end) == weight) {
            end++;
        }
        if (weight > 0) {
            add_in_one(sum, GN_LOG_PRECISION, (double)(end - i),
                       gn_saturated_by_scale(rows->model->family, weight * rows->precision));
        }
    }
}

static double sum_log_y(const some_rows *rows) {
    double sum = 0;
    for (int64_t i = rows->first; i < rows->end; i++) {
        sum += weight_at(rows, i) > 0 ? log(gn_element(rows->y, i, 0)) : 0;
    }
    return sum;
}

static void add_gaussian(const some_rows *rows, gn_saturated *sum) { add_by_scale(rows, sum); }

static void add_gamma(const some_rows *rows, gn_saturated *sum) {
    sum->value -= sum_log_y(rows);
    add_by_scale(rows, sum);
}

void gn_sum_saturated(const gn_row_model *model, gamnum_view y, gamnum_view weights, int64_t first,
                      int64_t end, double precision, gn_saturated *sum) {
    some_rows rows = {model, y, weights, first, end, precision};
#define GN_CASE(ID, name, ...)                                                                     \
    case GAMNUM_FAMILY_##ID: add_##name(&rows, sum); break;
    switch ((int)model->family) { GN_FAMILIES(GN_CASE) }
#undef GN_CASE
}
