/* A factored covariance as a list of R's vectors, which a fit can keep and save. */
#include "glue.h"

#include <lapacke.h>

#include <R_ext/Memory.h>
#include <string.h>

static SEXP integers(const int32_t *values, int64_t length) {
    SEXP vector = Rf_allocVector(INTSXP, length);
    if (length > 0) {
        memcpy(INTEGER(vector), values, (size_t)length * sizeof *values);
    }
    return vector;
}

SEXP gnr_factored_as_list(const gamnum_factored_covariance *v) {
    SEXP list = PROTECT(gnr_list(8));
    gnr_put(list, "dense_count", gnr_counts(&v->dense_count, 1));
    gnr_put(list, "columns", integers(v->columns, v->p));
    gnr_put(list, "block_starts", integers(v->block_starts, v->block_count + 1));
    gnr_put(list, "link_starts", integers(v->link_starts, v->block_count + 1));
    gnr_put(list, "links", integers(v->links, v->link_count));
    gnr_put(list, "roots", gnr_doubles(v->roots, v->root_length));
    gnr_put(list, "loadings", gnr_doubles(v->loadings, v->loading_length));
    gnr_put(list, "shared_root", gnr_matrix(v->shared_root, v->shared_count, v->shared_count));
    UNPROTECT(1);
    return list;
}

/* The library checks what the arrays hold, and this their lengths. */
static gamnum_factored_covariance read_factored(SEXP list) {
    SEXP columns = gnr_field(list, "columns");
    SEXP block_starts = gnr_field(list, "block_starts");
    SEXP link_starts = gnr_field(list, "link_starts");
    SEXP links = gnr_field(list, "links");
    SEXP roots = gnr_field(list, "roots");
    SEXP loadings = gnr_field(list, "loadings");
    SEXP shared_root = gnr_field(list, "shared_root");
    if (Rf_xlength(block_starts) != Rf_xlength(link_starts) || !Rf_isMatrix(shared_root) ||
        Rf_nrows(shared_root) != Rf_ncols(shared_root)) {
        gnr_abort("invalid_argument", "the fit's private field `gamnum` was changed");
    }
    return (gamnum_factored_covariance){.p = Rf_xlength(columns),
                                        .shared_count = Rf_nrows(shared_root),
                                        .dense_count = Rf_asInteger(gnr_field(list, "dense_count")),
                                        .block_count = Rf_xlength(block_starts) - 1,
                                        .link_count = Rf_xlength(links),
                                        .root_length = Rf_xlength(roots),
                                        .loading_length = Rf_xlength(loadings),
                                        .columns = INTEGER_RO(columns),
                                        .block_starts = INTEGER_RO(block_starts),
                                        .link_starts = INTEGER_RO(link_starts),
                                        .links = INTEGER_RO(links),
                                        .roots = REAL_RO(roots),
                                        .loadings = REAL_RO(loadings),
                                        .shared_root = REAL_RO(shared_root)};
}

SEXP gnr_factored_multiply(SEXP factored, SEXP b) {
    gamnum_factored_covariance v = read_factored(factored);
    gamnum_context *context = gnr_session();
    SEXP result = PROTECT(Rf_allocMatrix(REALSXP, Rf_nrows(b), Rf_ncols(b)));
    gnr_check(context, gamnum_factored_multiply(context, &v, gnr_view(b), gnr_view(result)));
    UNPROTECT(1);
    return result;
}

SEXP gnr_factored_block(SEXP factored, SEXP columns) {
    gamnum_factored_covariance v = read_factored(factored);
    gamnum_context *context = gnr_session();
    int k = Rf_length(columns);
    SEXP result = PROTECT(Rf_allocMatrix(REALSXP, k, k));
    if (k > 0) {
        gnr_check(context,
                  gamnum_factored_block(context, &v, INTEGER_RO(columns), k, gnr_view(result)));
    }
    UNPROTECT(1);
    return result;
}

