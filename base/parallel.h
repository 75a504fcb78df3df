/* Running tasks on several threads. There is no global pool for a forked child to wait on. */
#ifndef GN_BASE_PARALLEL_H
#define GN_BASE_PARALLEL_H

#include "base/system/clock.h"
#include "base/system/processor.h"

#include <stdint.h>

enum { GN_MAX_THREADS = 256 };

typedef void (*gn_task_fn)(void *shared, int64_t task, int worker);

/* Runs tasks 0 to tasks - 1, each once, on up to `threads` workers numbered from 0. The caller is
 * worker 0, and does the work alone if no thread can be started. */
void gn_parallel_for(int threads, int64_t tasks, gn_task_fn run, void *shared);

/* The same, on threads that are kept for the next call. *pool starts as NULL. */
typedef struct gn_thread_pool gn_thread_pool;
void gn_thread_pool_run(gn_thread_pool **pool, int threads, int64_t tasks, gn_task_fn run,
                        void *shared);
void gn_thread_pool_free(gn_thread_pool *pool);

#endif
