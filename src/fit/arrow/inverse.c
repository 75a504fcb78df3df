#include "src/fit/arrow/inverse.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/arrow/sweep.h"

#include <stdlib.h>

/* ---- Solving ---- */

enum { MOST_SIDES = 16 };

typedef struct solve_work {
    const gn_arrow_matrix *factor;
    gamnum_view right, solution;
    gamnum_view shared, half; /* q x k */
} solve_work;

static double *at(gamnum_view view, int64_t row, int64_t col) {
    return (double *)view.data + row * view.row_stride + col * view.col_stride;
}

static gn_tile take_own_rows(gn_visit *visit, gamnum_view matrix) {
    gn_tile own = gn_take_tile(visit, visit->block.order, matrix.cols);
    for (int64_t k = 0; k < own.cols; k++) {
        for (int64_t i = 0; i < own.rows; i++) {
            gn_tile_column(own, k)[i] = *at(matrix, visit->block.columns[i], k);
        }
    }
    return own;
}

static void reduce_block(gn_visit *visit) {
    const solve_work *work = visit->work;
    const gn_arrow_block *block = &visit->block;
    int64_t dense = visit->shape->dense_count;
    gn_tile loadings = gn_cross_of(work->factor, block);
    for (int64_t k = 0; k < work->right.cols; k++) {
        double *sums = visit->sums + k * visit->shape->q;
        for (int64_t j = 0; j < block->order; j++) {
            const double *column = gn_tile_column(loadings, j);
            double value = *at(work->right, block->columns[j], k);
            gn_axpy(dense, -value, column, sums);
            for (int64_t i = dense; i < block->met; i++) {
                sums[block->links[i - dense]] -= value * column[i];
            }
        }
    }
}

static void solve_block(gn_visit *visit) {
    const solve_work *work = visit->work;
    const gn_arrow_block *block = &visit->block;
    gn_tile root = gn_square_of(work->factor, block);
    gn_tile own = take_own_rows(visit, work->right);
    gn_tile half = gn_take_tile(visit, own.rows, own.cols);
    gn_add_atb(visit, 1, root, own, half);
    gn_clear_tile(own);
    gn_add_ab(visit, 1, root, half, own);
    for (int64_t k = 0; k < own.cols; k++) {
        const double *shared = at(work->shared, 0, k);
        for (int64_t j = 0; j < block->order; j++) {
            const double *column = gn_tile_column(gn_cross_of(work->factor, block), j);
            *at(work->solution, block->columns[j], k) =
                gn_tile_column(own, k)[j] - gn_met_dot(visit->shape, block, column, shared);
        }
    }
}

static gamnum_status solve_some(const gn_arrow_shape *shape, const solve_work *work) {
    const int32_t *columns = shape->columns + gn_local_count(shape);
    int64_t q = shape->q;
    int64_t sides = work->right.cols;
    for (int64_t i = 0; i < q * sides; i++) {
        *at(work->shared, i % q, i / q) = *at(work->right, columns[i % q], i / q);
    }
    GN_CHECK(gn_run_sweep(shape, (gn_sweep){.visit = reduce_block,
                                            .work = work,
                                            .total = work->shared.data,
                                            .total_length = q * sides}));
    if (q > 0) {
        gn_gemm(1, work->factor->shared, GN_TRANSPOSE, work->shared, GN_AS_IS, 0, work->half);
        gn_gemm(1, work->factor->shared, GN_AS_IS, work->half, GN_AS_IS, 0, work->shared);
    }
    for (int64_t i = 0; i < q * sides; i++) {
        *at(work->solution, columns[i % q], i / q) = *at(work->shared, i % q, i / q);
    }
    return gn_run_sweep(shape, (gn_sweep){.visit = solve_block, .work = work, .widest = sides});
}

gamnum_status gn_arrow_solve(const gn_arrow_shape *shape, const gn_arrow_matrix *factor,
                             gamnum_view right, gamnum_view solution) {
    solve_work work = {.factor = factor};
    void *memory = GN_WORKSPACE(GN_MATRIX(work.shared, shape->q, MOST_SIDES),
                                GN_MATRIX(work.half, shape->q, MOST_SIDES));
    gamnum_status status = memory ? GAMNUM_OK : gn_no_memory(shape->context);
    for (int64_t first = 0; status == GAMNUM_OK && first < right.cols; first += MOST_SIDES) {
        work.shared.cols = work.half.cols = gn_min(MOST_SIDES, right.cols - first);
        work.right = gn_block(right, 0, first, shape->p, work.half.cols);
        work.solution = gn_block(solution, 0, first, shape->p, work.half.cols);
        status = solve_some(shape, &work);
    }
    free(memory);
    return status;
}

/* ---- Entries ---- */

typedef struct entry_work {
    const gn_arrow_matrix *factor, *matrix;
    gamnum_view v;
    double *diagonal;
} entry_work;

static bool is_upper_triangular(gamnum_view square) {
    for (int64_t j = 0; j < square.cols; j++) {
        for (int64_t i = j + 1; i < square.rows; i++) {
            if (*at(square, i, j) != 0) {
                return false;
            }
        }
    }
    return true;
}

/* A root from Cholesky is a triangle, whose square takes a third of the flops. */
void gn_shared_inverse(const gn_arrow_matrix *factor, gamnum_view v) {
    if (v.rows == 0) {
        return;
    }
    if (is_upper_triangular(factor->shared)) {
        gn_copy(gamnum_transposed(factor->shared), v, GN_LOWER);
        gn_lauum(v);
    } else {
        gn_syrk(1, factor->shared, GN_AS_IS, 0, v);
    }
    gn_mirror_lower(v);
}

