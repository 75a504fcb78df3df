/* Visiting every block of an arrow matrix on several threads, and the small products of a visit.
 * The blocks are shared out by rule, so results repeat bit for bit with the same threads. */
#ifndef GN_FIT_ARROW_SWEEP_H
#define GN_FIT_ARROW_SWEEP_H

#include "src/fit/arrow/shape.h"
#include "src/fit/vectors.h"

typedef struct gn_visit {
    const gn_arrow_shape *shape;
    gn_arrow_block block;
    const void *work; /* the sweep's */
    double *sums;     /* this thread's own */
    void *state;      /* likewise; it starts as zeros and lasts from block to block */
    bool may_use_blas;
    double *scratch;

    /* The dense rows of what gn_add_to_shared was given, until there are enough for one product. */
    gn_tile waiting_a, waiting_b;
    double *waiting_for;
} gn_visit;

typedef struct gn_sweep {
    void (*visit)(gn_visit *visit);
    const void *work;
    int64_t widest; /* of any tile that a visit takes, beyond the blocks' orders */

    double *total; /* optional: the threads' sums are added to it */
    int64_t total_length;
    int64_t state_bytes;
    const int64_t *cost_starts; /* optional: a running total of the blocks' costs */
} gn_sweep;

gamnum_status gn_run_sweep(const gn_arrow_shape *shape, gn_sweep sweep);

/* A visit may take this many tiles. None is wider than `widest` or the largest order, or taller
 * than those or the most that a block meets. */
enum { GN_MOST_TILES = 6 };
gn_tile gn_take_tile(gn_visit *visit, int64_t rows, int64_t cols);

void gn_clear_tile(gn_tile tile);

/* c += alpha a b, c += alpha a' b, and c += alpha a b'. */
void gn_add_ab(const gn_visit *visit, double alpha, gn_tile a, gn_tile b, gn_tile c);
void gn_add_atb(const gn_visit *visit, double alpha, gn_tile a, gn_tile b, gn_tile c);
void gn_add_abt(const gn_visit *visit, double alpha, gn_tile a, gn_tile b, gn_tile c);

/* With M the rows and columns of a q x q matrix that the block meets: c += alpha M b, where that
 * matrix is symmetric and has both triangles; and M += alpha a b', at least in its upper triangle
 * and by the end of the sweep.
 */
void gn_add_shared_times(const gn_visit *visit, double alpha, gamnum_view shared, gn_tile b,
                         gn_tile c);
void gn_add_to_shared(gn_visit *visit, double alpha, gn_tile a, gn_tile b, double *shared);

/* Of a column of the block's cross part with a vector that has all q shared columns. */
static inline double gn_met_dot(const gn_arrow_shape *shape, const gn_arrow_block *block,
                                const double *met, const double *shared) {
    double sum = gn_dot(shape->dense_count, met, shared);
    for (int64_t i = shape->dense_count; i < block->met; i++) {
        sum += met[i] * shared[block->links[i - shape->dense_count]];
    }
    return sum;
}

#endif
