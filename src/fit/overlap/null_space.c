#include "src/fit/overlap/null_space.h"

#include "base/elements.h"
#include "base/workspace.h"

#include <stdlib.h>

typedef struct null_work {
    gamnum_context *context;
    const gn_components *components;
    gamnum_view basis;
    int64_t found;
    bool *covered; /* p */
} null_work;

static double *at(gamnum_view view, int64_t row, int64_t col) { return gn_at(view, row, col, 0); }

gamnum_status gn_complete_basis(gamnum_context *context, gamnum_view matrix, int64_t cols) {
    int64_t size = matrix.rows;
    for (int64_t k = 0; k < cols; k++) {
        double length = gn_nrm2(gn_block(matrix, 0, k, size, 1));
        for (int64_t i = 0; i < size && length > 0; i++) {
            *at(matrix, i, k) /= length;
        }
    }
    gamnum_view tau;
    int *order = NULL;
    void *memory = GN_WORKSPACE(GN_MATRIX(tau, gn_min(size, cols), 1), GN_ARRAY(order, cols));
    int info =
        memory ? gn_geqp3(gn_block(matrix, 0, 0, size, cols), tau, order) : GAMNUM_OUT_OF_MEMORY;
    info = info == 0 ? gn_orgqr(gn_block(matrix, 0, 0, size, size), tau) : info;
    free(memory);
    return gn_lapack_status(context, info);
}

/* `orthogonal` has a row for each of `columns`, and the null space after `rank` columns. */
static void add_directions(null_work *work, gamnum_view orthogonal, int64_t rank,
                           const int64_t *columns) {
    for (int64_t k = rank; k < orthogonal.rows; k++, work->found++) {
        for (int64_t i = 0; i < orthogonal.rows; i++) {
            *at(work->basis, columns[i], work->found) = *at(orthogonal, i, k);
        }
    }
    for (int64_t i = 0; i < orthogonal.rows; i++) {
        work->covered[columns[i]] = true;
    }
}

static gamnum_status add_component(null_work *work, int64_t component, int64_t rank) {
    const gn_components *components = work->components;
    const gn_block_copy *first = components->members + components->first_members[component];
    const gn_block_copy *end = components->members + components->first_members[component + 1];
    int64_t size = 0;
    int64_t rows = 0;
    for (const gn_block_copy *member = first; member < end; member++) {
        const gn_real_block *block = &components->blocks[member->block];
        int64_t last = gn_block_column(block->whole, member->copy, block->root.rows - 1);
        size = gn_max(size, components->places[last] + 1);
        rows += block->root.cols;
    }
    gamnum_view roots;
    int64_t *columns = NULL;
    void *memory = GN_WORKSPACE(GN_MATRIX(roots, size, rank < size ? gn_max(rows, size) : 0),
                                GN_ARRAY(columns, size));
    GN_CHECK(memory ? GAMNUM_OK : gn_no_memory(work->context));
    int64_t row = 0;
    for (const gn_block_copy *member = first; member < end; member++) {
        const gn_real_block *block = &components->blocks[member->block];
        for (int64_t i = 0; i < block->root.rows; i++) {
            int64_t column = gn_block_column(block->whole, member->copy, i);
            columns[components->places[column]] = column;
            for (int64_t k = 0; k < block->root.cols && rank < size; k++) {
                *at(roots, components->places[column], row + k) = *at(block->root, i, k);
            }
        }
        row += block->root.cols;
    }
    gamnum_status status = rank < size ? gn_complete_basis(work->context, roots, rows) : GAMNUM_OK;
    add_directions(work, roots, rank, columns);
    free(memory);
    return status;
}

/* The components come first, so a copy whose columns are not yet covered is a lone one. */
static gamnum_status add_lone_copies(null_work *work, const gn_real_block *block) {
    int64_t size = block->root.rows;
    int64_t rank = block->root.cols;
    gamnum_view square;
    int64_t *columns = NULL;
    void *memory = GN_WORKSPACE(GN_MATRIX(square, size, size), GN_ARRAY(columns, size));
    GN_CHECK(memory ? GAMNUM_OK : gn_no_memory(work->context));
    gn_copy(block->root, gn_block(square, 0, 0, size, rank), GN_ALL);
    gamnum_status status = rank < size ? gn_complete_basis(work->context, square, rank) : GAMNUM_OK;
    for (int64_t copy = 0; copy < block->whole->copies; copy++) {
        for (int64_t i = 0; i < size; i++) {
            columns[i] = gn_block_column(block->whole, copy, i);
        }
        if (!work->covered[columns[0]]) {
            add_directions(work, square, rank, columns);
        }
    }
    free(memory);
    return status;
}

static gamnum_status find_all(null_work *work, const int64_t *ranks) {
    const gn_components *components = work->components;
    for (int64_t c = 0; c < components->count; c++) {
        GN_CHECK(add_component(work, c, ranks[c]));
    }
    for (int64_t b = 0; b < components->block_count; b++) {
        const gn_real_block *block = &components->blocks[b];
        GN_CHECK(block->lone_copies > 0 ? add_lone_copies(work, block) : GAMNUM_OK);
    }
    for (int64_t column = 0; column < work->basis.rows; column++) {
        if (!work->covered[column]) {
            *at(work->basis, column, work->found++) = 1;
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_null_space(gamnum_context *context, const gn_components *components,
                            const int64_t *ranks, gamnum_view basis) {
    null_work work = {.context = context, .components = components, .basis = basis};
    void *memory = GN_WORKSPACE(GN_ARRAY(work.covered, basis.rows));
    gamnum_status status = memory ? find_all(&work, ranks) : gn_no_memory(context);
    free(memory);
    return status;
}
