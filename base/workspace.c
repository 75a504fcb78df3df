#include "base/workspace.h"

#include "base/system/memory.h"

#include <stdlib.h>
#include <string.h>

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
        used +=
            gn_round_up(array->rows * array->cols * (int64_t)array->element_size, GN_CACHE_LINE);
    }
    return used;
}

/* Returns `memory`, which may be NULL. */
static void *carve_aligned(char *memory, int64_t bytes, const gn_array *arrays, size_t count) {
    if (memory) {
        gn_prefer_huge_pages(memory, (size_t)bytes);
        gn_carve(memory + -(uintptr_t)memory % GN_CACHE_LINE, arrays, count);
    }
    return memory;
}

/* Unlike aligned_alloc and memset, calloc leaves large arrays unmapped until they are used. */
void *gn_workspace(const gn_array *arrays, size_t count) {
    int64_t bytes = gn_carve(NULL, arrays, count);
    void *memory = bytes < 0 ? NULL : calloc((size_t)bytes + GN_CACHE_LINE, 1);
    return carve_aligned(memory, bytes, arrays, count);
}

void *gn_unzeroed_workspace(const gn_array *arrays, size_t count) {
    int64_t bytes = gn_carve(NULL, arrays, count);
    void *memory = bytes < 0 ? NULL : gn_allocate(bytes + GN_ALIGNMENT_SLACK, 1);
    return carve_aligned(memory, bytes, arrays, count);
}
