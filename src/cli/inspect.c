/* route, doctor and calibrate. */
#include "src/cli/commands.h"
#include "src/cli/files/messages.h"

bool cli_route(gamnum_context *context, const cli_arguments *arguments) {
    int64_t p = 0;
    if (!arguments->flag[CLI_P]) {
        return CLI_FAIL("route needs --p, the number of columns");
    }
    if (!cli_flag_count(arguments, CLI_P, &p)) {
        return false;
    }
    int64_t rows = p;
    int64_t batch = 1;
    int64_t nrhs = 1;
    if (!cli_flag_count(arguments, CLI_ROWS, &rows) ||
        !cli_flag_count(arguments, CLI_BATCH, &batch) ||
        !cli_flag_count(arguments, CLI_NRHS, &nrhs)) {
        return false;
    }
    const gamnum_event *route = NULL;
    gamnum_view shape = gamnum_batch(GAMNUM_F64, NULL, rows, p, batch);
    gamnum_status status =
        gamnum_explain_route(context, arguments->operand[0], shape, nrhs, &route);
    if (!cli_succeeded(context, status, NULL)) {
        return false;
    }
    (void)printf("op %s\nbackend %s\nrule %s\nreason %s\ngate %s\ngate_value %.15g\nflops %.6g\n",
                 route->op, route->backend == GAMNUM_GPU ? "gpu" : "cpu", route->rule,
                 route->reason, route->gate, route->gate_value, route->flops);
    return true;
}

bool cli_doctor(gamnum_context *context, const cli_arguments *arguments) {
    (void)arguments;
    const char *report = NULL;
    if (!cli_succeeded(context, gamnum_doctor(context, &report), NULL)) {
        return false;
    }
    (void)fputs(report, stdout);
    return true;
}

bool cli_calibrate(gamnum_context *context, const cli_arguments *arguments) {
    return cli_succeeded(context, gamnum_calibrate(context), NULL) &&
           cli_doctor(context, arguments);
}