SEXP gnr_factored_variances(SEXP x, SEXP factored) {
    gamnum_factored_covariance v = read_factored(factored);
    gamnum_context *context = gnr_session();
    SEXP result = PROTECT(Rf_allocVector(REALSXP, Rf_asInteger(gnr_field(x, "rows"))));
    gamnum_view view = gnr_view(result);
    gamnum_design *design = gnr_design(context, x);
    gamnum_status status = gamnum_design_factored_variances(design, &v, view);
    gamnum_design_free(design);
    gnr_check(context, status);
    UNPROTECT(1);
    return result;
}

/* Sets cross (k x met) to a block's rows of H among the shared columns that it meets, which are
 * (root root')^-1 loadings'. A block with a dropped column has no such inverse, and gets zeros. */
static void find_cross(int k, int met, const double *root, const double *loadings, double *square,
                       double *cross) {
    for (int j = 0; j < k; j++) {
        for (int i = j; i < k; i++) {
            double sum = 0;
            for (int64_t l = 0; l < k; l++) {
                sum += root[i + l * k] * root[j + l * k];
            }
            square[i + (int64_t)j * k] = sum;
        }
    }
    double factor = k > 1 ? 1 : square[0] > 0 ? 1 / square[0] : 0;
    bool is_solved = k > 1 && LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', k, square, k) == 0;
    for (int64_t i = 0; i < met; i++) {
        for (int64_t j = 0; j < k; j++) {
            cross[j + i * k] = k > 1 && !is_solved ? 0 : factor * loadings[i + j * met];
        }
    }
    if (is_solved) {
        LAPACKE_dpotrs_work(LAPACK_COL_MAJOR, 'L', k, met, square, k, cross, k);
    }
}

/* Adds weight z z' to the upper triangle of the q x q `sum`, for z that has these values at the
 * first `dense` places and then at the links. */
static void add_outer(double *restrict sum, int64_t q, double weight, const double *restrict z,
                      int met, int dense, const int32_t *links) {
    for (int j = 0; j < met; j++) {
        double *column = sum + q * (j < dense ? j : links[j - dense]);
        double scaled = weight * z[j];
        int last = j < dense ? j + 1 : dense;
        for (int i = 0; i < last; i++) {
            column[i] += scaled * z[i];
        }
        for (int i = dense; i <= j; i++) {
            column[links[i - dense]] += scaled * z[i];
        }
    }
}

SEXP gnr_level_spread(SEXP factored, SEXP variances) {
    gamnum_factored_covariance v = read_factored(factored);
    size_t q = (size_t)v.shared_count, largest = 1;
    for (int64_t b = 0; b < v.block_count; b++) {
        size_t k = (size_t)(v.block_starts[b + 1] - v.block_starts[b]);
        largest = k > largest ? k : largest;
    }
    double *square = (void *)R_alloc(largest * largest, sizeof *square);
    double *cross = (void *)R_alloc(largest * q, sizeof *cross);
    double *row = (void *)R_alloc(q, sizeof *row);
    SEXP result = PROTECT(Rf_allocMatrix(REALSXP, (int)q, (int)q));
    double *sum = memset(REAL(result), 0, q * q * sizeof *sum);
    const double *root = v.roots, *loadings = v.loadings, *weights = REAL_RO(variances);
    for (int64_t b = 0; b < v.block_count; b++) {
        int k = v.block_starts[b + 1] - v.block_starts[b];
        int met = (int)v.dense_count + v.link_starts[b + 1] - v.link_starts[b];
        find_cross(k, met, root, loadings, square, cross);
        for (int j = 0; j < k; j++) {
            for (int i = 0; i < met; i++) {
                row[i] = cross[j + (int64_t)i * k];
            }
            add_outer(sum, v.shared_count, weights[v.columns[v.block_starts[b] + j]], row, met,
                      (int)v.dense_count, v.links + v.link_starts[b]);
        }
        root += (int64_t)k * k;
        loadings += (int64_t)k * met;
    }
    for (size_t j = 0; j < q; j++) {
        for (size_t i = 0; i < j; i++) {
            sum[j + i * q] = sum[i + j * q];
        }
    }
    UNPROTECT(1);
    return result;
}
