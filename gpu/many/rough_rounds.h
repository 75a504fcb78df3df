/* The first rounds of many fits may form their Hessians in TF32, at a fifth of the cost. Scores and
 * deviances stay exact, and such a round decides nothing: a response that would end, or whose
 * Hessian cannot bear the rounding, waits for the first exact round. */
#ifndef GN_GPU_MANY_ROUGH_ROUNDS_H
#define GN_GPU_MANY_ROUGH_ROUNDS_H

#include "base/family/fast_fit.h"

typedef enum gn_activity { GN_ENDED, GN_RUNNING, GN_WAITING } gn_activity;

GN_FORMULA bool gn_takes_part(gn_activity activity, bool rough) {
    return activity == GN_RUNNING || (activity == GN_WAITING && !rough);
}

/* From H(j, j) and the reciprocal of its factor's L(j, j). TF32 has 11 bits, of which cancellation
 * may take 8, and a float's range. */
GN_FORMULA bool gn_bears_rounding(double diagonal, double reciprocal_root) {
    return diagonal > 1e-25 && diagonal * reciprocal_root * reciprocal_root < 256;
}

/* Follows a round's last verdict. Where the round reached a rough Hessian, this takes back any end
 * that the Hessian called for. */
GN_FORMULA gn_activity gn_activity_after(gn_fast_fit *state, gn_verdict verdict, bool rough_hessian,
                                         bool factored) {
    if (rough_hessian && (!factored || verdict == GN_CONCLUDE)) {
        state->length = 0;
        return GN_WAITING;
    }
    if (rough_hessian && verdict == GN_RETRY && state->last) {
        state->last = false;
        state->rows.weights = state->response.start.weights;
        return GN_WAITING;
    }
    return verdict == GN_RETRY ? GN_RUNNING : GN_ENDED;
}

#endif
