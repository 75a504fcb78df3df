/* Reading a model's penalties, and cutting them into the blocks of penalty.h. */
#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/model.h"
#include "src/fit/penalty.h"
#include "src/fit/penalty_root.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Against a unit diagonal: a smaller pivot beyond a penalty's stated rank is rounding. */
static const double doubtful_pivot = 1e-11;

typedef struct penalty_name {
    char text[GN_NAME_SIZE];
} penalty_name;

static penalty_name name_of(int64_t index) {
    penalty_name name;
    gn_format(name.text, sizeof name.text, "penalty %" PRId64, index + 1);
    return name;
}

/* ---- The pattern of a square matrix's lower triangle, or of the one column of a diagonal ---- */

static gamnum_view diagonal_block(gamnum_view s, int64_t first, int64_t size) {
    return s.cols == 1 ? gn_block(s, first, 0, size, 1) : gn_block(s, first, first, size, size);
}

static bool are_equal(gamnum_view a, gamnum_view b) {
    for (int64_t j = 0; j < a.cols; j++) {
        for (int64_t i = j; i < a.rows; i++) {
            if (gn_element(a, i, j) != gn_element(b, i, j)) {
                return false;
            }
        }
    }
    return true;
}

/* The end of the diagonal block that starts at `first`. */
static int64_t block_end(gamnum_view s, int64_t first) {
    int64_t end = first + 1;
    for (int64_t j = first; s.cols > 1 && j < end; j++) {
        for (int64_t i = s.rows - 1; i >= end; i--) {
            end = gn_element(s, i, j) != 0 ? i + 1 : end;
        }
    }
    return end;
}

static bool repeats_after(gamnum_view s, int64_t period) {
    for (int64_t first = period; first < s.rows; first += period) {
        if (!are_equal(diagonal_block(s, 0, period), diagonal_block(s, first, period))) {
            return false;
        }
    }
    for (int64_t first = 0, end = 0; s.cols > 1 && first < s.rows; first = end) {
        end = block_end(s, first);
        if (first / period != (end - 1) / period) {
            return false;
        }
    }
    return true;
}

