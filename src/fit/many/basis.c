/* Each set of columns that the penalties connect is taken alone. With E its penalties' stacked
 * roots, Z an orthonormal basis of the span of E's rows, and E Z = Q R, the coefficients Z R^-1
 * make the sum of the penalties the identity. Penalties that then commute share their eigenvectors
 * with any combination of them whose weights are in general position. */
#include "src/fit/many/basis.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/overlap/components.h"

#include <stdlib.h>
#include <string.h>

/* Of a root's largest entry: less is rounding. */
static const double least_pivot = 1e-10;

/* Of a whitened penalty, whose entries are at most 1. */
static const double least_entry = 1e-14;
static const double largest_angle = 1e-7;

typedef struct basis_work {
    gamnum_context *context;
    int64_t p, n, penalty_count;
    gn_batch_numbers numbers;
    gn_basis *basis;
    int64_t unpenalized;

    gamnum_view roots; /* E', whose columns are in the order of their penalties */
    int64_t *owners, *labels;
    bool *dropped;
    double *data;          /* diag(X'WX) */
    gamnum_view projector; /* onto the span of all of E's rows, dropped columns and all */

    /* One set's columns of X and rows of E, and its penalties' norms. */
    int64_t *columns, *rows;
    int64_t size, row_count, rank;
    double *norms;
    gamnum_view q, range, dual; /* the last two are Z R^-1 and Z R' */
    double *memory[7], *tau;
    int *order;
} basis_work;

enum { STACK, Z, Q, R, RANGE, DUAL, SPARE };

static double *at(gamnum_view view, int64_t row, int64_t col) { return gn_at(view, row, col, 0); }

static gamnum_view scratch(const basis_work *work, int which, int64_t rows, int64_t cols) {
    return gamnum_matrix(work->memory[which], rows, cols);
}

static void relabel(const basis_work *work, int64_t from, int64_t to) {
    for (int64_t j = 0; from != to && j < work->p; j++) {
        work->labels[j] = work->labels[j] == from ? to : work->labels[j];
    }
}

/* Columns that a block connects get the same label. */
static void stack_roots(basis_work *work, const gn_components *components) {
    int64_t row = 0;
    for (int64_t j = 0; j < work->p; j++) {
        work->labels[j] = j;
    }
    for (int64_t b = 0; b < components->block_count; b++) {
        const gn_penalty_block *whole = components->blocks[b].whole;
        gamnum_view root = components->blocks[b].root;
        for (int64_t copy = 0; copy < whole->copies; copy++, row += root.cols) {
            gn_copy(root,
                    gn_rows_of_copy(gn_block(work->roots, 0, row, work->p, root.cols), whole, copy),
                    GN_ALL);
            for (int64_t k = 0; k < root.cols; k++) {
                work->owners[row + k] = whole->penalty;
            }
            for (int64_t i = 1; i < root.rows; i++) {
                relabel(work, work->labels[gn_block_column(whole, copy, i)],
                        work->labels[gn_block_column(whole, copy, 0)]);
            }
        }
    }
    work->roots.cols = row;
}

static void list_columns(basis_work *work, int64_t label, bool with_dropped) {
    work->size = 0;
    for (int64_t j = 0; j < work->p; j++) {
        work->columns[work->size] = j;
        work->size += work->labels[j] == label && (with_dropped || !work->dropped[j]);
    }
}

static void list_rows(basis_work *work) {
    work->row_count = 0;
    memset(work->norms, 0, (size_t)work->penalty_count * sizeof *work->norms);
    for (int64_t k = 0; k < work->roots.cols; k++) {
        double largest = 0;
        for (int64_t i = 0; i < work->size; i++) {
            largest = gn_larger(fabs(*at(work->roots, work->columns[i], k)), largest);
        }
        work->norms[work->owners[k]] = gn_larger(largest, work->norms[work->owners[k]]);
        work->rows[work->row_count] = k;
        work->row_count += largest > 0;
    }
}

