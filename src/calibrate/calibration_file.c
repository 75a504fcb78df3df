/* The calibration file: a first line with the format's version, `key value` lines, and `end`. */
#include "src/calibrate/calibration_file.h"

#include "base/parallel.h"
#include "src/route/explain.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FORMAT_VERSION = 1, LARGEST_FILE = 1 << 16 };

static const char *const identity_keys[GN_IDENTITIES] = {"cpu", "blas", "gpu"};
static const char blanks[] = " \t\r";

static char host_folder[GN_PATH_SIZE];

void gn_calibration_set_folder(const char *folder) {
    gn_format(host_folder, sizeof host_folder, "%s", folder);
}

bool gn_calibration_path(bool usual, char path[GN_PATH_SIZE]) {
    if (host_folder[0] && !usual) {
        gn_format(path, GN_PATH_SIZE, "%s/calibration", host_folder);
    } else if (gn_config_folder(path)) {
        gn_append(path, GN_PATH_SIZE, "/gamnum/calibration");
    } else {
        return false;
    }
    return strlen(path) < GN_PATH_SIZE - 1; /* or it was cut */
}

bool gn_sample_work(gamnum_context *context, const char *op, int64_t rows, int64_t cols,
                    int64_t count, gn_work *work) {
    gn_job job;
    bool fit = strcmp(op, "pirls_pass") == 0;
    gamnum_view shape = gamnum_batch(GAMNUM_F64, NULL, rows, cols, fit ? 1 : count);
    if (gn_job_of_shape(context, op, shape, 1, &job) != GAMNUM_OK) {
        return false;
    }
    gn_cache cache = {.expected_uses = (double)count};
    if (fit) {
        job.operand[GN_DESIGN_W] = job.operand[GN_DESIGN_OFFSET] = gamnum_none();
        job.operand[GN_DESIGN_RESULT] = gamnum_none();
        job.cache[GN_DESIGN_X] = job.cache[GN_DESIGN_Y] = &cache;
    } else if (job.op->id == GN_OP_CHOL_SOLVE) {
        job.operand[GN_CHOL_L] = gamnum_none();
    }
    *work = gn_work_of(&job);
    return true;
}

/* ---- Reading ---- */

/* True if the rest of the line is exactly `count` finite numbers, none negative. */
static bool read_numbers(char **rest, int count, double *numbers) {
    for (int index = 0; index < count; index++) {
        const char *word = strtok_r(NULL, blanks, rest);
        if (!word || !gn_parse_number(word, &numbers[index]) ||
            !(numbers[index] >= 0 && numbers[index] < 0x1p62)) {
            return false;
        }
    }
    return !strtok_r(NULL, blanks, rest);
}

static bool read_sample(gamnum_context *context, char **rest, gn_calibration *measured) {
    const char *op = strtok_r(NULL, blanks, rest);
    double number[5];
    if (!op || !read_numbers(rest, 5, number) || measured->sample_count == GN_MOST_SAMPLES ||
        fmin(fmin(number[0], number[1]), number[2]) < 1 || fmin(number[3], number[4]) < 1e-9) {
        return false;
    }
    gn_sample *sample = &measured->samples[measured->sample_count++];
    sample->seconds = (gn_estimate){number[3], number[4]};
    return gn_sample_work(context, op, (int64_t)number[0], (int64_t)number[1], (int64_t)number[2],
                          &sample->work);
}

/* Each required key has a bit in `seen`. */
enum {
    SEEN_GATE = GN_IDENTITIES,
    SEEN_THREADS = SEEN_GATE + GN_GATE_COUNT,
    SEEN_STARTUP,
    SEEN_END
};

static bool read_entry(gamnum_context *context, gn_saved_calibration *saved, const char *key,
                       char **rest, unsigned *seen) {
    double threads = 0;
    for (int which = 0; which < GN_IDENTITIES; which++) {
        if (strcmp(key, identity_keys[which]) == 0) {
            *seen |= 1U << which;
            gn_format(saved->identity[which], GN_IDENTITY_SIZE, "%s",
                      *rest + strspn(*rest, blanks));
            return true;
        }
    }
    for (int gate = 0; gate < GN_GATE_COUNT; gate++) {
        if (strcmp(key, gn_gate_name((gn_gate)gate)) == 0) {
            *seen |= 1U << (SEEN_GATE + gate);
            return read_numbers(rest, 1, &saved->measured.gate[gate]);
        }
    }
    if (strcmp(key, "threads") == 0 && read_numbers(rest, 1, &threads) &&
        threads <= GN_MAX_THREADS) {
        *seen |= 1U << SEEN_THREADS;
        saved->threads = (int)threads;
        return true;
    }
    if (strcmp(key, "startup_seconds") == 0) {
        *seen |= 1U << SEEN_STARTUP;
        return read_numbers(rest, 1, &saved->measured.startup_seconds);
    }
    if (strcmp(key, "end") == 0) {
        *seen |= 1U << SEEN_END;
        return true;
    }
    return strcmp(key, "time") == 0 && read_sample(context, rest, &saved->measured);
}

