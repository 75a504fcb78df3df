/* The fat binaries embedded in this build. */
#ifndef GN_GPU_RUNTIME_MODULES_H
#define GN_GPU_RUNTIME_MODULES_H

typedef struct gn_module_image {
    const char *name;
    const unsigned char *image;
} gn_module_image;

/* Ends with a NULL name, at once in a build without nvcc. */
extern const gn_module_image gn_module_images[];

#endif
