#ifndef GN_BASE_SYSTEM_PROCESSOR_H
#define GN_BASE_SYSTEM_PROCESSOR_H

#include <stddef.h>

/* The processors that this process may use. */
int gn_processor_count(void);

/* The model's name, or "unknown". */
void gn_processor_name(char *text, size_t size);

#endif
