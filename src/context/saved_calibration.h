/* A context's saved calibration, and whether it still describes this machine. */
#ifndef GN_CONTEXT_SAVED_CALIBRATION_H
#define GN_CONTEXT_SAVED_CALIBRATION_H

#include "policy/decide.h"

enum { GN_IDENTITY_SIZE = 512 };

/* What a calibration was measured on, besides the thread count. */
typedef enum gn_identity {
    GN_CPU_IDENTITY,
    GN_BLAS_IDENTITY,
    GN_GPU_IDENTITY,
    GN_IDENTITIES
} gn_identity;

typedef struct gn_saved_calibration {
    bool found;           /* there is a file, good or not */
    bool in_usual_folder; /* rather than in the host's own */
    bool gpu_checked;     /* its identity was compared with the loaded devices */
    char identity[GN_IDENTITIES][GN_IDENTITY_SIZE];
    int threads;
    gn_calibration measured;
    char defect[GN_MESSAGE_SIZE];      /* why it can never be used, or "" */
    char why_ignored[GN_MESSAGE_SIZE]; /* that, or what differs for now */
} gn_saved_calibration;

/* GN_GPU_IDENTITY loads CUDA. */
void gn_identify(gn_identity which, char text[GN_IDENTITY_SIZE]);

/* Records a defect if the calibration was measured on another processor, BLAS or GPU. */
void gn_check_identity(gn_saved_calibration *saved, gn_identity which);

/* The measurements if they apply with this many threads, or else NULL with why_ignored set. It goes
 * by what is known without loading CUDA. */
const gn_calibration *gn_calibration_in_force(gn_saved_calibration *saved, int threads);

#endif
