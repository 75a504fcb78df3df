#include "base/system/clock.h"

#include "base/system/win32.h"

#include <time.h>

double gn_seconds(void) {
#if defined(_WIN32)
    LARGE_INTEGER ticks;
    LARGE_INTEGER ticks_a_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&ticks_a_second);
    return (double)ticks.QuadPart / (double)ticks_a_second.QuadPart;
#elif defined(__APPLE__)
    /* CLOCK_MONOTONIC counts whole microseconds there. */
    return 1e-9 * (double)clock_gettime_nsec_np(CLOCK_UPTIME_RAW);
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
#endif
}
