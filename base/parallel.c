#include "base/parallel.h"

#include "base/system/threads.h"
#include "base/view.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Waking a sleeping thread can take longer than a short run, so idle threads spin this long. */
static const double spin_seconds = 1e-3;

typedef struct helper {
    gn_thread thread;
    gn_thread_pool *pool;
    int worker;
} helper;

struct gn_thread_pool {
    gn_mutex lock;
    gn_condition changed;
    atomic_uint changes;
    /* The lock guards the rest. */
    gn_task_fn run;
    void *shared;
    int64_t tasks, next_task, unfinished;
    int threads, started;
    bool stopping;
    helper helpers[GN_MAX_THREADS];
};

static void notify_change(gn_thread_pool *pool) {
    pool->changes++;
    gn_wake_all(&pool->changed);
}

static void await_change(gn_thread_pool *pool) {
    unsigned seen = pool->changes;
    gn_unlock(&pool->lock);
    for (double until = gn_seconds() + spin_seconds;
         pool->changes == seen && gn_seconds() < until;) {
        gn_yield();
    }
    gn_lock(&pool->lock);
    while (pool->changes == seen) {
        gn_wait(&pool->changed, &pool->lock);
    }
}

static void run_tasks(gn_thread_pool *pool, int worker) {
    while (worker < pool->threads && pool->next_task < pool->tasks) {
        int64_t task = pool->next_task++;
        gn_unlock(&pool->lock);
        pool->run(pool->shared, task, worker);
        gn_lock(&pool->lock);
        if (--pool->unfinished == 0) {
            notify_change(pool);
        }
    }
}

static void helper_main(void *argument) {
    const helper *self = argument;
    gn_thread_pool *pool = self->pool;
    gn_lock(&pool->lock);
    for (run_tasks(pool, self->worker); !pool->stopping; run_tasks(pool, self->worker)) {
        await_change(pool);
    }
    gn_unlock(&pool->lock);
}

static void start_helpers(gn_thread_pool *pool, int wanted) {
    for (; pool->started < wanted; pool->started++) {
        helper *next = &pool->helpers[pool->started];
        *next = (helper){.pool = pool, .worker = pool->started + 1};
        if (!gn_start_thread(&next->thread, helper_main, next)) {
            break;
        }
    }
}

void gn_thread_pool_run(gn_thread_pool **pool, int threads, int64_t tasks, gn_task_fn run,
                        void *shared) {
    threads = (int)gn_min(gn_min(threads, tasks), GN_MAX_THREADS);
    if (threads > 1 && !*pool && (*pool = malloc(sizeof **pool))) {
        **pool =
            (gn_thread_pool){.lock = GN_MUTEX_INITIALIZER, .changed = GN_CONDITION_INITIALIZER};
    }
    gn_thread_pool *self = *pool;
    if (threads <= 1 || !self) {
        for (int64_t task = 0; task < tasks; task++) {
            run(shared, task, 0);
        }
        return;
    }
    gn_lock(&self->lock);
    self->run = run;
    self->shared = shared;
    self->tasks = self->unfinished = tasks;
    self->next_task = 0;
    self->threads = threads;
    notify_change(self);
    gn_unlock(&self->lock);
    start_helpers(self, threads - 1);
    gn_lock(&self->lock);
    run_tasks(self, 0);
    while (self->unfinished > 0) {
        await_change(self);
    }
    gn_unlock(&self->lock);
}

void gn_thread_pool_free(gn_thread_pool *pool) {
    if (!pool) {
        return;
    }
    gn_lock(&pool->lock);
    pool->stopping = true;
    notify_change(pool);
    gn_unlock(&pool->lock);
    while (pool->started > 0) {
        gn_join_thread(&pool->helpers[--pool->started].thread);
    }
    free(pool);
}

void gn_parallel_for(int threads, int64_t tasks, gn_task_fn run, void *shared) {
    gn_thread_pool *pool = NULL;
    gn_thread_pool_run(&pool, threads, tasks, run, shared);
    gn_thread_pool_free(pool);
}
