#include "src/cli/problem.h"

#include "base/family/table.h"
#include "src/cli/files/matrix_market.h"
#include "src/cli/files/messages.h"
#include "src/cli/files/numbers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* About how many p x p matrices a fit holds. */
enum { SQUARE_COPIES = 8 };

static const char *family_name(int family) { return gamnum_family_name((gamnum_family)family); }
static const char *link_name(int link) { return gamnum_link_name((gamnum_link)link); }

/* Looks `text` up among the names from `first` on, unless it is NULL. */
static bool choose(const char *what, const char *text, const char *(*name_of)(int), int first,
                   int *choice) {
    char known[128] = "";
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

static bool read_family(const cli_arguments *arguments, gamnum_model *model) {
    int family = GAMNUM_FAMILY_GAUSSIAN;
    int link = GAMNUM_LINK_DEFAULT;
    if (!choose("family", arguments->flag[CLI_FAMILY], family_name, GAMNUM_FAMILY_GAUSSIAN,
                &family) ||
        !choose("link", arguments->flag[CLI_LINK], link_name, GAMNUM_LINK_IDENTITY, &link)) {
        return false;
    }
    model->family = (gamnum_family)family;
    model->link = (gamnum_link)link;
    bool has_theta = gn_family_of(model->family).theta_count > 0;
    if (has_theta != (arguments->flag[CLI_THETA] != NULL)) {
        return CLI_FAIL("--family %s %s --theta", family_name(family),
                        has_theta ? "needs" : "takes no");
    }
    return cli_flag_real(arguments, CLI_THETA, &model->theta);
}

static const char *trimmed(char *text) {
    for (size_t end = strlen(text); end > 0 && text[end - 1] == ' '; end--) {
        text[end - 1] = '\0';
    }
    return text + strspn(text, " ");
}

/* Each entry is a number or "reml". *count is the number of entries so far, in all lists. */
static bool read_smoothing(const char *list, cli_problem *problem, int *count) {
    char *copy = strdup(list);
    bool ok = copy || CLI_FAIL("out of memory");
    for (char *rest = copy; ok && rest; ++*count) {
        const char *text = trimmed(strsep(&rest, ","));
        double sp = 0;
        bool chosen = strcasecmp(text, "reml") == 0;
        problem->reml |= chosen;
        if (!*text) {
            ok = CLI_FAIL("--sp: \"%s\" has an empty entry", list);
        } else if (!chosen && (cli_parse_real(text, &sp) || sp < 0)) {
            ok = CLI_FAIL("--sp: \"%s\" is %s", text,
                          sp < 0 ? "negative" : "neither a finite number nor reml");
        } else if (*count < problem->model.penalty_count) {
            problem->penalties[*count] = (gamnum_penalty){.sp = sp, .fixed = !chosen};
        }
    }
    free(copy);
    return ok;
}

static bool prepare_penalties(const cli_arguments *arguments, cli_problem *problem) {
    int count = arguments->penalty_count;
    problem->penalties = calloc((size_t)count + 1, sizeof *problem->penalties);
    if (!problem->penalties) {
        return CLI_FAIL("out of memory");
    }
    problem->model.penalties = problem->penalties;
    problem->model.penalty_count = count;
    int given = 0;
    for (int i = 0; i < arguments->sp_list_count; i++) {
        if (!read_smoothing(arguments->sp_lists[i], problem, &given)) {
            return false;
        }
    }
    for (int i = 0; given == 0 && i < count; i++) {
        problem->penalties[i].sp = 1;
    }
    /* "reml" alone stands for all. */
    return given == 0 || given == count || (given == 1 && problem->reml) ||
           CLI_FAIL("--sp needs one value for each --penalty: it has %d, for %d", given, count);
}

static bool read_penalty(const char *path, const cli_matrix *x, gamnum_penalty *penalty) {
    cli_matrix s = {0};
    bool ok = cli_read_matrix(path, 1, &s) && cli_require_symmetric(&s, CLI_BY_LARGEST_ENTRY);
    penalty->s = cli_view(&s);
    return ok && (s.cols == x->cols || CLI_FAIL("%s has %" PRId64 " columns, but %s has %" PRId64
                                                ": pad the penalty with zeros",
                                                s.name, s.cols, x->name, x->cols));
}

/* Reads y, weights or offsets: a row for each of X's, and one column or as many as y has. With no
 * path, the view stays absent. */
static bool read_columns(const char *path, const cli_problem *problem, cli_matrix *columns,
                         gamnum_view *view) {
    if (!path) {
        return true;
    }
    bool ok = cli_read_matrix(path, 1, columns) && cli_require_rows_of(columns, &problem->x);
    *view = cli_view(columns);
    return ok && (columns->cols == 1 || columns->cols == problem->y.cols ||
                  CLI_FAIL("%s has %" PRId64 " columns: expected one, or one for each of %s",
                           columns->name, columns->cols, problem->y.name));
}

bool cli_problem_read(const cli_arguments *arguments, cli_problem *problem) {
    gamnum_model *model = &problem->model;
    cli_matrix *x = &problem->x;
    model->size = sizeof *model;
    bool ok =
        read_family(arguments, model) && prepare_penalties(arguments, problem) &&
        cli_read_matrix(arguments->operand[0], 1, x) &&
        cli_require_memory(x->name, x->cols, x->cols, SQUARE_COPIES) &&
        read_columns(arguments->operand[1], problem, &problem->y, &model->y) &&
        (!problem->reml || problem->y.cols <= 1 ||
         CLI_FAIL("--sp reml takes one response, but %s has %" PRId64 " columns", problem->y.name,
                  problem->y.cols)) &&
        read_columns(arguments->flag[CLI_WEIGHTS], problem, &problem->weights, &model->weights) &&
        read_columns(arguments->flag[CLI_OFFSET], problem, &problem->offset, &model->offset);
    for (int i = 0; ok && i < arguments->penalty_count; i++) {
        ok = read_penalty(arguments->penalties[i], x, &problem->penalties[i]);
    }
    return ok;
}

void cli_problem_free(cli_problem *problem) {
    for (int64_t i = 0; i < problem->model.penalty_count; i++) {
        free(problem->penalties[i].s.data);
    }
    free(problem->penalties);
    free(problem->x.data);
    free(problem->y.data);
    free(problem->weights.data);
    free(problem->offset.data);
}
