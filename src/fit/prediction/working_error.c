/* In complement.h's terms, with M = H and the weights held, edf is trace C and a constant, and D is
 * the penalized deviance less |E beta|^2. Let e = U' E(j) beta, o be the rest of E beta, and
 * z = e (t - 1) / d. Multiplying one penalty's sp by t makes
 *
 *   edf  grow by  sum (c / d - c + (V'V)(i, i) (t - 1) / d)
 *   D    grow by  sum (e z + e^2 - e^2 t / d^2)  -  2 o'V z  -  |V z|^2  -  g'z
 *
 * The penalties that do not move have rows in V too. Only their part of V'V matters, so a root of
 * that stands for them, and holds the change in their E beta. The last term has all that is linear
 * in beta's change: the rest of those penalties' part, and the weights' change, to first order. */
#include "src/fit/prediction/working_error.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/prediction/prediction_error.h"
#include "src/fit/search/complement.h"
#include "src/fit/vectors.h"

#include <stdlib.h>

/* The last rows of the complement: E beta, and g. */
enum { BETA_ROW, LINEAR_ROW, BORDER };

/* The columns that are solved for at once. */
enum { SIDES = 16 };

/* D is counted in units of 1 / precision, so that no product leaves a double's range. */
typedef struct error_change {
    double deviance, edf;
} error_change;

typedef struct working_error {
    const gn_prediction_error *error;
    const gn_movers *movers;
    gn_complement complement;
    gamnum_view others; /* the root for the penalties that do not move; it may have no rows */
    error_change since_fit;

    /* Of the selected penalty. */
    gamnum_view coupling, gram; /* V, and V'V */
    double *pull, *shrunk;      /* V'o, and z */

    double *e_beta, *linear; /* scratch, for the rows before the border */
    void *memory;
} working_error;

static double *at(gamnum_view matrix, int64_t row, int64_t col) {
    return gn_at(matrix, row, col, 0);
}

/* ---- The penalties that do not move ---- */

/* e = E H^-1 E' e */
static gamnum_status apply_hat(const gn_fitter *fitter, gamnum_view e, gamnum_view sides) {
    gamnum_view right = gn_block(sides, 0, 0, fitter->p, e.cols);
    gamnum_view solution = gn_block(sides, 0, SIDES, fitter->p, e.cols);
    gn_fill(right, 0);
    gn_add_transposed_root_times(fitter->penalties, e, right);
    GN_CHECK(gn_solver_solve(fitter->solver, right, solution));
    gn_penalty_root_times(fitter->penalties, solution, e);
    return GAMNUM_OK;
}

/* With m the movers' rows and n the others', gram = A(m, n) A(n, m). */
static gamnum_status find_others_gram(const gn_movers *movers, gamnum_view e_sides,
                                      gamnum_view sides, gamnum_view gram) {
    const int64_t *places = movers->places;
    for (int64_t first = 0; first < movers->rows; first += SIDES) {
        gamnum_view e = gn_block(e_sides, 0, 0, e_sides.rows, gn_min(SIDES, movers->rows - first));
        for (int64_t k = 0; k < e.cols; k++) {
            double *column = at(e, 0, k);
            for (int64_t i = 0; i < e.rows; i++) {
                column[i] = places[i] == first + k;
            }
        }
        GN_CHECK(apply_hat(movers->fitter, e, sides));
        for (int64_t i = 0; i < e.rows; i++) {
            for (int64_t k = 0; places[i] >= 0 && k < e.cols; k++) {
                *at(e, i, k) = 0;
            }
        }
        GN_CHECK(apply_hat(movers->fitter, e, sides));
        gn_take_mover_rows(movers, e, 1, gn_block(gram, 0, first, gram.rows, e.cols));
    }
    return GAMNUM_OK;
}

static gamnum_status take_root(working_error *model, gamnum_view gram, int *order) {
    int rank = 0;
    int info = gn_pstrf(gram, DBL_EPSILON * DBL_EPSILON, order, &rank);
    model->others.rows = rank;
    for (int64_t i = 0; i < gram.rows; i++) {
        for (int64_t k = 0; k < gn_min(i + 1, rank); k++) {
            *at(model->others, k, order[i]) = *at(gram, i, k);
        }
    }
    return gn_lapack_status(model->error->fitter->design->context, info);
}

static gamnum_status find_others(working_error *model) {
    const gn_fitter *fitter = model->error->fitter;
    int64_t rows = model->movers->rows;
    gamnum_view e_sides;
    gamnum_view sides;
    gamnum_view gram;
    int *order = NULL;
    void *memory = GN_WORKSPACE(GN_MATRIX(e_sides, fitter->penalties->rows, SIDES),
                                GN_MATRIX(sides, fitter->p, SIDES + SIDES),
                                GN_MATRIX(gram, rows, rows), GN_ARRAY(order, rows));
    GN_CHECK(memory ? GAMNUM_OK : gn_no_memory(fitter->design->context));
    gamnum_status status = find_others_gram(model->movers, e_sides, sides, gram);
    status = status == GAMNUM_OK ? take_root(model, gram, order) : status;
    free(memory);
    return status;
}

/* ---- The scan's calls ---- */

