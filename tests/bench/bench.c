#include "tests/bench/bench.h"

#include "base/parallel.h"
#include "base/text.h"

#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SIDES = 8, MOST_ROUNDS = 201, MOST_DEFERRED = 64, WORD_SIZE = 128 };

static const char usage[] =
    "usage: %s [--seconds=S] [--rounds=N] SUITE[:TYPE:SHAPE]...\n"
    "TYPE:SHAPE is any row, such as f64:4096x33, or a pattern for the suite's own, such as "
    "'f32:*'.\n"
    "A row is timed for about S seconds (0.3), and for at least N rounds (3). The suites:\n";

static double seconds_per_row = 0.3;
static double least_rounds = 3;

static struct {
    void (*release)(void *data);
    void *data;
} deferred[MOST_DEFERRED];
static int deferred_count;

void bench_release(void) {
    while (deferred_count > 0) {
        deferred_count--;
        deferred[deferred_count].release(deferred[deferred_count].data);
    }
}

void bench_defer(void (*release)(void *data), void *data) {
    if (deferred_count == MOST_DEFERRED) {
        abort();
    }
    deferred[deferred_count].release = release;
    deferred[deferred_count++].data = data;
}

void bench_require(const bench_row *row, gamnum_status status) {
    if (status != GAMNUM_OK) {
        (void)fprintf(stderr, "%s: %s: %s\n", row->suite, gamnum_status_name(status),
                      row->context ? gamnum_message(row->context) : "");
        exit(EXIT_FAILURE);
    }
}

gamnum_view bench_batch(gamnum_type type, int64_t rows, int64_t cols, int64_t count) {
    gamnum_view view = zero_batch(type, rows, cols, count);
    explicit_bzero(view.data, (size_t)gn_bytes(view));
    bench_defer(free, view.data);
    return view;
}

