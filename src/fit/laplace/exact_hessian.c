#include "src/fit/laplace/exact_hessian.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/route/router.h"

#include <stdlib.h>

/* Of X K, where that is formed. */
enum { BLOCK_DOUBLES = 1 << 22 };

typedef struct hessian_work {
    const gn_laplace *laplace;
    gn_fitter *fitter;
    bool arrow;
    int64_t n, p, count;               /* count: of the penalties that are not fixed */
    int64_t *penalty;                  /* each of those */
    gamnum_view root;                  /* K */
    gamnum_view beta_moves, eta_moves; /* a column for each penalty, and last one for H^-1 g */
    double *slopes, *curvatures;       /* n: w', and the factor of eta(j) eta(k) */
    gamnum_view row_weights;           /* n x 1 */
    gamnum_view square, product, penalty_roots, rows; /* scratch */
    gamnum_view triangles;                            /* a column for each A(j) */
    double *forms, *traces; /* n, and for each penalty: the arrow solver's scratch */
    gamnum_view terms;      /* count x count */
} hessian_work;

static double *at(gamnum_view view, int64_t row, int64_t col) { return gn_at(view, row, col, 0); }

static int64_t count_free(const gamnum_model *model) {
    int64_t count = 0;
    for (int64_t j = 0; j < model->penalty_count; j++) {
        count += !model->penalties[j].fixed;
    }
    return count;
}

double gn_exact_hessian_flops(const gn_fitter *fitter) {
    double p = (double)fitter->p;
    double count = gn_has_constant_weights(&fitter->data) ? 0 : (double)count_free(fitter->model);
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
        int64_t source = j < work->count ? work->penalty[j] : fitter->penalties->count;
        gn_copy(gn_block(work->laplace->moves, 0, source, p, 1),
                gn_block(work->beta_moves, 0, j, p, 1), GN_ALL);
    }
    gn_job job =
        gn_by_row_job(fitter->design, &gn_op_design_multiply, work->beta_moves, work->eta_moves);
    return gn_route(fitter->design->context, &job);
}

/* Under the identity and inverse links, eta has the units of y or 1 / y, in which w' and w'' may be
 * beyond a double's range. So each row's moves are counted in multiples of its eta. */
static double eta_unit(const gn_row_model *rows, double eta) {
    return gn_has_units(rows->family) && gn_is_power_link(rows->link) ? eta : 1;
}

/* Saturated rows are left out, as they are in the gradient. */
static void differentiate_weights(hessian_work *work) {
    const gn_fitter *fitter = work->fitter;
    const gn_row_model *rows = &fitter->here->rows;
    for (int64_t i = 0; i < work->n; i++) {
        double prior_weight = gn_prior_weight(fitter->model, i);
        double y = gn_element(fitter->model->y, i, 0);
        double eta = fitter->fit->eta[i];
        gn_unit unit = gn_unit_at(rows, y, eta);
        if (prior_weight > 0 && !unit.saturated) {
            double size = eta_unit(rows, eta);
            double first = gn_times_weight_derivatives(size, rows, y, eta, unit).first;
            double second = gn_times_weight_derivatives(size * size, rows, y, eta, unit).second;
            work->slopes[i] = prior_weight * first;
            work->curvatures[i] = prior_weight * work->laplace->row_variances[i] * second -
                                  *at(work->eta_moves, i, work->count) * size * work->slopes[i];
            for (int64_t j = 0; j < work->count; j++) {
                *at(work->eta_moves, i, j) /= size;
            }
        }
    }
}

/* row_weights = factors eta(j), over some rows */
static gamnum_view times_eta_move(const hessian_work *work, const double *factors, int64_t j,
                                  int64_t first, int64_t rows) {
    for (int64_t i = first; i < first + rows; i++) {
        *at(work->row_weights, i, 0) = factors[i] * *at(work->eta_moves, i, j);
    }
    return gn_block(work->row_weights, first, 0, rows, 1);
}

