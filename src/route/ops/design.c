/* Products with a design matrix, and the steps of a fit: their rows of the op table. */
#include "src/route/router.h"

/* A row's family formulas take about as long as this much matrix arithmetic. */
enum { FORMULA_FLOPS = 500 };

static double design_flops(const gn_job *job) {
    double n = (double)job->n;
    double gram = gn_present(job->operand[GN_DESIGN_GRAM]) ? n * n : 0;
    double per_row = gram + 2 * n * (double)job->k;
    switch (job->op->id) {
    case GN_OP_DESIGN_VARIANCES: per_row = n * n + 2 * n; break;
    case GN_OP_PIRLS_PASS: per_row = gram + 4 * n + FORMULA_FLOPS; break;
    case GN_OP_PIRLS_QR: per_row = 2 * n * n + 2 * n + FORMULA_FLOPS; break;
    default: break;
    }
    return (double)job->m * per_row;
}

static const char *design_defect(const gn_job *job) {
    if (job->type != GAMNUM_F64 || job->count != 1) {
        return "the operands must be single matrices of doubles";
    }
    if (job->op->id == GN_OP_DESIGN_CROSSPROD && job->m > 0 &&
        gn_present(job->operand[GN_DESIGN_V]) != gn_present(job->operand[GN_DESIGN_XTV])) {
        return "v and xtv must be given together";
    }
    return NULL;
}

#define DESIGN_OP(ID, op_name, ...)                                                                \
    const gn_op gn_op_##op_name = {                                                                \
        .id = GN_OP_##ID,                                                                          \
        .name = #op_name,                                                                          \
        .axis = GN_BY_ROWS,                                                                        \
        .gate = GN_GATE_FLOPS,                                                                     \
        .flops = design_flops,                                                                     \
        .defect = design_defect,                                                                   \
        .operand = {[GN_DESIGN_X] = {"x", GN_M, GN_N, GN_IN, NULL}, __VA_ARGS__}}

#define WEIGHTS [GN_DESIGN_W] = {"w", GN_M, GN_ONE, GN_IN | GN_OPTIONAL, NULL}
#define GRAM                                                                                       \
    [GN_DESIGN_GRAM] = {"xtwx", GN_N, GN_N, GN_OUT | GN_OPTIONAL | GN_TRIANGLE | GN_WHOLE, NULL}
#define PIRLS_INPUTS                                                                               \
    WEIGHTS, [GN_DESIGN_B] = {"beta", GN_N, GN_ONE, GN_IN | GN_OPTIONAL | GN_WHOLE, NULL},         \
             [GN_DESIGN_Y] = {"y", GN_M, GN_ONE, GN_IN, NULL},                                     \
             [GN_DESIGN_OFFSET] = {"offset", GN_M, GN_ONE, GN_IN | GN_OPTIONAL, NULL}

DESIGN_OP(DESIGN_MULTIPLY,
          design_multiply, [GN_DESIGN_B] = {"b", GN_N, GN_K, GN_IN | GN_WHOLE, NULL},
          [GN_DESIGN_RESULT] = {"result", GN_M, GN_K, GN_OUT, NULL});
DESIGN_OP(DESIGN_CROSSPROD, design_crossprod, WEIGHTS,
          GRAM, [GN_DESIGN_V] = {"v", GN_M, GN_K, GN_IN | GN_OPTIONAL, NULL},
          [GN_DESIGN_XTV] = {"xtv", GN_N, GN_K, GN_OUT | GN_OPTIONAL | GN_WHOLE, NULL});
DESIGN_OP(DESIGN_VARIANCES,
          design_variances, [GN_DESIGN_B] = {"v", GN_N, GN_N, GN_IN | GN_TRIANGLE | GN_WHOLE, NULL},
          [GN_DESIGN_RESULT] = {"result", GN_M, GN_ONE, GN_OUT, NULL});
