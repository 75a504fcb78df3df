/* ML integrates over the penalized directions alone, so its determinant is that of H restricted to
 * them (Wood 2011, JRSSB 73, 3-36, section 2.1). With U an orthonormal basis of the others,
 *
 *   log |restricted H| = log |H| + log |C|,   where C = U' H^-1 U = L L',
 *
 * and the restricted inverse is P = H^-1 - Z Z', with Z = H^-1 U L'^-1 (Harville 1977, JASA 72,
 * 320-338). So any solver serves, and each of REML's formulas holds with P in its traces. */
#ifndef GN_FIT_LAPLACE_UNPENALIZED_H
#define GN_FIT_LAPLACE_UNPENALIZED_H

#include "src/fit/laplace/penalty_logdet.h"
#include "src/fit/pirls/fitter.h"

/* Zeroed, it has no directions, and the calls below change nothing. */
typedef struct gn_unpenalized {
    gn_fitter *fitter;
    gamnum_view basis; /* U, less what the data do not determine either */
    double constant;   /* what leaving those out adds to the log determinant */
    bool settled;      /* they have been looked for */

    /* At the last H, on every shard. */
    gamnum_view root, scaled_basis; /* Z, and U L'^-1 */

    double *traces, *squares; /* as in gn_inverse */
    void *memory;
} gn_unpenalized;

/* The leading shard alone has `logdet`. gn_unpenalized_close is due even if this fails. */
gamnum_status gn_unpenalized_open(gn_unpenalized *part, gn_fitter *fitter,
                                  const gn_penalty_logdet *logdet, int64_t count);
void gn_unpenalized_close(gn_unpenalized *part);

/* Turns what the solver has just found of H^-1 into the same of P. */
gamnum_status gn_restrict_inverse(gn_unpenalized *part, gn_inverse *inverse);

/* The next three turn the result of their namesake in solver.h into the same with P. */
gamnum_status gn_restrict_row_variances(const gn_unpenalized *part, double *variances);
gamnum_status gn_restrict_inverse_root(const gn_unpenalized *part, gamnum_view root);
gamnum_status gn_restrict_sandwich(const gn_unpenalized *part, const double *w, double *forms,
                                   double *traces);

#endif
