// The families, with the formulas of links and gamma functions as real calls. Inlined for every
// family, those would be most of a module, and of the time to compile it. Each macro redirects the
// headers that follow it, so this file must come first.
#pragma once

#include "base/family/power_link.h"
#include "base/family/stirling.h"
#include "base/family/tails.h"

template <auto formula, typename... Arguments>
__device__ __noinline__ auto called(Arguments... arguments) {
    return formula(arguments...);
}

// A pointer to the caller's model would force that out of its registers.
template <auto formula, typename... Arguments>
__device__ __noinline__ auto called_with(gn_row_model model, Arguments... arguments) {
    return formula(&model, arguments...);
}

__device__ __forceinline__ gn_mean inline_if_log(const gn_row_model *model, double eta) {
    return model->link == GAMNUM_LINK_LOG ? gn_mean_at(model, eta)
                                          : called_with<gn_mean_at>(*model, eta);
}

__device__ __forceinline__ gn_tails inline_if_logit(gamnum_link link, double eta) {
    return link == GAMNUM_LINK_LOGIT ? gn_logit_tails(eta) : called<gn_binomial_tails>(link, eta);
}

#ifdef __CUDA_ARCH__
#define gn_mean_at inline_if_log
#define gn_binomial_tails inline_if_logit
#define gn_density_derivatives_at called<gn_density_derivatives_at>
#define gn_stirling_remainder called<gn_stirling_remainder>
#define gn_stirling called<gn_stirling>
#define gn_remainder_change called<gn_remainder_change>
#define gn_poisson_peak called<gn_poisson_peak>
#endif

#include "base/family/family.h"
