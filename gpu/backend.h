/* The GPU back end, as the router sees it. Nothing here touches CUDA before gn_gpu_load. */
#ifndef GN_GPU_BACKEND_H
#define GN_GPU_BACKEND_H

#include "base/job.h"

/* A set of devices is a bit for each. */
enum { GN_MAX_DEVICES = 16, GN_ALL_DEVICES = (1 << GN_MAX_DEVICES) - 1 };

/* Writes a set as "0,2". */
void gn_list_devices(unsigned set, char *text, size_t size);

/* Compute capability 7.5: the least for our kernels, and for CUDA 13's libraries. */
enum { GN_LEAST_CAPABILITY = 75 };

typedef struct gn_gpu_info {
    char name[128];
    int major, minor; /* compute capability */
    int64_t total_bytes;
    double f64_flops, f32_flops; /* nominal, a second */
} gn_gpu_info;

typedef struct gn_gpu_system {
    int device_count; /* 0 when CUDA is unusable */
    bool forked;      /* unusable because this process was forked after the load */
    char why_not[GN_MESSAGE_SIZE];
    char versions[128]; /* of the driver, cuSOLVER and cuBLAS */
    bool built_with_kernels;
    gn_gpu_info device[GN_MAX_DEVICES];
} gn_gpu_system;

/* Loads CUDA once a process. A child forked after that sees no devices. */
const gn_gpu_system *gn_gpu_load(void);

/* Whether gn_gpu_load would cost nothing. */
bool gn_gpu_is_loaded(void);

/* Why a device was taken out of use, or NULL. */
const char *gn_gpu_retired(int device);

/* Takes the fastest idle device of a set, or else the first that comes free, and returns it. With
 * `wait` false, returns -1 instead of waiting. */
int gn_gpu_acquire(unsigned wanted, bool wait);
void gn_gpu_release(int device);

/* The device that holds an address, or -1. */
int gn_gpu_locate(const void *data);

/* Gives back memory from gn_gpu_allocate. False if it is not that. */
bool gn_gpu_free(void *data);

/* Gives the driver back any excess of pooled memory on idle devices. */
void gn_gpu_trim(void);

/* The rest need the device acquired. */

/* Returns GAMNUM_OK, or why it stopped after result->finished items. Host operands of the other
 * items can still be run elsewhere. */
gamnum_status gn_gpu_run(int device, const gn_job *job, gn_result *result);

/* Makes the device's context, streams, handles and pinned memory. */
gamnum_status gn_gpu_warm_up(int device, const gn_settings *settings, gn_result *result);

typedef enum gn_kernel_state {
    GN_KERNELS_NATIVE,
    GN_KERNELS_FROM_PTX, /* which the driver compiles on first use */
    GN_KERNELS_NOT_BUILT,
    GN_KERNELS_NOT_FOR_CARD,
    GN_KERNELS_NOT_FOR_DRIVER /* it cannot compile their PTX */
} gn_kernel_state;

/* Opens the device, to learn whether our own kernels run there. */
gamnum_status gn_gpu_kernel_state(int device, const gn_settings *settings, gn_kernel_state *state,
                                  gn_result *result);

/* Opens the device, and gives what gn_gpu_run would for want of our own kernels. */
gamnum_status gn_gpu_would_take(int device, const gn_job *job, gn_result *result);

/* Bytes that a job could use; 0 if the device cannot be opened. */
int64_t gn_gpu_free_bytes(int device, const gn_settings *settings);

/* Pooled memory that outlasts the call. */
gamnum_status gn_gpu_allocate(int device, const gn_settings *settings, int64_t bytes, void **data,
                              gn_result *result);

/* Copies between views in any layout, of which at least one is on the device. */
gamnum_status gn_gpu_copy(int device, const gn_settings *settings, gamnum_view from, gamnum_view to,
                          gn_result *result);

#endif
