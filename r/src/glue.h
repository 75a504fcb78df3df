/* What the files between R and the library share. The R functions check types and shapes first. */
#ifndef GN_R_GLUE_H
#define GN_R_GLUE_H

#define R_NO_REMAP
#include <R_ext/Rdynload.h>
#include <Rinternals.h>

#include "include/gamnum.h"

#include <stdbool.h>

/* A tile of a matrix and its mirror image stay in the first cache. */
enum { GNR_TILE = 16 };

/* session.c */
void gnr_start(void);
gamnum_context *gnr_session(void); /* with R's options in force; raises an invalid one */
gamnum_status gnr_client_context(gamnum_context **context);
void gnr_check(gamnum_context *context, gamnum_status status); /* raises all but GAMNUM_OK */
void gnr_abort(const char *class_name, const char *message) __attribute__((noreturn));
SEXP gnr_options(void);
SEXP gnr_doctor(void);
SEXP gnr_set_calibration_folder(SEXP folder);
SEXP gnr_calibrate(void);
SEXP gnr_warm_up(void);

/* routes.c */
void gnr_record_route(const gamnum_event *event, void *unused);
SEXP gnr_route_log(SEXP clear);
SEXP gnr_route_counts(void);
SEXP gnr_explain_route(SEXP op, SEXP shape, SEXP nrhs);

/* values.c */
SEXP gnr_namespace(void);
SEXP gnr_field(SEXP list, const char *name);
double gnr_number(SEXP list, const char *name);        /* 0 if the field is absent */
SEXP gnr_put(SEXP list, const char *name, SEXP value); /* in the first free place of a gnr_list */
SEXP gnr_list(int length);
SEXP gnr_doubles(const double *values, int64_t length);
SEXP gnr_matrix(const double *values, int64_t rows, int64_t cols);
SEXP gnr_counts(const int64_t *values, int64_t length);
gamnum_view gnr_view(SEXP doubles);   /* of a vector, matrix or 3-d array; absent for NULL */
SEXP gnr_column_squares(SEXP matrix); /* colSums(matrix^2), with no copy */

/* symmetry.c */
enum { GNR_NOT_SYMMETRIC = 100 };

/* GAMNUM_OK, GAMNUM_NOT_FINITE or GNR_NOT_SYMMETRIC. Differences are measured against the diagonal
 * of a matrix that should be `definite`, and otherwise against the largest entry. */
int gnr_symmetry(const double *a, int64_t n, bool definite);
SEXP gnr_is_asymmetric(SEXP a);

/* family.c */
SEXP gnr_families(void); /* the rows of the family table, under R's names for them */

/* Returns false for a custom family, of which it reads only the thetas. */
bool gnr_read_family(SEXP given, gamnum_model *model);
SEXP gnr_row_values(SEXP given, SEXP eta, SEXP scale, SEXP which);
SEXP gnr_mean_slopes(SEXP given, SEXP eta); /* d mu / d eta */

/* custom.c */

/* R must not jump over the library's frames. An error or interrupt waits in `unwinding`, which is
 * from R_MakeUnwindCont, until the library has returned. */
typedef struct gnr_guard {
    SEXP unwinding;
    bool has_jumped;
} gnr_guard;

/* Whether this code, or any before it, jumped. After a jump no more code is run. */
bool gnr_run_guarded(gnr_guard *guard, SEXP (*code)(void *), void *data);

typedef struct gnr_custom {
    gamnum_custom_family family;
    SEXP model;
    int64_t theta_count;
    gnr_guard *guard;
} gnr_custom;

/* Points `model`, whose thetas are read, at `custom`. That and `guard` must last as long. */
void gnr_use_custom_family(SEXP given, gnr_guard *guard, gnr_custom *custom, gamnum_model *model);

/* deferred.c */
void gnr_register_deferred(DllInfo *library);
SEXP gnr_defer(SEXP state, SEXP name, SEXP dim, SEXP names);
SEXP gnr_is_pending(SEXP x);
SEXP gnr_force(SEXP x); /* returns x, which may be anything */
SEXP gnr_weak_reference(SEXP key, SEXP value);
SEXP gnr_weak_parts(SEXP reference); /* its key and value, which are NULL once the key is gone */

/* factored.c */
SEXP gnr_factored_as_list(const gamnum_factored_covariance *v);
SEXP gnr_factored_multiply(SEXP factored, SEXP b);
SEXP gnr_factored_block(SEXP factored, SEXP columns);
SEXP gnr_factored_variances(SEXP x, SEXP factored);

/* H_sb D H_bs, for the Hessian H, its shared columns s, those of all blocks b, and the diagonal
 * matrix D of `variances`, which has an entry for every column. */
SEXP gnr_level_spread(SEXP factored, SEXP variances);

/* factor.c and fit.c */
SEXP gnr_factorize(SEXP op, SEXP a, SEXP b, SEXP sides, SEXP check_symmetry);
SEXP gnr_factorize_ragged(SEXP a, SEXP b, SEXP sides, SEXP check_symmetry);
SEXP gnr_fit(SEXP method, SEXP x, SEXP model);

/* An sp that is NA is free. The free ones come first if `chosen_sp` gives their values. */
void gnr_read_penalties(SEXP given, gamnum_model *model);

/* many.c */
gamnum_responses gnr_responses(SEXP given); /* which may be NULL */
SEXP gnr_fits_as_list(const gamnum_fits *fits, SEXP message);
SEXP gnr_test_many(SEXP model, SEXP fits, SEXP tests);

/* terms.c, where x is a matrix or a list of terms */
gamnum_design *gnr_design(gamnum_context *context, SEXP x); /* which the caller frees */
gamnum_margin gnr_margin(SEXP given);
SEXP gnr_multiply(SEXP x, SEXP b);
SEXP gnr_crossprod(SEXP x, SEXP cols, SEXP v);
SEXP gnr_lower_gram(SEXP x, SEXP cols, SEXP weights);
SEXP gnr_variances(SEXP x, SEXP v);
SEXP gnr_root_variances(SEXP x, SEXP root);
SEXP gnr_log_design(SEXP kernel, SEXP reason, SEXP shape, SEXP seconds);
int gnr_threads(void);
SEXP gnr_grow_heap(SEXP bytes); /* by a vector that is dropped untouched */

/* distinct.c */
SEXP gnr_distinct(SEXP vectors);
SEXP gnr_summaries(SEXP vectors); /* the least, median and greatest of each; none is empty */

/* For each of the groups in `other`, 1 + the `index` of its rows, or 0 if it has none. NULL if the
 * rows of some group differ in `index`. */
SEXP gnr_regrouping(SEXP index, SEXP other, SEXP groups);

/* margins.c */
SEXP gnr_counts_up_to(SEXP limits, SEXP values); /* of the ordered values, for each limit */
SEXP gnr_infinity_norm(SEXP margins, SEXP rows); /* of their row-wise product; all have tables */

/* For each interval, the sums of t^0 to t^6 over the ordered values, where t is from -1 to 1. */
SEXP gnr_power_sums(SEXP values, SEXP counts, SEXP breaks);

#endif
