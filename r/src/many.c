/* Many responses: their matrix, their fits, and the tests of their terms. */
#include "glue.h"

#include <R_ext/Memory.h>
#include <string.h>

/* Until the end of the call. */
static int64_t *widened(SEXP integers) {
    int64_t *values = (void *)R_alloc((size_t)XLENGTH(integers), sizeof *values);
    for (R_xlen_t i = 0; i < XLENGTH(integers); i++) {
        values[i] = INTEGER_ELT(integers, i);
    }
    return values;
}

gamnum_responses gnr_responses(SEXP given) {
    gamnum_responses responses = {.size = sizeof responses};
    if (Rf_isNull(given)) {
        return responses;
    }
    SEXP entries = gnr_field(given, "entries");
    SEXP starts = gnr_field(given, "starts");
    responses.rows = INTEGER_ELT(gnr_field(given, "dim"), 0);
    responses.cols = INTEGER_ELT(gnr_field(given, "dim"), 1);
    responses.transposed = Rf_asLogical(gnr_field(given, "transposed"));
    if (Rf_isReal(entries)) {
        responses.values = REAL_RO(entries);
    } else {
        responses.integers = Rf_isLogical(entries) ? LOGICAL_RO(entries) : INTEGER_RO(entries);
    }
    if (!Rf_isNull(starts)) {
        responses.starts = widened(starts);
        responses.index = INTEGER_RO(gnr_field(given, "index"));
    }
    return responses;
}

#define DOUBLES(name) gnr_put(list, #name, gnr_doubles(fits->name, fits->count))
#define COUNTS(name) gnr_put(list, #name, gnr_counts(fits->name, fits->count))
#define COLUMNS(name, rows) gnr_put(list, #name, gnr_matrix(fits->name, rows, fits->count))

static SEXP squares(const gamnum_fits *fits, const double *values) {
    if (!values) {
        return R_NilValue;
    }
    SEXP array = Rf_alloc3DArray(REALSXP, (int)fits->p, (int)fits->p, (int)fits->count);
    if (fits->count > 0) {
        memcpy(REAL(array), values, (size_t)XLENGTH(array) * sizeof *values);
    }
    return array;
}

static void put_smoothing(SEXP list, const gamnum_fits *fits) {
    COLUMNS(sp, fits->penalty_count);
    COLUMNS(thetas, fits->theta_count);
    COLUMNS(coefficient_edf, fits->p);
    DOUBLES(reml);
    DOUBLES(reml_scale);
    DOUBLES(fletcher_scale);
    COUNTS(rows_in_use);
    gnr_put(list, "covariance", squares(fits, fits->covariance));
    gnr_put(list, "information", squares(fits, fits->information));
    SEXP careful = gnr_put(list, "careful", Rf_allocVector(LGLSXP, fits->count));
    for (int64_t k = 0; k < fits->count; k++) {
        LOGICAL(careful)[k] = fits->careful[k] != 0;
    }
}

SEXP gnr_fits_as_list(const gamnum_fits *fits, SEXP message) {
    SEXP list = PROTECT(gnr_list(fits->reml ? 22 : 12));
    gnr_put(list, "message", message);
    gnr_put(list, "coefficients", gnr_matrix(fits->beta, fits->p, fits->count));
    COLUMNS(se, fits->p);
    DOUBLES(edf);
    DOUBLES(deviance);
    DOUBLES(penalized_deviance);
    DOUBLES(logdet);
    DOUBLES(scale);
    COUNTS(rank);
    COUNTS(saturated);
    COUNTS(iterations);
    SEXP statuses = gnr_put(list, "status", Rf_allocVector(STRSXP, fits->count));
    for (int64_t k = 0; k < fits->count; k++) {
        SET_STRING_ELT(statuses, k, Rf_mkChar(gamnum_status_name(fits->status[k])));
    }
    if (fits->reml) {
        put_smoothing(list, fits);
    }
    UNPROTECT(1);
    return list;
}

/* A user can change the arrays of an object, so their lengths are not taken on trust. */
static SEXP saved_array(SEXP given, const char *name, int type, int64_t length) {
    SEXP array = gnr_field(given, name);
    if (TYPEOF(array) != type || XLENGTH(array) != length) {
        gnr_abort("invalid_argument", "the fits' arrays have been changed, and no longer match");
    }
    return array;
}

static double *saved_doubles(SEXP given, const char *name, int64_t length) {
    return (double *)REAL_RO(saved_array(given, name, REALSXP, length));
}

static gamnum_fits saved_fits(SEXP given, int64_t penalty_count) {
    int64_t p = Rf_nrows(gnr_field(given, "beta"));
    int64_t count = Rf_ncols(gnr_field(given, "beta"));
    return (gamnum_fits){.p = p,
                         .count = count,
                         .beta = saved_doubles(given, "beta", p * count),
                         .sp = saved_doubles(given, "sp", penalty_count * count),
                         .edf = saved_doubles(given, "edf", count),
                         .fletcher_scale = saved_doubles(given, "scale", count),
                         .has_scale = Rf_asLogical(gnr_field(given, "has_scale")),
                         .rows_in_use = widened(saved_array(given, "rows", INTSXP, count)),
                         .saturated = widened(saved_array(given, "saturated", INTSXP, count)),
                         .covariance = saved_doubles(given, "covariance", p * p * count),
                         .information = saved_doubles(given, "information", p * p * count)};
}

SEXP gnr_test_many(SEXP model, SEXP fits, SEXP tests) {
    gamnum_context *context = gnr_session();
    gamnum_model penalties = {.size = sizeof penalties};
    gnr_read_penalties(model, &penalties);
    const gamnum_fits saved = saved_fits(fits, penalties.penalty_count);
    int count = Rf_length(tests);
    gamnum_test *asked = (void *)R_alloc((size_t)count, sizeof *asked);
    for (int t = 0; t < count; t++) {
        SEXP test = VECTOR_ELT(tests, t);
        asked[t] = (gamnum_test){.kind = (gamnum_test_kind)gnr_number(test, "kind"),
                                 .first = (int64_t)gnr_number(test, "first") - 1,
                                 .cols = (int64_t)gnr_number(test, "cols"),
                                 .contrast = gnr_view(gnr_field(test, "contrast"))};
    }
    SEXP result = PROTECT(Rf_alloc3DArray(REALSXP, 3, count, (int)saved.count));
    gnr_check(context,
              gamnum_test_many(context, &penalties, &saved, asked, count, gnr_view(result)));
    UNPROTECT(1);
    return result;
}
