#include "src/fit/overlap/components.h"

#include "base/workspace.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

/* Of a penalty's largest squared row. */
static const double rounding_fraction = 64 * DBL_EPSILON;

/* A penalty looks graded if X's columns are, so it is judged both as it stands and at the data's
 * scales. What either scaling finds real is real. */
enum { AS_GIVEN, BY_DATA, SCALINGS };

/* ---- The real rows ---- */

static double squared_length(const gn_real_block *block, int scaling, int64_t k) {
    const double *row = gn_at(block->whole->root, 0, k, 0);
    double sum = 0;
    for (int64_t j = 0; j < block->whole->root.rows; j++) {
        sum += row[j] * row[j] / (scaling == BY_DATA ? block->data[j] : 1);
    }
    return sum;
}

static void measure(const gn_real_block *block, const double *data, double *largest) {
    const gn_penalty_block *whole = block->whole;
    for (int64_t copy = 0; copy < whole->copies; copy++) {
        for (int64_t j = 0; j < whole->root.rows; j++) {
            block->data[j] += data[gn_block_column(whole, copy, j)] / (double)whole->copies;
        }
    }
    for (int scaling = 0; scaling < SCALINGS; scaling++) {
        for (int64_t k = 0; k < whole->root.cols; k++) {
            largest[scaling] = gn_larger(squared_length(block, scaling, k), largest[scaling]);
        }
    }
}

static void keep_real_rows(gn_real_block *block, const double *largest) {
    gamnum_view whole = block->whole->root;
    for (int64_t k = 0; k < whole.cols; k++) {
        if (squared_length(block, AS_GIVEN, k) > rounding_fraction * largest[AS_GIVEN] ||
            squared_length(block, BY_DATA, k) > rounding_fraction * largest[BY_DATA]) {
            memcpy(gn_at(block->root, 0, block->root.cols, 0), gn_at(whole, 0, k, 0),
                   (size_t)whole.rows * sizeof(double));
            block->kept[block->root.cols++] = k;
        }
    }
}

static bool find_real_blocks(gn_components *components, const gn_penalties *penalties,
                             const double *data) {
    int64_t number_count = 0;
    int64_t row_count = 0;
    for (int64_t b = 0; b < penalties->block_count; b++) {
        gamnum_view root = penalties->blocks[b].root;
        number_count += root.rows * (root.cols + 1);
        row_count += root.cols;
    }
    double *numbers = NULL;
    double *largest = NULL;
    int64_t *kept = NULL;
    components->block_memory = GN_WORKSPACE(
        GN_ARRAY(components->blocks, penalties->block_count), GN_ARRAY(numbers, number_count),
        GN_ARRAY(kept, row_count), GN_ARRAY_2D(largest, SCALINGS, penalties->count));
    if (!components->block_memory) {
        return false;
    }
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *whole = &penalties->blocks[b];
        int64_t size = whole->root.rows;
        components->blocks[b] =
            (gn_real_block){whole, gamnum_matrix(numbers + size, size, 0), kept, numbers, 0};
        measure(&components->blocks[b], data, largest + SCALINGS * whole->penalty);
        numbers += size * (whole->root.cols + 1);
        kept += whole->root.cols;
    }
    for (int64_t b = 0; b < penalties->block_count; b++) {
        gn_real_block block = components->blocks[b];
        keep_real_rows(&block, largest + SCALINGS * block.whole->penalty);
        if (block.root.cols > 0 && penalties->sp[block.whole->penalty] > 0) {
            components->blocks[components->block_count++] = block;
        }
    }
    return true;
}

/* ---- Connecting the copies, by a union-find whose sets are led by their first columns ---- */

static int64_t leader_of(int64_t *links, int64_t column) {
    while (links[column] != column) {
        column = links[column] = links[links[column]];
    }
    return column;
}

