/* The op reml_many: each thread takes whole searches, and makes the passes that they ask for. */
#include "base/elements.h"
#include "cpu/backend.h"
#include "cpu/design/row_block.h"
#include "cpu/many/row_kernels.h"
#include "cpu/simd/levels.h"

static void find_dots(const double *columns, int stride, int rows, int count, const double *v,
                      double *values) {
    gamnum_view matrix = gamnum_matrix(columns, rows, count);
    matrix.col_stride = stride;
    gn_add_score(matrix, v, values);
}

#define GN_FIND_DOTS find_dots
#include "base/many/selection.h"

typedef struct one_search {
    const gn_job *job;
    const gn_many_kernels *kernels;
    int64_t height;
    gn_block_rows rows; /* y, prior_weight and offset, of all rows */
    gn_pass_block block;

    /* Rows with the same saturated likelihood, and room for them. */
    gamnum_view y, prior_weight;
    double *counts, *count_weights;

    double *scratch, *workspace;
    gn_selection state;
} one_search;

static const gn_many_kernels *kernels_in_use(void) {
    switch (gn_simd_level_in_use()) {
#ifdef __x86_64__
    case GN_SIMD_AVX512: return &gn_many_avx512;
    case GN_SIMD_AVX2: return &gn_many_avx2;
#endif
    default: return &gn_many_baseline;
    }
}

/* Places the arrays in `memory`, which may be NULL. Returns as gn_carve does. */
static int64_t lay_out(one_search *search, const gn_job *job, void *memory) {
    int64_t height = gn_block_height(job->m);
    int64_t padded = gn_round_up(job->m, GN_ROW_GROUP);
    *search = (one_search){.job = job, .kernels = kernels_in_use(), .height = height};
    gn_pass_block *block = &search->block;
    return GN_CARVE(memory, GN_ARRAY(search->rows.y, padded),
                    GN_ARRAY(search->rows.prior_weight, padded),
                    GN_ARRAY(search->rows.offset, padded), GN_ARRAY(search->counts, 2 * job->m),
                    GN_ARRAY(search->count_weights, 2 * job->m), GN_ARRAY(block->xb, height),
                    GN_ARRAY(block->form, height), GN_ARRAY(block->weight, height),
                    GN_ARRAY_2D(block->scores, height, GN_PASS_SCORES),
                    GN_ARRAY(search->scratch, gn_block_scratch_length(height, job->n)),
                    GN_ARRAY(search->workspace, gn_selection_workspace_length(job->parameters)));
}

static gamnum_view item_of(const gn_job *job, int role, int64_t item) {
    return gn_items(job->operand[role], item, 1);
}

static void load_response(one_search *search, int64_t item) {
    const gn_job *job = search->job;
    const gamnum_view *operand = job->operand;
    gn_block_rows *rows = &search->rows;
    gn_load_rows(rows, item_of(job, GN_MANY_Y, item),
                 gn_present(operand[GN_MANY_W]) ? item_of(job, GN_MANY_W, item)
                                                : operand[GN_MANY_SHARED_W],
                 gn_present(operand[GN_MANY_OFFSET]) ? item_of(job, GN_MANY_OFFSET, item)
                                                     : operand[GN_MANY_SHARED_OFFSET],
                 0, job->m);
    search->y = gamnum_none();
    for (int64_t i = 0; i < job->m; i++) {
        if (isnan(rows->y[i])) {
            rows->prior_weight[i] = 0;
        }
    }
}

/* A negative binomial's saturated likelihood changes with every step, and its counts repeat. The
 * weights of those below the number of rows are gathered. */
static void merge_counts(one_search *search) {
    const gn_block_rows *rows = &search->rows;
    double *weights = search->count_weights;
    int64_t m = search->job->m;
    int64_t end = m;
    memset(weights, 0, (size_t)m * sizeof *weights);
    for (int64_t i = 0; i < m; i++) {
        double y = rows->prior_weight[i] > 0 ? rows->y[i] : 0;
        bool gathered = y < (double)m && y == (double)(int64_t)y;
        if (!gathered) {
            search->counts[end] = y;
            weights[end++] = rows->prior_weight[i];
        } else if (y > 0) {
            weights[(int64_t)y] += rows->prior_weight[i];
        }
    }
    int64_t kept = 0;
    for (int64_t slot = 0; slot < end; slot++) {
        if (weights[slot] > 0) {
            search->counts[kept] = slot < m ? (double)slot : search->counts[slot];
            weights[kept++] = weights[slot];
        }
    }
    search->y = gamnum_vector(search->counts, kept);
    search->prior_weight = gamnum_vector(weights, kept);
}