static void sum_over_rows(hessian_work *work) {
    for (int64_t j = 0; j < work->count && work->n > 0; j++) {
        gn_gemv(1, gn_block(work->eta_moves, 0, 0, work->n, work->count), GN_TRANSPOSE,
                times_eta_move(work, work->curvatures, j, 0, work->n), 0,
                gn_block(work->terms, 0, j, work->count, 1));
    }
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

/* square = lower(Z' diag(w' eta(j)) Z), where the job's X holds the rows of Z from `first` on. */
static gamnum_status weighted_gram(hessian_work *work, gn_job job, int64_t j, int64_t first) {
    job.operand[GN_DESIGN_W] =
        times_eta_move(work, work->slopes, j, first, job.operand[GN_DESIGN_X].rows);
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
        int64_t first = gn_first_penalty_row(penalties, work->penalty[k]);
        int64_t end = gn_first_penalty_row(penalties, work->penalty[k] + 1);
        gn_copy(gn_block(work->triangles, 0, k, triangle.rows, 1), triangle, GN_ALL);
        if (end > first) {
            gn_syrk(2, gn_block(work->penalty_roots, 0, first, work->p, end - first), GN_AS_IS, 0,
                    work->square);
            add_triangle(work->square, triangle.data);
        }
        gn_gemv(-1, work->triangles, GN_TRANSPOSE, triangle, 1,
                gn_block(work->terms, 0, k, work->count, 1));
    }
}

static gamnum_status subtract_dense_traces(hessian_work *work) {
    gn_fitter *fitter = work->fitter;
    GN_CHECK(gn_solver_inverse_root(fitter->solver, work->root));
    GN_CHECK(work->laplace->inverse.would_cancel ? triangles_from_rows(work)
                                                 : triangles_from_grams(work));
    GN_CHECK(gn_shards_sum(fitter->design, work->triangles.data, gn_elements(work->triangles)));
    if (gn_leads(fitter->design)) {
        subtract_traces(work);
    }
    return GAMNUM_OK;
}

/* The same from M = K A(j) K', since trace(A(j) A(k)) sums diag(X M X') w' eta(k) over the rows. */
static gamnum_status subtract_arrow_traces(hessian_work *work) {
    for (int64_t j = 0; j < work->count; j++) {
        GN_CHECK(gn_solver_sandwich(work->fitter->solver,
                                    times_eta_move(work, work->slopes, j, 0, work->n).data,
                                    work->forms, work->traces));
        for (int64_t k = 0; k < work->count; k++) {
            double sum = 2 * work->traces[work->penalty[k]];
            const double *moves = at(work->eta_moves, 0, k);
            for (int64_t i = 0; i < work->n; i++) {
                sum += work->forms[i] * work->slopes[i] * moves[i];
            }
            *at(work->terms, k, j) -= sum;
        }
    }
    return GAMNUM_OK;
}

static gamnum_status add_terms(hessian_work *work, gamnum_view hessian) {
    gn_fitter *fitter = work->fitter;
    for (int64_t j = 0, count = 0; j < fitter->penalties->count; j++) {
        if (!fitter->model->penalties[j].fixed) {
            work->penalty[count++] = j;
        }
    }
    GN_CHECK(find_eta_moves(work));
    differentiate_weights(work);
    sum_over_rows(work);
    GN_CHECK(work->arrow ? subtract_arrow_traces(work) : subtract_dense_traces(work));
    GN_CHECK(gn_shards_sum(fitter->design, work->terms.data, gn_elements(work->terms)));
    for (int64_t k = 0; k < work->count; k++) {
        for (int64_t j = 0; j < work->count; j++) {
            *at(hessian, work->penalty[j], work->penalty[k]) +=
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
    int64_t count = count_free(fitter->model);
    int64_t block_rows =
        laplace->inverse.would_cancel ? gn_min(n, gn_max(BLOCK_DOUBLES / p, p)) : 0;
    hessian_work work = {.laplace = laplace, .fitter = fitter, .n = n, .p = p, .count = count};
    work.arrow = gn_solver_is_arrow(fitter->solver, &(gn_arrow_facts){0});
    int64_t dense = work.arrow ? 0 : p;
    void *memory = GN_WORKSPACE(
        GN_ARRAY(work.penalty, count), GN_MATRIX(work.beta_moves, p, count + 1),
        GN_MATRIX(work.eta_moves, n, count + 1), GN_ARRAY(work.slopes, n),
        GN_ARRAY(work.curvatures, n), GN_MATRIX(work.row_weights, n, 1),
        GN_MATRIX(work.root, dense, dense), GN_MATRIX(work.square, dense, dense),
        GN_MATRIX(work.product, dense, dense),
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