/* Leaves Z with its orthogonal complement after it. */
static gamnum_status find_span(basis_work *work, gamnum_view stack) {
    int64_t reflectors = gn_min(work->size, work->row_count);
    gamnum_view factor = scratch(work, SPARE, work->size, work->row_count);
    gamnum_view tau = gamnum_vector(work->tau, reflectors);
    gamnum_view z = scratch(work, Z, work->size, work->size);
    gn_copy(stack, factor, GN_ALL);
    GN_CHECK(gn_lapack_status(work->context, gn_geqp3(factor, tau, work->order)));
    work->rank = 0;
    while (work->rank < reflectors && fabs(*at(factor, work->rank, work->rank)) > least_pivot) {
        work->rank++;
    }
    gn_fill(z, 0);
    gn_copy(gn_block(factor, 0, 0, work->size, reflectors),
            gn_block(z, 0, 0, work->size, reflectors), GN_ALL);
    return gn_lapack_status(work->context, gn_orgqr(z, tau));
}

/* Sets q, range and dual, and adds log |R'R| to *logdet. */
static gamnum_status whiten(basis_work *work, double *logdet) {
    gamnum_view stack = scratch(work, STACK, work->size, work->row_count);
    for (int64_t k = 0; k < work->row_count; k++) {
        for (int64_t i = 0; i < work->size; i++) {
            *at(stack, i, k) = *at(work->roots, work->columns[i], work->rows[k]) /
                               work->norms[work->owners[work->rows[k]]];
        }
    }
    GN_CHECK(find_span(work, stack));
    int64_t rank = work->rank;
    gamnum_view z = scratch(work, Z, work->size, rank);
    gamnum_view r = scratch(work, R, rank, rank);
    gamnum_view tau = gamnum_vector(work->tau, rank);
    work->q = scratch(work, Q, work->row_count, rank);
    work->range = scratch(work, RANGE, work->size, rank);
    work->dual = scratch(work, DUAL, work->size, rank);
    if (rank == 0) {
        return GAMNUM_OK;
    }
    gn_gemm(1, stack, GN_TRANSPOSE, z, GN_AS_IS, 0, work->q);
    GN_CHECK(gn_lapack_status(work->context, gn_geqrf(work->q, tau)));
    for (int64_t b = 0; b < rank; b++) {
        *logdet += 2 * log(fabs(*at(work->q, b, b)));
        for (int64_t a = 0; a < rank; a++) {
            *at(r, a, b) = a <= b ? *at(work->q, a, b) : 0;
        }
    }
    gn_copy(z, work->range, GN_ALL);
    gn_trsm(GN_RIGHT, r, GN_UPPER_TRIANGLE, GN_AS_IS, work->range);
    gn_gemm(1, z, GN_AS_IS, r, GN_TRANSPOSE, 0, work->dual);
    return gn_lapack_status(work->context, gn_orgqr(work->q, tau));
}

/* The rows of q from *first on that one penalty owns. It moves *first past them. */
static gamnum_view next_penalty(const basis_work *work, int64_t *first) {
    int64_t start = *first;
    int64_t owner = work->owners[work->rows[start]];
    while (*first < work->row_count && work->owners[work->rows[*first]] == owner) {
        ++*first;
    }
    return gn_block(work->q, start, 0, *first - start, work->rank);
}

/* Writes the diagonals, and returns whether they are all there is. */
static bool take_diagonals(const basis_work *work) {
    gamnum_view square = scratch(work, R, work->rank, work->rank);
    bool diagonal = true;
    for (int64_t first = 0; work->rank > 0 && first < work->row_count;) {
        int64_t owner = work->owners[work->rows[first]];
        double *own = work->numbers.diagonals + work->basis->penalized + owner * work->n;
        gn_syrk(1, next_penalty(work, &first), GN_TRANSPOSE, 0, square);
        for (int64_t b = 0; b < work->rank; b++) {
            double entry = *at(square, b, b);
            own[b] = entry > least_entry ? entry * work->norms[owner] * work->norms[owner] : 0;
            for (int64_t a = b + 1; a < work->rank; a++) {
                diagonal &= fabs(*at(square, a, b)) <=
                            largest_angle * sqrt(entry + *at(square, a, a)) + least_entry;
            }
        }
    }
    return diagonal;
}

