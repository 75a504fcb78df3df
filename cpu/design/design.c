/* The design ops, in one pass over blocks of rows that stay in cache. */
#include "base/elements.h"
#include "base/family/family.h"
#include "base/parallel.h"
#include "cpu/backend.h"
#include "cpu/blas/lapack.h"
#include "cpu/design/row_block.h"

#include <stdlib.h>
#include <string.h>

/* Starting a thread costs about as much as this many flops. */
static const double least_share_flops = 4e6;

/* One thread's range of rows, with its scratch and its part of the sums over rows. */
typedef struct share {
    const gn_job *job;
    gamnum_view b; /* packed */
    int64_t first, end, block_rows;
    gn_block_rows rows;
    double *x, *spare, *columns; /* a block's; `columns` has k, or at least one */
    gamnum_view square, xtv;
    double sums[GN_SUM_COUNT];
    int status;
} share;

static void put_rows(const share *part, gamnum_view values, int64_t first) {
    gn_copy(values,
            gn_block(part->job->operand[GN_DESIGN_RESULT], first, 0, values.rows, values.cols),
            GN_ALL);
}

static int multiply_block(share *part, gamnum_view x, int64_t first) {
    gamnum_view product = gamnum_matrix(part->columns, x.rows, part->b.cols);
    int status = gn_gemm(1, x, GN_AS_IS, part->b, GN_AS_IS, 0, product);
    put_rows(part, product, first);
    return status;
}

/* With L the lower triangle of V and its diagonal halved, x' V x = 2 x' L x. */
static int variances_block(share *part, gamnum_view x, int64_t first) {
    gamnum_view product = gn_packed_like(x, part->spare);
    gn_copy(x, product, GN_ALL);
    int status = gn_trmm_right(part->b, GN_LOWER_TRIANGLE, product);
    memset(part->columns, 0, (size_t)x.rows * sizeof(double));
    for (int64_t j = 0; j < x.cols; j++) {
        const double *column = gn_at(x, 0, j, 0);
        for (int64_t i = 0; i < x.rows; i++) {
            part->columns[i] += 2 * column[i] * part->spare[i + j * x.rows];
        }
    }
    put_rows(part, gamnum_vector(part->columns, x.rows), first);
    return status;
}

static int crossprod_block(share *part, gamnum_view x, int64_t first) {
    const gamnum_view *operand = part->job->operand;
    int status = 0;
    if (gn_present(part->xtv)) {
        gamnum_view v = gn_block_of(operand[GN_DESIGN_V], first, x.rows, part->columns);
        status = gn_gemm(1, x, GN_TRANSPOSE, v, GN_AS_IS, 1, part->xtv);
    }
    if (gn_present(part->square)) {
        gn_load_rows(&part->rows, gamnum_none(), operand[GN_DESIGN_W], gamnum_none(), first,
                     x.rows);
        gn_add_gram(x, part->rows.prior_weight, part->spare, part->square.data);
    }
    return status;
}

static void weigh_block(share *part, gamnum_view x, int64_t first) {
    const gamnum_view *operand = part->job->operand;
    gn_load_rows(&part->rows, operand[GN_DESIGN_Y], operand[GN_DESIGN_W], operand[GN_DESIGN_OFFSET],
                 first, x.rows);
    gn_weigh_rows(part->job->parameters, x, part->b.data, &part->rows, part->sums);
}

static int pass_block(share *part, gamnum_view x, int64_t first) {
    weigh_block(part, x, first);
    if (gn_present(part->job->operand[GN_DESIGN_RESULT])) {
        put_rows(part, gamnum_vector(part->rows.eta, x.rows), first);
    }
    if (gn_present(part->xtv)) {
        gn_add_score(x, part->rows.score, part->xtv.data);
    }
    if (gn_present(part->square)) {
        gn_add_gram(x, part->rows.weight, part->spare, part->square.data);
    }
    return 0;
}

static int qr_block(share *part, gamnum_view x, int64_t first) {
    weigh_block(part, x, first);
    double *weight = part->rows.weight;
    for (int64_t i = 0; i < x.rows; i++) {
        weight[i] = sqrt(fmax(weight[i], 0));
    }
    gn_scale_rows(x, weight, part->spare);
    return gn_tpqrt(part->square, gn_packed_like(x, part->spare));
}

static int run_block(share *part, gamnum_view x, int64_t first) {
    switch (part->job->op->id) {
    case GN_OP_DESIGN_MULTIPLY: return multiply_block(part, x, first);
    case GN_OP_DESIGN_VARIANCES: return variances_block(part, x, first);
    case GN_OP_DESIGN_CROSSPROD: return crossprod_block(part, x, first);
    case GN_OP_PIRLS_PASS: return pass_block(part, x, first);
    default: return qr_block(part, x, first);
    }
}

