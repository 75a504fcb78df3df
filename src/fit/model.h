/* Checking what a caller asks to fit, and what the response says about how to go about it. */
#ifndef GN_FIT_MODEL_H
#define GN_FIT_MODEL_H

#include "base/family/convergence.h"
#include "src/design/design.h"
#include "src/fit/thetas.h"

/* Copies a caller's struct of any release into *model, checks all but its views and penalties, and
 * fills in the defaults. A custom family then stands as a gaussian one whose y is its start. */
gamnum_status gn_read_model(gamnum_context *context, const gamnum_model *given, bool many,
                            gamnum_model *model);

/* From an array in the layout of the caller's release. */
gamnum_penalty gn_read_penalty(const gamnum_model *model, int64_t index);

static inline bool gn_estimates_scale(const gamnum_model *model) {
    bool has_scale =
        model->custom ? model->custom->has_scale : gn_family_of(model->family).has_scale;
    return model->scale < 0 || (model->scale == 0 && has_scale);
}

static inline double gn_prior_weight(const gamnum_model *model, int64_t row) {
    return gn_present(model->weights) ? gn_element(model->weights, row, 0) : 1;
}

/* Where y is absent, a half is in the range of every family. */
static inline double gn_response_at(const gamnum_model *model, int64_t row) {
    return gn_present(model->y) ? gn_element(model->y, row, 0) : 0.5;
}

/* Checks y and the weights, where present, and adds their n rows to the tally of response.h. */
gamnum_status gn_tally_rows(gamnum_context *context, const char *call, const gamnum_model *model,
                            int64_t n, double *tally);

/* Checks the views, and sums up the response over all shards. */
gamnum_status gn_read_response(gamnum_design *design, const gamnum_model *model,
                               gn_response *response);

#endif
