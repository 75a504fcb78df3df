/* Times each kind of op end to end on the CPU and the GPU, and finds the crossovers. */
#include "src/calibrate/calibrate.h"

#include "base/parallel.h"
#include "gpu/backend.h"
#include "src/calibrate/calibration_file.h"
#include "src/context/context.h"
#include "src/route/devices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Shapes grow along a series until the next would overrun the series' time. */
static const double usual_budget_seconds = 40;
static const double seconds_per_backend = 0.03;
enum { MOST_RUNS = 201, MOST_ELEMENTS = 1 << 25 };

typedef struct series {
    const char *op;
    int64_t rows, cols, count;
    double order_factor, length_factor; /* to the next shape: the sides, or the items or rows */
    int shapes;
} series;

static const series all_series[] = {{"chol_solve", 40, 40, 1, 1.4, 1, 14},
                                    {"syevd", 40, 40, 1, 1.5, 1, 10},
                                    {"qr", 40, 40, 1, 2, 1, 6},
                                    {"chol_solve", 5, 5, 2000, 1, 4, 5},
                                    {"chol_solve", 11, 11, 400, 1, 4.3, 5},
                                    {"chol_solve", 24, 24, 80, 1, 4.5, 5},
                                    {"chol_solve", 52, 52, 16, 1, 4.5, 5},
                                    {"chol_solve", 112, 112, 4, 1, 4.4, 5},
                                    {"chol_solve", 240, 240, 2, 1, 5, 4},
                                    {"chol_solve", 520, 520, 2, 1, 5, 3},
                                    {"qr", 24, 24, 256, 1, 8, 3},
                                    {"qr", 96, 96, 24, 1, 8, 3},
                                    {"syevd", 24, 24, 8, 1, 8, 3},
                                    {"pirls_pass", 600, 16, 1, 1, 3, 7},
                                    {"pirls_pass", 600, 64, 1, 1, 3.5, 6},
                                    {"pirls_pass", 1200, 256, 1, 1, 4, 4}};

enum { SERIES_COUNT = sizeof all_series / sizeof *all_series };

typedef struct trial {
    gamnum_context *context;
    const char *op;
    gamnum_view a, column, square_out, column_out;
    int64_t passes;
} trial;

static double noise(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (double)(*state >> 11) * 0x1p-52 - 1;
}

/* Square items are positive definite; a fit gets a response that depends on its first column. */
static void fill(const trial *test) {
    double *a = test->a.data;
    double *column = test->column.data;
    uint64_t state = 1;
    for (int64_t index = 0; index < gn_elements(test->a); index++) {
        a[index] = noise(&state);
    }
    for (int64_t index = 0; index < gn_elements(test->column); index++) {
        int64_t n = test->a.rows;
        column[index] = 2 * noise(&state) < a[index];
        if (n == test->a.cols) {
            a[index * n + index % n] = 2 * sqrt((double)n) + 3;
        }
    }
}

static gamnum_status fit_once(trial *test) {
    gamnum_context *context = test->context;
    const gamnum_model model = {
        .size = sizeof model, .family = GAMNUM_FAMILY_BINOMIAL, .y = test->column};
    gamnum_design *design = NULL;
    gamnum_fit *fit = NULL;
    memset(context->calls, 0, sizeof context->calls);
    gamnum_status status = gamnum_design_create(context, test->a, &design);
    status = status == GAMNUM_OK ? gamnum_pirls(design, &model, &fit) : status;
    gamnum_fit_free(fit);
    gamnum_design_free(design);
    test->passes =
        context->calls[GN_OP_PIRLS_PASS][GAMNUM_CPU] + context->calls[GN_OP_PIRLS_PASS][GAMNUM_GPU];
    return status;
}

