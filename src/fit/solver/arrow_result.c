/* What the arrow method reports. With F = H^-1 X'WX, the edf are diag(F), and diag(F F) is that of
 * (H^-1 X'WX H^-1) X'WX. Neither holds the penalty, which may be huge. */
#include "base/elements.h"
#include "src/fit/arrow/expand.h"
#include "src/fit/arrow/factored.h"
#include "src/fit/arrow/inverse.h"
#include "src/fit/elimination/careful.h"
#include "src/fit/solver/arrow_method.h"

static gamnum_status find_edf(gn_solver *solver, gamnum_fit *fit) {
    gn_arrow *arrow = solver->arrow;
    const gn_arrow_shape *shape = &arrow->layout.shape;
    fit->logdet = arrow->factor.logdet;
    gn_shared_inverse(&arrow->factor.parts, arrow->v);
    GN_CHECK(gn_arrow_invert_into_spare(solver));
    gn_arrow_diagonal(shape, &arrow->spare, fit->se);
    for (int64_t j = 0; j < solver->p; j++) {
        solver->dropped[j] = fit->se[j] == 0; /* the lost columns too */
    }
    return gn_product_diagonal(shape, &arrow->spare, &arrow->gram, fit->coefficient_edf);
}

static gamnum_status find_edf1(gn_solver *solver, gamnum_fit *fit) {
    gn_arrow *arrow = solver->arrow;
    const gn_arrow_shape *shape = &arrow->layout.shape;
    GN_CHECK(gn_arrow_sandwich_gram(arrow, &arrow->spare));
    GN_CHECK(gn_product_diagonal(shape, &arrow->spare, &arrow->gram, fit->coefficient_edf1));
    for (int64_t j = 0; j < solver->p; j++) {
        fit->coefficient_edf1[j] = 2 * fit->coefficient_edf[j] - fit->coefficient_edf1[j];
    }
    return GAMNUM_OK;
}

static gamnum_status information_root(gn_solver *solver, gamnum_view gram, double *dropped,
                                      gamnum_fit *fit) {
    gn_careful_problem problem = {.data = gram, .sizes = gram};
    problem.dropped = dropped;
    return gn_data_root(solver->design->context, problem,
                        gn_packed_like(gram, fit->information_root));
}

static gamnum_status expand(gn_solver *solver, gamnum_fit *fit) {
    gn_arrow *arrow = solver->arrow;
    const gn_arrow_shape *shape = &arrow->layout.shape;
    gamnum_view whole = gamnum_matrix(fit->covariance, fit->p, fit->p);
    if (fit->covariance_root) {
        gn_expand_matrix(shape, &arrow->gram, whole);
        GN_CHECK(information_root(solver, whole, solver->dropped, fit));
        gn_expand_root(shape, &arrow->factor.parts, gn_packed_like(whole, fit->covariance_root));
    }
    return gn_expand_inverse(shape, &arrow->factor.parts, whole);
}

static gamnum_status summarize_factored(gn_solver *solver, gamnum_fit *fit) {
    gn_arrow *arrow = solver->arrow;
    const gn_arrow_shape *shape = &arrow->layout.shape;
    GN_CHECK(find_edf1(solver, fit));
    double *dropped = solver->gradient;
    for (int64_t j = 0; j < shape->q; j++) {
        dropped[j] = solver->dropped[shape->columns[gn_local_count(shape) + j]];
    }
    return fit->information_root && shape->q > 0
               ? information_root(solver, arrow->gram.shared, dropped, fit)
               : GAMNUM_OK;
}

static gamnum_status hand_out_factor(gn_solver *solver, gamnum_fit *fit) {
    gamnum_design *design = solver->design;
    const gn_arrow_shape *shape = &solver->arrow->layout.shape;
    gn_arrow_matrix *parts = &solver->arrow->factor.parts;
    GN_CHECK(gn_leads(design) ? summarize_factored(solver, fit) : gn_need_matrix(shape, parts));
    GN_CHECK(gn_shards_broadcast(design, 0, parts->squares, parts->length));
    GN_CHECK(gn_shards_broadcast(design, 0, fit->coefficient_edf1, fit->p));
    if (fit->information_root) {
        GN_CHECK(gn_shards_broadcast(design, 0, fit->information_root, shape->q * shape->q));
    }
    fit->covariance = fit->covariance_root = NULL;
    fit->factored = gn_factored_make(shape, parts);
    solver->arrow->factor_id = 0;
    return fit->factored ? GAMNUM_OK : gn_no_memory(design->context);
}

gamnum_status gn_arrow_conclude(gn_solver *solver, const gn_point *at, double most_inflation,
                                gamnum_fit *fit) {
    (void)most_inflation;
    GN_CHECK(gn_arrow_need_factor(solver, at));
    if (solver->switched) {
        return GAMNUM_OK;
    }
    bool leads = gn_leads(solver->design);
    GN_CHECK(leads ? find_edf(solver, fit) : GAMNUM_OK);
    GN_CHECK(gn_shards_broadcast(solver->design, 0, fit->se, fit->p));
    if (solver->data->model->wants_factored) {
        return hand_out_factor(solver, fit);
    }
    return leads ? expand(solver, fit) : GAMNUM_OK;
}
