/* Prepares a model once for all responses of the op reml_many (base/many/batch.h). */
#ifndef GN_FIT_MANY_BATCH_H
#define GN_FIT_MANY_BATCH_H

#include "base/many/batch.h"
#include "src/fit/penalty.h"

typedef struct gn_batch {
    /* NULL, or why the op cannot take this model. Then nothing else is set. */
    const char *obstacle;

    gn_batch_model model; /* its n is the rank */
    gamnum_view x, numbers;
    gn_cache x_cache;
    void *memory;
} gn_batch;

/* From a checked model and its penalties. It reads no y, and the weights only if they are one
 * column. A zeroed batch may be closed, and one that failed to open must be. */
gamnum_status gn_batch_open(gn_batch *batch, gamnum_design *design, const gamnum_model *model,
                            const gn_penalties *penalties);
void gn_batch_close(gn_batch *batch);

/* A job that lacks the responses, their weights and offsets, and the outputs. */
gn_job gn_batch_job(gn_batch *batch);

#endif
