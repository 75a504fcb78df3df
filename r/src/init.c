/* What the package registers: its own routines, and the table for packages that link to it. */
#include "glue.h"

#define GAMNUM_PROVIDES_TABLE
#include <gamnum.h>

#include "base/text.h"

#include <R_ext/Visibility.h>

/* A client's contexts start from R's options. */
#define gamnum_context_create gnr_client_context
#define ENTRY(name) .name = gamnum_##name,
static const gamnum_table table = {.table_version = GAMNUM_API_VERSION,
                                   GAMNUM_TABLE_ENTRIES(ENTRY)};

static const gamnum_table *table_of_version(int version) {
    if (version > table.table_version) {
        char message[256];
        gn_format(message, sizeof message,
                  "a package needs version %d of gamnum's C interface, but gamnum %s has version "
                  "%d: update gamnum",
                  version, gamnum_version(), table.table_version);
        gnr_abort("unsupported", message);
    }
    return &table;
}

#define ADDRESS(function) (DL_FUNC)(void (*)(void))(function)
#define ROUTINE(name, arguments)                                                                   \
    { #name, ADDRESS(gnr_##name), arguments }

attribute_visible void R_init_gamnum(DllInfo *library) {
    static const R_CallMethodDef routines[] = {ROUTINE(factorize, 5),
                                               ROUTINE(factorize_ragged, 4),
                                               ROUTINE(is_asymmetric, 1),
                                               ROUTINE(fit, 3),
                                               ROUTINE(test_many, 3),
                                               ROUTINE(route_log, 1),
                                               ROUTINE(explain_route, 3),
                                               ROUTINE(options, 0),
                                               ROUTINE(doctor, 0),
                                               ROUTINE(calibrate, 0),
                                               ROUTINE(set_calibration_folder, 1),
                                               ROUTINE(warm_up, 0),
                                               ROUTINE(families, 0),
                                               ROUTINE(row_values, 4),
                                               ROUTINE(mean_slopes, 2),
                                               ROUTINE(root_variances, 2),
                                               ROUTINE(variances, 2),
                                               ROUTINE(multiply, 2),
                                               ROUTINE(crossprod, 3),
                                               ROUTINE(lower_gram, 3),
                                               ROUTINE(log_design, 4),
                                               ROUTINE(distinct, 1),
                                               ROUTINE(summaries, 1),
                                               ROUTINE(power_sums, 3),
                                               ROUTINE(regrouping, 3),
                                               ROUTINE(counts_up_to, 2),
                                               ROUTINE(infinity_norm, 2),
                                               ROUTINE(grow_heap, 1),
                                               ROUTINE(defer, 4),
                                               ROUTINE(is_pending, 1),
                                               ROUTINE(force, 1),
                                               ROUTINE(weak_reference, 2),
                                               ROUTINE(weak_parts, 1),
                                               ROUTINE(column_squares, 1),
                                               ROUTINE(factored_multiply, 2),
                                               ROUTINE(factored_block, 2),
                                               ROUTINE(factored_variances, 2),
                                               ROUTINE(level_spread, 2),
                                               ROUTINE(route_counts, 0),
                                               {NULL, NULL, 0}};
    R_registerRoutines(library, NULL, routines, NULL, NULL);
    R_useDynamicSymbols(library, FALSE);
    R_forceSymbols(library, TRUE);
    R_RegisterCCallable("gamnum", "table", ADDRESS(table_of_version));
    gnr_register_deferred(library);
    gnr_start();
}
