#include "gpu/runtime/modules.h"

#include <stddef.h>

/* The build defines it as MODULE(name, path) for each fat binary that it made. */
#ifndef GN_MODULES
#define GN_MODULES
#endif

#define MODULE(name, path)                                                                         \
    __asm__(".pushsection .rodata\n.balign 64\n"                                                   \
            "gn_image_" #name ": .incbin \"" path "\"\n.popsection");                              \
    extern const unsigned char gn_image_##name[] __attribute__((visibility("hidden")));
GN_MODULES
#undef MODULE

#define MODULE(name, path) {#name, gn_image_##name},
const gn_module_image gn_module_images[] = {GN_MODULES{NULL, NULL}};
