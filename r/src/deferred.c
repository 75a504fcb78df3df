/* A deferred vector: ALTREP doubles that R's deferred_value(state, name) computes when they are
 * first read. Until then its length, attributes, copies and serialized form cost nothing.
 *
 * data1 is the recipe, a list of the state, the name and the length. data2 is NULL or the values.
 * Saved fits hold the class's name and the recipe, so neither may change. */
#include "glue.h"

#include <R_ext/Altrep.h>

enum { STATE, NAME, COUNT, RECIPE_SIZE };

static R_altrep_class_t deferred_class;

static bool is_pending(SEXP x) {
    return R_altrep_inherits(x, deferred_class) && Rf_isNull(R_altrep_data2(x));
}

static R_xlen_t length_of(SEXP x) {
    return (R_xlen_t)Rf_asReal(VECTOR_ELT(R_altrep_data1(x), COUNT));
}

SEXP gnr_force(SEXP x) {
    if (is_pending(x)) {
        PROTECT(x);
        SEXP recipe = R_altrep_data1(x);
        SEXP call = PROTECT(Rf_lang3(Rf_install("deferred_value"), VECTOR_ELT(recipe, STATE),
                                     VECTOR_ELT(recipe, NAME)));
        SEXP values = PROTECT(Rf_eval(call, PROTECT(gnr_namespace())));
        if (!Rf_isReal(values) || XLENGTH(values) != length_of(x)) {
            gnr_abort("invalid_argument", "the fit's private field `gamnum` was changed");
        }
        /* A copy, since R may write to it and the state may share the original. */
        R_set_altrep_data2(x, gnr_doubles(REAL_RO(values), XLENGTH(values)));
        UNPROTECT(4);
    }
    return x;
}

static void *data_of(SEXP x, Rboolean writable) {
    (void)writable;
    return REAL(R_altrep_data2(gnr_force(x)));
}

static const void *data_if_computed(SEXP x) {
    return is_pending(x) ? NULL : REAL_RO(R_altrep_data2(x));
}

/* From this and the next, NULL tells R to treat the vector as an ordinary one. */
static SEXP recipe_if_pending(SEXP x) { return is_pending(x) ? R_altrep_data1(x) : NULL; }

static SEXP copy_if_pending(SEXP x, Rboolean deep) {
    (void)deep;
    return is_pending(x) ? R_new_altrep(deferred_class, R_altrep_data1(x), R_NilValue) : NULL;
}

static SEXP from_recipe(SEXP class_info, SEXP recipe) {
    (void)class_info;
    return R_new_altrep(deferred_class, recipe, R_NilValue);
}

SEXP gnr_defer(SEXP state, SEXP name, SEXP dim, SEXP names) {
    const int *extents = INTEGER_RO(dim);
    bool is_matrix = XLENGTH(dim) == 2;
    SEXP recipe = PROTECT(Rf_allocVector(VECSXP, RECIPE_SIZE));
    SET_VECTOR_ELT(recipe, STATE, state);
    SET_VECTOR_ELT(recipe, NAME, name);
    SET_VECTOR_ELT(recipe, COUNT, Rf_ScalarReal((double)extents[0] * (is_matrix ? extents[1] : 1)));
    SEXP x = PROTECT(from_recipe(R_NilValue, recipe));
    Rf_setAttrib(x, R_DimSymbol, is_matrix ? dim : R_NilValue);
    Rf_setAttrib(x, is_matrix ? R_DimNamesSymbol : R_NamesSymbol, names);
    UNPROTECT(2);
    return x;
}

SEXP gnr_is_pending(SEXP x) { return Rf_ScalarLogical(is_pending(x)); }

void gnr_register_deferred(DllInfo *library) {
    deferred_class = R_make_altreal_class("gamnum_deferred", "gamnum", library);
    R_set_altrep_Length_method(deferred_class, length_of);
    R_set_altrep_Duplicate_method(deferred_class, copy_if_pending);
    R_set_altrep_Serialized_state_method(deferred_class, recipe_if_pending);
    R_set_altrep_Unserialize_method(deferred_class, from_recipe);
    R_set_altvec_Dataptr_method(deferred_class, data_of);
    R_set_altvec_Dataptr_or_null_method(deferred_class, data_if_computed);
}

SEXP gnr_weak_reference(SEXP key, SEXP value) {
    return R_MakeWeakRef(key, value, R_NilValue, FALSE);
}

SEXP gnr_weak_parts(SEXP reference) {
    if (Rf_isNull(reference)) {
        return R_NilValue;
    }
    SEXP parts = PROTECT(gnr_list(2));
    gnr_put(parts, "key", R_WeakRefKey(reference));
    gnr_put(parts, "value", R_WeakRefValue(reference));
    UNPROTECT(1);
    return parts;
}
