/* Each routing test has a process of its own, and some start more. Check and fork see to that. On
 * Windows the program starts itself again instead. */
#ifndef TESTS_ROUTING_PROCESSES_PROCESSES_H
#define TESTS_ROUTING_PROCESSES_PROCESSES_H

#include <stdbool.h>
#include <stddef.h>

enum { CHILD_TIME_LIMIT_SECONDS = 120 };

typedef bool child_check(const void *argument);

/* Runs `check` in a child and returns what it returns. A failure there fails the test. What the
 * child wrote to `results`, which holds no pointers, comes back too. On Windows the child gets here
 * by running the test again, so the test must do the same each time. */
bool in_child_with_results(child_check *check, const void *argument, void *results, size_t bytes);

static inline bool in_child(child_check *check, const void *argument) {
    char none = 0;
    return in_child_with_results(check, argument, &none, sizeof none);
}

/* For the tests of fork itself. Where there is none, it says that the test is skipped. */
bool can_fork(void);

/* A NULL value removes the variable. */
void set_variable(const char *name, const char *value);

bool is_loaded(const char *library);

#endif
