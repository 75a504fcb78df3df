#include "src/cli/problem.h"

#include "src/cli/files/matrix_market.h"
#include "src/cli/files/messages.h"

#include <inttypes.h>
#include <stdlib.h>

/* About how many p x p matrices a fit holds. */
enum { SQUARE_COPIES = 8 };

const char *cli_penalty_path(const cli_arguments *arguments, int64_t penalty) {
    return penalty < arguments->penalty_count ? arguments->penalties[penalty]
                                              : arguments->flag[CLI_H];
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
    gamnum_model *model = &problem->settings.model;
    cli_matrix *x = &problem->x;
    bool ok =
        cli_settings_read(arguments, &problem->settings) &&
        cli_read_matrix(arguments->operand[0], 1, x) &&
        cli_require_memory(x->name, x->cols, x->cols, SQUARE_COPIES) &&
        read_columns(arguments->operand[1], problem, &problem->y, &model->y) &&
        read_columns(arguments->flag[CLI_WEIGHTS], problem, &problem->weights, &model->weights) &&
        read_columns(arguments->flag[CLI_OFFSET], problem, &problem->offset, &model->offset);
    for (int64_t i = 0; ok && i < model->penalty_count; i++) {
        ok = read_penalty(cli_penalty_path(arguments, i), x, &problem->settings.penalties[i]);
    }
    return ok;
}

void cli_problem_free(cli_problem *problem) {
    for (int64_t i = 0; i < problem->settings.model.penalty_count; i++) {
        free(problem->settings.penalties[i].s.data);
    }
    free(problem->settings.penalties);
    free(problem->x.data);
    free(problem->y.data);
    free(problem->weights.data);
    free(problem->offset.data);
}
