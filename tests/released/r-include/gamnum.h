/* gamnum's C API for R packages. Put gamnum under LinkingTo and Imports in DESCRIPTION, call
 * gamnum_import() from R_init_yourpackage, and then call what gamnum/api.h describes. Nothing is
 * linked: the calls go through a table that the loaded gamnum package provides. */
#ifndef GAMNUM_R_H
#define GAMNUM_R_H

#include "gamnum/api.h"

#include <R_ext/Rdynload.h>
#include <Rinternals.h>

/* The table only grows: a new function goes at the end. A package runs with any gamnum whose
 * GAMNUM_API_VERSION is at least the one that it was compiled against. */
#define GAMNUM_TABLE_ENTRIES(X)                                                                    \
    X(calibrate)                                                                                   \
    X(call_count)                                                                                  \
    X(chol_backsolve)                                                                              \
    X(chol_inverse)                                                                                \
    X(chol_logdet)                                                                                 \
    X(chol_solve)                                                                                  \
    X(cholesky_lower)                                                                              \
    X(context_create)                                                                              \
    X(context_free)                                                                                \
    X(copy)                                                                                        \
    X(design_create)                                                                               \
    X(design_crossprod)                                                                            \
    X(design_free)                                                                                 \
    X(design_multiply)                                                                             \
    X(design_shard)                                                                                \
    X(design_variances)                                                                            \
    X(device_alloc)                                                                                \
    X(device_free)                                                                                 \
    X(doctor)                                                                                      \
    X(explain_route)                                                                               \
    X(family_name)                                                                                 \
    X(fit_free)                                                                                    \
    X(fits_free)                                                                                   \
    X(get_option)                                                                                  \
    X(least_squares)                                                                               \
    X(link_name)                                                                                   \
    X(message)                                                                                     \
    X(newton_step)                                                                                 \
    X(option_at)                                                                                   \
    X(pirls)                                                                                       \
    X(pirls_many)                                                                                  \
    X(qr)                                                                                          \
    X(qr_apply)                                                                                    \
    X(qr_q)                                                                                        \
    X(qr_r)                                                                                        \
    X(set_log)                                                                                     \
    X(set_option)                                                                                  \
    X(set_stream)                                                                                  \
    X(status_name)                                                                                 \
    X(syevd)                                                                                       \
    X(version)                                                                                     \
    X(warm_up)                                                                                     \
    X(reml)

typedef struct gamnum_table {
    int table_version;
#define GAMNUM_TABLE_MEMBER(name) __typeof__(gamnum_##name) *name; /* NOLINT(*-parentheses) */
    GAMNUM_TABLE_ENTRIES(GAMNUM_TABLE_MEMBER)
#undef GAMNUM_TABLE_MEMBER
} gamnum_table;

/* Loads gamnum and returns its table. Raises an R error if that is older than `version`. */
static inline const gamnum_table *gamnum_table_of_version(int version) {
    R_FindNamespace(PROTECT(Rf_mkString("gamnum")));
    UNPROTECT(1);
    typedef const gamnum_table *(*provider)(int);
    return ((provider)(void (*)(void))R_GetCCallable("gamnum", "table"))(version);
}

#ifndef GAMNUM_PROVIDES_TABLE

/* Weak, so that all the files of a package share one. */
__attribute__((weak, visibility("hidden"))) const gamnum_table *gamnum_imported_table;

/* The first call may raise an R error, and belongs on R's thread. Later ones only read. */
static inline const gamnum_table *gamnum_import(void) {
    if (!gamnum_imported_table) {
        gamnum_imported_table = gamnum_table_of_version(GAMNUM_API_VERSION);
    }
    return gamnum_imported_table;
}

#define gamnum_calibrate (gamnum_import()->calibrate)
#define gamnum_call_count (gamnum_import()->call_count)
#define gamnum_chol_backsolve (gamnum_import()->chol_backsolve)
#define gamnum_chol_inverse (gamnum_import()->chol_inverse)
#define gamnum_chol_logdet (gamnum_import()->chol_logdet)
#define gamnum_chol_solve (gamnum_import()->chol_solve)
#define gamnum_cholesky_lower (gamnum_import()->cholesky_lower)
#define gamnum_context_create (gamnum_import()->context_create)
#define gamnum_context_free (gamnum_import()->context_free)
#define gamnum_copy (gamnum_import()->copy)
#define gamnum_design_create (gamnum_import()->design_create)
#define gamnum_design_crossprod (gamnum_import()->design_crossprod)
#define gamnum_design_free (gamnum_import()->design_free)
#define gamnum_design_multiply (gamnum_import()->design_multiply)
#define gamnum_design_shard (gamnum_import()->design_shard)
#define gamnum_design_variances (gamnum_import()->design_variances)
#define gamnum_device_alloc (gamnum_import()->device_alloc)
#define gamnum_device_free (gamnum_import()->device_free)
#define gamnum_doctor (gamnum_import()->doctor)
#define gamnum_explain_route (gamnum_import()->explain_route)
#define gamnum_family_name (gamnum_import()->family_name)
#define gamnum_fit_free (gamnum_import()->fit_free)
#define gamnum_fits_free (gamnum_import()->fits_free)
#define gamnum_get_option (gamnum_import()->get_option)
#define gamnum_least_squares (gamnum_import()->least_squares)
#define gamnum_link_name (gamnum_import()->link_name)
#define gamnum_message (gamnum_import()->message)
#define gamnum_newton_step (gamnum_import()->newton_step)
#define gamnum_option_at (gamnum_import()->option_at)
#define gamnum_pirls (gamnum_import()->pirls)
#define gamnum_pirls_many (gamnum_import()->pirls_many)
#define gamnum_qr (gamnum_import()->qr)
#define gamnum_qr_apply (gamnum_import()->qr_apply)
#define gamnum_qr_q (gamnum_import()->qr_q)
#define gamnum_qr_r (gamnum_import()->qr_r)
#define gamnum_set_log (gamnum_import()->set_log)
#define gamnum_set_option (gamnum_import()->set_option)
#define gamnum_set_stream (gamnum_import()->set_stream)
#define gamnum_status_name (gamnum_import()->status_name)
#define gamnum_syevd (gamnum_import()->syevd)
#define gamnum_version (gamnum_import()->version)
#define gamnum_warm_up (gamnum_import()->warm_up)
#define gamnum_reml (gamnum_import()->reml)

#endif
#endif
