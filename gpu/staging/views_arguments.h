#ifndef GN_GPU_STAGING_VIEWS_ARGUMENTS_H
#define GN_GPU_STAGING_VIEWS_ARGUMENTS_H

#include "gpu/runtime/arguments.h"

enum { GN_VIEW_THREADS = 256, GN_VIEW_UNROLL = 8 };

/* The pivot of an output that is not finite, as opposed to such an input. A breakdown found
 * later replaces this outcome. */
enum { GN_OVERFLOW_PIVOT = -1 };

typedef enum gn_view_action {
    GN_VIEW_COPY,
    GN_VIEW_COPY_CHECKED,
    GN_VIEW_CHECK,
    GN_VIEW_COPY_BELOW_DIAGONAL,
    GN_VIEW_COMMIT,
    GN_VIEW_COMMIT_IN_PLACE
} gn_view_action;

typedef struct gn_view_arguments {
    gamnum_view from, to;
    gn_sink sink;
    gn_view_action action;
    int lower;
    int row_threads; /* a power of two: the threads that share one column */
} gn_view_arguments;

#endif
