#ifndef GN_BASE_SYSTEM_MEMORY_H
#define GN_BASE_SYSTEM_MEMORY_H

#include <stddef.h>

enum { GN_CACHE_LINE = 64 };

/* Memory for free(); `bytes` is a multiple of GN_CACHE_LINE. It starts at most GN_ALIGNMENT_SLACK
 * bytes before such a boundary: on Windows, free() takes no aligned memory. */
void *gn_system_allocate(size_t bytes);
#ifdef _WIN32
enum { GN_ALIGNMENT_SLACK = GN_CACHE_LINE };
#else
enum { GN_ALIGNMENT_SLACK = 0 };
#endif

/* Asks for huge pages, where the system gives them on request. `memory` may be NULL. */
void gn_prefer_huge_pages(void *memory, size_t bytes);

#endif
