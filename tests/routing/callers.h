/* Threads that call the library, each with a context and a problem of its own. */
#ifndef TESTS_ROUTING_CALLERS_H
#define TESTS_ROUTING_CALLERS_H

#include "tests/routing/rig.h"

#include <pthread.h>

typedef struct caller {
    problem call;
    gamnum_context *context;
    event_record seen;
    int rounds, solved;
    pthread_t thread;
} caller;

/* Starts a thread that solves the problem so many times, with the gates open. */
void start_caller(caller *self, problem call, int rounds);

/* Waits for the thread, checks every answer, and returns how many came from a GPU. */
int64_t finish_caller(caller *self);

/* Makes the next call of a CUDA function whose name contains `name` stop there. */
void set_trap(const char *name);
void wait_until_trapped(void);
void open_trap(void);

#endif