/* With a root for the others, the complement costs about as much as two. */
static gamnum_status open_model(void *state, const void *criterion, gn_movers *movers) {
    working_error *model = state;
    const gn_prediction_error *error = model->error = criterion;
    model->movers = movers;
    if (gn_is_past_pole(error)) {
        return GAMNUM_OK; /* with no movers */
    }
    const gn_fitter *fitter = error->fitter;
    gamnum_context *context = fitter->design->context;
    GN_CHECK(gn_movers_open(movers, fitter, &error->inverse, 2, NULL));
    int64_t rows = model->movers->rows;
    int64_t most = model->movers->most_rank;
    int64_t others = rows < fitter->penalties->rows ? rows : 0;
    model->memory =
        GN_WORKSPACE(GN_MATRIX(model->others, others, rows), GN_MATRIX(model->gram, most, most),
                     GN_ARRAY(model->pull, most), GN_ARRAY(model->shrunk, most),
                     GN_ARRAY(model->linear, rows), GN_ARRAY(model->e_beta, rows + others));
    GN_CHECK(model->memory ? GAMNUM_OK : gn_no_memory(context));
    GN_CHECK(others > 0 ? find_others(model) : GAMNUM_OK);
    return gn_complement_open(&model->complement, context, rows + model->others.rows + BORDER,
                              most);
}

static void close_model(void *state) {
    working_error *model = state;
    gn_complement_close(&model->complement);
    free(model->memory);
}

static gamnum_view border_row(const working_error *model, int64_t row, int64_t length) {
    gamnum_view matrix = model->complement.matrix;
    return gamnum_transposed(gn_block(matrix, matrix.rows - BORDER + row, 0, 1, length));
}

/* The adjoint holds all of the score's slope through beta, and g is what the other terms leave. */
static gamnum_status reset(void *state) {
    working_error *model = state;
    const gn_prediction_error *error = model->error;
    const gn_movers *movers = model->movers;
    int64_t rows = movers->rows;
    int64_t all_rows = error->fitter->penalties->rows;
    gamnum_view matrix = model->complement.matrix;
    gamnum_view e_beta = gamnum_vector(model->e_beta, rows);
    gamnum_view linear = gamnum_vector(model->linear, rows);
    double unit = sqrt(error->precision);
    model->since_fit = (error_change){0, 0};
    gn_fill(matrix, 0);
    GN_CHECK(gn_solver_penalty_hat(error->fitter->solver, movers->places, matrix));
    gn_take_mover_rows(movers, gamnum_vector(error->e_beta, all_rows), unit, e_beta);
    gn_take_mover_rows(movers, gamnum_vector(error->e_adjoint, all_rows), 2 / unit, linear);
    gn_symm(2, gn_block(matrix, 0, 0, rows, rows), e_beta, 1, linear);
    gn_copy(e_beta, border_row(model, BETA_ROW, rows), GN_ALL);
    gn_copy(linear, border_row(model, LINEAR_ROW, rows), GN_ALL);
    gn_copy(model->others, gn_block(matrix, rows, 0, model->others.rows, rows), GN_ALL);
    gn_complement_from_hat(&model->complement, rows);
    return GAMNUM_OK;
}

static gamnum_status select_penalty(void *state, int64_t penalty) {
    working_error *model = state;
    int64_t rank = gn_mover_rank(model->movers, penalty);
    GN_CHECK(gn_complement_select(&model->complement, model->movers->first[penalty], rank));
    model->coupling = gn_complement_coupling(&model->complement);
    gamnum_view v = gn_block(model->coupling, 0, 0, model->coupling.rows - BORDER, rank);
    gamnum_view e_beta = gamnum_vector(model->e_beta, v.rows);
    gn_copy(border_row(model, BETA_ROW, v.rows), e_beta, GN_ALL);
    gn_gemv(1, v, GN_TRANSPOSE, e_beta, 0, gamnum_vector(model->pull, rank));
    gn_syrk(1, v, GN_TRANSPOSE, 0, gn_block(model->gram, 0, 0, rank, rank));
    return GAMNUM_OK;
}

static error_change change_after(const working_error *model, double step) {
    double factor = exp(step);
    double *z = model->shrunk;
    int64_t rank = model->coupling.cols;
    error_change change = model->since_fit;
    for (int64_t i = rank - 1; i >= 0; i--) {
        const double *border = at(model->coupling, model->coupling.rows - BORDER, i);
        const double *gram = at(model->gram, i, i);
        double c = model->complement.values[i];
        double shrink = 1 / gn_complement_growth(&model->complement, i, factor);
        double e = border[BETA_ROW];
        z[i] = e * (factor - 1) * shrink;
        change.edf += (factor - 1) * shrink * (gram[0] - c * (1 - c));
        change.deviance += e * e * (1 - factor * shrink * shrink) +
                           z[i] * (e - 2 * model->pull[i] - border[LINEAR_ROW] - gram[0] * z[i] -
                                   2 * gn_dot(rank - 1 - i, gram + 1, z + i + 1));
    }
    return change;
}

/* Up to a constant. A deviance that falls a millionfold is mostly rounding. */
static double score_after(const working_error *model, error_change change) {
    const gn_prediction_error *error = model->error;
    if (error->known_scale > 0) {
        return change.deviance / 2 + change.edf;
    }
    double gamma = error->fitter->model->gamma;
    double rows = error->fitter->response.rows / gamma;
    double room = 1 - gamma * change.edf / error->room;
    return room > 0 ? rows / 2 * log(fmax(1 + change.deviance / rows, 1e-6) / (room * room)) : NAN;
}

static double score_change(const void *state, double step) {
    const working_error *model = state;
    return score_after(model, change_after(model, step)) - score_after(model, model->since_fit);
}

static void move(void *state, double step) {
    working_error *model = state;
    model->since_fit = change_after(model, step);
    gn_complement_update(&model->complement, exp(step));
}

const gn_working_model gn_working_error = {sizeof(working_error), open_model,   close_model, reset,
                                           select_penalty,        score_change, move};