/* The order of the smallest T with s = I x T. */
static int64_t period_of(gamnum_view s) {
    for (int64_t period = 1; period <= s.rows / 2; period++) {
        if (s.rows % period == 0 && repeats_after(s, period)) {
            return period;
        }
    }
    return s.rows;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b > 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The largest stride that divides every entry's distance from the diagonal, as in T x I. */
static int64_t stride_of(gamnum_view s) {
    int64_t stride = 0;
    for (int64_t j = 0; j < s.cols && stride != 1; j++) {
        for (int64_t i = j + 1; i < s.rows; i++) {
            stride = gn_element(s, i, j) != 0 ? common_divisor(i - j, stride) : stride;
        }
    }
    return gn_max(stride, 1);
}

/* ---- Cutting one penalty ---- */

typedef struct cutter {
    gamnum_context *context;
    gn_penalties *penalties;
    double *zeros; /* the unused memory for roots and squares */

    /* Of the penalty in hand. */
    int64_t index;
    gn_penalty_block *blocks;
    double negligible;     /* an entry that is only rounding beside the largest */
    gamnum_view last_part; /* what the last block was made of */
} cutter;

static gn_penalty_block *end_of_blocks(const cutter *work) {
    return work->penalties->blocks + work->penalties->block_count;
}

static bool is_negligible(const cutter *work, gamnum_view part) {
    for (int64_t j = 0; j < part.cols; j++) {
        for (int64_t i = j; i < part.rows; i++) {
            if (fabs(gn_element(part, i, j)) > work->negligible) {
                return false;
            }
        }
    }
    return true;
}

static bool add_copy(const cutter *work, gamnum_view part, int64_t first, int64_t stride) {
    if (end_of_blocks(work) == work->blocks) {
        return false;
    }
    gn_penalty_block *last = end_of_blocks(work) - 1;
    int64_t step = last->copies > 1 ? last->copy_step : first - last->first;
    if (step < 1 || first != last->first + last->copies * step || stride != last->stride ||
        part.rows != last->root.rows || !are_equal(part, work->last_part)) {
        return false;
    }
    last->copy_step = step;
    last->copies++;
    return true;
}

/* `first` counts from the penalty's own first column. */
static gamnum_status add_part(cutter *work, gamnum_view part, int64_t first, int64_t stride) {
    if (add_copy(work, part, first, stride)) {
        return GAMNUM_OK;
    }
    gn_penalty_block block = {
        .penalty = work->index, .first = first, .stride = stride, .copies = 1};
    int info = gn_penalty_root(part, work->zeros, &block.root);
    if (info > 0 && !is_negligible(work, part)) {
        int64_t row = gn_block_column(&block, 0, info - 1) + 1;
        return gn_fail_at(work->context, GAMNUM_INVALID_ARGUMENT, name_of(work->index).text, row,
                          "pirls: penalty %" PRId64 " is not positive semidefinite at row %" PRId64
                          ", or was rounded to too few digits",
                          work->index + 1, row);
    }
    if (block.root.cols > 0) {
        block.square = gamnum_matrix(work->zeros + gn_elements(block.root), part.rows, part.rows);
        work->zeros += gn_elements(block.root) + gn_elements(block.square);
        work->last_part = part;
        work->penalties->blocks[work->penalties->block_count++] = block;
    }
    return gn_lapack_status(work->context, info);
}

static gamnum_status cut(cutter *work, gamnum_view s) {
    for (int64_t first = 0, end = 0; first < s.rows; first = end) {
        end = block_end(s, first);
        int64_t stride = stride_of(diagonal_block(s, first, end - first));
        for (int64_t start = first; start < first + stride; start++) {
            gamnum_view part = diagonal_block(s, start, gn_ceil_div(end - start, stride));
            part.row_stride *= stride;
            part.col_stride *= stride;
            GN_CHECK(add_part(work, part, start, stride));
        }
    }
    return GAMNUM_OK;
}

/* A tensor product's reparameterization leaves rounding that looks like more rank. */
static void trim_to_rank(const cutter *work, int64_t rank) {
    int64_t excess = -rank;
    for (const gn_penalty_block *block = work->blocks; block < end_of_blocks(work); block++) {
        excess += block->copies * block->root.cols;
    }
    while (excess > 0) {
        gn_penalty_block *weakest = NULL;
        double least = doubtful_pivot;
        for (gn_penalty_block *block = work->blocks; block < end_of_blocks(work); block++) {
            double pivot = block->copies <= excess ? gn_last_pivot(block->root) : 1;
            weakest = pivot < least ? block : weakest;
            least = fmin(pivot, least);
        }
        if (!weakest) {
            return;
        }
        weakest->root.cols--;
        excess -= weakest->copies;
    }
}

/* A block has one run of copies. Where the repeats make a second, the shorter is written out. */
static void repeat_blocks(const cutter *work, int64_t repeats, int64_t period) {
    const gn_penalty_block *end = end_of_blocks(work);
    for (gn_penalty_block *block = work->blocks; block < end && repeats > 1; block++) {
        if (block->copies * block->copy_step == period) {
            block->copies *= repeats;
            continue;
        }
        int64_t written = repeats;
        int64_t step = period;
        if (repeats > block->copies) {
            written = block->copies;
            step = block->copy_step;
            block->copies = repeats;
            block->copy_step = period;
        }
        for (int64_t k = 1; k < written; k++) {
            gn_penalty_block another = *block;
            another.first += k * step;
            work->penalties->blocks[work->penalties->block_count++] = another;
        }
    }
}

static gamnum_status add_penalty(cutter *work, const gamnum_penalty *given, int64_t period) {
    gamnum_view s = given->s;
    double largest = 0;
    for (int64_t j = 0; j < period; j++) {
        largest = gn_larger(gn_element(diagonal_block(s, j, 1), 0, 0), largest);
    }
    work->negligible = GN_NULL_PIVOT * (double)s.rows * largest;
    work->blocks = end_of_blocks(work);
    GN_CHECK(cut(work, diagonal_block(s, 0, period)));
    int64_t periods = s.rows / period;
    if (given->rank > 0) {
        trim_to_rank(work, gn_ceil_div(given->rank, periods));
    }
    for (gn_penalty_block *block = work->blocks; block < end_of_blocks(work); block++) {
        gn_syrk(1, block->root, GN_AS_IS, 0, block->square);
        gn_mirror_lower(block->square);
    }
    repeat_blocks(work, periods * gn_max(given->repeats, 1), period);
    for (gn_penalty_block *block = work->blocks; block < end_of_blocks(work); block++) {
        block->first += given->first;
        block->first_row = work->penalties->rows;
        work->penalties->rows += block->copies * block->root.cols;
    }
    return GAMNUM_OK;
}

/* ---- All of them ---- */

gamnum_status gn_check_sp(gamnum_context *context, double sp, int64_t index) {
    if (!isfinite(sp) || sp < 0) {
        return gn_fail_at(
            context, isfinite(sp) ? GAMNUM_INVALID_ARGUMENT : GAMNUM_NOT_FINITE, "sp", index + 1,
            "pirls: sp of penalty %" PRId64 " is %g, but must be finite and not negative",
            index + 1, sp);
    }
    return GAMNUM_OK;
}

static gamnum_status check_penalty(gamnum_context *context, int64_t p,
                                   const gamnum_penalty *penalty, int64_t index) {
    const penalty_name label = name_of(index);
    const char *name = label.text;
    int64_t size = penalty->s.rows;
    int64_t repeats = gn_max(penalty->repeats, 1);
    bool diagonal = penalty->s.cols == 1;
    if (penalty->first < 0 || penalty->first > p || size > (p - penalty->first) / repeats) {
        char times[48] = "";
        if (repeats > 1) {
            gn_format(times, sizeof times, "%" PRId64 " times ", repeats);
        }
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, name, 0,
                          "pirls: %s has %s%" PRId64 " rows at offset %" PRId64
                          ", but X has %" PRId64 " columns",
                          name, times, size, penalty->first, p);
    }
    GN_CHECK(gn_check_input(context, "pirls", name, penalty->s, size, diagonal ? 1 : size,
                            diagonal ? GN_ALL : GN_LOWER));
    if (penalty->repeats < 0 || penalty->rank < 0 || penalty->rank > size) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, name, 0, "pirls: %s has %s", name,
                          penalty->repeats < 0 ? "a negative number of repeats"
                                               : "a rank that is negative or exceeds its rows");
    }
    if (!(penalty->min_sp >= 0 && isfinite(penalty->min_sp))) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "min_sp", index + 1,
                          "pirls: min_sp of %s is %g, but must be finite and not negative", name,
                          penalty->min_sp);
    }
    return gn_check_sp(context, penalty->sp, index);
}

