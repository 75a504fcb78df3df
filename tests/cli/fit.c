/* fit: how flags and files reach the library, and what comes back. */
#include "tests/cli/shell.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DEMO_DATA                                                                                  \
    "gamnum fit \"$SOURCE\"/doc/demo/X.mtx \"$SOURCE\"/doc/demo/y.mtx --penalty "                  \
    "\"$SOURCE\"/doc/demo/S.mtx "
#define DEMO DEMO_DATA "--family poisson --sp 5"
#define MEAN "gamnum fit ones.mtx y.mtx "

/* A model of the mean alone, whose answers have closed forms. */
static void write_inputs(void) {
    write_file("ones.mtx", ARRAY "4 1\n1 1 1 1\n");
    write_file("y.mtx", ARRAY "4 1\n1 2 3 6\n");
    write_file("Y.mtx", ARRAY "4 2\n1\n2\n3\n6\n1\n2\n3\n-1\n");
    write_file("S.mtx", ARRAY "1 1\n2\n");
}

START_TEST(the_demo_agrees_with_mgcv) {
    /* doc/demo/write.R prints these. */
    const char *summary = output_of(DEMO);
    assert_contains(summary, "status converged\niterations ");
    ck_assert_double_eq(value_of(summary, "rank"), 12);
    ck_assert_double_eq_tol(value_of(summary, "deviance"), 127.6260439, 1e-6);
    ck_assert_double_eq_tol(value_of(summary, "edf"), 5.43454091, 1e-6);
}

/* doc/demo/write.R prints these too. */
static const struct {
    const char *command, *name;
    double score, edf;
} searches[] = {
    {DEMO_DATA "--family poisson --method GCV.Cp", "ubre", 0.34939376, 8.18988},
    {DEMO_DATA "--family poisson --method gcv.cp --scale -1 --gamma 1.4", "gcv", 1.4705644,
     3.36741},
    {DEMO_DATA "--family poisson --method ML --sp estimate", "ml", 204.39724, 4.01052},
    {DEMO_DATA "--family negbin --theta estimate --method fREML", "reml", 202.46833, 3.98808}};

START_TEST(each_method_agrees_with_mgcv) {
    const char *summary = output_of(searches[_i].command);
    ck_assert_double_eq_tol(value_of(summary, searches[_i].name) / searches[_i].score, 1, 1e-6);
    ck_assert_double_eq_tol(value_of(summary, "edf") / searches[_i].edf, 1, 1e-3);
    ck_assert_int_eq(strstr(summary, "\ntheta 10.30") != NULL, _i == 3);
}

START_TEST(the_default_is_gaussian_with_standard_errors) {
    const char *summary = output_of(MEAN "--out fit");
    ck_assert_double_eq_tol(value_of(summary, "deviance"), 14, 1e-12);
    assert_prints_matrix("cat fit/beta.mtx", 1, 1, (double[]){3});
    assert_prints_matrix("cat fit/eta.mtx", 4, 1, (double[]){3, 3, 3, 3});
    assert_prints_matrix("cat fit/se.mtx", 1, 1, (double[]){sqrt(14.0 / 3 / 4)});
    ck_assert_str_eq(output_of("ls -A fit"), "beta.mtx\neta.mtx\nse.mtx\n");
}

START_TEST(each_penalty_takes_its_own_smoothing_parameter) {
    write_file("T.mtx", ARRAY "1 1\n1\n");
    const char *summary = output_of(MEAN "--penalty S.mtx --penalty T.mtx --sp 3,2");
    ck_assert_double_eq_tol(value_of(summary, "deviance"), 30, 1e-12);
    ck_assert_double_eq_tol(value_of(summary, "penalized_deviance"), 38, 1e-12);
    ck_assert_double_eq_tol(value_of(summary, "logdet"), log(12), 1e-12);
    summary = output_of(MEAN "--penalty S.mtx --sp 3 --penalty T.mtx --sp 2");
    ck_assert_double_eq_tol(value_of(summary, "logdet"), log(12), 1e-12);
    ck_assert_double_eq_tol(value_of(output_of(MEAN "--penalty S.mtx"), "edf"), 4.0 / 6, 1e-12);
}

