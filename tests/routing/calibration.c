/* Measuring, saving and reading a calibration, and what it does to the routes. */
#include "src/calibrate/calibrate.h"
#include "src/calibrate/calibration_file.h"
#include "tests/routing/rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef _WIN32
#define mkdir(path, mode) mkdir(path)
#endif

static char home[GN_PATH_SIZE];
static char folder[GN_PATH_SIZE];
static char path[GN_PATH_SIZE];
static gamnum_context *later;

static void make_home(void) {
    ck_assert_ptr_nonnull(getcwd(home, sizeof home));
    gn_append(home, sizeof home, "/home-%d", (int)getpid());
    ck_assert_int_eq(mkdir(home, 0700), 0);
    set_variable("XDG_CONFIG_HOME", home);
    set_variable("GAMNUM_THREADS", "2");
    gn_format(folder, sizeof folder, "%s/gamnum", home);
    gn_format(path, sizeof path, "%s/calibration", folder);
}

static void remove_home(void) {
    gamnum_context_free(later);
    (void)remove(path);
    (void)remove(folder);
    /* Either may be a folder, which remove leaves on Windows. */
    (void)rmdir(path);
    (void)rmdir(folder);
    ck_assert_int_eq(rmdir(home), 0);
}

static gamnum_context *new_context(void) {
    gamnum_context_free(later);
    assert_ok(gamnum_context_create(&later));
    ck_assert_str_eq(gamnum_message(later), "");
    return later;
}

static const gamnum_event *explain(int64_t n) {
    const gamnum_event *route = NULL;
    assert_ok(gamnum_explain_route(later, "chol_solve", gamnum_matrix(NULL, n, n), 1, &route));
    return route;
}

static const char *doctor(void) {
    const char *report = NULL;
    assert_ok(gamnum_doctor(later, &report));
    return report;
}

/* Format 1, from a machine whose GPU wins at p = 100 and loses at p = 3000. Every later release
 * must read this text. `from` is replaced by `to`, and the line ends are `newline`. */
static void save_example(const char *from, const char *to, const char *newline) {
    char cpu[GN_IDENTITY_SIZE];
    char blas[GN_IDENTITY_SIZE];
    char text[4096];
    gn_identify(GN_CPU_IDENTITY, cpu);
    gn_identify(GN_BLAS_IDENTITY, blas);
    gn_format(text, sizeof text,
              "gamnum-calibration 1\ncpu %s\nblas %s\ngpu GPUS\nthreads 2\nstartup_seconds 0.25\n"
              "chol_min_p 80\nsyevd_min_p 90\nbatched_min_flops 7000000\n"
              "# op rows cols count cpu_seconds gpu_seconds\n"
              "time chol_solve 100 100 1 0.01 0.001\ntime chol_solve 3000 3000 1 0.1 2\n"
              "time pirls_pass 3000 16 7 0.0001 0.0002\nend\n",
              cpu, blas);
    (void)mkdir(folder, 0700);
    FILE *file = fopen(path, "wb");
    ck_assert_ptr_nonnull(file);
    for (const char *next = text; *next;) {
        if (from && strncmp(next, from, strlen(from)) == 0) {
            (void)fputs(to, file);
            next += strlen(from);
        } else {
            (void)(*next == '\n' ? fputs(newline, file) : fputc(*next, file));
            next++;
        }
    }
    ck_assert_int_eq(fclose(file), 0);
}

