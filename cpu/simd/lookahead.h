/* Fetches the next items' input and output into the cache while this one is computed. A kernel
 * calls look_ahead at short, even intervals; the pace is set by how often it did so last time. */
#ifndef GN_CPU_SIMD_LOOKAHEAD_H
#define GN_CPU_SIMD_LOOKAHEAD_H

#include "src/base/view.h"

enum { CACHE_LINE = 64, MOST_LINES_AT_ONCE = 32, LOOKAHEAD_LIMIT = 1 << 19 };

typedef struct lookahead {
    const char *input, *output;
    int64_t bytes; /* of each, for one step through the batch */
    int64_t done, pace, calls;
} lookahead;

/* Items in a row with few gaps; anything else is left to the processor's own prefetcher. */
static inline bool is_dense_run(gamnum_view view) {
    return gn_present(view) && view.item_stride >= view.rows * view.cols &&
           view.item_stride <= 2 * view.rows * view.cols;
}

static inline lookahead lookahead_for(gamnum_view input, int64_t items_per_step) {
    int64_t bytes = is_dense_run(input) ? items_per_step * input.item_stride : 0;
    bytes *= gn_type_size(input.type);
    return (lookahead){.bytes = bytes <= LOOKAHEAD_LIMIT ? bytes : 0};
}

/* Begins on the items from `first`, if there are any. The output may be absent. */
static inline void aim_at(lookahead *ahead, const gamnum_view *input, const gamnum_view *output,
                          int64_t first) {
    if (ahead->calls * ahead->pace < ahead->bytes) {
        int64_t lines = ahead->calls ? gn_ceil_div(ahead->bytes, CACHE_LINE * ahead->calls) : 1;
        ahead->pace = CACHE_LINE * gn_min(lines, MOST_LINES_AT_ONCE);
    }
    ahead->calls = 0;
    ahead->done = first < input->count ? 0 : ahead->bytes;
    first = gn_min(first, input->count - 1);
    ahead->input = gn_at(*input, 0, 0, first);
    bool alike = gn_present(*output) && output->item_stride == input->item_stride;
    ahead->output = alike ? gn_at(*output, 0, 0, first) : ahead->input;
}

static inline __attribute__((always_inline)) void look_ahead(lookahead *ahead) {
    int64_t end = gn_min(ahead->done + ahead->pace, ahead->bytes);
    for (int64_t at = ahead->done; at < end; at += CACHE_LINE) {
        __builtin_prefetch(ahead->input + at, 0, 2);
        __builtin_prefetch(ahead->output + at, 0, 2);
    }
    ahead->done = end;
    ahead->calls++;
}

#endif
