#include "src/fit/laplace/exact_hessian.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/family/rows.h"
#include "src/route/router.h"

#include <stdlib.h>

/* Of X K, where that is formed. */
enum { BLOCK_DOUBLES = 1 << 22 };

typedef struct hessian_work {
    const gn_laplace *laplace;
    gn_fitter *fitter;
    bool arrow;
    int64_t n, p, count;               /* count: of the parameters that are not fixed */
    int64_t *parameter;                /* each of those */
    gamnum_view root;                  /* K */
    gamnum_view beta_moves, eta_moves; /* a column for each parameter, and last one for H^-1 g */
    gamnum_view weight_moves;          /* w' eta(j) + w(j), which takes the place of eta(j) */
    gamnum_view square, product, penalty_roots, rows; /* scratch */
    gamnum_view triangles;                            /* a column for each A(j) */
    double *forms, *traces; /* n, and for each penalty: the arrow solver's scratch */
    gamnum_view terms;      /* count x count */
} hessian_work;

static double *at(gamnum_view view, int64_t row, int64_t col) { return gn_at(view, row, col, 0); }

static int64_t count_free(const gn_fitter *fitter) {
    return gn_count_free(fitter, 0, gn_parameter_count(fitter));
}

double gn_exact_hessian_flops(const gn_fitter *fitter) {
    double p = (double)fitter->p;
    double count = gn_has_constant_weights(&fitter->data) ? 0 : (double)count_free(fitter);
    gn_arrow_facts arrow;
    if (gn_solver_is_arrow(fitter->solver, &arrow)) {
        return count * (arrow.trial_flops + 2 * fitter->response.rows * count);
    }
    return count *
           (p * p * (fitter->response.rows + 4 * p + count) + 2 * fitter->response.rows * count);
}

static gamnum_status find_eta_moves(hessian_work *work) {
    const gn_fitter *fitter = work->fitter;
    int64_t p = work->p;
    for (int64_t j = 0; j <= work->count; j++) {
        int64_t source = j < work->count ? work->parameter[j] : gn_parameter_count(fitter);
        gn_copy(gn_block(work->laplace->moves, 0, source, p, 1),
                gn_block(work->beta_moves, 0, j, p, 1), GN_ALL);
    }
    gn_job job =
        gn_by_row_job(fitter->design, &gn_op_design_multiply, work->beta_moves, work->eta_moves);
    return gn_route(fitter->design->context, &job);
}

/* The index among the thetas of a free parameter; negative for a penalty. */
static int64_t theta_of(const hessian_work *work, int64_t j) {
    return work->parameter[j] - work->fitter->penalties->count;
}

/* Adds a row's terms to (j, k) or to (k, j), and replaces its eta moves by its weight's. */
static void add_row(const hessian_work *work, const gn_family_block *block, int64_t i,
                    double *terms) {
    const gamnum_family_rows *rows = &block->rows;
    int64_t thetas = work->fitter->model->theta_count;
    int64_t count = work->count;
    int64_t n = work->n;
    double *moves = at(work->eta_moves, rows->first + i, 0);
    double size = block->eta_unit[i];
    double h = work->laplace->row_variances[rows->first + i];
    double z = moves[count * n];
    double curvature = h * rows->newton_eta_eta[i] - z * size * rows->newton_eta[i];
    for (int64_t j = 0; j < count; j++) {
        moves[j * n] /= size;
    }
    for (int64_t j = 0; j < count; j++) {
        int64_t theta = theta_of(work, j);
        int64_t own = i + theta * rows->count;
        double factor = curvature * moves[j * n];
        if (theta >= 0) {
            factor += 2 * size * (h * rows->newton_eta_theta[own] - z * rows->newton_theta[own]);
        }
        for (int64_t k = 0; k < count; k++) {
            terms[k + j * count] += factor * moves[k * n];
        }
        for (int64_t k = count - 1; theta >= 0 && k >= 0 && theta_of(work, k) >= 0; k--) {
            int64_t pair = gn_pair_column(theta, theta_of(work, k), thetas);
            terms[k + j * count] += z * rows->score_theta_theta[i + pair * rows->count];
        }
    }
    for (int64_t j = 0; j < count; j++) {
        int64_t theta = theta_of(work, j);
        moves[j * n] *= rows->newton_eta[i];
        moves[j * n] += theta >= 0 ? rows->newton_theta[i + theta * rows->count] : 0;
    }
}