/* A random mean: REML makes its variance 9 - 14 / 3 / 4, beside a scale of 14 / 3. */
START_TEST(reml_chooses_all_parameters_or_some) {
    const double total = 14.0 / 3 / (9 - 14.0 / 12);
    const char *summary = output_of(MEAN "--penalty S.mtx --sp reml");
    ck_assert_double_eq_tol(value_of(summary, "sp"), total / 2, 1e-3);
    ck_assert_double_eq_tol(value_of(summary, "reml"),
                            2 + 2 * log(2 * M_PI) + 1.5 * log(14.0 / 3) + log(6), 1e-7);
    summary = output_of(MEAN "--penalty S.mtx --penalty S.mtx --sp REML,0.125");
    ck_assert_double_eq_tol(value_of(summary, "sp"), total / 2 - 0.125, 1e-3);
    assert_contains(summary, " 0.125\n");
    assert_contains(output_of(MEAN "--penalty S.mtx --penalty S.mtx --sp ' reml , 0.125 '"),
                    " 0.125\n");
    assert_contains(output_of(MEAN "--penalty S.mtx --sp 0.125 --penalty S.mtx --sp reml"),
                    "\nsp 0.125 ");
    summary = output_of(MEAN "--penalty S.mtx --penalty S.mtx --sp reml");
    ck_assert_double_eq_tol(value_of(summary, "edf"), 4 / (4 + total), 1e-3);
}

/* GCV is 4 (14 + 36 s^2) / (3 + s)^2, where the penalty shrinks the mean by the fraction s. */
START_TEST(bounds_and_a_fixed_penalty_are_used) {
    const double total = 4 / (54.0 / 7 - 1);
    const char *summary = output_of(MEAN "--penalty S.mtx --method GCV.Cp --tolerance 1e-14");
    ck_assert_double_eq_tol(value_of(summary, "sp"), total / 2, 1e-5);
    write_file("H.mtx", ARRAY "1 1\n0.25\n");
    summary = output_of(MEAN "--penalty S.mtx --H H.mtx --method GCV.Cp");
    ck_assert_double_eq_tol(value_of(summary, "sp"), (total - 0.25) / 2, 1e-3);
    ck_assert_ptr_null(strstr(summary, " 1\nscale"));
    summary = output_of(MEAN "--penalty S.mtx --method GCV.Cp --min-sp 2");
    ck_assert_double_eq_tol(value_of(summary, "sp"), 2, 1e-2);
    summary = output_of(MEAN "--penalty S.mtx --method GCV.Cp --sp 2");
    ck_assert_double_eq_tol(value_of(summary, "gcv"), 4 * 23 / 3.5 / 3.5, 1e-12);
    ck_assert_double_eq_tol(value_of(output_of(MEAN "--H S.mtx"), "edf"), 4.0 / 6, 1e-12);
}

START_TEST(a_known_scale_gives_the_standard_errors) {
    ck_assert_double_eq(value_of(output_of(MEAN "--scale 9 --out ."), "scale"), 9);
    assert_prints_matrix("cat se.mtx", 1, 1, (double[]){1.5});
}

START_TEST(a_fit_that_runs_out_of_iterations_fails) {
    const shell_result *result = shell(DEMO " --max-iterations 1");
    ck_assert_int_eq(result->status, 1);
    assert_contains(result->out, "status not_converged\niterations 1\n");
}

START_TEST(reml_refuses_a_penalty_whose_rank_was_rounded_away) {
    const char *fit = "gamnum fit X.mtx y.mtx --penalty T.mtx --sp reml";
    write_file("X.mtx", ARRAY "4 2\n1\n1\n1\n1\n1\n2\n3\n4\n");
    write_file("T.mtx", ARRAY "2 2\n0.333334\n-1\n-1\n3\n");
    assert_refused((refusal){fit, "T.mtx: 6 digits are too few"}, 1);
    write_file("T.mtx", ARRAY "2 2\n0.33333333333333331\n-1\n-1\n3\n");
    double edf = value_of(output_of(fit), "edf");
    write_file("T.mtx", ARRAY "2 2\n12345\n-37035\n-37035\n111105\n");
    ck_assert_double_eq_tol(value_of(output_of(fit), "edf"), edf, 1e-6);
}

