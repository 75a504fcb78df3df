/* Paths and files as only Windows has them. Wine's drive Z: is this machine's root. */
#include "tests/cli/shell.h"

#define FIT "gamnum fit b.mtx b.mtx "

static const char *const names_of_new_deep[] = {
    FIT "--out 'new\\deep'",
    FIT "--out '.\\new/deep\\'",
    FIT "--out \"Z:$(pwd | tr / '\\\\')\"'\\new\\deep'",
    FIT "--out z:new/deep",
    "mkdir -p new/deep && cd new/deep && gamnum fit '..\\..\\b.mtx' Z:../../b.mtx --out Z:",
};

START_TEST(a_path_may_have_backslashes_and_a_drive) {
    output_of(names_of_new_deep[_i]);
    assert_prints_matrix("cat new/deep/beta.mtx", 1, 1, (double[]){1});
}

START_TEST(an_absent_drive_is_an_error) {
    assert_refused((refusal){FIT "--out 'Q:\\fit'", "cannot write Q:\\fit: No such"}, 1);
}

START_TEST(an_input_is_known_in_any_case) {
    output_of(FIT "--out fit");
    assert_refused(
        (refusal){"gamnum fit b.mtx A.mtx --out fit --offset 'FIT\\ETA.MTX'", "is an input"}, 1);
}

/* Wine's own shell opens the file as most programs do, and so forbids its removal. */
static const refusal held_results[] = {
    {"chmod a-w fit/eta.mtx && " FIT "--out fit", "fit/eta.mtx: it is read-only"},
    {"$GAMNUM_TEST_WINE cmd /c 'gamnum.exe fit b.mtx b.mtx --out fit <fit\\eta.mtx'",
     "fit/eta.mtx: another program has it open"},
};

START_TEST(a_result_that_cannot_be_removed_keeps_the_others) {
    output_of(FIT "--out fit");
    assert_refused(held_results[_i], 1);
    ck_assert_str_eq(output_of("ls -A fit"), "beta.mtx\neta.mtx\nse.mtx\n");
}

void add_windows_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_path_may_have_backslashes_and_a_drive, 0,
                        COUNT(names_of_new_deep));
    tcase_add_test(tests, an_absent_drive_is_an_error);
    tcase_add_test(tests, an_input_is_known_in_any_case);
    tcase_add_loop_test(tests, a_result_that_cannot_be_removed_keeps_the_others, 0,
                        COUNT(held_results));
}
