#include "src/cli/settings.h"

#include "src/cli/files/messages.h"
#include "src/cli/files/numbers.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* ---- Names ---- */

static const struct {
    const char *name;
    gamnum_criterion criterion;
} methods[] = {{"REML", GAMNUM_CRITERION_REML},
               {"fREML", GAMNUM_CRITERION_REML},
               {"ML", GAMNUM_CRITERION_ML},
               {"GCV.Cp", GAMNUM_CRITERION_GCV},
               {NULL, GAMNUM_CRITERION_REML}};

static const char *method_name(int method) { return methods[method].name; }
static const char *family_name(int family) { return gamnum_family_name((gamnum_family)family); }

static const char *link_name(int link) {
    return link == GAMNUM_LINK_POWER ? "mu^P" : gamnum_link_name((gamnum_link)link);
}

/* Looks `text` up among the names from `first` on, unless it is NULL. */
static bool choose(const char *what, const char *text, const char *(*name_of)(int), int first,
                   int *choice) {
    char known[256] = "";
    for (int index = first; text && name_of(index); index++) {
        if (strcasecmp(text, name_of(index)) == 0) {
            *choice = index;
            return true;
        }
        size_t used = strlen(known);
        (void)snprintf(known + used, sizeof known - used, used ? ", %s" : "%s", name_of(index));
    }
    return !text || CLI_FAIL("unknown %s \"%s\": expected one of %s", what, text, known);
}

static bool read_link(const char *text, gamnum_model *model) {
    if (text && strncasecmp(text, "mu^", 3) == 0) {
        model->link = GAMNUM_LINK_POWER;
        return (!cli_parse_real(text + 3, &model->link_power) && model->link_power != 0) ||
               CLI_FAIL("--link: the power in \"%s\" must be a finite number other than 0", text);
    }
    int link = GAMNUM_LINK_DEFAULT;
    bool ok = choose("link", text, link_name, GAMNUM_LINK_IDENTITY, &link);
    model->link = (gamnum_link)link;
    return ok;
}

static bool read_names(const cli_arguments *arguments, gamnum_model *model) {
    int family = GAMNUM_FAMILY_GAUSSIAN;
    int method = 0;
    bool ok = choose("family", arguments->flag[CLI_FAMILY], family_name, family, &family) &&
              choose("method", arguments->flag[CLI_METHOD], method_name, method, &method) &&
              read_link(arguments->flag[CLI_LINK], model);
    model->family = (gamnum_family)family;
    model->criterion = methods[method].criterion;
    return ok;
}

const char *cli_score_name(const gamnum_model *model) {
    if (model->criterion != GAMNUM_CRITERION_GCV) {
        return model->criterion == GAMNUM_CRITERION_ML ? "ml" : "reml";
    }
    bool unknown = model->scale == 0 ? gn_family_of(model->family).has_scale : model->scale < 0;
    return unknown ? "gcv" : "ubre";
}

/* ---- Lists ---- */

/* Entries past the room are only counted. One that is to be estimated is NaN. */
typedef struct value_list {
    cli_flag flag;
    double *values;
    int room, count;
} value_list;

static const char *trimmed(char *text) {
    for (size_t end = strlen(text); end > 0 && text[end - 1] == ' '; end--) {
        text[end - 1] = '\0';
    }
    return text + strspn(text, " ");
}

static bool read_entry(const char *text, cli_flag flag, const gamnum_model *model, double *value) {
    const char *name = cli_flag_name(flag);
    bool takes_words = flag != CLI_MIN_SP;
    bool by_reml = strcasecmp(text, "reml") == 0;
    if (takes_words && (by_reml || strcasecmp(text, "estimate") == 0)) {
        *value = NAN;
        return !by_reml || model->criterion == GAMNUM_CRITERION_REML ||
               CLI_FAIL("--%s reml contradicts --method: write estimate", name);
    }
    if (cli_parse_real(text, value)) {
        return CLI_FAIL("--%s: \"%s\" is %s", name, text,
                        takes_words ? "neither a finite number nor estimate"
                                    : "not a finite number");
    }
    return *value >= 0 || CLI_FAIL("--%s: \"%s\" is negative", name, text);
}

/* Adds to the list, unless `text` is NULL. */
static bool read_list(const char *text, const gamnum_model *model, value_list *list) {
    char *copy = text ? strdup(text) : NULL;
    bool ok = !text || copy || CLI_FAIL("out of memory");
    for (char *rest = copy; ok && rest; list->count++) {
        char *comma = strchr(rest, ',');
        if (comma) {
            *comma = '\0';
        }
        const char *entry = trimmed(rest);
        rest = comma ? comma + 1 : NULL;
        double value = 0;
        ok = *entry ? read_entry(entry, list->flag, model, &value)
                    : CLI_FAIL("--%s: \"%s\" has an empty entry", cli_flag_name(list->flag), text);
        if (list->count < list->room) {
            list->values[list->count] = value;
        }
    }
    free(copy);
    return ok;
}

/* "estimate" alone stands for all. */
static void spread_estimate(value_list *list, int wanted) {
    if (list->count == 1 && isnan(list->values[0])) {
        for (int i = 0; i < wanted; i++) {
            list->values[i] = NAN;
        }
        list->count = wanted;
    }
}

