#include "gpu/runtime/modules.h"

#include "base/system/compiler.h"

#include <stddef.h>

/* The build defines it as MODULE(name, path) for each fat binary that it made. */
#ifndef GN_MODULES
#define GN_MODULES
#endif

#define MODULE(name, path) GN_EMBED(gn_image_##name, path)
GN_MODULES
#undef MODULE

#define MODULE(name, path) {#name, gn_image_##name},
const gn_module_image gn_module_images[] = {GN_MODULES{NULL, NULL}};
