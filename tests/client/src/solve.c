#include <R_ext/Memory.h>
#include <gamnum.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct problem {
    gamnum_view a, b, x;
    gamnum_status status;
} problem;

static void *solve(void *data) {
    problem *work = data;
    gamnum_context *context = NULL;
    work->status = gamnum_context_create(&context);
    if (work->status == GAMNUM_OK) {
        work->status = gamnum_least_squares(context, work->a, work->b, work->x, gamnum_none());
    }
    gamnum_context_free(context);
    return NULL;
}

static gamnum_view copy_as(gamnum_type type, SEXP values) {
    void *data = R_alloc((size_t)XLENGTH(values), sizeof(double));
    for (R_xlen_t i = 0; i < XLENGTH(values); i++) {
        if (type == GAMNUM_F32) {
            ((float *)data)[i] = (float)REAL(values)[i];
        } else {
            ((double *)data)[i] = REAL(values)[i];
        }
    }
    return gamnum_batch(type, data, Rf_nrows(values), Rf_ncols(values), 1);
}

/* For a square matrix and a vector of doubles. */
SEXP solve_system(SEXP a, SEXP b, SEXP in_float, SEXP on_thread) {
    gamnum_type type = Rf_asLogical(in_float) ? GAMNUM_F32 : GAMNUM_F64;
    problem work = {.a = copy_as(type, a), .b = copy_as(type, b), .x = copy_as(type, b)};
    pthread_t thread;
    if (!Rf_asLogical(on_thread)) {
        solve(&work);
    } else if (pthread_create(&thread, NULL, solve, &work) || pthread_join(thread, NULL)) {
        Rf_error("no thread");
    }
    if (work.status != GAMNUM_OK) {
        Rf_error("%s", gamnum_status_name(work.status));
    }
    SEXP x = Rf_allocVector(REALSXP, XLENGTH(b));
    for (R_xlen_t i = 0; i < XLENGTH(b); i++) {
        REAL(x)[i] = type == GAMNUM_F32 ? ((float *)work.x.data)[i] : ((double *)work.x.data)[i];
    }
    return x;
}

SEXP count_threads(void) {
    gamnum_context *context = NULL;
    gamnum_status status = gamnum_context_create(&context);
    long threads =
        status == GAMNUM_OK ? strtol(gamnum_get_option(context, "threads"), NULL, 10) : -1;
    gamnum_context_free(context);
    return Rf_ScalarInteger((int)threads);
}
