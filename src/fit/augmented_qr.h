/* The Hessian H = R'R + E'E by a pivoted QR of the augmented matrix [R; E], where R'R = X'WX and
 * E'E = S. H is never formed, so rounding grows with only the root of its condition number
 * (Wood 2011, JRSSB 73, 3-36, section 3.3):
 *
 *   [R; E] D^-1 P = Q U,   with D the columns' scales and P their order.
 *
 * Rows of negative weight have a triangle N of their own, the downdate, and then
 * H = U' (I - B'B) U with B = N U^-1, in the same scales and order.
 *
 * It runs on the host, in 2 p (2 p + rank E) doubles. Nothing here is collective. */
#ifndef GN_FIT_AUGMENTED_QR_H
#define GN_FIT_AUGMENTED_QR_H

#include "src/fit/penalty.h"

typedef struct gn_sized_row {
    double size;
    int64_t source; /* a row of R, or p plus a row of E */
} gn_sized_row;

/* Largest first. With its rows in that order and its columns pivoted, Householder QR perturbs each
 * row only in proportion to that row (Cox and Higham 1998), so a huge penalty swamps nothing. */
void gn_sort_rows(gn_sized_row *rows, int64_t count);

typedef struct gn_augmented_qr {
    gamnum_context *context;
    const gn_penalties *penalties;
    int64_t p, rows, rank, lost;

    /* The caller fills r. It fills the downdate too where there is one. */
    gamnum_view r, downdate;
    bool has_downdate;

    double *data_norms; /* of R's columns */
    double inflation;   /* a lower bound, from the factor's diagonal */

    /* Row i of the factored matrix is row sorted[i].source, and column k is column columns[k]
     * divided by norms[columns[k]]. The first `rank` columns are in use. */
    gamnum_view unsorted, factor;
    gn_sized_row *sorted;
    int *columns, *pivots;
    double *norms, *tau, *side, *e_beta, *damping;
    void *memory;
} gn_augmented_qr;

/* A zeroed one may be closed, and one that failed to open must be. */
gamnum_status gn_augmented_qr_open(gn_augmented_qr *qr, gamnum_context *context,
                                   const gn_penalties *penalties);
void gn_augmented_qr_close(gn_augmented_qr *qr);

/* Sets the mask of dropped columns (nonzero for those). Working weights can span more digits than a
 * double has, so the rank is judged from the triangle at the prior weights; r only says how large
 * the data are beside the penalties. That triangle may be r, and is otherwise overwritten. */
gamnum_status gn_augmented_qr_find_rank(gn_augmented_qr *qr, gamnum_view at_prior_weights,
                                        double *dropped);

/* Factors the columns that are not dropped, less any that the working weights have lost: steps
 * leave those alone. GAMNUM_NOT_POSITIVE_DEFINITE can come only from a downdate. */
gamnum_status gn_augmented_qr_factor(gn_augmented_qr *qr, const double *dropped);

/* step = H^-1 (score - S beta), and *gain = step' H step. */
gamnum_status gn_augmented_qr_solve(gn_augmented_qr *qr, const double *beta, const double *score,
                                    double *step, double *gain);

double gn_augmented_qr_logdet(const gn_augmented_qr *qr);

/* Sets the p x p root, with H^-1 = root root'. */
void gn_augmented_qr_inverse_root(gn_augmented_qr *qr, gamnum_view root);

/* Sets H^-1 (p x p), diag(H^-1 R'R) and log |H|. Lost columns join the mask, and the factor is used
 * up. */
gamnum_status gn_augmented_qr_conclude(gn_augmented_qr *qr, double *dropped, double *inverse,
                                       double *edf, double *logdet);

#endif
