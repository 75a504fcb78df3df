/* gamnum's C API for R packages. Put gamnum under LinkingTo and Imports in DESCRIPTION, call
 * gamnum_import() from R_init_yourpackage, and then call what gamnum/api.h describes. Nothing is
 * linked: the calls go through a table that the loaded gamnum package provides. */
#ifndef GAMNUM_R_H
#define GAMNUM_R_H

#include "gamnum/api.h"

#include <R_ext/Rdynload.h>
#include <Rinternals.h>

/* GAMNUM_TABLE_ENTRIES. The table only grows, so a package runs with any gamnum whose
 * GAMNUM_API_VERSION is at least the one that it was compiled against. */
#include "gamnum/table.h"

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

/* All the files of a package share one. */
#ifdef _WIN32
__attribute__((selectany)) const gamnum_table *gamnum_imported_table = NULL;
#else
__attribute__((weak, visibility("hidden"))) const gamnum_table *gamnum_imported_table;
#endif

/* The first call may raise an R error, and belongs on R's thread. Later ones only read. */
static inline const gamnum_table *gamnum_import(void) {
    if (!gamnum_imported_table) {
        gamnum_imported_table = gamnum_table_of_version(GAMNUM_API_VERSION);
    }
    return gamnum_imported_table;
}

/* From here on, gamnum_NAME is gamnum_import()->NAME. */
#define GAMNUM_CALLS_THROUGH_TABLE
#include "gamnum/table.h"

#endif
#endif
