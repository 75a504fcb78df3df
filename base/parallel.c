#include "base/parallel.h"

#include "base/view.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

/* Waking a sleeping thread can take longer than a short round, so a helper stays awake this long.
 */
static const double patience_seconds = 1e-3;

typedef struct helper {
    pthread_t thread;
    gn_team *team;
    int worker;
} helper;

struct gn_team {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_uint changes;
    /* The lock guards the rest. */
    gn_task_fn run;
    void *shared;
    int64_t tasks, next_task, unfinished;
    int threads, started;
    bool dismissed;
    helper helpers[GN_MAX_THREADS];
};

static void announce(gn_team *team) {
    team->changes++;
    pthread_cond_broadcast(&team->changed);
}

static void await_change(gn_team *team) {
    unsigned seen = team->changes;
    pthread_mutex_unlock(&team->lock);
    for (double until = gn_seconds() + patience_seconds;
         team->changes == seen && gn_seconds() < until;) {
        sched_yield();
    }
    pthread_mutex_lock(&team->lock);
    while (team->changes == seen) {
        pthread_cond_wait(&team->changed, &team->lock);
    }
}

static void work(gn_team *team, int worker) {
    while (worker < team->threads && team->next_task < team->tasks) {
        int64_t task = team->next_task++;
        pthread_mutex_unlock(&team->lock);
        team->run(team->shared, task, worker);
        pthread_mutex_lock(&team->lock);
        if (--team->unfinished == 0) {
            announce(team);
        }
    }
}

static void *help(void *argument) {
    const helper *self = argument;
    gn_team *team = self->team;
    pthread_mutex_lock(&team->lock);
    for (work(team, self->worker); !team->dismissed; work(team, self->worker)) {
        await_change(team);
    }
    pthread_mutex_unlock(&team->lock);
    return NULL;
}

static void start_helpers(gn_team *team, int wanted) {
    /* The host's signal handlers, such as R's for Ctrl-C, expect its own threads. */
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (; team->started < wanted; team->started++) {
        helper *next = &team->helpers[team->started];
        *next = (helper){.team = team, .worker = team->started + 1};
        if (pthread_create(&next->thread, NULL, help, next) != 0) {
            break;
        }
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void gn_team_run(gn_team **team, int threads, int64_t tasks, gn_task_fn run, void *shared) {
    threads = (int)gn_min(gn_min(threads, tasks), GN_MAX_THREADS);
    if (threads > 1 && !*team && (*team = malloc(sizeof **team))) {
        **team = (gn_team){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    }
    gn_team *crew = *team;
    if (threads <= 1 || !crew) {
        for (int64_t task = 0; task < tasks; task++) {
            run(shared, task, 0);
        }
        return;
    }
    pthread_mutex_lock(&crew->lock);
    crew->run = run;
    crew->shared = shared;
    crew->tasks = crew->unfinished = tasks;
    crew->next_task = 0;
    crew->threads = threads;
    announce(crew);
    pthread_mutex_unlock(&crew->lock);
    start_helpers(crew, threads - 1);
    pthread_mutex_lock(&crew->lock);
    work(crew, 0);
    while (crew->unfinished > 0) {
        await_change(crew);
    }
    pthread_mutex_unlock(&crew->lock);
}

static void dismiss(gn_team *team) {
    if (!team) {
        return;
    }
    pthread_mutex_lock(&team->lock);
    team->dismissed = true;
    announce(team);
    pthread_mutex_unlock(&team->lock);
    while (team->started > 0) {
        pthread_join(team->helpers[--team->started].thread, NULL);
    }
    free(team);
}

void gn_parallel_for(int threads, int64_t tasks, gn_task_fn run, void *shared) {
    gn_team *team = NULL;
    gn_team_run(&team, threads, tasks, run, shared);
    dismiss(team);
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
