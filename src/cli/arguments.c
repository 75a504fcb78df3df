#include "src/cli/arguments.h"

#include "src/cli/files/matrix_market.h"
#include "src/cli/files/messages.h"
#include "src/cli/files/numbers.h"

#include "base/family/table.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#define FAMILY_NAME(ID, name, ...) " " #name

static const struct {
    const char *name, *value, *help;
} flags[CLI_FLAG_COUNT] = {
    [CLI_PENALTY] = {"penalty", "S.mtx", "a p x p penalty; repeat it for several"},
    [CLI_SP] = {"sp", "a,b,...",
                "for each penalty a number (default 1) or estimate; or estimate for all"},
    [CLI_MIN_SP] = {"min-sp", "a,b,...", "a lower bound on each estimated sp (default 0)"},
    [CLI_H] = {"H", "H.mtx", "a p x p penalty that is added as it is"},
    [CLI_METHOD] = {"method", "M", "what estimates minimise: REML (default), fREML, ML or GCV.Cp"},
    [CLI_GAMMA] = {"gamma", "G", "above 1 (the default), estimates are smoother"},
    [CLI_SCALE] = {"scale", "S", "the scale, if it is known; negative estimates it"},
    [CLI_FAMILY] = {"family", "F", "one of" GN_FAMILIES(FAMILY_NAME) " (default: gaussian)"},
    [CLI_LINK] = {"link", "L", "a link's name, or mu^P for a power (default: the usual one)"},
    [CLI_THETA] = {"theta", "T,...", "a number or estimate for each parameter of the family"},
    [CLI_WEIGHTS] = {"weights", "w.mtx", "prior weights; for binomial proportions, the trials"},
    [CLI_OFFSET] = {"offset", "o.mtx", "added to the linear predictor"},
    [CLI_TOLERANCE] = {"tolerance", "T",
                       "of the gain that is left, over the scale (default 1e-10)"},
    [CLI_MAX_ITERATIONS] = {"max-iterations", "N", "of a fit, and of a search (default 200)"},
    [CLI_OUT] = {"out", "DIR", "the folder for result files, made if need be"},
    [CLI_TRIPLETS] = {"triplets", NULL, "write the coordinate format, as R's readMM needs"},
    [CLI_P] = {"p", "N", "the number of columns"},
    [CLI_ROWS] = {"rows", "M", "the number of rows, where the matrix is not square"},
    [CLI_BATCH] = {"batch", "K", "the number of matrices (default 1)"},
    [CLI_NRHS] = {"nrhs", "R", "the number of right-hand sides (default 1)"},
    [CLI_HELP] = {"help", NULL, "show this help"},
    [CLI_VERSION] = {"version", NULL, "show the version"},
};

enum {
    EVERY_COMMAND = 1U << CLI_HELP | 1U << CLI_VERSION,
    FIRST_CODE = 256 /* getopt's codes for flags, past every letter; options follow the flags */
};

typedef struct flag_name {
    char text[48];
} flag_name;

/* chol_min_p is --chol-min-p. */
static flag_name flag_for(const gamnum_option *option) {
    flag_name name;
    (void)snprintf(name.text, sizeof name.text, "%s", option->name);
    for (char *at = strchr(name.text, '_'); at; at = strchr(at, '_')) {
        *at = '-';
    }
    return name;
}

/* ---- Parsing ---- */

static bool take_flag(int code, gamnum_context *context, cli_arguments *arguments) {
    int flag = code == 'h' ? CLI_HELP : code - FIRST_CODE;
    if (flag < 0) {
        return false; /* getopt has said why */
    }
    if (flag >= CLI_FLAG_COUNT) {
        const char *option = gamnum_option_at(flag - CLI_FLAG_COUNT)->name;
        return cli_succeeded(context, gamnum_set_option(context, option, optarg), NULL);
    }
    if (flag == CLI_PENALTY) {
        arguments->penalties[arguments->penalty_count++] = optarg;
    } else if (flag == CLI_SP) {
        arguments->sp_lists[arguments->sp_list_count++] = optarg;
    }
    arguments->flag[flag] = optarg ? optarg : "";
    return !optarg || *optarg || CLI_FAIL("--%s is empty", flags[flag].name);
}

static bool take_flags(int argc, char **argv, gamnum_context *context, cli_arguments *arguments) {
    int count = CLI_FLAG_COUNT;
    while (gamnum_option_at(count - CLI_FLAG_COUNT)) {
        count++;
    }
    flag_name names[count];
    struct option table[count + 1];
    for (int i = 0; i < count; i++) {
        table[i] = (struct option){names[i].text, required_argument, NULL, FIRST_CODE + i};
        if (i >= CLI_FLAG_COUNT) {
            names[i] = flag_for(gamnum_option_at(i - CLI_FLAG_COUNT));
        } else {
            table[i].name = flags[i].name;
            table[i].has_arg = flags[i].value ? required_argument : no_argument;
        }
    }
    table[count] = (struct option){0};
    for (int code = 0; (code = getopt_long(argc, argv, "h", table, NULL)) != -1;) {
        if (!take_flag(code, context, arguments)) {
            return false;
        }
    }
    return true;
}

