/* Splits a batch between devices. */
#ifndef GN_POLICY_SPLIT_H
#define GN_POLICY_SPLIT_H

#include <stdint.h>

typedef struct gn_capacity {
    double flops;
    double free_bytes;
} gn_capacity;

/* Fills lengths[0..devices), which add up to `count`. They are proportional to speed, less for a
 * device with too little memory for full chunks, and zero for one that cannot hold an item. */
void gn_split_batch(int64_t count, double item_bytes, const gn_capacity *capacity, int devices,
                    int64_t *lengths);

#endif