DESIGN_OP(PIRLS_PASS, pirls_pass, PIRLS_INPUTS,
          GRAM, [GN_DESIGN_RESULT] = {"eta", GN_M, GN_ONE, GN_OUT | GN_OPTIONAL, NULL},
          [GN_DESIGN_XTV] = {"score", GN_N, GN_ONE, GN_OUT | GN_OPTIONAL | GN_WHOLE, NULL},
          [GN_DESIGN_SUMS] = {"sums", GN_ONE, GN_K, GN_OUT | GN_WHOLE, NULL});
DESIGN_OP(PIRLS_QR, pirls_qr,
          PIRLS_INPUTS, [GN_DESIGN_ROOT] = {"r", GN_N, GN_N, GN_OUT | GN_WHOLE, NULL});

/* A typical fit takes seven rounds. A search takes twelve, with ten inverses in each. */
static double many_flops(const gn_job *job) {
    double n = (double)job->n;
    double pass = (double)job->m * (n * n + 4 * n + FORMULA_FLOPS);
    return (double)job->count * (job->op->id == GN_OP_REML_MANY ? 12 * (pass + 10 * n * n * n)
                                                                : 7 * (pass + n * n * n / 2));
}

#define OWN_OR_SHARED(ROLE, name, rows, cols, flags)                                               \
    [GN_MANY_##ROLE] = {name, rows, cols, GN_IN | GN_OPTIONAL | (flags), NULL},                    \
    [GN_MANY_SHARED_##ROLE] = {name, rows, cols, GN_IN | GN_OPTIONAL | GN_WHOLE | (flags), NULL}

const gn_op gn_op_pirls_many = {
    .id = GN_OP_PIRLS_MANY,
    .name = "pirls_many",
    .gate = GN_GATE_FLOPS,
    .flops = many_flops,
    .operand = {[GN_MANY_X] = {"x", GN_M, GN_N, GN_IN | GN_WHOLE, NULL},
                [GN_MANY_Y] = {"y", GN_M, GN_ONE, GN_IN, NULL},
                OWN_OR_SHARED(W, "weights", GN_M, GN_ONE, 0),
                OWN_OR_SHARED(OFFSET, "offset", GN_M, GN_ONE, 0),
                OWN_OR_SHARED(PENALTY, "penalty", GN_N, GN_N, GN_TRIANGLE),
                [GN_MANY_THETA] = {"theta", GN_ONE, GN_ONE, GN_IN | GN_OPTIONAL, NULL},
                [GN_MANY_BETA] = {"beta", GN_N, GN_ONE, GN_OUT, NULL},
                [GN_MANY_SE] = {"se", GN_N, GN_ONE, GN_OUT, NULL},
                [GN_MANY_REPORT] = {"report", GN_ONE, GN_K, GN_OUT, NULL}}};

const gn_op gn_op_reml_many = {
    .id = GN_OP_REML_MANY,
    .name = "reml_many",
    .gate = GN_GATE_FLOPS,
    .flops = many_flops,
    .operand = {[GN_MANY_X] = {"x", GN_M, GN_N, GN_IN | GN_WHOLE, NULL},
                [GN_MANY_Y] = {"y", GN_M, GN_ONE, GN_IN, NULL},
                OWN_OR_SHARED(W, "weights", GN_M, GN_ONE, 0),
                OWN_OR_SHARED(OFFSET, "offset", GN_M, GN_ONE, 0),
                [GN_MANY_NUMBERS] = {"numbers", GN_ANY, GN_ONE, GN_IN | GN_WHOLE, NULL},
                [GN_MANY_COEFFICIENTS] = {"coefficients", GN_ANY, GN_ANY, GN_OUT, NULL},
                [GN_MANY_PARAMETERS] = {"parameters", GN_ANY, GN_ONE, GN_OUT | GN_OPTIONAL, NULL},
                [GN_MANY_COVARIANCE] = {"covariance", GN_ANY, GN_ANY, GN_OUT | GN_OPTIONAL, NULL},
                [GN_MANY_INFORMATION] = {"information", GN_ANY, GN_ANY, GN_OUT | GN_OPTIONAL, NULL},
                [GN_MANY_REPORT] = {"report", GN_ONE, GN_K, GN_OUT, NULL}}};
