/* The term with the most columns becomes local, and then each other one if that lowers the cost. A
 * nested factor only joins a few blocks, and so does. A crossed one would join them all, and is
 * left to the Schur complement. Blocks are the sets of a union-find (Tarjan 1975). */
#include "src/fit/elimination/choice.h"

#include "base/workspace.h"
#include "src/fit/arrow/rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* With fewer columns than these, a term is cheaper dense, and a dense Hessian is quick anyway. */
enum { LEAST_LINKED = 16, LEAST_LOCAL = 64 };

enum { MOST_ORDER = 2048, MOST_LOCAL_PENALTIES = 64 };

/* Of a flop in the blocks' short loops, against one in the BLAS. */
static const double short_loop_cost = 8;

/* Each column points to another of its block, and the head to itself. */
typedef struct forest {
    int32_t *parents, *sizes;
} forest;

typedef struct chooser {
    gamnum_design *design;
    const gn_terms *terms;
    gn_arrow_choice *choice;
    bool *may_be_local;
    int64_t *penalty_counts, *last_penalties; /* for each term */
    forest kept, trial;
} chooser;

static int64_t term_of_column(const gn_terms *terms, int64_t column) {
    int64_t low = 0;
    for (int64_t high = terms->count - 1; low < high;) {
        int64_t middle = (low + high + 1) / 2;
        if (terms->terms[middle].first_col <= column) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    return low;
}

/* A penalty that ties terms together keeps them dense, and one that ties levels keeps them shared.
 */
static void follow_copy(chooser *work, const gn_penalty_block *block, int64_t copy) {
    int64_t first = gn_block_column(block, copy, 0);
    int64_t last = gn_block_column(block, copy, block->root.rows - 1);
    int64_t t = term_of_column(work->terms, first);
    const gn_term *term = &work->terms->terms[t];
    work->penalty_counts[t] += work->last_penalties[t] != block->penalty + 1;
    work->last_penalties[t] = block->penalty + 1;
    if (last > first) {
        work->may_be_local[t] &= (first - term->first_col) / term->rest_cols ==
                                 (last - term->first_col) / term->rest_cols;
    }
    bool ties_terms = last >= term->first_col + term->cols;
    for (; ties_terms && t < work->terms->count && work->terms->terms[t].first_col <= last; t++) {
        work->may_be_local[t] = false;
        work->choice->roles[t] = GN_DENSE_TERM;
    }
}

static void find_candidates(chooser *work, const gn_penalties *penalties) {
    for (int64_t t = 0; t < work->terms->count; t++) {
        const gn_term *term = &work->terms->terms[t];
        work->may_be_local[t] = gn_has_levels(term);
        work->choice->roles[t] =
            work->may_be_local[t] && term->cols >= LEAST_LINKED ? GN_LINKED_TERM : GN_DENSE_TERM;
    }
    for (int64_t b = 0; b < penalties->block_count; b++) {
        for (int64_t copy = 0; copy < penalties->blocks[b].copies; copy++) {
            follow_copy(work, &penalties->blocks[b], copy);
        }
    }
}

static int32_t head_of(forest sets, int64_t column) {
    int32_t at = (int32_t)column;
    while (sets.parents[at] != at) {
        at = sets.parents[at] = sets.parents[sets.parents[at]];
    }
    return at;
}

/* Returns the order of the joined block. */
static int64_t join(forest sets, int64_t one, int64_t other) {
    int32_t a = head_of(sets, one);
    int32_t b = head_of(sets, other);
    int32_t larger = sets.sizes[a] >= sets.sizes[b] ? a : b;
    int32_t smaller = larger == a ? b : a;
    if (a != b) {
        sets.parents[smaller] = larger;
        sets.sizes[larger] += sets.sizes[smaller];
    }
    return sets.sizes[larger];
}

/* False once a block is too large, so a crossed factor is seen in a few rows. */
static bool join_by_rows(const chooser *work, const gn_term *term, const gn_term *other) {
    for (int64_t row = 0; row < work->terms->rows; row++) {
        int64_t column = gn_level_column(term, row);
        int64_t neighbour = gn_level_column(other, row);
        if (column >= 0 && neighbour >= 0 && join(work->trial, column, neighbour) > MOST_ORDER) {
            return false;
        }
    }
    return true;
}

static gamnum_status join_across_shards(const chooser *work) {
    gamnum_design *design = work->design;
    int64_t p = design->x.cols;
    double *parents = gn_zeros(p);
    gamnum_status status = parents ? GAMNUM_OK : gn_no_memory(design->context);
    for (int sender = 0; sender < design->shard.count && status == GAMNUM_OK; sender++) {
        for (int64_t j = 0; j < p; j++) {
            parents[j] = work->trial.parents[j];
        }
        status = gn_shards_broadcast(design, sender, parents, p);
        for (int64_t j = 0; j < p && status == GAMNUM_OK; j++) {
            if (parents[j] >= 0) {
                join(work->trial, j, (int64_t)parents[j]);
            }
        }
    }
    free(parents);
    return status;
}

static gamnum_status try_local(const chooser *work, const gn_term *term) {
    size_t bytes = (size_t)work->terms->cols * sizeof(int32_t);
    memcpy(work->trial.parents, work->kept.parents, bytes);
    memcpy(work->trial.sizes, work->kept.sizes, bytes);
    for (int64_t j = term->first_col; j < term->first_col + term->cols; j += term->rest_cols) {
        for (int64_t k = 0; k < term->rest_cols; k++) {
            work->trial.parents[j + k] = (int32_t)j;
        }
        work->trial.sizes[j] = (int32_t)term->rest_cols;
    }
    bool small = true;
    for (int64_t t = 0; small && t < work->terms->count; t++) {
        const gn_term *other = &work->terms->terms[t];
        if (work->choice->roles[t] == GN_LOCAL_TERM && other != term) {
            small = join_by_rows(work, term, other);
        }
    }
    return work->design->shard.sum ? join_across_shards(work) : GAMNUM_OK;
}

/* About the flops of one trial of the smoothing search, beyond what a dense Hessian needs too. */
static double trial_cost(const chooser *work) {
    double cols[GN_LOCAL_TERM + 1] = {0};
    double widths[GN_LOCAL_TERM + 1] = {0};
    double penalties = 0;
    for (int64_t t = 0; t < work->terms->count; t++) {
        gn_term_role role = work->choice->roles[t];
        cols[role] += (double)work->terms->terms[t].cols;
        widths[role] += (double)work->terms->terms[t].rest_cols;
        penalties += role == GN_LOCAL_TERM ? (double)work->penalty_counts[t] : 0;
    }
    double n = work->choice->rows;
    double cost = (2 + 2 * penalties) * pow(cols[GN_DENSE_TERM] + cols[GN_LINKED_TERM], 3) +
                  short_loop_cost * n * cols[GN_DENSE_TERM] * (widths[GN_LOCAL_TERM] + 4);
    for (int64_t j = 0; j < work->terms->cols; j++) {
        if (work->trial.parents[j] != j) {
            continue;
        }
        if (work->trial.sizes[j] > MOST_ORDER) {
            return INFINITY;
        }
        double order = work->trial.sizes[j];
        double links = n * order / cols[GN_LOCAL_TERM] * widths[GN_LINKED_TERM];
        double met =
            cols[GN_DENSE_TERM] + (links < cols[GN_LINKED_TERM] ? links : cols[GN_LINKED_TERM]);
        cost += short_loop_cost * order * (order + met) * (order + met);
    }
    return penalties <= MOST_LOCAL_PENALTIES ? cost : INFINITY;
}

/* The candidate with the most columns, which is then no longer one; or -1. */
static int64_t next_candidate(const chooser *work) {
    int64_t best = -1;
    for (int64_t t = 0; t < work->terms->count; t++) {
        if (work->may_be_local[t] &&
            (best < 0 || work->terms->terms[t].cols > work->terms->terms[best].cols)) {
            best = t;
        }
    }
    if (best >= 0) {
        work->may_be_local[best] = false;
    }
    return best;
}

static gamnum_status choose(chooser *work) {
    gn_arrow_choice *choice = work->choice;
    int64_t p = work->terms->cols;
    memset(work->kept.parents, -1, (size_t)p * sizeof(int32_t));
    double least = INFINITY;
    for (int64_t t = next_candidate(work); t >= 0; t = next_candidate(work)) {
        gn_term_role before = choice->roles[t];
        choice->roles[t] = GN_LOCAL_TERM;
        GN_CHECK(try_local(work, &work->terms->terms[t]));
        double cost = trial_cost(work);
        choice->roles[t] = cost < least ? GN_LOCAL_TERM : before;
        if (cost < least) {
            least = cost;
            forest spare = work->kept;
            work->kept = work->trial;
            work->trial = spare;
        }
    }
    choice->trial_flops = least;
    choice->forced = work->design->context->solver == GN_SOLVER_ARROW;
    choice->taken = least < (choice->forced ? INFINITY : pow((double)p, 3));
    for (int64_t j = 0; j < p; j++) {
        choice->heads[j] = work->kept.parents[j] < 0 ? -1 : head_of(work->kept, j);
    }
    return GAMNUM_OK;
}

static bool is_worth_a_look(const gamnum_design *design) {
    gn_solver_choice asked = design->context->solver;
    bool found = false;
    for (int64_t t = 0; design->terms && t < design->terms->count; t++) {
        const gn_term *term = &design->terms->terms[t];
        found |= gn_has_levels(term) && (asked == GN_SOLVER_ARROW || term->cols >= LEAST_LOCAL);
    }
    return found && asked != GN_SOLVER_DENSE;
}

gamnum_status gn_choose_arrow(gamnum_design *design, const gn_penalties *penalties,
                              gn_arrow_choice *choice) {
    *choice = (gn_arrow_choice){0};
    double sums[] = {(double)design->x.rows, !is_worth_a_look(design)};
    GN_CHECK(gn_shards_sum(design, sums, 2));
    choice->rows = sums[0];
    if (sums[1] > 0) {
        return GAMNUM_OK;
    }
    int64_t p = design->x.cols;
    int64_t count = design->terms->count;
    chooser work = {.design = design, .terms = design->terms, .choice = choice};
    choice->memory = GN_WORKSPACE(GN_ARRAY(choice->roles, count), GN_ARRAY(choice->heads, p));
    void *memory =
        GN_WORKSPACE(GN_ARRAY(work.may_be_local, count), GN_ARRAY(work.penalty_counts, count),
                     GN_ARRAY(work.last_penalties, count), GN_ARRAY(work.kept.parents, p),
                     GN_ARRAY(work.kept.sizes, p), GN_ARRAY(work.trial.parents, p),
                     GN_ARRAY(work.trial.sizes, p));
    if (memory && choice->memory) {
        find_candidates(&work, penalties);
    }
    gamnum_status status = memory && choice->memory ? choose(&work) : gn_no_memory(design->context);
    free(memory);
    return status;
}
