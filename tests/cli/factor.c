/* solve, chol, eig and qr. */
#include "tests/cli/shell.h"

START_TEST(solve_takes_several_right_hand_sides) {
    write_file("B.mtx", ARRAY "2 3\n8\n12\n4\n2\n-2\n3\n");
    assert_prints_matrix("gamnum solve A.mtx B.mtx", 2, 3, (double[]){1, 2, 1, 0, -1, 1});
}

START_TEST(eig_gives_ascending_values_and_their_vectors) {
    write_file("in.mtx", ARRAY "2 2\n7\n24\n24\n-7\n");
    assert_prints_matrix("gamnum eig in.mtx", 2, 1, (double[]){-25, 25});
    assert_prints_matrix("gamnum eig in.mtx --out new/deep", 2, 1, (double[]){-25, 25});
    assert_prints_matrix("sed 's/^-//' new/deep/vectors.mtx", 2, 2, (double[]){0.6, 0.8, 0.8, 0.6});
}

START_TEST(qr_of_a_tall_matrix_has_a_positive_diagonal) {
    const double r[] = {5, 0, 10, 2};
    write_file("in.mtx", ARRAY "3 2\n3\n4\n0\n6\n8\n-2\n");
    assert_prints_matrix("gamnum qr in.mtx", 2, 2, r);
    assert_prints_matrix("gamnum qr in.mtx --out .", 2, 2, r);
    assert_prints_matrix("cat q.mtx", 3, 2, (double[]){0.6, 0.8, 0, 0, 0, -1});
}

START_TEST(qr_of_a_wide_matrix) {
    const double r[] = {5, 0, 0, 5, 3, -4};
    write_file("in.mtx", ARRAY "2 3\n3\n4\n-4\n3\n5\n0\n");
    assert_prints_matrix("gamnum qr in.mtx", 2, 3, r);
    assert_prints_matrix("gamnum qr in.mtx --out .", 2, 3, r);
}

START_TEST(rounding_is_not_asymmetry) {
    write_file("in.mtx", ARRAY "2 2\n4\n2\n2.000000000000004\n5\n");
    assert_prints_matrix("gamnum chol in.mtx", 2, 2, (double[]){2, 1, 0, 2});
    write_file("in.mtx", ARRAY "2 2\n0\n1e-17\n-1e-17\n1\n");
    assert_prints_matrix("gamnum eig in.mtx", 2, 1, (double[]){0, 1});
}

static const struct {
    const char *text;
    refusal expected;
} bad_matrices[] = {
    {ARRAY "2 2\n4\n2\n2.000001\n5\n",
     {"gamnum eig in.mtx", "in.mtx: the matrix is not symmetric: entry (2, 1) is 2, and"}},
    {ARRAY "3 3\n1e20\n0\n0\n0\n4\n1\n0\n2\n4\n", {"gamnum chol in.mtx", "entry (3, 2) is 1"}},
    {ARRAY "2 2\n1\n1\n1\n1\n", {"gamnum chol in.mtx", "pivot 2"}},
    {ARRAY "2 2\n-1\n0\n0\n1\n", {"gamnum solve in.mtx b.mtx", "pivot 1"}},
    {ARRAY "2 2\n1e-310\n0\n0\n1\n", {"gamnum solve in.mtx b.mtx", "finite"}},
    {ARRAY "3 1\n1\n2\n3\n", {"gamnum solve A.mtx in.mtx", "in.mtx has 3 rows, but A.mtx has 2"}},
    {ARRAY "3 1\n1\n2\n3\n", {"gamnum chol in.mtx", "must be square, and is 3 x 1"}},
};

START_TEST(a_bad_matrix_gives_no_result) {
    write_file("in.mtx", bad_matrices[_i].text);
    assert_refused(bad_matrices[_i].expected, 1);
}

START_TEST(a_full_disk_is_an_error) {
    assert_refused((refusal){"gamnum chol A.mtx >/dev/full", "No space left"}, 1);
}

void add_factor_tests(TCase *tests) {
    tcase_add_test(tests, solve_takes_several_right_hand_sides);
    tcase_add_test(tests, eig_gives_ascending_values_and_their_vectors);
    tcase_add_test(tests, qr_of_a_tall_matrix_has_a_positive_diagonal);
    tcase_add_test(tests, qr_of_a_wide_matrix);
    tcase_add_test(tests, rounding_is_not_asymmetry);
    tcase_add_loop_test(tests, a_bad_matrix_gives_no_result, 0, COUNT(bad_matrices));
    tcase_add_test(tests, a_full_disk_is_an_error);
}
