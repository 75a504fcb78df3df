/* The solver owns a fit's Hessian H = X'WX + S. It chooses a method, passes over X when what it
 * holds is not up to date for the point that it is given, and survives the loss of a device.
 *
 * Every call is collective. The leading shard alone does the p x p work. */
#ifndef GN_FIT_SOLVER_SOLVER_H
#define GN_FIT_SOLVER_SOLVER_H

#include "src/fit/pass.h"
#include "src/fit/penalty.h"
#include "src/fit/solver/results.h"

typedef struct gn_solver gn_solver;

/* gn_solver_close is due even if this fails, and takes NULL. */
gamnum_status gn_solver_open(gn_solver **made, gn_data *data, const gn_penalties *penalties);
void gn_solver_close(gn_solver *solver);

typedef struct gn_arrow_facts {
    int64_t shared_count;
    double trial_flops; /* about what one trial of the smoothing search costs */
    bool may_hand_over; /* to a dense method, later in the fit */
} gn_arrow_facts;

/* Sets the facts only if it is. */
bool gn_solver_is_arrow(const gn_solver *solver, gn_arrow_facts *facts);

/* Forgets the Hessian, the rank and the choice of method, as for a new start. */
void gn_solver_restart(gn_solver *solver);

/* Follows a change in the penalties' sp. `at` is where the next step will start. */
void gn_solver_take_sp(gn_solver *solver, const gn_point *at);

/* Runs the caller's pirls_pass at a point that a step may start from. If that step will need X'WX,
 * it is formed in the same pass. */
gamnum_status gn_solver_run_pass(gn_solver *solver, const gn_point *at, gn_job job);

/* Sets *step, which lasts until the next call. GAMNUM_NOT_POSITIVE_DEFINITE comes only where
 * gn_may_be_indefinite, and asks for weights nearer to Fisher's. */
gamnum_status gn_solver_find_step(gn_solver *solver, const gn_point *at, gn_step *step);

/* |diag(X'WX)| with ones for zeros, on the leading shard. */
gamnum_status gn_solver_gram_diagonal(gn_solver *solver, const gn_point *at, double *diagonal);

/* Inverts H at the point of the last step. The next calls then use that inverse. */
gamnum_status gn_solver_invert(gn_solver *solver, const gn_point *at, gn_inverse *inverse);

/* The same, at about twice the cost. It also sets the leader's `slopes`, roughly, to those of the
 * inverse's squares as every log sp rises together. */
gamnum_status gn_solver_invert_with_slopes(gn_solver *solver, const gn_point *at,
                                           gn_inverse *inverse, double *slopes);

/* diag(X H^-1 X') and diag(X H^-1 S H^-1 X'), for this shard's rows. The second needs a penalty. */
gamnum_status gn_solver_row_variances(gn_solver *solver, double *variances);
gamnum_status gn_solver_penalty_forms(gn_solver *solver, double *forms);

/* solution (p x k) = H^-1 right, on the leading shard. Both are column-major. */
gamnum_status gn_solver_solve(gn_solver *solver, gamnum_view right, gamnum_view solution);

/* Writes the lower triangle of E H^-1 E', on the leading shard. Row i of E goes to places[i], which
 * rise, or nowhere if that is negative. It must be for a penalty that the solver has no hat for. */
gamnum_status gn_solver_penalty_hat(gn_solver *solver, const int64_t *places, gamnum_view hat);
bool gn_solver_has_hat(const gn_solver *solver, int64_t penalty);

/* For the arrow solver, with M = H^-1 X' diag(w) X H^-1: diag(X M X') for this shard's rows, and on
 * the leading shard trace(M S(j)) for each penalty. */
gamnum_status gn_solver_sandwich(gn_solver *solver, const double *w, double *forms, double *traces);

/* For the others: sets a packed p x p K with K K' = H^-1, on every shard. */
gamnum_status gn_solver_inverse_root(gn_solver *solver, gamnum_view root);

/* Sets a fit's covariance, coefficient_edf, logdet, rank, dropped, used_qr and roots, at Fisher's
 * weights, and leaves diag(H^-1) in its se. The normal equations serve only below `most_inflation`.
 */
gamnum_status gn_solver_conclude(gn_solver *solver, const gn_point *at, double most_inflation,
                                 gamnum_fit *fit);

#endif