static const cli_command *find_command(const cli_command *commands, const char *name) {
    for (const cli_command *command = commands; command->name; command++) {
        if (strcmp(name, command->name) == 0) {
            return command;
        }
    }
    return NULL;
}

static bool list_inputs(cli_arguments *arguments) {
    const char **inputs = arguments->output.inputs;
    int count = 0;
    for (int i = 0; i < arguments->command->operand_count; i++) {
        inputs[count++] = arguments->operand[i];
    }
    for (int i = 0; i < arguments->penalty_count; i++) {
        inputs[count++] = arguments->penalties[i];
    }
    static const cli_flag file_flags[] = {CLI_H, CLI_WEIGHTS, CLI_OFFSET};
    for (size_t i = 0; i < sizeof file_flags / sizeof *file_flags; i++) {
        if (arguments->flag[file_flags[i]]) {
            inputs[count++] = arguments->flag[file_flags[i]];
        }
    }
    int from_stdin = 0;
    for (int i = 0; i < count; i++) {
        from_stdin += cli_is_stdin(inputs[i]);
    }
    return from_stdin <= 1 ||
           CLI_FAIL("\"-\" is given for %d files, but standard input holds only one", from_stdin);
}

bool cli_parse_arguments(int argc, char **argv, gamnum_context *context, cli_arguments *arguments) {
    arguments->penalties = calloc(3 * (size_t)argc, sizeof *arguments->penalties);
    if (!arguments->penalties) {
        return CLI_FAIL("out of memory");
    }
    arguments->sp_lists = arguments->penalties + argc;
    arguments->output.inputs = arguments->sp_lists + argc;
    argv[0] = "gamnum"; /* starts getopt's messages */
    if (!take_flags(argc, argv, context, arguments)) {
        return false;
    }
    const cli_command *command =
        optind < argc ? find_command(arguments->commands, argv[optind]) : NULL;
    arguments->command = command;
    if (arguments->flag[CLI_HELP] || arguments->flag[CLI_VERSION]) {
        return true;
    }
    if (!command) {
        return optind < argc ? CLI_FAIL("unknown command \"%s\"", argv[optind])
                             : CLI_FAIL("a command is missing");
    }
    for (int flag = 0; flag < CLI_FLAG_COUNT; flag++) {
        if (arguments->flag[flag] && !(command->flags >> flag & 1)) {
            return CLI_FAIL("%s does not take --%s", command->name, flags[flag].name);
        }
    }
    arguments->operand = argv + optind + 1;
    if (argc - optind - 1 != command->operand_count) {
        return CLI_FAIL("usage: gamnum %s %s", command->name, command->operands);
    }
    arguments->output.folder = arguments->flag[CLI_OUT];
    arguments->output.triplets = arguments->flag[CLI_TRIPLETS] != NULL;
    return list_inputs(arguments);
}

const char *cli_flag_name(cli_flag flag) { return flags[flag].name; }

static bool accept_value(const cli_arguments *arguments, cli_flag flag, const char *defect) {
    return !defect || CLI_FAIL("--%s: \"%s\" %s", flags[flag].name, arguments->flag[flag], defect);
}

bool cli_flag_count(const cli_arguments *arguments, cli_flag flag, int64_t *value) {
    const char *text = arguments->flag[flag];
    return !text || accept_value(arguments, flag, cli_parse_count(text, value));
}

bool cli_flag_real(const cli_arguments *arguments, cli_flag flag, double *value) {
    const char *text = arguments->flag[flag];
    return !text || accept_value(arguments, flag, cli_parse_real(text, value));
}

/* ---- Help ---- */

/* Starts a line of the help, up to its second column. */
static void print_term(const char *prefix, const char *name, const char *value) {
    enum { SECOND_COLUMN = 30 };
    int width = printf("  %s%s %s", prefix, name, value ? value : "");
    (void)printf("%*s ", width < SECOND_COLUMN ? SECOND_COLUMN - width - 1 : 0, "");
}

void cli_print_help(const cli_arguments *arguments) {
    const cli_command *command = arguments->command;
    if (command) {
        (void)printf("usage: gamnum %s %s [OPTION...]\n\n%s.\n", command->name, command->operands,
                     command->summary);
    } else {
        (void)puts("usage: gamnum COMMAND [OPTION...]\n\nCommands (each has a --help of its own):");
        for (const cli_command *each = arguments->commands; each->name; each++) {
            print_term("", each->name, each->operands);
            (void)puts(each->summary);
        }
    }
    (void)puts("\nOptions:");
    for (int flag = 0; flag < CLI_FLAG_COUNT; flag++) {
        if (((command ? command->flags : 0) | EVERY_COMMAND) >> flag & 1) {
            print_term("--", flags[flag].name, flags[flag].value);
            (void)puts(flags[flag].help);
        }
    }
    (void)puts("\nOptions of the library:");
    const gamnum_option *option = NULL;
    for (int i = 0; (option = gamnum_option_at(i)); i++) {
        flag_name name = flag_for(option);
        (void)printf("  --%s VALUE, or %s (default %s)\n      %s\n", name.text, option->variable,
                     option->default_value, option->help);
    }
    (void)puts(
        "\nFiles are real matrices in Matrix Market format. A file named - is standard input.");
}
