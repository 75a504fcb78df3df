#include "src/fit/arrow/factored.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/arrow/inverse.h"
#include "src/fit/arrow/sweep.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct owned_covariance {
    gamnum_factored_covariance covariance;
    void *indices, *numbers;
} owned_covariance;

static const int32_t *copied(int32_t *to, const int32_t *from, int64_t length) {
    return memcpy(to, from, (size_t)length * sizeof *to);
}

const gamnum_factored_covariance *gn_factored_make(const gn_arrow_shape *shape,
                                                   gn_arrow_matrix *factor) {
    int64_t count = shape->block_count;
    int64_t link_count = shape->link_starts[count];
    int32_t *columns = NULL;
    int32_t *block_starts = NULL;
    int32_t *link_starts = NULL;
    int32_t *links = NULL;
    void *indices = GN_WORKSPACE(GN_ARRAY(columns, shape->p), GN_ARRAY(block_starts, count + 1),
                                 GN_ARRAY(link_starts, count + 1), GN_ARRAY(links, link_count));
    owned_covariance *owner = indices ? malloc(sizeof *owner) : NULL;
    if (!owner) {
        free(indices);
        return NULL;
    }
    *owner =
        (owned_covariance){{.p = shape->p,
                            .shared_count = shape->q,
                            .dense_count = shape->dense_count,
                            .block_count = count,
                            .link_count = link_count,
                            .root_length = shape->square_starts[count],
                            .loading_length = shape->cross_starts[count],
                            .columns = copied(columns, shape->columns, shape->p),
                            .block_starts = copied(block_starts, shape->block_starts, count + 1),
                            .link_starts = copied(link_starts, shape->link_starts, count + 1),
                            .links = copied(links, shape->links, link_count),
                            .roots = factor->squares,
                            .loadings = factor->cross,
                            .shared_root = factor->shared.data},
                           indices,
                           factor->memory};
    *factor = (gn_arrow_matrix){0};
    return &owner->covariance;
}

void gn_factored_free(const gamnum_factored_covariance *covariance) {
    owned_covariance *owner = (owned_covariance *)covariance;
    if (owner) {
        free(owner->indices);
        free(owner->numbers);
        free(owner);
    }
}

/* ---- A caller's covariance ---- */

static bool has_its_arrays(const gamnum_factored_covariance *given) {
    return given->p > 0 && given->p <= INT32_MAX && given->dense_count >= 0 &&
           given->dense_count <= given->shared_count &&
           given->shared_count <= gn_min(given->p, GN_MAX_COLUMNS) && given->block_count >= 0 &&
           given->block_count <= given->p && given->columns && given->block_starts &&
           given->link_starts && (given->links || given->link_count == 0) &&
           (given->roots || given->root_length == 0) &&
           (given->loadings || given->loading_length == 0) &&
           (given->shared_root || given->shared_count == 0);
}

static bool has_sound_lists(const gamnum_factored_covariance *given) {
    const int32_t *blocks = given->block_starts;
    const int32_t *links = given->link_starts;
    int64_t count = given->block_count;
    bool sound = blocks[0] == 0 && blocks[count] == given->p - given->shared_count &&
                 links[0] == 0 && links[count] == given->link_count;
    for (int64_t b = 0; sound && b < count; b++) {
        sound =
            blocks[b] < blocks[b + 1] && links[b] <= links[b + 1] && links[b + 1] <= links[count];
        for (int64_t i = links[b], least = given->dense_count; sound && i < links[b + 1]; i++) {
            sound = given->links[i] >= least && given->links[i] < given->shared_count;
            least = (int64_t)given->links[i] + 1;
        }
    }
    for (int64_t place = 0; sound && place < given->p; place++) {
        sound = given->columns[place] >= 0 && given->columns[place] < given->p;
    }
    return sound;
}

static bool fits_shape(const gamnum_factored_covariance *given, const gn_arrow_shape *shape) {
    bool fits = given->root_length == shape->square_starts[shape->block_count] &&
                given->loading_length == shape->cross_starts[shape->block_count];
    for (int64_t place = 0; place < shape->p; place++) {
        fits &= shape->places[shape->columns[place]] == place;
    }
    return fits;
}

gamnum_status gn_factored_read(gamnum_context *context, const char *call,
                               const gamnum_factored_covariance *given, gn_arrow_shape *shape,
                               gn_arrow_matrix *factor) {
    *shape = (gn_arrow_shape){.context = context};
    *factor = (gn_arrow_matrix){0};
    if (given && has_its_arrays(given) && has_sound_lists(given)) {
        *shape = (gn_arrow_shape){.context = context,
                                  .p = given->p,
                                  .q = given->shared_count,
                                  .dense_count = given->dense_count,
                                  .block_count = given->block_count,
                                  .columns = given->columns,
                                  .block_starts = given->block_starts,
                                  .link_starts = given->link_starts,
                                  .links = given->links};
        *factor =
            (gn_arrow_matrix){.squares = (double *)given->roots,
                              .cross = (double *)given->loadings,
                              .shared = gamnum_matrix(given->shared_root, shape->q, shape->q)};
        GN_CHECK(gn_shape_measure(shape));
        if (fits_shape(given, shape)) {
            return GAMNUM_OK;
        }
    }
    return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "covariance", 0, "%s: covariance %s", call,
                      given ? "has counts and indices that do not fit together" : "is NULL");
}

