/* How long a job would take on each side. */
#ifndef GN_POLICY_COST_H
#define GN_POLICY_COST_H

#include "policy/work.h"

typedef struct gn_machine {
    int threads;
    bool cuda_started;
    double gpu_flops;       /* nominal, for the job's type; 0 until the card is known */
    double forgone_seconds; /* what the GPU would have saved this process so far */
} gn_machine;

typedef struct gn_estimate {
    double cpu_seconds, gpu_seconds;
} gn_estimate;

/* A job that was timed on both sides. */
typedef struct gn_sample {
    gn_work work;
    gn_estimate seconds;
    /* gn_prepare_sample derives these, so that a decision takes no logarithm for each sample. */
    double log_order, log_size;
    gn_estimate log_error; /* of the model */
} gn_sample;

void gn_prepare_sample(gn_sample *sample, int threads);

enum { GN_MOST_SAMPLES = 192 };

typedef struct gn_calibration {
    double gate[GN_GATE_COUNT];
    double startup_seconds;
    int sample_count;
    gn_sample samples[GN_MOST_SAMPLES];
} gn_calibration;

/* Loading cuSOLVER and making a CUDA context. */
#define GN_USUAL_STARTUP_SECONDS 0.5

/* `calibration` may be NULL. */
gn_estimate gn_estimate_cost(const gn_work *work, const gn_machine *machine,
                             const gn_calibration *calibration);

#endif
