/* In complement.h's terms, with M = H and the weights held, multiplying one penalty's sp by t makes
 *
 *   log |H|  grow by  sum log d  -  sum g e (t - 1) / d
 *   Dp       grow by  sum e^2 (t - 1) / d
 *
 * where e = U' E(j) beta. The term in g = U' E(j) H^-1 (d log |H| / d beta) is the weights' change,
 * to first order. log |S|+ grows by sum log d too, with the total penalty as M, and ML's log |H|
 * with the restricted H. E beta and g are two more rows of H's complement, so its update carries
 * them, and adds up the rise in Dp in their corner. */
#include "src/fit/laplace/working_model.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/laplace/laplace.h"
#include "src/fit/search/complement.h"

#include <stdlib.h>

/* The rows that follow the penalties' in the Hessian's complement. */
enum { BETA_ROW, LOGDET_ROW, BORDER };

typedef struct working_model {
    const gn_laplace *laplace;
    const gn_movers *movers;
    gn_complement of_hessian, of_penalty, of_restricted; /* the last two may have no rows */
    gamnum_view e_root, mover_root; /* E Z of unpenalized.h, and the movers' rows of it */

    int64_t selected;
    gamnum_view border; /* e and g, for the selected penalty */
    void *memory;
} working_model;

static bool is_restricted(const gn_laplace *laplace) { return laplace->unpenalized.root.cols > 0; }

static bool selected_overlaps(const working_model *model) {
    return model->laplace->penalty_logdet.overlaps[model->selected];
}

static gamnum_status open_model(void *state, const void *criterion, gn_movers *movers) {
    working_model *model = state;
    const gn_laplace *laplace = model->laplace = criterion;
    model->movers = movers;
    const gn_fitter *fitter = laplace->fitter;
    gamnum_context *context = fitter->design->context;
    GN_CHECK(gn_movers_open(movers, fitter, &laplace->inverse, 1 + is_restricted(laplace),
                            laplace->penalty_logdet.overlaps));
    int64_t rows = model->movers->rows;
    int64_t most = model->movers->most_rank;
    int64_t unpenalized = laplace->unpenalized.root.cols;
    GN_CHECK(gn_complement_open(&model->of_hessian, context, rows + BORDER, most));
    GN_CHECK(gn_complement_open(&model->of_penalty, context,
                                laplace->penalty_logdet.group_count > 0 ? rows : 0, most));
    GN_CHECK(gn_complement_open(&model->of_restricted, context, unpenalized > 0 ? rows : 0, most));
    model->memory = GN_WORKSPACE(GN_MATRIX(model->border, BORDER, most),
                                 GN_MATRIX(model->e_root, fitter->penalties->rows, unpenalized),
                                 GN_MATRIX(model->mover_root, rows, unpenalized));
    return model->memory ? GAMNUM_OK : gn_no_memory(context);
}

static void close_model(void *state) {
    working_model *model = state;
    gn_complement_close(&model->of_hessian);
    gn_complement_close(&model->of_penalty);
    gn_complement_close(&model->of_restricted);
    free(model->memory);
}

static void set_border_row(const working_model *model, int64_t row, const double *e,
                           double factor) {
    int64_t rows = model->movers->rows;
    gn_take_mover_rows(
        model->movers, gamnum_vector(e, model->laplace->fitter->penalties->rows), factor,
        gamnum_transposed(gn_block(model->of_hessian.matrix, rows + row, 0, 1, rows)));
}

static void reset_restricted(const working_model *model) {
    const gn_laplace *laplace = model->laplace;
    gamnum_view matrix = model->of_restricted.matrix;
    gn_penalty_root_times(laplace->fitter->penalties, laplace->unpenalized.root, model->e_root);
    gn_take_mover_rows(model->movers, model->e_root, 1, model->mover_root);
    gn_copy(gn_block(model->of_hessian.matrix, 0, 0, matrix.rows, matrix.rows), matrix, GN_LOWER);
    gn_syrk(1, model->mover_root, GN_AS_IS, 1, matrix);
}

