/* With the weights held, multiplying one penalty's sp by t adds (t - 1) E(j)' E(j) to H. Let that
 * penalty's block of C = I - E H^-1 E' be U diag(c) U', and d = c + t (1 - c). By Woodbury's
 * identity and the determinant lemma (Hager 1989, SIAM Review 31, 221-239),
 *
 *   log |H|  grows by  sum log d  -  sum g e (t - 1) / d
 *   Dp       grows by  sum e^2 (t - 1) / d
 *
 * where e = U' E(j) beta. The term in g = U' E(j) H^-1 (d log |H| / d beta) is the weights' change,
 * to first order. log |S|+ grows by sum log d too, with the total penalty in place of H.
 *
 * A move updates C by the same identities. With V = C(:, j) U, the penalty's own block becomes
 * diag(c / d), the rest of its columns V diag(sqrt(t) / d), and all else grows by
 * V diag((t - 1) / d) V'. E beta and g are two more rows of C, so the same update carries them, and
 * adds up the two sums above in their corner. */
#include "src/fit/laplace/working_model.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/augmented_qr.h"

#include <stdlib.h>
#include <string.h>

/* The rows that follow the penalties' in the Hessian's complement. */
enum { BETA_ROW, LOGDET_ROW, BORDER };

/* Costs are in flops of matrix products. An eigendecomposition of order r takes this many r^3. */
static const double eigen_cost = 10;
static const double negligible_cost = 1e8;

/* A scan may cost what a trial does, between a tenth of a second and about one. A trial that is
 * dearer than that by count is usually on a GPU, or spared most of its work by the arrow solver. */
static const double least_budget = 4e9;
static const double most_budget = 3e10;

/* Few descents end sooner, so the penalties that move must fit the budget this many times. */
static const double planned_sweeps = 2;

static double *at(gamnum_view matrix, int64_t row, int64_t col) {
    return gn_at(matrix, row, col, 0);
}

static int64_t penalty_rows(const gn_working_model *model) {
    return model->of_hessian.matrix.rows - BORDER;
}

/* ---- Which penalties move ---- */

static double trial_cost(const gn_fitter *fitter) {
    const gn_terms *terms = fitter->design->terms;
    double p = (double)fitter->p;
    double width = terms ? fmin(p, terms->row_length) : p;
    double passes = gn_has_constant_weights(&fitter->data) ? 4 : 4 * width;
    return p * p * p + passes * fitter->response.rows * width;
}

static double complements_of(const gn_working_model *model, int64_t penalty) {
    return model->laplace->penalty_logdet.overlaps[penalty] ? 2 : 1;
}

static double selection_cost(double rank) { return eigen_cost * rank * rank * rank; }
static double move_cost(double rank, double rows) { return rows * rank * (rows + 2 * rank); }

/* Sets first[j + 1] to the rank of each penalty that moves, taking the smallest first. None may
 * cost more to select than X'WX of a dense X. */
static void choose_movers(gn_working_model *model, gn_sized_row *by_rank) {
    const gn_fitter *fitter = model->laplace->fitter;
    const gn_penalties *penalties = fitter->penalties;
    double dearest = fmax(fitter->response.rows * pow((double)fitter->p, 2), negligible_cost);
    for (int64_t j = 0; j < penalties->count; j++) {
        int64_t rank = gn_first_penalty_row(penalties, j + 1) - gn_first_penalty_row(penalties, j);
        by_rank[j] = (gn_sized_row){-(double)rank, j};
    }
    gn_sort_rows(by_rank, penalties->count);
    double rows = 0;
    double moved = 0;   /* the sum of ranks, over both complements */
    double squares = 0; /* and of their squares */
    double selecting = 0;
    for (const gn_sized_row *next = by_rank; next < by_rank + penalties->count; next++) {
        int64_t j = next->source;
        double rank = -next->size;
        if (fitter->model->penalties[j].fixed || !gn_solver_has_hat(fitter->solver, j)) {
            continue;
        }
        rows += rank;
        moved += complements_of(model, j) * rank;
        squares += complements_of(model, j) * rank * rank;
        selecting += complements_of(model, j) * selection_cost(rank);
        double sweep = selecting + rows * (rows * moved + 2 * squares);
        if (selection_cost(rank) > dearest || planned_sweeps * sweep > model->budget) {
            return;
        }
        model->first[j + 1] = (int64_t)rank;
    }
}

/* Turns those ranks into `first`, sets `places`, and returns the largest. */
static int64_t place_rows(gn_working_model *model) {
    const gn_penalties *penalties = model->laplace->fitter->penalties;
    int64_t most = 0;
    for (int64_t j = 0, row = 0; j < penalties->count; j++) {
        int64_t rank = model->first[j + 1];
        int64_t end = gn_first_penalty_row(penalties, j + 1);
        for (int64_t k = 0; row < end; k++) {
            model->places[row++] = rank > 0 ? model->first[j] + k : -1;
        }
        model->first[j + 1] += model->first[j];
        most = gn_max(most, rank);
    }
    return most;
}

