/* With A(j, k) the block of E S^+ E' for two penalties, the derivatives of log |S|+ in log sp are
 * trace A(j, j), and [j = k] trace A(j, j) - |A(j, k)|^2 (Wood 2011, JRSSB 73, 3-36). */
#include "src/fit/laplace/penalty_logdet.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/overlap/graded_qr.h"
#include "src/fit/overlap/null_space.h"

#include <math.h>
#include <stdlib.h>

static double *at(gamnum_view view, int64_t row, int64_t col) { return gn_at(view, row, col, 0); }

/* ---- Setting up ---- */

typedef struct member_list {
    const gn_block_copy *first, *end;
} member_list;

static member_list members_of(const gn_components *components, int64_t component) {
    return (member_list){components->members + components->first_members[component],
                         components->members + components->first_members[component + 1]};
}

static gamnum_status add_lone_copies(gn_penalty_logdet *logdet, const gn_real_block *block) {
    double constant = 0;
    GN_CHECK(gn_graded_logdet(logdet->context, block->root, &constant));
    logdet->constant += (double)block->lone_copies * constant;
    logdet->rank += block->lone_copies * block->root.cols;
    logdet->lone_ranks[block->whole->penalty] += (double)(block->lone_copies * block->root.cols);
    return GAMNUM_OK;
}

/* A component joins the last group that began with the same block, if it matches. `latest` has that
 * group for each block, counted from 1. */
static void form_groups(gn_penalty_logdet *logdet, int64_t *latest) {
    const gn_components *components = &logdet->components;
    for (int64_t c = 0; c < components->count; c++) {
        int64_t *number = &latest[members_of(components, c).first->block];
        int64_t last = *number > 0 ? logdet->groups[*number - 1].last_component : -1;
        bool joins = last >= 0 && gn_components_match(components, last, c);
        *number = joins ? *number : ++logdet->group_count;
        logdet->previous[c] = joins ? last : -1;
        logdet->groups[*number - 1].last_component = c;
        logdet->groups[*number - 1].copies++;
    }
}

static void describe(gn_penalty_logdet *logdet, gn_overlap_group *group, int64_t *columns,
                     gn_overlap_shape *shape) {
    const gn_components *components = &logdet->components;
    member_list members = members_of(components, group->last_component);
    for (const gn_block_copy *member = members.first; member < members.end; member++) {
        const gn_real_block *block = &components->blocks[member->block];
        int64_t penalty = block->whole->penalty;
        if (member == members.first || penalty != group->penalties[shape->penalty_count - 1]) {
            group->penalties[shape->penalty_count++] = penalty;
            logdet->overlaps[penalty] = true;
        }
        shape->members[shape->member_count++] =
            (gn_overlap_member){shape->penalty_count - 1, block->root, columns};
        shape->rows += block->root.cols;
        for (int64_t i = 0; i < block->root.rows; i++, columns++) {
            *columns = components->places[gn_block_column(block->whole, member->copy, i)];
            shape->data[*columns] = block->data[i];
            shape->size = gn_max(shape->size, *columns + 1);
        }
    }
    group->rows = shape->rows;
    group->penalty_count = shape->penalty_count;
    group->terms.squares =
        gamnum_matrix(group->terms.squares.data, shape->penalty_count, shape->penalty_count);
}

static gamnum_status choose_sum(gn_penalty_logdet *logdet, gn_overlap_group *group,
                                const gn_overlap_shape *shape) {
    GN_CHECK(gn_kronecker_sum_open(group->kronecker, logdet->context, shape));
    if (group->kronecker->count == 0) {
        gn_kronecker_sum_close(group->kronecker);
        group->kronecker = NULL;
        GN_CHECK(gn_general_sum_open(&group->general, logdet->context, shape));
    }
    group->rank = group->kronecker ? group->kronecker->rank : group->general.basis.cols;
    logdet->rank += group->copies * group->rank;
    return GAMNUM_OK;
}

