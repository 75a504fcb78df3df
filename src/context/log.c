#include "src/context/log.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Room for a reason in which every byte needs an escape. */
enum { LINE_SIZE = 24 * GN_MESSAGE_SIZE };

/* A host with a console of its own defines this instead. */
#ifndef GN_HOST_PRINTS
void gn_print_line(const char *line) { (void)fprintf(stderr, "%s\n", line); }
#endif

void gamnum_set_log(gamnum_context *context, gamnum_log_fn callback, void *user_data) {
    if (context) {
        context->log_callback = callback;
        context->log_data = user_data;
    }
}

/* Messages carry paths and the driver's words, which must not break the line or the quoting. */
static void add_text(char *line, const char *prefix, const char *text) {
    gn_append(line, LINE_SIZE, "%s\"", prefix);
    for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
        if (*next < ' ') {
            gn_append(line, LINE_SIZE, "\\u%04x", *next);
        } else {
            gn_append(line, LINE_SIZE, "%s%c", *next == '"' || *next == '\\' ? "\\" : "", *next);
        }
    }
    gn_append(line, LINE_SIZE, "\"");
}

static const char *type_name(const gamnum_event *event) {
    return event->type == GAMNUM_F32 ? "f32" : "f64";
}

static const char *backend_name(const gamnum_event *event) {
    return event->backend == GAMNUM_GPU ? "gpu" : "cpu";
}

static void format_json(const gamnum_event *event, char *line) {
    gn_format(line, LINE_SIZE,
              "{\"op\":\"%s\",\"type\":\"%s\",\"rows\":%" PRId64 ",\"cols\":%" PRId64
              ",\"count\":%" PRId64 ",\"nrhs\":%" PRId64 ",\"backend\":\"%s\",\"fell_back\":%s,"
              "\"kernel\":\"%s\",\"devices\":[%s],\"rule\":\"%s\"",
              event->op, type_name(event), event->rows, event->cols, event->count, event->nrhs,
              backend_name(event), event->fell_back ? "true" : "false", event->kernel,
              event->devices, event->rule);
    add_text(line, ",\"reason\":", event->reason);
    add_text(line, ",\"note\":", event->note);
    /* JSON has no infinity, which is how a user shuts a gate. */
    gn_append(line, LINE_SIZE,
              ",\"gate\":\"%s\",\"gate_value\":%.15g,\"precision\":\"%s\",\"flops\":%.15g,"
              "\"bytes_to_device\":%" PRId64 ",\"bytes_from_device\":%" PRId64
              ",\"seconds\":%.6g,\"status\":\"%s\"}",
              event->gate, fmin(event->gate_value, 1e308), event->precision, event->flops,
              event->bytes_to_device, event->bytes_from_device, event->seconds,
              gamnum_status_name(event->status));
}

static void format_text(const gamnum_event *event, char *line) {
    gn_format(line, LINE_SIZE,
              "gamnum: %s %s %" PRId64 "x%" PRId64 " count=%" PRId64 " nrhs=%" PRId64
              " backend=%s%s%s kernel=%s precision=%s status=%s flops=%.3g bytes_to_device=%" PRId64
              " bytes_from_device=%" PRId64 " seconds=%.3g rule=%s",
              event->op, type_name(event), event->rows, event->cols, event->count, event->nrhs,
              backend_name(event), *event->devices ? " devices=" : "", event->devices,
              event->kernel, event->precision, gamnum_status_name(event->status), event->flops,
              event->bytes_to_device, event->bytes_from_device, event->seconds, event->rule);
    add_text(line, " reason=", event->reason);
    if (*event->note) {
        add_text(line, " note=", event->note);
    }
}

bool gn_log_is_on(const gamnum_context *context) {
    return context->log_format != GN_LOG_OFF || context->log_callback;
}

void gn_log_event(const gamnum_context *context, const gamnum_event *event) {
    if (context->log_format != GN_LOG_OFF) {
        char line[LINE_SIZE];
        (context->log_format == GN_LOG_JSON ? format_json : format_text)(event, line);
        gn_print_line(line);
    }
    if (context->log_callback) {
        context->log_callback(event, context->log_data);
    }
}