static bool read_thetas(const cli_arguments *arguments, cli_settings *settings) {
    gamnum_model *model = &settings->model;
    gn_family family = gn_family_of(model->family);
    const char *text = arguments->flag[CLI_THETA];
    if ((family.theta_count > 0) != (text != NULL)) {
        return CLI_FAIL("--family %s %s --theta%s", family.name, text ? "takes no" : "needs",
                        family.estimates_thetas ? ": a value, or estimate" : "");
    }
    double values[GN_MOST_THETAS] = {0};
    value_list list = {CLI_THETA, values, GN_MOST_THETAS, 0};
    if (!read_list(text, model, &list)) {
        return false;
    }
    spread_estimate(&list, family.theta_count);
    if (list.count != family.theta_count) {
        return CLI_FAIL("--theta: \"%s\" has %d value%s, but --family %s takes %d", text,
                        list.count, list.count == 1 ? "" : "s", family.name, family.theta_count);
    }
    for (int i = 0; i < list.count; i++) {
        bool fixed = !isnan(values[i]);
        settings->thetas[i] = (gamnum_theta){.value = fixed ? values[i] : 0, .fixed = fixed};
        settings->estimates_thetas |= !fixed;
    }
    model->thetas = settings->thetas;
    model->theta_count = list.count;
    settings->has_criterion |= settings->estimates_thetas;
    return !settings->estimates_thetas || family.estimates_thetas ||
           CLI_FAIL("--family %s cannot estimate its theta: give a number", family.name);
}

static bool has_one_for_each(const value_list *list, int penalties) {
    return list->count == 0 || list->count == penalties ||
           CLI_FAIL("--%s needs one value for each --penalty: it has %d, for %d",
                    cli_flag_name(list->flag), list->count, penalties);
}

/* `values` has room for one more than there are penalties. */
static bool read_smoothing(const cli_arguments *arguments, cli_settings *settings, double *values) {
    int count = arguments->penalty_count;
    value_list list = {CLI_SP, values, count + 1, 0};
    for (int i = 0; i < arguments->sp_list_count; i++) {
        if (!read_list(arguments->sp_lists[i], &settings->model, &list)) {
            return false;
        }
    }
    settings->has_criterion |= isnan(values[0]);
    spread_estimate(&list, count);
    double usual = arguments->flag[CLI_METHOD] ? NAN : 1;
    for (int i = 0; i < count; i++) {
        double sp = list.count > 0 ? values[i] : usual;
        settings->penalties[i] = (gamnum_penalty){.sp = isnan(sp) ? 0 : sp, .fixed = !isnan(sp)};
        settings->has_criterion |= isnan(sp);
    }
    return has_one_for_each(&list, count);
}

static bool read_bounds(const cli_arguments *arguments, cli_settings *settings, double *values) {
    value_list list = {CLI_MIN_SP, values, arguments->penalty_count, 0};
    bool ok = read_list(arguments->flag[CLI_MIN_SP], &settings->model, &list) &&
              has_one_for_each(&list, arguments->penalty_count);
    for (int i = 0; ok && i < list.count; i++) {
        gamnum_penalty *penalty = &settings->penalties[i];
        penalty->min_sp = values[i];
        ok = !penalty->fixed || penalty->sp >= values[i] ||
             CLI_FAIL("--min-sp is %g for penalty %d, whose sp is fixed at %g", values[i], i + 1,
                      penalty->sp);
    }
    return ok;
}

static bool read_penalties(const cli_arguments *arguments, cli_settings *settings) {
    int count = arguments->penalty_count;
    settings->penalties = calloc((size_t)count + 1, sizeof *settings->penalties);
    double *values = calloc((size_t)count + 1, sizeof *values);
    bool ok = (settings->penalties && values) || CLI_FAIL("out of memory");
    if (ok) {
        settings->penalties[count] = (gamnum_penalty){.sp = 1, .fixed = true};
        settings->model.penalties = settings->penalties;
        settings->model.penalty_count = count + (arguments->flag[CLI_H] != NULL);
    }
    ok = ok && read_smoothing(arguments, settings, values) &&
         read_bounds(arguments, settings, values);
    free(values);
    return ok;
}

/* ---- Numbers ---- */

/* The library would take a zero for its default. */
static bool is_positive(const cli_arguments *arguments, cli_flag flag, double value) {
    return !arguments->flag[flag] || value > 0 ||
           CLI_FAIL("--%s: \"%s\" is not positive", cli_flag_name(flag), arguments->flag[flag]);
}

static bool read_numbers(const cli_arguments *arguments, gamnum_model *model) {
    return cli_flag_real(arguments, CLI_SCALE, &model->scale) &&
           cli_flag_real(arguments, CLI_GAMMA, &model->gamma) &&
           is_positive(arguments, CLI_GAMMA, model->gamma) &&
           cli_flag_real(arguments, CLI_TOLERANCE, &model->tolerance) &&
           is_positive(arguments, CLI_TOLERANCE, model->tolerance) &&
           cli_flag_count(arguments, CLI_MAX_ITERATIONS, &model->max_iterations) &&
           is_positive(arguments, CLI_MAX_ITERATIONS, (double)model->max_iterations);
}

static bool has_effect(const cli_arguments *arguments, const cli_settings *settings,
                       cli_flag flag) {
    return settings->has_criterion || !arguments->flag[flag] ||
           CLI_FAIL("--%s does nothing without --method or --sp estimate", cli_flag_name(flag));
}

bool cli_settings_read(const cli_arguments *arguments, cli_settings *settings) {
    gamnum_model *model = &settings->model;
    model->size = sizeof *model;
    settings->has_criterion = arguments->flag[CLI_METHOD] != NULL;
    return read_names(arguments, model) && read_numbers(arguments, model) &&
           read_thetas(arguments, settings) && read_penalties(arguments, settings) &&
           has_effect(arguments, settings, CLI_GAMMA) &&
           has_effect(arguments, settings, CLI_MIN_SP);
}
