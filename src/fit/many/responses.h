/* A caller's matrix of responses in any of its forms, read as columns of doubles. */
#ifndef GN_FIT_MANY_RESPONSES_H
#define GN_FIT_MANY_RESPONSES_H

#include "src/design/design.h"

typedef struct gn_responses {
    int64_t n, count;
    gamnum_responses matrix;
    int64_t row_stride, response_stride; /* if it is dense */
} gn_responses;

/* Checks `given`, or the model's y if that is NULL, against a design of n rows. */
gamnum_status gn_responses_open(gn_responses *responses, gamnum_context *context,
                                const gamnum_responses *given, gamnum_view y, int64_t n);

/* Whether the responses already are columns of doubles, and need no buffer. */
bool gn_responses_are_ready(const gn_responses *responses);

/* `length` responses from `first` on, with NaN for a missing value. Unless they are ready, they are
 * written to the buffer. */
gamnum_view gn_responses_read(const gn_responses *responses, int64_t first, int64_t length,
                              double *buffer, int threads);

#endif
