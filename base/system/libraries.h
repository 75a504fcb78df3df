/* Shared libraries. None is ever closed. */
#ifndef GN_BASE_SYSTEM_LIBRARIES_H
#define GN_BASE_SYSTEM_LIBRARIES_H

#include <stddef.h>

typedef void (*gn_function)(void);

/* Opens a library by its file name, or writes why it could not and returns NULL. Windows looks
 * beside the program, in the system's folder, under CUDA_PATH and along PATH, but never in the
 * current folder. */
void *gn_open_library(const char *name, char *why, size_t size);

/* NULL if neither the library nor, except on Windows, one that it depends on has the function. */
gn_function gn_find_function(void *library, const char *name);

/* The library from which our own calls get the function `name`, whose address to us is `linked`.
 * Writes its path. Returns NULL, and may write nothing, if the function is part of the program. */
void *gn_library_serving(const char *name, gn_function linked, char *path, size_t size);

/* Keeps our code mapped even if the host unloads it, for threads that outlive calls. */
void gn_stay_loaded(void);

#endif
