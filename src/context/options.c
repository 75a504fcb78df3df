/* The one table of options, behind the setters, the variables and the command's flags. */
#include "src/context/options.h"

#include "base/parallel.h"
#include "gpu/backend.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* More threads than this no longer fill the bus any faster. The R package allows fewer. */
#ifndef GN_AUTO_THREADS
#define GN_AUTO_THREADS 8
#endif
#define QUOTED(token) #token
#define DIGITS(number) QUOTED(number)

typedef struct option option;
struct option {
    gamnum_option about;
    const char *expected;
    /* Every value is kept as a number, so that one pair of accessors serves all options. */
    bool (*parse)(const option *self, const char *text, double *value);
    void (*show)(const option *self, double value, char *text, size_t size);
    const char *words[4];
    double least, most;
};

static bool parse_word(const option *self, const char *text, double *value) {
    for (int index = 0; self->words[index]; index++) {
        if (strcasecmp(text, self->words[index]) == 0) {
            *value = index;
            return true;
        }
    }
    return false;
}

static void show_word(const option *self, double value, char *text, size_t size) {
    gn_format(text, size, "%s", self->words[(int)value]);
}

static bool parse_number(const option *self, const char *text, double *value) {
    return gn_parse_number(text, value) && *value >= self->least && *value <= self->most;
}

static bool parse_whole(const option *self, const char *text, double *value) {
    return parse_number(self, text, value) && *value == floor(*value);
}

static void show_number(const option *self, double value, char *text, size_t size) {
    (void)self;
    gn_format(text, size, "%.15g", value);
}

static bool parse_threads(const option *self, const char *text, double *value) {
    if (strcasecmp(text, "auto") != 0) {
        return parse_whole(self, text, value);
    }
    *value = (double)gn_min(GN_AUTO_THREADS, gn_processor_count());
    return true;
}

static bool parse_bytes(const option *self, const char *text, double *value) {
    static const char units[] = "KMGT";
    char digits[GN_OPTION_SIZE];
    gn_format(digits, sizeof digits, "%s", text);
    char *last = digits + strlen(digits) - 1;
    const char *unit = strchr(units, toupper((unsigned char)*last));
    if (unit) {
        *last = '\0';
    }
    bool valid = parse_number(self, digits, value);
    *value = ceil(ldexp(*value, unit ? 10 * (int)(unit - units + 1) : 0));
    return valid && *value <= self->most;
}

static bool parse_gpus(const option *self, const char *text, double *value) {
    unsigned devices = strcasecmp(text, "all") == 0 ? GN_ALL_DEVICES : 0;
    for (bool more = devices == 0; more; text++) {
        char *end = NULL;
        long device = strtol(text, &end, 10);
        if (end == text || device < 0 || (double)device > self->most || (*end && *end != ',')) {
            return false;
        }
        devices |= 1U << device;
        more = *end == ',';
        text = end;
    }
    *value = devices;
    return true;
}

static void show_gpus(const option *self, double value, char *text, size_t size) {
    (void)self;
    if ((unsigned)value == GN_ALL_DEVICES) {
        gn_format(text, size, "all");
    } else {
        gn_list_devices((unsigned)value, text, size);
    }
}

enum {
    DEVICE,
    CHOL,
    SYEVD,
    FLOPS,
    THREADS,
    PRECISION,
    GPUS,
    MEMORY_LIMIT,
    LOG,
    SOLVER,
    OPTION_COUNT
};

static const option options[OPTION_COUNT] = {
    [DEVICE] = {{"device", "GAMNUM_DEVICE", "auto",
                 "auto, cpu or gpu; gpu skips the gates and turns each fallback into an error"},
                "auto, cpu or gpu",
                parse_word,
                show_word,
                .words = {"auto", "cpu", "gpu"}},
    [CHOL] = {{"chol_min_p", "GAMNUM_CHOL_MIN_P", "512",
               "the smallest single Cholesky problem that may go to the GPU"},
              "a whole number from 0",
              parse_whole,
              show_number,
              .most = 1e19},
    [SYEVD] = {{"syevd_min_p", "GAMNUM_SYEVD_MIN_P", "256",
                "the smallest single eigenproblem that may go to the GPU"},
               "a whole number from 0",
               parse_whole,
               show_number,
               .most = 1e19},
    [FLOPS] = {{"batched_min_flops", "GAMNUM_BATCHED_MIN_FLOPS", "1e8",
                "the fewest flops with which a batch, a QR or a design may go to the GPU"},
               "a number from 0",
               parse_number,
               show_number,
               .most = INFINITY},
    [THREADS] =
        {{"threads", "GAMNUM_THREADS", "auto",
          "threads for transfers and gamnum's CPU kernels; auto is the processors, up to " DIGITS(
              GN_AUTO_THREADS)},
         "auto or a whole number from 1 to 256",
         parse_threads,
         show_number,
         .least = 1,
         .most = GN_MAX_THREADS},
    [PRECISION] = {{"precision", "GAMNUM_PRECISION", "full",
                    "full, or tf32 or fp16 to allow reduced precision inside factorizations"},
                   "full, tf32 or fp16",
                   parse_word,
                   show_word,
                   .words = {"full", "tf32", "fp16"}},
    [GPUS] = {{"gpus", "GAMNUM_GPUS", "all", "the CUDA devices that may be used, such as 0,2"},
              "all, or numbers from 0 to 15 with commas between",
              parse_gpus,
              show_gpus,
              .most = GN_MAX_DEVICES - 1},
    [MEMORY_LIMIT] = {{"gpu_memory_limit", "GAMNUM_GPU_MEMORY_LIMIT", "0",
                       "the most bytes to hold on each device, such as 512M or 4G; 0 for no limit"},
                      "a number of bytes, with K, M, G or T after it if you like",
                      parse_bytes,
                      show_number,
                      .most = 0x1p56},
    [LOG] = {{"log", "GAMNUM_LOG", "off", "off, or text or json to print each route to stderr"},
             "off, text or json",
             parse_word,
             show_word,
             .words = {"off", "text", "json"}},
    [SOLVER] = {{"solver", "GAMNUM_SOLVER", "auto",
                 "auto, dense or arrow; auto takes the arrow solver where a factor's levels make "
                 "it cheaper"},
                "auto, dense or arrow",
                parse_word,
                show_word,
                .words = {"auto", "dense", "arrow"}},
};