static gamnum_status multiply(const gn_arrow_shape *shape, const gn_arrow_matrix *factor,
                              const char *call, gamnum_view b, gamnum_view result) {
    GN_CHECK(gn_check_input(shape->context, call, "b", b, shape->p, b.cols, GN_ALL));
    GN_CHECK(gn_check_output(shape->context, call, "result", result, shape->p, b.cols));
    return gn_arrow_solve(shape, factor, b, result);
}

gamnum_status gamnum_factored_multiply(gamnum_context *context,
                                       const gamnum_factored_covariance *covariance, gamnum_view b,
                                       gamnum_view result) {
    static const char call[] = "factored_multiply";
    if (!context) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    gn_arrow_shape shape;
    gn_arrow_matrix factor;
    gamnum_status status = gn_factored_read(context, call, covariance, &shape, &factor);
    status = status == GAMNUM_OK ? multiply(&shape, &factor, call, b, result) : status;
    free(shape.memory);
    return status;
}

/* ---- A block ---- */

/* Sets column j of U', in inverse.h's terms, and that of the lower triangle of D^-1. */
static void write_column(const gn_arrow_shape *shape, const gn_arrow_matrix *factor,
                         const int32_t *columns, int64_t j, gamnum_view u, gamnum_view own) {
    int64_t place = shape->places[columns[j]];
    if (place >= gn_local_count(shape)) {
        *(double *)gn_at(u, place - gn_local_count(shape), j, 0) = 1;
        return;
    }
    gn_arrow_block block = gn_block_at(shape, shape->blocks[place]);
    const double *loadings = gn_tile_column(gn_cross_of(factor, &block), place - block.first);
    for (int64_t i = 0; i < block.met; i++) {
        *(double *)gn_at(u, gn_met_column(shape, &block, i), j, 0) = -loadings[i];
    }
    gn_tile root = gn_square_of(factor, &block);
    for (int64_t i = j; i < own.rows; i++) {
        int64_t other = shape->places[columns[i]] - block.first;
        for (int64_t k = 0; other >= 0 && other < block.order && k < block.order; k++) {
            const double *column = gn_tile_column(root, k);
            *(double *)gn_at(own, i, j, 0) += column[other] * column[place - block.first];
        }
    }
}

static gamnum_status take_block(const gn_arrow_shape *shape, const gn_arrow_matrix *factor,
                                const int32_t *columns, gamnum_view result) {
    int64_t k = result.rows;
    for (int64_t j = 0; j < k; j++) {
        if (!columns || columns[j] < 0 || columns[j] >= shape->p) {
            return gn_fail_at(shape->context, GAMNUM_INVALID_ARGUMENT, "columns", j + 1,
                              "factored_block: entry %" PRId64 " of columns is not one of %" PRId64
                              " columns, counted from 0",
                              j + 1, shape->p);
        }
    }
    gamnum_view u;
    gamnum_view half;
    gamnum_view sum;
    void *memory =
        GN_WORKSPACE(GN_MATRIX(u, shape->q, k), GN_MATRIX(half, shape->q, k), GN_MATRIX(sum, k, k));
    GN_CHECK(memory ? GAMNUM_OK : gn_no_memory(shape->context));
    for (int64_t j = 0; j < k; j++) {
        write_column(shape, factor, columns, j, u, sum);
    }
    if (gn_elements(u) > 0) {
        gn_gemm(1, factor->shared, GN_TRANSPOSE, u, GN_AS_IS, 0, half);
        gn_syrk(1, half, GN_TRANSPOSE, 1, sum);
    }
    gn_mirror_lower(sum);
    gn_copy(sum, result, GN_ALL);
    free(memory);
    return GAMNUM_OK;
}

gamnum_status gamnum_factored_block(gamnum_context *context,
                                    const gamnum_factored_covariance *covariance,
                                    const int32_t *columns, int64_t k, gamnum_view result) {
    static const char call[] = "factored_block";
    if (!context) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    GN_CHECK(gn_check_output(context, call, "result", result, k, k));
    gn_arrow_shape shape;
    gn_arrow_matrix factor;
    gamnum_status status = gn_factored_read(context, call, covariance, &shape, &factor);
    status = status == GAMNUM_OK ? take_block(&shape, &factor, columns, result) : status;
    free(shape.memory);
    return status;
}
