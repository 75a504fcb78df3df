/* Seeded random host matrices in any layout, different from item to item. */
#ifndef TESTS_SUPPORT_RANDOM_H
#define TESTS_SUPPORT_RANDOM_H

#include "base/view.h"

/* A number in (-1, 1) that depends only on the arguments. */
double random_at(uint64_t seed, uint64_t index);

void random_fill(gamnum_view view, uint64_t seed);

/* Symmetric positive definite with a condition number near 8, in O(n^2) time. Above n = 20 or so
 * the diagonal does not dominate. */
void random_spd(gamnum_view view, uint64_t seed);

/* Symmetric, with random eigenvectors and the n eigenvalues given. */
void random_with_spectrum(gamnum_view view, const double *values, uint64_t seed);

/* Symmetric, with eigenvalues that fall geometrically from 1 to 1 / condition. */
void random_conditioned(gamnum_view view, double condition, uint64_t seed);

#endif
