#include "src/fit/model.h"

#include <inttypes.h>
#include <string.h>

const char *gamnum_family_name(gamnum_family family) { return gn_family_of(family).name; }

const char *gamnum_link_name(gamnum_link link) {
    static const char *const names[] = {"default", "identity",       "log",    "inverse",
                                        "sqrt",    "logit",          "probit", "cloglog",
                                        "cauchit", "inverse_square", "power"};
    return (size_t)link < sizeof names / sizeof *names ? names[link] : NULL;
}

static gamnum_status refuse(gamnum_context *context, const char *operand, const char *defect) {
    return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, operand, 0, "pirls: %s", defect);
}

static gamnum_status check_link(gamnum_context *context, const gamnum_model *model) {
    if (!gamnum_link_name(model->link)) {
        return refuse(context, "link", "link is not a gamnum_link");
    }
    bool has_power = model->link_power != 0 && isfinite(model->link_power);
    if (model->link == GAMNUM_LINK_POWER ? !has_power : model->link_power != 0) {
        return refuse(context, "link_power",
                      "the power link, and no other, needs a finite link_power that is not 0");
    }
    unsigned links = gn_family_of(model->family).links;
    if (links >> model->link & 1) {
        return GAMNUM_OK;
    }
    char allowed[128] = "";
    for (gamnum_link link = GAMNUM_LINK_IDENTITY; gamnum_link_name(link); link++) {
        if (links >> link & 1) {
            gn_append(allowed, sizeof allowed, "%s%s", *allowed ? ", " : "",
                      gamnum_link_name(link));
        }
    }
    return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "link", 0,
                      "pirls: the %s family does not take the %s link, only %s",
                      gamnum_family_name(model->family), gamnum_link_name(model->link), allowed);
}

/* That of the first release, whose penalties ended with `fixed`. */
static const size_t first_size = offsetof(gamnum_model, each_theta) + sizeof(gamnum_view);

gamnum_penalty gn_read_penalty(const gamnum_model *model, int64_t index) {
    gamnum_penalty penalty = {0};
    size_t size = model->size > first_size ? sizeof penalty : offsetof(gamnum_penalty, repeats);
    memcpy(&penalty, (const char *)model->penalties + (size_t)index * size, size);
    return penalty;
}

static gamnum_status copy_model(gamnum_context *context, const gamnum_model *given,
                                gamnum_model *model) {
    if (!given || given->size < first_size || given->size > 16 * sizeof *model) {
        return refuse(context, "model",
                      given ? "model->size must be sizeof(gamnum_model)" : "model is NULL");
    }
    for (size_t byte = sizeof *model; byte < given->size; byte++) {
        if (((const char *)given)[byte]) {
            return refuse(context, "model", "the model sets a field from a later release");
        }
    }
    *model = (gamnum_model){0};
    memcpy(model, given, given->size < sizeof *model ? given->size : sizeof *model);
    return GAMNUM_OK;
}

static gamnum_status read_custom(gamnum_context *context, bool many, gamnum_model *model) {
    if (many || !model->custom->rows) {
        return refuse(context, "custom",
                      many ? "a custom family has one response"
                           : "the custom family has no `rows`");
    }
    model->family = GAMNUM_FAMILY_GAUSSIAN;
    model->link = GAMNUM_LINK_IDENTITY;
    model->link_power = 0;
    model->y = model->custom->start_eta;
    return GAMNUM_OK;
}

/* A Poisson or binomial family with a scale to estimate is its quasi-likelihood. */
static gamnum_status read_criterion(gamnum_context *context, gamnum_model *model) {
    if ((unsigned)model->criterion > GAMNUM_CRITERION_GCV) {
        return refuse(context, "criterion", "criterion is not a gamnum_criterion");
    }
    if (!(model->gamma >= 0 && isfinite(model->gamma))) {
        return refuse(context, "gamma", "gamma must be positive and finite");
    }
    if (!isfinite(model->scale) || (model->scale > 0 && !isnormal(model->scale))) {
        return refuse(context, "scale", "scale must be finite, and so must its reciprocal");
    }
    model->gamma = model->gamma > 0 ? model->gamma : 1;
    if (model->scale >= 0 || model->custom) {
        return GAMNUM_OK;
    }
    model->scale = 0;
    model->family = model->family == GAMNUM_FAMILY_POISSON    ? GAMNUM_FAMILY_QUASIPOISSON
                    : model->family == GAMNUM_FAMILY_BINOMIAL ? GAMNUM_FAMILY_QUASIBINOMIAL
                                                              : model->family;
    return gn_estimates_scale(model) ? GAMNUM_OK
                                     : gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "scale", 0,
                                                  "pirls: the %s family has no scale to estimate",
                                                  gamnum_family_name(model->family));
}

