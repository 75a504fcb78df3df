/* Linked with images.c into a suite, this makes the stand-in a GPU that runs our kernels. */
#include "tests/standin/standin.h"

__attribute__((constructor)) static void run_our_kernels(void) { standin.runs_kernels = true; }
