#include "base/parallel.h"

#include "base/view.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

/* Waking a sleeping thread can take longer than a short run, so idle threads spin this long. */
static const double spin_seconds = 1e-3;

typedef struct helper {
    pthread_t thread;
    gn_thread_pool *pool;
    int worker;
} helper;

struct gn_thread_pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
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
    pthread_cond_broadcast(&pool->changed);
}

static void await_change(gn_thread_pool *pool) {
    unsigned seen = pool->changes;
    pthread_mutex_unlock(&pool->lock);
    for (double until = gn_seconds() + spin_seconds;
         pool->changes == seen && gn_seconds() < until;) {
        sched_yield();
    }
    pthread_mutex_lock(&pool->lock);
    while (pool->changes == seen) {
        pthread_cond_wait(&pool->changed, &pool->lock);
    }
}

static void run_tasks(gn_thread_pool *pool, int worker) {
    while (worker < pool->threads && pool->next_task < pool->tasks) {
        int64_t task = pool->next_task++;
        pthread_mutex_unlock(&pool->lock);
        pool->run(pool->shared, task, worker);
        pthread_mutex_lock(&pool->lock);
        if (--pool->unfinished == 0) {
            notify_change(pool);
        }
    }
}

static void *helper_main(void *argument) {
    const helper *self = argument;
    gn_thread_pool *pool = self->pool;
    pthread_mutex_lock(&pool->lock);
    for (run_tasks(pool, self->worker); !pool->stopping; run_tasks(pool, self->worker)) {
        await_change(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void start_helpers(gn_thread_pool *pool, int wanted) {
    /* The host's signal handlers, such as R's for Ctrl-C, expect its own threads. */
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (; pool->started < wanted; pool->started++) {
        helper *next = &pool->helpers[pool->started];
        *next = (helper){.pool = pool, .worker = pool->started + 1};
        if (pthread_create(&next->thread, NULL, helper_main, next) != 0) {
            break;
        }
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void gn_thread_pool_run(gn_thread_pool **pool, int threads, int64_t tasks, gn_task_fn run,
                        void *shared) {
    threads = (int)gn_min(gn_min(threads, tasks), GN_MAX_THREADS);
    if (threads > 1 && !*pool && (*pool = malloc(sizeof **pool))) {
        **pool = (gn_thread_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER};
    }
    gn_thread_pool *self = *pool;
    if (threads <= 1 || !self) {
        for (int64_t task = 0; task < tasks; task++) {
            run(shared, task, 0);
        }
        return;
    }
    pthread_mutex_lock(&self->lock);
    self->run = run;
    self->shared = shared;
    self->tasks = self->unfinished = tasks;
    self->next_task = 0;
    self->threads = threads;
    notify_change(self);
    pthread_mutex_unlock(&self->lock);
    start_helpers(self, threads - 1);
    pthread_mutex_lock(&self->lock);
    run_tasks(self, 0);
    while (self->unfinished > 0) {
        await_change(self);
    }
    pthread_mutex_unlock(&self->lock);
}

void gn_thread_pool_free(gn_thread_pool *pool) {
    if (!pool) {
        return;
    }
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    notify_change(pool);
    pthread_mutex_unlock(&pool->lock);
    while (pool->started > 0) {
        pthread_join(pool->helpers[--pool->started].thread, NULL);
    }
    free(pool);
}

void gn_parallel_for(int threads, int64_t tasks, gn_task_fn run, void *shared) {
    gn_thread_pool *pool = NULL;
    gn_thread_pool_run(&pool, threads, tasks, run, shared);
    gn_thread_pool_free(pool);
}

int gn_processor_count(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

double gn_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
