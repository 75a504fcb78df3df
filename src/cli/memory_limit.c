/* OpenBLAS keeps a pool of large buffers. Each of its own threads takes one when the library is
 * loaded, and each caller takes one for the length of a call. An empty pool grows by mmap, which is
 * retried for ever if it fails. So under a limit we have OpenBLAS load with no threads, fill the
 * pool while we can still check for room, and only then start as many threads as it serves. */
#include "src/cli/memory_limit.h"

#ifndef __linux__

void cli_start_blas(void) {}

bool cli_limit_threads(gamnum_context *context) {
    (void)context;
    return true;
}

#else

#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
    BUFFER_BYTES = 129 << 20, /* OpenBLAS's 128 MiB on x86-64, and its padding */
    ARENA_BYTES = 64 << 20,   /* glibc's malloc reserves this for each thread */
    STACK_BYTES = 8 << 20,    /* the default; a larger ulimit -s enlarges every thread's */
    USUAL_CALLERS = 8,        /* the most threads that the library takes unasked */
    MOST_THREADS = 64         /* the pool of a usual build has at least this many slots */
};

static cpu_set_t processors; /* those allowed at the start; empty if there is no limit */

static rlim_t soft_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static rlim_t memory_limit(void) { return MIN(soft_limit(RLIMIT_AS), soft_limit(RLIMIT_DATA)); }

/* OpenBLAS starts at most one thread for each allowed processor. Setting OPENBLAS_NUM_THREADS
 * would not work here, since the C library has yet to set up the environment. */
static void allow_one_processor(void) {
    if (memory_limit() != RLIM_INFINITY &&
        sched_getaffinity(0, sizeof processors, &processors) == 0) {
        cpu_set_t current;
        CPU_ZERO(&current);
        CPU_SET((size_t)sched_getcpu(), &current);
        (void)sched_setaffinity(0, sizeof current, &current);
    }
}

/* The loader runs this section before the constructor of any shared library. */
__attribute__((section(".preinit_array"),
               used)) static void (*before_load)(void) = allow_one_processor;

/* The threads that OpenBLAS would have started with no limit. */
static long wanted_blas_threads(void) {
    static const char *const variables[] = {"OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS",
                                            "OMP_NUM_THREADS"};
    long most = CPU_COUNT(&processors);
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *text = getenv(variables[i]);
        long threads = text ? strtol(text, NULL, 10) : 0;
        if (threads > 0) {
            return MIN(threads, most);
        }
    }
    return most;
}

/* Threads get a quarter of the limit, which leaves the rest for the data. */
static long affordable_threads(void) {
    rlim_t stack = soft_limit(RLIMIT_STACK);
    rlim_t each = BUFFER_BYTES + ARENA_BYTES + (stack == RLIM_INFINITY ? STACK_BYTES : stack);
    rlim_t threads = memory_limit() / 4 / each;
    return (long)MAX(MIN(threads, MOST_THREADS), 1);
}

static bool has_room_for_buffer(void) {
    void *trial =
        mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return trial != MAP_FAILED && munmap(trial, BUFFER_BYTES) == 0;
}

static struct {
    void *(*blas_memory_alloc)(int position);
    void (*blas_memory_free)(void *buffer);
    void (*openblas_set_num_threads)(int threads);
    long buffers, threads; /* both 0 if there is no limit, or the BLAS is another */
} blas;

/* Grows the pool as far as there is room. OpenBLAS keeps a freed buffer mapped. */
static void fill_pool(long wanted) {
    void *held[MOST_THREADS];
    long count = 0;
    while (count < MIN(wanted, affordable_threads()) &&
           (count < blas.buffers || has_room_for_buffer())) {
        held[count++] = blas.blas_memory_alloc(0);
    }
    for (long i = 0; i < count; i++) {
        blas.blas_memory_free(held[i]);
    }
    blas.buffers = count;
}

void cli_start_blas(void) {
    if (CPU_COUNT(&processors) == 0) {
        return;
    }
    (void)sched_setaffinity(0, sizeof processors, &processors);
#define FIND(name) (*(void **)&blas.name = dlsym(RTLD_DEFAULT, #name))
    if (FIND(blas_memory_alloc) && FIND(blas_memory_free) && FIND(openblas_set_num_threads)) {
        /* Once its threads have started, the pool can no longer be filled safely. So the library's
         * own, which may all call it at once, get their buffers now, and half of a short supply. */
        long wanted = wanted_blas_threads();
        fill_pool(wanted > 1 ? wanted - 1 + MAX(CPU_COUNT(&processors), USUAL_CALLERS) : 1);
        blas.threads = MAX(MIN(wanted, (blas.buffers + 1) / 2), 1);
        blas.openblas_set_num_threads((int)blas.threads);
    }
}

bool cli_limit_threads(gamnum_context *context) {
    if (blas.threads == 0) {
        return true;
    }
    long threads = strtol(gamnum_get_option(context, "threads"), NULL, 10);
    if (blas.threads == 1) {
        fill_pool(threads);
    }
    long most = blas.buffers - (blas.threads - 1);
    char text[24];
    (void)snprintf(text, sizeof text, "%ld", most);
    return most > 0 &&
           (threads <= most || gamnum_set_option(context, "threads", text) == GAMNUM_OK);
}

#endif
