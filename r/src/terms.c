/* Designs from R's values: a matrix, or the list of terms that R/compact_terms.R describes. */
#include "glue.h"

#include "src/context/log.h"

#include <R_ext/Memory.h>
#include <stdlib.h>

static const double *doubles_or_null(SEXP values) {
    return Rf_isNull(values) ? NULL : REAL_RO(values);
}

gamnum_margin gnr_margin(SEXP given) {
    SEXP table = gnr_field(given, "table");
    SEXP index = gnr_field(given, "index");
    gamnum_margin margin = {.kind = GAMNUM_MARGIN_DENSE,
                            .table = gnr_view(table),
                            .index = Rf_isNull(index) ? NULL : INTEGER_RO(index),
                            .x = doubles_or_null(gnr_field(given, "x")),
                            .knots = doubles_or_null(gnr_field(given, "knots"))};
    if (Rf_isNull(table)) {
        margin.kind = GAMNUM_MARGIN_INDICATOR;
        margin.cols = Rf_asInteger(gnr_field(given, "levels"));
    } else if (margin.index) {
        margin.kind = GAMNUM_MARGIN_LOOKUP;
    } else if (margin.knots) {
        margin.kind = GAMNUM_MARGIN_CUBIC;
    }
    return margin;
}

static gamnum_term read_term(SEXP given) {
    SEXP list = gnr_field(given, "margins");
    R_xlen_t count = Rf_xlength(list);
    gamnum_margin *margins = (void *)R_alloc((size_t)count, sizeof *margins);
    for (R_xlen_t k = 0; k < count; k++) {
        margins[k] = gnr_margin(VECTOR_ELT(list, k));
    }
    SEXP summands = gnr_field(given, "summands");
    return (gamnum_term){.size = sizeof(gamnum_term),
                         .summands = Rf_isNull(summands) ? 1 : Rf_asInteger(summands),
                         .margins = margins,
                         .margin_count = count,
                         .by = doubles_or_null(gnr_field(given, "by")),
                         .constraint = gnr_view(gnr_field(given, "constraint"))};
}

static int rows_of(SEXP x) {
    return Rf_isNewList(x) ? Rf_asInteger(gnr_field(x, "rows")) : Rf_nrows(x);
}

gamnum_design *gnr_design(gamnum_context *context, SEXP x) {
    gamnum_design *design = NULL;
    if (!Rf_isNewList(x)) {
        gnr_check(context, gamnum_design_create(context, gnr_view(x), &design));
        return design;
    }
    SEXP list = gnr_field(x, "terms");
    R_xlen_t count = Rf_xlength(list);
    gamnum_term *terms = (void *)R_alloc((size_t)count, sizeof *terms);
    for (R_xlen_t k = 0; k < count; k++) {
        terms[k] = read_term(VECTOR_ELT(list, k));
    }
    gnr_check(context, gamnum_design_create_from_terms(context, rows_of(x), terms, count, &design));
    return design;
}

typedef gamnum_status (*product)(gamnum_design *design, gamnum_view operand, gamnum_view result);

/* Nothing can raise an R error while the design exists. */
static SEXP run_product(product run, SEXP x, SEXP operand, SEXP result) {
    PROTECT(result);
    gamnum_view operand_view = gnr_view(operand);
    gamnum_view result_view = gnr_view(result);
    gamnum_context *context = gnr_session();
    gamnum_design *design = gnr_design(context, x);
    gamnum_status status = run(design, operand_view, result_view);
    gamnum_design_free(design);
    gnr_check(context, status);
    UNPROTECT(1);
    return result;
}

static gamnum_status transpose_times(gamnum_design *design, gamnum_view v, gamnum_view result) {
    return gamnum_design_crossprod(design, gamnum_none(), v, gamnum_none(), result);
}

static gamnum_status lower_gram(gamnum_design *design, gamnum_view w, gamnum_view result) {
    return gamnum_design_crossprod(design, w, gamnum_none(), result, gamnum_none());
}

SEXP gnr_multiply(SEXP x, SEXP b) {
    return run_product(gamnum_design_multiply, x, b,
                       Rf_allocMatrix(REALSXP, rows_of(x), Rf_ncols(b)));
}

SEXP gnr_crossprod(SEXP x, SEXP cols, SEXP v) {
    return run_product(transpose_times, x, v,
                       Rf_allocMatrix(REALSXP, Rf_asInteger(cols), Rf_ncols(v)));
}

SEXP gnr_lower_gram(SEXP x, SEXP cols, SEXP weights) {
    int p = Rf_asInteger(cols);
    return run_product(lower_gram, x, weights, Rf_allocMatrix(REALSXP, p, p));
}

SEXP gnr_variances(SEXP x, SEXP v) {
    return run_product(gamnum_design_variances, x, v, Rf_allocVector(REALSXP, rows_of(x)));
}

SEXP gnr_root_variances(SEXP x, SEXP root) {
    return run_product(gamnum_design_root_variances, x, root, Rf_allocVector(REALSXP, rows_of(x)));
}

SEXP gnr_log_design(SEXP kernel, SEXP reason, SEXP shape, SEXP seconds) {
    gamnum_event event = {.op = "design",
                          .type = GAMNUM_F64,
                          .rows = INTEGER_ELT(shape, 0),
                          .cols = INTEGER_ELT(shape, 1),
                          .count = 1,
                          .backend = GAMNUM_CPU,
                          .kernel = CHAR(STRING_ELT(kernel, 0)),
                          .devices = "",
                          .rule = "cost",
                          .reason = CHAR(STRING_ELT(reason, 0)),
                          .gate = "",
                          .precision = "f64",
                          .note = "",
                          .seconds = Rf_asReal(seconds)};
    gn_log_event(gnr_session(), &event);
    return R_NilValue;
}

int gnr_threads(void) { return (int)strtol(gamnum_get_option(gnr_session(), "threads"), NULL, 10); }

SEXP gnr_grow_heap(SEXP bytes) {
    Rf_allocVector(RAWSXP, (R_xlen_t)Rf_asReal(bytes));
    return R_NilValue;
}