gamnum_status gn_read_model(gamnum_context *context, const gamnum_model *given, bool many,
                            gamnum_model *model) {
    GN_CHECK(copy_model(context, given, model));
    GN_CHECK(model->custom ? read_custom(context, many, model) : GAMNUM_OK);
    if (!gamnum_family_name(model->family)) {
        return refuse(context, "family", "family is not a gamnum_family");
    }
    GN_CHECK(read_criterion(context, model));
    model->link = model->link ? model->link : gn_family_of(model->family).default_link;
    GN_CHECK(check_link(context, model));
    if (!many && (gn_present(model->each_theta) || gn_present(model->each_sp))) {
        return refuse(context, gn_present(model->each_sp) ? "each_sp" : "each_theta",
                      "each_sp and each_theta are for gamnum_pirls_many");
    }
    GN_CHECK(gn_check_thetas(context, model));
    if (!(model->tolerance >= 0 && model->tolerance < 1)) {
        return refuse(context, "tolerance", "tolerance must be between 0 and 1");
    }
    if (model->max_iterations < 0) {
        return refuse(context, "max_iterations", "max_iterations is negative");
    }
    model->tolerance = model->tolerance > 0 ? model->tolerance : 1e-10;
    model->max_iterations = model->max_iterations ? model->max_iterations : 200;
    return GAMNUM_OK;
}

static gamnum_status check_optional(gamnum_context *context, const char *call, const char *name,
                                    gamnum_view view, int64_t rows) {
    return gn_present(view) ? gn_check_input(context, call, name, view, rows, 1, GN_ALL)
                            : GAMNUM_OK;
}

gamnum_status gn_tally_rows(gamnum_context *context, const char *call, const gamnum_model *model,
                            int64_t n, double *tally) {
    GN_CHECK(check_optional(context, call, "y", model->y, n));
    GN_CHECK(check_optional(context, call, "weights", model->weights, n));
    gn_row_model rows = gn_row_model_of(model);
    gn_range range = gn_range_at(&rows);
    for (int64_t i = 0; i < n; i++) {
        double y = gn_response_at(model, i);
        double prior_weight = gn_prior_weight(model, i);
        if (prior_weight < 0) {
            return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "weights", i + 1,
                              "%s: weights is %g at row %" PRId64
                              ", but a weight must not be negative",
                              call, prior_weight, i + 1);
        }
        if (prior_weight > 0 && !gn_range_holds(range, y)) {
            return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "y", i + 1,
                              "%s: y is %.15g at row %" PRId64 ", but a %s response must %s", call,
                              y, i + 1, gamnum_family_name(model->family), gn_range_rule(range));
        }
        gn_tally_row(model->family, y, prior_weight, tally);
    }
    return GAMNUM_OK;
}

gamnum_status gn_read_response(gamnum_design *design, const gamnum_model *model,
                               gn_response *response) {
    gamnum_context *context = design->context;
    int64_t n = design->x.rows;
    double tally[GN_TALLY_COUNT] = {0};
    GN_CHECK(model->custom ? gn_check_input(context, "pirls", "start_eta", model->y, n, 1, GN_ALL)
                           : gn_check_shape(context, "pirls", "y", model->y, n, 1));
    GN_CHECK(gn_tally_rows(context, "pirls", model, n, tally));
    GN_CHECK(check_optional(context, "pirls", "offset", model->offset, n));
    GN_CHECK(check_optional(context, "pirls", "start", model->start, design->x.cols));
    GN_CHECK(gn_shards_sum(design, tally, GN_TALLY_COUNT));
    if (tally[GN_TALLY_ROWS] == 0) {
        return refuse(context, "weights", "no row has a positive weight");
    }
    if (!isfinite(tally[GN_TALLY_WEIGHT] + tally[GN_TALLY_Y])) {
        return gn_fail(context, GAMNUM_NOT_FINITE,
                       "pirls: the sum of y or of the weights overflows");
    }
    gn_row_model rows = gn_row_model_of(model);
    GN_CHECK(gn_start_thetas(design, model, rows.theta));
    *response = gn_response_of(rows, tally);
    if (model->custom) {
        response->start.weights = GN_NEWTON;
        response->known_scale =
            model->custom->has_scale || model->scale < 0 ? 0 : fmin(response->mean_weight, 1);
    }
    return GAMNUM_OK;
}
