/* What gamnum_pirls_many and gamnum_reml_many share. Each takes the fast path a chunk of responses
 * at a time, and then the careful one for those of them that are left. */
#ifndef GN_FIT_MANY_CALL_H
#define GN_FIT_MANY_CALL_H

#include "src/fit/model.h"
#include "src/fit/penalty.h"

typedef struct gn_many_call {
    const char *name;
    gamnum_design *design;
    gamnum_model model;
    gn_penalties penalties;
    gamnum_fits *fits;
    int64_t p, count;

    gamnum_status first_failure;
    char message[GN_MESSAGE_SIZE], failed_operand[GN_NAME_SIZE];
    int64_t failed_row;
} gn_many_call;

/* Clears *fits, and checks the two pointers. gn_many_end is due if this succeeds. */
gamnum_status gn_many_begin(gn_many_call *call, const char *name, gamnum_design *design,
                            gamnum_fits **fits);

/* Hands over the fits if the call's status is GAMNUM_OK, and returns what the public call does. */
gamnum_status gn_many_end(gn_many_call *call, gamnum_status status, gamnum_fits **fits);

gamnum_status gn_many_read_model(gn_many_call *call, const gamnum_model *given);

/* Once the count is set: checks the weights, the offset and X, and opens the penalties. */
gamnum_status gn_many_check_operands(gn_many_call *call);

static inline bool gn_is_shared(gamnum_view view) { return !gn_present(view) || view.cols == 1; }

/* Some of a matrix's columns, as a batch of vectors. */
gamnum_view gn_columns_as_items(gamnum_view view, int64_t first, int64_t length);

/* Gives a job its responses, which are those from `first` on, with their weights and offsets. */
void gn_many_set_rows(const gn_many_call *call, gn_job *job, gamnum_view y, int64_t first);

/* The model of one response, with no y, each_sp, each_theta or progress callback. */
gamnum_model gn_many_single_model(const gn_many_call *call, int64_t response);

/* Makes the deviances that the fast path gave a response those that a fit reports. `rows` has the
 * response's thetas. */
void gn_many_subtract_excess(const gn_many_call *call, int64_t response, const gn_row_model *rows,
                             gamnum_view y, int threads);

/* Records a single fit, which may be NULL, and the message of the context that made it. What is
 * wrong with one response is its own outcome, but a fault is returned, to end the call. */
gamnum_status gn_many_record(gn_many_call *call, int64_t response, gamnum_status status,
                             const gamnum_fit *fit, const gamnum_context *maker);

gamnum_status gn_many_report_progress(const gn_many_call *call, int64_t finished);

/* Up to `longest`, but so few responses that the CPU does not keep the progress callback waiting.
 */
int64_t gn_many_cpu_chunk(const gn_many_call *call, const gn_op *op, int64_t longest);

#endif
