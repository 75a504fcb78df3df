/* What a smooth's constraint and scaling take from all its rows: sums of powers, and a norm. */
#include "glue.h"

#include "base/parallel.h"

#include <R_ext/Memory.h>
#include <math.h>
#include <string.h>

enum { POWERS = 7, CELLS = 1024, TASK_ROWS = 1 << 16 };

/* How many of n ordered values are at most `limit`. */
static int64_t count_up_to(double limit, const double *values, int64_t n) {
    int64_t low = 0;
    while (low < n) {
        int64_t middle = low + (n - low) / 2;
        if (values[middle] <= limit) {
            low = middle + 1;
        } else {
            n = middle;
        }
    }
    return low;
}

SEXP gnr_counts_up_to(SEXP limits, SEXP values) {
    SEXP counts = PROTECT(Rf_allocVector(REALSXP, XLENGTH(limits)));
    for (R_xlen_t k = 0; k < XLENGTH(limits); k++) {
        REAL(counts)[k] = (double)count_up_to(REAL_ELT(limits, k), REAL_RO(values), LENGTH(values));
    }
    UNPROTECT(1);
    return counts;
}

typedef struct power_sums {
    const double *values, *breaks;
    const int *counts;
    int64_t n;
    double *sums;
} power_sums;

static void sum_interval(void *shared, int64_t k, int worker) {
    (void)worker;
    const power_sums *self = shared;
    double start = self->breaks[k];
    double scale = 2 / (self->breaks[k + 1] - start);
    int64_t end = count_up_to(self->breaks[k + 1], self->values, self->n);
    double sums[POWERS] = {0};
    for (int64_t i = k == 0 ? 0 : count_up_to(start, self->values, self->n); i < end; i++) {
        double t = (self->values[i] - start) * scale - 1;
        double square = t * t;
        double even = self->counts[i];
        double odd = even * t;
        sums[0] += even;
        sums[1] += odd;
        sums[2] += even *= square;
        sums[3] += odd *= square;
        sums[4] += even *= square;
        sums[5] += odd * square;
        sums[6] += even * square;
    }
    memcpy(self->sums + k * POWERS, sums, sizeof sums);
}

SEXP gnr_power_sums(SEXP values, SEXP counts, SEXP breaks) {
    int intervals = LENGTH(breaks) - 1;
    SEXP result = PROTECT(Rf_allocMatrix(REALSXP, POWERS, intervals));
    power_sums work = {REAL_RO(values), REAL_RO(breaks), INTEGER_RO(counts), LENGTH(values),
                       REAL(result)};
    gn_parallel_for(work.n > TASK_ROWS ? gnr_threads() : 1, intervals, sum_interval, &work);
    UNPROTECT(1);
    return result;
}

/* ---- The infinity norm of a product of margins ----
 *
 * A row's norm is the product of its margins' norms. A cubic margin's range is cut into even cells,
 * each with a bound, and only the rows whose bounds pass the largest norm so far are evaluated. */

typedef struct bounded_margin {
    const double *table; /* rows x cols, by columns */
    int64_t rows, cols;
    const int32_t *index;
    const double *x, *knots;
    double start, cells_per_unit;
    double *bounds; /* for each cell of a cubic, or else the norm of each row of the table */
} bounded_margin;

/* The norm of the splines' blossom on the interval from knots[j], by de Boor's recurrence. Three
 * equal arguments give the splines themselves. */
static double blossom_norm(const bounded_margin *self, int64_t j, const double arguments[3]) {
    double weights[4] = {1};
    for (int degree = 1; degree <= 3; degree++) {
        double carried = 0;
        for (int r = 0; r < degree; r++) {
            double low = self->knots[j + 1 - degree + r];
            double high = self->knots[j + 1 + r];
            double share = weights[r] / (high - low);
            weights[r] = carried + (high - arguments[degree - 1]) * share;
            carried = (arguments[degree - 1] - low) * share;
        }
        weights[degree] = carried;
    }
    double norm = 0;
    for (int64_t col = 0; col < self->cols; col++) {
        const double *c = self->table + col * self->rows + j - 3;
        norm += fabs(weights[0] * c[0] + weights[1] * c[1] + weights[2] * c[2] + weights[3] * c[3]);
    }
    return norm;
}

