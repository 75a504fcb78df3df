/* Device matrices as cuSOLVER and cuBLAS take them. All arithmetic is done in double. */
#ifndef GN_TESTS_STANDIN_MATRIX_H
#define GN_TESTS_STANDIN_MATRIX_H

#include "tests/standin/internal.h"

typedef struct device_matrix {
    const void *address;
    cudaDataType type;
    int64_t rows, cols, ld;
} device_matrix;

/* A cuSOLVER or cuBLAS handle. */
typedef struct library_handle {
    standin_handle handle;
    CUstream stream;
} library_handle;

/* The matrix that lies so many elements further on. */
device_matrix matrix_shifted(device_matrix matrix, int64_t elements);

/* The matrix to which an entry points, where `array.address` is a device array of pointers. */
device_matrix matrix_in_array(device_matrix array, int64_t item);

/* A packed copy of the elements, for the caller to free. */
double *matrix_load(device_matrix matrix);

/* Writes packed elements back, and frees them. */
void matrix_store(device_matrix matrix, double *values);

/* The version of a library that reports `major`.0.0. */
static inline int version_part(libraryPropertyType part, int major) {
    return part == MAJOR_VERSION ? major : 0;
}

#endif