/* Rounding spares one null vector of two, and then is itself as small as a double's. */
START_TEST(a_zero_eigenvalue_does_not_hide_rounding) {
    const char *fit = "gamnum fit X.mtx y.mtx --penalty T.mtx --sp reml";
    write_file("X.mtx", ARRAY "4 3\n1\n1\n1\n1\n1\n2\n3\n4\n1\n4\n9\n16\n");
    write_file("T.mtx", ARRAY "3 3\n0.333334\n0.333334\n-1\n0.333334\n0.333334\n-1\n-1\n-1\n3\n");
    assert_refused((refusal){fit, "T.mtx: 6 digits are too few"}, 1);
    write_file("T.mtx", ARRAY "3 3\n0.33333333333334\n0\n-1\n0\n0\n0\n-1\n0\n3\n");
    assert_refused((refusal){fit, "T.mtx: 14 digits are too few"}, 1);
}

START_TEST(weights_and_offset_are_used) {
    write_file("w.mtx", ARRAY "4 1\n2 1 1 0\n");
    output_of(MEAN "--weights w.mtx --offset ones.mtx --out .");
    assert_prints_matrix("cat beta.mtx", 1, 1, (double[]){0.75});
    assert_prints_matrix("cat eta.mtx", 4, 1, (double[]){1.75, 1.75, 1.75, 1.75});
}

START_TEST(families_links_and_theta_are_used) {
    output_of(MEAN "--family Gamma --out .");
    assert_prints_matrix("cat beta.mtx", 1, 1, (double[]){1.0 / 3});
    output_of(MEAN "--family poisson --link sqrt --out .");
    assert_prints_matrix("cat beta.mtx", 1, 1, (double[]){sqrt(3)});
    output_of(MEAN "--family negbin --theta 1.5 --out .");
    assert_prints_matrix("cat se.mtx", 1, 1, (double[]){0.5});
    output_of(MEAN "--family inverse_gaussian --out .");
    assert_prints_matrix("cat beta.mtx", 1, 1, (double[]){1.0 / 9});
    output_of(MEAN "--family tweedie --theta 1.5 --link mu^0.25 --out .");
    assert_prints_matrix("cat beta.mtx", 1, 1, (double[]){pow(3, 0.25)});
    const char *summary = output_of(MEAN "--family quasi --theta 2");
    ck_assert_double_eq_tol(value_of(summary, "scale"), 14.0 / 9 / 3, 1e-9);
    assert_contains(output_of(MEAN "--family scaled_t --theta 5,estimate"), "\ntheta 5 ");
}

START_TEST(dropped_columns_and_separation_are_warnings) {
    write_file("twice.mtx", ARRAY "4 2\n1\n1\n1\n1\n1\n1\n1\n1\n");
    const shell_result *result = shell("gamnum fit twice.mtx y.mtx");
    ck_assert_int_eq(result->status, 0);
    ck_assert_double_eq(value_of(result->out, "rank"), 1);
    assert_contains(result->err, "gamnum: warning: ");
    assert_contains(result->err, "dropped");

    write_file("x.mtx", ARRAY "4 1\n-2 -1 1 2\n");
    write_file("y.mtx", ARRAY "4 1\n0 0 1 1\n");
    result = shell("gamnum fit x.mtx y.mtx --family binomial");
    ck_assert_int_eq(result->status, 0);
    assert_contains(result->err, "separat");
}

START_TEST(each_column_of_y_is_a_response) {
    write_file("w.mtx", ARRAY "4 2\n1\n1\n1\n1\n1\n1\n1\n0\n");
    const char *table = output_of("gamnum fit ones.mtx Y.mtx --weights w.mtx --out .");
    assert_contains(table, "response status iterations rank deviance");
    assert_contains(table, "\n2 converged ");
    assert_prints_matrix("cat beta.mtx", 1, 2, (double[]){3, 2});
    assert_prints_matrix("cat se.mtx", 1, 2, (double[]){sqrt(14.0 / 3 / 4), sqrt(1.0 / 3)});
}

/* The first response is reml_chooses_all_parameters_or_some's, and the second is twice that. */
START_TEST(each_response_gets_its_own_smoothing) {
    write_file("Y.mtx", ARRAY "4 2\n1\n2\n3\n6\n2\n4\n6\n12\n");
    output_of("gamnum fit ones.mtx Y.mtx --penalty S.mtx --sp reml >table");
    assert_contains(output_of("cat table"), " logdet reml scale sp1\n1 converged ");
    const char *values = output_of("awk '{ print \"sp\" $1, $11; print \"reml\" $1, $9 }' table");
    ck_assert_double_eq_tol(value_of(values, "sp1"), 7.0 / 3 / (9 - 14.0 / 12), 1e-3);
    ck_assert_double_eq_tol(value_of(values, "sp2"), value_of(values, "sp1"), 1e-3);
    ck_assert_double_eq_tol(value_of(values, "reml2") - value_of(values, "reml1"), 4 * log(2),
                            1e-6);
}

