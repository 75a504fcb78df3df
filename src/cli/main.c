/* The gamnum command. */
#include "src/cli/arguments.h"
#include "src/cli/folder.h"
#include "src/cli/messages.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

/* The folder comes first, so that a mistake in --out does not waste a long fit. */
static bool run_command(gamnum_context *context, const cli_arguments *arguments) {
    const char *folder = arguments->flag[CLI_OUT];
    bool created = false;
    bool ok = (!folder || cli_folder_prepare(folder, &created)) &&
              arguments->command->run(context, arguments);
    if (!ok && created) {
        (void)rmdir(folder);
    }
    return ok;
}

static int run(int argc, char **argv, gamnum_context *context, cli_arguments *arguments) {
    if (!cli_parse_arguments(argc, argv, context, arguments)) {
        cli_say("see gamnum --help");
        return EXIT_USAGE;
    }
    if (arguments->flag[CLI_HELP]) {
        cli_print_help(arguments->command);
    } else if (arguments->flag[CLI_VERSION]) {
        (void)printf("gamnum %s\n", gamnum_version());
    } else if (!run_command(context, arguments)) {
        return EXIT_FAILURE;
    }
    if (ferror(stdout) || fclose(stdout) != 0) {
        cli_say("cannot write the result: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    /* Past a limit on file size, let the write fail, so that it is reported and cleaned up. */
    (void)signal(SIGXFSZ, SIG_IGN);

    gamnum_context *context = NULL;
    cli_arguments arguments = {0};
    gamnum_status status = gamnum_context_create(&context);
    int exit_status = EXIT_USAGE;
    if (status == GAMNUM_OK) {
        exit_status = run(argc, argv, context, &arguments);
    } else {
        cli_say("%s", context ? gamnum_message(context) : "out of memory");
    }
    free(arguments.penalties);
    gamnum_context_free(context);
    return exit_status;
}
