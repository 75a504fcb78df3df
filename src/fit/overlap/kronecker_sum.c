#include "src/fit/overlap/kronecker_sum.h"

#include "base/workspace.h"
#include "cpu/blas/lapack.h"
#include "src/design/design.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of the root of a margin's largest eigenvalue. An eigenvalue is taken as |root' u|^2, whose
 * relative error is about the square of eps times the condition number. */
static const double least_size = 3e-6;

static int64_t place_of(const gn_summand *summand, int64_t cell) {
    return cell / summand->step % summand->root.rows;
}

static bool are_equal(gamnum_view a, gamnum_view b) {
    return a.rows == b.rows && a.cols == b.cols &&
           (a.data == b.data || memcmp(a.data, b.data, (size_t)gn_bytes(a)) == 0);
}

/* True if each penalty's members are equal and cover the columns, and their sizes fill a grid. */
static bool find_summands(gn_kronecker_sum *sum, const gn_overlap_shape *shape) {
    const gn_overlap_member *member = shape->members;
    const gn_overlap_member *end = member + shape->member_count;
    int64_t cells = 1;
    for (int64_t j = 0; j < shape->penalty_count && cells <= shape->size; j++) {
        gamnum_view root = member->root;
        sum->summands[j] = (gn_summand){.root = root, .step = cells};
        cells *= root.rows;
        int64_t covered = 0;
        for (; member < end && member->penalty == j && are_equal(member->root, root); member++) {
            covered += root.rows;
        }
        if (covered != shape->size) {
            return false;
        }
    }
    return cells == shape->size;
}

/* A column's place in each of its members gives its cell. True if no two columns share a cell, and
 * each member is a line of the grid. */
static bool find_origins(gn_kronecker_sum *sum, const gn_overlap_shape *shape, int64_t *cells,
                         bool *taken) {
    for (int64_t m = 0; m < shape->member_count; m++) {
        const gn_overlap_member *member = &shape->members[m];
        for (int64_t i = 0; i < member->root.rows; i++) {
            cells[member->columns[i]] += i * sum->summands[member->penalty].step;
        }
    }
    bool is_grid = true;
    for (int64_t column = 0; column < shape->size; column++) {
        is_grid &= !taken[cells[column]];
        taken[cells[column]] = true;
    }
    for (int64_t m = 0; m < shape->member_count; m++) {
        const gn_overlap_member *member = &shape->members[m];
        sum->origins[m] = cells[member->columns[0]];
        for (int64_t i = 0; i < member->root.rows; i++) {
            is_grid &= cells[member->columns[i]] ==
                       sum->origins[m] + i * sum->summands[member->penalty].step;
        }
    }
    return is_grid;
}

static int64_t carve(gn_summand *summand, char *memory) {
    int64_t size = summand->root.rows;
    return GN_CARVE(memory, GN_MATRIX(summand->vectors, size, size),
                    GN_MATRIX(summand->turned, summand->root.cols, size),
                    GN_ARRAY(summand->sizes, size));
}

/* Returns as the calls of cpu/blas/lapack.h do, and 1 if small eigenvalues would lose digits. */
static int decompose(gn_summand *summand) {
    gamnum_view root = summand->root;
    gn_syrk(1, root, GN_AS_IS, 0, summand->vectors);
    int info = gn_syevd(summand->vectors, gamnum_vector(summand->sizes, root.rows), true);
    if (info != 0) {
        return info;
    }
    gn_gemm(1, root, GN_TRANSPOSE, summand->vectors, GN_AS_IS, 0, summand->turned);
    int64_t nullity = root.rows - root.cols;
    for (int64_t i = 0; i < root.rows; i++) {
        summand->sizes[i] =
            i < nullity ? 0 : gn_nrm2(gn_block(summand->turned, 0, i, root.cols, 1));
    }
    return !(summand->sizes[nullity] > least_size * summand->sizes[root.rows - 1]);
}

