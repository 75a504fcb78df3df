#include "tests/support/harness.h"

#include "cpu/simd/levels.h"
#include "gpu/backend.h"
#include "gpu/runtime/device.h"
#include "src/context/context.h"

#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Far above what any test needs, so that a busy machine or a sanitizer does not trip it. */
enum { TIME_LIMIT_SECONDS = 600 };

typedef struct allocation {
    struct allocation *next;
    void *data;
    gamnum_memory memory;
} allocation;

static test_backend backend;
static gamnum_context *context;
static logged_call last;
static allocation *allocations;

test_backend backend_under_test(void) { return backend; }
gamnum_context *test_context(void) { return context; }
const logged_call *last_call(void) { return &last; }
bool is_short_run(void) { return getenv("GAMNUM_TEST_SHORT") != NULL; }

void assert_status_at(gamnum_status status, gamnum_status expected, const char *call,
                      const char *file, int line) {
    require(status == expected, "%s:%d: %s gave %s, not %s: %s", file, line, call,
            gamnum_status_name(status), gamnum_status_name(expected),
            context ? gamnum_message(context) : "");
}

static void *keep(void *data, gamnum_memory memory) {
    allocation *entry = must_allocate(1, sizeof *entry);
    *entry = (allocation){allocations, data, memory};
    allocations = entry;
    return data;
}

gamnum_view scratch_batch(gamnum_type type, int64_t rows, int64_t cols, int64_t count) {
    gamnum_view view = zero_batch(type, rows, cols, count);
    keep(view.data, GAMNUM_HOST);
    return view;
}

void *scratch_on_device(size_t bytes) {
    void *data = NULL;
    assert_ok(gamnum_device_alloc(context, bytes, &data));
    return keep(data, GAMNUM_DEVICE);
}

scratch_mark mark_scratch(void) { return allocations; }
void release_scratch(void) { release_scratch_since(NULL); }

void release_scratch_since(scratch_mark mark) {
    while (allocations != mark) {
        allocation entry = *allocations;
        free(allocations);
        allocations = entry.next;
        if (entry.memory == GAMNUM_DEVICE) {
            gamnum_device_free(context, entry.data);
        } else {
            free(entry.data);
        }
    }
}

const char *shared_path(const char *name) {
    static char path[PATH_MAX];
    const char *folder = getenv("GAMNUM_TEST_SHARED");
    gn_format(path, sizeof path, "%s/%s", folder ? folder : "../shared", name);
    if (access(path, R_OK) != 0) {
        printf("SKIP: %s is absent\n", path);
        (void)fflush(stdout);
        return NULL;
    }
    return path;
}

static void remember_call(const gamnum_event *event, void *unused) {
    (void)unused;
    last.backend = event->backend;
    gn_format(last.kernel, sizeof last.kernel, "%s", event->kernel);
    gn_format(last.precision, sizeof last.precision, "%s", event->precision);
    gn_format(last.note, sizeof last.note, "%s", event->note);
}

static void end_test(void) {
    release_scratch();
    gamnum_context_free(context);
    context = NULL;
}

static void begin_test(void) {
    end_test(); /* Unforked, a test that failed has skipped it. */
    assert_ok(gamnum_context_create(&context));
    assert_ok(gamnum_set_option(context, "device", backend == ON_CPU ? "cpu" : "gpu"));
    gamnum_set_log(context, remember_call, NULL);
    context->settings.poison_scratch = true;
}

TCase *add_case(Suite *suite, const char *name) {
    TCase *test_case = tcase_create(name);
    tcase_set_timeout(test_case, TIME_LIMIT_SECONDS);
    tcase_add_checked_fixture(test_case, begin_test, end_test);
    suite_add_tcase(suite, test_case);
    return test_case;
}

static TCase *add_tagged_case(Suite *suite, const char *name) {
    TCase *test_case = add_case(suite, name);
    tcase_set_tags(test_case, name);
    return test_case;
}

TCase *add_slow_case(Suite *suite) { return add_tagged_case(suite, "slow"); }
TCase *add_bulk_case(Suite *suite) { return add_tagged_case(suite, "bulk"); }

void add_sampled_test(TCase *test_case, const TTest *test, int count, int stride) {
    for (int turn = 0; turn < count; turn += is_short_run() ? stride : 1) {
        tcase_add_loop_test(test_case, test, turn, turn + 1);
    }
}

/* Zero if the GPU starts, or else the program's exit status. */
static int start_gpu(void) {
    gamnum_context *probe = NULL;
    gamnum_status status = gamnum_context_create(&probe);
    status = status ? status : gamnum_set_option(probe, "device", "gpu");
    status = status ? status : gamnum_warm_up(probe);
    bool skip = status == GAMNUM_NO_GPU && backend == ON_GPU && !getenv("GAMNUM_TEST_REQUIRE_GPU");
    if (status != GAMNUM_OK) {
        printf("%s: %s\n", skip ? "SKIP" : "FAIL", probe ? gamnum_message(probe) : "no memory");
    }
    gamnum_context_free(probe);
    const char *cap = getenv("GAMNUM_TEST_SHARED_KB");
    for (int device = 0; cap && device < gn_gpu_load()->device_count; device++) {
        gn_device_at(device)->max_shared_bytes = (int)strtol(cap, NULL, 10) << 10;
    }
    return status == GAMNUM_OK ? 0 : skip ? EXIT_SKIPPED : EXIT_FAILURE;
}

static const struct target {
    const char *name;
    test_backend backend;
    gn_simd_level level;
} targets[] = {{"cpu", ON_CPU, GN_SIMD_AVX512},         {"avx2", ON_CPU, GN_SIMD_AVX2},
               {"baseline", ON_CPU, GN_SIMD_BASELINE},  {"gpu", ON_GPU, GN_SIMD_AVX512},
               {"standin", ON_STANDIN, GN_SIMD_AVX512}, {0}};

int main(int argc, char **argv) {
    const struct target *target = targets;
    while (argc > 1 && target->name && strcmp(argv[1], target->name) != 0) {
        target++;
    }
    if (argc > 2 || !target->name) {
        (void)fprintf(stderr, "usage: %s [cpu|avx2|baseline|gpu|standin]\n", argv[0]);
        return EXIT_FAILURE;
    }
    backend = target->backend;
    gn_simd_limit(target->level);
    if (target->level == GN_SIMD_AVX2 && gn_simd_level_in_use() != GN_SIMD_AVX2) {
        puts("SKIP: this processor has no AVX2");
        return EXIT_SKIPPED;
    }
#ifdef __GLIBC__
    /* Faulting fresh pages in for every operand would take as long as the tests. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
#endif
    int refusal = backend == ON_CPU ? 0 : start_gpu();
    if (refusal != 0) {
        return refusal;
    }
    SRunner *runner = srunner_create(test_suite());
    if (backend != ON_CPU) {
        /* CUDA is slow to start, and does not pass to a forked child. */
        srunner_set_fork_status(runner, CK_NOFORK);
    }
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
