#include "src/fit/smoothing/laplace.h"

#include "base/elements.h"
#include "base/parallel.h"
#include "cpu/blas/lapack.h"
#include "src/fit/smoothing/likelihood.h"
#include "src/route/router.h"

#include <stdlib.h>
#include <string.h>

enum { PRODUCT_DOUBLES = 1 << 22, ROWS_A_TASK = 1 << 13 };

/* What the leader finds as it inverts H. */
enum { FOUND_LOGDET, FOUND_INFLATION, FOUND_DATA_INFLATION, FOUND_COUNT };

gamnum_status gn_laplace_open(gn_laplace *laplace, gn_fitter *fitter, const double *data) {
    gamnum_design *design = fitter->design;
    const gn_penalties *penalties = fitter->penalties;
    int64_t p = fitter->p;
    int64_t rows = penalties->rows;
    int64_t length = p * (2 * p + rows + 2) + rows * (rows + 2) + design->x.rows;
    *laplace = (gn_laplace){.fitter = fitter,
                            .owners = calloc((size_t)rows + 1, sizeof *laplace->owners),
                            .memory = gn_zeros(length)};
    if (!laplace->owners || !laplace->memory) {
        return gn_no_memory(design->context);
    }
    laplace->inverse = gamnum_matrix(laplace->memory, p, p);
    laplace->root = gamnum_matrix(laplace->memory + p * p, p, p);
    laplace->half = gamnum_matrix(laplace->memory + 2 * p * p, p, rows);
    laplace->influence = gamnum_matrix(laplace->memory + p * (2 * p + rows), rows, rows);
    laplace->pull = laplace->memory + p * (2 * p + rows) + rows * rows;
    laplace->spare = laplace->pull + p;
    laplace->e_beta = laplace->spare + p;
    laplace->e_pull = laplace->e_beta + rows;
    laplace->leverages = laplace->e_pull + rows;
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        for (int64_t k = 0; k < block->root.cols; k++) {
            laplace->owners[block->first_row + k] = block->penalty;
        }
    }

    double totals[] = {gn_total_saturated(fitter->model), 0};
    if (gn_leads(design)) {
        GN_CHECK(gn_prior_open(&laplace->prior, design->context, penalties, data));
        totals[1] = (double)(p - laplace->prior.rank);
    }
    GN_CHECK(gn_shards_sum(design, totals, 2));
    laplace->constant = totals[0];
    laplace->unpenalized = totals[1];
    if (gn_family_of(fitter->model->family).has_scale &&
        fitter->response.rows <= laplace->unpenalized) {
        return gn_fail(design->context, GAMNUM_INVALID_ARGUMENT,
                       "reml: %.0f rows cannot estimate the scale beside %.0f unpenalized "
                       "coefficients",
                       fitter->response.rows, laplace->unpenalized);
    }
    return GAMNUM_OK;
}

void gn_laplace_close(gn_laplace *laplace) {
    gn_prior_close(&laplace->prior);
    free(laplace->owners);
    free(laplace->memory);
}

/* ---- H^-1, and what it makes of the penalties ---- */

/* product = op(matrix) E' */
static void times_roots(const gn_penalties *penalties, gamnum_view matrix, gn_transpose op,
                        gamnum_view product) {
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        int64_t size = block->root.rows;
        gamnum_view part = op == GN_AS_IS ? gn_block(matrix, 0, block->first, matrix.rows, size)
                                          : gn_block(matrix, block->first, 0, size, matrix.cols);
        gn_gemm(sqrt(penalties->sp[block->penalty]), part, op, block->root, GN_AS_IS, 0,
                gn_block(product, 0, block->first_row, product.rows, block->root.cols));
    }
}

