#include "base/system/threads.h"

#include "base/system/win32.h"

#include <sched.h>
#include <signal.h>
#include <unistd.h>

#ifdef _WIN32

void gn_lock(gn_mutex *mutex) { AcquireSRWLockExclusive((SRWLOCK *)mutex); }
void gn_unlock(gn_mutex *mutex) { ReleaseSRWLockExclusive((SRWLOCK *)mutex); }
void gn_wake_all(gn_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}
void gn_wait(gn_condition *condition, gn_mutex *mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}
void gn_yield(void) { SwitchToThread(); }

/* A new thread there starts with 53-bit x87 arithmetic, where MinGW's exp and log expect 64. */
static void *thread_main(void *argument) {
    gn_thread *thread = argument;
    fesetenv(&thread->arithmetic);
    thread->run(thread->argument);
    return NULL;
}

static bool start(gn_thread *thread) {
    fegetenv(&thread->arithmetic);
    return pthread_create(&thread->id, NULL, thread_main, thread) == 0;
}

#else

void gn_lock(gn_mutex *mutex) { pthread_mutex_lock(mutex); }
void gn_unlock(gn_mutex *mutex) { pthread_mutex_unlock(mutex); }
void gn_wake_all(gn_condition *condition) { pthread_cond_broadcast(condition); }
void gn_wait(gn_condition *condition, gn_mutex *mutex) { pthread_cond_wait(condition, mutex); }
void gn_yield(void) { sched_yield(); }

static void *thread_main(void *argument) {
    gn_thread *thread = argument;
    thread->run(thread->argument);
    return NULL;
}

static bool start(gn_thread *thread) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) {
        return false;
    }
#ifdef __APPLE__
    /* The default is 512 KB, and a BLAS may expect what the main thread has. */
    pthread_attr_setstacksize(&attributes, 8 << 20);
#endif
    /* The host's signal handlers, such as R's for Ctrl-C, expect its own threads. */
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(&thread->id, &attributes, thread_main, thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return error == 0;
}

#endif

void gn_call_once(gn_once *once, void (*run)(void)) { pthread_once(once, run); }

bool gn_start_thread(gn_thread *thread, void (*run)(void *argument), void *argument) {
    *thread = (gn_thread){.run = run, .argument = argument};
    return start(thread);
}

void gn_join_thread(gn_thread *thread) { pthread_join(thread->id, NULL); }

int gn_process_id(void) { return getpid(); }
