#include "checks.h"

#include <stdio.h>

static int failures;

bool expect(bool holds, const char *condition, const char *file, int line) {
    if (!holds) {
        (void)fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
        failures++;
    }
    return holds;
}

bool are_near(const double *actual, const double *expected, int count) {
    for (int i = 0; i < count; i++) {
        if (!(fabs(actual[i] - expected[i]) <= 1e-9)) {
            return false;
        }
    }
    return true;
}

int count_failures(void) {
    void (*const checks[])(gamnum_context *) = {check_factorizations, check_designs_and_fits,
                                                check_contexts};
    for (int i = 0; i < LENGTH(checks); i++) {
        gamnum_context *context = NULL;
        if (EXPECT_OK(gamnum_context_create(&context))) {
            checks[i](context);
        }
        gamnum_context_free(context);
    }
    return failures;
}
