/* What the routing tests share. Each test is a process of its own that has not loaded CUDA, and
 * the stand-in is the only driver that it can find. */
#ifndef TESTS_ROUTING_RIG_H
#define TESTS_ROUTING_RIG_H

#include "base/system/cuda_names.h"
#include "tests/routing/problem.h"
#include "tests/routing/processes/processes.h"
#include "tests/standin/standin.h"
#include "tests/support/harness.h"

#include <stdatomic.h>
#include <string.h>

/* A case whose context is on `auto` and logs to `seen`. */
TCase *add_routing_case(Suite *suite, const char *name);

void add_route_cases(Suite *suite);
void add_option_cases(Suite *suite);
void add_log_cases(Suite *suite);
void add_loader_cases(Suite *suite);
void add_card_cases(Suite *suite);
void add_fault_cases(Suite *suite);
void add_transfer_cases(Suite *suite);
void add_device_memory_cases(Suite *suite);
void add_host_memory_cases(Suite *suite);
void add_concurrency_cases(Suite *suite);
void add_several_gpu_cases(Suite *suite);
void add_calibration_cases(Suite *suite);
void add_fit_cases(Suite *suite);

/* The last event of a context, with copies of its strings. */
typedef struct event_record {
    int64_t events;
    gamnum_event event;
    char strings[3][1024];
} event_record;

void record_event(const gamnum_event *event, void *record);
extern event_record seen;

void set_option(const char *name, const char *value);

/* Leaves `device` on auto, but lets all work through to the GPU. */
void open_gates(gamnum_context *context);

/* Solves the problem in the test's context, and checks the answer, the back end and the rule. */
#define assert_route(call, backend, rule) assert_route_at(call, backend, rule, __FILE__, __LINE__)
void assert_route_at(const problem *call, gamnum_backend backend, const char *rule,
                     const char *file, int line);

#define assert_contains(text, part)                                                                \
    require(strstr(text, part), "\"%s\" does not contain \"%s\"", text, part)

/* No context is still pushed and no work still queued on the device. */
void assert_device_is_idle(int device);

/* The pool has taken back everything: the device's limit is there to be allocated in one piece. */
void assert_pool_is_empty(int64_t limit);

/* How far apart the calls are that a sweep fails. A prime falls out of step with loops. */
static inline int64_t sweep_stride(void) { return full_or_short(1, 13); }

/* The program is linked so that the library's calls of its loader and of allocators come here. */
typedef struct interception {
    atomic_int libraries_opened;
    const char *hidden_library; /* part of the names that are not found */
    bool has_cuda_12;           /* the stand-in also answers to its libraries' names */
    char last_solver[64];
    atomic_long allocations_to_failure; /* counts down; threads started count too */
} interception;

extern interception intercepted;

#endif
