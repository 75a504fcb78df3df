/* The library reads one triangle, so the other is compared with it here. */
#include "glue.h"

#include <float.h>
#include <math.h>

/* Well above what rounding leaves in a product or an inverse that ought to be symmetric. */
static const double tolerance = 1e-10;

static double largest_entry(const double *a, int64_t n) {
    double largest = 0;
    for (int64_t i = 0; i < n * n; i++) {
        largest = fabs(a[i]) > largest ? fabs(a[i]) : largest;
    }
    return largest;
}

/* `allowed` is what every pair may differ by; pairs that are equal cost no more than the test. */
static bool tile_agrees(const double *a, int64_t n, int64_t top, int64_t left, double allowed) {
    int64_t bottom = top + GNR_TILE < n ? top + GNR_TILE : n;
    for (int64_t j = left; j < left + GNR_TILE && j < n; j++) {
        for (int64_t i = top > j ? top : j + 1; i < bottom; i++) {
            double gap = fabs(a[i + j * n] - a[j + i * n]);
            if (!(gap <= allowed) &&
                !(gap <= tolerance * sqrt(fabs(a[i + i * n])) * sqrt(fabs(a[j + j * n])))) {
                return false;
            }
        }
    }
    return true;
}

static bool agrees(const double *a, int64_t n, double allowed) {
    for (int64_t left = 0; left < n; left += GNR_TILE) {
        for (int64_t top = left; top < n; top += GNR_TILE) {
            if (!tile_agrees(a, n, top, left, allowed)) {
                return false;
            }
        }
    }
    return true;
}

int gnr_symmetry(const double *a, int64_t n, bool definite) {
    if (agrees(a, n, 0)) {
        return GAMNUM_OK;
    }
    for (int64_t i = 0; i < n * n; i++) {
        if (!(fabs(a[i]) <= DBL_MAX)) {
            return GAMNUM_NOT_FINITE;
        }
    }
    return !definite && agrees(a, n, tolerance * largest_entry(a, n)) ? GAMNUM_OK
                                                                      : GNR_NOT_SYMMETRIC;
}

SEXP gnr_is_asymmetric(SEXP a) {
    return Rf_ScalarLogical(gnr_symmetry(REAL_RO(a), Rf_nrows(a), false) != GAMNUM_OK);
}
