/* The fit command: runs the fit, and prints and saves its results. */
#include "src/cli/commands.h"
#include "src/cli/files/folder.h"
#include "src/cli/files/matrix_market.h"
#include "src/cli/files/messages.h"
#include "src/cli/penalty_rank.h"
#include "src/cli/problem.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { PROGRESS_WIDTH = 60 };

static int show_progress(const gamnum_progress *progress, void *user_data) {
    (void)user_data;
    (void)fprintf(stderr, "\riteration %" PRId64 ", penalized deviance %-18.10g",
                  progress->iteration, progress->penalized_deviance);
    return 0;
}

static int show_bar(const gamnum_progress *progress, void *user_data) {
    static const char bar[] = "##############################";
    const int width = sizeof bar - 1;
    (void)user_data;
    (void)fprintf(stderr, "\r[%-*.*s] %" PRId64 " of %" PRId64, width,
                  (int)(width * progress->finished / progress->count), bar, progress->finished,
                  progress->count);
    return 0;
}

static gamnum_progress_fn choose_progress(gamnum_context *context, const gamnum_model *model) {
    /* The log's lines would land in the middle of ours. */
    if (!isatty(STDERR_FILENO) || strcmp(gamnum_get_option(context, "log"), "off") != 0) {
        return NULL;
    }
    return model->y.cols > 1 ? show_bar : show_progress;
}

static const char *status_word(gamnum_status status) {
    return status == GAMNUM_OK ? "converged" : gamnum_status_name(status);
}

/* The file behind the operand that starts the library's message, or NULL. */
static const char *file_at_fault(const char *message, const gamnum_model *model,
                                 const cli_arguments *arguments) {
    for (int i = 0; i < model->penalty_count; i++) {
        char penalty[32];
        (void)snprintf(penalty, sizeof penalty, ": penalty %d ", i + 1);
        if (strstr(message, penalty)) {
            return cli_file_name(cli_penalty_path(arguments, i));
        }
    }
    if (strstr(message, ": weights ")) {
        return cli_file_name(arguments->flag[CLI_WEIGHTS]);
    }
    return strstr(message, ": y ") ? cli_file_name(arguments->operand[1]) : NULL;
}

/* Clears the progress line, and says why if the fit failed. */
static bool finish_fit(const gamnum_context *context, const gamnum_model *model,
                       gamnum_status status, const cli_arguments *arguments) {
    if (model->progress) {
        (void)fprintf(stderr, "\r%*s\r", PROGRESS_WIDTH, "");
    }
    return cli_succeeded(context, status, file_at_fault(gamnum_message(context), model, arguments));
}

/* Fits of several responses keep no eta. */
static cli_result_files result_files(int64_t responses) {
    static const char *const names[] = {"beta.mtx", "se.mtx", "eta.mtx"};
    return (cli_result_files){names, .count = 3, .written = responses > 1 ? 2 : 3};
}

static void print_values(const double *values, int64_t count) {
    for (int64_t j = 0; j < count; j++) {
        (void)printf(" %.17g", values[j]);
    }
}

/* ---- One response ---- */

static bool write_files(const cli_output *output, const gamnum_fit *fit) {
    const cli_matrix results[] = {
        {fit->beta, fit->p, 1, "beta"}, {fit->se, fit->p, 1, "se"}, {fit->eta, fit->n, 1, "eta"}};
    return cli_folder_write(output, result_files(1), results);
}

static void print_summary(const gamnum_fit *fit, const cli_settings *settings, int sp_count) {
    for (const char *line = fit->warning; *line;) {
        size_t length = strcspn(line, "\n");
        cli_report("warning: %.*s", (int)length, line);
        line += length + (line[length] == '\n');
    }
    (void)printf("status %s\niterations %" PRId64 "\nrank %" PRId64 "\n", status_word(fit->status),
                 fit->iterations, fit->rank);
    (void)printf("deviance %.17g\npenalized_deviance %.17g\nedf %.17g\nlogdet %.17g\n",
                 fit->deviance, fit->penalized_deviance, fit->edf, fit->logdet);
    if (fit->reml_iterations > 0) {
        const char *score = cli_score_name(&settings->model);
        (void)printf("%s %.17g\n%s_iterations %" PRId64 "\nsp", score, fit->reml, score,
                     fit->reml_iterations);
        print_values(fit->sp, sp_count);
        if (settings->estimates_thetas) {
            (void)printf("\ntheta");
            print_values(fit->thetas, fit->theta_count);
        }
        (void)putchar('\n');
    }
    (void)printf("scale %.17g\n", fit->scale);
}

