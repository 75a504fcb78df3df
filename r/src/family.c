/* The library's families, as R sees them. */
#include "glue.h"

#include "base/family/table.h"

#include <R_ext/Memory.h>
#include <float.h>
#include <math.h>
#include <string.h>

static SEXP link_names(unsigned links) {
    SEXP names = PROTECT(Rf_allocVector(STRSXP, __builtin_popcount(links)));
    R_xlen_t count = 0;
    for (gamnum_link link = 0; gamnum_link_name(link); link++) {
        if (links & (1U << link)) {
            SET_STRING_ELT(names, count++, Rf_mkChar(gamnum_link_name(link)));
        }
    }
    UNPROTECT(1);
    return names;
}

static SEXP family_as_list(gn_family family) {
    SEXP list = PROTECT(gnr_list(6));
    gnr_put(list, "family", Rf_mkString(family.name));
    gnr_put(list, "links", link_names(family.links));
    gnr_put(list, "default_link", Rf_mkString(gamnum_link_name(family.default_link)));
    gnr_put(list, "has_scale", Rf_ScalarLogical(family.has_scale));
    gnr_put(list, "has_trials", Rf_ScalarLogical(family.range == GN_PROPORTION));
    gnr_put(list, "has_counts", Rf_ScalarLogical(family.counts));
    UNPROTECT(1);
    return list;
}

SEXP gnr_families(void) {
    gamnum_family count = 0;
    while (gn_family_of(count).name) {
        count++;
    }
    SEXP table = PROTECT(gnr_list((int)count));
    for (gamnum_family family = 0; family < count; family++) {
        gnr_put(table, gn_family_of(family).r_name, family_as_list(gn_family_of(family)));
    }
    UNPROTECT(1);
    return table;
}

static void read_thetas(SEXP given, gamnum_model *model) {
    model->theta_count = Rf_xlength(gnr_field(given, "value"));
    gamnum_theta *thetas = (void *)R_alloc((size_t)model->theta_count, sizeof *thetas);
    for (int64_t k = 0; k < model->theta_count; k++) {
        thetas[k] = (gamnum_theta){.value = REAL_ELT(gnr_field(given, "value"), k),
                                   .fixed = LOGICAL_ELT(gnr_field(given, "fixed"), k),
                                   .lower = REAL_ELT(gnr_field(given, "lower"), k),
                                   .upper = REAL_ELT(gnr_field(given, "upper"), k)};
    }
    model->thetas = thetas;
}

bool gnr_read_family(SEXP given, gamnum_model *model) {
    read_thetas(gnr_field(given, "thetas"), model);
    const char *family = CHAR(Rf_asChar(gnr_field(given, "family")));
    if (strcmp(family, "custom") == 0) {
        return false;
    }
    const char *link = CHAR(Rf_asChar(gnr_field(given, "link")));
    while (gamnum_family_name(model->family) &&
           strcmp(gamnum_family_name(model->family), family) != 0) {
        model->family++;
    }
    while (gamnum_link_name(model->link) && strcmp(gamnum_link_name(model->link), link) != 0) {
        model->link++;
    }
    model->theta = gnr_number(given, "theta");
    model->link_power = gnr_number(given, "link_power");
    return true;
}

SEXP gnr_row_values(SEXP given, SEXP eta, SEXP scale, SEXP which) {
    gamnum_model model = {.size = sizeof model,
                          .y = gnr_view(gnr_field(given, "y")),
                          .weights = gnr_view(gnr_field(given, "weights"))};
    gnr_read_family(given, &model);
    SEXP result = PROTECT(Rf_allocVector(REALSXP, XLENGTH(eta)));
    if (XLENGTH(eta) > 0) {
        gamnum_context *context = gnr_session();
        gnr_check(context,
                  gamnum_row_values(context, &model, gnr_view(eta), Rf_asReal(scale),
                                    (gamnum_row_kind)Rf_asInteger(which), gnr_view(result)));
    }
    UNPROTECT(1);
    return result;
}

static double mean_slope(const gamnum_model *model, double eta) {
    if (GN_TAIL_LINKS >> model->link & 1) {
        gn_tail success = gn_binomial_tails(model->link, eta).success;
        return exp(success.log_p) * success.slope;
    }
    /* A power's log slope is infinite at zero. */
    if (gn_is_power_link(model->link) && eta == 0) {
        eta = DBL_MIN;
    }
    gn_mean mean =
        gn_mean_at(&(gn_row_model){.link = model->link, .link_power = model->link_power}, eta);
    return mean.mu * mean.log_slope;
}

SEXP gnr_mean_slopes(SEXP given, SEXP eta) {
    gamnum_model model = {.size = sizeof model};
    gnr_read_family(given, &model);
    SEXP result = gnr_doubles(REAL_RO(eta), XLENGTH(eta));
    double *values = REAL(result);
    for (R_xlen_t i = 0; i < XLENGTH(result); i++) {
        values[i] = isnan(values[i]) ? values[i] : mean_slope(&model, values[i]);
    }
    return result;
}