START_TEST(a_saved_file_sets_the_defaults_without_loading_cuda) {
    static const char *const newlines[] = {"\n", "\r\n", " \n\n"};
    save_example(_i == 1 ? "gamnum-cal" : NULL, "\xef\xbb\xbfgamnum-cal", newlines[_i]);
    new_context();
    ck_assert_str_eq(gamnum_get_option(later, "chol_min_p"), "80");
    ck_assert_str_eq(gamnum_get_option(later, "syevd_min_p"), "90");
    ck_assert_str_eq(gamnum_get_option(later, "batched_min_flops"), "7000000");
    assert_contains(explain(79)->reason, "below chol_min_p=80");
    ck_assert_str_eq(explain(100)->rule, "startup");
    /* The sample's 10 ms, and a little for the factor, which it did not return. */
    ck_assert_double_eq_tol(strtod(strstr(explain(100)->reason, "about ") + 6, NULL), 12, 2);
    assert_contains(explain(100)->reason, "250 ms start-up");
    ck_assert_str_eq(explain(3000)->rule, "cost");
    ck_assert_int_eq(explain(3000)->backend, GAMNUM_CPU);
    ck_assert_int_eq(intercepted.libraries_opened, 0);
}
END_TEST

START_TEST(measured_times_decide_once_the_gpu_is_known) {
    char gpus[GN_IDENTITY_SIZE];
    gn_identify(GN_GPU_IDENTITY, gpus);
    save_example("GPUS", gpus, "\n");
    new_context();
    ck_assert_int_eq(explain(100)->backend, GAMNUM_GPU);
    ck_assert_int_eq(explain(3000)->backend, GAMNUM_CPU);
    assert_contains(doctor(), "in use");

    assert_ok(gamnum_set_option(later, "chol_min_p", "2000"));
    ck_assert_int_eq(explain(100)->backend, GAMNUM_CPU);
    ck_assert_int_eq(explain(3000)->backend, GAMNUM_GPU);
    assert_ok(gamnum_set_option(later, "chol_min_p", NULL));
    ck_assert_str_eq(gamnum_get_option(later, "chol_min_p"), "80");

    assert_ok(gamnum_set_option(later, "threads", "3"));
    assert_contains(explain(100)->reason, "ignored: it is for threads=2, not 3");
    assert_ok(gamnum_set_option(later, "threads", "2"));
    ck_assert_int_eq(explain(100)->backend, GAMNUM_GPU);
}
END_TEST

START_TEST(another_gpu_shows_only_when_cuda_is_loaded) {
    save_example(NULL, NULL, "\n");
    new_context();
    ck_assert_double_eq(explain(100)->gate_value, 80);
    assert_ok(gamnum_warm_up(later));
    ck_assert_double_eq(explain(100)->gate_value, 512);
    assert_contains(explain(100)->reason, "it is for another GPU: \"GPUS\"");
}
END_TEST

static const struct {
    const char *from, *to, *why;
} damages[] = {{"calibration 1", "calibration 2", "format 2"},
               {"gamnum-calibration 1\n", "", "line 1 is damaged"},
               {"\ncpu ", "\ncpu old ", "another processor"},
               {"\nblas ", "\nblas old ", "another BLAS"},
               {"threads 2", "threads 4", "threads=4, not 2"},
               {"chol_min_p 80", "chol_min_p nan", "line 7 is damaged"},
               {"chol_min_p 80", "chol_min_p 8 0", "line 7 is damaged"},
               {"syevd_min_p 90\n", "", "incomplete"},
               {"0.25", "0,25", "line 6 is damaged"},
               {"0.01 0.001", "0.01 0", "line 11 is damaged"},
               {"chol_solve 100 100", "chol_solve 100 99", "line 11 is damaged"},
               {"chol_solve 100 100", "chol_solve 1e18 1e18", "line 11 is damaged"},
               {"time pirls_pass", "time nothing", "line 13 is damaged"},
               {"end\n", "", "incomplete"}};

START_TEST(a_stale_or_damaged_file_is_ignored_with_the_reason) {
    save_example(damages[_i].from, damages[_i].to, "\n");
    new_context();
    ck_assert_double_eq(explain(100)->gate_value, 512);
    assert_contains(explain(100)->reason, "the calibration file is ignored");
    assert_contains(explain(100)->reason, damages[_i].why);
    assert_ok(gamnum_set_option(later, "device", "cpu"));
    assert_contains(doctor(), damages[_i].why);
}
END_TEST

