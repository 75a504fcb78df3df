/* A custom family whose callbacks are R/family_custom.R, and the guard around any R code that the
 * library calls. */
#include "glue.h"

#include "base/text.h"

#include <setjmp.h>
#include <string.h>

static void catch_jump(void *landing, Rboolean jumping) {
    if (jumping) {
        longjmp(*(jmp_buf *)landing, 1);
    }
}

bool gnr_run_guarded(gnr_guard *guard, SEXP (*code)(void *), void *data) {
    jmp_buf landing;
    if (setjmp(landing)) {
        guard->has_jumped = true;
    } else if (!guard->has_jumped) {
        R_UnwindProtect(code, data, catch_jump, &landing, guard->unwinding);
    }
    return guard->has_jumped;
}

typedef struct wanted_array {
    const char *name;
    double *values;
    int64_t length;
} wanted_array;

static void copy_arrays(SEXP found, const wanted_array *arrays, int count) {
    for (const wanted_array *array = arrays; array < arrays + count; array++) {
        SEXP values = gnr_field(found, array->name);
        if (!array->values || Rf_isNull(values)) {
            continue;
        }
        if (!Rf_isReal(values) || XLENGTH(values) != array->length) {
            char message[160];
            gn_format(message, sizeof message,
                      "the family's functions gave %lld values for `%s`, not %lld",
                      (long long)Rf_xlength(values), array->name, (long long)array->length);
            gnr_abort("invalid_argument", message);
        }
        memcpy(array->values, REAL_RO(values), (size_t)array->length * sizeof *array->values);
    }
}

typedef struct rows_call {
    const gnr_custom *custom;
    const gamnum_family_rows *rows;
} rows_call;

#define ARRAY(name, columns)                                                                       \
    { #name, rows->name, rows->count *(columns) }

static SEXP evaluate_rows(void *data) {
    const rows_call *call = data;
    const gamnum_family_rows *rows = call->rows;
    int64_t k = call->custom->theta_count, pairs = k * (k + 1) / 2;
    const wanted_array arrays[] = {ARRAY(deviance, 1),
                                   ARRAY(score, 1),
                                   ARRAY(newton, 1),
                                   ARRAY(fisher, 1),
                                   ARRAY(pearson, 1),
                                   ARRAY(skew, 1),
                                   ARRAY(newton_eta, 1),
                                   ARRAY(fisher_eta, 1),
                                   ARRAY(deviance_theta, k),
                                   ARRAY(score_theta, k),
                                   ARRAY(newton_theta, k),
                                   ARRAY(deviance_theta_theta, pairs),
                                   ARRAY(newton_eta_eta, 1),
                                   ARRAY(newton_eta_theta, k),
                                   ARRAY(score_theta_theta, pairs),
                                   ARRAY(newton_theta_theta, pairs)};
    enum { COUNT = sizeof arrays / sizeof *arrays };
    SEXP wanted = PROTECT(Rf_allocVector(STRSXP, COUNT));
    for (int j = 0; j < COUNT; j++) {
        SET_STRING_ELT(wanted, j, Rf_mkChar(arrays[j].values ? arrays[j].name : ""));
    }
    SEXP first = PROTECT(Rf_ScalarReal((double)rows->first));
    SEXP eta = PROTECT(gnr_doubles(rows->eta, rows->count));
    SEXP thetas = PROTECT(gnr_doubles(rows->thetas, k));
    SEXP code = PROTECT(
        Rf_lang6(Rf_install("custom_rows"), call->custom->model, first, eta, thetas, wanted));
    copy_arrays(PROTECT(Rf_eval(code, PROTECT(gnr_namespace()))), arrays, COUNT);
    UNPROTECT(7);
    return R_NilValue;
}

static int fill_rows(const gamnum_family_rows *rows, void *data) {
    const gnr_custom *custom = data;
    return gnr_run_guarded(custom->guard, evaluate_rows, &(rows_call){custom, rows});
}

typedef struct saturated_call {
    const gnr_custom *custom;
    const double *thetas;
    double scale;
    wanted_array arrays[3];
} saturated_call;

static SEXP evaluate_saturated(void *data) {
    const saturated_call *call = data;
    SEXP thetas = PROTECT(gnr_doubles(call->thetas, call->custom->theta_count));
    SEXP scale = PROTECT(Rf_ScalarReal(call->scale));
    SEXP code =
        PROTECT(Rf_lang4(Rf_install("custom_saturated"), call->custom->model, thetas, scale));
    copy_arrays(PROTECT(Rf_eval(code, PROTECT(gnr_namespace()))), call->arrays, 3);
    UNPROTECT(5);
    return R_NilValue;
}

static int fill_saturated(const double *thetas, double scale, double *value, double *gradient,
                          double *hessian, void *data) {
    const gnr_custom *custom = data;
    int64_t order = custom->theta_count + 1;
    saturated_call call = {
        custom,
        thetas,
        scale,
        {{"value", value, 1}, {"gradient", gradient, order}, {"hessian", hessian, order * order}}};
    return gnr_run_guarded(custom->guard, evaluate_saturated, &call);
}

void gnr_use_custom_family(SEXP given, gnr_guard *guard, gnr_custom *custom, gamnum_model *model) {
    *custom = (gnr_custom){.family = {.rows = fill_rows,
                                      .saturated = fill_saturated,
                                      .user_data = custom,
                                      .start_eta = gnr_view(gnr_field(given, "start_eta")),
                                      .has_scale = Rf_asLogical(gnr_field(given, "has_scale"))},
                           .model = given,
                           .theta_count = model->theta_count,
                           .guard = guard};
    model->custom = &custom->family;
}
