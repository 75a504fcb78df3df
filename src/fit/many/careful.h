/* The careful path of gamnum_reml_many, which is gamnum_reml itself. Small fits run side by side,
 * each on one thread of the CPU. */
#ifndef GN_FIT_MANY_CAREFUL_H
#define GN_FIT_MANY_CAREFUL_H

#include "src/fit/many/call.h"

typedef struct gn_careful {
    gn_many_call *call;
    const char *obstacle; /* why every response is here, or NULL */
    int threads;
    struct gn_careful_slot *slots;
    int64_t slot_count;
    double *rows; /* for each thread, a response and its weights */
    void *memory;

    int64_t total; /* of the responses so far */
    double seconds;
} gn_careful;

/* Fits each of a chunk's responses that is marked `careful`. y holds those from `first` on. */
gamnum_status gn_careful_run(gn_careful *careful, gamnum_view y, int64_t first);

/* Logs how many responses there were, if any. */
void gn_careful_close(gn_careful *careful);

#endif
