#include "base/family/saturated.h"

#include "base/family/tweedie_series.h"
#include "base/parallel.h"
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

/* 0 in a row that is left out, whose y may be out of range. */
static double y_at(const some_rows *rows, int64_t row) {
    return weight_at(rows, row) > 0 ? gn_element(rows->y, row, 0) : 0;
}

/* ---- Families with a closed form ---- */

/* Each count takes gamma functions, so the weights of small ones are gathered first. */
static void add_counts(const some_rows *rows, gn_saturated *sum) {
    enum { MOST_BINS = 2048 };
    double bins[MOST_BINS];
    int64_t bin_count = gn_min(rows->end - rows->first, MOST_BINS);
    memset(bins, 0, (size_t)bin_count * sizeof *bins);
    for (int64_t i = rows->first; i < rows->end; i++) {
        double y = y_at(rows, i);
        if (y < (double)bin_count && y == (double)(int64_t)y) {
            bins[(int64_t)y] += weight_at(rows, i);
        } else {
            gn_saturated_add_in(sum, 0, weight_at(rows, i), gn_saturated_by_row(rows->model, y, 1));
        }
    }
    for (int64_t count = 1; count < bin_count; count++) {
        if (bins[count] > 0) {
            gn_saturated_add_in(sum, 0, bins[count],
                                gn_saturated_by_row(rows->model, (double)count, 1));
        }
    }
}

/* For beta and t, the part with the thetas is the same in every row. */
static void add_alike(const some_rows *rows, gn_saturated *sum) {
    bool beta = rows->model->family == GAMNUM_FAMILY_BETA;
    double weight = 0;
    double of_y = 0;
    for (int64_t i = rows->first; i < rows->end; i++) {
        double y = y_at(rows, i);
        weight += weight_at(rows, i);
        of_y -= beta && y > 0 ? weight_at(rows, i) * log(4 * y * (1 - y)) : 0;
    }
    gn_saturated middle = gn_saturated_at(rows->model, 0.5, 1, 1);
    gn_saturated_add(sum, weight, &middle);
    sum->value += of_y;
}

/* Rows of equal weight in a run share the part with the scale. */
static void add_each(const some_rows *rows, gn_saturated *sum) {
    for (int64_t i = rows->first, end = i; i < rows->end; i = end) {
        double weight = weight_at(rows, i);
        double of_y = 0;
        for (; end < rows->end && weight_at(rows, end) == weight; end++) {
            of_y +=
                weight > 0 ? gn_saturated_by_row(rows->model, y_at(rows, end), weight).value : 0;
        }
        sum->value += of_y;
        if (weight > 0 && rows->precision > 0) {
            gn_saturated_add_in(
                sum, GN_LOG_PRECISION, (double)(end - i),
                gn_saturated_by_scale(rows->model->family, weight * rows->precision));
        }
    }
}

/* ---- Tweedie ----
 *
 * The density is y^-1 times Wright's function of a multiple of y^shape, and an entire factor. That
 * function has only negative zeros, so the log density is analytic in shape log y up to pi from the
 * real line. On a piece of width 2 there, interpolation at Chebyshev's points gains a factor of 6.4
 * for each point (Trefethen 2013, Approximation Theory and Approximation Practice, chapter 8). So
 * the rows of a piece are replaced by those points, with weights that keep the rows' moments. */

enum { POINTS = 16, MOST_PIECES = 256 };

static void add_tweedie_row(const some_rows *rows, double log_y, double weight, gn_saturated *sum) {
    gn_surface f = gn_tweedie_saturated(log_y, rows->model->theta[0], rows->precision);
    gn_saturated row = {f.value, {f.u, 0, f.v}, {{f.uu, 0, f.uv}, {0}, {f.uv, 0, f.vv}}};
    gn_saturated_add(sum, weight, &row);
}

static void chebyshev_polynomials(double x, double values[POINTS]) {
    values[0] = 1;
    values[1] = x;
    GN_UNROLLED for (int k = 2; k < POINTS; k++) {
        values[k] = 2 * values[k / 2] * values[k - k / 2] - values[k % 2];
    }
}

static void add_tweedie_pieces(const some_rows *rows, double start, double width, int64_t pieces,
                               gn_saturated *sum) {
    double moments[MOST_PIECES][POINTS];
    double values[POINTS];
    memset(moments, 0, (size_t)pieces * sizeof *moments);
    for (int64_t i = rows->first; i < rows->end; i++) {
        double y = y_at(rows, i);
        if (y > 0) {
            double place = width > 0 ? (log(y) - start) / width : 0;
            int64_t piece = gn_min((int64_t)place, pieces - 1);
            double weight = weight_at(rows, i);
            chebyshev_polynomials(2 * (place - (double)piece) - 1, values);
            GN_UNROLLED for (int k = 0; k < POINTS; k++) {
                moments[piece][k] += weight * values[k];
            }
        }
    }
    for (int point = 0; point < POINTS; point++) {
        double x = cos(GN_PI * (point + 0.5) / POINTS);
        chebyshev_polynomials(x, values);
        for (int64_t piece = 0; piece < pieces; piece++) {
            double weight = moments[piece][0];
            for (int k = 1; k < POINTS; k++) {
                weight += 2 * moments[piece][k] * values[k];
            }
            if (moments[piece][0] > 0) {
                add_tweedie_row(rows, start + width * ((double)piece + (x + 1) / 2),
                                weight / POINTS, sum);
            }
        }
    }
}

