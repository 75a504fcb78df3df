/* Blocked Householder QR of column-major device matrices, and products with its Q. Needs our
 * kernels. */
#ifndef GN_GPU_QR_QR_HOUSEHOLDER_H
#define GN_GPU_QR_QR_HOUSEHOLDER_H

#include "gpu/qr/vendor_qr.h"
#include "gpu/runtime/arguments.h"

/* How to factor a batch, with the scratch memory for it. It serves any number of batches that are
 * as wide and no larger. */
typedef struct gn_qr_plan {
    int block_width;
    gn_precision precision;
    gamnum_view saved_r, w;
    int *exponents;
    gn_vendor_qr_workspace vendor;
} gn_qr_plan;

/* A reduced precision applies to large float matrices only, on a card with the shared memory. */
bool gn_qr_splits_products(const gn_lease *lease, gamnum_view a, gn_precision precision);

gn_qr_plan gn_qr_make_plan(gn_lease *lease, gamnum_view a, gn_precision precision);

/* Whether the vendor is quicker at panels this tall, in a batch of this size. */
bool gn_qr_vendor_wins(gamnum_view a);

/* LAPACK's geqrf. */
void gn_qr_factor(gn_lease *lease, gn_qr_plan *plan, gamnum_view a, gamnum_view tau);

/* c = Q c or Q' c. It may overwrite R. */
void gn_qr_multiply(gn_lease *lease, gamnum_view qr, gamnum_view tau, bool transpose,
                    gamnum_view c);

/* The leading columns of Q. It may overwrite R. */
void gn_qr_form_q(gn_lease *lease, gamnum_view qr, gamnum_view tau, gamnum_view q);

/* Copies the upper part of `from`, in any layout, and writes zeros below it. */
void gn_qr_copy_upper(gn_lease *lease, gamnum_view from, gamnum_view to);

/* Fails each item of a job whose R is not finite or, in least squares, is rank deficient. With
 * `first_report` it also reports the good ones. */
void gn_qr_inspect(gn_lease *lease, const gn_job *job, gamnum_view r, gn_sink sink,
                   bool first_report);

#endif