static gamnum_status invert_normal_equations(gn_laplace *laplace, double *found) {
    gn_fitter *fitter = laplace->fitter;
    GN_CHECK(gn_normal_invert(&fitter->normal, laplace->inverse.data, &found[FOUND_LOGDET],
                              &found[FOUND_INFLATION]));
    times_roots(fitter->penalties, laplace->inverse, GN_AS_IS, laplace->half);
    times_roots(fitter->penalties, laplace->half, GN_TRANSPOSE, laplace->influence);
    return GAMNUM_OK;
}

/* Through a root of the inverse, rounding is inflated by only the root of the inflation. */
static gamnum_status invert_stack(gn_laplace *laplace, double *found) {
    gn_stack *stack = &laplace->fitter->stack;
    gn_stack_inverse_root(stack, laplace->root);
    times_roots(stack->penalties, laplace->root, GN_TRANSPOSE, laplace->half);
    gn_syrk(1, laplace->half, GN_TRANSPOSE, 0, laplace->influence);
    found[FOUND_LOGDET] = gn_stack_logdet(stack);
    found[FOUND_INFLATION] = sqrt(stack->inflation);
    if (gn_has_constant_weights(laplace->fitter)) {
        return GAMNUM_OK; /* the rest is for the leverages */
    }
    gn_syrk(1, laplace->root, GN_AS_IS, 0, laplace->inverse);
    for (int64_t j = 0; j < stack->p; j++) {
        found[FOUND_DATA_INFLATION] +=
            stack->data_norms[j] * gn_element(laplace->inverse, j, j) * stack->data_norms[j];
    }
    return GAMNUM_OK;
}

/* ---- The weights' dependence on beta ---- */

static gamnum_status route_rows(gn_laplace *laplace, const gn_op *op, gamnum_view b,
                                gamnum_view result) {
    gamnum_design *design = laplace->fitter->design;
    gn_job job = gn_by_row_job(design, op, b, result);
    return gn_route(design->context, &job);
}

/* The row sums of (X K)^2, for where x' H^-1 x would cancel. */
static gamnum_status leverages_from_root(gn_laplace *laplace) {
    gamnum_design *design = laplace->fitter->design;
    int64_t n = design->x.rows;
    int64_t p = design->x.cols;
    int64_t width = gn_min(gn_max(PRODUCT_DOUBLES / gn_max(n, 1), 4), p);
    double *product = gn_zeros(n * width);
    gamnum_status status = product ? GAMNUM_OK : gn_no_memory(design->context);
    memset(laplace->leverages, 0, (size_t)n * sizeof(double));
    for (int64_t first = 0; first < p && status == GAMNUM_OK; first += width) {
        int64_t cols = gn_min(width, p - first);
        status =
            route_rows(laplace, &gn_op_design_multiply, gn_block(laplace->root, 0, first, p, cols),
                       gamnum_matrix(product, n, cols));
        for (int64_t j = 0; j < cols; j++) {
            for (int64_t i = 0; i < n; i++) {
                laplace->leverages[i] += product[i + j * n] * product[i + j * n];
            }
        }
    }
    free(product);
    return status;
}

static gamnum_status find_leverages(gn_laplace *laplace, bool from_root) {
    gamnum_design *design = laplace->fitter->design;
    gamnum_view matrix = from_root ? laplace->root : laplace->inverse;
    GN_CHECK(gn_shards_take_from(design, 0, matrix.data, gn_elements(matrix)));
    return from_root ? leverages_from_root(laplace)
                     : route_rows(laplace, &gn_op_design_variances, matrix,
                                  gamnum_vector(laplace->leverages, design->x.rows));
}

typedef struct row_sweep {
    const gn_fitter *fitter;
    double *leverages;
    bool separated[GN_MAX_THREADS];
} row_sweep;

/* Saturated rows have left the model. Where they alone hold a coefficient, their part of log |H|
 * says only how far the fit chased it. */
