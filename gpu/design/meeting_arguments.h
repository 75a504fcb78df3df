/* The arguments of the kernels in which runs meet tables, and the formulas for one of their
 * elements.
 *
 * An encounter is a run of one side with a run of the other, in the same row. Its key tells which
 * cells it reaches. To add to a table, a block's encounters are sorted by key, and cut into pieces
 * wherever the key changes and at every multiple of a fixed length. A thread sums one element of
 * the outer products over one piece, and then a thread for each cell sums the pieces that reach it.
 * The sort is stable, so every sum has a fixed order. */
#ifndef GN_GPU_DESIGN_MEETING_ARGUMENTS_H
#define GN_GPU_DESIGN_MEETING_ARGUMENTS_H

#include "gpu/design/compact_arguments.h"

#ifdef __CUDACC__
#define GN_UNROLL_8 _Pragma("unroll 8")
#else
#define GN_UNROLL_8
#endif

enum {
    GN_MOST_DIGIT_BITS = 12, /* a warp keeps a count for each digit in shared memory */
    GN_READING_LANES = 4     /* the threads that share a row */
};

/* The kernels that take several sortings or meetings at once give each some blocks of threads. */
typedef enum gn_sorting_step {
    GN_BY_TILE,
    GN_BY_DIGIT,
    GN_BY_KEY,
    GN_SORTING_STEPS
} gn_sorting_step;
typedef enum gn_meeting_step { GN_BY_PIECE, GN_BY_CELL, GN_MEETING_STEPS } gn_meeting_step;

/* A radix sort from the lowest digit, in which a warp takes a tile of encounters. */
typedef struct gn_sorting {
    const int32_t *inner_index, *outer_index; /* NULL where not part of the key */
    int inner_runs, outer_runs;               /* in a row */
    int64_t outer_keys, keys;                 /* key = inner index * outer_keys + outer index */

    int passes, digit_bits, digits;
    int tiles, tile_length;
    int32_t *counts;   /* for each tile and digit, and then each digit's total */
    int32_t *order[2]; /* the last pass writes the first; NULL if there is only one key */
    int32_t *starts;   /* of each key in that order, and the end */
    int64_t first_block[GN_SORTING_STEPS];
} gn_sorting;

typedef struct gn_sortings_arguments {
    const gn_sorting *sortings;
    int64_t count, rows;
    int pass;
} gn_sortings_arguments;

/* Two sides, and the table where their runs meet. */
typedef struct gn_meeting {
    gn_device_runs inner, outer;
    gn_cell_table table;
    int64_t size;
    bool shares_index; /* the table has a block for each index */
    double *rows;      /* the sums, or the weights, which may be NULL for ones; for the whole job */
    int64_t row_stride;

    /* To add to the table. A key's piece in the c-th length of encounters is piece key + c. */
    const int32_t *order, *starts;
    int64_t keys, pieces;
    int length_bits;
    double *piece_sums;
    int64_t first_block[GN_MEETING_STEPS];
} gn_meeting;

typedef struct gn_meetings_arguments {
    const gn_meeting *meetings;
    int64_t count;
    int64_t first, rows; /* the block */
} gn_meetings_arguments;

/* ---- Sorting ---- */

typedef struct gn_encounter {
    int row, inner, outer;
} gn_encounter;

GN_FORMULA gn_encounter gn_encounter_at(int place, int inner_runs, int outer_runs) {
    gn_encounter found = {place, place, place};
    if (inner_runs > 1 || outer_runs > 1) {
        found.row = place / (inner_runs * outer_runs);
        found.inner = found.row * inner_runs + place % inner_runs;
        found.outer = place / inner_runs;
    }
    return found;
}

GN_FORMULA int gn_encounter_count(const gn_sorting *sorting, int64_t rows) {
    return (int)(rows * sorting->inner_runs * sorting->outer_runs);
}

