// base/many/rows.h, in which the usual model of counts is inline and all others are real calls, as
// in called_formulas.cuh. This file too must come first.
#pragma once

#include "gpu/many/called_formulas.cuh"

__device__ inline bool is_usual(const gn_row_model *model) {
    return model->family == GAMNUM_FAMILY_NEGBIN && model->link == GAMNUM_LINK_LOG;
}

// The same model, but now the compiler knows that too.
__device__ inline gn_row_model as_usual(gn_row_model model) {
    model.family = GAMNUM_FAMILY_NEGBIN;
    model.link = GAMNUM_LINK_LOG;
    return model;
}

template <auto formula, typename... Arguments>
__device__ __forceinline__ auto inline_if_usual(const gn_row_model *model, Arguments... arguments) {
    const gn_row_model usual = as_usual(*model);
    return is_usual(model) ? formula(&usual, arguments...)
                           : called_with<formula>(*model, arguments...);
}

#ifdef __CUDA_ARCH__
#define gn_family_unit inline_if_usual<gn_family_unit>
#define gn_theta_derivatives_at inline_if_usual<gn_theta_derivatives_at>
#endif

#include "base/many/rows.h"
