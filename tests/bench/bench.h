/* The benchmark harness: it times gamnum and its peers in turn, and prints a row for each shape. */
#ifndef TESTS_BENCH_BENCH_H
#define TESTS_BENCH_BENCH_H

#include "tests/support/dense.h"
#include "tests/support/random.h"
#include "tests/support/residuals.h"

typedef struct bench_row {
    const char *suite;
    gamnum_context *context; /* new, with the program's device and threads */
    gamnum_type type;
    int64_t size[3]; /* the shape's numbers in order, then zeros */

    /* bench_compare fills these, and the suite fills `error`. */
    double ms, peer_ms;
    const char *peer;
    double error;
    const char *why_skipped; /* set by a suite that cannot run the row */
} bench_row;

typedef struct bench_suite {
    const char *name;
    void (*run)(bench_row *row);
    int dimensions;   /* how many numbers a shape has */
    const char *rows; /* such as "f64:4096x32 f32:1x8192" */
} bench_suite;

typedef struct bench_side {
    const char *name;
    void (*run)(void *data);     /* returns when the result is usable */
    void (*prepare)(void *data); /* optional and not timed: it restores inputs */
} bench_side;

/* Times gamnum, which is sides[0], against the fastest of the others. The list ends with a side
 * that has no name. gamnum runs last, so its result is the one left to check. */
void bench_compare(bench_row *row, const bench_side *sides, void *data);

/* For a suite that keeps its own time: whether the options ask for another round, and a median. */
bool bench_goes_on(int rounds, double start);
double bench_median(double *values, int count);

/* Ends the program with the context's message unless the status is GAMNUM_OK. */
void bench_require(const bench_row *row, gamnum_status status);

/* Host memory, already touched, that lasts until the row ends. */
gamnum_view bench_batch(gamnum_type type, int64_t rows, int64_t cols, int64_t count);

/* Calls release(data) when the row ends. */
void bench_defer(void (*release)(void *data), void *data);

/* Does so now, for a row that has several parts. */
void bench_release(void);

typedef struct bench_program {
    const bench_suite *const *suites; /* ends with NULL */
    const char *device, *threads;     /* gamnum's options */
    void (*start)(void);              /* sets up the peers, and prints # lines about them */
} bench_program;

int bench_main(const bench_program *program, int argc, char **argv);

#define BENCH_DECLARE(name) extern const bench_suite bench_##name;
#define BENCH_ADDRESS(name) &bench_##name,

#endif
