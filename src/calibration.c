/* Whether a saved calibration describes this machine. */
#include "src/calibration.h"

#include "cpu/lapack.h"
#include "gpu/backend.h"
#include "src/context.h"
#include "src/explain.h"

#include <stdio.h>
#include <string.h>

bool gn_sample_work(gamnum_context *context, const char *op, int64_t rows, int64_t cols,
                    int64_t count, gn_work *work) {
    gn_job job;
    bool fit = strcmp(op, "pirls_pass") == 0;
    gamnum_view shape = gamnum_batch(GAMNUM_F64, NULL, rows, cols, fit ? 1 : count);
    if (gn_imagine_job(context, op, shape, 1, &job) != GAMNUM_OK) {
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

static void identify_cpu(char *text) {
    char line[GN_IDENTITY_SIZE];
    FILE *info = fopen("/proc/cpuinfo", "re");
    gn_format(text, GN_IDENTITY_SIZE, "unknown");
    while (info && fgets(line, sizeof line, info)) {
        /* x86 names its processors, and Arm numbers them. */
        if (sscanf(line, "model name : %511[^\n]", text) == 1 ||
            sscanf(line, "CPU part : %511[^\n]", text) == 1) {
            break;
        }
    }
    if (info) {
        (void)fclose(info);
    }
}

void gn_identify(gn_identity which, char text[GN_IDENTITY_SIZE]) {
    text[0] = '\0';
    if (which == GN_CPU_IDENTITY) {
        identify_cpu(text);
    } else if (which == GN_BLAS_IDENTITY) {
        gn_blas_report blas = gn_blas_describe();
        gn_format(text, GN_IDENTITY_SIZE, "%s; %s kernels; %d threads", blas.config, blas.core,
                  blas.threads);
    } else {
        const gn_gpu_system *system = gn_gpu_load();
        for (int device = 0; device < system->device_count; device++) {
            gn_append(text, GN_IDENTITY_SIZE, "%s; ", system->device[device].name);
        }
        gn_append(text, GN_IDENTITY_SIZE, "%s",
                  system->device_count == 0    ? "none"
                  : system->built_with_kernels ? "gamnum's kernels"
                                               : "vendor routines");
    }
    /* The file's reader drops blanks at the end of a line, and some processors' names have them. */
    for (size_t length = strlen(text); length > 0 && text[length - 1] == ' ';) {
        text[--length] = '\0';
    }
}

static void check_identity(gn_saved_calibration *saved, gn_identity which) {
    static const char *const names[] = {"processor", "BLAS", "GPU"};
    char now[GN_IDENTITY_SIZE];
    if (!saved->found || saved->defect[0]) {
        return;
    }
    gn_identify(which, now);
    if (strcmp(now, saved->identity[which]) != 0) {
        gn_format(saved->defect, sizeof saved->defect, "it is for another %s: \"%s\", not \"%s\"",
                  names[which], saved->identity[which], now);
    }
}

void gn_calibration_review(gamnum_context *context) {
    gn_saved_calibration *saved = &context->calibration;
    if (!context->gpu_identified && gn_gpu_is_loaded()) {
        context->gpu_identified = true;
        check_identity(saved, GN_GPU_IDENTITY);
    }
    saved->why_ignored[0] = '\0';
    if (saved->defect[0]) {
        gn_format(saved->why_ignored, sizeof saved->why_ignored, "%s", saved->defect);
    } else if (saved->found && saved->threads != context->settings.threads) {
        gn_format(saved->why_ignored, sizeof saved->why_ignored, "it is for threads=%d, not %d",
                  saved->threads, context->settings.threads);
    }
    context->policy.calibration = saved->found && !saved->why_ignored[0] ? &saved->measured : NULL;
}

void gn_calibration_start(gamnum_context *context) {
    gn_calibration_read(context, &context->calibration);
    check_identity(&context->calibration, GN_CPU_IDENTITY);
    check_identity(&context->calibration, GN_BLAS_IDENTITY);
    context->message[0] = '\0'; /* a sample that makes no job is no failure of the caller's */
}