/* Dp is counted in units of the scale, so that no product leaves a double's range. */
static gamnum_status reset(void *state) {
    const working_model *model = state;
    const gn_laplace *laplace = model->laplace;
    const int64_t *places = model->movers->places;
    int64_t rows = model->movers->rows;
    double unit = sqrt(laplace->profile.precision);
    gn_fill(gn_block(model->of_hessian.matrix, rows, rows, BORDER, BORDER), 0);
    GN_CHECK(gn_solver_penalty_hat(laplace->fitter->solver, places, model->of_hessian.matrix));
    set_border_row(model, BETA_ROW, laplace->e_beta, unit);
    set_border_row(model, LOGDET_ROW, laplace->e_logdet, 1 / unit);
    gn_complement_from_hat(&model->of_hessian, rows);
    if (is_restricted(laplace)) {
        reset_restricted(model);
    }
    gn_fill(model->of_penalty.matrix, 0);
    GN_CHECK(gn_overlap_hat(&laplace->penalty_logdet, places, model->of_penalty.matrix));
    gn_complement_from_hat(&model->of_penalty, model->of_penalty.matrix.rows);
    return GAMNUM_OK;
}

static gamnum_status select_penalty(void *state, int64_t penalty) {
    working_model *model = state;
    int64_t first = model->movers->first[penalty];
    int64_t rank = gn_mover_rank(model->movers, penalty);
    model->selected = penalty;
    GN_CHECK(gn_complement_select(&model->of_hessian, first, rank));
    gn_gemm(1, gn_block(model->of_hessian.matrix, model->movers->rows, first, BORDER, rank),
            GN_AS_IS, model->of_hessian.vectors, GN_AS_IS, 0,
            gn_block(model->border, 0, 0, BORDER, rank));
    if (is_restricted(model->laplace)) {
        GN_CHECK(gn_complement_select(&model->of_restricted, first, rank));
    }
    return selected_overlaps(model) ? gn_complement_select(&model->of_penalty, first, rank)
                                    : GAMNUM_OK;
}

/* A gaussian scale is profiled out exactly, and any other to first order. */
static double deviance_change(const working_model *model, double rise) {
    const gn_scale_profile *profile = &model->laplace->profile;
    if (isinf(profile->curvature)) {
        return rise / 2;
    }
    int64_t corner = model->movers->rows + BETA_ROW;
    double at_fit = profile->deviance * profile->precision;
    double now = at_fit + gn_element(model->of_hessian.matrix, corner, corner);
    return at_fit / 2 * log(fmax(now + rise, 1e-6 * at_fit) / fmax(now, 1e-6 * at_fit));
}

static double score_change(const void *state, double step) {
    const working_model *model = state;
    const gn_complement *of_logdet =
        is_restricted(model->laplace) ? &model->of_restricted : &model->of_hessian;
    double factor = exp(step);
    double logdets = -model->laplace->penalty_logdet.lone_ranks[model->selected] * step;
    double deviance = 0;
    const double *border = model->border.data;
    bool overlaps = selected_overlaps(model);
    for (int64_t i = 0; i < model->of_hessian.vectors.cols; i++, border += BORDER) {
        double of_penalty = overlaps ? gn_complement_growth(&model->of_penalty, i, factor) : 1;
        double shrunk =
            border[BETA_ROW] * (factor - 1) / gn_complement_growth(&model->of_hessian, i, factor);
        deviance += border[BETA_ROW] * shrunk;
        logdets += log(gn_complement_growth(of_logdet, i, factor) / of_penalty) -
                   border[LOGDET_ROW] * shrunk;
    }
    return deviance_change(model, deviance) + logdets / 2;
}

static void move(void *state, double step) {
    const working_model *model = state;
    gn_complement_update(&model->of_hessian, exp(step));
    if (is_restricted(model->laplace)) {
        gn_complement_update(&model->of_restricted, exp(step));
    }
    if (selected_overlaps(model)) {
        gn_complement_update(&model->of_penalty, exp(step));
    }
}

const gn_working_model gn_laplace_working_model = {
    sizeof(working_model), open_model, close_model, reset, select_penalty, score_change, move};
