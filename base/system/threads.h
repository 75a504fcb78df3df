/* Threads, locks and processes. Locks and conditions need no destroying. */
#ifndef GN_BASE_SYSTEM_THREADS_H
#define GN_BASE_SYSTEM_THREADS_H

#include <fenv.h>
#include <pthread.h>
#include <stdbool.h>

/* On Windows these are an SRWLOCK and a CONDITION_VARIABLE, since winpthreads allocates its own. */
#ifdef _WIN32
typedef struct gn_mutex {
    void *state;
} gn_mutex;
typedef struct gn_condition {
    void *state;
} gn_condition;
// clang-format off
#define GN_MUTEX_INITIALIZER {NULL}
#define GN_CONDITION_INITIALIZER {NULL}
// clang-format on
#else
typedef pthread_mutex_t gn_mutex;
typedef pthread_cond_t gn_condition;
#define GN_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define GN_CONDITION_INITIALIZER PTHREAD_COND_INITIALIZER
#endif

void gn_lock(gn_mutex *mutex);
void gn_unlock(gn_mutex *mutex);
void gn_wait(gn_condition *condition, gn_mutex *mutex);
void gn_wake_all(gn_condition *condition);

typedef pthread_once_t gn_once;
#define GN_ONCE_INITIALIZER PTHREAD_ONCE_INIT
void gn_call_once(gn_once *once, void (*run)(void));

typedef struct gn_thread {
    pthread_t id;
    void (*run)(void *argument);
    void *argument;
    fenv_t arithmetic;
} gn_thread;

/* The new thread takes no signals, and rounds as its starter does. *thread must stay in place until
 * it is joined. */
bool gn_start_thread(gn_thread *thread, void (*run)(void *argument), void *argument);
void gn_join_thread(gn_thread *thread);

/* Lets another thread have this processor. */
void gn_yield(void);

/* Never 0. A forked child has another. */
int gn_process_id(void);

#endif
