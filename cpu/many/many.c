/* Many responses on one design: each thread takes whole fits, along the rounds of fast_fit.h. */
#include "base/elements.h"
#include "base/family/fast_fit.h"
#include "cpu/backend.h"
#include "cpu/design/row_block.h"
#include "cpu/items.h"

#include <string.h>

/* The Cholesky kernels turn to LAPACK above this order. */
enum { LARGEST_OWN_ORDER = 256 };

typedef struct one_fit {
    const gn_job *job;
    const gn_many_model *model;
    int64_t item, p, height;
    gamnum_view y, prior_weight, offset;
    gn_fast_fit state;
    double sums[GN_SUM_COUNT];
    gn_block_rows rows;
    double *x, *scratch;
    double *penalty, *hessian, *inverse; /* p x p; the lower triangles count */
    double *beta, *trial, *step, *gradient, *scale;
} one_fit;

/* Places the arrays in `memory`, which may be NULL. Returns as gn_carve does. */
static int64_t lay_out(one_fit *fit, const gn_job *job, void *memory) {
    int64_t p = job->n;
    *fit =
        (one_fit){.job = job, .model = job->parameters, .p = p, .height = gn_block_height(job->m)};
    return GN_CARVE(memory, GN_ARRAY_2D(fit->x, fit->height, p),
                    GN_ARRAY(fit->scratch, gn_block_scratch_length(fit->height, p)),
                    GN_BLOCK_ROWS_ARRAYS(fit->rows, fit->height), GN_ARRAY_2D(fit->penalty, p, p),
                    GN_ARRAY_2D(fit->hessian, p, p), GN_ARRAY_2D(fit->inverse, p, p),
                    GN_ARRAY(fit->beta, p), GN_ARRAY(fit->trial, p), GN_ARRAY(fit->step, p),
                    GN_ARRAY(fit->gradient, p), GN_ARRAY(fit->scale, p));
}

static gamnum_view own_or_shared(const one_fit *fit, int own, int shared) {
    const gamnum_view *operand = fit->job->operand;
    return gn_present(operand[own]) ? gn_items(operand[own], fit->item, 1) : operand[shared];
}

static bool begin(one_fit *fit) {
    const gn_job *job = fit->job;
    const gn_many_model *model = fit->model;
    fit->y = gn_items(job->operand[GN_MANY_Y], fit->item, 1);
    fit->prior_weight = own_or_shared(fit, GN_MANY_W, GN_MANY_SHARED_W);
    fit->offset = own_or_shared(fit, GN_MANY_OFFSET, GN_MANY_SHARED_OFFSET);
    gamnum_view penalty = own_or_shared(fit, GN_MANY_PENALTY, GN_MANY_SHARED_PENALTY);
    gamnum_view theta = gn_items(job->operand[GN_MANY_THETA], fit->item, 1);
    gn_copy(penalty, gamnum_matrix(fit->penalty, fit->p, fit->p), GN_LOWER);
    memset(fit->beta, 0, (size_t)fit->p * sizeof(double));
    memset(fit->step, 0, (size_t)fit->p * sizeof(double));

    const gn_block_rows *rows = &fit->rows;
    double tally[GN_TALLY_COUNT] = {0};
    bool usable = true;
    for (int64_t first = 0; first < job->m; first += fit->height) {
        gn_load_rows(&fit->rows, fit->y, fit->prior_weight, fit->offset, first,
                     gn_min(fit->height, job->m - first));
        for (int64_t i = 0; i < rows->count; i++) {
            usable &=
                gn_row_is_usable(model->family, rows->y[i], rows->prior_weight[i], rows->offset[i]);
            gn_tally_row(model->family, rows->y[i], rows->prior_weight[i], tally);
        }
    }
    return usable &&
           gn_fast_fit_begin(&fit->state, model,
                             gn_present(theta) ? gn_element(theta, 0, 0) : model->theta[0], tally);
}

/* Leaves H and the penalized gradient at the trial point. */
static gn_verdict try_step(one_fit *fit) {
    int64_t p = fit->p;
    for (int64_t j = 0; j < p; j++) {
        fit->trial[j] = fit->beta[j] + fit->state.length * fit->step[j];
        fit->gradient[j] = 0;
    }
    double penalty = 0;
    double penalty_size = 0;
    for (int64_t j = 0; j < p; j++) {
        const double *column = fit->penalty + j * p;
        double own = column[j] * fit->trial[j];
        penalty_size += own * fit->trial[j];
        for (int64_t i = j + 1; i < p; i++) {
            own += column[i] * fit->trial[i];
            fit->gradient[i] -= column[i] * fit->trial[j];
        }
        fit->gradient[j] -= own;
        penalty -= fit->gradient[j] * fit->trial[j];
    }
    memcpy(fit->hessian, fit->penalty, (size_t)(p * p) * sizeof(double));
    memset(fit->sums, 0, sizeof fit->sums);
    for (int64_t first = 0; first < fit->job->m; first += fit->height) {
        int64_t count = gn_min(fit->height, fit->job->m - first);
        gamnum_view x = gn_design_block(fit->job, first, count, fit->x);
        if (!gn_present(x)) {
            return GN_GIVE_UP;
        }
        gn_load_rows(&fit->rows, fit->y, fit->prior_weight, fit->offset, first, count);
        gn_evaluate_rows(&fit->state.rows, x, fit->trial, &fit->rows, fit->sums);
        gn_add_score(x, fit->rows.score, fit->gradient);
        gn_add_gram(x, fit->rows.weight, fit->scratch, fit->hessian);
    }
    return gn_judge_trial(&fit->state, fit->sums, penalty, penalty_size);
}

