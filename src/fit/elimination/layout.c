#include "src/fit/elimination/layout.h"

#include "base/workspace.h"
#include "src/fit/elimination/sorted_terms.h"

#include <stdlib.h>
#include <string.h>

void gn_add_up_starts(int64_t *starts, int64_t count) {
    for (int64_t k = 0; k < count; k++) {
        starts[k + 1] += starts[k];
    }
}

void gn_rewind_starts(int64_t *starts, int64_t count) {
    memmove(starts + 1, starts, (size_t)count * sizeof *starts);
    starts[0] = 0;
}

typedef struct builder {
    gn_arrow_layout *layout;
    const gn_arrow_choice *choice;
    int32_t *columns, *block_starts;
    int32_t *blocks; /* for each local column */
    int32_t *shared; /* for each shared column, which of the q it is */
    int32_t *orders; /* for each head */
    int64_t *starts; /* scratch: p + 2 */
    int32_t *row_blocks;
} builder;

/* ---- Columns ---- */

static void list_terms(const builder *work) {
    gn_arrow_layout *layout = work->layout;
    const gn_terms *terms = layout->design->terms;
    gn_row_reader *reader = &layout->reader;
    for (gn_term_role role = GN_DENSE_TERM; role <= GN_LOCAL_TERM; role++) {
        reader->written = role == GN_LINKED_TERM ? reader->count : reader->written;
        layout->first_local_term = reader->count;
        for (int64_t t = 0; t < terms->count; t++) {
            if (work->choice->roles[t] == role) {
                reader->terms[reader->count++] = &terms->terms[t];
            }
        }
    }
    gn_reader_measure(reader);
}

/* By order and then by first column, on which all shards agree. */
static void number_blocks(const builder *work) {
    gn_arrow_shape *shape = &work->layout->shape;
    const int32_t *heads = work->choice->heads;
    for (int64_t j = 0; j < shape->p; j++) {
        work->blocks[j] = -1;
        if (heads[j] >= 0) {
            work->orders[heads[j]]++;
        }
    }
    for (int64_t j = 0; j < shape->p; j++) {
        work->starts[work->orders[j] + 1] += heads[j] == j;
        shape->block_count += heads[j] == j;
    }
    gn_add_up_starts(work->starts, shape->p + 1);
    for (int64_t j = 0; j < shape->p; j++) {
        if (heads[j] >= 0 && work->blocks[heads[j]] < 0) {
            work->blocks[heads[j]] = (int32_t)work->starts[work->orders[heads[j]]]++;
            work->block_starts[work->blocks[heads[j]] + 1] = work->orders[heads[j]];
        }
        work->blocks[j] = heads[j] < 0 ? -1 : work->blocks[heads[j]];
    }
}

static void list_columns(const builder *work) {
    gn_arrow_layout *layout = work->layout;
    gn_arrow_shape *shape = &layout->shape;
    for (int64_t b = 0; b < shape->block_count; b++) {
        work->starts[b] = work->block_starts[b];
        work->block_starts[b + 1] += work->block_starts[b];
    }
    for (int32_t j = 0; j < shape->p; j++) {
        if (work->blocks[j] >= 0) {
            work->columns[work->starts[work->blocks[j]]++] = j;
        }
    }
    int32_t *shared = work->columns + work->block_starts[shape->block_count];
    for (int64_t t = 0; t < layout->first_local_term; t++) {
        const gn_term *term = layout->reader.terms[t];
        for (int64_t j = term->first_col; j < term->first_col + term->cols; j++) {
            work->shared[j] = (int32_t)shape->q;
            shared[shape->q++] = (int32_t)j;
        }
    }
    shape->dense_count = layout->reader.written_cols;
}

/* ---- Rows ---- */

/* A row with no local level goes after the last block's. */
static gamnum_status sort_rows(const builder *work) {
    gn_arrow_layout *layout = work->layout;
    int64_t n = layout->design->x.rows;
    int64_t count = layout->shape.block_count;
    layout->row_memory =
        GN_WORKSPACE(GN_ARRAY(layout->rows, n), GN_ARRAY(layout->row_starts, count + 2));
    GN_CHECK(layout->row_memory ? GAMNUM_OK : gn_no_memory(layout->design->context));
    for (int64_t row = 0; row < n; row++) {
        int64_t column = -1;
        for (int64_t t = layout->first_local_term; column < 0 && t < layout->reader.count; t++) {
            column = gn_level_column(layout->reader.terms[t], row);
        }
        work->row_blocks[row] = column < 0 ? (int32_t)count : work->blocks[column];
    }
    for (int64_t row = 0; row < n; row++) {
        layout->row_starts[work->row_blocks[row] + 1]++;
    }
    gn_add_up_starts(layout->row_starts, count + 1);
    for (int64_t row = 0; row < n; row++) {
        layout->rows[layout->row_starts[work->row_blocks[row]]++] = row;
    }
    gn_rewind_starts(layout->row_starts, count + 1);
    return GAMNUM_OK;
}

