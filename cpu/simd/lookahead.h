/* Fetches the next items' input and output into the cache while this one is computed. A kernel
 * calls look_ahead at short, even intervals; the pace is set by how often it did so last time. */
#ifndef GN_CPU_SIMD_LOOKAHEAD_H
#define GN_CPU_SIMD_LOOKAHEAD_H

#include "base/view.h"

enum { CACHE_LINE = 64, FETCH_BYTES = 4 * CACHE_LINE, FASTEST_PACE = 4096, FARTHEST = 1 << 19 };

/* Prefetches go to the L2 cache, since the L1 cache can have only a few lines in flight. */
enum { L2_CACHE = 2 };

typedef struct lookahead {
    const char *input, *output;
    int64_t bytes; /* of each, for one step through the batch */
    int64_t pace;  /* bytes for each call */
    int64_t due, done;
} lookahead;

/* Only items in a row with few gaps are fetched, and only while they fit the cache. */
static inline lookahead lookahead_for(gamnum_view input, int64_t items_per_step) {
    int64_t size = input.rows * input.cols;
    bool dense = input.item_stride >= size && input.item_stride <= 2 * size;
    int64_t bytes = dense ? items_per_step * input.item_stride * gn_type_size(input.type) : 0;
    return (lookahead){.bytes = bytes <= FARTHEST ? bytes : 0};
}

/* Begins on the items from `first`, if there are any. The output may be absent. */
static inline void start_lookahead(lookahead *ahead, const gamnum_view *input,
                                   const gamnum_view *output, int64_t first) {
    if (first >= input->count || ahead->bytes == 0) {
        *ahead = (lookahead){0};
        return;
    }
    int64_t pace = ahead->due ? gn_ceil_div(ahead->bytes * ahead->pace, ahead->due) : 1;
    ahead->pace = gn_min(pace, FASTEST_PACE);
    ahead->due = ahead->done = 0;
    ahead->input = gn_at(*input, 0, 0, first);
    bool alike = gn_present(*output) && output->item_stride == input->item_stride;
    ahead->output = alike ? gn_at(*output, 0, 0, first) : ahead->input;
}

/* It may run a little past the operands, which is harmless: a prefetch never faults. */
static inline __attribute__((always_inline)) void look_ahead(lookahead *ahead) {
    ahead->due += ahead->pace;
    for (; ahead->done < ahead->due; ahead->done += FETCH_BYTES) {
        for (int line = 0; line < FETCH_BYTES; line += CACHE_LINE) {
            __builtin_prefetch(ahead->input + ahead->done + line, 0, L2_CACHE);
            __builtin_prefetch(ahead->output + ahead->done + line, 0, L2_CACHE);
        }
    }
}

#endif
