/* The design ops of base/roles.h, in one pass over blocks of rows that stay in cache. Each
 * thread takes one range of rows, and keeps over its blocks b either a sum or, for pirls_qr, a
 * triangle (TSQR: Demmel, Grigori, Hoemmen and Langou 2012):
 *
 *     G += Xb' Wb Xb,  R = the R factor of [R; sqrt(Wb) Xb] */
#include "base/elements.h"
#include "base/family/family.h"
#include "base/parallel.h"
#include "cpu/backend.h"
#include "cpu/blas/lapack.h"
#include "cpu/blas/threads.h"
#include "cpu/design/row_block.h"

#include <stdlib.h>
#include <string.h>

/* Starting a thread costs about as much as this many flops. */
static const double least_range_flops = 4e6;

/* One thread's range of rows, with its scratch and its part of the sums over rows. */
typedef struct row_range {
    const gn_job *job;
    gamnum_view b; /* packed */
    int64_t first, end, block_rows;
    gn_block_rows rows;
    double *x, *scratch, *columns; /* a block's; `columns` has k, or at least one */
    gamnum_view square, xtv;
    double sums[GN_SUM_COUNT];
    int status;
    void *memory;
} row_range;

static void put_rows(const row_range *range, gamnum_view values, int64_t first) {
    gn_copy(values,
            gn_block(range->job->operand[GN_DESIGN_RESULT], first, 0, values.rows, values.cols),
            GN_ALL);
}

static int multiply_block(row_range *range, gamnum_view x, int64_t first) {
    gamnum_view product = gamnum_matrix(range->columns, x.rows, range->b.cols);
    int status = gn_gemm(1, x, GN_AS_IS, range->b, GN_AS_IS, 0, product);
    put_rows(range, product, first);
    return status;
}

/* With L the lower triangle of V and its diagonal halved, x' V x = 2 x' L x. */
static int variances_block(row_range *range, gamnum_view x, int64_t first) {
    gamnum_view product = gn_packed_like(x, range->scratch);
    gn_copy(x, product, GN_ALL);
    int status = gn_trmm(GN_RIGHT, 1, range->b, GN_LOWER_TRIANGLE, product);
    memset(range->columns, 0, (size_t)x.rows * sizeof(double));
    for (int64_t j = 0; j < x.cols; j++) {
        const double *column = gn_at(x, 0, j, 0);
        for (int64_t i = 0; i < x.rows; i++) {
            range->columns[i] += 2 * column[i] * range->scratch[i + j * x.rows];
        }
    }
    put_rows(range, gamnum_vector(range->columns, x.rows), first);
    return status;
}

static int crossprod_block(row_range *range, gamnum_view x, int64_t first) {
    const gamnum_view *operand = range->job->operand;
    int status = 0;
    if (gn_present(range->xtv)) {
        gamnum_view v = gn_block_of(operand[GN_DESIGN_V], first, x.rows, range->columns);
        status = gn_gemm(1, x, GN_TRANSPOSE, v, GN_AS_IS, 1, range->xtv);
    }
    if (gn_present(range->square)) {
        gn_load_rows(&range->rows, gamnum_none(), operand[GN_DESIGN_W], gamnum_none(), first,
                     x.rows);
        gn_add_gram(x, range->rows.prior_weight, range->scratch, range->square.data);
    }
    return status;
}

static void evaluate_block(row_range *range, gamnum_view x, int64_t first) {
    const gamnum_view *operand = range->job->operand;
    gn_load_rows(&range->rows, operand[GN_DESIGN_Y], operand[GN_DESIGN_W],
                 operand[GN_DESIGN_OFFSET], first, x.rows);
    gn_evaluate_rows(range->job->parameters, x, range->b.data, &range->rows, range->sums);
}