/* ---- Links ---- */

typedef struct link_lists {
    int32_t *starts, *links;
    int32_t *last_blocks; /* for each shared column, one more than the last block to link to it */
    int64_t length;
    void *memory;
} link_lists;

/* Sorting by insertion costs less than the block's part of the Schur complement. */
static void add_link(link_lists *lists, int32_t block, int32_t link) {
    if (lists->last_blocks[link] > block) {
        return;
    }
    lists->last_blocks[link] = block + 1;
    int64_t at = lists->length++;
    for (; at > lists->starts[block] && lists->links[at - 1] > link; at--) {
        lists->links[at] = lists->links[at - 1];
    }
    lists->links[at] = link;
}

static gamnum_status open_lists(const builder *work, double most, link_lists *lists) {
    const gn_arrow_shape *shape = &work->layout->shape;
    double linked = (double)(shape->q - shape->dense_count);
    most = most < linked * (double)shape->block_count ? most : linked * (double)shape->block_count;
    if (most > INT32_MAX) {
        return gn_fail(shape->context, GAMNUM_TOO_LARGE,
                       "pirls: crossed factors may meet in at most 2^31 pairs of columns");
    }
    lists->memory =
        GN_WORKSPACE(GN_ARRAY(lists->starts, shape->block_count + 1),
                     GN_ARRAY(lists->last_blocks, shape->q), GN_ARRAY(lists->links, (int64_t)most));
    return lists->memory ? GAMNUM_OK : gn_no_memory(shape->context);
}

static void keep_lists(gn_arrow_layout *layout, const link_lists *lists) {
    free(layout->link_memory);
    layout->link_memory = lists->memory;
    layout->shape.link_starts = lists->starts;
    layout->shape.links = lists->links;
}

static gamnum_status link_own_rows(const builder *work) {
    gn_arrow_layout *layout = work->layout;
    const gn_term **first = layout->reader.terms + layout->reader.written;
    const gn_term **end = layout->reader.terms + layout->first_local_term;
    double most = 0;
    for (const gn_term **term = first; term < end; term++) {
        most += (double)layout->design->x.rows * (double)(*term)->rest_cols;
    }
    link_lists lists = {0};
    GN_CHECK(open_lists(work, most, &lists));
    for (int32_t b = 0; b < layout->shape.block_count; b++) {
        for (const gn_term **term = first; term < end; term++) {
            for (int64_t i = layout->row_starts[b]; i < layout->row_starts[b + 1]; i++) {
                int64_t column = gn_level_column(*term, i);
                for (int64_t k = 0; column >= 0 && k < (*term)->rest_cols; k++) {
                    add_link(&lists, b, work->shared[column + k]);
                }
            }
        }
        lists.starts[b + 1] = (int32_t)lists.length;
    }
    keep_lists(layout, &lists);
    return GAMNUM_OK;
}

/* `sent` has another shard's starts and then its links. */
static gamnum_status merge_links(const builder *work, const double *sent) {
    gn_arrow_layout *layout = work->layout;
    int64_t count = layout->shape.block_count;
    link_lists lists = {0};
    GN_CHECK(open_lists(work, sent[count] + layout->shape.link_starts[count], &lists));
    for (int32_t b = 0; b < count; b++) {
        for (int64_t i = layout->shape.link_starts[b]; i < layout->shape.link_starts[b + 1]; i++) {
            add_link(&lists, b, layout->shape.links[i]);
        }
        for (int64_t i = (int64_t)sent[b]; i < (int64_t)sent[b + 1]; i++) {
            add_link(&lists, b, (int32_t)sent[count + 1 + i]);
        }
        lists.starts[b + 1] = (int32_t)lists.length;
    }
    keep_lists(layout, &lists);
    return GAMNUM_OK;
}