/* Saturated rows are left out, as they are in the gradient. */
static void add_block(const gn_family_block *block, void *shared, double *terms) {
    const hessian_work *work = shared;
    for (int64_t i = 0; i < block->rows.count; i++) {
        if (block->saturated[i]) {
            gn_fill(gn_block(work->weight_moves, block->rows.first + i, 0, 1, work->count), 0);
        } else {
            add_row(work, block, i, terms);
        }
    }
}

static gamnum_status sum_over_rows(hessian_work *work) {
    const gn_fitter *fitter = work->fitter;
    work->weight_moves = gn_block(work->eta_moves, 0, 0, work->n, work->count);
    gn_row_sweep sweep = {.detail = GN_ROW_HESSIAN,
                          .with_thetas = gn_has_free_thetas(fitter),
                          .visit = add_block,
                          .shared = work,
                          .sums = work->terms.data,
                          .sum_count = gn_elements(work->terms)};
    return gn_sweep_rows(&fitter->data, &fitter->here->rows, fitter->fit->eta, &sweep);
}

/* Adds a symmetric matrix to a packed triangle. Entries off the diagonal count twice, so that the
 * trace of a product is the inner product of two triangles. */
static void add_triangle(gamnum_view symmetric, double *triangle) {
    for (int64_t j = 0; j < symmetric.cols; j++) {
        for (int64_t i = j; i < symmetric.rows; i++) {
            *triangle++ += (i > j ? sqrt(2.0) : 1) * *at(symmetric, i, j);
        }
    }
}

/* square = lower(Z' diag(w' eta(j) + w(j)) Z), where the job's X holds the rows of Z from `first`
 * on. */
static gamnum_status weighted_gram(hessian_work *work, gn_job job, int64_t j, int64_t first) {
    job.operand[GN_DESIGN_W] =
        gn_block(work->weight_moves, first, j, job.operand[GN_DESIGN_X].rows, 1);
    job.operand[GN_DESIGN_GRAM] = work->square;
    return gn_route(work->fitter->design->context, &job);
}

static gamnum_status triangles_from_grams(hessian_work *work) {
    for (int64_t j = 0; j < work->count; j++) {
        GN_CHECK(weighted_gram(work, gn_design_job(work->fitter->design, &gn_op_design_crossprod),
                               j, 0));
        gn_symm(1, work->square, work->root, 0, work->product);
        gn_gemm(1, work->root, GN_TRANSPOSE, work->product, GN_AS_IS, 0, work->square);
        add_triangle(work->square, at(work->triangles, 0, j));
    }
    return GAMNUM_OK;
}

/* Where K's entries are huge, they must cancel within each row, before the rows are summed. */
static gamnum_status triangles_from_rows(hessian_work *work) {
    gamnum_design *design = work->fitter->design;
    for (int64_t first = 0; first < work->n; first += work->rows.rows) {
        gamnum_view rows =
            gn_block(work->rows, 0, 0, gn_min(work->rows.rows, work->n - first), work->p);
        gn_job product = {
            .op = &gn_op_design_multiply,
            .terms = design->terms,
            .first_row = first,
            .operand = {[GN_DESIGN_X] = gn_block(design->x, first, 0, rows.rows, work->p),
                        [GN_DESIGN_B] = work->root,
                        [GN_DESIGN_RESULT] = rows}};
        GN_CHECK(gn_route(design->context, &product));
        for (int64_t j = 0; j < work->count; j++) {
            gn_job gram = {.op = &gn_op_design_crossprod, .operand[GN_DESIGN_X] = rows};
            GN_CHECK(weighted_gram(work, gram, j, first));
            add_triangle(work->square, at(work->triangles, 0, j));
        }
    }
    return GAMNUM_OK;
}

/* terms(j, k) -= trace(A(j) (A(k) + 2 B(k))), which the caller makes symmetric. */
static void subtract_traces(hessian_work *work) {
    const gn_penalties *penalties = work->fitter->penalties;
    gamnum_view triangle = gamnum_vector(work->product.data, work->triangles.rows);
    gn_times_penalty_root(penalties, work->root, GN_TRANSPOSE, work->penalty_roots);
    for (int64_t k = 0; k < work->count; k++) {
        gn_copy(gn_block(work->triangles, 0, k, triangle.rows, 1), triangle, GN_ALL);
        gamnum_view own = theta_of(work, k) < 0
                              ? gn_rows_of_penalty(penalties, work->parameter[k],
                                                   gamnum_transposed(work->penalty_roots))
                              : gamnum_none();
        if (own.rows > 0) {
            gn_syrk(2, gamnum_transposed(own), GN_AS_IS, 0, work->square);
            add_triangle(work->square, triangle.data);
        }
        gn_gemv(-1, work->triangles, GN_TRANSPOSE, triangle, 1,
                gn_block(work->terms, 0, k, work->count, 1));
    }
}

