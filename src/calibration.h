/* A context's saved calibration: the file, and whether it still describes this machine. */
#ifndef GN_CALIBRATION_H
#define GN_CALIBRATION_H

#include "policy/decide.h"

enum { GN_IDENTITY_SIZE = 512, GN_PATH_SIZE = 4096 };

/* What a calibration was measured on, besides the thread count. */
typedef enum gn_identity {
    GN_CPU_IDENTITY,
    GN_BLAS_IDENTITY,
    GN_GPU_IDENTITY,
    GN_IDENTITIES
} gn_identity;

typedef struct gn_saved_calibration {
    bool found; /* there is a file, good or not */
    char identity[GN_IDENTITIES][GN_IDENTITY_SIZE];
    int threads;
    gn_calibration measured;
    char defect[GN_MESSAGE_SIZE];      /* why it can never be used, or "" */
    char why_ignored[GN_MESSAGE_SIZE]; /* that, or what differs for now */
} gn_saved_calibration;

/* False where neither XDG_CONFIG_HOME nor HOME names a folder. */
bool gn_calibration_path(char path[GN_PATH_SIZE]);

/* A file that is missing is no calibration; one that is damaged has a defect. */
void gn_calibration_read(gamnum_context *context, gn_saved_calibration *saved);

/* Replaces the file in one step, so that a reader sees the old one or the new one. */
gamnum_status gn_calibration_write(gamnum_context *context, const gn_saved_calibration *saved);

/* Fills a sample's work from its shape. For a fit, `count` is its passes over X. */
bool gn_sample_work(gamnum_context *context, const char *op, int64_t rows, int64_t cols,
                    int64_t count, gn_work *work);

/* GN_GPU_IDENTITY loads CUDA. */
void gn_identify(gn_identity which, char text[GN_IDENTITY_SIZE]);

/* gamnum_calibrate. Each series gets its smallest shape whatever the budget. */
gamnum_status gn_calibrate_within(gamnum_context *context, double budget_seconds);

/* Reads the file into a new context. */
void gn_calibration_start(gamnum_context *context);

/* Puts the calibration in force or sets it aside, by what is known without loading CUDA. */
void gn_calibration_review(gamnum_context *context);

#endif
