/* Matrix Market files as people save, type and damage them. */
#include "tests/cli/shell.h"

#define SYMMETRIC "%%MatrixMarket matrix array real symmetric\n"
#define COORDINATE "%%MatrixMarket matrix coordinate real general\n"
#define TRIANGLE "%%MatrixMarket matrix coordinate real symmetric\n"
#define BANNER "%%MatrixMarket matrix "

static const char *const spellings[] = {
    SYMMETRIC "2 2\n4\n2\n5\n",
    COORDINATE "2 2 4\n2 2 5\n1 2 2\n1 1 4\n2 1 2\n",
    TRIANGLE "2 2 3\n1 1 4\n2 1 2\n2 2 5\n",
    TRIANGLE "2 2 3\n1 1 4\n1 2 2\n2 2 5\n",
    TRIANGLE "2e0 2 3\n1e+00 1 4\n2 1 2\n2 2 5\n",
    "%%MatrixMarket matrix array integer symmetric\n2 2\n4\n2\n5\n",
    "%%matrixmarket MATRIX Array REAL Symmetric\n2 2\n4\n2\n5\n",
    "%MatrixMarket matrix array real symmetric\n2 2\n4\n2\n5\n",
    "%%MatrixMarket matrix array real symmetric\r\n% note\r\n\r\n2 2\r\n4\r\n2\r\n5\r\n",
    "\xEF\xBB\xBF" SYMMETRIC "2 2\n4\n2\n5\n",
    "\n" SYMMETRIC "%\n\n% caf\xE9\n 2\t2 \n\n\t4\n% between\n2 % beside\n5\t\n\n\n% the end",
    SYMMETRIC "2\u00A02\n\u00A04\n2\n5\n",
    SYMMETRIC "% Ctrl-Z, \x1A, ends no file\n2 2\n4\n2\n5\n",
    SYMMETRIC "2 2\n+4.\n.2E1\n0.5D+01\n",
};

START_TEST(every_spelling_gives_the_same_factor) {
    write_file("in.mtx", spellings[_i]);
    ck_assert_str_eq(output_of("gamnum chol in.mtx"), ARRAY "2 2\n2\n1\n0\n2\n");
    ck_assert_str_eq(output_of("gamnum chol - <in.mtx"), ARRAY "2 2\n2\n1\n0\n2\n");
}

static const struct {
    const char *text;
    double entries[4];
} kinds[] = {
    {BANNER "coordinate pattern general\n2 2 2\n2 1\n2 2\n", {0, 1, 0, 1}},
    {BANNER "coordinate pattern symmetric\n2 2 1\n2 1\n", {0, 1, 1, 0}},
    {BANNER "coordinate pattern general\n2 2 0\n", {0, 0, 0, 0}},
    {BANNER "array unsigned-integer general\n2 2\n0\n1\n2\n4294967295\n", {0, 1, 2, 4294967295}},
    {BANNER "array real skew-symmetric\n2 2\n2.5\n", {0, 2.5, -2.5, 0}},
    {BANNER "coordinate integer skew-symmetric\n2 2 2\n1 1 0\n1 2 3\n", {0, -3, 3, 0}},
    {BANNER "array real hermitian\n2 2\n1\n2\n3\n", {1, 2, 2, 3}},
};

START_TEST(each_kind_of_file_gives_its_entries) {
    write_file("I.mtx", SYMMETRIC "2 2\n1\n0\n1\n");
    write_file("in.mtx", kinds[_i].text);
    assert_prints_matrix("gamnum solve I.mtx in.mtx", 2, 2, kinds[_i].entries);
}

START_TEST(repeated_entries_are_added_with_a_warning) {
    write_file("in.mtx", TRIANGLE "2 2 5\n1 1 1\n2 1 1\n1 1 3\n2 1 1\n2 2 5\n");
    const shell_result *result = shell("gamnum chol in.mtx");
    ck_assert_str_eq(result->out, ARRAY "2 2\n2\n1\n0\n2\n");
    assert_contains(result->err, "warning: in.mtx:5: entry (1, 1) is given twice");
}