static void store(gamnum_context *context, int index, double value, bool set_by_user) {
    context->options_set &= ~(1U << index);
    context->options_set |= (unsigned)set_by_user << index;
    switch (index) {
    case DEVICE: context->policy.device = (gn_device_choice)value; break;
    case THREADS: context->settings.threads = (int)value; break;
    case PRECISION: context->settings.precision = (gn_precision)value; break;
    case GPUS: context->allowed_gpus = (unsigned)value; break;
    case MEMORY_LIMIT: context->settings.gpu_memory_limit = (int64_t)value; break;
    case LOG: context->log_format = (gn_log_format)value; break;
    case SOLVER: context->solver = (gn_solver_choice)value; break;
    default: context->policy.gate[index - CHOL] = (gn_threshold){value, set_by_user};
    }
}

static double load(const gamnum_context *context, int index) {
    switch (index) {
    case DEVICE: return context->policy.device;
    case THREADS: return context->settings.threads;
    case PRECISION: return context->settings.precision;
    case GPUS: return context->allowed_gpus;
    case MEMORY_LIMIT: return (double)context->settings.gpu_memory_limit;
    case LOG: return context->log_format;
    case SOLVER: return context->solver;
    default: return gn_gate_value(&context->policy, (gn_gate)(index - CHOL));
    }
}

/* `source` is what the user called the option. */
static gamnum_status assign(gamnum_context *context, int index, const char *source,
                            const char *text) {
    const option *self = &options[index];
    const char *given = text ? text : self->about.default_value;
    /* Shell scripts and .Renviron files leave blanks and carriage returns around values. */
    char trimmed[GN_OPTION_SIZE];
    gn_format(trimmed, sizeof trimmed, "%s", given + strspn(given, " \t"));
    size_t length = strlen(trimmed);
    while (length > 0 && isspace((unsigned char)trimmed[length - 1])) {
        trimmed[--length] = '\0';
    }
    double value = 0;
    if (length == 0 || strlen(given) >= sizeof trimmed || !self->parse(self, trimmed, &value)) {
        return gn_fail(context, GAMNUM_INVALID_ARGUMENT, "%s must be %s, not \"%.80s\"", source,
                       self->expected, given);
    }
    store(context, index, value, text != NULL);
    return GAMNUM_OK;
}

gamnum_status gn_options_start(gamnum_context *context) {
    gamnum_status status = GAMNUM_OK;
    for (int index = 0; index < OPTION_COUNT; index++) {
        const char *variable = options[index].about.variable;
        const char *text = getenv(variable);
        assign(context, index, variable, NULL);
        if (text && *text && assign(context, index, variable, text) != GAMNUM_OK) {
            status = GAMNUM_INVALID_ARGUMENT;
        }
    }
    return status;
}

const gamnum_option *gamnum_option_at(int index) {
    return index >= 0 && index < OPTION_COUNT ? &options[index].about : NULL;
}

static int find(gamnum_context *context, const char *name) {
    if (!context) {
        return -1;
    }
    for (int index = 0; name && index < OPTION_COUNT; index++) {
        if (strcmp(name, options[index].about.name) == 0) {
            return index;
        }
    }
    gn_fail(context, GAMNUM_INVALID_ARGUMENT, "there is no option \"%.80s\"", name ? name : "");
    return -1;
}

gamnum_status gamnum_set_option(gamnum_context *context, const char *name, const char *value) {
    int index = find(context, name);
    return index < 0 ? GAMNUM_INVALID_ARGUMENT : assign(context, index, name, value);
}

const char *gamnum_get_option(gamnum_context *context, const char *name) {
    int index = find(context, name);
    if (index < 0) {
        return NULL;
    }
    gn_calibration_review(context);
    options[index].show(&options[index], load(context, index), context->option_text,
                        sizeof context->option_text);
    return context->option_text;
}