START_TEST(a_failed_response_disturbs_no_other) {
    const shell_result *result = shell("gamnum fit ones.mtx Y.mtx --family poisson --out .");
    ck_assert_int_eq(result->status, 1);
    assert_contains(result->out, "\n1 converged ");
    assert_contains(result->out, "\n2 invalid_argument ");
    assert_contains(result->err, "1 of 2 responses failed");
    ck_assert_double_eq_tol(strtod(output_of("sed -n 3p beta.mtx"), NULL), log(3), 1e-9);
    ck_assert_str_eq(output_of("sed -n 4p beta.mtx"), "nan\n");
}

static const refusal bad_fits[] = {
    {MEAN "--family weibull", "expected one of gaussian, binomial, poisson, gamma, negbin"},
    {MEAN "--link cube", "unknown link \"cube\""},
    {MEAN "--family poisson --link logit", "logit"},
    {MEAN "--family negbin", "needs --theta"},
    {MEAN "--theta 2", "--family gaussian takes no --theta"},
    {MEAN "--family negbin --theta 1,5",
     "--theta: \"1,5\" has 2 values, but --family negbin takes 1"},
    {MEAN "--family scaled_t --theta 4", "has 1 value, but --family scaled_t takes 2"},
    {MEAN "--family quasi --theta estimate", "quasi cannot estimate its theta"},
    {MEAN "--family negbin --theta estimate --method GCV.Cp", "GCV estimates no theta"},
    {MEAN "--link power", "inverse_square, mu^P"},
    {MEAN "--link mu^0", "a finite number other than 0"},
    {MEAN "--method AIC", "expected one of REML, fREML, ML, GCV.Cp"},
    {MEAN "--penalty S.mtx --sp reml --method ML", "--sp reml contradicts --method"},
    {MEAN "--penalty S.mtx --gamma 1.4", "--gamma does nothing without --method"},
    {MEAN "--penalty S.mtx --min-sp 0.1", "--min-sp does nothing without --method"},
    {MEAN "--penalty S.mtx --method ML --gamma 0", "--gamma: \"0\" is not positive"},
    {MEAN "--penalty S.mtx --method ML --min-sp 1,2", "--min-sp needs one value for each"},
    {MEAN "--penalty S.mtx --method ML --min-sp reml", "\"reml\" is not a finite number"},
    {MEAN "--penalty S.mtx --method ML --sp 1 --min-sp 2", "whose sp is fixed at 1"},
    {MEAN "--max-iterations 0", "--max-iterations: \"0\" is not positive"},
    {MEAN "--tolerance 2", "tolerance must be between 0 and 1"},
    {MEAN "--family negbin --theta 1 --scale -1", "no scale to estimate"},
    {"sed s/^2/-2/ S.mtx >T.mtx && " MEAN "--penalty S.mtx --H T.mtx", "T.mtx: pirls: penalty 2 "},
    {MEAN "--family binomial", "y.mtx: pirls: y is 2 at row 2"},
    {"sed s/6/-6/ y.mtx >w.mtx && " MEAN "--weights w.mtx", "w.mtx: pirls: weights is -6 at row 4"},
    {MEAN "--penalty S.mtx --sp 0,5", "one value for each --penalty: it has 2, for 1"},
    {MEAN "--penalty S.mtx --sp -1", "--sp: \"-1\" is negative"},
    {MEAN "--penalty S.mtx --sp auto", "\"auto\" is neither a finite number nor estimate"},
    {MEAN "--penalty S.mtx --sp reml,", "--sp: \"reml,\" has an empty entry"},
    {MEAN "--penalty S.mtx --sp 1 --sp 2", "it has 2, for 1"},
    {MEAN "--penalty S.mtx --sp reml,reml", "it has 2, for 1"},
    {MEAN "--penalty A.mtx", "A.mtx has 2 columns, but ones.mtx has 1"},
    {"gamnum fit A.mtx b.mtx --penalty S.mtx", "S.mtx has 1 columns, but A.mtx has 2"},
    {"gamnum fit A.mtx b.mtx --offset A.mtx", "A.mtx has 2 columns: expected one"},
    {MEAN "--weights b.mtx", "b.mtx has 2 rows, but ones.mtx has 4"},
    {"sed s/^2/-2/ S.mtx >T.mtx && " MEAN "--penalty S.mtx --penalty T.mtx",
     "T.mtx: pirls: penalty 2 is not positive semidefinite"},
};