static int pass_block(row_range *range, gamnum_view x, int64_t first) {
    evaluate_block(range, x, first);
    if (gn_present(range->job->operand[GN_DESIGN_RESULT])) {
        put_rows(range, gamnum_vector(range->rows.eta, x.rows), first);
    }
    if (gn_present(range->xtv)) {
        gn_add_score(x, range->rows.score, range->xtv.data);
    }
    if (gn_present(range->square)) {
        gn_add_gram(x, range->rows.weight, range->scratch, range->square.data);
    }
    return 0;
}

static int qr_block(row_range *range, gamnum_view x, int64_t first) {
    evaluate_block(range, x, first);
    double *weight = range->rows.weight;
    for (int64_t i = 0; i < x.rows; i++) {
        weight[i] = sqrt(fmax(weight[i], 0));
    }
    gn_scale_rows(x, weight, range->scratch);
    return gn_tpqrt(range->square, gn_packed_like(x, range->scratch));
}

static int run_block(row_range *range, gamnum_view x, int64_t first) {
    switch (range->job->op->id) {
    case GN_OP_DESIGN_MULTIPLY: return multiply_block(range, x, first);
    case GN_OP_DESIGN_VARIANCES: return variances_block(range, x, first);
    case GN_OP_DESIGN_CROSSPROD: return crossprod_block(range, x, first);
    case GN_OP_PIRLS_PASS: return pass_block(range, x, first);
    default: return qr_block(range, x, first);
    }
}

static void run_range(void *ranges, int64_t index, int worker) {
    (void)worker;
    row_range *range = (row_range *)ranges + index;
    for (int64_t first = range->first; first < range->end && !range->status;
         first += range->block_rows) {
        int64_t rows = gn_min(range->block_rows, range->end - first);
        gamnum_view x = gn_design_block(range->job, first, rows, range->x);
        range->status = gn_present(x) ? run_block(range, x, first) : GAMNUM_OUT_OF_MEMORY;
    }
}

static gamnum_view square_output(const gn_job *job) {
    return job->operand[job->op->id == GN_OP_PIRLS_QR ? GN_DESIGN_ROOT : GN_DESIGN_GRAM];
}

static gamnum_view zeroed_or_absent(gamnum_view sum) {
    memset(sum.data, 0, (size_t)gn_bytes(sum));
    return sum.rows > 0 ? sum : gamnum_none();
}

/* Only the sums are zeroed, since a small pass is short. */
static bool allocate_workspace(row_range *range) {
    const gn_job *job = range->job;
    gamnum_view xtv = job->operand[GN_DESIGN_XTV];
    int64_t rows = range->block_rows;
    int64_t block = gn_block_scratch_length(rows, job->n);
    range->memory = GN_UNZEROED_WORKSPACE(
        GN_ARRAY(range->x, block), GN_ARRAY(range->scratch, block),
        GN_ARRAY_2D(range->columns, rows, gn_max(job->k, 1)),
        GN_BLOCK_ROWS_ARRAYS(range->rows, rows),
        GN_MATRIX(range->xtv, gn_present(xtv) ? job->n : 0, xtv.cols),
        GN_MATRIX(range->square, gn_present(square_output(job)) ? job->n : 0, job->n));
    if (range->memory) {
        range->xtv = zeroed_or_absent(range->xtv);
        range->square = zeroed_or_absent(range->square);
    }
    return range->memory != NULL;
}

static int merge(row_range *total, row_range *range) {
    if (total->status || range->status) {
        return total->status ? total->status : range->status;
    }
    if (total->job->op->id == GN_OP_PIRLS_QR) {
        return gn_tpqrt(total->square, range->square);
    }
    gn_add_to(total->sums, range->sums, GN_SUM_COUNT);
    gn_add_to(total->xtv.data, range->xtv.data, gn_elements(range->xtv));
    gn_add_to(total->square.data, range->square.data, gn_elements(range->square));
    return 0;
}