static void slope_rows(void *shared, int64_t task, int worker) {
    row_sweep *sweep = shared;
    const gamnum_model *model = sweep->fitter->model;
    const gn_row_model *rows = &sweep->fitter->here->rows;
    double held = 0;
    for (int64_t i = task * ROWS_A_TASK; i < gn_min((task + 1) * ROWS_A_TASK, model->y.rows); i++) {
        double prior = gn_prior_weight(model, i);
        double y = gn_element(model->y, i, 0);
        double eta = sweep->fitter->fit->eta[i];
        double leverage = prior * sweep->leverages[i];
        sweep->leverages[i] = 0;
        if (prior > 0) {
            gn_unit unit = gn_unit_at(rows, y, eta);
            held += unit.saturated ? leverage * fabs(unit.newton) : 0;
            sweep->leverages[i] =
                unit.saturated ? 0 : leverage * gn_weight_derivatives_at(rows, y, eta, unit).first;
        }
    }
    sweep->separated[worker] |= held > 1e-4;
}

/* Sets e_pull. The derivative of log |H| through the weights is pull' d beta. */
static gamnum_status find_pull(gn_laplace *laplace, bool from_root, double *separated) {
    gn_fitter *fitter = laplace->fitter;
    gamnum_design *design = fitter->design;
    int64_t n = design->x.rows;
    GN_CHECK(fitter->has_eta ? GAMNUM_OK : gn_evaluate(fitter, fitter->here, GN_WITH_ETA));
    fitter->has_eta = true;
    GN_CHECK(find_leverages(laplace, from_root));
    row_sweep sweep = {.fitter = fitter, .leverages = laplace->leverages};
    gn_parallel_for(design->context->settings.threads, gn_ceil_div(n, ROWS_A_TASK), slope_rows,
                    &sweep);
    for (int worker = 0; worker < GN_MAX_THREADS; worker++) {
        *separated += sweep.separated[worker];
    }
    GN_CHECK(gn_shards_sum(design, separated, 1));

    gamnum_view pull = gamnum_vector(laplace->pull, fitter->p);
    gn_job job = gn_design_job(design, &gn_op_design_crossprod);
    job.operand[GN_DESIGN_V] = gamnum_vector(laplace->leverages, n);
    job.operand[GN_DESIGN_XTV] = pull;
    GN_CHECK(gn_route(design->context, &job));
    GN_CHECK(gn_shards_sum(design, laplace->pull, fitter->p));
    if (fitter->has_stack) {
        gamnum_view rooted = gamnum_vector(laplace->spare, fitter->p);
        gn_gemv(1, laplace->root, GN_TRANSPOSE, pull, 0, rooted);
        pull = rooted;
    }
    gn_gemv(1, laplace->half, GN_TRANSPOSE, pull, 0,
            gamnum_vector(laplace->e_pull, laplace->half.cols));
    return GAMNUM_OK;
}

/* ---- The score ---- */

/* The slope is concave in the precision and starts at or below zero, so Newton's steps rise to its
 * root. A gaussian fit starts there. */
static gamnum_status profile_scale(gn_laplace *laplace, double deviance) {
    gn_scale_profile *profile = &laplace->profile;
    const gn_fitter *fitter = laplace->fitter;
    double half_rank = laplace->unpenalized / 2;
    double terms[GN_SCALE_TERMS] = {0};
    *profile = (gn_scale_profile){1, 0, INFINITY};
    double next = (fitter->response.rows - laplace->unpenalized) / deviance;
    for (int round = 0; gn_family_of(fitter->model->family).has_scale && round < 50; round++) {
        profile->precision = next;
        gn_total_saturated_by_scale(fitter->model, next, terms);
        GN_CHECK(gn_shards_sum(fitter->design, terms, GN_SCALE_TERMS));
        profile->curvature = deviance * next / 2 - terms[GN_SCALE_CURVATURE];
        double slope = deviance * next / 2 - terms[GN_SCALE_SLOPE] + half_rank;
        next *= 1 - slope / profile->curvature;
        GN_CHECK(gn_shards_take_from(fitter->design, 0, &next, 1));
        if (next <= profile->precision * (1 + 1e-10)) {
            break;
        }
    }
    profile->value = deviance * profile->precision / 2 - laplace->constant - terms[GN_SCALE_VALUE] +
                     half_rank * log(profile->precision / (2 * GN_PI));
    return GAMNUM_OK;
}

