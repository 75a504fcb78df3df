/* Launching our own kernels. Each NAME.cu under gpu is a module, loaded on first use. */
#ifndef GN_GPU_RUNTIME_LAUNCH_H
#define GN_GPU_RUNTIME_LAUNCH_H

#include "gpu/runtime/lease.h"

typedef struct gn_grid {
    int64_t x, y, z; /* blocks; y and z default to 1 and go up to 65535 */
    int threads;
    int64_t shared_bytes;
} gn_grid;

/* Queues the kernel `name` with the struct that `arguments` points to. */
void gn_launch(gn_lease *lease, const char *module, const char *name, gn_grid grid,
               const void *arguments);

/* The name of a kernel that exists as NAME_f32 and NAME_f64. */
#define GN_TYPED_NAME(type, name) ((type) == GAMNUM_F32 ? name "_f32" : name "_f64")

/* Whether this build has kernels and the device accepts them. */
bool gn_kernels_load(gn_lease *lease);

/* Once they have loaded, notes in the device what they were compiled for. */
void gn_learn_kernel_versions(gn_lease *lease);

#endif
