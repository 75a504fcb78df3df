#include "cpu/blas/threads.h"

#include "base/system/threads.h"
#include "base/view.h"
#include "cpu/blas/identity.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* With less than this to do in a call, a thread of the BLAS spends much of its time waiting. */
static const double flops_per_blas_thread = 2e7;

enum { ACCELERATE_ON_ONE_THREAD = 1 };

/* ---- How many threads it has ---- */

static bool is_openblas(int build) {
    return gn_host_blas()->kind == GN_BLAS_OPENBLAS &&
           gn_host_blas()->openblas_get_parallel() == build;
}

static bool follows_openmp(void) {
    return is_openblas(GN_OPENBLAS_OPENMP) && gn_host_blas()->omp_get_max_threads &&
           gn_host_blas()->omp_set_num_threads;
}

static int number_in(const char *variable, int otherwise) {
    const char *text = getenv(variable);
    long number = text ? strtol(text, NULL, 10) : 0;
    return number > 0 ? (int)gn_min(number, GN_MAX_THREADS) : otherwise;
}

/* The threads of BLIS's loops, if the user has set them one by one, which overrides the total. */
static int blis_loop_threads(void) {
    static const char *const loops[] = {"BLIS_JC_NT", "BLIS_PC_NT", "BLIS_IC_NT", "BLIS_JR_NT",
                                        "BLIS_IR_NT"};
    int threads = 1;
    for (size_t i = 0; i < sizeof loops / sizeof *loops; i++) {
        threads = (int)gn_min((int64_t)threads * number_in(loops[i], 1), GN_MAX_THREADS);
    }
    return threads;
}

static bool can_set_blis(void) {
    return gn_host_blas()->kind == GN_BLAS_BLIS && gn_host_blas()->bli_thread_set_num_threads &&
           blis_loop_threads() == 1;
}

static int blis_threads(void) {
    if (can_set_blis()) {
        /* Its integers may have 32 bits, and are -1 until they are set. */
        return (int)gn_max((int32_t)gn_host_blas()->bli_thread_get_num_threads(), 1);
    }
    int by_loops = blis_loop_threads();
    return by_loops > 1 ? by_loops : number_in("BLIS_NUM_THREADS", number_in("OMP_NUM_THREADS", 1));
}

int gn_blas_threads(void) {
    const gn_blas_identity *blas = gn_host_blas();
    switch (blas->kind) {
    case GN_BLAS_REFERENCE: return 1;
    case GN_BLAS_OPENBLAS:
        return follows_openmp() && blas->omp_get_max_threads() == 1
                   ? 1
                   : blas->openblas_get_num_threads();
    case GN_BLAS_MKL: return blas->MKL_Get_Max_Threads();
    case GN_BLAS_BLIS: return blis_threads();
    case GN_BLAS_ACCELERATE:
        return blas->BLASGetThreading && blas->BLASGetThreading() == ACCELERATE_ON_ONE_THREAD
                   ? 1
                   : number_in("VECLIB_MAXIMUM_THREADS", gn_processor_count());
    default: return 0;
    }
}

/* ---- Holding it to one ---- */

/* MKL, Accelerate from macOS 15 and OpenMP have a setting for each thread. */
static bool has_thread_setting(void) {
    const gn_blas_identity *blas = gn_host_blas();
    return blas->kind == GN_BLAS_MKL || follows_openmp() ||
           (blas->kind == GN_BLAS_ACCELERATE && blas->BLASGetThreading && blas->BLASSetThreading);
}

/* Returns the old setting. In each, 1 means one thread. */
static int swap_thread_setting(int setting) {
    const gn_blas_identity *blas = gn_host_blas();
    if (blas->kind == GN_BLAS_MKL) {
        return blas->MKL_Set_Num_Threads_Local(setting);
    }
    bool accelerate = blas->kind == GN_BLAS_ACCELERATE;
    int old = accelerate ? (int)blas->BLASGetThreading() : blas->omp_get_max_threads();
    if (accelerate) {
        blas->BLASSetThreading((unsigned)setting);
    } else {
        blas->omp_set_num_threads(setting);
    }
    return old;
}

