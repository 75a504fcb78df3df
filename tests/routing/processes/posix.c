#include "tests/routing/processes/processes.h"
#include "tests/support/harness.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_SAYS_YES = 0, CHILD_SAYS_NO = 42 };

bool in_child_with_results(child_check *check, const void *argument, void *results, size_t bytes) {
    void *shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(shared != MAP_FAILED, "mmap failed");
    pid_t child = fork();
    require(child >= 0, "fork failed");
    if (child == 0) {
        alarm(CHILD_TIME_LIMIT_SECONDS);
        bool answer = check(argument);
        memcpy(shared, results, bytes);
        /* Not _exit, which would pass by the leak sanitizer. */
        exit(answer ? CHILD_SAYS_YES : CHILD_SAYS_NO);
    }
    int ending = 0;
    require(waitpid(child, &ending, 0) == child, "waitpid failed");
    require(WIFEXITED(ending), "the child died of signal %d", WTERMSIG(ending));
    int code = WEXITSTATUS(ending);
    require(code == CHILD_SAYS_YES || code == CHILD_SAYS_NO, "the child exited with %d", code);
    memcpy(results, shared, bytes);
    munmap(shared, bytes);
    return code == CHILD_SAYS_YES;
}

bool can_fork(void) { return true; }

void set_variable(const char *name, const char *value) {
    require((value ? setenv(name, value, 1) : unsetenv(name)) == 0, "cannot set %s", name);
}

bool is_loaded(const char *library) { return dlopen(library, RTLD_LAZY | RTLD_NOLOAD) != NULL; }
