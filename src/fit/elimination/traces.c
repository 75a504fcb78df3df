/* In inverse.h's terms, with E(b) a block's rows of E and E(s) the shared ones,
 *
 *   E H^-1 E' = diag(P(b) P(b)') + Z V Z',   P(b) = E(b) K(b),   Z = [-E(b) G(b); E(s)].
 *
 * So the squares outside the blocks add up to traces of V Z(j)'Z(j) V Z(k)'Z(k), of order q. E
 * always meets a root before the two roots meet, so a huge penalty costs only half of its digits.
 */
#include "src/fit/elimination/traces.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/arrow/sweep.h"
#include "src/fit/hat.h"

#include <math.h>
#include <stdlib.h>

typedef struct trace_work {
    const gn_arrow_layout *layout;
    const gn_arrow_matrix *matrix;
    gamnum_view v;
    int64_t count; /* of the local penalties */

    /* For those: the blocks' traces, their squares, and each Z(j)'Z(j). */
    double *sums;
    gamnum_view products;   /* each Z(j)'Z(j) V */
    gamnum_view v_e, spare; /* V E(s)', and scratch of that shape */
} trace_work;

static const gn_penalty_block *source_of(const gn_arrow_layout *layout, int64_t piece) {
    return &layout->penalties->blocks[layout->pieces[piece].source];
}

static int64_t gram_start(const trace_work *work, int64_t local) {
    return work->count * (1 + work->count) + local * work->v.rows * work->v.rows;
}

/* Returns E(b)', and sets where each local penalty's columns end in it. */
static gn_tile take_roots(gn_visit *visit, int64_t *ends) {
    const trace_work *work = visit->work;
    const gn_arrow_layout *layout = work->layout;
    const int64_t *pieces = layout->piece_starts + visit->block.index;
    int64_t rows = 0;
    for (int64_t i = pieces[0]; i < pieces[1]; i++) {
        rows += source_of(layout, i)->root.cols;
    }
    gn_tile roots = gn_take_tile(visit, visit->block.order, rows);
    int64_t row = 0;
    for (int64_t local = 0, i = pieces[0]; local < work->count; ends[local++] = row) {
        for (; i < pieces[1] && layout->local_penalties[source_of(layout, i)->penalty] == local;
             i++) {
            const gn_penalty_block *source = source_of(layout, i);
            double factor = sqrt(layout->penalties->sp[source->penalty]);
            const double *entry = source->root.data;
            for (int64_t k = 0; k < source->root.cols; k++) {
                double *column = gn_tile_column(roots, row++) + layout->pieces[i].first;
                for (int64_t j = 0; j < source->root.rows; j++) {
                    column[j * source->stride] = factor * *entry++;
                }
            }
        }
    }
    return roots;
}

static void add_block_sums(const gn_visit *visit, const int64_t *ends, gn_tile own, gn_tile low) {
    int64_t count = ((const trace_work *)visit->work)->count;
    for (int64_t k = 0, b = 0; k < count; k++) {
        for (; b < ends[k]; b++) {
            const double *own_column = gn_tile_column(own, b);
            const double *low_column = gn_tile_column(low, b);
            visit->sums[k] += own_column[b] + low_column[b];
            for (int64_t j = 0, a = 0; j < count; j++) {
                double sum = 0;
                for (; a < ends[j]; a++) {
                    sum += own_column[a] * (own_column[a] + 2 * low_column[a]);
                }
                visit->sums[count + j + k * count] += sum;
            }
        }
    }
}

static void trace_block(gn_visit *visit) {
    const trace_work *work = visit->work;
    const gn_arrow_block *block = &visit->block;
    int64_t *ends = visit->state;
    gn_tile roots = take_roots(visit, ends);
    gn_tile p = gn_take_tile(visit, block->order, roots.cols);
    gn_tile z = gn_take_tile(visit, block->met, roots.cols);
    gn_tile v_z = gn_take_tile(visit, block->met, roots.cols);
    gn_tile own = gn_take_tile(visit, roots.cols, roots.cols);
    gn_tile low = gn_take_tile(visit, roots.cols, roots.cols);
    gn_add_atb(visit, 1, gn_square_of(work->matrix, block), roots, p);
    gn_add_atb(visit, 1, p, p, own);
    gn_add_ab(visit, 1, gn_cross_of(work->matrix, block), roots, z);
    gn_add_shared_times(visit, 1, work->v, z, v_z);
    gn_add_atb(visit, 1, z, v_z, low);
    add_block_sums(visit, ends, own, low);
    for (int64_t j = 0, first = 0; j < work->count; first = ends[j++]) {
        gn_tile part = gn_tile_part(z, 0, first, z.rows, ends[j] - first);
        if (part.cols > 0) {
            gn_add_to_shared(visit, 1, part, part, visit->sums + gram_start(work, j));
        }
    }
}

static void find_shared_hat(const trace_work *work, const gn_arrow_factor *factor,
                            gamnum_view hat) {
    const gn_penalties *shared = &work->layout->shared_penalties;
    gn_times_penalty_root(shared, work->v, GN_AS_IS, work->v_e);
    if (factor->shared_used_qr) {
        gn_times_penalty_root(shared, factor->parts.shared, GN_TRANSPOSE, work->spare);
        gn_syrk(1, work->spare, GN_TRANSPOSE, 0, hat);
    } else {
        gn_times_penalty_root(shared, work->v_e, GN_TRANSPOSE, hat);
    }
}

static gamnum_view product_of(const trace_work *work, int64_t local) {
    return gn_block(work->products, 0, local * work->v.rows, work->v.rows, work->v.rows);
}

