#include "base/terms/plan.h"

#include "base/workspace.h"

static int64_t padded(int64_t length) {
    return length == 1 ? 1 : gn_round_up(length, GN_RUN_GROUP);
}

static gn_term_side multiplied_out(const gn_term **terms, int64_t count) {
    gn_term_side side = {.terms = terms, .term_count = count, .most_runs = 1};
    for (int64_t t = 0; t < count; t++) {
        side.product_cols += terms[t]->product_cols;
        side.cols += terms[t]->cols;
    }
    side.cells = side.length = side.product_cols;
    side.stride = padded(side.length);
    return side;
}

static gn_term_side indexed(gn_term_side side) {
    const gn_term *term = side.terms[0];
    side.indexed = true;
    side.length = gn_run_length(term);
    side.stride = padded(side.length);
    side.most_runs = term->most_runs;
    side.step = term->rest_cols;
    side.cells = term->margins[0].levels * side.step;
    return side;
}

static bool has_one_index(const gn_term_side *side) {
    return side->indexed && side->terms[0]->summands == 1 && !side->terms[0]->margins[0].starts;
}

static const gn_term_side *index_owner(const gn_term_side *sides, const gn_term_side *side) {
    for (const gn_term_side *other = sides; has_one_index(side) && other < side; other++) {
        if (has_one_index(other) &&
            other->terms[0]->margins[0].index == side->terms[0]->margins[0].index) {
            return other;
        }
    }
    return side;
}

static void make_sides(gn_compact_plan *plan, const gn_term **sorted) {
    const gn_terms *terms = plan->terms;
    int64_t indexed_count = 0;
    int64_t dense_first = terms->count;
    for (int64_t t = 0; t < terms->count; t++) {
        const gn_term *term = &terms->terms[t];
        sorted[term->indexed ? indexed_count++ : --dense_first] = term;
    }
    plan->own_count = indexed_count + (dense_first < terms->count);
    plan->side_count = plan->own_count + indexed_count;
    for (int64_t s = 0; s < indexed_count; s++) {
        plan->sides[plan->own_count + s] = multiplied_out(sorted + s, 1);
        plan->sides[s] = indexed(plan->sides[plan->own_count + s]);
        plan->sides[s].index_owner = index_owner(plan->sides, &plan->sides[s]);
    }
    if (dense_first < terms->count) {
        plan->sides[indexed_count] =
            multiplied_out(sorted + dense_first, terms->count - dense_first);
    }
}

static gn_term_side *form_of(const gn_compact_plan *plan, int64_t own, bool multiplied) {
    return &plan->sides[multiplied && plan->sides[own].indexed ? plan->own_count + own : own];
}

/* The identity counts as the widest, since multiplying it in would make a matrix of zeros. */
static int64_t table_cols(const gn_term_side *side) {
    const gn_margin *margin = side->terms[0]->margins;
    return gn_present(margin->table) ? margin->cols : INT64_MAX;
}

static gn_side_pair pair_of(const gn_term_side *a, const gn_term_side *b, bool by_shared_index) {
    int64_t gain = gn_vector_updates(b, a) - gn_vector_updates(a, b);
    bool a_inside = gain > 0 || (gain == 0 && a->length >= b->length);
    gn_side_pair pair = {
        .inner = a_inside ? a : b, .outer = a_inside ? b : a, .diagonal = a->terms == b->terms};
    const gn_term_side *inner = pair.inner;
    const gn_term_side *outer = pair.outer;
    if (by_shared_index) {
        pair.unfolded = table_cols(inner) < table_cols(outer) ? inner : outer;
        pair.table = (gn_cell_table){.inner_step = inner->stride * outer->length,
                                     .col_stride = inner->stride};
        pair.size = inner->terms[0]->margins[0].levels * pair.table.inner_step;
    } else {
        int64_t rows = inner->indexed ? inner->cells : inner->stride;
        pair.table = (gn_cell_table){
            .inner_step = inner->step, .outer_step = outer->step * rows, .col_stride = rows};
        pair.size = rows * (gn_is_dense_gram(&pair) ? rows : outer->cells);
    }
    return pair;
}

/* Returns its cost. */
static double choose_pair(const gn_compact_plan *plan, int64_t a, int64_t b,
                          const gn_pair_setting *setting, gn_side_pair *best) {
    const gn_term_side *sides = plan->sides;
    *best = pair_of(&sides[a], &sides[b],
                    has_one_index(&sides[a]) && sides[a].index_owner == sides[b].index_owner);
    double least = gn_weigh_pair(best, setting);
    for (int forms = 1; forms < 4; forms++) {
        gn_side_pair other =
            pair_of(form_of(plan, a, forms & 1), form_of(plan, b, forms & 2), false);
        double cost = gn_weigh_pair(&other, setting);
        *best = cost < least ? other : *best;
        least = cost < least ? cost : least;
    }
    return least;
}