static gamnum_status subtract_dense_traces(hessian_work *work) {
    gn_fitter *fitter = work->fitter;
    GN_CHECK(gn_solver_inverse_root(fitter->solver, work->root));
    GN_CHECK(gn_restrict_inverse_root(&work->laplace->unpenalized, work->root));
    GN_CHECK(work->laplace->inverse.would_cancel ? triangles_from_rows(work)
                                                 : triangles_from_grams(work));
    GN_CHECK(gn_shards_sum(fitter->design, work->triangles.data, gn_elements(work->triangles)));
    if (gn_leads(fitter->design)) {
        subtract_traces(work);
    }
    return GAMNUM_OK;
}

/* The same from M = K A(j) K', since trace(A(j) A(k)) sums diag(X M X') times k's weight moves. */
static gamnum_status subtract_arrow_traces(hessian_work *work) {
    for (int64_t j = 0; j < work->count; j++) {
        const double *weights = at(work->weight_moves, 0, j);
        GN_CHECK(gn_solver_sandwich(work->fitter->solver, weights, work->forms, work->traces));
        GN_CHECK(
            gn_restrict_sandwich(&work->laplace->unpenalized, weights, work->forms, work->traces));
        for (int64_t k = 0; k < work->count; k++) {
            double sum = theta_of(work, k) < 0 ? 2 * work->traces[work->parameter[k]] : 0;
            const double *moves = at(work->weight_moves, 0, k);
            for (int64_t i = 0; i < work->n; i++) {
                sum += work->forms[i] * moves[i];
            }
            *at(work->terms, k, j) -= sum;
        }
    }
    return GAMNUM_OK;
}

static gamnum_status add_terms(hessian_work *work, gamnum_view hessian) {
    gn_fitter *fitter = work->fitter;
    for (int64_t j = 0, count = 0; j < gn_parameter_count(fitter); j++) {
        if (gn_is_free(fitter, j)) {
            work->parameter[count++] = j;
        }
    }
    GN_CHECK(find_eta_moves(work));
    GN_CHECK(sum_over_rows(work));
    GN_CHECK(work->arrow ? subtract_arrow_traces(work) : subtract_dense_traces(work));
    GN_CHECK(gn_shards_sum(fitter->design, work->terms.data, gn_elements(work->terms)));
    for (int64_t k = 0; k < work->count; k++) {
        for (int64_t j = 0; j < work->count; j++) {
            *at(hessian, work->parameter[j], work->parameter[k]) +=
                (*at(work->terms, j, k) + *at(work->terms, k, j)) / 4;
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_complete_hessian(const gn_laplace *laplace, gamnum_view hessian) {
    gn_fitter *fitter = laplace->fitter;
    if (gn_exact_hessian_flops(fitter) == 0) {
        return GAMNUM_OK;
    }
    int64_t n = fitter->design->x.rows;
    int64_t p = fitter->p;
    int64_t count = count_free(fitter);
    int64_t block_rows =
        laplace->inverse.would_cancel ? gn_min(n, gn_max(BLOCK_DOUBLES / p, p)) : 0;
    hessian_work work = {.laplace = laplace, .fitter = fitter, .n = n, .p = p, .count = count};
    work.arrow = gn_solver_is_arrow(fitter->solver, &(gn_arrow_facts){0});
    int64_t dense = work.arrow ? 0 : p;
    void *memory = GN_WORKSPACE(
        GN_ARRAY(work.parameter, count), GN_MATRIX(work.beta_moves, p, count + 1),
        GN_MATRIX(work.eta_moves, n, count + 1), GN_MATRIX(work.root, dense, dense),
        GN_MATRIX(work.square, dense, dense), GN_MATRIX(work.product, dense, dense),
        GN_MATRIX(work.penalty_roots, dense, fitter->penalties->rows),
        GN_MATRIX(work.rows, block_rows, dense),
        GN_MATRIX(work.triangles, dense * (dense + 1) / 2, count),
        GN_ARRAY(work.forms, work.arrow ? n : 0), GN_ARRAY(work.traces, fitter->penalties->count),
        GN_MATRIX(work.terms, count, count));
    gamnum_status status =
        memory ? add_terms(&work, hessian) : gn_no_memory(fitter->design->context);
    free(memory);
    return status;
}
