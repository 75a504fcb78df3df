/* Penalties I x S(j) x I on a grid of columns, as a tensor product has. Each eigenvalue of their
 * sum is a sum of one eigenvalue from each margin (Horn and Johnson 1991, theorem 4.4.5). */
#ifndef GN_FIT_OVERLAP_KRONECKER_SUM_H
#define GN_FIT_OVERLAP_KRONECKER_SUM_H

#include "src/fit/overlap/overlap.h"

enum { GN_MOST_SUMMANDS = 8 };

typedef struct gn_summand {
    gamnum_view root;    /* of S(j) */
    int64_t step;        /* between the cells of the grid along this margin */
    gamnum_view vectors; /* U, the eigenvectors of S(j), with the null space first */
    gamnum_view turned;  /* root' U */
    double *sizes;       /* the roots of the eigenvalues */
} gn_summand;

typedef struct gn_kronecker_sum {
    int64_t count; /* of summands; 0 if the overlap is no such sum */
    int64_t cells, rank;
    gn_summand summands[GN_MOST_SUMMANDS];
    int64_t *origins; /* each member's first cell */
    void *memory, *margin_memory;
} gn_kronecker_sum;

/* It keeps the members' roots. gn_kronecker_sum_close is due even if this fails. */
gamnum_status gn_kronecker_sum_open(gn_kronecker_sum *sum, gamnum_context *context,
                                    const gn_overlap_shape *shape);
void gn_kronecker_sum_close(gn_kronecker_sum *sum);

/* Adds to zeroed terms, given the root of each penalty's sp. */
void gn_kronecker_sum_terms(const gn_kronecker_sum *sum, const double *root_sp,
                            gn_overlap_terms *terms);

/* Sets a rows x rank Q with Q Q' = E S^+ E'. */
void gn_kronecker_sum_basis(const gn_kronecker_sum *sum, const double *root_sp, gamnum_view q);

#endif
