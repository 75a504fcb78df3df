#include "src/fit/many/fits.h"

#include "base/family/fast_fit.h"
#include "base/workspace.h"

#include <stdlib.h>

typedef struct owned_fits {
    gamnum_fits fits;
    void *arrays;
} owned_fits;

void gamnum_fits_free(gamnum_fits *fits) {
    if (fits) {
        free(((owned_fits *)fits)->arrays);
        free(fits);
    }
}

gamnum_fits *gn_fits_allocate(int64_t p, int64_t count) {
    owned_fits *owner = malloc(sizeof *owner);
    if (!owner) {
        return NULL;
    }
    gamnum_fits *fits = &owner->fits;
    *fits = (gamnum_fits){.p = p, .count = count};
    owner->arrays = GN_UNZEROED_WORKSPACE(
        GN_ARRAY_2D(fits->beta, p, count), GN_ARRAY_2D(fits->se, p, count),
        GN_ARRAY(fits->deviance, count), GN_ARRAY(fits->penalized_deviance, count),
        GN_ARRAY(fits->edf, count), GN_ARRAY(fits->logdet, count), GN_ARRAY(fits->scale, count),
        GN_ARRAY(fits->iterations, count), GN_ARRAY(fits->rank, count),
        GN_ARRAY(fits->saturated, count), GN_ARRAY(fits->status, count));
    if (!owner->arrays) {
        free(owner);
        return NULL;
    }
    return fits;
}

void gn_fits_take_report(gamnum_fits *fits, int64_t response, int64_t rank, const double *report) {
    fits->rank[response] = rank;
    fits->iterations[response] = (int64_t)report[GN_REPORT_ITERATIONS];
    fits->saturated[response] = (int64_t)report[GN_REPORT_SATURATED];
    fits->deviance[response] = report[GN_REPORT_DEVIANCE];
    fits->penalized_deviance[response] = report[GN_REPORT_PENALIZED_DEVIANCE];
    fits->edf[response] = report[GN_REPORT_EDF];
    fits->logdet[response] = report[GN_REPORT_LOGDET];
    fits->scale[response] = report[GN_REPORT_SCALE];
}

void gn_fits_take_fit(gamnum_fits *fits, int64_t response, const gamnum_fit *fit) {
    int64_t p = fits->p;
    for (int64_t j = 0; j < p; j++) {
        fits->beta[j + response * p] = fit ? fit->beta[j] : NAN;
        fits->se[j + response * p] = fit ? fit->se[j] : NAN;
    }
    if (fit) {
        gn_fits_take_report(fits, response, fit->rank,
                            (double[]){1, (double)fit->iterations, (double)fit->saturated,
                                       fit->deviance, fit->penalized_deviance, fit->edf,
                                       fit->logdet, fit->scale});
    } else {
        gn_fits_take_report(fits, response, 0, (double[]){0, 0, 0, NAN, NAN, NAN, NAN, NAN});
    }
}
