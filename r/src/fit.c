/* The fits. R never jumps over the library's frames, and whatever ends a call frees its memory. */
#include "glue.h"

#include "base/parallel.h"

#include <R_ext/Memory.h>
#include <R_ext/Print.h>
#include <R_ext/Utils.h>
#include <string.h>

typedef struct fitting {
    gamnum_context *context;
    const char *method;
    SEXP x;
    gamnum_model model;
    gamnum_responses responses;
    gnr_guard guard;
    gnr_custom custom;
    gamnum_progress progress;
    double next_shown; /* when progress is next to be shown, by gn_seconds() */
    bool has_shown;
    gamnum_design *design;
    gamnum_fit *fit;
    gamnum_fits *fits;
} fitting;

enum { PROGRESS_WIDTH = 64 };

/* A console may run R code while it prints, so this too can jump. */
static SEXP attend_to_user(void *data) {
    fitting *work = data;
    if (gn_seconds() >= work->next_shown) {
        if (work->progress.iteration == 0) {
            REprintf("\rgamnum: %d of %d responses", (int)work->progress.finished,
                     (int)work->progress.count);
        } else {
            REprintf("\rgamnum: iteration %4d, penalized deviance %-16.9g",
                     (int)work->progress.iteration, work->progress.penalized_deviance);
        }
        work->next_shown = gn_seconds() + 0.25;
        work->has_shown = true;
    }
    R_CheckUserInterrupt();
    return R_NilValue;
}

static int on_progress(const gamnum_progress *progress, void *data) {
    fitting *work = data;
    work->progress = *progress;
    return gnr_run_guarded(&work->guard, attend_to_user, work);
}

void gnr_read_penalties(SEXP given, gamnum_model *model) {
    SEXP matrices = gnr_field(given, "penalties");
    const double *first = REAL_RO(gnr_field(given, "first"));
    const double *sp = REAL_RO(gnr_field(given, "sp"));
    SEXP chosen = gnr_field(given, "chosen_sp");
    SEXP ranks = gnr_field(given, "ranks");
    model->penalty_count = XLENGTH(matrices);
    gamnum_penalty *penalties = (void *)R_alloc((size_t)model->penalty_count, sizeof *penalties);
    for (int64_t k = 0; k < model->penalty_count; k++) {
        bool fixed = !R_IsNA(sp[k]);
        double free_sp = k < Rf_xlength(chosen) ? REAL_ELT(chosen, k) : 0;
        SEXP s = VECTOR_ELT(matrices, k);
        bool repeats = Rf_isNewList(s);
        penalties[k] =
            (gamnum_penalty){.s = gnr_view(repeats ? gnr_field(s, "block") : s),
                             .repeats = repeats ? Rf_asInteger(gnr_field(s, "repeats")) : 1,
                             .rank = Rf_isNull(ranks) ? 0 : (int64_t)REAL_ELT(ranks, k),
                             .first = (int64_t)first[k] - 1,
                             .sp = fixed ? sp[k] : free_sp,
                             .fixed = fixed};
    }
    model->penalties = penalties;
}

static void read_model(SEXP given, fitting *work) {
    gamnum_model model = {.size = sizeof model,
                          .weights = gnr_view(gnr_field(given, "weights")),
                          .offset = gnr_view(gnr_field(given, "offset")),
                          .start = gnr_view(gnr_field(given, "start")),
                          .each_sp = gnr_view(gnr_field(given, "each_sp")),
                          .each_theta = gnr_view(gnr_field(given, "each_theta")),
                          .wants_roots = !Rf_isNull(gnr_field(given, "wants_roots")),
                          .criterion = (gamnum_criterion)gnr_number(given, "criterion"),
                          .gamma = gnr_number(given, "gamma"),
                          .scale = gnr_number(given, "scale"),
                          .tolerance = Rf_asReal(gnr_field(given, "tolerance")),
                          .max_iterations = (int64_t)Rf_asReal(gnr_field(given, "max_iterations"))};
    model.wants_covariances = Rf_asLogical(gnr_field(given, "wants_covariances")) == TRUE;
    model.wants_factored = Rf_asLogical(gnr_field(given, "wants_factored")) == TRUE;
    if (gnr_read_family(given, &model)) {
        model.y = gnr_view(gnr_field(given, "y"));
    } else {
        gnr_use_custom_family(given, &work->guard, &work->custom, &model);
    }
    gnr_read_penalties(given, &model);
    work->model = model;
    work->responses = gnr_responses(gnr_field(given, "responses"));
}