static bool accept_trial(one_fit *fit) {
    int64_t p = fit->p;
    bool in_range = true;
    for (int64_t j = 0; j < p; j++) {
        fit->beta[j] = fit->trial[j];
        fit->scale[j] = gn_hessian_scale(fit->hessian[j + j * p]);
        in_range &= fit->scale[j] < GN_LARGEST_SCALE;
    }
    for (int64_t j = 0; j < p; j++) {
        for (int64_t i = j; i < p; i++) {
            fit->hessian[i + j * p] *= fit->scale[i] * fit->scale[j];
        }
    }
    return in_range;
}

/* Runs a Cholesky op, whose other operands are set, on the scaled Hessian. */
static bool factor(const one_fit *fit, gn_job *job) {
    job->operand[GN_CHOL_A] = gamnum_matrix(fit->hessian, fit->p, fit->p);
    job->type = GAMNUM_F64;
    job->m = job->n = fit->p;
    job->count = job->settings.threads = 1;
    gn_result result = {0};
    return gn_cpu_run(job, &result) == GAMNUM_OK && result.failure.status == GAMNUM_OK;
}

static gn_verdict solve(one_fit *fit) {
    int64_t p = fit->p;
    for (int64_t j = 0; j < p; j++) {
        fit->gradient[j] *= fit->scale[j];
    }
    gn_job job = {.op = fit->model->solve,
                  .k = 1,
                  .operand = {[GN_CHOL_B] = gamnum_vector(fit->gradient, p),
                              [GN_CHOL_X] = gamnum_vector(fit->step, p)}};
    if (!factor(fit, &job)) {
        return GN_GIVE_UP;
    }
    double gain = 0;
    double beta_size = 0;
    for (int64_t j = 0; j < p; j++) {
        double size = fit->beta[j] / fit->scale[j];
        beta_size += size * size;
        gain += fit->step[j] * fit->gradient[j];
        fit->step[j] *= fit->scale[j];
    }
    return gn_judge_step(&fit->state, fit->model, fit->sums, gain, beta_size);
}

/* The standard errors take the step's place. */
static void conclude(one_fit *fit, double *report) {
    int64_t p = fit->p;
    double logdet = 0;
    gn_job job = {.op = fit->model->inverse,
                  .operand = {[GN_CHOL_INVERSE] = gamnum_matrix(fit->inverse, p, p),
                              [GN_CHOL_LOGDET] = gamnum_vector(&logdet, 1)}};
    if (!factor(fit, &job)) {
        return;
    }
    double inflation = 0;
    double edf = (double)p;
    for (int64_t j = 0; j < p; j++) {
        inflation += fit->inverse[j + j * p];
        logdet -= 2 * log(fit->scale[j]);
        for (int64_t i = j; i < p; i++) {
            double scaled_penalty = fit->penalty[i + j * p] * fit->scale[i] * fit->scale[j];
            edf -= (i > j ? 2 : 1) * fit->inverse[i + j * p] * scaled_penalty;
        }
    }
    gn_fast_fit_report(&fit->state, fit->sums, inflation, edf, logdet, report);
    for (int64_t j = 0; j < p; j++) {
        fit->step[j] = fit->scale[j] * sqrt(report[GN_REPORT_SCALE] * fit->inverse[j + j * p]);
    }
}

static void deliver(const one_fit *fit, int role, gamnum_view values) {
    gn_copy(values, gn_items(fit->job->operand[role], fit->item, 1), GN_ALL);
}

static gamnum_status run_range(const gn_job *job, const void *unused, void *scratch,
                               gn_result *result) {
    (void)unused;
    (void)result;
    one_fit fit;
    lay_out(&fit, job, scratch);
    for (fit.item = 0; fit.item < job->count; fit.item++) {
        gn_verdict verdict = begin(&fit) ? GN_RETRY : GN_GIVE_UP;
        while (verdict == GN_RETRY) {
            verdict = try_step(&fit);
            if (verdict == GN_SOLVE || verdict == GN_CONCLUDE) {
                verdict = accept_trial(&fit) ? verdict : GN_GIVE_UP;
            }
            verdict = verdict == GN_SOLVE ? solve(&fit) : verdict;
        }
        double report[GN_REPORT_COUNT] = {0};
        if (verdict == GN_CONCLUDE) {
            conclude(&fit, report);
        }
        deliver(&fit, GN_MANY_BETA, gamnum_vector(fit.beta, fit.p));
        deliver(&fit, GN_MANY_SE, gamnum_vector(fit.step, fit.p));
        deliver(&fit, GN_MANY_REPORT, gamnum_matrix(report, 1, GN_REPORT_COUNT));
    }
    return GAMNUM_OK;
}

static gamnum_status run_many(const gn_job *job, gn_result *result) {
    one_fit sizing;
    gn_range_method method = {.run = run_range,
                              .scratch_bytes = lay_out(&sizing, job, NULL),
                              .calls_blas =
                                  job->n > LARGEST_OWN_ORDER || gn_gram_calls_blas(job->n)};
    return gn_cpu_run_slices(job, &method, result);
}

const gn_cpu_kernel gn_cpu_many_fits = {
    .name = "many_fits", .ops = GN_OP_BIT(PIRLS_MANY), .run = run_many};
