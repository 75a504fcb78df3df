/* The latest routes, kept in C so that recording one never calls R. */
#include "glue.h"

#include <stdlib.h>
#include <string.h>

enum { KEPT = 1000 };

/* The columns: TEXT(name, value), NUMBER(name, value) or FLAG(name, value) of `event`. */
#define COLUMNS(TEXT, NUMBER, FLAG)                                                                \
    TEXT(op, event->op)                                                                            \
    NUMBER(rows, event->rows)                                                                      \
    NUMBER(cols, event->cols)                                                                      \
    NUMBER(count, event->count)                                                                    \
    NUMBER(nrhs, event->nrhs)                                                                      \
    TEXT(backend, event->backend == GAMNUM_GPU ? "gpu" : "cpu")                                    \
    TEXT(rule, event->rule)                                                                        \
    TEXT(reason, event->reason)                                                                    \
    TEXT(gate, event->gate)                                                                        \
    NUMBER(gate_value, event->gate_value)                                                          \
    NUMBER(flops, event->flops)                                                                    \
    TEXT(devices, event->devices)                                                                  \
    NUMBER(bytes_to_device, event->bytes_to_device)                                                \
    NUMBER(bytes_from_device, event->bytes_from_device)                                            \
    TEXT(kernel, event->kernel)                                                                    \
    TEXT(precision, event->precision)                                                              \
    FLAG(fell_back, event->fell_back)                                                              \
    TEXT(note, event->note)                                                                        \
    NUMBER(seconds, event->seconds)                                                                \
    TEXT(status, gamnum_status_name(event->status))

/* Event number i, from 0, is at i % KEPT. Its strings lie behind it in the same allocation. */
static gamnum_event *kept[KEPT];
static int64_t oldest, recorded, recorded_at_gpu;

static gamnum_event *copy_of(const gamnum_event *event) {
    gamnum_event fields = *event;
    const char **texts[] = {&fields.op,     &fields.kernel, &fields.devices,   &fields.rule,
                            &fields.reason, &fields.gate,   &fields.precision, &fields.note};
    enum { TEXTS = sizeof texts / sizeof *texts };
    size_t bytes = sizeof fields;
    for (int i = 0; i < TEXTS; i++) {
        bytes += strlen(*texts[i]) + 1;
    }
    gamnum_event *copy = malloc(bytes);
    if (copy) {
        char *next = (char *)(copy + 1);
        for (int i = 0; i < TEXTS; i++) {
            size_t size = strlen(*texts[i]) + 1;
            *texts[i] = memcpy(next, *texts[i], size);
            next += size;
        }
        *copy = fields;
    }
    return copy;
}

void gnr_record_route(const gamnum_event *event, void *unused) {
    (void)unused;
    gamnum_event *copy = copy_of(event);
    if (copy) {
        free(kept[recorded % KEPT]);
        kept[recorded++ % KEPT] = copy;
        oldest += recorded - oldest > KEPT;
        recorded_at_gpu = event->backend == GAMNUM_GPU ? recorded : recorded_at_gpu;
    }
}

/* How many events there have been, and how many up to the last one on a GPU. */
SEXP gnr_route_counts(void) {
    return gnr_doubles((double[]){(double)recorded, (double)recorded_at_gpu}, 2);
}

static SEXP empty_columns(int64_t rows) {
#define ONE(name, value) +1 // NOLINT(bugprone-macro-parentheses)
#define TEXT(name, value) gnr_put(table, #name, Rf_allocVector(STRSXP, rows));
#define NUMBER(name, value) gnr_put(table, #name, Rf_allocVector(REALSXP, rows));
#define FLAG(name, value) gnr_put(table, #name, Rf_allocVector(LGLSXP, rows));
    SEXP table = PROTECT(gnr_list(0 COLUMNS(ONE, ONE, ONE)));
    COLUMNS(TEXT, NUMBER, FLAG)
    UNPROTECT(1);
    return table;
}

static void fill_row(SEXP table, int64_t row, const gamnum_event *event) {
#define SET_TEXT(name, value) SET_STRING_ELT(VECTOR_ELT(table, column++), row, Rf_mkChar(value));
#define SET_NUMBER(name, value) REAL(VECTOR_ELT(table, column++))[row] = (double)(value);
#define SET_FLAG(name, value) LOGICAL(VECTOR_ELT(table, column++))[row] = (value) != 0;
    int column = 0;
    COLUMNS(SET_TEXT, SET_NUMBER, SET_FLAG)
}

SEXP gnr_route_log(SEXP clear) {
    SEXP table = PROTECT(empty_columns(recorded - oldest));
    for (int64_t index = oldest; index < recorded; index++) {
        fill_row(table, index - oldest, kept[index % KEPT]);
    }
    SEXP log = PROTECT(gnr_list(2));
    gnr_put(log, "earlier", Rf_ScalarReal((double)oldest));
    gnr_put(log, "columns", table);
    oldest = Rf_asLogical(clear) ? recorded : oldest;
    UNPROTECT(2);
    return log;
}

SEXP gnr_explain_route(SEXP op, SEXP shape, SEXP nrhs) {
    gamnum_context *context = gnr_session();
    const double *size = REAL_RO(shape);
    gamnum_view matrix =
        gamnum_batch(GAMNUM_F64, NULL, (int64_t)size[0], (int64_t)size[1], (int64_t)size[2]);
    const gamnum_event *route = NULL;
    gnr_check(context, gamnum_explain_route(context, CHAR(Rf_asChar(op)), matrix,
                                            (int64_t)Rf_asReal(nrhs), &route));
    SEXP table = PROTECT(empty_columns(1));
    fill_row(table, 0, route);
    UNPROTECT(1);
    return table;
}