GN_FORMULA int64_t gn_key_of(const gn_sorting *sorting, int place) {
    const gn_encounter runs = gn_encounter_at(place, sorting->inner_runs, sorting->outer_runs);
    return (sorting->inner_index ? sorting->inner_index[runs.inner] * sorting->outer_keys : 0) +
           (sorting->outer_index ? sorting->outer_index[runs.outer] : 0);
}

GN_FORMULA int32_t *gn_order_after(const gn_sorting *sorting, int pass) {
    return (sorting->passes - pass) % 2 ? sorting->order[0] : sorting->order[1];
}

/* The encounter at place i as a pass begins. */
GN_FORMULA int gn_place_before(const gn_sorting *sorting, int pass, int i) {
    return pass > 0 ? gn_order_after(sorting, pass - 1)[i] : i;
}

GN_FORMULA int gn_digit_of(const gn_sorting *sorting, int pass, int place) {
    return (int)(gn_key_of(sorting, place) >> (pass * sorting->digit_bits)) &
           ((1 << sorting->digit_bits) - 1);
}

/* Turns each tile's count of a digit into the count in the tiles before it. */
GN_FORMULA void gn_accumulate_digit(const gn_sorting *sorting, int digit) {
    enum { IN_FLIGHT = 8 };
    int32_t *counts = sorting->counts + digit;
    const int64_t stride = sorting->digits;
    int32_t total = 0;
    for (int first = 0; first < sorting->tiles; first += IN_FLIGHT) {
        int32_t own[IN_FLIGHT];
        GN_UNROLL_8 for (int k = 0; k < IN_FLIGHT; k++) {
            own[k] = first + k < sorting->tiles ? counts[(first + k) * stride] : 0;
        }
        GN_UNROLL_8 for (int k = 0; k < IN_FLIGHT; k++) {
            if (first + k < sorting->tiles) {
                counts[(first + k) * stride] = total;
            }
            total += own[k];
        }
    }
    counts[sorting->tiles * stride] = total;
}

