#ifndef GN_BASE_SYSTEM_CLOCK_H
#define GN_BASE_SYSTEM_CLOCK_H

/* A monotonic clock. */
double gn_seconds(void);

#endif