gamnum_status gn_penalties_open(gn_penalties *penalties, gamnum_context *context, int64_t p,
                                gamnum_model *model) {
    int64_t count = model->penalty_count;
    *penalties = (gn_penalties){.p = p, .count = count};
    if (count < 0 || (count > 0 && !model->penalties)) {
        return gn_fail(context, GAMNUM_INVALID_ARGUMENT, "pirls: %s",
                       count < 0 ? "penalty_count is negative" : "penalties is NULL");
    }
    gamnum_penalty *given = NULL;
    int64_t *periods = NULL;
    penalties->given_memory = GN_WORKSPACE(GN_ARRAY(given, count), GN_ARRAY(periods, count),
                                           GN_ARRAY(penalties->sp, count));
    GN_CHECK(penalties->given_memory ? GAMNUM_OK : gn_no_memory(context));
    int64_t most_blocks = 0;
    int64_t most_entries = 0;
    for (int64_t index = 0; index < count; index++) {
        given[index] = gn_read_penalty(model, index);
        GN_CHECK(check_penalty(context, p, &given[index], index));
        penalties->sp[index] = given[index].sp;
        periods[index] = period_of(given[index].s);
        most_blocks += periods[index];
        most_entries += gn_elements(diagonal_block(given[index].s, 0, periods[index]));
    }
    model->penalties = given;
    model->size = sizeof *model;
    cutter work = {.context = context, .penalties = penalties};
    penalties->memory = GN_WORKSPACE(GN_ARRAY(penalties->blocks, most_blocks),
                                     GN_ARRAY_2D(work.zeros, most_entries, 2));
    GN_CHECK(penalties->memory ? GAMNUM_OK : gn_no_memory(context));
    const double *numbers = work.zeros;
    for (; work.index < count; work.index++) {
        int64_t period = periods[work.index];
        GN_CHECK(period > 0 ? add_penalty(&work, &given[work.index], period) : GAMNUM_OK);
    }
    penalties->numbers = gamnum_vector(numbers, work.zeros - numbers);
    return GAMNUM_OK;
}

void gn_penalties_close(gn_penalties *penalties) {
    free(penalties->given_memory);
    free(penalties->memory);
}
