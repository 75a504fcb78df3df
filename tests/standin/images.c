/* A program that links this has it in place of gpu/runtime/modules.c, with or without nvcc. Each
 * image is its module's name, by which the stand-in finds the host versions. */
#include "gpu/runtime/modules.h"
#include "tests/standin/kernels/kernel.h"

#define IMAGE(name) {#name, (const unsigned char *)#name},
const gn_module_image gn_module_images[] = {STANDIN_MODULES(IMAGE){NULL, NULL}};
