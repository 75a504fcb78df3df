#include "base/system/memory.h"

#include <stdint.h>
#include <stdlib.h>

#ifdef __linux__
#include <sys/mman.h>
#endif

void *gn_system_allocate(size_t bytes) {
#ifdef _WIN32
    return malloc(bytes);
#else
    return aligned_alloc(GN_CACHE_LINE, bytes);
#endif
}

/* The first touch of a large matrix otherwise takes a fault for every 4 KB, which costs several
 * times as much as filling it. */
void gn_prefer_huge_pages(void *memory, size_t bytes) {
#ifdef __linux__
    const size_t huge_page = 2 << 20;
    size_t skipped = -(uintptr_t)memory % huge_page;
    if (memory && bytes >= skipped + 2 * huge_page) {
        (void)madvise((char *)memory + skipped, (bytes - skipped) / huge_page * huge_page,
                      MADV_HUGEPAGE);
    }
#else
    (void)memory;
    (void)bytes;
#endif
}
