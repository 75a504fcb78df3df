/* Between R's values and the library's. */
#include "glue.h"

#include <string.h>

SEXP gnr_namespace(void) {
    SEXP found = R_FindNamespace(PROTECT(Rf_mkString("gamnum")));
    UNPROTECT(1);
    return found;
}

SEXP gnr_field(SEXP list, const char *name) {
    SEXP names = Rf_getAttrib(list, R_NamesSymbol);
    for (R_xlen_t i = 0; i < Rf_xlength(names); i++) {
        if (strcmp(CHAR(STRING_ELT(names, i)), name) == 0) {
            return VECTOR_ELT(list, i);
        }
    }
    return R_NilValue;
}

double gnr_number(SEXP list, const char *name) {
    SEXP value = gnr_field(list, name);
    return Rf_isNull(value) ? 0 : Rf_asReal(value);
}

SEXP gnr_list(int length) {
    SEXP list = PROTECT(Rf_allocVector(VECSXP, length));
    Rf_setAttrib(list, R_NamesSymbol, PROTECT(Rf_allocVector(STRSXP, length)));
    UNPROTECT(2);
    return list;
}

SEXP gnr_put(SEXP list, const char *name, SEXP value) {
    PROTECT(value);
    SEXP names = PROTECT(Rf_getAttrib(list, R_NamesSymbol));
    R_xlen_t place = 0;
    while (STRING_ELT(names, place) != R_BlankString) {
        place++;
    }
    SET_VECTOR_ELT(list, place, value);
    SET_STRING_ELT(names, place, Rf_mkChar(name));
    UNPROTECT(2);
    return value;
}

static SEXP filled(SEXP doubles, const double *values) {
    if (XLENGTH(doubles) > 0) {
        memcpy(REAL(doubles), values, (size_t)XLENGTH(doubles) * sizeof *values);
    }
    return doubles;
}

SEXP gnr_doubles(const double *values, int64_t length) {
    return filled(Rf_allocVector(REALSXP, length), values);
}

SEXP gnr_matrix(const double *values, int64_t rows, int64_t cols) {
    return filled(Rf_allocMatrix(REALSXP, (int)rows, (int)cols), values);
}

SEXP gnr_counts(const int64_t *values, int64_t length) {
    SEXP counts = Rf_allocVector(INTSXP, length);
    for (int64_t i = 0; i < length; i++) {
        INTEGER(counts)[i] = (int)values[i];
    }
    return counts;
}

gamnum_view gnr_view(SEXP doubles) {
    if (Rf_isNull(doubles)) {
        return gamnum_none();
    }
    SEXP dim = Rf_getAttrib(doubles, R_DimSymbol);
    int rank = Rf_length(dim);
    return gamnum_batch(GAMNUM_F64, REAL_RO(doubles), rank < 2 ? XLENGTH(doubles) : INTEGER(dim)[0],
                        rank < 2 ? 1 : INTEGER(dim)[1], rank < 3 ? 1 : INTEGER(dim)[2]);
}

SEXP gnr_column_squares(SEXP matrix) {
    int rows = Rf_nrows(matrix), cols = Rf_ncols(matrix);
    SEXP sums = Rf_allocVector(REALSXP, cols);
    const double *column = REAL_RO(matrix);
    for (int j = 0; j < cols; j++, column += rows) {
        double sum = 0;
        for (int i = 0; i < rows; i++) {
            sum += column[i] * column[i];
        }
        REAL(sums)[j] = sum;
    }
    return sums;
}