/* What the pairs that have this side's index would gain if the rows were sorted by it. */
static double gain_of_sorting(const gn_compact_plan *plan, const gn_term_side *key,
                              const gn_pair_setting *unsorted) {
    gn_pair_setting sorted = *unsorted;
    sorted.sorted_by = key;
    double gain = 0;
    for (int64_t a = 0; a < plan->own_count; a++) {
        for (int64_t b = 0; plan->sides[a].index_owner == key && b < plan->own_count; b++) {
            gn_side_pair pair;
            if (b <= a || plan->sides[b].index_owner != key) {
                gain += choose_pair(plan, a, b, unsorted, &pair) -
                        choose_pair(plan, a, b, &sorted, &pair);
            }
        }
    }
    return gain;
}

/* The gain must repay the sort, and reading every term's rows out of order. */
static const gn_term_side *choose_sorting(const gn_compact_plan *plan,
                                          const gn_pair_setting *unsorted) {
    const gn_term_side *best = NULL;
    double most = (double)unsorted->rows * (30 + 8 * (double)plan->terms->count);
    for (const gn_term_side *key = plan->sides; key < plan->sides + plan->own_count; key++) {
        if (key->index_owner == key && has_one_index(key)) {
            double gain = gain_of_sorting(plan, key, unsorted);
            best = gain > most ? key : best;
            most = gain > most ? gain : most;
        }
    }
    return best;
}

/* No step of maps.h makes a side wider than this. */
static int64_t extent(const gn_term_side *side) {
    return gn_max(gn_max(side->cells, side->stride), gn_max(side->product_cols, side->cols));
}

static int64_t scratch_for(const gn_side_pair *pair) {
    const gn_term_side *unfolded = pair->unfolded;
    return unfolded ? extent(gn_other_side(pair, unfolded)) *
                          gn_max(unfolded->product_cols, unfolded->cols)
                    : extent(pair->inner) * extent(pair->outer);
}

/* The last run may reach over a table's end, and the next table starts on a cache line. */
static int64_t with_room(int64_t cells) { return gn_round_up(cells + GN_RUN_GROUP, 8); }

static void add_pair(gn_compact_plan *plan, gn_side_pair pair) {
    plan->sides[pair.inner - plan->sides].loaded = plan->sides[pair.outer - plan->sides].loaded =
        true;
    pair.offset = plan->table_doubles;
    plan->table_doubles += with_room(pair.size);
    plan->scratch_doubles = gn_max(plan->scratch_doubles, scratch_for(&pair));
    plan->row_cost += pair.row_cost;
    plan->pairs[plan->pair_count++] = pair;
}

bool gn_plan_compact(gn_compact_plan *plan, const gn_terms *terms, const gn_job *job, int lanes) {
    bool with_pairs =
        job->op->id == GN_OP_DESIGN_VARIANCES || gn_present(job->operand[GN_DESIGN_GRAM]);
    *plan = (gn_compact_plan){.terms = terms};
    int64_t most_own = 1;
    for (int64_t t = 0; t < terms->count; t++) {
        most_own += terms->terms[t].indexed;
    }
    const gn_term **sorted = NULL;
    // NOLINTBEGIN(bugprone-sizeof-expression): `sorted` is an array of pointers
    plan->memory =
        GN_WORKSPACE(GN_ARRAY(plan->pairs, with_pairs ? most_own * (most_own + 1) / 2 : 0),
                     GN_ARRAY(sorted, terms->count), GN_ARRAY_2D(plan->sides, most_own, 2));
    // NOLINTEND(bugprone-sizeof-expression)
    if (!plan->memory) {
        return false;
    }
    make_sides(plan, sorted);
    gn_pair_setting setting = {lanes, job->op->id == GN_OP_DESIGN_VARIANCES, job->m, NULL};
    setting.sorted_by = plan->sorted_by =
        with_pairs && lanes ? choose_sorting(plan, &setting) : NULL;
    for (int64_t a = 0; with_pairs && a < plan->own_count; a++) {
        for (int64_t b = 0; b <= a; b++) {
            gn_side_pair pair;
            choose_pair(plan, a, b, &setting, &pair);
            add_pair(plan, pair);
        }
    }
    plan->row_doubles = 1;
    for (int64_t s = 0; s < plan->side_count; s++) {
        gn_term_side *side = &plan->sides[s];
        side->loaded |= s < plan->own_count;
        side->first_cell = plan->vector_cells;
        plan->vector_cells += s < plan->own_count ? with_room(side->cells) : 0;
        plan->row_doubles += side->loaded ? side->most_runs * side->stride : 0;
        plan->scratch_doubles = gn_max(plan->scratch_doubles, extent(side));
    }
    return true;
}