static void write_sums(const row_range *total) {
    const gn_job *job = total->job;
    if (gn_present(total->square)) {
        gn_copy(total->square, square_output(job),
                job->op->id == GN_OP_PIRLS_QR ? GN_ALL : GN_LOWER);
    }
    if (gn_present(total->xtv)) {
        gn_copy(total->xtv, job->operand[GN_DESIGN_XTV], GN_ALL);
    }
    if (job->op->id == GN_OP_PIRLS_PASS) {
        gn_copy(gamnum_matrix(total->sums, 1, GN_SUM_COUNT), job->operand[GN_DESIGN_SUMS], GN_ALL);
    }
}

static bool calls_blas(const gn_job *job) {
    bool gram_alone = job->op->id == GN_OP_DESIGN_CROSSPROD && job->k == 0;
    return gn_gram_calls_blas(job->n) || !(gram_alone || job->op->id == GN_OP_PIRLS_PASS);
}

static int count_ranges(const gn_job *job) {
    /* Each range has an n x n sum of its own, so it needs several times n rows to be worthwhile. */
    double worthwhile =
        fmin(job->op->flops(job) / least_range_flops, (double)job->m / (double)job->n / 4);
    int count = (int)fmax(1, fmin(worthwhile, job->settings.threads));
    if (count == 1 || !calls_blas(job)) {
        return count;
    }
    double block_flops = job->op->flops(job) * (double)gn_block_height(job->m) / (double)job->m;
    return gn_blas_callers(count, block_flops);
}

static gamnum_view packed_b(const gn_job *job) {
    gamnum_view b = job->operand[GN_DESIGN_B];
    if (!gn_present(b)) {
        return b;
    }
    gamnum_view packed = gn_packed_like(b, gn_allocate(gn_elements(b), sizeof(double)));
    if (gn_present(packed)) {
        gn_part part = gn_rule_part(&job->op->operand[GN_DESIGN_B]);
        gn_copy(b, packed, part);
        for (int64_t j = 0; part == GN_LOWER && j < b.cols; j++) {
            *(double *)gn_at(packed, j, j, 0) /= 2;
        }
    }
    return packed;
}

/* The ranges are fixed and merged in order, so a result depends only on the number of threads. */
static gamnum_status run_design(const gn_job *job, gn_result *result) {
    int count = count_ranges(job);
    int64_t block_rows = gn_block_height(job->m);
    int64_t range_rows = gn_round_up(gn_ceil_div(job->m, count), 8);
    row_range *ranges = calloc((size_t)count, sizeof *ranges);
    gamnum_view b = packed_b(job);
    bool allocated = ranges && gn_present(b) == gn_present(job->operand[GN_DESIGN_B]);
    for (int i = 0; allocated && i < count; i++) {
        ranges[i] = (row_range){.job = job,
                                .b = b,
                                .first = i * range_rows,
                                .end = gn_min((i + 1) * range_rows, job->m),
                                .block_rows = block_rows};
        allocated = allocate_workspace(&ranges[i]);
    }
    int status = GAMNUM_OUT_OF_MEMORY;
    if (allocated) {
        (calls_blas(job) ? gn_blas_parallel_for : gn_parallel_for)(count, count, run_range, ranges);
        for (int i = 1; i < count; i++) {
            ranges->status = merge(ranges, &ranges[i]);
        }
        status = ranges->status;
        write_sums(ranges);
    }
    for (int i = 0; ranges && i < count; i++) {
        free(ranges[i].memory);
    }
    free(ranges);
    free(b.data);
    return status ? gn_result_fail(result, status, "a pass over the rows failed: %s",
                                   gamnum_status_name(status))
                  : GAMNUM_OK;
}

const gn_cpu_kernel gn_cpu_row_blocks = {
    .name = "row_blocks",
    .ops = GN_OP_BIT(DESIGN_MULTIPLY) | GN_OP_BIT(DESIGN_CROSSPROD) | GN_OP_BIT(DESIGN_VARIANCES) |
           GN_OP_BIT(PIRLS_PASS) | GN_OP_BIT(PIRLS_QR),
    .run = run_design};
