#include "base/terms/pair_costs.h"

#include <math.h>

enum { USUAL_BLOCK_ROWS = 512, LINE_DOUBLES = 8 };

static double mean_runs(const gn_term_side *side) {
    return side->indexed ? side->terms[0]->mean_runs : 1;
}

/* The share of its indices that a side has in one block of rows. */
static double share_in_block(const gn_term_side *side, const gn_pair_setting *setting) {
    if (!setting->sorted_by || side->index_owner != setting->sorted_by) {
        return 1;
    }
    double window = (double)gn_min(gn_window_rows(setting->sorted_by), setting->rows);
    return fmin(1, USUAL_BLOCK_ROWS / window + 1 / (double)gn_index_count(side));
}

/* Of fetching the lines that a row touches. All the pairs' tables compete for the second cache, so
 * even a middling one comes from the third. Sorted rows bring each line in once a window. */
static double miss_cycles(const gn_side_pair *pair, const gn_pair_setting *setting) {
    double size = (double)pair->size;
    double kilobytes = size / 128;
    double miss = kilobytes <= 32 ? 0 : kilobytes <= 128 ? 4 : kilobytes <= 4096 ? 14 : 30;
    double gaps = pair->unfolded ? 1 : (double)pair->outer->length;
    double lines = gaps + (double)(pair->inner->length * pair->outer->length - 1) / LINE_DOUBLES;
    double share = fmin(share_in_block(pair->inner, setting), share_in_block(pair->outer, setting));
    return miss * (share < 1 ? fmin(lines, share * size / LINE_DOUBLES / USUAL_BLOCK_ROWS) : lines);
}

static double cycles_one_by_one(const gn_side_pair *pair, const gn_pair_setting *setting) {
    double updates = (double)gn_vector_updates(pair->inner, pair->outer);
    updates *= setting->lanes < GN_RUN_GROUP && pair->inner->length > 1 ? 2 : 1;
    return mean_runs(pair->inner) * mean_runs(pair->outer) *
           (4 + updates * (setting->reads ? 0.9 : 1.6));
}

/* As cpu/simd/run_groups.h does it. */
static double cycles_in_groups(const gn_side_pair *pair, const gn_pair_setting *setting) {
    const gn_term_side *inner = pair->inner;
    const gn_term_side *outer = pair->outer;
    if (gn_needs_starts(inner) || gn_needs_starts(outer)) {
        return INFINITY;
    }
    bool two_keys = inner->indexed && outer->indexed && !pair->unfolded;
    double groups = (double)gn_index_count(inner) * share_in_block(inner, setting);
    groups *= pair->unfolded ? 1 : (double)gn_index_count(outer) * share_in_block(outer, setting);
    double vectors = (double)gn_ceil_div(inner->length, setting->lanes);
    double across = ceil((double)outer->length / (setting->lanes == 8 ? 9 : 4));
    double share = gn_is_dense_gram(pair) ? 0.5 + 0.5 / across : 1;
    double tiles = share * ceil(vectors / 3) * across;
    double products = share * vectors * ((double)outer->length + across);
    double sorting = two_keys ? 8 : inner->indexed || outer->indexed ? 3 : 0;
    double each_row = 0.6 * products + tiles * (setting->reads ? 5 : 3);
    double each_group = 30 + 25 * tiles + 2 * products;
    return sorting + each_row + each_group * (groups / USUAL_BLOCK_ROWS + 0.01);
}

static double cpu_row_cost(gn_side_pair *pair, const gn_pair_setting *setting) {
    double one_by_one = cycles_one_by_one(pair, setting);
    double in_groups = cycles_in_groups(pair, setting);
    pair->grouped = in_groups < one_by_one ||
                    (!setting->reads && !pair->inner->indexed && !pair->outer->indexed);
    if (gn_is_dense_gram(pair) && !setting->reads) {
        double length = (double)pair->inner->length;
        double triangle = length * (2 + 0.3 * length / setting->lanes) + 4;
        pair->grouped = in_groups < triangle;
        return fmin(in_groups, triangle);
    }
    return fmin(one_by_one, in_groups) +
           mean_runs(pair->inner) * mean_runs(pair->outer) * miss_cycles(pair, setting);
}

/* Every row is padded to the most runs, and sorted by each key. */
static double gpu_row_cost(const gn_side_pair *pair, const gn_pair_setting *setting) {
    double elements = (double)pair->inner->length * (double)pair->outer->length;
    return gn_is_dense_gram(pair) && !setting->reads
               ? 16 + elements / 20
               : (double)pair->inner->most_runs * (double)pair->outer->most_runs * (16 + elements);
}

/* Of multiplying an indexed term out, which other pairs may share. */
static double loading_cost(const gn_term_side *side, const gn_pair_setting *setting) {
    const gn_term *term = side->terms[0];
    double each_number = setting->lanes ? 0.6 : 4;
    return side->indexed || !term->indexed || side->loaded
               ? 0
               : (double)term->summands * (4 + each_number * (double)side->length);
}

double gn_weigh_pair(gn_side_pair *pair, const gn_pair_setting *setting) {
    pair->row_cost = setting->lanes ? cpu_row_cost(pair, setting) : gpu_row_cost(pair, setting);
    const gn_margin *margin = pair->outer->terms[0]->margins;
    double mapped = pair->outer->indexed && gn_present(margin->table) ? (double)margin->cols : 0;
    double rows = (double)setting->rows;
    /* A GPU visits each cell, once for each key that reaches it, in each block. */
    double each_cell = setting->lanes ? 8 + mapped / 4 : 200 + rows / 2000;
    return rows * (pair->row_cost + loading_cost(pair->inner, setting) +
                   (pair->diagonal ? 0 : loading_cost(pair->outer, setting))) +
           (double)pair->size * each_cell;
}
