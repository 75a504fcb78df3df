#include "base/workspace.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ALIGNMENT = 64, HUGE_PAGE = 2 << 20 };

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

/* The first touch of a large matrix otherwise takes a fault for every 4 KB, which costs several
 * times as much as filling it. */
static void ask_for_huge_pages(char *memory, int64_t bytes) {
    int64_t skipped = (int64_t)(-(uintptr_t)memory % HUGE_PAGE);
    if (memory && bytes - skipped >= 2 * (int64_t)HUGE_PAGE) {
        (void)madvise(memory + skipped, (size_t)((bytes - skipped) / HUGE_PAGE * HUGE_PAGE),
                      MADV_HUGEPAGE);
    }
}

/* Unlike aligned_alloc and memset, calloc leaves large arrays unmapped until they are used. */
void *gn_workspace(const gn_array *arrays, size_t count) {
    int64_t bytes = gn_carve(NULL, arrays, count);
    char *memory = bytes < 0 ? NULL : calloc((size_t)bytes + ALIGNMENT, 1);
    ask_for_huge_pages(memory, bytes);
    if (memory) {
        gn_carve(memory + (ALIGNMENT - (uintptr_t)memory % ALIGNMENT), arrays, count);
    }
    return memory;
}

void *gn_unzeroed_workspace(const gn_array *arrays, size_t count) {
    int64_t bytes = gn_carve(NULL, arrays, count);
    void *memory = gn_allocate(bytes, 1);
    ask_for_huge_pages(memory, bytes);
    gn_carve(memory, arrays, count);
    return memory;
}