/* ---- All penalties ---- */

gamnum_status gn_working_open(gn_working_model *model, const gn_laplace *laplace) {
    const gn_penalties *penalties = laplace->fitter->penalties;
    *model = (gn_working_model){
        .laplace = laplace,
        .budget = fmin(fmax(trial_cost(laplace->fitter), least_budget), most_budget)};
    gn_sized_row *by_rank = NULL;
    model->index_memory =
        GN_WORKSPACE(GN_ARRAY(model->first, penalties->count + 1),
                     GN_ARRAY(model->places, penalties->rows), GN_ARRAY(by_rank, penalties->count));
    if (model->index_memory) {
        choose_movers(model, by_rank);
        int64_t most = place_rows(model);
        int64_t rows = model->first[penalties->count];
        int64_t overlapping = laplace->penalty_logdet.group_count > 0 ? rows : 0;
        model->memory = GN_WORKSPACE(
            GN_MATRIX(model->of_hessian.matrix, rows + BORDER, rows + BORDER),
            GN_MATRIX(model->of_hessian.vectors, most, most),
            GN_ARRAY(model->of_hessian.values, most),
            GN_MATRIX(model->of_penalty.matrix, overlapping, overlapping),
            GN_MATRIX(model->of_penalty.vectors, most, most),
            GN_ARRAY(model->of_penalty.values, most), GN_ARRAY(model->log_sp, penalties->count),
            GN_MATRIX(model->columns, rows + BORDER, most),
            GN_MATRIX(model->rotated, rows + BORDER, most), GN_MATRIX(model->border, BORDER, most));
    }
    return model->memory ? GAMNUM_OK : gn_no_memory(laplace->fitter->design->context);
}

void gn_working_close(gn_working_model *model) {
    free(model->index_memory);
    free(model->memory);
}

static void subtract_from_identity(gamnum_view matrix, int64_t rows) {
    for (int64_t j = 0; j < rows; j++) {
        double *column = at(matrix, 0, j);
        for (int64_t i = j; i < rows; i++) {
            column[i] = (i == j) - column[i];
        }
    }
}

/* Dp is counted in units of the scale, so that no product leaves a double's range. */
gamnum_status gn_working_reset(gn_working_model *model) {
    const gn_laplace *laplace = model->laplace;
    gamnum_view matrix = model->of_hessian.matrix;
    int64_t rows = penalty_rows(model);
    double unit = sqrt(laplace->profile.precision);
    model->score = 0;
    gn_fill(gamnum_vector(model->log_sp, laplace->fitter->penalties->count), 0);
    gn_fill(gn_block(matrix, rows, rows, BORDER, BORDER), 0);
    GN_CHECK(gn_solver_penalty_hat(laplace->fitter->solver, model->places, matrix));
    for (int64_t b = 0; b < laplace->fitter->penalties->rows; b++) {
        if (model->places[b] < 0) {
            continue;
        }
        double *column = at(matrix, 0, model->places[b]);
        column[rows + BETA_ROW] = laplace->e_beta[b] * unit;
        column[rows + LOGDET_ROW] = laplace->e_logdet[b] / unit;
    }
    subtract_from_identity(matrix, rows);
    gn_fill(model->of_penalty.matrix, 0);
    GN_CHECK(gn_overlap_hat(&laplace->penalty_logdet, model->places, model->of_penalty.matrix));
    subtract_from_identity(model->of_penalty.matrix, model->of_penalty.matrix.rows);
    return GAMNUM_OK;
}

/* ---- One penalty ---- */

static int64_t selected_rank(const gn_working_model *model) {
    return model->first[model->selected + 1] - model->first[model->selected];
}

static bool selected_overlaps(const gn_working_model *model) {
    return model->laplace->penalty_logdet.overlaps[model->selected];
}

static gamnum_status decompose(const gn_working_model *model, gn_complement *complement) {
    int64_t first = model->first[model->selected];
    int64_t rank = selected_rank(model);
    complement->vectors = gamnum_matrix(complement->vectors.data, rank, rank);
    gn_copy(gn_block(complement->matrix, first, first, rank, rank), complement->vectors, GN_LOWER);
    int info = gn_syevd(complement->vectors, gamnum_vector(complement->values, rank), true);
    for (int64_t i = 0; i < rank; i++) {
        complement->values[i] = fmin(complement->values[i], 1);
    }
    return gn_lapack_status(model->laplace->fitter->design->context, info);
}

gamnum_status gn_working_select(gn_working_model *model, int64_t penalty) {
    model->selected = penalty;
    int64_t rank = selected_rank(model);
    model->budget -= complements_of(model, penalty) * selection_cost((double)rank);
    GN_CHECK(decompose(model, &model->of_hessian));
    gn_gemm(1,
            gn_block(model->of_hessian.matrix, penalty_rows(model), model->first[penalty], BORDER,
                     rank),
            GN_AS_IS, model->of_hessian.vectors, GN_AS_IS, 0,
            gn_block(model->border, 0, 0, BORDER, rank));
    return selected_overlaps(model) ? decompose(model, &model->of_penalty) : GAMNUM_OK;
}