static void run_share(void *shares, int64_t index, int worker) {
    (void)worker;
    share *part = (share *)shares + index;
    gamnum_view x = part->job->operand[GN_DESIGN_X];
    for (int64_t first = part->first; first < part->end && !part->status;
         first += part->block_rows) {
        int64_t rows = gn_min(part->block_rows, part->end - first);
        part->status = run_block(part, gn_block_of(x, first, rows, part->x), first);
    }
}

static gamnum_view square_output(const gn_job *job) {
    return job->operand[job->op->id == GN_OP_PIRLS_QR ? GN_DESIGN_ROOT : GN_DESIGN_GRAM];
}

static gamnum_view zeros_like(gamnum_view output, double *memory) {
    if (!gn_present(output)) {
        return output;
    }
    memset(memory, 0, (size_t)gn_bytes(output));
    return gn_packed_like(output, memory);
}

/* All of a share's memory is one allocation, which starts at `x`. */
static bool equip(share *part) {
    const gn_job *job = part->job;
    int64_t rows = part->block_rows;
    int64_t block = gn_block_spare(rows, job->n);
    int64_t columns = rows * gn_max(job->k, 1);
    int64_t vectors = rows * GN_BLOCK_VECTORS;
    int64_t xtv = gn_elements(job->operand[GN_DESIGN_XTV]);
    int64_t length = 2 * block + columns + vectors + xtv + gn_elements(square_output(job));
    part->x = gn_allocate(length, sizeof(double));
    if (part->x) {
        part->spare = part->x + block;
        part->columns = part->spare + block;
        part->rows = gn_block_rows_in(part->columns + columns, rows);
        double *totals = part->columns + columns + vectors;
        part->xtv = zeros_like(job->operand[GN_DESIGN_XTV], totals);
        part->square = zeros_like(square_output(job), totals + xtv);
    }
    return part->x != NULL;
}

static void add_to(double *total, const double *part, int64_t length) {
    for (int64_t i = 0; i < length; i++) {
        total[i] += part[i];
    }
}

static int merge(share *total, share *part) {
    if (total->status || part->status) {
        return total->status ? total->status : part->status;
    }
    if (total->job->op->id == GN_OP_PIRLS_QR) {
        return gn_tpqrt(total->square, part->square);
    }
    add_to(total->sums, part->sums, GN_SUM_COUNT);
    add_to(total->xtv.data, part->xtv.data, gn_elements(part->xtv));
    add_to(total->square.data, part->square.data, gn_elements(part->square));
    return 0;
}

static void deliver(const share *total) {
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

static int count_shares(const gn_job *job) {
    bool gram_alone = job->op->id == GN_OP_DESIGN_CROSSPROD && job->k == 0;
    bool calls_blas =
        gn_gram_calls_blas(job->n) || !(gram_alone || job->op->id == GN_OP_PIRLS_PASS);
    if (calls_blas && !gn_blas_allows_threads()) {
        return 1;
    }
    /* A share has a square of its own, which its rows must outweigh. */
    double worthwhile =
        fmin(job->op->flops(job) / least_share_flops, (double)job->m / (double)job->n / 4);
    return (int)fmax(1, fmin(worthwhile, job->settings.threads));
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

/* Shares are fixed ranges merged in order, so a result depends only on the number of threads. */
static gamnum_status run_design(const gn_job *job, gn_result *result) {
    int count = count_shares(job);
    int64_t block_rows = gn_block_height(job->m);
    int64_t share_rows = gn_round_up(gn_ceil_div(job->m, count), 8);
    share *shares = calloc((size_t)count, sizeof *shares);
    gamnum_view b = packed_b(job);
    bool equipped = shares && gn_present(b) == gn_present(job->operand[GN_DESIGN_B]);
    for (int i = 0; equipped && i < count; i++) {
        shares[i] = (share){.job = job,

                            .b = b,
                            .first = i * share_rows,
                            .end = gn_min((i + 1) * share_rows, job->m),
                            .block_rows = block_rows};
        equipped = equip(&shares[i]);
    }
    int status = GAMNUM_OUT_OF_MEMORY;
    if (equipped) {
        gn_parallel_for(count, count, run_share, shares);
        for (int i = 1; i < count; i++) {
            shares->status = merge(shares, &shares[i]);
        }
        status = shares->status;
        deliver(shares);
    }
    for (int i = 0; shares && i < count; i++) {
        free(shares[i].x);
    }
    free(shares);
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
