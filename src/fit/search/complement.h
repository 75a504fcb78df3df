/* C = I - E M^-1 E', where M is a matrix such as H that holds the penalties. Multiplying one
 * penalty's sp by t adds (t - 1) E(j)' E(j) to M. Let that penalty's block of C be U diag(c) U',
 * and d = c + t (1 - c). By Woodbury's identity and the determinant lemma (Hager 1989, SIAM Review
 * 31, 221-239), log |M| grows by sum log d. With V = C(:, j) U, the penalty's own block becomes
 * diag(c / d), the rest of its columns V diag(sqrt(t) / d), and all else grows by
 * V diag((t - 1) / d) V'.
 *
 * Further rows may follow the penalties'. One that holds E M^-1 b, for any b, stays so. */
#ifndef GN_FIT_SEARCH_COMPLEMENT_H
#define GN_FIT_SEARCH_COMPLEMENT_H

#include "src/design/design.h"

#include <math.h>

typedef struct gn_complement {
    gamnum_context *context;
    gamnum_view matrix; /* its lower triangle */

    /* Of the selected block: its first row, U and c. */
    int64_t first;
    gamnum_view vectors;
    double *values;

    gamnum_view columns, rotated;
    void *memory;
} gn_complement;

/* A zeroed one may be closed, and one that failed to open must be. */
gamnum_status gn_complement_open(gn_complement *complement, gamnum_context *context, int64_t order,
                                 int64_t most_rank);
void gn_complement_close(gn_complement *complement);

/* Turns E M^-1 E', in the first `rows` rows of the matrix, into C. */
void gn_complement_from_hat(const gn_complement *complement, int64_t rows);

gamnum_status gn_complement_select(gn_complement *complement, int64_t first, int64_t rank);

/* d(i), or NaN where negative weights or rounding would bring M near to singular. */
static inline double gn_complement_growth(const gn_complement *complement, int64_t i,
                                          double factor) {
    double d = complement->values[i] + factor * (1 - complement->values[i]);
    return d > (factor < 1 ? factor : 1) / 2 ? d : NAN;
}

/* V, with zeros in the selected block's own rows. It lasts until the next call. */
gamnum_view gn_complement_coupling(const gn_complement *complement);

/* Multiplies the selected penalty's sp, and ends the selection. */
void gn_complement_update(const gn_complement *complement, double factor);

#endif
