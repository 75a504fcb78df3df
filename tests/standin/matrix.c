#include "tests/standin/matrix.h"

#include <math.h>
#include <stdlib.h>

static int64_t element_bytes(cudaDataType type) {
    REQUIRE(type == CUDA_R_64F || type == CUDA_R_32F || type == CUDA_R_16F);
    if (type == CUDA_R_16F) {
        return 2;
    }
    return type == CUDA_R_64F ? 8 : 4;
}

static void *elements_of(device_matrix matrix) {
    REQUIRE(matrix.rows > 0 && matrix.cols > 0 && matrix.ld >= matrix.rows);
    int64_t size = element_bytes(matrix.type);
    REQUIRE((uintptr_t)matrix.address % (uintptr_t)size == 0);
    int64_t extent = (matrix.cols - 1) * matrix.ld + matrix.rows;
    return standin_resolve(matrix.address, (size_t)(extent * size));
}

static double from_half(uint16_t bits) {
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    double magnitude = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31) {
        magnitude = fraction ? NAN : INFINITY;
    }
    return bits >> 15 ? -magnitude : magnitude;
}

static double element_at(const void *elements, cudaDataType type, int64_t index) {
    switch (type) {
    case CUDA_R_64F: return ((const double *)elements)[index];
    case CUDA_R_32F: return ((const float *)elements)[index];
    default: return from_half(((const uint16_t *)elements)[index]);
    }
}

device_matrix matrix_shifted(device_matrix matrix, int64_t elements) {
    matrix.address = (const char *)matrix.address + elements * element_bytes(matrix.type);
    return matrix;
}

device_matrix matrix_in_array(device_matrix array, int64_t item) {
    void *const *entry = (void *const *)array.address + item;
    array.address = *(void **)standin_resolve(entry, sizeof *entry);
    return array;
}

double *matrix_load(device_matrix matrix) {
    const void *elements = elements_of(matrix);
    double *values = standin_allocate((size_t)(matrix.rows * matrix.cols) * sizeof *values);
    for (int64_t col = 0; col < matrix.cols; col++) {
        for (int64_t row = 0; row < matrix.rows; row++) {
            values[row + col * matrix.rows] =
                element_at(elements, matrix.type, row + col * matrix.ld);
        }
    }
    return values;
}

void matrix_store(device_matrix matrix, double *values) {
    REQUIRE(matrix.type != CUDA_R_16F);
    void *elements = elements_of(matrix);
    for (int64_t col = 0; col < matrix.cols; col++) {
        for (int64_t row = 0; row < matrix.rows; row++) {
            double value = values[row + col * matrix.rows];
            if (matrix.type == CUDA_R_64F) {
                ((double *)elements)[row + col * matrix.ld] = value;
            } else {
                ((float *)elements)[row + col * matrix.ld] = (float)value;
            }
        }
    }
    free(values);
}
