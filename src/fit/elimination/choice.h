/* Which terms make the arrow's blocks, and whether that beats a dense Hessian. */
#ifndef GN_FIT_ELIMINATION_CHOICE_H
#define GN_FIT_ELIMINATION_CHOICE_H

#include "src/fit/penalty.h"

/* A block meets every column of a dense term, and a linked term's levels only if it has rows of
 * them. Levels of the local terms that share a row are in one block. */
typedef enum gn_term_role { GN_DENSE_TERM, GN_LINKED_TERM, GN_LOCAL_TERM } gn_term_role;

typedef struct gn_arrow_choice {
    bool taken, forced;
    double trial_flops;  /* about what one trial of the smoothing search then costs */
    double rows;         /* of all shards */
    gn_term_role *roles; /* of each term */
    int32_t *heads;      /* p: for a local column, the one that stands for its block; or else -1 */
    void *memory;        /* for free(), whatever the status */
} gn_arrow_choice;

/* It is collective, and all shards choose alike. */
gamnum_status gn_choose_arrow(gamnum_design *design, const gn_penalties *penalties,
                              gn_arrow_choice *choice);

#endif
