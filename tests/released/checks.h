/* These checks run as a program and inside R, so they use no test framework. They see the released
 * <gamnum.h>, and need the stand-in driver. */
#ifndef TESTS_RELEASED_CHECKS_H
#define TESTS_RELEASED_CHECKS_H

#include <gamnum.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

_Static_assert(GAMNUM_API_VERSION == 1, "this is not the released header");

#define LENGTH(array) ((int)(sizeof(array) / sizeof(array)[0]))
#define EXPECT(condition) expect((condition), #condition, __FILE__, __LINE__)
#define EXPECT_OK(call) EXPECT((call) == GAMNUM_OK)
#define EXPECT_TEXT(actual, expected) EXPECT(strcmp((actual), (expected)) == 0)
#define EXPECT_WITHIN(actual, expected, tolerance)                                                 \
    EXPECT(fabs((actual) - (expected)) <= (tolerance))
#define EXPECT_NEAR(actual, expected) EXPECT_WITHIN(actual, expected, 1e-9)
#define EXPECT_VALUES(actual, ...)                                                                 \
    EXPECT(are_near((actual), (double[]){__VA_ARGS__}, LENGTH(((double[]){__VA_ARGS__}))))

/* Reports a failure and carries on. Returns `holds`. */
bool expect(bool holds, const char *condition, const char *file, int line);
bool are_near(const double *actual, const double *expected, int count);

void check_contexts(gamnum_context *context);
void check_factorizations(gamnum_context *context);
void check_designs_and_fits(gamnum_context *context);

/* Runs every check, and returns how many failed. */
int count_failures(void);

#endif
