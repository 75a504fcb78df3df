#ifndef GN_CONTEXT_LOG_H
#define GN_CONTEXT_LOG_H

#include "src/context/context.h"

/* Whether anyone would see an event. Short calls are spared the formatting when nobody would. */
bool gn_log_is_on(const gamnum_context *context);

/* The library's only output. */
void gn_print_line(const char *line);

/* Prints the event if the log option asks, and passes it to the callback. */
void gn_log_event(const gamnum_context *context, const gamnum_event *event);

#endif
