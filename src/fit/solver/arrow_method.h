/* The arrow method, for random effects: its cost is linear in a factor's levels. */
#ifndef GN_FIT_SOLVER_ARROW_METHOD_H
#define GN_FIT_SOLVER_ARROW_METHOD_H

#include "src/fit/elimination/factor.h"
#include "src/fit/solver/method.h"

struct gn_arrow {
    gn_arrow_layout layout;
    double trial_flops;
    bool may_hand_over; /* to the dense methods, which judge rank with twice the digits */
    char note[GN_MESSAGE_SIZE];

    /* The weights_id for which each is up to date, or 0. The gram's is the solver's. */
    int64_t eta_id, factor_id;
    double *eta; /* n, which become the working weights */
    gn_arrow_matrix gram;
    bool has_negative_weights;
    gn_arrow_factor factor;
    gamnum_view v, shared_hat; /* of the last inversion */
    int64_t *hat_places;
    gn_arrow_matrix spare;
    void *memory;
};

/* Sets the solver's `arrow` if that is the cheaper way. It is collective. */
gamnum_status gn_arrow_open(gn_solver *solver);
void gn_arrow_close(gn_solver *solver);

/* Brings the factor up to date, and sets the leader's report from it. It is collective. */
gamnum_status gn_arrow_need_factor(gn_solver *solver, const gn_point *at);

gamnum_status gn_arrow_conclude(gn_solver *solver, const gn_point *at, double most_inflation,
                                gamnum_fit *fit);

/* Sets the leader's `spare` to the entries of H^-1, from `v`. */
gamnum_status gn_arrow_invert_into_spare(gn_solver *solver);

/* Sets `matrix` to the entries of H^-1 X'WX H^-1, from `v`. Only the leader may call it. */
gamnum_status gn_arrow_sandwich_gram(const gn_arrow *arrow, const gn_arrow_matrix *matrix);

#endif
