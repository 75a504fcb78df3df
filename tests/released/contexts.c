/* Names, options, the log and device memory. */
#include "checks.h"

static void check_names(void) {
    static const char *const statuses[] = {"io_error",
                                           "callback_failed",
                                           "unsupported",
                                           "data_lost",
                                           "device_fault",
                                           "no_gpu",
                                           "too_large",
                                           "out_of_memory",
                                           "invalid_argument",
                                           "ok",
                                           "not_positive_definite",
                                           "not_finite",
                                           "not_converged",
                                           "rank_deficient",
                                           "cancelled"};
    static const char *const families[] = {"gaussian", "binomial", "poisson", "gamma", "negbin"};
    static const char *const links[] = {"identity", "log",    "inverse", "sqrt",
                                        "logit",    "probit", "cloglog", "cauchit"};
    for (int i = 0; i < LENGTH(statuses); i++) {
        EXPECT_TEXT(gamnum_status_name(GAMNUM_IO_ERROR + i), statuses[i]);
    }
    for (int i = 0; i < LENGTH(families); i++) {
        EXPECT_TEXT(gamnum_family_name(GAMNUM_FAMILY_GAUSSIAN + i), families[i]);
    }
    for (int i = 0; i < LENGTH(links); i++) {
        EXPECT_TEXT(gamnum_link_name(GAMNUM_LINK_IDENTITY + i), links[i]);
    }
    const char *version = gamnum_version();
    EXPECT(strspn(version, "0123456789.") == strlen(version) &&
           strchr(version, '.') < strrchr(version, '.'));
}

static const gamnum_option *option_named(const char *name) {
    const gamnum_option *option = NULL;
    for (int i = 0; (option = gamnum_option_at(i)) && strcmp(option->name, name) != 0; i++) {
    }
    return option;
}

static void check_options(gamnum_context *context) {
    static const struct {
        const char *name, *variable, *default_value, *typed, *in_force;
    } options[] = {{"device", "GAMNUM_DEVICE", "auto", "CPU", "cpu"},
                   {"chol_min_p", "GAMNUM_CHOL_MIN_P", "512", "77", "77"},
                   {"syevd_min_p", "GAMNUM_SYEVD_MIN_P", "256", "1e2", "100"},
                   {"batched_min_flops", "GAMNUM_BATCHED_MIN_FLOPS", "1e8", "2e3", "2000"},
                   {"threads", "GAMNUM_THREADS", "auto", "3", "3"},
                   {"precision", "GAMNUM_PRECISION", "full", "tf32", "tf32"},
                   {"precision", "GAMNUM_PRECISION", "full", "fp16", "fp16"},
                   {"gpus", "GAMNUM_GPUS", "all", "0,2", "0,2"},
                   {"gpu_memory_limit", "GAMNUM_GPU_MEMORY_LIMIT", "0", "2K", "2048"},
                   {"log", "GAMNUM_LOG", "off", "text", "text"},
                   {"log", "GAMNUM_LOG", "off", "json", "json"}};
    for (int i = 0; i < LENGTH(options); i++) {
        const gamnum_option *option = option_named(options[i].name);
        if (!EXPECT(option != NULL)) {
            continue;
        }
        EXPECT_TEXT(option->variable, options[i].variable);
        EXPECT_TEXT(option->default_value, options[i].default_value);
        EXPECT(strlen(option->help) > 0);
        EXPECT_OK(gamnum_set_option(context, option->name, options[i].typed));
        EXPECT(gamnum_set_option(context, option->name, "-x") == GAMNUM_INVALID_ARGUMENT);
        EXPECT(strstr(gamnum_message(context), option->name) != NULL);
        EXPECT_TEXT(gamnum_get_option(context, option->name), options[i].in_force);
        EXPECT_OK(gamnum_set_option(context, option->name, NULL));
    }
    EXPECT(gamnum_get_option(context, "no such option") == NULL);
}

