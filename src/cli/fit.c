/* fit. */
#include "src/cli/commands.h"
#include "src/cli/folder.h"
#include "src/cli/messages.h"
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

static gamnum_status run_pirls(gamnum_context *context, gamnum_design *design, gamnum_model model,
                               gamnum_fit **fit) {
    /* The log's lines would land in the middle of ours. */
    if (isatty(STDERR_FILENO) && strcmp(gamnum_get_option(context, "log"), "off") == 0) {
        model.progress = show_progress;
    }
    gamnum_status status = gamnum_pirls(design, &model, fit);
    if (model.progress) {
        (void)fprintf(stderr, "\r%*s\r", PROGRESS_WIDTH, "");
    }
    return status;
}

/* The file behind the operand that starts the library's message, or NULL. */
static const char *file_at_fault(const char *message, const cli_arguments *arguments) {
    for (int i = 0; i < arguments->penalty_count; i++) {
        char penalty[32];
        (void)snprintf(penalty, sizeof penalty, ": penalty %d ", i + 1);
        if (strstr(message, penalty)) {
            return arguments->penalties[i];
        }
    }
    if (strstr(message, ": weights ")) {
        return arguments->flag[CLI_WEIGHTS];
    }
    return strstr(message, ": y ") ? arguments->operand[1] : NULL;
}

static bool write_files(const char *folder, const gamnum_fit *fit) {
    const cli_matrix files[] = {{fit->beta, fit->p, 1, "beta.mtx"},
                                {fit->eta, fit->n, 1, "eta.mtx"},
                                {fit->se, fit->p, 1, "se.mtx"}};
    return cli_folder_write(folder, files, sizeof files / sizeof *files);
}

static void print_summary(const gamnum_fit *fit) {
    for (const char *line = fit->warning; *line;) {
        size_t length = strcspn(line, "\n");
        cli_say("warning: %.*s", (int)length, line);
        line += length + (line[length] == '\n');
    }
    (void)printf("status %s\niterations %" PRId64 "\nrank %" PRId64 "\n",
                 fit->status == GAMNUM_OK ? "converged" : gamnum_status_name(fit->status),
                 fit->iterations, fit->rank);
    (void)printf("deviance %.17g\npenalized_deviance %.17g\nedf %.17g\nlogdet %.17g\n",
                 fit->deviance, fit->penalized_deviance, fit->edf, fit->logdet);
}

bool cli_fit(gamnum_context *context, const cli_arguments *arguments) {
    const char *folder = arguments->flag[CLI_OUT];
    cli_problem problem = {0};
    gamnum_design *design = NULL;
    gamnum_fit *fit = NULL;
    bool ok = cli_problem_read(arguments, &problem) &&
              cli_succeeded(context, gamnum_design_create(context, cli_view(&problem.x), &design),
                            problem.x.name);
    if (ok) {
        gamnum_status status = run_pirls(context, design, problem.model, &fit);
        ok = cli_succeeded(context, status, file_at_fault(gamnum_message(context), arguments)) &&
             (!folder || write_files(folder, fit));
    }
    if (fit && (ok || fit->status != GAMNUM_OK)) {
        print_summary(fit);
    }
    gamnum_fit_free(fit);
    gamnum_design_free(design);
    cli_problem_free(&problem);
    return ok;
}
