#include "src/fit/many/fits.h"

#include "base/elements.h"
#include "base/family/fast_fit.h"
#include "base/many/batch.h"
#include "base/workspace.h"
#include "cpu/blas/strided.h"

#include <stdlib.h>

typedef struct owned_fits {
    gamnum_fits fits;
    void *arrays, *smoothing_arrays;
} owned_fits;

void gamnum_fits_free(gamnum_fits *fits) {
    if (fits) {
        free(((owned_fits *)fits)->arrays);
        free(((owned_fits *)fits)->smoothing_arrays);
        free(fits);
    }
}

gamnum_fits *gn_fits_allocate(int64_t p, int64_t count) {
    owned_fits *owner = calloc(1, sizeof *owner);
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

bool gn_fits_add_smoothing(gamnum_fits *fits, const gamnum_model *model) {
    owned_fits *owner = (owned_fits *)fits;
    int64_t count = fits->count;
    int64_t square = model->wants_covariances ? fits->p * fits->p : 0;
    fits->penalty_count = model->penalty_count;
    fits->theta_count = model->theta_count;
    owner->smoothing_arrays = GN_UNZEROED_WORKSPACE(
        GN_ARRAY_2D(fits->sp, fits->penalty_count, count),
        GN_ARRAY_2D(fits->thetas, fits->theta_count, count), GN_ARRAY(fits->reml, count),
        GN_ARRAY(fits->reml_scale, count), GN_ARRAY(fits->fletcher_scale, count),
        GN_ARRAY_2D(fits->coefficient_edf, fits->p, count), GN_ARRAY(fits->reml_iterations, count),
        GN_ARRAY(fits->rows_in_use, count), GN_ARRAY(fits->careful, count),
        GN_ARRAY_2D(fits->covariance, square, count),
        GN_ARRAY_2D(fits->information, square, count));
    if (!model->wants_covariances) {
        fits->covariance = fits->information = NULL;
    }
    return owner->smoothing_arrays != NULL;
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

static void take_column(double *columns, int64_t response, const double *values, int64_t length) {
    for (int64_t j = 0; j < length; j++) {
        columns[j + response * length] = values ? values[j] : NAN;
    }
}

static void take_smoothing(gamnum_fits *fits, int64_t response, const gamnum_fit *fit) {
    int64_t p = fits->p;
    take_column(fits->sp, response, fit->sp, fits->penalty_count);
    take_column(fits->thetas, response, fit->thetas, fits->theta_count);
    take_column(fits->coefficient_edf, response, fit->coefficient_edf, p);
    fits->reml[response] = fit->reml;
    fits->reml_scale[response] = fit->reml_scale;
    fits->fletcher_scale[response] = fit->fletcher_scale;
    fits->reml_iterations[response] = fit->reml_iterations;
}

static void take_covariances(gamnum_fits *fits, int64_t response, const gamnum_fit *fit) {
    int64_t p = fits->p;
    take_column(fits->covariance, response, fit->covariance, p * p);
    gamnum_view information = gamnum_matrix(fits->information + response * p * p, p, p);
    gamnum_view root = gamnum_matrix(fit->information_root, p, p);
    gn_fill(information, gn_present(root) ? 0 : NAN);
    if (gn_present(root)) {
        gn_add_product(1, gamnum_transposed(root), root, information);
    }
}

static void take_figures(gamnum_fits *fits, int64_t response, const gamnum_fit *fit) {
    take_column(fits->beta, response, fit->beta, fits->p);
    take_column(fits->se, response, fit->se, fits->p);
    gn_fits_take_report(fits, response, fit->rank,
                        (double[]){1, (double)fit->iterations, (double)fit->saturated,
                                   fit->deviance, fit->penalized_deviance, fit->edf, fit->logdet,
                                   fit->scale});
    if (fits->reml) {
        take_smoothing(fits, response, fit);
    }
}

void gn_fits_take_chosen(gamnum_fits *fits, int64_t response, int64_t rank, const double *report,
                         double *coefficients, double *parameters) {
    const gamnum_fit fit = {.rank = rank,
                            .iterations = (int64_t)report[GN_CHOSEN_ITERATIONS],
                            .reml_iterations = (int64_t)report[GN_CHOSEN_REML_ITERATIONS],
                            .saturated = (int64_t)report[GN_CHOSEN_SATURATED],
                            .deviance = report[GN_CHOSEN_DEVIANCE],
                            .penalized_deviance = report[GN_CHOSEN_PENALIZED_DEVIANCE],
                            .edf = report[GN_CHOSEN_EDF],
                            .logdet = report[GN_CHOSEN_LOGDET],
                            .scale = report[GN_CHOSEN_SCALE],
                            .fletcher_scale = report[GN_CHOSEN_FLETCHER_SCALE],
                            .reml = report[GN_CHOSEN_REML],
                            .reml_scale = report[GN_CHOSEN_REML_SCALE],
                            .beta = coefficients + GN_BATCH_BETA * fits->p,
                            .se = coefficients + GN_BATCH_SE * fits->p,
                            .coefficient_edf = coefficients + GN_BATCH_EDF * fits->p,
                            .sp = parameters,
                            .thetas = parameters ? parameters + fits->penalty_count : NULL};
    take_figures(fits, response, &fit);
    fits->rows_in_use[response] = (int64_t)report[GN_CHOSEN_ROWS_IN_USE];
    fits->status[response] = GAMNUM_OK;
}

void gn_fits_take_fit(gamnum_fits *fits, int64_t response, const gamnum_fit *fit) {
    static const gamnum_fit none = {.deviance = NAN,
                                    .penalized_deviance = NAN,
                                    .edf = NAN,
                                    .logdet = NAN,
                                    .scale = NAN,
                                    .reml = NAN,
                                    .reml_scale = NAN,
                                    .fletcher_scale = NAN};
    take_figures(fits, response, fit ? fit : &none);
    if (fits->covariance) {
        take_covariances(fits, response, fit ? fit : &none);
    }
}
