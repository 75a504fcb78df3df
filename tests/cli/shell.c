#include "tests/cli/shell.h"

#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIME_LIMIT_SECONDS = 600 };

static char folder[] = "tests/cli/scratch-XXXXXX";

bool is_for_windows(void) { return getenv("GAMNUM_TEST_WINE") != NULL; }

static void read_file(const char *name, char *text, size_t size) {
    FILE *file = fopen(name, "r");
    ck_assert_ptr_nonnull(file);
    text[fread(text, 1, size - 1, file)] = '\0';
    ck_assert_int_eq(fclose(file), 0);
}

void write_file(const char *name, const char *text) {
    FILE *file = fopen(name, "w");
    ck_assert_ptr_nonnull(file);
    ck_assert_int_ge(fputs(text, file), 0);
    ck_assert_int_eq(fclose(file), 0);
}

static int spawn(char *const *arguments) {
    pid_t child = 0;
    int status = 0;
    ck_assert_int_eq(posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ), 0);
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFEXITED(status));
    return WEXITSTATUS(status);
}

const shell_result *shell(const char *command) {
    static shell_result result;
    char *script = "PATH=$BUILD:$PATH; (eval \"$0\") >stdout 2>stderr";
    result.status = spawn((char *[]){"sh", "-c", script, (char *)command, NULL});
    read_file("stdout", result.out, sizeof result.out);
    read_file("stderr", result.err, sizeof result.err);
    return &result;
}

const char *output_of(const char *command) {
    const shell_result *result = shell(command);
    ck_assert_msg(result->status == 0 && !*result->err, "%s: exit %d: %.1500s", command,
                  result->status, result->err);
    return result->out;
}

void assert_refused(refusal expected, int status) {
    const shell_result *result = shell(expected.command);
    assert_contains(result->err, expected.message);
    ck_assert_msg(!strstr(result->err, "Sanitizer"), "%.1500s", result->err);
    ck_assert_int_eq(result->status, status);
    ck_assert_str_eq(result->out, "");
}

void assert_prints_matrix(const char *command, int rows, int cols, const double *expected) {
    const char *output = output_of(command);
    char header[128];
    int length = snprintf(header, sizeof header, "%s%d %d\n", ARRAY, rows, cols);
    ck_assert_msg(strncmp(output, header, (size_t)length) == 0, "%s: %.200s", command, output);
    char *rest = (char *)output + length;
    for (int i = 0; i < rows * cols; i++) {
        ck_assert_double_eq_tol(strtod(rest, &rest), expected[i], 1e-9);
    }
    ck_assert_str_eq(rest, "\n");
}

double value_of(const char *output, const char *key) {
    char start[64];
    int length = snprintf(start, sizeof start, "\n%s ", key);
    assert_contains(output, start);
    return strtod(strstr(output, start) + length, NULL);
}

static void export_folder(const char *variable, const char *path) {
    char absolute[PATH_MAX];
    ck_assert_ptr_nonnull(realpath(path, absolute));
    ck_assert_int_eq(setenv(variable, absolute, 1), 0);
}

static void enter_folder(void) {
    const char *source = getenv("srcdir");
    export_folder("SOURCE", source ? source : "..");
    export_folder("BUILD", ".");
    memset(strchr(folder, '-') + 1, 'X', strlen("XXXXXX"));
    ck_assert_ptr_nonnull(mkdtemp(folder));
    ck_assert_int_eq(chdir(folder), 0);
    write_file("A.mtx", ARRAY "2 2\n4\n2\n2\n5\n");
    write_file("b.mtx", ARRAY "2 1\n8\n12\n");
}

static void remove_folder(void) {
    ck_assert_int_eq(chdir("../../.."), 0);
    ck_assert_int_eq(spawn((char *[]){"rm", "-r", folder, NULL}), 0);
}

TCase *add_shell_case(Suite *suite, const char *name) {
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, TIME_LIMIT_SECONDS);
    suite_add_tcase(suite, tests);
    tcase_add_checked_fixture(tests, enter_folder, remove_folder);
    return tests;
}
