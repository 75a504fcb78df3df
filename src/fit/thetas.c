#include "src/fit/thetas.h"

#include "base/family/response.h"

#include <inttypes.h>

/* A block of rows has three columns for each pair. */
enum { MOST_CUSTOM_THETAS = 100 };

gamnum_theta gn_read_theta(const gamnum_model *model, int index) {
    if (model->custom) {
        return model->thetas[index];
    }
    gn_theta usual = gn_theta_of(model->family, index);
    gamnum_theta theta =
        index < model->theta_count
            ? model->thetas[index]
            : (gamnum_theta){.value = index == 0 ? model->theta : 0, .fixed = true};
    theta.fixed = theta.fixed || !gn_family_of(model->family).estimates_thetas;
    theta.lower = theta.lower != 0 ? theta.lower : usual.lower;
    theta.upper = theta.upper != 0 ? theta.upper : usual.upper;
    return theta;
}

gn_row_model gn_row_model_of(const gamnum_model *model) {
    gn_row_model rows = {
        .family = model->family, .link = model->link, .link_power = model->link_power};
    for (int index = 0; index < gn_family_of(model->family).theta_count; index++) {
        rows.theta[index] = gn_read_theta(model, index).value;
    }
    return rows;
}

/* ---- Checks ---- */

static gamnum_status check_count(gamnum_context *context, const gamnum_model *model) {
    gn_family family = gn_family_of(model->family);
    bool any = model->theta != 0 || model->theta_count != 0 || gn_present(model->each_theta);
    if (family.theta_count == 0 && any) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "theta", 0,
                          "pirls: the %s family takes no theta", family.name);
    }
    if (model->theta_count != 0 && (model->theta != 0 || !model->thetas)) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "thetas", 0, "pirls: %s",
                          model->thetas ? "give theta or thetas, but not both" : "thetas is NULL");
    }
    if ((model->theta_count != 0 || family.theta_count > 1) &&
        model->theta_count != family.theta_count) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "thetas", 0,
                          "pirls: theta_count is %" PRId64 ", but the %s family has %d",
                          model->theta_count, family.name, family.theta_count);
    }
    return GAMNUM_OK;
}

static gamnum_status check_value(gamnum_context *context, const gamnum_model *model, int index) {
    bool replaced = index == 0 && gn_present(model->each_theta);
    if (replaced || gn_theta_is_valid(model->family, index, gn_read_theta(model, index).value)) {
        return GAMNUM_OK;
    }
    return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "theta", 0, "pirls: the %s family needs %s",
                      gamnum_family_name(model->family), gn_theta_of(model->family, index).rule);
}

static gamnum_status check_bounds(gamnum_context *context, const gamnum_model *model, int index) {
    gn_theta facts = gn_theta_of(model->family, index);
    gamnum_theta theta = gn_read_theta(model, index);
    if (!(theta.lower >= facts.above && theta.lower < theta.upper && theta.upper <= facts.most)) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "thetas", index + 1,
                          "pirls: the bounds of %s are %g and %g, but must rise within %g to %g",
                          facts.name, theta.lower, theta.upper, facts.above, facts.most);
    }
    if (theta.value != 0 && !(theta.value > theta.lower && theta.value < theta.upper)) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "thetas", index + 1,
                          "pirls: %s starts at %g, which is not between its bounds of %g and %g",
                          facts.name, theta.value, theta.lower, theta.upper);
    }
    return GAMNUM_OK;
}

static gamnum_status check_custom(gamnum_context *context, const gamnum_model *model) {
    if (model->theta_count < 0 || model->theta_count > MOST_CUSTOM_THETAS ||
        (model->theta_count > 0 && !model->thetas) || model->theta != 0) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "thetas", 0,
                          "pirls: a custom family has from 0 to %d thetas, all in `thetas`",
                          MOST_CUSTOM_THETAS);
    }
    for (int64_t index = 0; index < model->theta_count; index++) {
        if (!isfinite(model->thetas[index].value)) {
            return gn_fail_at(context, GAMNUM_NOT_FINITE, "thetas", index + 1,
                              "pirls: theta %" PRId64 " is not finite", index + 1);
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_check_thetas(gamnum_context *context, const gamnum_model *model) {
    if (model->custom) {
        return check_custom(context, model);
    }
    GN_CHECK(check_count(context, model));
    for (int index = 0; index < gn_family_of(model->family).theta_count; index++) {
        GN_CHECK(gn_read_theta(model, index).fixed ? check_value(context, model, index)
                                                   : check_bounds(context, model, index));
    }
    return GAMNUM_OK;
}

gamnum_status gn_require_thetas(gamnum_context *context, const gamnum_model *model) {
    for (int index = 0; index < gn_family_of(model->family).theta_count; index++) {
        GN_CHECK(check_value(context, model, index));
    }
    return GAMNUM_OK;
}

/* ---- Starts ---- */

typedef struct moments {
    double mean, variance;
} moments;

/* A step of the EM algorithm for a t distribution on `df` degrees of freedom, which at an infinite
 * variance takes the plain moments. The new variance is about the old mean. */
static gamnum_status refine(gamnum_design *design, const gamnum_model *model, double df,
                            moments *y) {
    double sums[3] = {0};
    for (int64_t i = 0; i < design->x.rows; i++) {
        double weight = gn_present(model->weights) ? gn_element(model->weights, i, 0) : 1;
        double residual = weight > 0 ? gn_element(model->y, i, 0) - y->mean : 0;
        weight /= df + residual * residual / y->variance;
        sums[0] += weight;
        sums[1] += weight * residual;
        sums[2] += weight * residual * residual;
    }
    GN_CHECK(gn_shards_sum(design, sums, 3));
    *y = (moments){y->mean + sums[1] / sums[0], sums[2] / sums[0]};
    return GAMNUM_OK;
}

/* For the t family, they must not follow outliers, nor close in on a value that many rows share. */
static gamnum_status find_moments(gamnum_design *design, const gamnum_model *model, moments *y) {
    *y = (moments){0, INFINITY};
    GN_CHECK(refine(design, model, 1, y));
    y->variance = INFINITY;
    GN_CHECK(refine(design, model, 1, y));
    if (model->family != GAMNUM_FAMILY_SCALED_T) {
        return GAMNUM_OK;
    }
    moments robust = *y;
    for (int round = 0; round < 100 && robust.variance > 1e-24 * robust.mean * robust.mean;
         round++) {
        double last = robust.variance;
        GN_CHECK(refine(design, model, 3, &robust));
        if (robust.variance > 0.9 * last) {
            *y = robust;
            break;
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_start_thetas(gamnum_design *design, const gamnum_model *model,
                              double theta[GN_MOST_THETAS]) {
    moments y = {NAN, NAN};
    for (int index = 0; index < gn_family_of(model->family).theta_count; index++) {
        gamnum_theta given = gn_read_theta(model, index);
        if (!given.fixed && given.value == 0) {
            GN_CHECK(isnan(y.mean) ? find_moments(design, model, &y) : GAMNUM_OK);
            theta[index] =
                gn_theta_start(model->family, index, y.mean, y.variance, given.lower, given.upper);
        }
    }
    return GAMNUM_OK;
}
