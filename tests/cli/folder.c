/* --out: the folder holds one fit's files, whatever happens to the next. */
#include "tests/cli/shell.h"

#include <signal.h>

#define ONE "gamnum fit b.mtx b.mtx --out fit "
#define SEVERAL "gamnum fit b.mtx A.mtx --out fit "

static void assert_first_fit_is_whole(void) {
    ck_assert_str_eq(output_of("ls -A fit"), "beta.mtx\neta.mtx\nse.mtx\n");
    assert_prints_matrix("cat fit/beta.mtx", 1, 1, (double[]){1});
    assert_prints_matrix("cat fit/eta.mtx", 2, 1, (double[]){8, 12});
}

START_TEST(a_fit_with_fewer_files_removes_the_rest) {
    output_of(_i ? ONE "--triplets" : ONE);
    output_of("cp A.mtx fit/q.mtx && " SEVERAL);
    ck_assert_str_eq(output_of("ls -A fit"), "beta.mtx\nq.mtx\nse.mtx\n");
    assert_prints_matrix("cat fit/beta.mtx", 1, 2, (double[]){56.0 / 208, 76.0 / 208});
}

static const char *const users_files[] = {
    "echo notes >fit/eta.mtx",
    "sed '1a%' b.mtx >fit/eta.mtx",
    "sed s/12/.5/ b.mtx >fit/eta.mtx",
    "mkfifo fit/eta.mtx",
    "mkdir fit/eta.mtx",
};

START_TEST(a_file_that_no_fit_wrote_is_kept) {
    output_of("mkdir fit");
    output_of(users_files[_i]);
    output_of(SEVERAL);
    ck_assert_str_eq(output_of("ls -A fit"), "beta.mtx\neta.mtx\nse.mtx\n");
}

static const refusal second_fits[] = {
    {SEVERAL "--offset fit/eta.mtx", "fit/eta.mtx is an input"},
    {SEVERAL "--offset - <fit/eta.mtx", "fit/eta.mtx is an input"},
    {"ln -s fit/eta.mtx w.mtx && " SEVERAL "--offset w.mtx", "fit/eta.mtx is an input"},
    {ONE "--family binomial", "y is 8"},
};

START_TEST(a_refused_fit_leaves_the_first) {
    output_of(ONE);
    assert_refused(second_fits[_i], 1);
    assert_first_fit_is_whole();
}

START_TEST(a_result_replaces_an_input_of_its_own_name) {
    output_of("cp A.mtx q.mtx && gamnum qr A.mtx --out apart && gamnum qr q.mtx --out .");
    output_of("cmp q.mtx apart/q.mtx");
}

/* The signal comes once the first draft exists, with a long eta still to write. */
START_TEST(an_interrupted_fit_leaves_the_first_and_no_draft) {
    output_of(ONE);
    write_file("long.mtx", "%%MatrixMarket matrix coordinate real general\n3000000 1 1\n1 1 3\n");
    const shell_result *result =
        shell("gamnum fit long.mtx long.mtx --out fit & "
              "while [ ! -e fit/.beta.mtx.$! ] && kill -0 $!; do sleep 0.01; done; "
              "kill $!; wait $!");
    ck_assert_int_eq(result->status, 128 + SIGTERM);
    assert_first_fit_is_whole();
}

void add_folder_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_fit_with_fewer_files_removes_the_rest, 0, 2);
    tcase_add_loop_test(tests, a_file_that_no_fit_wrote_is_kept, 0, COUNT(users_files));
    tcase_add_loop_test(tests, a_refused_fit_leaves_the_first, 0, COUNT(second_fits));
    tcase_add_test(tests, a_result_replaces_an_input_of_its_own_name);
    tcase_add_test(tests, an_interrupted_fit_leaves_the_first_and_no_draft);
}