#define DOUBLES(from, name, length) gnr_put(list, #name, gnr_doubles((from)->name, length))
#define COUNTS(from, name, length) gnr_put(list, #name, gnr_counts((from)->name, length))
#define MATRIX(name, rows, cols)                                                                   \
    gnr_put(list, #name, fit->name ? gnr_matrix(fit->name, rows, cols) : R_NilValue)
#define NUMBER(name) gnr_put(list, #name, Rf_ScalarReal(fit->name))
#define COUNT(name) gnr_put(list, #name, gnr_counts(&fit->name, 1))

static SEXP fit_as_list(const gamnum_fit *fit, SEXP message) {
    SEXP list = PROTECT(gnr_list(30));
    int64_t m = fit->penalty_count;
    gnr_put(list, "message", message);
    gnr_put(list, "converged", Rf_ScalarLogical(fit->status == GAMNUM_OK));
    gnr_put(list, "warning", Rf_mkString(fit->warning));
    gnr_put(list, "reml_hessian_is_exact", Rf_ScalarLogical(fit->reml_hessian_is_exact));
    MATRIX(covariance, fit->p, fit->p);
    MATRIX(covariance_root, fit->p, fit->p);
    int64_t shared = fit->factored ? fit->factored->shared_count : fit->p;
    MATRIX(information_root, shared, shared);
    gnr_put(list, "factored", fit->factored ? gnr_factored_as_list(fit->factored) : R_NilValue);
    gnr_put(list, "coefficient_edf1",
            fit->factored ? gnr_doubles(fit->coefficient_edf1, fit->p) : R_NilValue);
    int64_t searched = m + fit->theta_count;
    MATRIX(reml_hessian, searched + 1, searched + 1);
    MATRIX(beta_derivatives, fit->p, searched);
    DOUBLES(fit, thetas, fit->theta_count);
    DOUBLES(fit, beta, fit->p);
    DOUBLES(fit, eta, fit->n);
    DOUBLES(fit, se, fit->p);
    DOUBLES(fit, coefficient_edf, fit->p);
    DOUBLES(fit, sp, m);
    NUMBER(edf);
    NUMBER(deviance);
    NUMBER(penalized_deviance);
    NUMBER(logdet);
    NUMBER(scale);
    NUMBER(fletcher_scale);
    NUMBER(reml);
    NUMBER(reml_scale);
    COUNTS(fit, dropped, fit->p - fit->rank);
    COUNT(rank);
    COUNT(saturated);
    COUNT(iterations);
    COUNT(reml_iterations);
    UNPROTECT(1);
    return list;
}

static gamnum_status call_library(fitting *work) {
    if (strcmp(work->method, "pirls_many") == 0) {
        return gamnum_pirls_many(work->design, &work->model, &work->fits);
    }
    if (strcmp(work->method, "reml_many") == 0) {
        return gamnum_reml_many(work->design, &work->model, &work->responses, &work->fits);
    }
    if (strcmp(work->method, "reml_at") == 0) {
        return gamnum_reml_at(work->design, &work->model, &work->fit);
    }
    return strcmp(work->method, "reml") == 0 ? gamnum_reml(work->design, &work->model, &work->fit)
                                             : gamnum_pirls(work->design, &work->model, &work->fit);
}

static SEXP run(void *data) {
    fitting *work = data;
    work->design = gnr_design(work->context, work->x);
    gamnum_status status = call_library(work);
    if (work->has_shown) {
        REprintf("\r%*s\r", PROGRESS_WIDTH, "");
    }
    if (work->guard.has_jumped) {
        R_ContinueUnwind(work->guard.unwinding);
    }
    gnr_check(work->context, work->fit || work->fits ? GAMNUM_OK : status);
    SEXP message = PROTECT(Rf_mkString(gamnum_message(work->context)));
    SEXP list = work->fit ? fit_as_list(work->fit, message) : gnr_fits_as_list(work->fits, message);
    UNPROTECT(1);
    return list;
}

static void release(void *data) {
    fitting *work = data;
    gamnum_fit_free(work->fit);
    gamnum_fits_free(work->fits);
    gamnum_design_free(work->design);
}

SEXP gnr_fit(SEXP method, SEXP x, SEXP model) {
    fitting work = {.context = gnr_session(), .method = CHAR(STRING_ELT(method, 0)), .x = x};
    read_model(model, &work);
    SEXP quiet = gnr_field(model, "quiet_seconds");
    work.next_shown = Rf_isNull(quiet) ? R_PosInf : gn_seconds() + Rf_asReal(quiet);
    work.model.progress = on_progress;
    work.model.progress_data = &work;
    work.guard.unwinding = PROTECT(R_MakeUnwindCont());
    SEXP list = R_ExecWithCleanup(run, &work, release, &work);
    UNPROTECT(1);
    return list;
}