static gamnum_status share_links(const builder *work, int sender) {
    const gn_arrow_layout *layout = work->layout;
    gamnum_design *design = layout->design;
    int64_t count = layout->shape.block_count;
    double links = layout->shape.link_starts[count];
    GN_CHECK(gn_shards_broadcast(design, sender, &links, 1));
    int64_t length = count + 1 + (int64_t)links;
    double *sent = gn_zeros(length);
    GN_CHECK(sent ? GAMNUM_OK : gn_no_memory(design->context));
    for (int64_t i = 0; design->shard.index == sender && i < length; i++) {
        sent[i] = i <= count ? layout->shape.link_starts[i] : layout->shape.links[i - count - 1];
    }
    gamnum_status status = gn_shards_broadcast(design, sender, sent, length);
    status = status == GAMNUM_OK ? merge_links(work, sent) : status;
    free(sent);
    return status;
}

/* ---- The whole ---- */

/* Its terms borrow everything from the model's. */
static gamnum_status make_shared_design(gn_arrow_layout *layout) {
    gamnum_context *context = layout->design->context;
    const gn_terms *all = layout->design->terms;
    gn_terms *terms = calloc(1, sizeof *terms);
    gn_term *list = calloc((size_t)layout->first_local_term, sizeof *list);
    if (!terms || !list) {
        free(terms);
        free(list);
        return gn_no_memory(context);
    }
    *terms = (gn_terms){.rows = all->rows, .terms = list};
    for (; terms->count < layout->first_local_term; terms->count++) {
        gn_term *term = &list[terms->count];
        *term = gn_borrow_term(layout->reader.terms[terms->count]);
        gn_append_term(terms, term);
    }
    gamnum_status status =
        gamnum_design_create(context, gn_terms_view(terms), &layout->shared_design);
    if (status != GAMNUM_OK) {
        gn_terms_free(terms);
        return status;
    }
    layout->shared_design->terms = terms;
    layout->shared_design->x_is_finite = true;
    return GAMNUM_OK;
}

static gamnum_status read_sorted_rows(gn_arrow_layout *layout) {
    GN_CHECK(gn_sort_terms(layout->design, layout->rows, &layout->sorted_terms));
    for (const gn_term **term = layout->reader.terms;
         term < layout->reader.terms + layout->reader.count; term++) {
        *term = layout->sorted_terms->terms + (*term - layout->design->terms->terms);
    }
    return GAMNUM_OK;
}

static gamnum_status build(const builder *work) {
    gn_arrow_layout *layout = work->layout;
    const gn_shard *shard = &layout->design->shard;
    layout->shape.columns = work->columns;
    layout->shape.block_starts = work->block_starts;
    list_terms(work);
    number_blocks(work);
    list_columns(work);
    GN_CHECK(layout->shape.q > 0 ? make_shared_design(layout) : GAMNUM_OK);
    GN_CHECK(sort_rows(work));
    GN_CHECK(read_sorted_rows(layout));
    GN_CHECK(link_own_rows(work));
    for (int sender = 0; shard->sum && sender < shard->count; sender++) {
        GN_CHECK(share_links(work, sender));
    }
    GN_CHECK(gn_shape_measure(&layout->shape));
    layout->reader.places = layout->shape.places;
    return gn_divide_penalties(layout);
}

gamnum_status gn_layout_open(gn_arrow_layout *layout, gamnum_design *design,
                             const gn_penalties *penalties, const gn_arrow_choice *choice) {
    int64_t p = design->x.cols;
    *layout = (gn_arrow_layout){.design = design,
                                .penalties = penalties,
                                .shape = {.context = design->context, .p = p},
                                .reader.design = design};
    builder work = {.layout = layout, .choice = choice};
    // NOLINTBEGIN(bugprone-sizeof-expression): the reader's terms are an array of pointers
    layout->memory = GN_WORKSPACE(GN_ARRAY(work.columns, p), GN_ARRAY(work.block_starts, p + 1),
                                  GN_ARRAY(layout->reader.terms, design->terms->count));
    // NOLINTEND(bugprone-sizeof-expression)
    void *memory =
        GN_WORKSPACE(GN_ARRAY(work.blocks, p), GN_ARRAY(work.shared, p), GN_ARRAY(work.orders, p),
                     GN_ARRAY(work.starts, p + 2), GN_ARRAY(work.row_blocks, design->x.rows));
    gamnum_status status = layout->memory && memory ? build(&work) : gn_no_memory(design->context);
    free(memory);
    return status;
}

void gn_layout_close(gn_arrow_layout *layout) {
    gamnum_design_free(layout->shared_design);
    gn_terms_free(layout->sorted_terms);
    free(layout->shape.memory);
    free(layout->link_memory);
    free(layout->memory);
    free(layout->row_memory);
    free(layout->penalty_memory);
}
