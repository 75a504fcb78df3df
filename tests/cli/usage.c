/* Flags, help, route and doctor. */
#include "tests/cli/shell.h"

#include <stdio.h>

#define STANDIN "LD_LIBRARY_PATH=$BUILD/tests/standin:$LD_LIBRARY_PATH GAMNUM_DEVICE=auto "
#define NO_GPU "CUDA_VISIBLE_DEVICES=-1 GAMNUM_DEVICE=auto "

static const refusal misuses[] = {
    {"gamnum", "a command is missing"},
    {"gamnum invert A.mtx", "unknown command \"invert\""},
    {"gamnum solve A.mtx", "usage: gamnum solve A.mtx B.mtx"},
    {"gamnum chol A.mtx b.mtx", "usage: gamnum chol A.mtx"},
    {"gamnum chol A.mtx --fast", "fast"},
    {"gamnum chol A.mtx --sp 1", "chol does not take --sp"},
    {"gamnum solve - - <A.mtx", "\"-\" is given for 2 files"},
    {"gamnum fit A.mtx b.mtx --penalty - --weights - --offset - <A.mtx", "given for 3 files"},
    {"gamnum qr A.mtx --out ''", "--out is empty"},
    {"gamnum chol A.mtx --device tpu", "device must be auto, cpu or gpu"},
    {"GAMNUM_CHOL_MIN_P=many gamnum chol A.mtx", "GAMNUM_CHOL_MIN_P must be"},
};

START_TEST(misuse_exits_with_2) { assert_refused(misuses[_i], 2); }

static const char *const commands[] = {"solve", "chol", "eig", "qr", "fit", "route", "doctor"};

START_TEST(help_lists_the_command_and_every_option) {
    char line[64];
    (void)snprintf(line, sizeof line, "\n  %s ", commands[_i]);
    const char *help = output_of("gamnum --help");
    assert_contains(help, line);

    (void)snprintf(line, sizeof line, "gamnum %s --help", commands[_i]);
    help = output_of(line);
    assert_contains(help, "--chol-min-p");
    /* Each option that doctor reports has its variable there. */
    write_file("help", help);
    output_of("gamnum doctor --device cpu | awk 'in_list && !NF { exit }"
              " in_list { print \"GAMNUM_\" toupper($1) } /^Options/ { in_list = 1 }' >variables");
    assert_contains(output_of("cat variables"), "\nGAMNUM_CHOL_MIN_P\n");
    ck_assert_str_eq(output_of("grep -oFf variables help | uniq | diff variables -"), "");
}

static const struct {
    const char *command, *decision, *gate;
} routes[] = {
    {NO_GPU "gamnum route chol_solve --p 511 --nrhs 3", "backend cpu\nrule gate\n",
     "gate chol_min_p\ngate_value 512\n"},
    {NO_GPU "gamnum route syevd --p 255", "backend cpu\nrule gate\n",
     "gate syevd_min_p\ngate_value 256\n"},
    {NO_GPU "gamnum route cholesky_lower --p 8 --batch 100", "backend cpu\nrule gate\n",
     "gate batched_min_flops\ngate_value 100000000\n"},
    {NO_GPU "gamnum route chol_solve --p 64 --chol-min-p 64", "backend cpu\nrule no_gpu\n",
     "gate_value 64\n"},
    {STANDIN "GAMNUM_CHOL_MIN_P=99 gamnum --chol-min-p=64 route chol_solve --p 64",
     "backend gpu\nrule gate\n", "gate_value 64\n"},
    {"gamnum route qr --rows 100000 --p 900 --device cpu", "backend cpu\nrule forced\n", "op qr\n"},
};

START_TEST(route_gives_the_decision_and_its_gate) {
    const char *output = output_of(routes[_i].command);
    assert_contains(output, routes[_i].decision);
    assert_contains(output, routes[_i].gate);
}

static const refusal bad_routes[] = {
    {"gamnum route syevd", "route needs --p"},
    {"gamnum route syevd --p 1.5", "--p: \"1.5\" is not a whole number"},
    {"gamnum route syevd --p 4 --batch -1", "--batch: \"-1\" is not a whole number"},
    {"gamnum route lu --p 4", "no op \"lu\""},
    {NO_GPU "gamnum chol A.mtx --device gpu", "GPU"},
};

START_TEST(a_route_that_cannot_be_taken_is_an_error) { assert_refused(bad_routes[_i], 1); }

START_TEST(doctor_shows_the_blas_and_who_set_each_option) {
    const char *report =
        output_of("GAMNUM_SYEVD_MIN_P=256 gamnum doctor --device cpu --chol-min-p 64 | tr -s ' '");
    assert_contains(report, "BLAS: OpenBLAS");
    assert_contains(report, "not looked for, since device is cpu");
    assert_contains(report, "chol_min_p 64 set by you (the default is 512)");
    assert_contains(report, "syevd_min_p 256 set by you");
    assert_contains(report, "batched_min_flops 100000000 default");
}

START_TEST(doctor_advises_where_no_gpu_is_usable) {
    const char *report = output_of(NO_GPU "gamnum doctor");
    assert_contains(report, "none is usable: ");
    assert_contains(report, "install the driver");
    report = output_of(STANDIN "gamnum doctor --gpus 1");
    assert_contains(report, "left out by the gpus option");
    assert_contains(report, "Check the gpus option");
}

START_TEST(doctor_lists_devices_and_libraries) {
    const char *report = output_of(STANDIN "gamnum doctor");
    assert_contains(report, "cuSOLVER");
    assert_contains(report, "device 0: ");
    assert_contains(report, "GiB: usable for the vendor's routines alone");
}

#ifdef __x86_64__
START_TEST(doctor_notices_a_misread_processor) {
    const char *report = output_of("OPENBLAS_CORETYPE=Prescott gamnum doctor --device cpu");
    bool misread = strstr(report, "kernels: Prescott") && __builtin_cpu_supports("avx2");
    ck_assert_int_eq(strstr(report, "Set OPENBLAS_CORETYPE=") != NULL, misread);
}
#endif

void add_usage_tests(TCase *tests) {
    tcase_add_loop_test(tests, misuse_exits_with_2, 0, COUNT(misuses));
    tcase_add_loop_test(tests, help_lists_the_command_and_every_option, 0, COUNT(commands));
    tcase_add_loop_test(tests, route_gives_the_decision_and_its_gate, 0, COUNT(routes));
    tcase_add_loop_test(tests, a_route_that_cannot_be_taken_is_an_error, 0, COUNT(bad_routes));
    tcase_add_test(tests, doctor_shows_the_blas_and_who_set_each_option);
    tcase_add_test(tests, doctor_advises_where_no_gpu_is_usable);
    tcase_add_test(tests, doctor_lists_devices_and_libraries);
#ifdef __x86_64__
    tcase_add_test(tests, doctor_notices_a_misread_processor);
#endif
}