static void check_route(const gamnum_event *event) {
    EXPECT_TEXT(event->op, "chol_solve");
    EXPECT(event->type == GAMNUM_F64 && event->rows == 2 && event->cols == 2);
    EXPECT(event->count == 1 && event->nrhs == 3 && event->flops > 0 && event->flops < 100);
    EXPECT_TEXT(event->gate, "chol_min_p");
    EXPECT(event->gate_value == 512 && strlen(event->reason) > 0);
}

static void check_gpu_event(const gamnum_event *event, void *events) {
    check_route(event);
    EXPECT(event->backend == GAMNUM_GPU && !event->fell_back && strlen(event->kernel) > 0);
    EXPECT_TEXT(event->devices, "0");
    EXPECT_TEXT(event->rule, "forced");
    EXPECT_TEXT(event->precision, "full");
    EXPECT_TEXT(event->note, "");
    EXPECT(event->bytes_to_device >= 72 && event->bytes_to_device < 4096);
    EXPECT(event->bytes_from_device > 0 && event->bytes_from_device < event->bytes_to_device);
    EXPECT(event->seconds > 1e-9 && event->status == GAMNUM_NOT_POSITIVE_DEFINITE);
    ++*(int *)events;
}

static void check_log(gamnum_context *context) {
    double indefinite[] = {1, 2, 2, 1};
    double b[6] = {0};
    double x[6];
    gamnum_view a = gamnum_matrix(indefinite, 2, 2);
    const gamnum_event *route = NULL;
    if (EXPECT_OK(gamnum_explain_route(context, "chol_solve", a, 3, &route))) {
        check_route(route);
        EXPECT(route->backend == GAMNUM_CPU);
        EXPECT_TEXT(route->rule, "gate");
    }
    int events = 0;
    gamnum_set_log(context, check_gpu_event, &events);
    EXPECT_OK(gamnum_set_option(context, "device", "gpu"));
    EXPECT(gamnum_chol_solve(context, a, gamnum_matrix(b, 2, 3), gamnum_matrix(x, 2, 3),
                             gamnum_none(), gamnum_none()) == GAMNUM_NOT_POSITIVE_DEFINITE);
    gamnum_set_log(context, NULL, NULL);
    EXPECT(events == 1 && gamnum_call_count(context, "chol_solve", GAMNUM_GPU) == 1);
    EXPECT(gamnum_call_count(context, "chol_solve", GAMNUM_CPU) == 0);
    EXPECT(gamnum_call_count(context, "no such op", GAMNUM_CPU) == -1);
}

static void check_device(gamnum_context *context) {
    double sent[] = {1, 2, 3, 4};
    double received[4] = {0};
    void *memory = NULL;
    EXPECT_OK(gamnum_warm_up(context));
    gamnum_set_stream(context, NULL);
    EXPECT_OK(gamnum_device_alloc(context, sizeof sent, &memory));
    gamnum_view on_device = gamnum_on_device(gamnum_matrix(memory, 2, 2));
    EXPECT_OK(gamnum_copy(context, gamnum_matrix(sent, 2, 2), on_device));
    EXPECT_OK(gamnum_copy(context, on_device, gamnum_transposed(gamnum_matrix(received, 2, 2))));
    EXPECT_VALUES(received, 1, 3, 2, 4);
    EXPECT_OK(gamnum_device_free(context, memory));

    const char *report = "";
    EXPECT_OK(gamnum_doctor(context, &report));
    EXPECT(strstr(report, "Stand-in") != NULL);

    /* A whole calibration takes most of a minute, and the routing tests run one. */
    EXPECT_OK(gamnum_set_option(context, "gpus", "7"));
    EXPECT(gamnum_calibrate(context) == GAMNUM_NO_GPU);
}

void check_contexts(gamnum_context *context) {
    check_names();
    check_options(context);
    check_log(context);
    check_device(context);
}
