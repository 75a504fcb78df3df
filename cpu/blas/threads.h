/* Our threads and the BLAS's. Threads over a threaded BLAS can be a hundred times slower, so while
 * several of ours may call it, it is held to one thread. */
#ifndef GN_CPU_BLAS_THREADS_H
#define GN_CPU_BLAS_THREADS_H

#include "base/parallel.h"
#include "cpu/blas/lapack.h"

/* gn_blas_threads as the user set it, even while another thread of ours holds it. */
int gn_blas_usual_threads(void);

/* How many of `threads` should share calls of the BLAS that each take `flops`. It is 1 if that is
 * not allowed, or if the BLAS would put more of its own threads to good use on each call. */
int gn_blas_callers(int threads, double flops);

/* gn_parallel_for and gn_thread_pool_run, for tasks that call the BLAS. */
void gn_blas_parallel_for(int threads, int64_t tasks, gn_task_fn run, void *shared);
void gn_blas_pool_run(gn_thread_pool **pool, int threads, int64_t tasks, gn_task_fn run,
                      void *shared);

#endif