static gamnum_status run_once(trial *test) {
    const gamnum_view none = gamnum_none();
    if (strcmp(test->op, "chol_solve") == 0) {
        return gamnum_chol_solve(test->context, test->a, test->column, test->column_out, none,
                                 none);
    }
    if (strcmp(test->op, "syevd") == 0) {
        return gamnum_syevd(test->context, test->a, test->column_out, test->square_out, none);
    }
    if (strcmp(test->op, "qr") == 0) {
        return gamnum_qr(test->context, test->a, test->square_out, test->column_out, none);
    }
    return fit_once(test);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median of the runs after a first that warms up. */
static gamnum_status time_on(trial *test, gn_device_choice device, double *seconds) {
    test->context->policy.device = device;
    double runs[MOST_RUNS];
    int count = 0;
    gamnum_status status = run_once(test);
    for (double spent = 0;
         status == GAMNUM_OK && count < MOST_RUNS && spent < seconds_per_backend;) {
        double start = gn_seconds();
        status = run_once(test);
        runs[count] = gn_seconds() - start;
        spent += runs[count++];
    }
    qsort(runs, (size_t)count, sizeof *runs, ascending);
    *seconds = count > 0 ? runs[(count - 1) / 2] / (double)test->passes : 0;
    return status;
}

static gamnum_status time_shape(gamnum_context *context, series shape, double *memory,
                                gn_calibration *measured) {
    gamnum_view a = gamnum_batch(GAMNUM_F64, memory, shape.rows, shape.cols, shape.count);
    gamnum_view column =
        gamnum_batch(GAMNUM_F64, memory + gn_elements(a), shape.rows, 1, shape.count);
    double *outputs = memory + gn_elements(a) + gn_elements(column);
    trial test = {context,
                  shape.op,
                  a,
                  column,
                  gn_packed_like(a, outputs + gn_elements(column)),
                  gn_packed_like(column, outputs),
                  1};
    fill(&test);
    gn_sample *sample = &measured->samples[measured->sample_count];
    gamnum_status status = time_on(&test, GN_DEVICE_GPU, &sample->seconds.gpu_seconds);
    if (status == GAMNUM_OK) {
        status = time_on(&test, GN_DEVICE_CPU, &sample->seconds.cpu_seconds);
    }
    if (status == GAMNUM_OK && gn_sample_work(context, shape.op, shape.rows, shape.cols,
                                              shape.count * test.passes, &sample->work)) {
        gn_prepare_sample(sample, context->settings.threads);
        measured->sample_count++;
    }
    return status;
}

static gamnum_status time_series(gamnum_context *context, series shape, double deadline,
                                 double *memory, gn_calibration *measured) {
    const double growth = pow(shape.order_factor, 3) * shape.length_factor;
    const bool fit = shape.rows != shape.cols;
    for (int index = 0; index < shape.shapes; index++) {
        gamnum_status status = time_shape(context, shape, memory, measured);
        if (status != GAMNUM_OK) {
            /* What this GPU cannot take will not be sent to it, and needs no crossover. */
            return status == GAMNUM_UNSUPPORTED || status == GAMNUM_OUT_OF_MEMORY ? GAMNUM_OK
                                                                                  : status;
        }
        const gn_sample *last = &measured->samples[measured->sample_count - 1];
        double both =
            (last->seconds.cpu_seconds + last->seconds.gpu_seconds) * last->work.expected_uses;
        if (gn_seconds() + 2 * both * growth > deadline) {
            break;
        }
        shape.rows = llround((double)shape.rows * (fit ? shape.length_factor : shape.order_factor));
        shape.cols = llround((double)shape.cols * shape.order_factor);
        shape.count = llround((double)shape.count * (fit ? 1 : shape.length_factor));
    }
    return GAMNUM_OK;
}

static bool gpu_wins(const gn_calibration *measured, const gn_work *work, int threads) {
    gn_estimate estimate = gn_estimate_cost(work, &(gn_machine){.threads = threads}, measured);
    return estimate.gpu_seconds < estimate.cpu_seconds;
}

/* The size from which the GPU keeps winning, to within a few percent. */
static double crossover(gamnum_context *context, const char *op, const gn_calibration *measured) {
    int64_t n = 1 << 16;
    gn_work work;
    while (n > 1 && gn_sample_work(context, op, n, n, 1, &work) &&
           gpu_wins(measured, &work, context->settings.threads)) {
        n -= 1 + n / 32;
    }
    return (double)n + 1;
}

/* Batches and fits have no single crossover. This gate admits all that might win on the GPU, and
 * the cost model decides among them. */
static double least_flops(const gn_calibration *measured) {
    double least = 1e12;
    for (int index = 0; index < measured->sample_count; index++) {
        const gn_sample *sample = &measured->samples[index];
        if (sample->seconds.gpu_seconds < sample->seconds.cpu_seconds) {
            least = fmin(least, floor(sample->work.flops / 8));
        }
    }
    return least;
}

static gamnum_status measure(gamnum_context *context, double budget_seconds,
                             gn_calibration *measured) {
    double start = gn_seconds();
    gamnum_status status = gamnum_warm_up(context);
    /* This process may have paid some or all of it already. */
    measured->startup_seconds = fmax(gn_seconds() - start, GN_USUAL_STARTUP_SECONDS);
    double *memory =
        status == GAMNUM_OK ? gn_allocate(2 * (int64_t)MOST_ELEMENTS, sizeof(double)) : NULL;
    if (status == GAMNUM_OK && !memory) {
        status = gn_fail(context, GAMNUM_OUT_OF_MEMORY, "out of memory");
    }
    for (int index = 0; index < SERIES_COUNT && status == GAMNUM_OK; index++) {
        /* A series may take a third of the time left, since most need far less. */
        double now = gn_seconds();
        status = time_series(context, all_series[index], now + (start + budget_seconds - now) / 3,
                             memory, measured);
    }
    free(memory);
    if (status == GAMNUM_OK) {
        measured->gate[GN_GATE_CHOL] = crossover(context, "chol_solve", measured);
        measured->gate[GN_GATE_SYEVD] = crossover(context, "syevd", measured);
        measured->gate[GN_GATE_FLOPS] = least_flops(measured);
    }
    return status;
}

gamnum_status gn_calibrate_within(gamnum_context *context, double budget_seconds) {
    /* A context of its own keeps the trials out of the caller's log and counters. */
    gamnum_context *bench = calloc(1, sizeof *bench);
    if (!bench) {
        return gn_fail(context, GAMNUM_OUT_OF_MEMORY, "calibrate: out of memory");
    }
    bench->settings.threads = context->settings.threads;
    bench->settings.gpu_memory_limit = context->settings.gpu_memory_limit;
    bench->allowed_gpus = context->allowed_gpus;
    gn_saved_calibration *saved = &bench->calibration;
    gamnum_status status = measure(bench, budget_seconds, &saved->measured);
    if (status == GAMNUM_OK) {
        saved->found = true;
        saved->threads = context->settings.threads;
        for (int which = 0; which < GN_IDENTITIES; which++) {
            gn_identify((gn_identity)which, saved->identity[which]);
        }
        context->calibration = *saved;
        gn_calibration_review(context);
        status = gn_calibration_write(context, saved);
    } else {
        gn_fail(context, status, "calibrate: %s", bench->message);
    }
    gamnum_context_free(bench);
    return status;
}

gamnum_status gamnum_calibrate(gamnum_context *context) {
    return context ? gn_calibrate_within(context, usual_budget_seconds) : GAMNUM_INVALID_ARGUMENT;
}