static bool fit_one(const gamnum_context *context, gamnum_design *design,
                    const cli_settings *settings, const cli_arguments *arguments) {
    const gamnum_model *model = &settings->model;
    gamnum_fit *fit = NULL;
    gamnum_status status =
        (settings->has_criterion ? gamnum_reml : gamnum_pirls)(design, model, &fit);
    bool ok = finish_fit(context, model, status, arguments) && write_files(&arguments->output, fit);
    if (fit && (ok || fit->status != GAMNUM_OK)) {
        print_summary(fit, settings, arguments->penalty_count);
    }
    gamnum_fit_free(fit);
    return ok;
}

/* ---- Several responses ---- */

static void print_numbered(const char *name, int64_t count) {
    for (int64_t j = 0; j < count; j++) {
        (void)printf(" %s%" PRId64, name, j + 1);
    }
}

static void print_table(const gamnum_fits *fits, const cli_settings *settings, int sp_count) {
    int64_t theta_count = settings->estimates_thetas ? fits->theta_count : 0;
    (void)printf("response status iterations rank deviance penalized_deviance edf logdet");
    if (settings->has_criterion) {
        (void)printf(" %s scale", cli_score_name(&settings->model));
        print_numbered("sp", sp_count);
        print_numbered("theta", theta_count);
    }
    for (int64_t k = 0; k < fits->count; k++) {
        (void)printf("\n%" PRId64 " %s %" PRId64 " %" PRId64 " %.17g %.17g %.17g %.17g", k + 1,
                     status_word(fits->status[k]), fits->iterations[k], fits->rank[k],
                     fits->deviance[k], fits->penalized_deviance[k], fits->edf[k], fits->logdet[k]);
        if (settings->has_criterion) {
            (void)printf(" %.17g %.17g", fits->reml[k], fits->scale[k]);
            print_values(fits->sp + k * fits->penalty_count, sp_count);
            print_values(fits->thetas + k * fits->theta_count, theta_count);
        }
    }
    (void)putchar('\n');
}

static void report_troubles(const gamnum_fits *fits) {
    int64_t failed = 0;
    int64_t dropped = 0;
    int64_t saturated = 0;
    for (int64_t k = 0; k < fits->count; k++) {
        failed += fits->status[k] != GAMNUM_OK;
        dropped += fits->status[k] == GAMNUM_OK && fits->rank[k] < fits->p;
        saturated += fits->saturated[k] > 0;
    }
    if (dropped) {
        cli_report("warning: columns were dropped for %" PRId64 " of the responses", dropped);
    }
    if (saturated) {
        cli_report(
            "warning: means are at the edge of their range, as under separation, for %" PRId64
            " of the responses",
            saturated);
    }
    if (failed) {
        cli_report("%" PRId64 " of %" PRId64 " responses failed", failed, fits->count);
    }
}

/* A response that fails makes the command fail, but the others' results are still given. */
static bool fit_many(const gamnum_context *context, gamnum_design *design,
                     const cli_settings *settings, const cli_arguments *arguments) {
    const gamnum_model *model = &settings->model;
    gamnum_fits *fits = NULL;
    gamnum_status status = settings->has_criterion ? gamnum_reml_many(design, model, NULL, &fits)
                                                   : gamnum_pirls_many(design, model, &fits);
    bool ok = finish_fit(context, model, status, arguments);
    if (fits) {
        const cli_matrix results[] = {{fits->beta, fits->p, fits->count, "beta"},
                                      {fits->se, fits->p, fits->count, "se"}};
        if (cli_folder_write(&arguments->output, result_files(fits->count), results)) {
            print_table(fits, settings, arguments->penalty_count);
            report_troubles(fits);
        } else {
            ok = false;
        }
    }
    gamnum_fits_free(fits);
    return ok;
}

bool cli_fit(gamnum_context *context, const cli_arguments *arguments) {
    cli_problem problem = {0};
    cli_settings *settings = &problem.settings;
    gamnum_design *design = NULL;
    bool ok = cli_problem_read(arguments, &problem) &&
              cli_folder_check(&arguments->output, result_files(problem.y.cols)) &&
              cli_succeeded(context, gamnum_design_create(context, cli_view(&problem.x), &design),
                            problem.x.name);
    for (int i = 0; ok && settings->has_criterion && i < settings->model.penalty_count; i++) {
        gamnum_view s = settings->penalties[i].s;
        ok = cli_require_clear_rank(
            context,
            &(cli_matrix){s.data, s.rows, s.cols, cli_file_name(cli_penalty_path(arguments, i))});
    }
    if (ok) {
        settings->model.progress = choose_progress(context, &settings->model);
        ok = problem.y.cols > 1 ? fit_many(context, design, settings, arguments)
                                : fit_one(context, design, settings, arguments);
    }
    gamnum_design_free(design);
    cli_problem_free(&problem);
    return ok;
}
