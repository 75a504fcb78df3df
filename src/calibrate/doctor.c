/* A report for people on what the library finds on this machine. */
#include "base/system/cuda_names.h"
#include "cpu/blas/identity.h"
#include "cpu/blas/threads.h"
#include "cpu/simd/levels.h"
#include "gpu/backend.h"
#include "src/calibrate/calibration_file.h"

#include <stdlib.h>
#include <string.h>

/* Enough for the longest message about each of the most devices. */
enum { REPORT_SIZE = (GN_MAX_DEVICES + 8) * 2 * GN_MESSAGE_SIZE + GN_PATH_SIZE };

#define SAY(...) gn_append(context->report, REPORT_SIZE, __VA_ARGS__)

static void describe_cpu(gamnum_context *context) {
    gn_blas_report blas = gn_blas_describe();
    SAY("\nCPU\n  gamnum's kernels: %s\n", gn_simd(GAMNUM_F64)->name);
    gn_blas_kind kind = gn_host_blas()->kind;
    if (kind == GN_BLAS_OPENBLAS) {
        SAY("  BLAS: %s\n  BLAS kernels: %s\n", blas.config, blas.core);
    } else {
        SAY("  BLAS: %s (%s)\n", blas.config, gn_host_blas()->name);
    }
    if (kind != GN_BLAS_UNKNOWN) {
        SAY("  BLAS threads: %d\n", gn_blas_usual_threads());
    }
    if (kind == GN_BLAS_REFERENCE) {
        SAY("  Advice: large problems would run many times faster on an optimized BLAS.\n");
    }
    if (!gn_blas_allows_threads()) {
        SAY("  Note: this BLAS may start threads that gamnum cannot stop, or be unsafe to call\n"
            "    from several, so passes that call it use one thread of gamnum's.\n");
    }
    if (blas.better_core) {
        SAY("  Advice: OpenBLAS has misread this processor and chosen its slowest kernels.\n"
            "    Set OPENBLAS_CORETYPE=%s in the environment, or install a newer OpenBLAS.\n",
            blas.better_core);
    }
}

static void describe_kernels(gamnum_context *context, const gn_gpu_info *info,
                             gn_kernel_state state) {
    int capability = 10 * info->major + info->minor;
    bool run = state == GN_KERNELS_NATIVE || state == GN_KERNELS_FROM_PTX;
    SAY("usable%s\n", run ? "" : " for the vendor's routines alone, so fits stay on the CPU");
    if (state == GN_KERNELS_NATIVE) {
        return;
    }
    if (capability < GN_LEAST_CAPABILITY) {
        SAY("  Advice: gamnum's kernels need compute capability 7.5 or more.\n");
    } else if (state == GN_KERNELS_NOT_BUILT) {
        SAY("  Advice: build gamnum again with nvcc from CUDA 12 or later on PATH.\n");
    } else {
        SAY("  Advice: this build has no native code for the card%s.\n"
            "    Build gamnum again with --with-cuda-archs=%d, or in R with "
            "GAMNUM_CUDA_ARCHS=%d.\n",
            state == GN_KERNELS_NOT_FOR_CARD ? ""
            : run ? ", so the driver compiles each\n    kernel on first use, which can take many "
                    "seconds until its cache has them"
                  : ", and the driver cannot compile\n    its PTX. A newer driver may",
            capability, capability);
    }
}

/* Opens the device too: one that the driver lists may still be full or reserved. */
static bool describe_device(gamnum_context *context, int device, const gn_gpu_info *info) {
    SAY("  device %d: %s, compute capability %d.%d, %.1f GiB: ", device, info->name, info->major,
        info->minor, (double)info->total_bytes / 0x1p30);
    if (!(context->allowed_gpus >> device & 1)) {
        SAY("left out by the gpus option\n");
        return false;
    }
    const char *trouble = gn_gpu_retired(device);
    gn_result result = {0};
    gn_kernel_state state = GN_KERNELS_NOT_BUILT;
    if (!trouble) {
        gn_gpu_acquire(1U << device, true);
        gamnum_status status = gn_gpu_warm_up(device, &context->settings, &result);
        if (status == GAMNUM_OK) {
            status = gn_gpu_kernel_state(device, &context->settings, &state, &result);
        }
        gn_gpu_release(device);
        trouble = status == GAMNUM_OK ? NULL : result.message;
    }
    if (trouble) {
        SAY("not usable: %s\n", trouble);
    } else {
        describe_kernels(context, info, state);
    }
    return !trouble;
}