static void add_saturated(one_search *search) {
    const gn_pass *pass = &search->state.pass;
    if (!gn_present(search->y) && pass->rows.family == GAMNUM_FAMILY_NEGBIN) {
        merge_counts(search);
    } else if (!gn_present(search->y)) {
        search->y = gamnum_vector(search->rows.y, search->job->m);
        search->prior_weight = gamnum_vector(search->rows.prior_weight, search->job->m);
    }
    *pass->saturated = (gn_saturated){0};
    gn_sum_saturated(&pass->rows, search->y, search->prior_weight, 0, search->y.rows,
                     pass->precision, pass->saturated);
}

static void pass_over_block(one_search *search, int64_t first, int64_t count) {
    const gn_pass *pass = &search->state.pass;
    const gn_batch_model *model = search->job->parameters;
    gamnum_view x = gn_block(search->job->operand[GN_MANY_X], first, 0, count, model->n);
    gn_pass_block *block = &search->block;
    block->count = gn_round_up(count, GN_ROW_GROUP);
    block->y = search->rows.y + first;
    block->prior_weight = search->rows.prior_weight + first;
    block->offset = search->rows.offset + first;
    if (pass->kind == GN_TALLY_PASS) {
        search->kernels->apply_formulas(pass, block);
        return;
    }
    memset(block->xb, 0, (size_t)block->count * sizeof(double));
    gn_simd(GAMNUM_F64)->design.add_product(x, pass->beta, block->xb);
    if (pass->kind == GN_SLOPE_PASS) {
        memset(block->form + count, 0, (size_t)(block->count - count) * sizeof(double));
        search->kernels->find_forms(x, pass->form, block->form);
    }
    search->kernels->apply_formulas(pass, block);
    int thetas = pass->kind == GN_FIT_PASS && pass->with_thetas ? model->theta_count : 0;
    for (int k = 0; k <= thetas; k++) {
        gn_add_score(x, block->scores + k * block->count, gn_column(pass->scores, model->n, k));
    }
    if (pass->kind == GN_FIT_PASS) {
        gn_add_gram(x, block->weight, search->scratch, pass->gram);
    }
}

static void make_pass(one_search *search) {
    const gn_pass *pass = &search->state.pass;
    int64_t m = search->job->m;
    int n = (int)search->job->n;
    gn_team_zero(pass->sums, GN_PASS_SUMS);
    gn_team_zero(pass->scores, pass->kind == GN_TALLY_PASS ? 0 : n * GN_PASS_SCORES);
    gn_team_zero(pass->gram, pass->kind == GN_FIT_PASS ? n * n : 0);
    for (int64_t first = 0; first < m; first += search->height) {
        pass_over_block(search, first, gn_min(search->height, m - first));
    }
    if (pass->with_saturated) {
        add_saturated(search);
    }
}

static gamnum_status run_range(const gn_job *job, const void *unused, void *scratch,
                               gn_result *result) {
    (void)unused;
    (void)result;
    one_search search;
    lay_out(&search, job, scratch);
    for (int64_t item = 0; item < job->count; item++) {
        load_response(&search, item);
        gn_selection_begin(&search.state, job->parameters, job->operand[GN_MANY_NUMBERS].data,
                           search.workspace);
        do {
            make_pass(&search);
        } while (gn_selection_advance(&search.state));
        gn_batch_outputs outputs = {
            item_of(job, GN_MANY_COEFFICIENTS, item), item_of(job, GN_MANY_COVARIANCE, item),
            item_of(job, GN_MANY_INFORMATION, item), item_of(job, GN_MANY_PARAMETERS, item),
            item_of(job, GN_MANY_REPORT, item)};
        gn_selection_deliver(&search.state, &outputs);
    }
    return GAMNUM_OK;
}

static gamnum_status run_searches(const gn_job *job, gn_result *result) {
    one_search sizing;
    gn_range_method method = {.run = run_range,
                              .scratch_bytes = lay_out(&sizing, job, NULL),
                              .calls_blas = gn_gram_calls_blas(job->n)};
    return gn_cpu_run_slices(job, &method, result);
}

const gn_cpu_kernel gn_cpu_many_searches = {
    .name = "many_searches", .ops = GN_OP_BIT(REML_MANY), .run = run_searches};