/* The terms that come from beta's moving with sp, as d beta / d log sp(j) = -H^-1 S(j) beta. */
static void add_beta_slopes(const gn_laplace *laplace, gn_score *score) {
    const gn_scale_profile *profile = &laplace->profile;
    int64_t count = laplace->fitter->penalties->count;
    const int64_t *owners = laplace->owners;
    const double *e = laplace->e_beta;
    const double *pull = laplace->e_pull;
    double *push = score->push;
    memset(push, 0, (size_t)count * sizeof *push);
    for (int64_t b = 0; b < laplace->influence.cols; b++) {
        int64_t k = owners[b];
        const double *column = gn_at(laplace->influence, 0, b, 0);
        double scaled = profile->precision * e[b];
        push[k] += scaled * e[b] / 2;
        double slope = (scaled - pull[b]) * e[b] / 2;
        score->gradient[k] += slope;
        score->hessian[k + k * count] += slope;
        for (int64_t a = b; a < laplace->influence.rows; a++) {
            double term = column[a] * (e[a] * (pull[b] / 2 - scaled) + pull[a] * e[b] / 2);
            score->hessian[owners[a] + k * count] += term;
            score->hessian[k + owners[a] * count] += a > b ? term : 0;
        }
    }
    for (int64_t i = 0; i < count * count; i++) {
        score->hessian[i] -= push[i % count] * push[i / count] / profile->curvature;
    }
}

gamnum_status gn_laplace_score(gn_laplace *laplace, gn_score *score) {
    gn_fitter *fitter = laplace->fitter;
    gamnum_design *design = fitter->design;
    int64_t count = fitter->penalties->count;
    double found[FOUND_COUNT] = {0};
    GN_CHECK(gn_find_step(fitter));
    if (gn_leads(design)) {
        GN_CHECK((fitter->has_stack ? invert_stack : invert_normal_equations)(laplace, found));
    }
    GN_CHECK(gn_shards_take_from(design, 0, found, FOUND_COUNT));
    double separated = fitter->news[GN_NEWS_LOST];
    if (!gn_has_constant_weights(fitter)) {
        GN_CHECK(find_pull(laplace, found[FOUND_DATA_INFLATION] > GN_STEP_INFLATION, &separated));
    }

    /* The floor keeps the score of a perfect fit finite and smooth. It must not change with sp,
     * since the gradient knows nothing of it. */
    gn_convergence convergence = gn_convergence_here(fitter, INFINITY);
    if (gn_family_of(fitter->model->family).has_scale && laplace->floor == 0) {
        double rounding = fmin(fitter->here->totals[GN_SUM_ROUNDING], DBL_MAX);
        laplace->floor = fmax(1e6 * DBL_EPSILON * DBL_EPSILON * rounding,
                              convergence.objective > 0 ? DBL_TRUE_MIN : 1e-280);
    }
    GN_CHECK(profile_scale(laplace, convergence.objective + laplace->floor));
    if (!gn_leads(design)) {
        return GAMNUM_OK;
    }
    score->value = laplace->profile.value + found[FOUND_LOGDET] / 2;
    score->gradient_noise = 1e-10 + DBL_EPSILON * found[FOUND_INFLATION];
    score->noise =
        separated > 0 ? INFINITY
                      : laplace->profile.precision * convergence.noise + 10 * score->gradient_noise;
    memset(score->gradient, 0, (size_t)count * sizeof(double));
    memset(score->hessian, 0, (size_t)(count * count) * sizeof(double));
    gn_penalties_apply(fitter->penalties, fitter->here->beta, laplace->e_beta, NULL);
    gn_add_logdet_slopes(laplace->influence, laplace->owners, 0.5, count, score);
    add_beta_slopes(laplace, score);
    return gn_prior_subtract(&laplace->prior, score);
}