static void describe_gpus(gamnum_context *context) {
    SAY("\nGPU\n");
    if (context->policy.device == GN_DEVICE_CPU) {
        SAY("  not looked for, since device is cpu\n");
        return;
    }
    const gn_gpu_system *system = gn_gpu_load();
    SAY("  gamnum's kernels: %s\n", system->built_with_kernels ? "built in" : "not built");
    if (system->versions[0]) {
        SAY("  libraries: %s\n", system->versions);
    }
    int usable = 0;
    for (int device = 0; device < system->device_count; device++) {
        usable += describe_device(context, device, &system->device[device]);
    }
    if (system->device_count == 0) {
        SAY("  none is usable: %s\n", system->why_not);
    }

    if (GN_WHY_NO_CUDA[0]) {
        return;
    }
    if (system->forked) {
        SAY("  Advice: CUDA does not survive fork. To use a GPU in workers, start them as new\n"
            "    processes, or fork before the parent uses it.\n");
    } else if (system->device_count == 0) {
        SAY("  Advice: everything runs on the CPU, which needs nothing more. For an NVIDIA GPU:\n"
            "    - install the driver, until nvidia-smi lists the card;\n"
            "    - install cuSOLVER and cuBLAS from CUDA 12 or 13, no newer than the driver;\n"
            "    - " GN_CUDA_PATH_ADVICE ";\n"
            "    - check CUDA_VISIBLE_DEVICES, and that a container was given the GPU.\n");
    } else if (usable == 0) {
        SAY("  Advice: everything runs on the CPU. Check the gpus option, and whether nvidia-smi\n"
            "    shows the card full or reserved. After a fault, start a new process.\n");
    }
}

static void describe_calibration(gamnum_context *context) {
    char path[GN_PATH_SIZE];
    gn_calibration_review(context);
    SAY("\nCalibration\n");
    if (!context->calibration.found ||
        !gn_calibration_path(context->calibration.in_usual_folder, path)) {
        SAY("  none; with a GPU, gamnum calibrate (in R, calibrate_routes()) measures where it "
            "starts to pay\n");
    } else if (context->policy.calibration) {
        SAY("  %s: in use\n", path);
    } else {
        SAY("  %s: ignored, because %s\n  Advice: calibrate again.\n", path,
            context->calibration.why_ignored);
    }
}

static void describe_options(gamnum_context *context) {
    SAY("\nOptions\n");
    const gamnum_option *option = NULL;
    for (int index = 0; (option = gamnum_option_at(index)); index++) {
        SAY("  %-18s %-10s ", option->name, gamnum_get_option(context, option->name));
        if (context->options_set >> index & 1) {
            SAY("set by you (the default is %s)\n", option->default_value);
        } else {
            bool calibrated = context->policy.calibration && strstr(option->name, "_min_");
            SAY("%s\n", calibrated ? "calibrated" : "default");
        }
    }
}

gamnum_status gamnum_doctor(gamnum_context *context, const char **report) {
    if (!context) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    if (!report) {
        return gn_fail(context, GAMNUM_INVALID_ARGUMENT, "doctor: report is NULL");
    }
    if (!context->report) {
        context->report = malloc(REPORT_SIZE);
    }
    *report = context->report;
    if (!context->report) {
        return gn_fail(context, GAMNUM_OUT_OF_MEMORY, "doctor: out of memory");
    }
    gn_format(context->report, REPORT_SIZE, "gamnum %s\n", gamnum_version());
    describe_cpu(context);
    describe_gpus(context);
    describe_calibration(context);
    describe_options(context);
    return GAMNUM_OK;
}
