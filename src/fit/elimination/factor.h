/* Block elimination of H = X'WX + S (Golub and Van Loan 2013, section 4.2.9). In shape.h's terms,
 *
 *   K(b) K(b)' = D(b)^-1,   loadings(b) = C(b) D(b)^-1,   K K' = V = (A - C D^-1 C')^-1,
 *
 * which is what gamnum_factored_covariance holds. Nothing here is collective. */
#ifndef GN_FIT_ELIMINATION_FACTOR_H
#define GN_FIT_ELIMINATION_FACTOR_H

#include "src/fit/elimination/layout.h"

typedef struct gn_arrow_factor {
    gn_arrow_matrix parts; /* each K(b), the loadings, and K */
    double logdet;
    double rounding_growth;
    bool used_qr, shared_used_qr;
    int64_t lost; /* columns that are not dropped, and that the weights left with only rounding */

    double *scales, *triangles; /* by place; and a Cholesky factor for each square */
    double *inflations;         /* of each block */
    gamnum_view complement;     /* A - C D^-1 C', without the shared penalties */
    void *memory;
} gn_arrow_factor;

typedef struct gn_factor_request {
    const gn_arrow_matrix *gram;
    double *dropped;           /* p: nonzero for a column to leave out */
    bool finds_rank;           /* and adds to those */
    bool has_negative_weights; /* so that GAMNUM_NOT_POSITIVE_DEFINITE may come */
    const char *note;          /* for the log */
} gn_factor_request;

/* The factor starts as zeros, and may be used again. */
gamnum_status gn_arrow_factorize(const gn_arrow_layout *layout, gn_factor_request request,
                                 gn_arrow_factor *factor);
void gn_arrow_factor_close(gn_arrow_factor *factor);

#endif
