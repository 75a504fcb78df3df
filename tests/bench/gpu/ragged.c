/* The Cholesky factorization of a ragged batch on device memory, against MAGMA. */
#include "tests/bench/gpu/magma.h"

#include <math.h>

typedef struct problem {
    bench_row *row;
    const bench_magma *magma;
    int count;
    int32_t *orders;
    gamnum_view a, l, outcomes;
    gamnum_view peer_a; /* the peer works in place */
    void *pointers;
    int *device_orders, *leading_dimensions, *info;
} problem;

static void restore_peer(void *data) {
    const problem *p = data;
    bench_copy(p->a, p->peer_a);
}

static void run_peer(void *data) {
    const problem *p = data;
    CUDA(p->magma->dpotrf_vbatched(MAGMA_LOWER, p->device_orders, p->pointers,
                                   p->leading_dimensions, p->info, p->count, p->magma->queue));
    CUDA(cudaDeviceSynchronize());
}

static void run_ours(void *data) {
    const problem *p = data;
    bench_require(p->row, gamnum_cholesky_lower_ragged(p->row->context, p->orders, p->count, p->a,
                                                       p->l, p->outcomes));
}

static gamnum_view square_at(gamnum_view packed, int64_t start, int64_t order) {
    return gamnum_matrix(gn_at(packed, start, 0, 0), order, order);
}

static void run_ragged(bench_row *row) {
    problem p = {.row = row, .magma = bench_need_magma(row), .count = (int)row->size[0]};
    if (!p.magma) {
        return;
    }
    /* An order travels as a float, which is as wide, and a pointer as a double. */
    gamnum_view orders = bench_batch(GAMNUM_F32, p.count + 1, 1, 1);
    gamnum_view pointers = bench_batch(GAMNUM_F64, p.count, 1, 1);
    p.orders = orders.data;
    int64_t length = 0;
    for (int item = 0; item < p.count; item++) {
        p.orders[item] = 1 + (int32_t)(fabs(random_at(1, (uint64_t)item)) * (double)row->size[1]);
        length += (int64_t)p.orders[item] * p.orders[item];
    }
    gamnum_view a = bench_batch(GAMNUM_F64, length, 1, 1);
    p.peer_a = bench_device_batch(GAMNUM_F64, length, 1, 1);
    for (int64_t item = 0, start = 0; item < p.count; item++) {
        random_spd(square_at(a, start, p.orders[item]), (uint64_t)item);
        ((void **)pointers.data)[item] = gn_at(p.peer_a, start, 0, 0);
        start += (int64_t)p.orders[item] * p.orders[item];
    }
    p.a = bench_upload(a);
    p.l = bench_device_batch(GAMNUM_F64, length, 1, 1);
    p.outcomes = bench_device_batch(GAMNUM_OUTCOME, 1, 1, p.count);
    p.pointers = bench_upload(pointers).data;
    p.device_orders = bench_upload(orders).data;
    p.leading_dimensions = bench_upload(orders).data;
    p.info = bench_device_bytes((size_t)p.count * sizeof(int));

    const bench_side sides[] = {
        {"gamnum", run_ours, restore_peer}, {"dpotrf_vbatched", run_peer, restore_peer}, {0}};
    bench_compare(row, sides, &p);

    gamnum_view l = bench_download(p.l);
    row->error = 0;
    for (int64_t item = 0, start = 0; item < p.count; item++) {
        int64_t order = p.orders[item];
        row->error = fmax(row->error,
                          cholesky_error(square_at(a, start, order), square_at(l, start, order)));
        start += order * order;
    }
}

const bench_suite bench_gpu_cholesky_ragged = {"gpu-cholesky-ragged", run_ragged, 2,
                                               "f64:10000x32 f64:10000x128"};