static void connect_columns(const gn_penalty_block *block, int64_t *links) {
    for (int64_t copy = 0; copy < block->copies; copy++) {
        for (int64_t j = 1; j < block->root.rows; j++) {
            int64_t a = leader_of(links, gn_block_column(block, copy, 0));
            int64_t b = leader_of(links, gn_block_column(block, copy, j));
            links[gn_max(a, b)] = gn_min(a, b);
        }
    }
}

/* A counting sort. `slots` comes with the number of copies under each leader. */
static bool list_members(gn_components *components, int64_t p, const int64_t *leaders,
                         int64_t *slots) {
    int64_t total = 0;
    for (int64_t column = 0; column < p; column++) {
        components->count += slots[column] > 1;
        total += slots[column] > 1 ? slots[column] : 0;
    }
    components->memory = GN_WORKSPACE(GN_ARRAY(components->first_members, components->count + 1),
                                      GN_ARRAY(components->members, total));
    if (!components->memory) {
        return false;
    }
    int64_t *first = components->first_members;
    for (int64_t column = 0; column < p; column++) {
        int64_t copies = slots[column];
        slots[column] = copies > 1 ? first[0] : -1;
        if (copies > 1) {
            first[1] = first[0] + copies;
            first++;
        }
    }
    for (int64_t b = 0; b < components->block_count; b++) {
        gn_real_block *block = &components->blocks[b];
        for (int64_t copy = 0; copy < block->whole->copies; copy++) {
            int64_t *slot = &slots[leaders[gn_block_column(block->whole, copy, 0)]];
            if (*slot < 0) {
                block->lone_copies++;
            } else {
                components->members[(*slot)++] = (gn_block_copy){b, copy};
            }
        }
    }
    return true;
}

static bool find_components(gn_components *components, int64_t p, int64_t *links, int64_t *counts) {
    for (int64_t column = 0; column < p; column++) {
        links[column] = column;
    }
    for (int64_t b = 0; b < components->block_count; b++) {
        connect_columns(components->blocks[b].whole, links);
    }
    for (int64_t column = 0; column < p; column++) {
        links[column] = links[links[column]];
        components->places[column] = counts[links[column]]++;
    }
    memset(counts, 0, (size_t)p * sizeof *counts);
    for (int64_t b = 0; b < components->block_count; b++) {
        const gn_penalty_block *block = components->blocks[b].whole;
        for (int64_t copy = 0; copy < block->copies; copy++) {
            counts[links[gn_block_column(block, copy, 0)]]++;
        }
    }
    return list_members(components, p, links, counts);
}

gamnum_status gn_components_open(gn_components *components, gamnum_context *context,
                                 const gn_penalties *penalties, const double *data) {
    int64_t p = penalties->p;
    int64_t *links = NULL;
    int64_t *counts = NULL;
    *components = (gn_components){0};
    components->column_memory = GN_WORKSPACE(GN_ARRAY(components->places, p));
    void *memory = GN_WORKSPACE(GN_ARRAY(links, p), GN_ARRAY(counts, p));
    bool done = memory && components->column_memory &&
                find_real_blocks(components, penalties, data) &&
                find_components(components, p, links, counts);
    free(memory);
    return done ? GAMNUM_OK : gn_no_memory(context);
}

void gn_components_close(gn_components *components) {
    free(components->block_memory);
    free(components->column_memory);
    free(components->memory);
}

static int64_t first_column(const gn_components *components, gn_block_copy member) {
    return gn_block_column(components->blocks[member.block].whole, member.copy, 0);
}

bool gn_components_match(const gn_components *components, int64_t a, int64_t b) {
    const int64_t *first = components->first_members;
    const gn_block_copy *left = components->members + first[a];
    const gn_block_copy *right = components->members + first[b];
    int64_t shift = first_column(components, *right) - first_column(components, *left);
    bool match = first[a + 1] - first[a] == first[b + 1] - first[b];
    for (int64_t m = 0; match && m < first[a + 1] - first[a]; m++) {
        match = left[m].block == right[m].block &&
                first_column(components, left[m]) + shift == first_column(components, right[m]);
    }
    return match;
}
