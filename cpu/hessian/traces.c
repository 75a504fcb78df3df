/* The traces that REML needs of H^-1 and the penalties. H^-1 S(j) is zero but in that penalty's
 * lines (base/penalties.h), which make a column each of P. With c(a) the column of line a,
 *
 *   trace(H^-1 S(j) H^-1 S(k)) = the sum of P(c(b), a) P(c(a), b) over j's lines a and k's lines b.
 */
#include "base/penalties.h"
#include "base/workspace.h"
#include "cpu/backend.h"
#include "cpu/blas/lapack.h"

#include <stdlib.h>

/* The pages and cache lines that a tile gathers from are used again by its next column. */
enum { TILE = 48 };

typedef struct line_range {
    int64_t first, end;
} line_range;

static void multiply(const gn_penalties *penalties, gamnum_view inverse, gamnum_view products) {
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        gamnum_view columns = gn_columns_of_block(inverse, block);
        gamnum_view lines = gn_lines_of_block(products, block);
        for (int64_t copy = 0; copy < block->copies; copy++) {
            gn_gemm(penalties->sp[block->penalty], gn_items(columns, copy, 1), GN_AS_IS,
                    block->square, GN_AS_IS, 0, gn_items(lines, copy, 1));
        }
        products.data = gn_at(products, 0, lines.cols * lines.count, 0);
    }
}

static double trace_of_product(gamnum_view products, const int64_t *columns, line_range left,
                               line_range right) {
    const double *entries = products.data;
    double sums[TILE] = {0};
    for (int64_t first = right.first; first < right.end; first += TILE) {
        int64_t width = gn_min(TILE, right.end - first);
        for (int64_t a = left.first; a < left.end; a++) {
            const double *down = entries + a * products.rows;
            const double *across = entries + first * products.rows + columns[a];
            for (int64_t b = 0; b < width; b++) {
                sums[b] += down[columns[first + b]] * across[b * products.rows];
            }
        }
    }
    double total = 0;
    for (int b = 0; b < TILE; b++) {
        total += sums[b];
    }
    return total;
}

static gamnum_status run(const gn_job *job, gn_result *result) {
    const gn_penalties *penalties = ((const gn_hessian_parameters *)job->parameters)->penalties;
    int64_t count = penalties->count;
    int64_t lines = gn_count_lines(penalties);
    gamnum_view products;
    int64_t *columns = NULL;
    int64_t *first = NULL;
    void *memory = GN_UNZEROED_WORKSPACE(GN_MATRIX(products, job->n, lines),
                                         GN_ARRAY(columns, lines), GN_ARRAY(first, count + 1));
    if (!memory) {
        return gn_result_fail(result, GAMNUM_OUT_OF_MEMORY, "no memory for the penalties' traces");
    }
    gn_list_lines(penalties, columns, first);
    multiply(penalties, job->operand[GN_HESSIAN_A], products);
    double *traces = job->operand[GN_HESSIAN_RESULT].data;
    for (int64_t j = 0; j < count; j++) {
        line_range own = {first[j], first[j + 1]};
        traces[j + count * count] = 0;
        for (int64_t a = own.first; a < own.end; a++) {
            traces[j + count * count] += gn_element(products, columns[a], a);
        }
        for (int64_t k = 0; k <= j; k++) {
            traces[j + k * count] = traces[k + j * count] =
                trace_of_product(products, columns, own, (line_range){first[k], first[k + 1]});
        }
    }
    free(memory);
    return GAMNUM_OK;
}

const gn_cpu_kernel gn_cpu_penalty_traces = {"penalty_traces", GN_OP_BIT(PENALTY_TRACES), NULL,
                                             run};
