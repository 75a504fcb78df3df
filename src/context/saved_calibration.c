#include "src/context/saved_calibration.h"

#include "base/system/processor.h"
#include "cpu/blas/lapack.h"
#include "gpu/backend.h"

#include <string.h>

void gn_identify(gn_identity which, char text[GN_IDENTITY_SIZE]) {
    text[0] = '\0';
    if (which == GN_CPU_IDENTITY) {
        gn_processor_name(text, GN_IDENTITY_SIZE);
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

void gn_check_identity(gn_saved_calibration *saved, gn_identity which) {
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

const gn_calibration *gn_calibration_in_force(gn_saved_calibration *saved, int threads) {
    if (!saved->gpu_checked && gn_gpu_is_loaded()) {
        saved->gpu_checked = true;
        gn_check_identity(saved, GN_GPU_IDENTITY);
    }
    saved->why_ignored[0] = '\0';
    if (saved->defect[0]) {
        gn_format(saved->why_ignored, sizeof saved->why_ignored, "%s", saved->defect);
    } else if (saved->found && saved->threads != threads) {
        gn_format(saved->why_ignored, sizeof saved->why_ignored, "it is for threads=%d, not %d",
                  saved->threads, threads);
    }
    return saved->found && !saved->why_ignored[0] ? &saved->measured : NULL;
}
