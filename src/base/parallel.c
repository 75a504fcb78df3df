#include "src/base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

typedef struct team {
    gn_task_fn run;
    void *shared;
    int64_t tasks;
    atomic_int_fast64_t next_task;
    atomic_int next_worker;
} team;

static void work(team *crew, int worker) {
    for (int64_t task = crew->next_task++; task < crew->tasks; task = crew->next_task++) {
        crew->run(crew->shared, task, worker);
    }
}

static void *join_team(void *crew) {
    work(crew, ((team *)crew)->next_worker++);
    return NULL;
}

void gn_parallel_for(int threads, int64_t tasks, gn_task_fn run, void *shared) {
    team crew = {run, shared, tasks, 0, 1};
    pthread_t helpers[GN_MAX_THREADS];
    int started = 0;
    if (threads > 1 && tasks > 1) {
        /* The host's signal handlers, such as R's for Ctrl-C, expect its own threads. */
        sigset_t all;
        sigset_t previous;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &previous);
        while (started + 1 < threads && started + 1 < tasks && started + 1 < GN_MAX_THREADS &&
               pthread_create(&helpers[started], NULL, join_team, &crew) == 0) {
            started++;
        }
        pthread_sigmask(SIG_SETMASK, &previous, NULL);
    }
    work(&crew, 0);
    while (started > 0) {
        pthread_join(helpers[--started], NULL);
    }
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