static double growth(double value, double factor) { return value + factor * (1 - value); }

/* A gaussian scale is profiled out exactly, and a gamma one to first order. */
static double deviance_change(const gn_working_model *model, double rise) {
    const gn_scale_profile *profile = &model->laplace->profile;
    if (isinf(profile->curvature)) {
        return rise / 2;
    }
    int64_t corner = penalty_rows(model) + BETA_ROW;
    double at_fit = profile->deviance * profile->precision;
    double now = at_fit + *at(model->of_hessian.matrix, corner, corner);
    return at_fit / 2 * log(fmax(now + rise, 1e-6 * at_fit) / fmax(now, 1e-6 * at_fit));
}

double gn_working_score_change(const gn_working_model *model, double step) {
    double factor = exp(step);
    double logdets = -model->laplace->penalty_logdet.lone_ranks[model->selected] * step;
    double deviance = 0;
    const double *border = model->border.data;
    bool overlaps = selected_overlaps(model);
    for (int64_t i = 0; i < selected_rank(model); i++, border += BORDER) {
        double d = growth(model->of_hessian.values[i], factor);
        double of_penalty = overlaps ? growth(model->of_penalty.values[i], factor) : 1;
        if (!(fmin(d, of_penalty) > fmin(factor, 1) / 2)) {
            return INFINITY;
        }
        double shrunk = border[BETA_ROW] * (factor - 1) / d;
        deviance += border[BETA_ROW] * shrunk;
        logdets += log(d / of_penalty) - border[LOGDET_ROW] * shrunk;
    }
    return deviance_change(model, deviance) + logdets / 2;
}

static bool is_zero(gamnum_view row) {
    for (int64_t j = 0; j < row.cols; j++) {
        if (*at(row, 0, j) != 0) {
            return false;
        }
    }
    return true;
}

/* The diagonal block outside which the `rank` columns from `*first` are zero, and their place in
 * it. The total penalty's complement couples only penalties that overlap. */
static gamnum_view coupled_block(gamnum_view matrix, int64_t *first, int64_t rank) {
    int64_t low = 0;
    int64_t high = matrix.rows;
    while (low < *first && is_zero(gamnum_transposed(gn_block(matrix, *first, low, rank, 1)))) {
        low++;
    }
    while (high > *first + rank && is_zero(gn_block(matrix, high - 1, *first, 1, rank))) {
        high--;
    }
    *first -= low;
    return gn_block(matrix, low, low, high - low, high - low);
}

static void update(const gn_working_model *model, const gn_complement *complement, double factor) {
    int64_t first = model->first[model->selected];
    int64_t rank = selected_rank(model);
    gamnum_view matrix = coupled_block(complement->matrix, &first, rank);
    int64_t end = first + rank;
    gamnum_view before = gamnum_transposed(gn_block(matrix, first, 0, rank, first));
    gamnum_view after = gn_block(matrix, end, first, matrix.rows - end, rank);
    gamnum_view columns = gamnum_matrix(model->columns.data, matrix.rows, rank);
    gamnum_view rotated = gamnum_matrix(model->rotated.data, matrix.rows, rank);
    gn_fill(columns, 0);
    gn_copy(before, gn_block(columns, 0, 0, first, rank), GN_ALL);
    gn_copy(after, gn_block(columns, end, 0, after.rows, rank), GN_ALL);
    gn_gemm(1, columns, GN_AS_IS, complement->vectors, GN_AS_IS, 0, rotated);
    gn_fill(gn_block(matrix, first, first, rank, rank), 0);
    for (int64_t k = 0; k < rank; k++) {
        double d = growth(complement->values[k], factor);
        double own = sqrt(factor) / d;
        double others = sqrt(fabs(factor - 1) / d);
        double *from = at(rotated, 0, k);
        double *to = at(columns, 0, k);
        for (int64_t i = 0; i < matrix.rows; i++) {
            to[i] = from[i] * own;
            from[i] *= others;
        }
        *at(matrix, first + k, first + k) = complement->values[k] / d;
    }
    gn_syrk(factor > 1 ? 1 : -1, rotated, GN_AS_IS, 1, matrix);
    gn_copy(gn_block(columns, 0, 0, first, rank), before, GN_ALL);
    gn_copy(gn_block(columns, end, 0, after.rows, rank), after, GN_ALL);
}

void gn_working_move(gn_working_model *model, double step) {
    model->score += gn_working_score_change(model, step);
    model->log_sp[model->selected] += step;
    model->budget -= complements_of(model, model->selected) *
                     move_cost((double)selected_rank(model), (double)penalty_rows(model));
    update(model, &model->of_hessian, exp(step));
    if (selected_overlaps(model)) {
        update(model, &model->of_penalty, exp(step));
    }
}
