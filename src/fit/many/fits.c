#include "src/fit/many/fits.h"

#include "base/family/fast_fit.h"
#include "base/view.h"

#include <stdlib.h>

void gamnum_fits_free(gamnum_fits *fits) { free(fits); }

gamnum_fits *gn_fits_allocate(int64_t p, int64_t count) {
    /* No element is over 8 bytes, and the struct fits in the room of two more responses. */
    gamnum_fits *fits = gn_allocate(count + 2, (2 * p + 9) * 8);
    if (!fits) {
        return NULL;
    }
    *fits = (gamnum_fits){.p = p, .count = count, .beta = (double *)(fits + 1)};
    fits->se = fits->beta + p * count;
    fits->deviance = fits->se + p * count;
    fits->penalized_deviance = fits->deviance + count;
    fits->edf = fits->penalized_deviance + count;
    fits->logdet = fits->edf + count;
    fits->scale = fits->logdet + count;
    fits->iterations = (int64_t *)(fits->scale + count);
    fits->rank = fits->iterations + count;
    fits->saturated = fits->rank + count;
    fits->status = (gamnum_status *)(fits->saturated + count);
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
