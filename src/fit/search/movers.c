#include "src/fit/search/movers.h"

#include "base/workspace.h"
#include "src/fit/augmented_qr.h"

#include <stdlib.h>

/* Costs are in flops of matrix products. An eigendecomposition of order r takes this many r^3. */
static const double eigen_cost = 10;
static const double negligible_cost = 1e8;

/* A scan may cost what a trial does, between a tenth of a second and about one. A trial that is
 * dearer than that by count is usually on a GPU, or spared most of its work by the arrow solver. */
static const double least_budget = 4e9;
static const double most_budget = 3e10;

/* Few descents end sooner, so the penalties that move must fit the budget this many times. */
static const double planned_sweeps = 2;

static double trial_cost(const gn_fitter *fitter) {
    const gn_terms *terms = fitter->design->terms;
    double p = (double)fitter->p;
    double width = terms ? fmin(p, terms->row_length) : p;
    double passes = gn_has_constant_weights(&fitter->data) ? 4 : 4 * width;
    return p * p * p + passes * fitter->response.rows * width;
}

static double selection_cost(double rank) { return eigen_cost * rank * rank * rank; }

/* Sets first[j + 1] to the rank of each penalty that moves, taking the smallest first. None may
 * cost more to select than X'WX of a dense X. */
static void choose_movers(gn_movers *movers, gn_sized_row *by_rank) {
    const gn_fitter *fitter = movers->fitter;
    const gn_penalties *penalties = fitter->penalties;
    double dearest = fmax(fitter->response.rows * pow((double)fitter->p, 2), negligible_cost);
    for (int64_t j = 0; j < penalties->count; j++) {
        int64_t rank = gn_first_penalty_row(penalties, j + 1) - gn_first_penalty_row(penalties, j);
        by_rank[j] = (gn_sized_row){-(double)rank, j};
    }
    gn_sort_rows(by_rank, penalties->count);
    double rows = 0;
    double moved = 0;   /* the sum of ranks, over all complements */
    double squares = 0; /* and of their squares */
    double selecting = 0;
    for (const gn_sized_row *next = by_rank; next < by_rank + penalties->count; next++) {
        int64_t j = next->source;
        double rank = -next->size;
        if (fitter->model->penalties[j].fixed || !gn_solver_has_hat(fitter->solver, j)) {
            continue;
        }
        rows += rank;
        moved += movers->complements[j] * rank;
        squares += movers->complements[j] * rank * rank;
        selecting += movers->complements[j] * selection_cost(rank);
        double sweep = selecting + rows * (rows * moved + 2 * squares);
        if (selection_cost(rank) > dearest || planned_sweeps * sweep > movers->budget) {
            return;
        }
        movers->first[j + 1] = (int64_t)rank;
    }
}

/* Turns those ranks into `first`, and sets the other fields for rows. */
static void place_rows(gn_movers *movers) {
    const gn_penalties *penalties = movers->fitter->penalties;
    for (int64_t j = 0, row = 0; j < penalties->count; j++) {
        int64_t rank = movers->first[j + 1];
        int64_t end = gn_first_penalty_row(penalties, j + 1);
        for (int64_t k = 0; row < end; k++) {
            movers->places[row++] = rank > 0 ? movers->first[j] + k : -1;
        }
        movers->first[j + 1] += movers->first[j];
        movers->most_rank = gn_max(movers->most_rank, rank);
        movers->rows += rank;
    }
}

gamnum_status gn_movers_open(gn_movers *movers, const gn_fitter *fitter, const gn_inverse *inverse,
                             int complements, const bool *overlaps) {
    const gn_penalties *penalties = fitter->penalties;
    *movers = (gn_movers){.fitter = fitter,
                          .rounding_growth = inverse->rounding_growth,
                          .budget = fmin(fmax(trial_cost(fitter), least_budget), most_budget)};
    gn_sized_row *by_rank = NULL;
    movers->memory = GN_WORKSPACE(
        GN_ARRAY(movers->first, penalties->count + 1), GN_ARRAY(movers->places, penalties->rows),
        GN_ARRAY(movers->complements, penalties->count), GN_ARRAY(by_rank, penalties->count));
    GN_CHECK(movers->memory ? GAMNUM_OK : gn_no_memory(fitter->design->context));
    for (int64_t j = 0; j < penalties->count; j++) {
        movers->complements[j] = complements + (overlaps && overlaps[j]);
    }
    choose_movers(movers, by_rank);
    place_rows(movers);
    return GAMNUM_OK;
}

void gn_movers_close(gn_movers *movers) { free(movers->memory); }

void gn_pay_for_selection(gn_movers *movers, int64_t penalty) {
    movers->budget -=
        movers->complements[penalty] * selection_cost((double)gn_mover_rank(movers, penalty));
}

void gn_pay_for_move(gn_movers *movers, int64_t penalty) {
    double rank = (double)gn_mover_rank(movers, penalty);
    double rows = (double)movers->rows;
    movers->budget -= movers->complements[penalty] * rows * rank * (rows + 2 * rank);
}

void gn_take_mover_rows(const gn_movers *movers, gamnum_view e, double factor, gamnum_view taken) {
    for (int64_t k = 0; k < e.cols; k++) {
        for (int64_t i = 0; i < e.rows; i++) {
            if (movers->places[i] >= 0) {
                *(double *)gn_at(taken, movers->places[i], k, 0) = factor * gn_element(e, i, k);
            }
        }
    }
}
