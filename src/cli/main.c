/* The gamnum command. */
#include "src/cli/commands.h"
#include "src/cli/files/folder.h"
#include "src/cli/files/messages.h"
#include "src/cli/files/system.h"
#include "src/cli/memory_limit.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

/* The folder comes first, so that a mistake in --out does not waste a long fit. */
static bool run_command(gamnum_context *context, const cli_arguments *arguments) {
    if (!cli_limit_threads(context) && arguments->command->work == CLI_CALLS_BLAS) {
        return CLI_FAIL("out of memory: ulimit -v or -d leaves no room for OpenBLAS's buffer");
    }
    bool created = false;
    bool ok = cli_folder_prepare(&arguments->output, &created) &&
              arguments->command->run(context, arguments);
    if (!ok && created) {
        (void)rmdir(arguments->output.folder);
    }
    return ok;
}

static int run(int argc, char **argv, gamnum_context *context, cli_arguments *arguments) {
    if (!cli_parse_arguments(argc, argv, context, arguments)) {
        cli_report("see gamnum --help");
        return EXIT_USAGE;
    }
    if (arguments->flag[CLI_HELP]) {
        cli_print_help(arguments);
    } else if (arguments->flag[CLI_VERSION]) {
        (void)printf("gamnum %s\n", gamnum_version());
    } else if (!run_command(context, arguments)) {
        return EXIT_FAILURE;
    }
    if (ferror(stdout) || fclose(stdout) != 0) {
        cli_report("cannot write the result: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    cli_start_blas();
    cli_start_process();

    gamnum_context *context = NULL;
    cli_arguments arguments = {.commands = cli_commands};
    gamnum_status status = gamnum_context_create(&context);
    int exit_status = EXIT_USAGE;
    if (status == GAMNUM_OK) {
        exit_status = run(argc, argv, context, &arguments);
    } else {
        cli_report("%s", context ? gamnum_message(context) : "out of memory");
    }
    free(arguments.penalties);
    gamnum_context_free(context);
    return exit_status;
}
