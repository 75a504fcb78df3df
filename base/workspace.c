#include "base/workspace.h"

#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64 };

int64_t gn_carve(void *memory, const gn_array *arrays, size_t count) {
    int64_t used = 0;
    for (const gn_array *array = arrays; array < arrays + count; array++) {
        double bytes = (double)array->rows * (double)array->cols * (double)array->element_size;
        if (array->rows < 0 || array->cols < 0 || (double)used + bytes > GN_LARGEST_SPAN) {
            return -1;
        }
        if (memory) {
            void *start = (char *)memory + used;
            if (array->view) {
                *array->view = gamnum_matrix(start, array->rows, array->cols);
            } else {
                memcpy(array->pointer, &start, sizeof start);
            }
        }
        used += gn_round_up(array->rows * array->cols * (int64_t)array->element_size, ALIGNMENT);
    }
    return used;
}

/* Unlike aligned_alloc and memset, calloc leaves large arrays unmapped until they are used. */
void *gn_workspace(const gn_array *arrays, size_t count) {
    int64_t bytes = gn_carve(NULL, arrays, count);
    char *memory = bytes < 0 ? NULL : calloc((size_t)bytes + ALIGNMENT, 1);
    if (memory) {
        gn_carve(memory + (ALIGNMENT - (uintptr_t)memory % ALIGNMENT), arrays, count);
    }
    return memory;
}

void *gn_unzeroed_workspace(const gn_array *arrays, size_t count) {
    void *memory = gn_allocate(gn_carve(NULL, arrays, count), 1);
    gn_carve(memory, arrays, count);
    return memory;
}