/* At y = 0 the saturated probability is 1. */
static void add_tweedie(const some_rows *rows, gn_saturated *sum) {
    double least = INFINITY;
    double most = 0;
    double positive = 0;
    for (int64_t i = rows->first; i < rows->end; i++) {
        double y = y_at(rows, i);
        least = y > 0 ? gn_lesser(y, least) : least;
        most = gn_greater(y, most);
        positive += y > 0;
    }
    double power = rows->model->theta[0];
    double span = log(most) - log(least);
    double pieces = 1 + floor(span * (2 - power) / (power - 1) / 2);
    if (positive > POINTS && pieces <= MOST_PIECES && pieces * POINTS < positive) {
        add_tweedie_pieces(rows, log(least), span / pieces, (int64_t)pieces, sum);
        return;
    }
    for (int64_t i = rows->first; i < rows->end; i++) {
        if (y_at(rows, i) > 0) {
            add_tweedie_row(rows, log(y_at(rows, i)), weight_at(rows, i), sum);
        }
    }
}

void gn_sum_saturated(const gn_row_model *model, gamnum_view y, gamnum_view weights, int64_t first,
                      int64_t end, double precision, gn_saturated *sum) {
    some_rows rows = {model, y, weights, first, end, precision};
    switch (model->family) {
    case GAMNUM_FAMILY_POISSON:
    case GAMNUM_FAMILY_NEGBIN: add_counts(&rows, sum); break;
    case GAMNUM_FAMILY_BETA:
    case GAMNUM_FAMILY_SCALED_T: add_alike(&rows, sum); break;
    case GAMNUM_FAMILY_TWEEDIE: add_tweedie(&rows, sum); break;
    default: add_each(&rows, sum);
    }
}

/* ---- Beta's peak ---- */

/* Under the logit link, Fisher scoring is Newton's method on the difference of two digammas, which
 * rises with eta. A shape at the peak is about theta y, but no less than about 1 / |log y|. */
double gn_least_half_deviance(const gn_row_model *model, double y) {
    if (model->family != GAMNUM_FAMILY_BETA) {
        return 0;
    }
    gn_row_model logit = {
        .family = GAMNUM_FAMILY_BETA, .link = GAMNUM_LINK_LOGIT, .theta = {model->theta[0]}};
    double least_shape = 1 / (2 + fabs(log(y / (1 - y))));
    double eta = log((logit.theta[0] * y + least_shape) / (logit.theta[0] * (1 - y) + least_shape));
    for (int round = 0;; round++) {
        gn_unit unit = gn_beta_unit(&logit, y, eta);
        double step = unit.score / unit.fisher;
        if (!(step * unit.score > 1e-10) || round == 50) {
            return unit.half_deviance - step * unit.score / 2;
        }
        eta += gn_greater(gn_lesser(step, 2), -2);
    }
}

/* The rows are cut into parts by their number alone, so the sum does not depend on the threads. */
enum { MOST_PARTS = 64, LEAST_PART = 1 << 10 };

typedef struct excess_sum {
    some_rows rows;
    int64_t part_rows;
    double parts[MOST_PARTS];
} excess_sum;

static void sum_excess(void *shared, int64_t part, int worker) {
    (void)worker;
    excess_sum *sum = shared;
    const some_rows *rows = &sum->rows;
    double total = 0;
    for (int64_t i = part * sum->part_rows; i < gn_min((part + 1) * sum->part_rows, rows->end);
         i++) {
        double y = y_at(rows, i);
        total += y > 0 ? 2 * weight_at(rows, i) * gn_least_half_deviance(rows->model, y) : 0;
    }
    sum->parts[part] = total;
}

double gn_deviance_excess(int threads, const gn_row_model *model, gamnum_view y,
                          gamnum_view weights) {
    if (model->family != GAMNUM_FAMILY_BETA) {
        return 0;
    }
    excess_sum sum = {.rows = {model, y, weights, 0, y.rows, 1},
                      .part_rows = gn_max(gn_ceil_div(y.rows, MOST_PARTS), LEAST_PART)};
    gn_parallel_for(threads, gn_ceil_div(y.rows, sum.part_rows), sum_excess, &sum);
    double total = 0;
    for (int part = 0; part < MOST_PARTS; part++) {
        total += sum.parts[part];
    }
    return total;
}
