/* Tiny fits of each kind, with the CPU's answers and a summary of what the log said. */
#ifndef TESTS_ROUTING_FITS_TRIAL_H
#define TESTS_ROUTING_FITS_TRIAL_H

#include "tests/fit/problem.h"
#include "tests/routing/rig.h"

typedef enum fit_kind {
    PLAIN_FIT,
    QR_FIT,
    REML_FIT,
    NEWTON_STEP,
    STREAMED_FIT,
    MANY_FITS,
    MANY_REML_FITS,
    FIT_OF_TERMS,
    ARROW_FIT,
    FIT_KINDS
} fit_kind;

static inline bool is_many(fit_kind kind) { return kind == MANY_FITS || kind == MANY_REML_FITS; }

enum { MOST_ANSWERS = 64 };

typedef struct fit_answer {
    double values[MOST_ANSWERS];
    int count;
} fit_answer;

/* Counts of the events of one run. */
typedef struct fit_log {
    int on_gpu, on_cpu;
    int setbacks;           /* with the rule fault, declined or no_gpu */
    int unexplained;        /* on the CPU with no setback, or with one that omits its cause */
    int passes, x_uploads;  /* calls on X's rows, and those that sent as many bytes as X has */
    int qr_passes;          /* of those */
    int arrow_factors;      /* batches of the arrow solver's blocks */
    int resident_solves;    /* factorizations of a Hessian that was on the device already */
    int split;              /* among several devices */
    int on_gpu_after_fault; /* that began after the stand-in's fault */
    bool fault_has_struck;
} fit_log;

typedef struct fit_trial {
    fit_kind kind;
    const char *name;
    fit_problem problem;
    int64_t memory_limit;
    fit_answer expected;
    fit_log log;
} fit_trial;

/* Fits on the CPU, and then lets all of the test context's work through to the GPU. The trial must
 * last as long as the context, whose log it takes. */
void prepare_fit_trial(fit_trial *trial, fit_kind kind);

gamnum_status create_trial_design(const fit_trial *trial, gamnum_design **design);

/* Requires the CPU's answer, unless it returns GAMNUM_OUT_OF_MEMORY. */
gamnum_status run_on_design(fit_trial *trial, gamnum_design *design);

/* The same on a design of its own. */
gamnum_status run_fit_trial(fit_trial *trial);

#endif
