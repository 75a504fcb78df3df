/* An independent check of a fit: the textbook's formulas and a Gram-Schmidt QR in long double. */
#ifndef TESTS_FIT_REFERENCE_H
#define TESTS_FIT_REFERENCE_H

#include "tests/fit/problem.h"

/* Requires, to this relative tolerance, that a Fisher step from the fit's beta leaves eta where it
 * is, and that every figure reported is the model's at that beta. The problem is column-major. */
void require_optimal(const fit_problem *problem, const gamnum_fit *fit, double tolerance);

/* Requires that two fits of one model agree. */
void require_same_fit(const gamnum_fit *actual, const gamnum_fit *expected, double tolerance);

/* The most that the log of a beta density at y can be, over all means. */
double beta_peak(double y, double theta);

#endif