static gamnum_status decompose_all(gn_kronecker_sum *sum, gamnum_context *context, int64_t count) {
    int64_t bytes = 0;
    for (int64_t j = 0; j < count; j++) {
        bytes += carve(&sum->summands[j], NULL);
    }
    char *memory = NULL;
    sum->margin_memory = GN_UNZEROED_WORKSPACE(GN_ARRAY(memory, bytes));
    int info = memory ? 0 : GAMNUM_OUT_OF_MEMORY;
    int64_t nullity = 1;
    for (gn_summand *summand = sum->summands; info == 0 && summand < sum->summands + count;
         summand++) {
        memory += carve(summand, memory);
        info = decompose(summand);
        nullity *= summand->root.rows - summand->root.cols;
    }
    sum->rank = sum->cells - nullity;
    sum->count = info == 0 ? count : 0;
    return info < 0 ? gn_lapack_status(context, info) : GAMNUM_OK;
}

gamnum_status gn_kronecker_sum_open(gn_kronecker_sum *sum, gamnum_context *context,
                                    const gn_overlap_shape *shape) {
    *sum = (gn_kronecker_sum){.cells = shape->size};
    if (shape->penalty_count > GN_MOST_SUMMANDS || !find_summands(sum, shape)) {
        return GAMNUM_OK;
    }
    int64_t *cells = NULL;
    bool *taken = NULL;
    sum->memory = GN_WORKSPACE(GN_ARRAY(sum->origins, shape->member_count),
                               GN_ARRAY(cells, shape->size), GN_ARRAY(taken, shape->size));
    if (!sum->memory) {
        return gn_no_memory(context);
    }
    return find_origins(sum, shape, cells, taken)
               ? decompose_all(sum, context, shape->penalty_count)
               : GAMNUM_OK;
}

void gn_kronecker_sum_close(gn_kronecker_sum *sum) {
    free(sum->memory);
    free(sum->margin_memory);
}

/* The root of a cell's eigenvalue, and those of the summands' parts in it. */
static double size_at(const gn_kronecker_sum *sum, const double *root_sp, int64_t cell,
                      double *parts) {
    double size = 0;
    for (int64_t j = 0; j < sum->count; j++) {
        parts[j] = root_sp[j] * sum->summands[j].sizes[place_of(&sum->summands[j], cell)];
        size = hypot(size, parts[j]);
    }
    return size;
}

void gn_kronecker_sum_terms(const gn_kronecker_sum *sum, const double *root_sp,
                            gn_overlap_terms *terms) {
    double shares[GN_MOST_SUMMANDS];
    for (int64_t cell = 0; cell < sum->cells; cell++) {
        double size = size_at(sum, root_sp, cell, shares);
        if (size == 0) {
            continue;
        }
        terms->logdet += 2 * log(size);
        for (int64_t j = 0; j < sum->count; j++) {
            shares[j] = shares[j] / size * (shares[j] / size);
            terms->traces[j] += shares[j];
            for (int64_t k = 0; k <= j; k++) {
                *(double *)gn_at(terms->squares, j, k, 0) += shares[j] * shares[k];
            }
        }
    }
}

/* A member's rows of E times a cell's eigenvector, which is a product of the margins'. */
static double *project(const gn_kronecker_sum *sum, int64_t j, int64_t origin, int64_t cell,
                       double factor, double *entries) {
    for (int64_t k = 0; k < sum->count; k++) {
        const gn_summand *other = &sum->summands[k];
        factor *=
            k == j ? 1 : gn_element(other->vectors, place_of(other, origin), place_of(other, cell));
    }
    const gn_summand *own = &sum->summands[j];
    const double *turned = gn_at(own->turned, 0, place_of(own, cell), 0);
    for (int64_t a = 0; a < own->root.cols; a++) {
        *entries++ = factor * turned[a];
    }
    return entries;
}

void gn_kronecker_sum_basis(const gn_kronecker_sum *sum, const double *root_sp, gamnum_view q) {
    double parts[GN_MOST_SUMMANDS];
    for (int64_t cell = 0, column = 0; cell < sum->cells; cell++) {
        double size = size_at(sum, root_sp, cell, parts);
        if (size == 0) {
            continue;
        }
        double *entries = gn_at(q, 0, column++, 0);
        const int64_t *origin = sum->origins;
        for (int64_t j = 0; j < sum->count; j++) {
            for (int64_t line = 0; line < sum->cells / sum->summands[j].root.rows; line++) {
                entries =
                    project(sum, j, *origin++, cell, parts[j] > 0 ? root_sp[j] / size : 0, entries);
            }
        }
    }
}
