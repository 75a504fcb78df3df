/* Runs the built command as a user would: from a shell, in a folder of the test's own. $BUILD and
 * $SOURCE name the two trees there. These tests link nothing of the library, so that this machine
 * can run them on a command that was built for another. */
#ifndef TESTS_CLI_SHELL_H
#define TESTS_CLI_SHELL_H

#include <check.h>
#include <stdbool.h>
#include <string.h>

#define ARRAY "%%MatrixMarket matrix array real general\n"
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

#define assert_contains(text, part)                                                                \
    ck_assert_msg(strstr(text, part), "\"%s\" is not in: %.1500s", part, text)

typedef struct shell_result {
    int status;
    char out[1 << 14], err[1 << 14];
} shell_result;

/* A test case whose tests start beside A.mtx, the rows (4 2) and (2 5), and b.mtx, A (1 2)'. */
TCase *add_shell_case(Suite *suite, const char *name);

/* Whether $BUILD/gamnum only starts gamnum.exe, through the launcher $GAMNUM_TEST_WINE. */
bool is_for_windows(void);

void write_file(const char *name, const char *text);

/* The result is valid until the next command. */
const shell_result *shell(const char *command);

/* The output of a command that must succeed with nothing on stderr. */
const char *output_of(const char *command);

typedef struct refusal {
    const char *command, *message;
} refusal;

/* It must exit with that status, say that among other words, and print no result. */
void assert_refused(refusal expected, int status);

/* The command must print this matrix, given column by column, to 1e-9. */
void assert_prints_matrix(const char *command, int rows, int cols, const double *expected);

/* The number on the line that starts with `key`. */
double value_of(const char *output, const char *key);

void add_reader_tests(TCase *tests);
void add_factor_tests(TCase *tests);
void add_fit_tests(TCase *tests);
void add_folder_tests(TCase *tests);
void add_usage_tests(TCase *tests);
void add_windows_tests(TCase *tests);

#endif