static void rotate(const basis_work *work, gamnum_view matrix, gamnum_view rotation) {
    gamnum_view copy = scratch(work, SPARE, matrix.rows, matrix.cols);
    gn_copy(matrix, copy, GN_ALL);
    gn_gemm(1, copy, GN_AS_IS, rotation, GN_AS_IS, 0, matrix);
}

static gamnum_status diagonalize(const basis_work *work) {
    gamnum_view mixture = scratch(work, R, work->rank, work->rank);
    gn_fill(mixture, 0);
    for (int64_t first = 0, index = 0; first < work->row_count; index++) {
        gn_syrk(sin((double)index), next_penalty(work, &first), GN_TRANSPOSE, 1, mixture);
    }
    int info = gn_syevd(mixture, gamnum_vector(work->tau, work->rank), true);
    GN_CHECK(gn_lapack_status(work->context, info));
    rotate(work, work->q, mixture);
    rotate(work, work->range, mixture);
    rotate(work, work->dual, mixture);
    work->basis->exists &= info == 0 && take_diagonals(work);
    return GAMNUM_OK;
}

/* The penalized coefficients fill up from the first, and the others from the last. */
static void place_coefficients(basis_work *work) {
    gamnum_view z = scratch(work, Z, work->size, work->size);
    for (int64_t k = 0; k < work->size; k++) {
        bool penalized = k < work->rank;
        int64_t place = penalized ? work->basis->penalized++ : work->n - ++work->unpenalized;
        for (int64_t i = 0; i < work->size; i++) {
            int64_t entry = place + work->columns[i] * work->n;
            work->numbers.basis[entry] = *at(penalized ? work->range : z, i, k);
            work->numbers.coordinates[entry] = *at(penalized ? work->dual : z, i, k);
        }
    }
}

static void add_to_projector(const basis_work *work) {
    gamnum_view z = scratch(work, Z, work->size, work->rank);
    gamnum_view square = scratch(work, SPARE, work->size, work->size);
    if (work->rank == 0) {
        return;
    }
    gn_gemm(1, z, GN_AS_IS, z, GN_TRANSPOSE, 0, square);
    for (int64_t j = 0; j < work->size; j++) {
        for (int64_t i = 0; i < work->size; i++) {
            *at(work->projector, work->columns[i], work->columns[j]) = *at(square, i, j);
        }
    }
}

/* ML integrates over the span of E's rows, which a dropped column tilts. So each penalized
 * coefficient gains the unpenalized ones that give it the curve of its projection t on that span.
 * In the kept columns that curve has the coefficients H^-1 (X'WX + S) t. As S t is unchanged, they
 * differ from its own by H^-1 X'WX times the projection's difference. */
static void untilt(const basis_work *work, gamnum_view gram, const gamnum_fit *fit) {
    int64_t p = work->p;
    int64_t penalized = work->basis->penalized;
    int64_t rest = work->unpenalized;
    gamnum_view basis = gamnum_matrix(work->numbers.basis, work->n, p);
    gamnum_view coordinates = gamnum_matrix(work->numbers.coordinates, work->n, p);
    gamnum_view range = gn_block(basis, 0, 0, penalized, p);
    gamnum_view null = gn_block(basis, penalized, 0, rest, p);
    gamnum_view difference = scratch(work, RANGE, p, penalized);
    gamnum_view pull = scratch(work, DUAL, p, penalized);
    gamnum_view gains = scratch(work, R, rest, penalized);
    gn_copy(gamnum_transposed(range), difference, GN_ALL);
    gn_gemm(1, work->projector, GN_AS_IS, range, GN_TRANSPOSE, -1, difference);
    gn_symm(1, gram, difference, 0, pull);
    gn_symm(1, gamnum_matrix(fit->covariance, p, p), pull, 0, difference);
    gn_gemm(1, null, GN_AS_IS, difference, GN_AS_IS, 0, gains);
    gn_gemm(1, gains, GN_TRANSPOSE, null, GN_AS_IS, 1, range);
    gn_gemm(-1, gains, GN_AS_IS, gn_block(coordinates, 0, 0, penalized, p), GN_AS_IS, 1,
            gn_block(coordinates, penalized, 0, rest, p));
}