START_TEST(a_dash_is_standard_input) {
    assert_prints_matrix("gamnum solve - b.mtx <A.mtx", 2, 1, (double[]){1, 2});
    assert_prints_matrix("cat b.mtx | gamnum solve A.mtx -", 2, 1, (double[]){1, 2});
    output_of("cat b.mtx | gamnum fit b.mtx b.mtx --offset - --out .");
    assert_prints_matrix("cat beta.mtx", 1, 1, (double[]){0});
    assert_refused((refusal){"true | gamnum chol -", "standard input: the file is empty"}, 1);
}

START_TEST(triplets_list_the_nonzero_entries) {
    ck_assert_str_eq(output_of("gamnum chol A.mtx --triplets"),
                     COORDINATE "2 2 3\n1 1 2\n2 1 1\n2 2 2\n");
}

static const struct {
    const char *text, *message;
} defects[] = {
    {"", "in.mtx: the file is empty"},
    {"4,2\n2,5\n", "in.mtx:1: expected a Matrix Market file"},
    {BANNER "array complex general\n", "\"complex\": expected one of real, integer"},
    {BANNER "array pattern general\n", "a pattern needs the coordinate format"},
    {BANNER "array unsigned-integer skew-symmetric\n", "cannot be skew-symmetric"},
    {BANNER "array unsigned-integer general\n1 1\n-4\n", "\"-4\" is not unsigned"},
    {BANNER "coordinate pattern general\n1 1 1\n1 1 4\n", "only a row and a column"},
    {BANNER "coordinate pattern general\n1 1 2\n1 1\n1 1\n", "given twice in a pattern"},
    {BANNER "coordinate real skew-symmetric\n1 1 1\n1 1 4\n", "entry (1, 1) must be 0"},
    {COORDINATE "1 1 1\n1 1 1e308\n", "in.mtx:3: \"1e308\" is how R's writeMM saves NA"},
    {"%%MatrixMarket matrix array real general\r1 1\r4\r", "in.mtx:1: a line ends in CR alone"},
    {ARRAY "% nothing\n", "in.mtx:2: the file ends before its size line"},
    {ARRAY "2\n", "in.mtx:2: the number of columns is missing"},
    {ARRAY "2 2 4\n", "in.mtx:2: unexpected \"4\""},
    {ARRAY "-2 2\n", "in.mtx:2: the number of rows \"-2\" is not a whole number"},
    {ARRAY "0 0\n", "in.mtx:2: a 0 x 0 matrix is empty"},
    {ARRAY "3000000 3000000\n1\n", "in.mtx:2: a 3000000 x 3000000 matrix is too large"},
    {COORDINATE "4294967296 4294967296 1\n1 1 1\n", "matrix is too large"},
    {ARRAY "99999999999999999999 1\n", "is too large"},
    {SYMMETRIC "2 3\n", "in.mtx:2: a 2 x 3 matrix cannot be symmetric"},
    {ARRAY "2 2\n4\n2\n2\n", "in.mtx:5: the file ends after 3 of 4 entries"},
    {ARRAY "1 1\n4\n5\n", "in.mtx:4: more than the 1 entries"},
    {SYMMETRIC "2 2\n4\n2\n2\n5\n", "a symmetric file lists one triangle"},
    {ARRAY "2 2\n4 2\n2 5\n", "in.mtx:3: unexpected \"2\": expected one value a line"},
    {ARRAY "2 2\n4\n2\nNaN\n5\n", "in.mtx:5: \"NaN\" is not a finite number"},
    {ARRAY "1 1\n1e999\n", "in.mtx:3: \"1e999\" is not a finite number"},
    {ARRAY "1 1\nNA\n", "in.mtx:3: \"NA\" is not a number"},
    {ARRAY "1 1\n4%\n", "in.mtx:3: \"4%\" is not a number"},
    {ARRAY "1 1\n4,5\n", "in.mtx:3: \"4,5\" is not a number: use a decimal point"},
    {ARRAY "1 1\n4.5e", "in.mtx:3: \"4.5e\" is not a number"},
    {"%%MatrixMarket matrix array integer general\n1 1\n4.5\n", "\"4.5\" is not an integer"},
    {COORDINATE "2 2 1\n0 0 4\n", "in.mtx:3: row 0 is outside 1 to 2"},
    {COORDINATE "2 2 1\n1 3 4\n", "in.mtx:3: column 3 is outside 1 to 2"},
    {COORDINATE "2 2 2\n1 1 4\n2 2", "in.mtx:4: the value is missing"},
    {COORDINATE "2 2 2\n1 1 1e+308\n1 1 1e+308\n", "in.mtx:4: entry (1, 1) is given twice, and"},
    {TRIANGLE "2 2 2\n2 1 2\n1 2 2\n", "in.mtx:4: entry (1, 2) is given twice: a symmetric"},
};