START_TEST(a_bad_fit_leaves_nothing) {
    char command[256];
    (void)snprintf(command, sizeof command, "%s --out fit", bad_fits[_i].command);
    assert_refused((refusal){command, bad_fits[_i].message}, 1);
    ck_assert_int_ne(access("fit", F_OK), 0);
}

START_TEST(a_failed_write_keeps_the_old_results) {
    if (is_for_windows()) {
        puts("SKIP: Windows has no ulimit");
        return;
    }
    output_of(MEAN "--out fit");
    /* One block holds the demo's beta and not its eta. */
    assert_refused((refusal){"ulimit -f 1; " DEMO " --out fit", "cannot write fit/eta.mtx"}, 1);
    assert_prints_matrix("cat fit/beta.mtx", 1, 1, (double[]){3});
    ck_assert_str_eq(output_of("ls -A fit"), "beta.mtx\neta.mtx\nse.mtx\n");
}

START_TEST(a_folder_or_file_in_the_way_is_named) {
    assert_refused((refusal){"mkdir -p new/se.mtx; " MEAN "--out new", "Is a directory"}, 1);
    ck_assert_str_eq(output_of("ls -A new"), "se.mtx\n");
    assert_refused((refusal){MEAN "--out y.mtx", "cannot write y.mtx: Not a directory"}, 1);
}

static const struct {
    const char *command, *shown;
} progress[] = {{DEMO, "\riteration 1, penalized deviance "},
                {"gamnum fit ones.mtx Y.mtx", "#] 2 of 2"}};

START_TEST(a_terminal_shows_progress) {
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    ck_assert(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    char text[512];
    (void)snprintf(text, sizeof text, "%s 2>%s", progress[_i].command, ptsname(terminal));
    ck_assert_ptr_null(strchr(output_of(text), '\r'));
    ssize_t length = read(terminal, text, sizeof text - 1);
    ck_assert_int_gt(length, 0);
    text[length] = '\0';
    /* Wine's console moves the cursor in its own way. */
    assert_contains(text, progress[_i].shown + (is_for_windows() && *progress[_i].shown == '\r'));
    close(terminal);
}

void add_fit_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, write_inputs, NULL);
    tcase_add_test(tests, the_demo_agrees_with_mgcv);
    tcase_add_loop_test(tests, each_method_agrees_with_mgcv, 0, COUNT(searches));
    tcase_add_test(tests, the_default_is_gaussian_with_standard_errors);
    tcase_add_test(tests, each_penalty_takes_its_own_smoothing_parameter);
    tcase_add_test(tests, reml_chooses_all_parameters_or_some);
    tcase_add_test(tests, bounds_and_a_fixed_penalty_are_used);
    tcase_add_test(tests, a_known_scale_gives_the_standard_errors);
    tcase_add_test(tests, a_fit_that_runs_out_of_iterations_fails);
    tcase_add_test(tests, reml_refuses_a_penalty_whose_rank_was_rounded_away);
    tcase_add_test(tests, a_zero_eigenvalue_does_not_hide_rounding);
    tcase_add_test(tests, weights_and_offset_are_used);
    tcase_add_test(tests, families_links_and_theta_are_used);
    tcase_add_test(tests, dropped_columns_and_separation_are_warnings);
    tcase_add_loop_test(tests, a_bad_fit_leaves_nothing, 0, COUNT(bad_fits));
    tcase_add_test(tests, a_failed_write_keeps_the_old_results);
    tcase_add_test(tests, a_folder_or_file_in_the_way_is_named);
    tcase_add_loop_test(tests, a_terminal_shows_progress, 0, COUNT(progress));
    tcase_add_test(tests, each_column_of_y_is_a_response);
    tcase_add_test(tests, each_response_gets_its_own_smoothing);
    tcase_add_test(tests, a_failed_response_disturbs_no_other);
}
