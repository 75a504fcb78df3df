/* --out: the folder holds one fit's files, whatever happens to the next. */
#include "tests/cli/shell.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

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
    if (is_for_windows() && strchr(second_fits[_i].command, '<')) {
        puts("SKIP: Wine does not identify a file that this machine's shell opened");
        return;
    }
    output_of(ONE);
    assert_refused(second_fits[_i], 1);
    assert_first_fit_is_whole();
}

START_TEST(a_result_replaces_an_input_of_its_own_name) {
    output_of("cp A.mtx q.mtx && gamnum qr A.mtx --out apart && gamnum qr q.mtx --out .");
    output_of("cmp q.mtx apart/q.mtx");
}

/* No one code page of Windows has all these letters. */
START_TEST(names_may_be_in_any_script) {
    output_of("cp b.mtx 'é ж.mtx' && gamnum fit 'é ж.mtx' b.mtx --out 結果/é");
    assert_prints_matrix("cat 結果/é/beta.mtx", 1, 1, (double[]){1});
    assert_refused((refusal){"gamnum chol 結果.mtx", "結果.mtx: No such file"}, 1);
}

/* Each fit's beta is its own number, and its eta that many times b. */
START_TEST(fits_that_share_a_folder_leave_the_files_of_one) {
    output_of("for n in 1 2 3 4; do sed \"3s/.*/$((8 * n))/; 4s/.*/$((12 * n))/\" b.mtx >y$n; "
              "gamnum fit b.mtx y$n --out fit >/dev/null & done; wait");
    ck_assert_str_eq(output_of("ls -A fit"), "beta.mtx\neta.mtx\nse.mtx\n");
    double beta = strtod(output_of("sed -n 3p fit/beta.mtx"), NULL);
    assert_prints_matrix("cat fit/eta.mtx", 2, 1, (double[]){8 * beta, 12 * beta});
}

/* The signal comes once the first draft exists, with a long eta still to write. */
START_TEST(an_interrupted_fit_leaves_the_first_and_no_draft) {
    output_of(ONE);
    write_file("long.mtx", "%%MatrixMarket matrix coordinate real general\n3000000 1 1\n1 1 3\n");
    /* Wine turns SIGINT into Ctrl-C, after which Windows gives the status 0xC000013A. */
    ck_assert_int_eq(setenv("SIGNAL", is_for_windows() ? "INT" : "TERM", 1), 0);
    const shell_result *result =
        shell("gamnum fit long.mtx long.mtx --out fit & "
              "while [ ! -e fit/.beta.mtx.* ] && kill -0 $!; do sleep 0.01; done; "
              "kill -s $SIGNAL $!; wait $!");
    ck_assert_int_eq(result->status, is_for_windows() ? 0x3A : 128 + SIGTERM);
    assert_first_fit_is_whole();
}

void add_folder_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_fit_with_fewer_files_removes_the_rest, 0, 2);
    tcase_add_loop_test(tests, a_file_that_no_fit_wrote_is_kept, 0, COUNT(users_files));
    tcase_add_loop_test(tests, a_refused_fit_leaves_the_first, 0, COUNT(second_fits));
    tcase_add_test(tests, a_result_replaces_an_input_of_its_own_name);
    tcase_add_test(tests, names_may_be_in_any_script);
    tcase_add_test(tests, fits_that_share_a_folder_leave_the_files_of_one);
    tcase_add_test(tests, an_interrupted_fit_leaves_the_first_and_no_draft);
}