static gamnum_status take_set(basis_work *work, int64_t label) {
    list_columns(work, label, true);
    list_rows(work);
    double of_all = 0;
    work->rank = 0;
    *work->memory[Z] = 1;
    GN_CHECK(work->row_count > 0 ? whiten(work, &of_all) : GAMNUM_OK);
    add_to_projector(work);
    int64_t whole_size = work->size;
    int64_t whole_rank = work->rank;
    double of_kept = of_all;
    list_columns(work, label, false);
    if (work->size < whole_size) {
        of_kept = 0;
        work->rank = 0;
        GN_CHECK(work->size > 0 ? whiten(work, &of_kept) : GAMNUM_OK);
    }
    work->basis->exists &= work->rank == whole_rank;
    work->basis->hessian_shift += of_kept;
    work->basis->dropped_shift += of_kept - of_all;
    GN_CHECK(take_diagonals(work) ? GAMNUM_OK : diagonalize(work));
    place_coefficients(work);
    return GAMNUM_OK;
}

static gamnum_status take_sets(basis_work *work, const gn_components *components,
                               const gamnum_fit *fit) {
    for (int64_t k = 0; k < fit->p - fit->rank; k++) {
        work->dropped[fit->dropped[k]] = true;
    }
    stack_roots(work, components);
    for (int64_t j = 0; j < work->p && work->basis->exists; j++) {
        GN_CHECK(work->labels[j] == j ? take_set(work, j) : GAMNUM_OK);
    }
    return GAMNUM_OK;
}

gamnum_status gn_find_basis(gamnum_context *context, const gn_penalties *penalties,
                            gamnum_view gram, const gamnum_fit *fit, gn_batch_numbers numbers,
                            gn_basis *basis) {
    int64_t p = penalties->p;
    int64_t rows = penalties->rows;
    *basis = (gn_basis){.exists = true};
    basis_work work = {.context = context,
                       .p = p,
                       .n = fit->rank,
                       .penalty_count = penalties->count,
                       .numbers = numbers,
                       .basis = basis};
    void *memory = GN_WORKSPACE(
        GN_MATRIX(work.roots, p, rows), GN_MATRIX(work.projector, p, p), GN_ARRAY(work.data, p),
        GN_ARRAY(work.owners, rows), GN_ARRAY(work.labels, p), GN_ARRAY(work.dropped, p),
        GN_ARRAY(work.columns, p + 1), GN_ARRAY(work.rows, rows + 1),
        GN_ARRAY(work.norms, penalties->count), GN_ARRAY(work.tau, p), GN_ARRAY(work.order, rows),
        GN_ARRAY_2D(work.memory[STACK], p, rows), GN_ARRAY_2D(work.memory[Z], p, p),
        GN_ARRAY_2D(work.memory[Q], p, rows), GN_ARRAY_2D(work.memory[R], p, p),
        GN_ARRAY_2D(work.memory[RANGE], p, p), GN_ARRAY_2D(work.memory[DUAL], p, p),
        GN_ARRAY_2D(work.memory[SPARE], p, gn_max(p, rows)));
    gn_components components = {0};
    for (int64_t j = 0; memory && j < p; j++) {
        work.data[j] = gn_element(gram, j, j);
    }
    gamnum_status status = memory ? gn_components_open(&components, context, penalties, work.data)
                                  : gn_no_memory(context);
    status = status == GAMNUM_OK ? take_sets(&work, &components, fit) : status;
    if (status == GAMNUM_OK && basis->exists && fit->rank < p && basis->penalized > 0 &&
        work.unpenalized > 0) {
        untilt(&work, gram, fit);
    }
    gn_components_close(&components);
    free(memory);
    return status;
}
