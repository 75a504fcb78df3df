/* The solver's insides, and what a method of solving must provide. */
#ifndef GN_FIT_SOLVER_METHOD_H
#define GN_FIT_SOLVER_METHOD_H

#include "src/fit/augmented_qr.h"
#include "src/fit/pass.h"
#include "src/fit/solver/normal.h"
#include "src/fit/solver/results.h"

typedef struct gn_solver gn_solver;
typedef struct gn_arrow gn_arrow;

/* A call is collective if its namesake in solver.h passes over X. A method that cannot carry the
 * problem calls gn_switch_method, and is done; the solver then asks the new one. */
typedef struct gn_method {
    /* As their namesakes in solver.h. */
    void (*take_sp)(gn_solver *solver, const gn_point *at);
    gamnum_status (*run_pass)(gn_solver *solver, const gn_point *at, gn_job job);
    gamnum_status (*gram_diagonal)(gn_solver *solver, const gn_point *at, double *diagonal);

    /* Sets `report` and `change`, and sends them with gn_send_report. */
    gamnum_status (*find_step)(gn_solver *solver, const gn_point *at);

    /* Factors the same X'WX again at the penalties' sp, on the leading shard alone. */
    gamnum_status (*refactor)(gn_solver *solver);

    /* Sets the report, traces and squares of the solver's `inverse`, after a step at the same
     * point. The next seven then use what it kept. */
    gamnum_status (*invert)(gn_solver *solver);

    /* As their namesakes in solver.h. */
    gamnum_status (*solve)(gn_solver *solver, gamnum_view right, gamnum_view solution);
    gamnum_status (*row_variances)(gn_solver *solver, double *variances);
    gamnum_status (*penalty_forms)(gn_solver *solver, double *forms);
    gamnum_status (*penalty_hat)(gn_solver *solver, const int64_t *places, gamnum_view hat);
    bool (*has_hat)(const gn_solver *solver, int64_t penalty); /* NULL if it has every one */
    gamnum_status (*sandwich)(gn_solver *solver, const double *w, double *forms, double *traces);

    /* A dense method sets a p x p K with K K' = H^-1. */
    gamnum_status (*inverse_root)(gn_solver *solver, gamnum_view root);

    /* Sets the leading shard's covariance, coefficient_edf and logdet, and any roots. */
    gamnum_status (*conclude)(gn_solver *solver, const gn_point *at, double most_inflation,
                              gamnum_fit *fit);
} gn_method;

extern const gn_method gn_normal_method, gn_qr_method, gn_arrow_method;

/* What the leading shard tells the others of a factorization or a step. */
typedef struct gn_solve_report {
    double status, inflation, gain, beta_size, lost;
} gn_solve_report;

typedef struct gn_inverse_report {
    double logdet, rounding_growth;
    double data_inflation; /* the sum of X'WX(j, j) H^-1(j, j), or 0 if that is surely modest */
} gn_inverse_report;

/* The last inversion. */
typedef struct gn_inverse_parts {
    const gn_method *method; /* that made it */
    gn_inverse_report report;
    double *traces, *squares;

    /* The QR method's matrices, whose memory is taken on first use. */
    gamnum_view whole, root;     /* H^-1, only where the weights vary; and K, with H^-1 = K K' */
    gamnum_view times_penalties; /* K'E' */
    gamnum_view penalty_hat;
    void *memory;
} gn_inverse_parts;

static inline bool gn_would_cancel(const gn_inverse_parts *parts) {
    return parts->report.data_inflation > GN_STEP_INFLATION;
}

struct gn_solver {
    gn_data *data;
    gamnum_design *design;
    const gn_penalties *penalties;
    int64_t p;

    const gn_method *method;
    const char *why; /* that method, for the log */
    bool switched;   /* during the current call */
    bool used_qr;

    /* The weights_id for which each is up to date, or 0. */
    int64_t gram_id, qr_id;
    gn_arrow *arrow; /* NULL for the dense methods, which alone use the next three */
    gn_normal normal;
    gn_augmented_qr qr;
    bool gram_has_root; /* X'WX alone may be good enough to give the QR its triangle */
    bool rank_known;    /* the first solve settles it */

    gn_solve_report report;
    double *change, *dropped; /* p each, one after the other */
    double *gradient;         /* p */
    gn_inverse_parts inverse;
    void *memory;
};

void gn_switch_method(gn_solver *solver, const gn_method *method, const char *why);

/* What the dense methods share. The pass forms X'WX too, unless that is up to date. */
void gn_dense_take_sp(gn_solver *solver, const gn_point *at);
gamnum_status gn_dense_run_pass(gn_solver *solver, const gn_point *at, gn_job job);
gamnum_status gn_dense_gram_diagonal(gn_solver *solver, const gn_point *at, double *diagonal);

/* gn_solver_penalty_forms, where `solve_root` sets the leader's H^-1 E'. */
gamnum_status gn_dense_penalty_forms(gn_solver *solver,
                                     gamnum_status (*solve_root)(gn_solver *, gamnum_view),
                                     double *forms);

/* Brings a dense X'WX up to date. */
gamnum_status gn_need_gram(gn_solver *solver, const gn_point *at);

/* Gives every shard the leader's report, change and dropped columns. A numerical outcome in
 * `status` travels in the report, and only a fault ends the call. */
gamnum_status gn_send_report(gn_solver *solver, gamnum_status status);

#endif
