/* The work on a fit's Hessian: its rows of the op table. */
#include "base/penalties.h"
#include "src/route/router.h"

/* Gathering an entry from across a matrix takes about as long as this much matrix arithmetic. */
enum { GATHER_FLOPS = 30 };

static double traces_flops(const gn_job *job) {
    const gn_hessian_parameters *parameters = job->parameters;
    double flops = 0;
    double lines = 0;
    for (int64_t b = 0; parameters && b < parameters->penalties->block_count; b++) {
        const gn_penalty_block *block = &parameters->penalties->blocks[b];
        flops += 2 * (double)job->n * (double)(block->copies * gn_elements(block->square));
        lines += (double)(block->copies * block->square.cols);
    }
    return flops + GATHER_FLOPS * lines * lines / 2;
}

static double hessian_flops(const gn_job *job) {
    double n = (double)job->n;
    switch (job->op->id) {
    case GN_OP_SCALE_HESSIAN: return 1.5 * n * n;
    case GN_OP_PENALTY_TRACES: return traces_flops(job);
    default: return (gn_present(job->operand[GN_HESSIAN_RESULT]) ? 2 : 1) * n * n * n / 3;
    }
}

static const char *hessian_defect(const gn_job *job) {
    return job->type == GAMNUM_F64 && job->count == 1 ? NULL : "a must be one matrix of doubles";
}

/* Those with Cholesky's gate name its breakdown too, so that its calibration corrects them. */
#define HESSIAN_OP(ID, op_name, op_gate, a_flags, ...)                                             \
    const gn_op gn_op_##op_name = {                                                                \
        .id = GN_OP_##ID,                                                                          \
        .name = #op_name,                                                                          \
        .gate = (op_gate),                                                                         \
        .breakdown = (op_gate) == GN_GATE_CHOL ? GAMNUM_NOT_POSITIVE_DEFINITE : GAMNUM_OK,         \
        .flops = hessian_flops,                                                                    \
        .defect = hessian_defect,                                                                  \
        .operand = {[GN_HESSIAN_A] = {"a", GN_N, GN_N, GN_IN | (a_flags), NULL}, __VA_ARGS__}}

#define NUMBERS(flags) [GN_HESSIAN_NUMBERS] = {"penalties", GN_ANY, GN_ONE, GN_IN | (flags), NULL}
#define SCALE(flags) [GN_HESSIAN_SCALE] = {"scale", GN_N, GN_ONE, flags, NULL}
#define ROOT(flags) [GN_HESSIAN_ROOT] = {"root", GN_N, GN_N, GN_OUT | (flags), NULL}

HESSIAN_OP(SCALE_HESSIAN, scale_hessian, GN_GATE_FLOPS, GN_TRIANGLE, NUMBERS(GN_OPTIONAL),
           SCALE(GN_OUT),
           [GN_HESSIAN_PENALTY] = {"penalty", GN_N, GN_N, GN_IN | GN_TRIANGLE | GN_OPTIONAL, NULL},
           [GN_HESSIAN_DROPPED] = {"dropped", GN_N, GN_ONE, GN_IN | GN_OPTIONAL, NULL},
           [GN_HESSIAN_RESULT] = {"hessian", GN_N, GN_N, GN_OUT | GN_TRIANGLE, NULL});
HESSIAN_OP(
    INVERT_HESSIAN, invert_hessian, GN_GATE_CHOL, GN_TRIANGLE, SCALE(GN_IN),
    ROOT(GN_OPTIONAL), [GN_HESSIAN_RESULT] = {"inverse", GN_N, GN_N, GN_OUT | GN_OPTIONAL, NULL},
    [GN_HESSIAN_DIAGONALS] = {"diagonals", GN_N, GN_ANY, GN_OUT, NULL});
HESSIAN_OP(PENALTY_TRACES, penalty_traces, GN_GATE_FLOPS, 0,
           NUMBERS(0), [GN_HESSIAN_RESULT] = {"traces", GN_ANY, GN_ANY, GN_OUT, NULL});
HESSIAN_OP(GRAM_ROOT, gram_root, GN_GATE_CHOL, GN_TRIANGLE, SCALE(GN_IN), ROOT(0));
