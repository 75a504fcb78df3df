#include "policy/split.h"

#include <math.h>

/* A device works in chunks, so memory beyond this makes it no faster. */
static const double ample_bytes = 1 << 30;

static double weight(gn_capacity capacity, int64_t count, double item_bytes) {
    double wanted = fmax(item_bytes, fmin(ample_bytes, (double)count * item_bytes));
    return capacity.free_bytes < item_bytes
               ? 0
               : capacity.flops * fmin(1, capacity.free_bytes / wanted);
}

void gn_split_batch(int64_t count, double item_bytes, const gn_capacity *capacity, int devices,
                    int64_t *lengths) {
    double total = 0;
    for (int device = 0; device < devices; device++) {
        total += weight(capacity[device], count, item_bytes);
    }
    double so_far = 0;
    int64_t given = 0;
    for (int device = 0; device < devices; device++) {
        so_far += weight(capacity[device], count, item_bytes);
        int64_t end = so_far >= total ? count : llround((double)count * so_far / total);
        lengths[device] = end - given;
        given = end;
    }
}
