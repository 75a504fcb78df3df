#include "tests/bench/gpu/magma.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *found(void *address) {
    if (!address) {
        (void)fprintf(stderr, "GAMNUM_BENCH_MAGMA: %s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return address;
}

#define LOOK_UP(pointer, name) (*(void **)&(pointer) = found(dlsym(library, "magma_" name)))

static void load(const char *path, bench_magma *magma) {
    void *library = found(dlopen(path, RTLD_LAZY));
    int (*init)(void) = NULL;
    void (*version)(int *major, int *minor, int *patch) = NULL;
    void (*create_queue)(int device, void **queue, const char *caller, const char *file, int line) =
        NULL;
    LOOK_UP(init, "init");
    LOOK_UP(version, "version");
    LOOK_UP(create_queue, "queue_create_internal");
    LOOK_UP(magma->dpotrf_batched, "dpotrf_batched");
    LOOK_UP(magma->dpotrf_vbatched, "dpotrf_vbatched");
    LOOK_UP(magma->dgeqrf_batched_work, "dgeqrf_batched_work");
    CUDA(init());
    create_queue(0, &magma->queue, __func__, __FILE__, __LINE__);
    int numbers[3];
    version(&numbers[0], &numbers[1], &numbers[2]);
    printf("# MAGMA %d.%d.%d\n", numbers[0], numbers[1], numbers[2]);
}

const bench_magma *bench_need_magma(bench_row *row) {
    static bench_magma magma;
    const char *path = getenv("GAMNUM_BENCH_MAGMA");
    if (!path || row->type != GAMNUM_F64) {
        row->why_skipped = path ? "MAGMA is timed in double alone"
                                : "set GAMNUM_BENCH_MAGMA to the path of libmagma.so";
        return NULL;
    }
    if (!magma.queue) {
        load(path, &magma);
    }
    return &magma;
}