static void invert_block(gn_visit *visit) {
    const entry_work *work = visit->work;
    gn_tile root = gn_square_of(work->factor, &visit->block);
    gn_tile loadings = gn_cross_of(work->factor, &visit->block);
    gn_tile square = gn_square_of(work->matrix, &visit->block);
    gn_tile cross = gn_cross_of(work->matrix, &visit->block);
    gn_clear_tile(cross);
    gn_add_shared_times(visit, -1, work->matrix->shared, loadings, cross);
    gn_clear_tile(square);
    gn_add_abt(visit, 1, root, root, square);
    gn_add_atb(visit, -1, loadings, cross, square);
}

gamnum_status gn_complete_inverse(const gn_arrow_shape *shape, const gn_arrow_matrix *factor,
                                  const gn_arrow_matrix *inverse) {
    entry_work work = {.factor = factor, .matrix = inverse};
    return gn_run_sweep(shape, (gn_sweep){.visit = invert_block, .work = &work});
}

/* With U = [-G; I] and F = (M U)'s local rows, H^-1 M H^-1 is
 *
 *   [ D^-1 M(local) D^-1   0 ]  +  [ D^-1 F ] V U'  +  its transpose  +  U N U',   N = V U'M U V.
 *   [ 0                    0 ]     [ 0      ]
 *
 * The first sweep turns M's cross part into F', and its shared part into U'M U. */
static void project_block(gn_visit *visit) {
    const entry_work *work = visit->work;
    gn_tile loadings = gn_cross_of(work->factor, &visit->block);
    gn_tile cross = gn_cross_of(work->matrix, &visit->block);
    gn_add_to_shared(visit, -1, loadings, cross, visit->sums);
    gn_add_ab(visit, -1, loadings, gn_square_of(work->matrix, &visit->block), cross);
    gn_add_to_shared(visit, -1, cross, loadings, visit->sums);
}

static void sandwich_block(gn_visit *visit) {
    const entry_work *work = visit->work;
    const gn_arrow_block *block = &visit->block;
    gn_tile root = gn_square_of(work->factor, block);
    gn_tile loadings = gn_cross_of(work->factor, block);
    gn_tile square = gn_square_of(work->matrix, block);
    gn_tile cross = gn_cross_of(work->matrix, block);
    gn_tile inverse = gn_take_tile(visit, block->order, block->order);
    gn_tile half = gn_take_tile(visit, block->order, block->order);
    gn_tile solved = gn_take_tile(visit, block->met, block->order);
    gn_add_abt(visit, 1, root, root, inverse);
    gn_add_ab(visit, 1, cross, inverse, solved);
    gn_add_ab(visit, 1, square, inverse, half);
    gn_clear_tile(square);
    gn_add_ab(visit, 1, inverse, half, square);

    gn_clear_tile(cross);
    gn_add_shared_times(visit, 1, work->v, solved, cross);
    gn_add_atb(visit, -1, cross, loadings, square);
    gn_add_shared_times(visit, -1, work->matrix->shared, loadings, cross);
    gn_add_atb(visit, -1, loadings, cross, square);
}

gamnum_status gn_arrow_sandwich(const gn_arrow_shape *shape, const gn_arrow_matrix *factor,
                                gamnum_view v, const gn_arrow_matrix *matrix) {
    entry_work work = {.factor = factor, .matrix = matrix, .v = v};
    GN_CHECK(gn_run_sweep(shape, (gn_sweep){.visit = project_block,
                                            .work = &work,
                                            .total = matrix->shared.data,
                                            .total_length = shape->q * shape->q}));
    if (shape->q > 0) {
        gamnum_view half = gn_packed_like(v, gn_zeros(gn_elements(v)));
        GN_CHECK(gn_present(half) ? GAMNUM_OK : gn_no_memory(shape->context));
        gn_symm(1, gamnum_transposed(matrix->shared), v, 0, half);
        gn_gemm(1, v, GN_AS_IS, half, GN_AS_IS, 0, matrix->shared);
        free(half.data);
    }
    return gn_run_sweep(shape, (gn_sweep){.visit = sandwich_block, .work = &work});
}

static void multiply_block(gn_visit *visit) {
    const entry_work *work = visit->work;
    const gn_arrow_block *block = &visit->block;
    for (int64_t j = 0; j < block->order; j++) {
        const double *a = gn_tile_column(gn_cross_of(work->factor, block), j);
        const double *b = gn_tile_column(gn_cross_of(work->matrix, block), j);
        for (int64_t i = 0; i < block->met; i++) {
            visit->sums[gn_met_column(visit->shape, block, i)] += a[i] * b[i];
        }
        work->diagonal[block->columns[j]] =
            gn_dot(block->met, a, b) + gn_dot(block->order,
                                              gn_tile_column(gn_square_of(work->factor, block), j),
                                              gn_tile_column(gn_square_of(work->matrix, block), j));
    }
}

gamnum_status gn_product_diagonal(const gn_arrow_shape *shape, const gn_arrow_matrix *a,
                                  const gn_arrow_matrix *b, double *diagonal) {
    int64_t q = shape->q;
    double *shared = gn_zeros(q);
    GN_CHECK(shared ? GAMNUM_OK : gn_no_memory(shape->context));
    entry_work work = {.factor = a, .matrix = b};
    work.diagonal = diagonal;
    gamnum_status status = gn_run_sweep(
        shape,
        (gn_sweep){.visit = multiply_block, .work = &work, .total = shared, .total_length = q});
    for (int64_t j = 0; j < q; j++) {
        diagonal[shape->columns[gn_local_count(shape) + j]] =
            shared[j] + gn_dot(q, at(a->shared, 0, j), at(b->shared, 0, j));
    }
    free(shared);
    return status;
}
