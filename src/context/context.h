/* The context's insides, for the router, the log and the fits. */
#ifndef GN_CONTEXT_CONTEXT_H
#define GN_CONTEXT_CONTEXT_H

#include "src/context/saved_calibration.h"

typedef enum gn_log_format { GN_LOG_OFF, GN_LOG_TEXT, GN_LOG_JSON } gn_log_format;

typedef enum gn_solver_choice { GN_SOLVER_AUTO, GN_SOLVER_DENSE, GN_SOLVER_ARROW } gn_solver_choice;

enum { GN_OPTION_SIZE = 64, GN_NAME_SIZE = 48 };

/* An event with room for its strings. */
typedef struct gn_event {
    gamnum_event fields;
    char devices[64];
    char reason[3 * GN_MESSAGE_SIZE];
} gn_event;

struct gamnum_context {
    gn_policy policy;
    gn_settings settings;
    gn_saved_calibration calibration;
    unsigned allowed_gpus; /* a bit for each */
    unsigned options_set;  /* by the user: a bit for each, in the order of gamnum_option_at */
    gn_solver_choice solver;
    gn_log_format log_format;
    gamnum_log_fn log_callback;
    void *log_data;
    int64_t calls[GN_OP_COUNT][2];
    char message[2 * GN_MESSAGE_SIZE];
    gamnum_error error;
    char error_operand[GN_NAME_SIZE];

    /* What getters lend until the next call. */
    char option_text[GN_OPTION_SIZE];
    gn_event explained;
    char *report;
};

/* Sets the context's message and returns `status`. */
gamnum_status gn_fail(gamnum_context *context, gamnum_status status, const char *format, ...)
    GN_PRINTF(3, 4);

/* The same where one operand is at fault. `row` counts from 1, and is 0 for the whole operand. */
gamnum_status gn_fail_at(gamnum_context *context, gamnum_status status, const char *operand,
                         int64_t row, const char *format, ...) GN_PRINTF(5, 6);

void gn_clear_error(gamnum_context *context);

/* Puts the saved calibration in force, or sets it aside. */
void gn_calibration_review(gamnum_context *context);

#endif