/* OpenBLAS on POSIX threads has one setting for the process, as had BLIS before version 1. The
 * first to hold it notes it, and the last puts it back. */
static bool has_shared_setting(void) { return is_openblas(GN_OPENBLAS_PTHREADS) || can_set_blis(); }

static struct {
    atomic_int locked_in; /* a process id, so that a forked child never waits */
    int holders, usual_threads;
} shared_setting;

static void lock_setting(void) {
    int process = gn_process_id();
    while (atomic_exchange(&shared_setting.locked_in, process) == process) {
        gn_yield();
    }
}

static void unlock_setting(void) { shared_setting.locked_in = 0; }

static void set_shared_setting(int threads) {
    if (gn_blas_threads() == threads) {
        return;
    }
    if (gn_host_blas()->kind == GN_BLAS_BLIS) {
        gn_host_blas()->bli_thread_set_num_threads(threads);
    } else {
        gn_host_blas()->openblas_set_num_threads(threads);
    }
}

static void hold_shared_setting(void) {
    lock_setting();
    if (shared_setting.holders++ == 0) {
        shared_setting.usual_threads = gn_blas_threads();
    }
    set_shared_setting(1);
    unlock_setting();
}

/* A later BLIS keeps the setting for each thread, so there every holder puts it back. */
static void release_shared_setting(void) {
    lock_setting();
    if (--shared_setting.holders == 0 || gn_host_blas()->kind == GN_BLAS_BLIS) {
        set_shared_setting(shared_setting.usual_threads);
    }
    unlock_setting();
}

int gn_blas_usual_threads(void) {
    if (follows_openmp()) {
        return gn_host_blas()->openblas_get_num_threads();
    }
    lock_setting();
    int threads = shared_setting.holders > 0 ? shared_setting.usual_threads : gn_blas_threads();
    unlock_setting();
    return threads;
}

bool gn_blas_allows_threads(void) {
    /* A build without threads may also lack the locks that make it safe to call from several. */
    if (is_openblas(GN_OPENBLAS_SERIAL)) {
        return strstr(gn_host_blas()->openblas_get_config(), "USE_LOCKING") != NULL;
    }
    return has_thread_setting() || has_shared_setting() || gn_blas_threads() == 1;
}

int gn_blas_callers(int threads, double flops) {
    if (threads <= 1 || !gn_blas_allows_threads()) {
        return 1;
    }
    bool blas_does_better =
        flops / flops_per_blas_thread >= threads + 1 && gn_blas_usual_threads() > threads;
    return blas_does_better ? 1 : threads;
}

typedef struct held_tasks {
    gn_task_fn run;
    void *shared;
} held_tasks;

static void run_held(void *argument, int64_t task, int worker) {
    const held_tasks *tasks = argument;
    bool by_thread = has_thread_setting();
    int usual = by_thread ? swap_thread_setting(1) : 0;
    if (can_set_blis()) {
        set_shared_setting(1);
    }
    tasks->run(tasks->shared, task, worker);
    if (by_thread) {
        swap_thread_setting(usual);
    }
}

void gn_blas_pool_run(gn_thread_pool **pool, int threads, int64_t tasks, gn_task_fn run,
                      void *shared) {
    if (threads <= 1 || tasks <= 1) {
        gn_thread_pool_run(pool, threads, tasks, run, shared);
        return;
    }
    bool for_process = has_shared_setting();
    if (for_process) {
        hold_shared_setting();
    }
    gn_thread_pool_run(pool, threads, tasks, run_held, &(held_tasks){run, shared});
    if (for_process) {
        release_shared_setting();
    }
}

void gn_blas_parallel_for(int threads, int64_t tasks, gn_task_fn run, void *shared) {
    gn_thread_pool *pool = NULL;
    gn_blas_pool_run(&pool, threads, tasks, run, shared);
    gn_thread_pool_free(pool);
}