START_TEST(a_folder_in_its_place_is_ignored) {
    ck_assert(mkdir(folder, 0700) == 0 && mkdir(path, 0700) == 0);
    new_context();
    assert_contains(explain(100)->reason, "the calibration file is ignored");
}
END_TEST

START_TEST(a_pipe_in_its_place_is_ignored) {
#ifdef _WIN32
    puts("SKIP: no folder holds a pipe on Windows");
#else
    ck_assert(mkdir(folder, 0700) == 0 && mkfifo(path, 0600) == 0);
    new_context();
    assert_contains(explain(100)->reason, "the calibration file is ignored");
#endif
}
END_TEST

START_TEST(a_measurement_is_read_back_by_later_contexts) {
    save_example("end", "damage", "\n");
    new_context();
    gamnum_set_log(later, record_event, &seen);
    assert_ok(gn_calibrate_within(later, 0));
    ck_assert_int_eq(seen.events, 0);
    const gn_calibration measured = *later->policy.calibration;
    ck_assert_int_ge(measured.sample_count, 6);

    const gn_calibration *read = &new_context()->calibration.measured;
    assert_contains(doctor(), "in use");
    ck_assert_ptr_eq(later->policy.calibration, read);
    ck_assert_mem_eq(read->gate, measured.gate, sizeof measured.gate);
    ck_assert_int_eq(read->sample_count, measured.sample_count);
    for (int index = 0; index < measured.sample_count; index++) {
        const gn_sample *sample = &measured.samples[index];
        ck_assert_double_eq(read->samples[index].work.flops, sample->work.flops);
        ck_assert_double_eq_tol(read->samples[index].seconds.gpu_seconds,
                                sample->seconds.gpu_seconds, 1e-3 * sample->seconds.gpu_seconds);
    }
}
END_TEST

START_TEST(a_failed_calibration_leaves_the_old_file) {
    save_example(NULL, NULL, "\n");
    standin.device_count = _i;
    standin_fail_call("potrf", 1, STANDIN_ILLEGAL_ADDRESS);
    assert_status(gamnum_calibrate(new_context()), _i ? GAMNUM_DEVICE_FAULT : GAMNUM_NO_GPU);
    ck_assert_double_eq(new_context()->calibration.measured.gate[GN_GATE_CHOL], 80);
}
END_TEST

START_TEST(a_folder_that_cannot_be_written_is_named) {
    FILE *in_the_way = fopen(folder, "w");
    ck_assert(in_the_way && fclose(in_the_way) == 0);
    ck_assert_int_eq(gn_calibrate_within(new_context(), 0), GAMNUM_IO_ERROR);
    assert_contains(gamnum_message(later), path);
    ck_assert_ptr_nonnull(later->policy.calibration);
}
END_TEST

void add_calibration_cases(Suite *suite) {
    TCase *tests = add_routing_case(suite, "calibration");
    tcase_add_checked_fixture(tests, make_home, remove_home);
    tcase_add_loop_test(tests, a_saved_file_sets_the_defaults_without_loading_cuda, 0, 3);
    tcase_add_test(tests, measured_times_decide_once_the_gpu_is_known);
    tcase_add_test(tests, another_gpu_shows_only_when_cuda_is_loaded);
    tcase_add_loop_test(tests, a_stale_or_damaged_file_is_ignored_with_the_reason, 0,
                        sizeof damages / sizeof *damages);
    tcase_add_test(tests, a_folder_in_its_place_is_ignored);
    tcase_add_test(tests, a_pipe_in_its_place_is_ignored);
    tcase_add_test(tests, a_measurement_is_read_back_by_later_contexts);
    tcase_add_loop_test(tests, a_failed_calibration_leaves_the_old_file, 0, 2);
    tcase_add_test(tests, a_folder_that_cannot_be_written_is_named);
}
