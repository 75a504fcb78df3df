/* Sorting the encounters of a block of rows, for all of a sweep's meetings at once. */
#ifndef GN_GPU_DESIGN_SORTINGS_H
#define GN_GPU_DESIGN_SORTINGS_H

#include "gpu/design/meeting_arguments.h"
#include "gpu/runtime/lease.h"

typedef struct gn_sorter {
    gn_sortings_arguments arguments;
    int passes;
    int64_t blocks[GN_SORTING_STEPS];
} gn_sorter;

/* For blocks of up to `rows`. It sets each meeting's keys, order and starts. Meetings with the same
 * keys share a sorting. */
gn_sorter gn_open_sorter(gn_lease *lease, gn_meeting *meetings, int64_t count, int64_t rows);

/* The runs must be loaded. */
void gn_sort_block(gn_lease *lease, const gn_sorter *sorter, int64_t rows);

#endif
