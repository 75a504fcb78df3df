/* X'WX and X'v by slices of rows, whose partial sums are then added in a fixed order. */
#ifndef GN_GPU_DESIGN_GRAM_H
#define GN_GPU_DESIGN_GRAM_H

#include "gpu/design/design_arguments.h"
#include "gpu/runtime/lease.h"

/* Partial sums that wait for gn_add_totals. */
typedef struct gn_totals {
    gn_totals_arguments arguments;
    int count;
} gn_totals;

/* Scratch for `slices` partial sums of `total`; absent if that is. */
gamnum_view gn_partial_sums(gn_lease *lease, gn_totals *totals, gamnum_view total, int64_t slices);

/* Queues the partial sums of lower(X' diag(w) X) and of X'v. Either output may be absent. */
void gn_gram(gn_lease *lease, gn_totals *totals, gamnum_view x, gamnum_view w, gamnum_view v,
             gamnum_view gram, gamnum_view xtv);

/* The only step that writes to the totals. */
void gn_add_totals(gn_lease *lease, const gn_totals *totals);

#endif