static gamnum_status open_group(gn_penalty_logdet *logdet, gn_overlap_group *group) {
    member_list members = members_of(&logdet->components, group->last_component);
    int64_t entries = 0;
    for (const gn_block_copy *member = members.first; member < members.end; member++) {
        entries += logdet->components.blocks[member->block].root.rows;
    }
    int64_t most = gn_min(members.end - members.first, logdet->penalties->count);
    gn_overlap_shape shape = {0};
    int64_t *columns = NULL;
    group->memory = GN_WORKSPACE(
        GN_ARRAY(group->penalties, most), GN_ARRAY(group->root_sp, most),
        GN_ARRAY(group->terms.traces, most), GN_MATRIX(group->terms.squares, most, most),
        GN_ARRAY(group->kronecker, 1), GN_ARRAY(shape.members, members.end - members.first),
        GN_ARRAY(shape.data, entries), GN_ARRAY(columns, entries));
    if (!group->memory) {
        return gn_no_memory(logdet->context);
    }
    describe(logdet, group, columns, &shape);
    return choose_sum(logdet, group, &shape);
}

gamnum_status gn_penalty_logdet_open(gn_penalty_logdet *logdet, gamnum_context *context,
                                     const gn_penalties *penalties, const double *data) {
    *logdet = (gn_penalty_logdet){.context = context, .penalties = penalties};
    const gn_components *components = &logdet->components;
    GN_CHECK(gn_components_open(&logdet->components, context, penalties, data));
    int64_t *latest = NULL;
    logdet->memory = GN_WORKSPACE(
        GN_ARRAY(logdet->lone_ranks, penalties->count),
        GN_ARRAY(logdet->overlaps, penalties->count), GN_ARRAY(logdet->previous, components->count),
        GN_ARRAY(logdet->groups, components->count), GN_ARRAY(latest, components->block_count));
    if (!logdet->memory) {
        return gn_no_memory(context);
    }
    for (int64_t b = 0; b < components->block_count; b++) {
        const gn_real_block *block = &components->blocks[b];
        GN_CHECK(block->lone_copies > 0 ? add_lone_copies(logdet, block) : GAMNUM_OK);
    }
    form_groups(logdet, latest);
    for (int64_t g = 0; g < logdet->group_count; g++) {
        GN_CHECK(open_group(logdet, &logdet->groups[g]));
    }
    return GAMNUM_OK;
}

void gn_penalty_logdet_close(gn_penalty_logdet *logdet) {
    for (int64_t g = 0; g < logdet->group_count; g++) {
        gn_overlap_group *group = &logdet->groups[g];
        if (group->kronecker) {
            gn_kronecker_sum_close(group->kronecker);
        }
        gn_general_sum_close(&group->general);
        free(group->memory);
    }
    gn_components_close(&logdet->components);
    free(logdet->memory);
}

gamnum_status gn_penalty_null_space(const gn_penalty_logdet *logdet, gamnum_view basis) {
    int64_t *ranks = NULL;
    void *memory = GN_WORKSPACE(GN_ARRAY(ranks, logdet->components.count));
    GN_CHECK(memory ? GAMNUM_OK : gn_no_memory(logdet->context));
    for (int64_t g = 0; g < logdet->group_count; g++) {
        for (int64_t c = logdet->groups[g].last_component; c >= 0; c = logdet->previous[c]) {
            ranks[c] = logdet->groups[g].rank;
        }
    }
    gamnum_status status = gn_null_space(logdet->context, &logdet->components, ranks, basis);
    free(memory);
    return status;
}

/* ---- At the current sp ---- */

static void take_sp(const gn_penalty_logdet *logdet, gn_overlap_group *group) {
    for (int64_t j = 0; j < group->penalty_count; j++) {
        group->root_sp[j] = sqrt(logdet->penalties->sp[group->penalties[j]]);
    }
}

