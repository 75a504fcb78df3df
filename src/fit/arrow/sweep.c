#include "src/fit/arrow/sweep.h"

#include "base/workspace.h"
#include "cpu/blas/threads.h"

#include <stdlib.h>
#include <string.h>

/* A thread must have this many numbers to go through, and all threads' sums at most this many. */
enum { LEAST_PART = 1 << 15, MOST_SUMS = 1 << 25 };

/* Smaller products are over before the BLAS has checked its arguments. */
enum { LEAST_FOR_BLAS = 1500 };

enum { MOST_WAITING = 16 };

typedef struct running_sweep {
    const gn_arrow_shape *shape;
    gn_sweep sweep;
    int64_t parts;
    bool may_use_blas;
    gamnum_view scratch, sums, states; /* a column for each part */
} running_sweep;

static int64_t cost_before(const running_sweep *run, int64_t block) {
    const gn_arrow_shape *shape = run->shape;
    return run->sweep.cost_starts ? run->sweep.cost_starts[block]
                                  : shape->square_starts[block] + shape->cross_starts[block];
}

static int64_t first_block(const running_sweep *run, int64_t part) {
    int64_t low = 0;
    int64_t high = run->shape->block_count;
    int64_t wanted = cost_before(run, high) / run->parts * part;
    while (part < run->parts && low < high) {
        int64_t middle = (low + high) / 2;
        if (cost_before(run, middle) < wanted) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return high;
}

static void add_waiting(gn_visit *visit) {
    int64_t dense = visit->shape->dense_count;
    if (visit->waiting_a.cols > 0) {
        gn_add_abt(visit, 1, visit->waiting_a, visit->waiting_b,
                   (gn_tile){visit->waiting_for, dense, dense, visit->shape->q});
    }
    visit->waiting_a.cols = visit->waiting_b.cols = 0;
}

static void run_part(void *shared, int64_t part, int worker) {
    (void)worker;
    const running_sweep *run = shared;
    gn_visit visit = {.shape = run->shape,
                      .work = run->sweep.work,
                      .sums = part > 0 ? gn_at(run->sums, 0, part - 1, 0) : run->sweep.total,
                      .state = gn_at(run->states, 0, part, 0),
                      .may_use_blas = run->may_use_blas};
    int64_t dense = run->shape->dense_count;
    visit.waiting_a = (gn_tile){gn_at(run->scratch, 0, part, 0), dense, 0, dense};
    visit.waiting_b = gn_tile_part(visit.waiting_a, 0, MOST_WAITING, dense, 0);
    int64_t end = first_block(run, part + 1);
    for (int64_t b = first_block(run, part); b < end; b++) {
        visit.block = gn_block_at(run->shape, b);
        visit.scratch = gn_tile_column(visit.waiting_b, MOST_WAITING);
        run->sweep.visit(&visit);
    }
    add_waiting(&visit);
}

/* Whole cache lines, so that no two threads write to one. */
static int64_t padded(int64_t doubles) { return gn_round_up(doubles, 8); }

gamnum_status gn_run_sweep(const gn_arrow_shape *shape, gn_sweep sweep) {
    running_sweep run = {.shape = shape, .sweep = sweep};
    int64_t useful = gn_min(cost_before(&run, shape->block_count) / LEAST_PART,
                            MOST_SUMS / gn_max(sweep.total_length, 1));
    run.parts = gn_min(shape->context->settings.threads, useful + 1);
    run.may_use_blas = run.parts == 1 || gn_blas_allows_threads();
    int64_t widest = gn_max(sweep.widest, shape->most_order);
    int64_t scratch = shape->dense_count * 2 * MOST_WAITING +
                      GN_MOST_TILES * widest * gn_max(widest, shape->most_met);
    void *memory = GN_WORKSPACE(
        GN_MATRIX(run.scratch, padded(scratch), run.parts),
        GN_MATRIX(run.sums, padded(sweep.total_length), run.parts - 1),
        GN_MATRIX(run.states, padded(gn_ceil_div(sweep.state_bytes, sizeof(double))), run.parts));
    if (!memory) {
        return gn_no_memory(shape->context);
    }
    gn_blas_parallel_for((int)run.parts, run.parts, run_part, &run);
    for (int64_t part = 1; part < run.parts; part++) {
        gn_axpy(sweep.total_length, 1, gn_at(run.sums, 0, part - 1, 0), sweep.total);
    }
    free(memory);
    return GAMNUM_OK;
}

void gn_clear_tile(gn_tile tile) {
    memset(tile.at, 0, (size_t)(tile.rows * tile.cols) * sizeof *tile.at);
}

gn_tile gn_take_tile(gn_visit *visit, int64_t rows, int64_t cols) {
    gn_tile tile = {visit->scratch, rows, cols, rows};
    visit->scratch += rows * cols;
    gn_clear_tile(tile);
    return tile;
}

static bool suits_blas(const gn_visit *visit, gn_tile c, int64_t inner) {
    return visit->may_use_blas && c.rows * c.cols * inner >= LEAST_FOR_BLAS;
}

/* Entry (k, j) of the right factor is b[k * row_step + j * col_step]. */
static void add_columns(double alpha, gn_tile a, const double *b, int64_t row_step,
                        int64_t col_step, gn_tile c) {
    for (int64_t j = 0; j < c.cols; j++) {
        const double *factors = b + j * col_step;
        double *restrict to = gn_tile_column(c, j);
        int64_t k = 0;
        for (; k + 4 <= a.cols; k += 4) {
            const double *restrict x = gn_tile_column(a, k);
            const double f[] = {alpha * factors[k * row_step], alpha * factors[(k + 1) * row_step],
                                alpha * factors[(k + 2) * row_step],
                                alpha * factors[(k + 3) * row_step]};
            for (int64_t i = 0; i < c.rows; i++) {
                to[i] += (f[0] * x[i] + f[1] * x[i + a.stride]) +
                         (f[2] * x[i + 2 * a.stride] + f[3] * x[i + 3 * a.stride]);
            }
        }
        for (; k < a.cols; k++) {
            gn_axpy(c.rows, alpha * factors[k * row_step], gn_tile_column(a, k), to);
        }
    }
}

void gn_add_ab(const gn_visit *visit, double alpha, gn_tile a, gn_tile b, gn_tile c) {
    if (suits_blas(visit, c, a.cols)) {
        gn_gemm(alpha, gn_tile_view(a), GN_AS_IS, gn_tile_view(b), GN_AS_IS, 1, gn_tile_view(c));
    } else {
        add_columns(alpha, a, b.at, 1, b.stride, c);
    }
}

void gn_add_abt(const gn_visit *visit, double alpha, gn_tile a, gn_tile b, gn_tile c) {
    if (suits_blas(visit, c, a.cols)) {
        gn_gemm(alpha, gn_tile_view(a), GN_AS_IS, gn_tile_view(b), GN_TRANSPOSE, 1,
                gn_tile_view(c));
    } else {
        add_columns(alpha, a, b.at, b.stride, 1, c);
    }
}

void gn_add_atb(const gn_visit *visit, double alpha, gn_tile a, gn_tile b, gn_tile c) {
    if (suits_blas(visit, c, a.rows)) {
        gn_gemm(alpha, gn_tile_view(a), GN_TRANSPOSE, gn_tile_view(b), GN_AS_IS, 1,
                gn_tile_view(c));
        return;
    }
    for (int64_t j = 0; j < c.cols; j++) {
        for (int64_t i = 0; i < c.rows; i++) {
            gn_tile_column(c, j)[i] +=
                alpha * gn_dot(a.rows, gn_tile_column(a, i), gn_tile_column(b, j));
        }
    }
}

void gn_add_shared_times(const gn_visit *visit, double alpha, gamnum_view shared, gn_tile b,
                         gn_tile c) {
    const gn_arrow_block *block = &visit->block;
    int64_t dense = visit->shape->dense_count;
    gn_tile whole = gn_tile_of(shared);
    gn_add_ab(visit, alpha, gn_tile_part(whole, 0, 0, dense, dense),
              gn_tile_part(b, 0, 0, dense, b.cols), gn_tile_part(c, 0, 0, dense, c.cols));
    for (int64_t link = 0; link < block->met - dense; link++) {
        const double *column = gn_tile_column(whole, block->links[link]);
        for (int64_t k = 0; k < b.cols; k++) {
            const double *from = gn_tile_column(b, k);
            double *to = gn_tile_column(c, k);
            gn_axpy(dense, alpha * from[dense + link], column, to);
            to[dense + link] += alpha * gn_met_dot(visit->shape, block, from, column);
        }
    }
}

static void add_to_corner(gn_visit *visit, double alpha, gn_tile a, gn_tile b, double *shared) {
    int64_t dense = visit->shape->dense_count;
    for (int64_t k = 0; dense > 0 && k < a.cols; k++) {
        if (visit->waiting_for != shared || visit->waiting_a.cols == MOST_WAITING) {
            add_waiting(visit);
        }
        visit->waiting_for = shared;
        double *restrict left = gn_tile_column(visit->waiting_a, visit->waiting_a.cols++);
        double *restrict right = gn_tile_column(visit->waiting_b, visit->waiting_b.cols++);
        for (int64_t i = 0; i < dense; i++) {
            left[i] = alpha * gn_tile_column(a, k)[i];
            right[i] = gn_tile_column(b, k)[i];
        }
    }
}

void gn_add_to_shared(gn_visit *visit, double alpha, gn_tile a, gn_tile b, double *shared) {
    const int32_t *links = visit->block.links;
    int64_t dense = visit->shape->dense_count;
    add_to_corner(visit, alpha, a, b, shared);
    for (int64_t j = 0; j < visit->block.met - dense; j++) {
        double *restrict column = shared + visit->shape->q * links[j];
        for (int64_t k = 0; k < a.cols; k++) {
            const double *restrict from = gn_tile_column(a, k);
            double factor = alpha * gn_tile_column(b, k)[dense + j];
            gn_axpy(dense, factor, from, column);
            for (int64_t i = 0; i <= j; i++) {
                column[links[i]] += factor * from[dense + i];
            }
        }
    }
}