static double time_once(const bench_side *side, void *data) {
    if (side->prepare) {
        side->prepare(data);
    }
    double start = gn_seconds();
    side->run(data);
    return 1e3 * (gn_seconds() - start);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double bench_median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

bool bench_goes_on(int rounds, double start) {
    return rounds < least_rounds || gn_seconds() < start + seconds_per_row;
}

void bench_compare(bench_row *row, const bench_side *sides, void *data) {
    double ms[MOST_SIDES][MOST_ROUNDS];
    int timed[MOST_SIDES] = {0};
    int count = 0;
    while (count < MOST_SIDES && sides[count].name) {
        time_once(&sides[count++], data);
    }
    double start = gn_seconds();
    double best_peer = INFINITY;
    for (int round = 0; round < MOST_ROUNDS && bench_goes_on(round, start); round++) {
        for (int side = count - 1; side >= 0; side--) {
            /* A peer that is always far behind another cannot be the one reported. */
            if (side == 0 || round < 2 || fmin(ms[side][0], ms[side][1]) < 2 * best_peer) {
                ms[side][timed[side]++] = time_once(&sides[side], data);
            }
            if (side > 0 && round < 2) {
                best_peer = fmin(best_peer, ms[side][round]);
            }
        }
    }
    row->ms = bench_median(ms[0], timed[0]);
    row->peer_ms = INFINITY;
    for (int side = 1; side < count; side++) {
        double peer_ms = bench_median(ms[side], timed[side]);
        if (peer_ms < row->peer_ms) {
            row->peer_ms = peer_ms;
            row->peer = sides[side].name;
        }
    }
}

/* Reads "f64:4096x32". A suite with no dimensions has words for shapes. */
static bool parse_row(const bench_suite *suite, const char *text, bench_row *row) {
    if (strncmp(text, "f64:", 4) != 0 && strncmp(text, "f32:", 4) != 0) {
        return false;
    }
    row->type = text[1] == '6' ? GAMNUM_F64 : GAMNUM_F32;
    const char *next = text + 4;
    for (int axis = 0; axis < suite->dimensions; axis++) {
        char *end = NULL;
        row->size[axis] = strtoll(next, &end, 10);
        if (row->size[axis] < 1 || *end != (axis + 1 < suite->dimensions ? 'x' : '\0')) {
            return false;
        }
        next = end + 1;
    }
    return true;
}

static bool run_row(const bench_program *program, const bench_suite *suite, const char *text) {
    bench_row row = {.suite = suite->name, .peer = "none", .error = INFINITY};
    if (!parse_row(suite, text, &row)) {
        return false;
    }
    bench_require(&row, gamnum_context_create(&row.context));
    bench_require(&row, gamnum_set_option(row.context, "device", program->device));
    bench_require(&row, gamnum_set_option(row.context, "threads", program->threads));
    suite->run(&row);
    if (row.why_skipped) {
        printf("# %s is skipped: %s\n", suite->name, row.why_skipped);
    } else {
        printf("%s\t%.3s\t%s\t%.5g\t%s\t%.5g\t%.3g\n", suite->name, text, text + 4, row.ms,
               row.peer, row.peer_ms, row.error);
    }
    (void)fflush(stdout);
    bench_release();
    gamnum_context_free(row.context);
    return true;
}

static bool run_rows(const bench_program *program, const bench_suite *suite, const char *pattern) {
    bool any = false;
    char word[WORD_SIZE];
    int used = 0;
    for (const char *next = suite->rows; sscanf(next, "%127s%n", word, &used) == 1; next += used) {
        any |= fnmatch(pattern, word, 0) == 0 && run_row(program, suite, word);
    }
    return any || run_row(program, suite, pattern);
}

static const bench_suite *suite_named(const bench_program *program, const char *argument) {
    size_t length = strcspn(argument, ":");
    for (const bench_suite *const *suite = program->suites; *suite; suite++) {
        if (strlen((*suite)->name) == length && strncmp((*suite)->name, argument, length) == 0) {
            return *suite;
        }
    }
    return NULL;
}

static void print_header(const bench_program *program) {
    char line[256];
    FILE *info = fopen("/proc/cpuinfo", "r");
    while (info && fgets(line, sizeof line, info)) {
        if (strncmp(line, "model name", 10) == 0) {
            printf("# processor%s", strchr(line, ':'));
            break;
        }
    }
    if (info) {
        (void)fclose(info);
    }
    program->start();
    gn_blas_report blas = gn_blas_describe();
    printf("# gamnum %s, threads %s of %d; %s, core %s, threads %d\n", gamnum_version(),
           program->threads, gn_processor_count(), blas.config, blas.core, blas.threads);
    if (blas.better_core) {
        printf("# OpenBLAS misread the processor: set OPENBLAS_CORETYPE=%s\n", blas.better_core);
    }
    printf("suite\ttype\tshape\tms\tpeer\tpeer_ms\terror\n");
}

static bool read_option(const char *argument, const char *prefix, double *value) {
    return strncmp(argument, prefix, strlen(prefix)) == 0 &&
           gn_parse_number(argument + strlen(prefix), value);
}

int bench_main(const bench_program *program, int argc, char **argv) {
    int first = 1;
    while (first < argc && (read_option(argv[first], "--seconds=", &seconds_per_row) ||
                            read_option(argv[first], "--rounds=", &least_rounds))) {
        first++;
    }
    bool understood = first < argc && least_rounds >= 1;
    for (int index = first; index < argc; index++) {
        understood &= suite_named(program, argv[index]) != NULL;
    }
    if (!understood) {
        (void)fprintf(stderr, usage, argv[0]);
        for (const bench_suite *const *suite = program->suites; *suite; suite++) {
            (void)fprintf(stderr, "  %s\n", (*suite)->name);
        }
        return EXIT_FAILURE;
    }
    print_header(program);
    for (int index = first; index < argc; index++) {
        const char *colon = strchr(argv[index], ':');
        if (!run_rows(program, suite_named(program, argv[index]), colon ? colon + 1 : "*")) {
            (void)fprintf(stderr, "%s names no row\n", argv[index]);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
