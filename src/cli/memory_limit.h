/* Keeps OpenBLAS from hanging under ulimit -v or -d. Only Linux enforces those. */
#ifndef CLI_MEMORY_LIMIT_H
#define CLI_MEMORY_LIMIT_H

#include "include/gamnum.h"

#include <stdbool.h>

/* Under a limit, allocates OpenBLAS's buffers and starts its threads. This must come before any
 * context is made, since a context compares the BLAS's threads with the saved calibration's. */
void cli_start_blas(void);

/* Under a limit, lowers the context's threads to those that have room. False if not even one
 * buffer fits: the BLAS must then not be called. */
bool cli_limit_threads(gamnum_context *context);

#endif
