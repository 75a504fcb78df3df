/* MAGMA, an optional peer: a shared library with 32-bit integers, named by GAMNUM_BENCH_MAGMA. */
#ifndef TESTS_BENCH_GPU_MAGMA_H
#define TESTS_BENCH_GPU_MAGMA_H

#include "tests/bench/gpu/suites.h"

enum { MAGMA_LOWER = 122 };

/* Each returns zero once its work is queued. Arrays are on the device, and `a` and `tau` are
 * bench_item_pointers. */
typedef struct bench_magma {
    void *queue;
    int (*dpotrf_batched)(int triangle, int n, void *a, int lda, int *info, int count, void *queue);
    /* `n` and `lda` have count + 1 entries. */
    int (*dpotrf_vbatched)(int triangle, int *n, void *a, int *lda, int *info, int count,
                           void *queue);
    /* Given a negative *work_bytes, which is on the host, it only sets that. */
    int (*dgeqrf_batched_work)(int m, int n, void *a, int lda, void *tau, int *info, void *work,
                               int *work_bytes, int count, void *queue);
} bench_magma;

/* NULL, with the row marked as skipped, if the variable is not set or the row is not in double. */
const bench_magma *bench_need_magma(bench_row *row);

#endif
