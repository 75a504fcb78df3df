#include "tests/routing/callers.h"

#include <semaphore.h>

static void *make_calls(void *argument) {
    caller *self = argument;
    for (int round = 0; round < self->rounds; round++) {
        self->solved += is_solved(&self->call, solve(self->context, &self->call));
    }
    return NULL;
}

void start_caller(caller *self, problem call, int rounds) {
    *self = (caller){.call = call, .rounds = rounds};
    assert_ok(gamnum_context_create(&self->context));
    open_gates(self->context);
    gamnum_set_log(self->context, record_event, &self->seen);
    ck_assert_int_eq(pthread_create(&self->thread, NULL, make_calls, self), 0);
}

int64_t finish_caller(caller *self) {
    pthread_join(self->thread, NULL);
    ck_assert_int_eq(self->solved, self->rounds);
    ck_assert_int_eq(self->seen.events, self->rounds);
    int64_t on_gpu = gamnum_call_count(self->context, self->call.op->name, GAMNUM_GPU);
    gamnum_context_free(self->context);
    return on_gpu;
}

static const char *trap_name;
static atomic_bool trap_is_set;
static sem_t trapped, opened;

static void spring_trap(const char *function, int device) {
    (void)device;
    if (strstr(function, trap_name) && atomic_exchange(&trap_is_set, false)) {
        sem_post(&trapped);
        sem_wait(&opened);
    }
}

void set_trap(const char *name) {
    sem_init(&trapped, 0, 0);
    sem_init(&opened, 0, 0);
    trap_name = name;
    trap_is_set = true;
    standin.before_call = spring_trap;
}

void wait_until_trapped(void) { sem_wait(&trapped); }
void open_trap(void) { sem_post(&opened); }