static gamnum_status subtract_group(const gn_penalty_logdet *logdet, gn_overlap_group *group,
                                    gn_score *score) {
    gn_overlap_terms *terms = &group->terms;
    take_sp(logdet, group);
    terms->logdet = 0;
    gn_fill(gamnum_vector(terms->traces, group->penalty_count), 0);
    gn_fill(terms->squares, 0);
    if (group->kronecker) {
        gn_kronecker_sum_terms(group->kronecker, group->root_sp, terms);
    } else {
        GN_CHECK(gn_general_sum_terms(&group->general, group->root_sp, terms));
    }
    int64_t count = logdet->penalties->count;
    double half = (double)group->copies / 2;
    score->value -= half * terms->logdet;
    for (int64_t j = 0; j < group->penalty_count; j++) {
        score->gradient[group->penalties[j]] -= half * terms->traces[j];
        for (int64_t k = 0; k < group->penalty_count; k++) {
            score->hessian[group->penalties[j] + group->penalties[k] * count] -=
                half *
                ((j == k ? terms->traces[j] : 0) - *at(terms->squares, gn_max(j, k), gn_min(j, k)));
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_penalty_logdet_subtract(const gn_penalty_logdet *logdet, gn_score *score) {
    score->value -= logdet->constant / 2;
    for (int64_t j = 0; j < logdet->penalties->count; j++) {
        double rank = logdet->lone_ranks[j];
        score->value -= rank > 0 ? rank * log(logdet->penalties->sp[j]) / 2 : 0;
        score->gradient[j] -= rank / 2;
    }
    for (int64_t g = 0; g < logdet->group_count; g++) {
        GN_CHECK(subtract_group(logdet, &logdet->groups[g], score));
    }
    return GAMNUM_OK;
}

/* Lists the places of those of a component's rows that have one, and the rows themselves. */
static int64_t find_places(const gn_components *components, int64_t component,
                           const int64_t *places, int64_t *found, int64_t *rows) {
    member_list members = members_of(components, component);
    int64_t count = 0;
    int64_t row = 0;
    for (const gn_block_copy *member = members.first; member < members.end; member++) {
        const gn_real_block *block = &components->blocks[member->block];
        for (int64_t k = 0; k < block->root.cols; k++, row++) {
            found[count] = places[gn_block_row(block->whole, member->copy, block->kept[k])];
            rows[count] = row;
            count += found[count] >= 0;
        }
    }
    return count;
}

/* The lower triangle of E S^+ E' for some of one copy's rows. */
static gamnum_status find_hat(const gn_penalty_logdet *logdet, gn_overlap_group *group,
                              const int64_t *rows, gamnum_view q, gamnum_view hat) {
    take_sp(logdet, group);
    if (group->kronecker) {
        gn_kronecker_sum_basis(group->kronecker, group->root_sp, q);
    } else {
        GN_CHECK(gn_general_sum_basis(&group->general, group->root_sp, q, &group->terms.logdet));
    }
    for (int64_t k = 0; k < q.cols; k++) {
        for (int64_t a = 0; a < hat.rows; a++) {
            *at(q, a, k) = *at(q, rows[a], k);
        }
    }
    gn_syrk(1, gn_block(q, 0, 0, hat.rows, q.cols), GN_AS_IS, 0, hat);
    return GAMNUM_OK;
}

static gamnum_status place_hat(const gn_penalty_logdet *logdet, gn_overlap_group *group,
                               const int64_t *places, int64_t *found, int64_t *rows,
                               gamnum_view hat) {
    int64_t count = find_places(&logdet->components, group->last_component, places, found, rows);
    if (count == 0) {
        return GAMNUM_OK;
    }
    gamnum_view q;
    gamnum_view own;
    void *memory =
        GN_WORKSPACE(GN_MATRIX(q, group->rows, group->rank), GN_MATRIX(own, count, count));
    gamnum_status status =
        memory ? find_hat(logdet, group, rows, q, own) : gn_no_memory(logdet->context);
    for (int64_t c = group->last_component; status == GAMNUM_OK && c >= 0;
         c = logdet->previous[c]) {
        find_places(&logdet->components, c, places, found, rows);
        for (int64_t b = 0; b < count; b++) {
            for (int64_t a = b; a < count; a++) {
                *at(hat, gn_max(found[a], found[b]), gn_min(found[a], found[b])) = *at(own, a, b);
            }
        }
    }
    free(memory);
    return status;
}

gamnum_status gn_overlap_hat(const gn_penalty_logdet *logdet, const int64_t *places,
                             gamnum_view hat) {
    for (int64_t g = 0; g < logdet->group_count; g++) {
        gn_overlap_group *group = &logdet->groups[g];
        int64_t *found = NULL;
        int64_t *rows = NULL;
        void *memory = GN_WORKSPACE(GN_ARRAY(found, group->rows), GN_ARRAY(rows, group->rows));
        gamnum_status status = memory ? place_hat(logdet, group, places, found, rows, hat)
                                      : gn_no_memory(logdet->context);
        free(memory);
        GN_CHECK(status);
    }
    return GAMNUM_OK;
}
