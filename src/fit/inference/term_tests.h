/* The tests that a term of one fit is zero, as mgcv's summary makes them. */
#ifndef GN_FIT_INFERENCE_TERM_TESTS_H
#define GN_FIT_INFERENCE_TERM_TESTS_H

#include "src/fit/inference/small.h"

/* The squares are p x p, with both triangles. */
typedef struct gn_tested_fit {
    gamnum_view beta, covariance, information;
    gamnum_view penalty; /* the total; only the tests of wholly penalized terms read it */
    const bool *random;  /* likewise: p flags, for the columns of every GAMNUM_TEST_RANDOM */
    double scale;
    double residual_df; /* infinite if the scale is known */
} gn_tested_fit;

typedef struct gn_test_result {
    double statistic, df, p_value;
} gn_test_result;

/* The scratch area takes this many times (p + 2)^2 doubles. */
enum { GN_TEST_SCRATCH_SQUARES = 16 };

/* A contrast must have independent rows. */
gn_test_result gn_test_term(gn_scratch scratch, const gn_tested_fit *fit, const gamnum_test *test);

#endif
