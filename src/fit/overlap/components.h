/* Which copies of the penalties' blocks share columns. The work is linear in the copies' columns.
 */
#ifndef GN_FIT_OVERLAP_COMPONENTS_H
#define GN_FIT_OVERLAP_COMPONENTS_H

#include "src/fit/penalty.h"

/* A block without the rows of E that stand for rounding in its null space. Those do a fit no harm,
 * but would count in log |S|+ as much as any other. */
typedef struct gn_real_block {
    const gn_penalty_block *whole;
    gamnum_view root;
    int64_t *kept;       /* for each column of the root, that of the whole's */
    double *data;        /* for each row of the root, the copies' mean of diag(X'WX) */
    int64_t lone_copies; /* which share no column */
} gn_real_block;

typedef struct gn_block_copy {
    int64_t block, copy;
} gn_block_copy;

/* The sets of two or more copies that shared columns connect. */
typedef struct gn_components {
    gn_real_block *blocks;
    int64_t block_count;
    int64_t count;
    int64_t *first_members; /* count + 1 */
    gn_block_copy *members; /* in each component, by block and then by copy */
    int64_t *places;        /* for each coefficient, how many of its component's come before it */
    void *block_memory, *column_memory, *memory;
} gn_components;

/* Penalties whose sp is zero are left out. `data` is diag(X'WX), which gives the columns' scales. A
 * zeroed one may be closed, and one that failed to open must be. */
gamnum_status gn_components_open(gn_components *components, gamnum_context *context,
                                 const gn_penalties *penalties, const double *data);
void gn_components_close(gn_components *components);

/* True if one is the other, moved along the coefficients. */
bool gn_components_match(const gn_components *components, int64_t a, int64_t b);

#endif
