#ifndef GN_GPU_DESIGN_GRAM_ARGUMENTS_H
#define GN_GPU_DESIGN_GRAM_ARGUMENTS_H

#include "gpu/runtime/arguments.h"

/* Padding each column of a stage puts the four that half a warp reads on different banks. */
enum { GN_GRAM_PADDING = 4 };

/* Block (x, y) takes tile x of the lower triangle over slice y of the rows, and writes item y of
 * the partial sums. Without `gram`, the tiles are the diagonal ones alone. */
typedef struct gn_gram_arguments {
    gamnum_view x, w, v;   /* w and v are optional columns */
    gamnum_view gram, xtv; /* optional; one item for each slice */
    int64_t slice_rows;    /* a multiple of the rows in a stage */
    int paired;            /* two rows of X can be read at once */
} gn_gram_arguments;

#endif
