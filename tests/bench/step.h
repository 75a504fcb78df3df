/* One logistic PIRLS iteration: the problem, the timing and the check that the step suites share.
 */
#ifndef TESTS_BENCH_STEP_H
#define TESTS_BENCH_STEP_H

#include "tests/bench/bench.h"

/* Packed and in host memory. The penalty is a ridge: this much is added to the diagonal of X'WX. */
typedef struct step_problem {
    gamnum_view x, y;
    double ridge;
} step_problem;

step_problem make_step_problem(const bench_row *row);

typedef struct step_peer {
    const char *name;
    void (*restart)(void *data);             /* beta = 0; not timed */
    void (*iterate)(void *data);             /* one Newton step; returns when it is done */
    void (*fetch)(void *data, double *beta); /* to the host; not timed */
    void *data;
} step_peer;

/* Fills the row. gamnum's time is from the end of one progress callback to the start of the next,
 * and each peer takes the same step inside the callback. The list ends with a nameless peer. */
void compare_steps(bench_row *row, const step_problem *problem, const step_peer *peers);

#endif