/* By tiles, since one of the two is read along its rows. */
static double trace_of_product(gamnum_view a, gamnum_view b) {
    enum { TILE = 32 };
    const double *left = a.data;
    const double *right = b.data;
    double sum = 0;
    for (int64_t top = 0; top < a.rows; top += TILE) {
        for (int64_t j = 0; j < a.cols; j++) {
            for (int64_t i = top; i < gn_min(top + TILE, a.rows); i++) {
                sum += left[i + j * a.col_stride] * right[j + i * b.col_stride];
            }
        }
    }
    return sum;
}

/* The squares between one penalty's local rows and every penalty's shared rows. */
static void add_shared_squares(const trace_work *work, int64_t j, double *squares) {
    const gn_penalties *shared = &work->layout->shared_penalties;
    gn_times_penalty_root(shared, product_of(work, work->layout->local_penalties[j]), GN_AS_IS,
                          work->spare);
    for (int64_t k = 0, first = 0, end = 0; k < shared->count; k++, first = end) {
        end = gn_first_penalty_row(shared, k + 1);
        double sum = gn_dot((end - first) * shared->p, gn_at(work->v_e, 0, first, 0),
                            gn_at(work->spare, 0, first, 0));
        squares[j + k * shared->count] += sum;
        squares[k + j * shared->count] += sum;
    }
}

static void add_local_penalties(const trace_work *work, double *traces, double *squares) {
    const int64_t *locals = work->layout->local_penalties;
    int64_t count = work->layout->penalties->count;
    int64_t q = work->v.rows;
    for (int64_t local = 0; q > 0 && local < work->count; local++) {
        gn_symm(1, gamnum_transposed(gamnum_matrix(work->sums + gram_start(work, local), q, q)),
                work->v, 0, product_of(work, local));
    }
    for (int64_t j = 0; j < count; j++) {
        if (locals[j] < 0) {
            continue;
        }
        traces[j] += work->sums[locals[j]];
        for (int64_t k = 0; k < count; k++) {
            squares[j + k * count] +=
                locals[k] < 0 ? 0
                              : work->sums[work->count + locals[j] + locals[k] * work->count] +
                                    trace_of_product(product_of(work, locals[j]),
                                                     product_of(work, locals[k]));
        }
        if (work->v_e.cols > 0) {
            add_shared_squares(work, j, squares);
        }
    }
}

gamnum_status gn_arrow_traces(const gn_arrow_layout *layout, const gn_arrow_factor *factor,
                              gamnum_view v, gamnum_view shared_hat, double *traces,
                              double *squares) {
    int64_t q = layout->shape.q;
    int64_t rows = layout->shared_penalties.rows;
    trace_work work = {
        .layout = layout, .matrix = &factor->parts, .v = v, .count = layout->local_penalty_count};
    int64_t length = gram_start(&work, work.count);
    void *memory =
        GN_WORKSPACE(GN_ARRAY(work.sums, length), GN_MATRIX(work.products, q, q * work.count),
                     GN_MATRIX(work.v_e, q, rows), GN_MATRIX(work.spare, q, rows));
    GN_CHECK(memory ? GAMNUM_OK : gn_no_memory(layout->design->context));
    gamnum_status status = gn_run_sweep(
        &layout->shape, (gn_sweep){.visit = trace_block,
                                   .work = &work,
                                   .widest = layout->most_penalty_rows,
                                   .total = work.sums,
                                   .total_length = length,
                                   .state_bytes = work.count * (int64_t)sizeof(int64_t)});
    if (rows > 0) {
        find_shared_hat(&work, factor, shared_hat);
    }
    gn_sum_up_hat(&layout->shared_penalties, shared_hat, traces, squares);
    add_local_penalties(&work, traces, squares);
    free(memory);
    return status;
}

/* ---- With any arrow matrix ---- */

static double trace_with_copy(gn_tile matrix, const gn_penalty_block *source, int64_t first) {
    const double *entry = source->square.data;
    const double *corner = matrix.at + first * (1 + matrix.stride);
    double sum = 0;
    for (int64_t col = 0; col < source->square.cols; col++) {
        for (int64_t row = 0; row < source->square.rows; row++) {
            sum += corner[(row + col * matrix.stride) * source->stride] * *entry++;
        }
    }
    return sum;
}

static void trace_pieces(gn_visit *visit) {
    const trace_work *work = visit->work;
    const gn_arrow_layout *layout = work->layout;
    const int64_t *pieces = layout->piece_starts + visit->block.index;
    for (int64_t i = pieces[0]; i < pieces[1]; i++) {
        visit->sums[source_of(layout, i)->penalty] +=
            trace_with_copy(gn_square_of(work->matrix, &visit->block), source_of(layout, i),
                            layout->pieces[i].first);
    }
}

gamnum_status gn_traces_with_penalties(const gn_arrow_layout *layout, const gn_arrow_matrix *matrix,
                                       double *traces) {
    const gn_penalties *shared = &layout->shared_penalties;
    trace_work work = {.layout = layout, .matrix = matrix};
    gn_fill(gamnum_vector(traces, shared->count), 0);
    GN_CHECK(gn_run_sweep(&layout->shape, (gn_sweep){.visit = trace_pieces,
                                                     .work = &work,
                                                     .total = traces,
                                                     .total_length = shared->count,
                                                     .cost_starts = layout->shape.square_starts}));
    for (int64_t b = 0; b < shared->block_count; b++) {
        const gn_penalty_block *block = &shared->blocks[b];
        for (int64_t copy = 0; copy < block->copies; copy++) {
            traces[block->penalty] +=
                trace_with_copy(gn_tile_of(matrix->shared), block, gn_block_column(block, copy, 0));
        }
    }
    for (int64_t j = 0; j < shared->count; j++) {
        traces[j] *= shared->sp[j];
    }
    return GAMNUM_OK;
}
