#include "include/gamnum.h"

const char *gamnum_status_name(gamnum_status status) {
    switch (status) {
    case GAMNUM_OK: return "ok";
    case GAMNUM_NOT_POSITIVE_DEFINITE: return "not_positive_definite";
    case GAMNUM_NOT_FINITE: return "not_finite";
    case GAMNUM_NOT_CONVERGED: return "not_converged";
    case GAMNUM_RANK_DEFICIENT: return "rank_deficient";
    case GAMNUM_CANCELLED: return "cancelled";
    case GAMNUM_INVALID_ARGUMENT: return "invalid_argument";
    case GAMNUM_OUT_OF_MEMORY: return "out_of_memory";
    case GAMNUM_TOO_LARGE: return "too_large";
    case GAMNUM_NO_GPU: return "no_gpu";
    case GAMNUM_DEVICE_FAULT: return "device_fault";
    case GAMNUM_DATA_LOST: return "data_lost";
    case GAMNUM_UNSUPPORTED: return "unsupported";
    case GAMNUM_CALLBACK_FAILED: return "callback_failed";
    case GAMNUM_IO_ERROR: return "io_error";
    }
    return "unknown";
}

const char *gamnum_version(void) { return PACKAGE_VERSION; }