static void parse(gamnum_context *context, gn_saved_calibration *saved, char *text) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    text += strncmp(text, byte_order_mark, 3) == 0 ? 3 : 0;
    double version = 0;
    unsigned seen = 0;
    for (int number = 1; text; number++) {
        char *line = text;
        text = strchr(line, '\n');
        if (text) {
            *text++ = '\0';
        }
        for (size_t length = strlen(line); length > 0 && strchr(blanks, line[length - 1]);) {
            line[--length] = '\0';
        }
        char *rest = NULL;
        const char *key = strtok_r(line, blanks, &rest);
        if (!key || key[0] == '#') {
            continue;
        }
        bool good = version > 0 ? read_entry(context, saved, key, &rest, &seen)
                                : strcmp(key, "gamnum-calibration") == 0 &&
                                      read_numbers(&rest, 1, &version);
        if (!good) {
            gn_format(saved->defect, sizeof saved->defect, "line %d is damaged", number);
            return;
        }
        if (version != FORMAT_VERSION) {
            gn_format(saved->defect, sizeof saved->defect,
                      "it has format %g, and this release reads format %d", version,
                      FORMAT_VERSION);
            return;
        }
    }
    if (seen != (2U << SEEN_END) - 1) {
        gn_format(saved->defect, sizeof saved->defect, "it is incomplete");
    }
    for (int index = 0; index < saved->measured.sample_count; index++) {
        gn_prepare_sample(&saved->measured.samples[index], saved->threads);
    }
}

static void read_from(gamnum_context *context, gn_saved_calibration *saved, bool usual) {
    char path[GN_PATH_SIZE];
    char *text = NULL;
    size_t length = 0;
    int error = gn_calibration_path(usual, path)
                    ? gn_read_file(path, LARGEST_FILE + 1, &text, &length)
                    : ENOENT;
    if (error == ENOENT) {
        return;
    }
    saved->found = true;
    saved->in_usual_folder = usual;
    if (error != 0) {
        gn_format(saved->defect, sizeof saved->defect, "it cannot be read: %s", strerror(error));
    } else if (length > LARGEST_FILE) {
        gn_format(saved->defect, sizeof saved->defect, "it is over %d bytes", LARGEST_FILE);
    } else {
        parse(context, saved, text);
    }
    free(text);
}

void gn_calibration_read(gamnum_context *context, gn_saved_calibration *saved) {
    read_from(context, saved, false);
    if (!saved->found && host_folder[0]) {
        read_from(context, saved, true);
    }
}

/* ---- Writing ---- */

static void format(const gn_saved_calibration *saved, char *text) {
    const gn_calibration *measured = &saved->measured;
    gn_format(text, LARGEST_FILE, "gamnum-calibration %d\n", FORMAT_VERSION);
    for (int which = 0; which < GN_IDENTITIES; which++) {
        gn_append(text, LARGEST_FILE, "%s %s\n", identity_keys[which], saved->identity[which]);
    }
    gn_append(text, LARGEST_FILE, "threads %d\nstartup_seconds %.3g\n", saved->threads,
              measured->startup_seconds);
    for (int gate = 0; gate < GN_GATE_COUNT; gate++) {
        gn_append(text, LARGEST_FILE, "%s %.0f\n", gn_gate_name((gn_gate)gate),
                  measured->gate[gate]);
    }
    gn_append(text, LARGEST_FILE, "# op rows cols count cpu_seconds gpu_seconds\n");
    for (int index = 0; index < measured->sample_count; index++) {
        const gn_work *work = &measured->samples[index].work;
        gn_estimate seconds = measured->samples[index].seconds;
        gn_append(text, LARGEST_FILE, "time %s %" PRId64 " %" PRId64 " %.0f %.4g %.4g\n",
                  work->op->name, work->m, work->n, (double)work->count * work->expected_uses,
                  seconds.cpu_seconds, seconds.gpu_seconds);
    }
    gn_append(text, LARGEST_FILE, "end\n");
}

gamnum_status gn_calibration_write(gamnum_context *context, const gn_saved_calibration *saved) {
    char path[GN_PATH_SIZE];
    if (!gn_calibration_path(false, path)) {
        return gn_fail(context, GAMNUM_IO_ERROR,
                       "calibrate: neither XDG_CONFIG_HOME nor " GN_HOME_VARIABLE
                       " names a folder to save in");
    }
    char *text = malloc(LARGEST_FILE);
    if (!text) {
        return gn_fail(context, GAMNUM_OUT_OF_MEMORY, "calibrate: out of memory");
    }
    format(saved, text);
    int error = gn_replace_file(path, text);
    free(text);
    return error == 0 ? GAMNUM_OK
                      : gn_fail(context, GAMNUM_IO_ERROR, "calibrate: cannot write %s: %s", path,
                                strerror(error));
}