GN_FORMULA void gn_find_start(const gn_sorting *sorting, int64_t rows, int64_t key) {
    int low = 0;
    for (int high = gn_encounter_count(sorting, rows); low < high;) {
        const int middle = low + (high - low) / 2;
        if (gn_key_of(sorting, gn_place_before(sorting, sorting->passes, middle)) < key) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    sorting->starts[key] = low;
}

/* ---- Reading ---- */

GN_FORMULA double gn_run_element(gn_device_runs runs, int64_t run, int k) {
    return runs.values ? runs.values[run * runs.stride + k] : 1;
}

/* One lane's part of inner' table outer, over the runs of the block's row i. */
GN_FORMULA double gn_bilinear_form(const gn_meeting *meeting, int64_t i, int lane) {
    const gn_device_runs inner = meeting->inner;
    const gn_device_runs outer = meeting->outer;
    const gn_cell_table table = meeting->table;
    double sum = 0;
    for (int64_t b = i * outer.per_row; b < (i + 1) * outer.per_row; b++) {
        for (int64_t a = i * inner.per_row; a < (i + 1) * inner.per_row; a++) {
            const double *cells = table.cells +
                                  (inner.index ? inner.index[a] : 0) * table.inner_step +
                                  (outer.index ? outer.index[b] : 0) * table.outer_step;
            for (int k = lane; k < inner.length; k += GN_READING_LANES) {
                double dot = 0;
                for (int j = 0; j < outer.length; j++) {
                    dot += gn_run_element(outer, b, j) * cells[k + j * table.col_stride];
                }
                sum += dot * gn_run_element(inner, a, k);
            }
        }
    }
    return table.factor * sum;
}

/* ---- Adding ---- */

GN_FORMULA int64_t gn_piece_size(const gn_meeting *meeting) {
    return (int64_t)meeting->inner.length * meeting->outer.length;
}

/* Sets one of the pieces' sums, for the block whose first row is `first`. */
GN_FORMULA void gn_sum_piece(const gn_meeting *meeting, int64_t first, int64_t element) {
    const gn_device_runs inner = meeting->inner;
    const gn_device_runs outer = meeting->outer;
    const int64_t piece = element / gn_piece_size(meeting);
    const int i = (int)(element % inner.length);
    const int j = (int)(element / inner.length % outer.length);
    const int bits = meeting->length_bits;
    int64_t key = 0;
    for (int64_t left = meeting->keys; left > 1; left -= left / 2) {
        const int64_t later = key + left / 2;
        key = later + (meeting->starts[later] >> bits) <= piece ? later : key;
    }
    const int64_t low = (piece - key) << bits;
    const int64_t high = (piece - key + 1) << bits;
    const int begin = meeting->starts[key] > low ? meeting->starts[key] : (int)low;
    const int end = meeting->starts[key + 1] < high ? meeting->starts[key + 1] : (int)high;
    const int32_t *order = meeting->order;
    const int64_t stride = meeting->row_stride;
    const double *weights = meeting->rows ? meeting->rows + first * stride : NULL;
    enum { IN_FLIGHT = 4 };
    double sum = 0;
    for (int top = begin; top < end; top += IN_FLIGHT) {
        int places[IN_FLIGHT];
        double products[IN_FLIGHT];
        GN_UNROLL_8 for (int k = 0; k < IN_FLIGHT; k++) {
            const int at = top + k < end ? top + k : top;
            places[k] = order ? order[at] : at;
        }
        GN_UNROLL_8 for (int k = 0; k < IN_FLIGHT; k++) {
            const gn_encounter runs = gn_encounter_at(places[k], inner.per_row, outer.per_row);
            products[k] = (weights ? weights[runs.row * stride] : 1) *
                          gn_run_element(outer, runs.outer, j) *
                          gn_run_element(inner, runs.inner, i);
        }
        GN_UNROLL_8 for (int k = 0; k < IN_FLIGHT; k++) { sum += top + k < end ? products[k] : 0; }
    }
    meeting->piece_sums[element] = sum;
}

/* Element (i, j) of the outer products, over all the encounters of a key. */
GN_FORMULA double gn_sum_of_key(const gn_meeting *meeting, int64_t key, int64_t i, int64_t j) {
    const int64_t size = gn_piece_size(meeting);
    const double *sums = meeting->piece_sums + key * size + i + j * meeting->inner.length;
    const int last = meeting->starts[key + 1] >> meeting->length_bits;
    double sum = 0;
    GN_UNROLL_8 for (int c = meeting->starts[key] >> meeting->length_bits; c <= last; c++) {
        sum += sums[c * size];
    }
    return sum;
}

/* A cubic's runs overlap, so that several keys reach one cell. */
GN_FORMULA void gn_add_pieces(const gn_meeting *meeting, int64_t cell) {
    const gn_device_runs inner = meeting->inner;
    const gn_device_runs outer = meeting->outer;
    const int64_t height = meeting->table.col_stride ? meeting->table.col_stride : meeting->size;
    const int64_t row = cell % height;
    const int64_t col = cell / height;
    if (meeting->shares_index) {
        if (row < inner.length && col / outer.length < meeting->keys) {
            meeting->table.cells[cell] +=
                gn_sum_of_key(meeting, col / outer.length, row, col % outer.length);
        }
        return;
    }
    double sum = 0;
    for (int64_t b = col / outer.step, j = col % outer.step; b >= 0 && j < outer.length;
         b--, j += outer.step) {
        for (int64_t a = row / inner.step, i = row % inner.step; a >= 0 && i < inner.length;
             a--, i += inner.step) {
            if (a < inner.indices && b < outer.indices) {
                sum += gn_sum_of_key(meeting, a * outer.indices + b, i, j);
            }
        }
    }
    meeting->table.cells[cell] += sum;
}

#endif
