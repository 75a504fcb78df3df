#include "base/system/processor.h"

#include "base/system/win32.h"

#include <stdio.h>

#if defined(_WIN32)

/* The mask is empty once the process spans several groups of 64 processors. */
int gn_processor_count(void) {
    DWORD_PTR allowed = 0;
    DWORD_PTR present = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
    return allowed ? __builtin_popcountll(allowed) : 64;
}

void gn_processor_name(char *text, size_t size) {
    char name[256];
    DWORD bytes = sizeof name;
    LSTATUS error =
        RegGetValueA(HKEY_LOCAL_MACHINE, "HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\0",
                     "ProcessorNameString", RRF_RT_REG_SZ, NULL, name, &bytes);
    (void)snprintf(text, size, "%s", error ? "unknown" : name);
}

#elif defined(__APPLE__)

#include <sys/sysctl.h>
#include <sys/types.h>

/* Passes share their rows out evenly, so a slow efficiency core would hold up the rest. Level 0 has
 * the fastest cores; before macOS 12 there are no levels. */
int gn_processor_count(void) {
    int count = 0;
    size_t bytes = sizeof count;
    if (sysctlbyname("hw.perflevel0.logicalcpu", &count, &bytes, NULL, 0) != 0) {
        bytes = sizeof count;
        sysctlbyname("hw.logicalcpu", &count, &bytes, NULL, 0);
    }
    return count > 0 ? count : 1;
}

void gn_processor_name(char *text, size_t size) {
    char name[256] = "";
    size_t bytes = sizeof name - 1;
    int error = sysctlbyname("machdep.cpu.brand_string", name, &bytes, NULL, 0);
    (void)snprintf(text, size, "%s", error ? "unknown" : name);
}

#else

#include <sched.h>

int gn_processor_count(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

void gn_processor_name(char *text, size_t size) {
    char line[512];
    char name[512] = "unknown";
    FILE *info = fopen("/proc/cpuinfo", "re");
    while (info && fgets(line, sizeof line, info)) {
        /* x86 names its processors, and Arm numbers them. */
        if (sscanf(line, "model name : %511[^\n]", name) == 1 ||
            sscanf(line, "CPU part : %511[^\n]", name) == 1) {
            break;
        }
    }
    if (info) {
        (void)fclose(info);
    }
    (void)snprintf(text, size, "%s", name);
}

#endif