START_TEST(a_defect_is_named_with_its_line) {
    write_file("in.mtx", defects[_i].text);
    assert_refused((refusal){"gamnum chol in.mtx", defects[_i].message}, 1);
}

static const refusal unreadable[] = {
    {"gamnum chol absent.mtx", "absent.mtx: No such file"},
    {"gamnum chol .", ".: Is a directory"},
    {"gzip A.mtx && gamnum chol A.mtx.gz", "A.mtx.gz:1: not plain text: expected Matrix Market"},
    {"printf '\\0\\0' >>A.mtx && gamnum chol A.mtx", "A.mtx:7: not plain text"},
};

START_TEST(what_is_not_a_text_file_is_refused) { assert_refused(unreadable[_i], 1); }

START_TEST(a_missing_line_end_draws_a_warning) {
    write_file("in.mtx", ARRAY "1 1\n4");
    const shell_result *result = shell("gamnum chol in.mtx");
    ck_assert_int_eq(result->status, 0);
    ck_assert_str_eq(result->out, ARRAY "1 1\n2\n");
    assert_contains(result->err, "warning: in.mtx:3: no line end");
}

START_TEST(a_vector_may_be_typed_as_a_row) {
    write_file("row.mtx", ARRAY "1 2\n8 12\n");
    assert_prints_matrix("gamnum solve A.mtx row.mtx", 2, 1, (double[]){1, 2});
}

START_TEST(numbers_keep_17_digits_and_a_point_in_any_locale) {
    write_file("one.mtx", ARRAY "1 1\n1\n");
    write_file("in.mtx", ARRAY "1 1\n0.30000000000000004\n");
    /* A shell that lacks the locale warns of it. */
    const shell_result *result = shell("LC_ALL=de_DE.UTF-8 gamnum solve one.mtx in.mtx");
    ck_assert_str_eq(result->out, ARRAY "1 1\n0.30000000000000004\n");
}

void add_reader_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_spelling_gives_the_same_factor, 0, COUNT(spellings));
    tcase_add_loop_test(tests, each_kind_of_file_gives_its_entries, 0, COUNT(kinds));
    tcase_add_test(tests, repeated_entries_are_added_with_a_warning);
    tcase_add_test(tests, a_dash_is_standard_input);
    tcase_add_test(tests, triplets_list_the_nonzero_entries);
    tcase_add_loop_test(tests, a_defect_is_named_with_its_line, 0, COUNT(defects));
    tcase_add_loop_test(tests, what_is_not_a_text_file_is_refused, 0, COUNT(unreadable));
    tcase_add_test(tests, a_missing_line_end_draws_a_warning);
    tcase_add_test(tests, a_vector_may_be_typed_as_a_row);
    tcase_add_test(tests, numbers_keep_17_digits_and_a_point_in_any_locale);
}