static int cell_of(const bounded_margin *self, double x) {
    int cell = (int)((x - self->start) * self->cells_per_unit);
    return cell < CELLS ? cell : CELLS - 1;
}

/* From a to b, a cubic stays in the convex hull of its Bezier points, which are its blossom at
 * (a, a, a), (a, a, b), (a, b, b) and (b, b, b). */
static void bound_cells(bounded_margin *self) {
    const double *knots = self->knots;
    self->start = knots[3];
    self->cells_per_unit = CELLS / (knots[self->rows] - knots[3]);
    for (int64_t j = 3; j < self->rows; j++) {
        int last = knots[j] < knots[j + 1] ? cell_of(self, knots[j + 1]) : -1;
        for (int cell = cell_of(self, knots[j]); cell <= last; cell++) {
            double a = fmax(knots[j], self->start + cell / self->cells_per_unit);
            double b = fmin(knots[j + 1], self->start + (cell + 1) / self->cells_per_unit);
            const double ends[6] = {a, a, a, b, b, b};
            for (int k = 0; k < 4; k++) {
                self->bounds[cell] = fmax(self->bounds[cell], blossom_norm(self, j, ends + k));
            }
        }
    }
}

static bounded_margin bounded(SEXP given) {
    gamnum_margin margin = gnr_margin(given);
    bounded_margin self = {.table = margin.table.data,
                           .rows = margin.table.rows,
                           .cols = margin.table.cols,
                           .index = margin.index,
                           .x = margin.x,
                           .knots = margin.knots};
    size_t count = self.knots ? CELLS : (size_t)self.rows;
    self.bounds = (void *)S_alloc((long)count, sizeof(double));
    if (self.knots) {
        bound_cells(&self);
        return self;
    }
    for (int64_t col = 0; col < self.cols; col++) {
        for (int64_t row = 0; row < self.rows; row++) {
            self.bounds[row] += fabs(self.table[col * self.rows + row]);
        }
    }
    return self;
}

static double row_bound(const bounded_margin *self, int64_t i) {
    if (self->knots) {
        return self->bounds[cell_of(self, self->x[i])];
    }
    return self->bounds[self->index ? self->index[i] : i];
}

static double row_norm(const bounded_margin *self, int64_t i) {
    if (!self->knots) {
        return row_bound(self, i);
    }
    double x = self->x[i];
    int64_t j = 3 + count_up_to(x, self->knots + 4, self->rows - 4);
    return blossom_norm(self, j, (const double[]){x, x, x});
}

typedef struct norm_search {
    const bounded_margin *margins;
    int count;
    int64_t n;
    double *largest; /* for each task */
} norm_search;

static void search_rows(void *shared, int64_t task, int worker) {
    (void)worker;
    const norm_search *self = shared;
    const double rounding = 1 + 1e-13;
    int64_t end = (task + 1) * TASK_ROWS < self->n ? (task + 1) * TASK_ROWS : self->n;
    double largest = 0;
    for (int64_t i = task * TASK_ROWS; i < end; i++) {
        double bound = 1;
        for (int k = 0; k < self->count; k++) {
            bound *= row_bound(&self->margins[k], i);
        }
        if (bound > largest * rounding) {
            double norm = 1;
            for (int k = 0; k < self->count; k++) {
                norm *= row_norm(&self->margins[k], i);
            }
            largest = fmax(largest, norm);
        }
    }
    self->largest[task] = largest;
}

SEXP gnr_infinity_norm(SEXP margins, SEXP rows) {
    norm_search search = {.count = LENGTH(margins), .n = Rf_asInteger(rows)};
    bounded_margin *each = (void *)R_alloc((size_t)search.count, sizeof *each);
    for (int k = 0; k < search.count; k++) {
        each[k] = bounded(VECTOR_ELT(margins, k));
    }
    int64_t tasks = (search.n + TASK_ROWS - 1) / TASK_ROWS;
    search.margins = each;
    search.largest = (void *)R_alloc((size_t)tasks, sizeof(double));
    gn_parallel_for(gnr_threads(), tasks, search_rows, &search);
    double largest = 0;
    for (int64_t task = 0; task < tasks; task++) {
        largest = fmax(largest, search.largest[task]);
    }
    return Rf_ScalarReal(largest);
}
