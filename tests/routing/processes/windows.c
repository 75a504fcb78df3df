/* The first process gives Check a proxy for each test, which starts the program again with that
 * test's number in a variable. The linker's --wrap brings the tests' calls of Check here.
 *
 * A test's child runs the test again too. The answers of earlier children wait in a file, so the
 * first call that finds none there is the one that this child was started for. */
#include "base/text.h"
#include "tests/routing/processes/processes.h"
#include "tests/support/harness.h"

#include <process.h>
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

#define TEST_VARIABLE "GAMNUM_TEST_NUMBER"
#define ANSWERS_VARIABLE "GAMNUM_TEST_ANSWERS"

enum { MOST_TESTS = 1024, TEST_TIME_LIMIT_SECONDS = 3600 };

bool can_fork(void) {
    puts("SKIP: Windows has no fork");
    return false;
}

void set_variable(const char *name, const char *value) {
    require(_putenv_s(name, value ? value : "") == 0, "cannot set %s", name);
}

bool is_loaded(const char *library) { return GetModuleHandleA(library) != NULL; }

/* Returns the exit status of a new process, which has this one's variables and one more. */
static DWORD run_again(const char *variable, const char *value, DWORD seconds) {
    char program[MAX_PATH];
    GetModuleFileNameA(NULL, program, sizeof program);
    (void)fflush(NULL);
    set_variable(variable, value);
    intptr_t started = _spawnl(_P_NOWAIT, program, "test_routing", NULL);
    set_variable(variable, NULL);
    require(started != -1, "cannot start %s", program);
    HANDLE process = (HANDLE)started; // NOLINT(performance-no-int-to-ptr)
    DWORD status = WAIT_TIMEOUT;
    if (WaitForSingleObject(process, 1000 * seconds) == WAIT_OBJECT_0) {
        GetExitCodeProcess(process, &status);
    } else {
        TerminateProcess(process, status);
    }
    CloseHandle(process);
    return status;
}

/* ---- A process for each test ---- */

static void run_test(int number) {
    char text[16];
    gn_format(text, sizeof text, "%d", number);
    DWORD status = run_again(TEST_VARIABLE, text, TEST_TIME_LIMIT_SECONDS);
    require(status == 0, "its process exited with %#lx", status);
}

// NOLINTBEGIN(bugprone-reserved-identifier)
void __real__tcase_add_test(TCase *test_case, const TTest *test, int signal, int exit_status,
                            int start, int end);
void __real_srunner_run_all(SRunner *runner, enum print_output output);

void __wrap__tcase_add_test(TCase *test_case, const TTest *test, int signal, int exit_status,
                            int start, int end) {
    static TTest proxies[MOST_TESTS];
    static int number;
    const char *chosen = getenv(TEST_VARIABLE);
    for (int turn = start; turn < end; turn++, number++) {
        if (number == MOST_TESTS) {
            abort();
        }
        if (!chosen) {
            proxies[number] = (TTest){test->name, run_test, test->file, test->line};
            __real__tcase_add_test(test_case, &proxies[number], 0, 0, number, number + 1);
        } else if (number == strtol(chosen, NULL, 10)) {
            __real__tcase_add_test(test_case, test, signal, exit_status, turn, turn + 1);
        }
    }
}

/* Only the first process prints counts. */
void __wrap_srunner_run_all(SRunner *runner, enum print_output output) {
    bool is_first = !getenv(TEST_VARIABLE);
    __real_srunner_run_all(runner, is_first ? output : CK_SILENT);
    if (!is_first && srunner_ntests_failed(runner) > 0) {
        TestResult **failures = srunner_failures(runner);
        printf("%s:%d: %s\n", tr_lfile(*failures), tr_lno(*failures), tr_msg(*failures));
        free(failures);
    }
}
// NOLINTEND(bugprone-reserved-identifier)

/* ---- A test's children ---- */

static char answers_path[MAX_PATH];
static FILE *answers;

static void remove_answers(void) {
    (void)fclose(answers);
    (void)remove(answers_path);
}

static void open_answers(const char *of_parent) {
    if (!of_parent) {
        gn_format(answers_path, sizeof answers_path, "answers-%d", _getpid());
        (void)atexit(remove_answers);
    }
    answers = of_parent ? fopen(of_parent, "r+b") : fopen(answers_path, "w+b");
    require(answers, "cannot open the file of answers");
}

static bool read_answer(bool *answer, void *results, size_t bytes) {
    return fread(answer, sizeof *answer, 1, answers) == 1 && fread(results, bytes, 1, answers) == 1;
}

bool in_child_with_results(child_check *check, const void *argument, void *results, size_t bytes) {
    const char *of_parent = getenv(ANSWERS_VARIABLE);
    bool answer = false;
    if (!answers) {
        open_answers(of_parent);
    }
    if (!of_parent) {
        DWORD status = run_again(ANSWERS_VARIABLE, answers_path, CHILD_TIME_LIMIT_SECONDS);
        require(status == 0, "the child exited with %#lx", status);
        require(read_answer(&answer, results, bytes), "the child left no answer");
    } else if (!read_answer(&answer, results, bytes)) {
        answer = check(argument);
        (void)fwrite(&answer, sizeof answer, 1, answers);
        (void)fwrite(results, bytes, 1, answers);
        exit(fclose(answers) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    return answer;
}
