/* The careful path: a pivoted QR of the data's triangle R stacked on the penalties' root E, so that
 * H = R'R + E'E is never formed. Nothing here is collective. */
#ifndef GN_FIT_SOLVER_AUGMENTED_QR_H
#define GN_FIT_SOLVER_AUGMENTED_QR_H

#include "src/fit/penalty.h"

typedef struct gn_stack_row {
    double size;
    int64_t source; /* a row of R, or p plus a row of E */
} gn_stack_row;

/* Largest first. With its rows in that order and its columns pivoted, Householder QR perturbs each
 * row only in proportion to that row (Cox and Higham), so a huge penalty swamps nothing. */
void gn_sort_rows(gn_stack_row *rows, int64_t count);

typedef struct gn_stack {
    gamnum_context *context;
    const gn_penalties *penalties;
    int64_t p, rows, rank, lost;

    /* The caller fills r. With has_deduction, H is less deduction' deduction. */
    gamnum_view r, deduction;
    bool has_deduction;

    double *data_norms; /* of R's columns */
    double inflation;   /* a lower bound, from the factor's diagonal */

    /* Row i of the factored matrix is row sorted[i].source, and column k is column columns[k]
     * divided by norms[columns[k]]. The first `rank` columns are in use. */
    gamnum_view unsorted, qr;
    gn_stack_row *sorted;
    int *columns, *pivots;
    double *norms, *tau, *side, *e_beta, *damping, *memory;
} gn_stack;

/* A zeroed stack may be closed, and one that failed to open must be. */
gamnum_status gn_stack_open(gn_stack *stack, gamnum_context *context,
                            const gn_penalties *penalties);
void gn_stack_close(gn_stack *stack);

/* Sets the mask of dropped columns (nonzero for those). Working weights can span more digits than a
 * double has, so the rank is judged from `plain`, the triangle at the prior weights; r only says
 * how large the data are beside the penalties. `plain` may be r, and is otherwise overwritten. */
gamnum_status gn_stack_reveal(gn_stack *stack, gamnum_view plain, double *dropped);

/* Factors the columns that are not dropped, less any that the working weights have lost: steps
 * leave those alone. GAMNUM_NOT_POSITIVE_DEFINITE can come only from a deduction. */
gamnum_status gn_stack_factor(gn_stack *stack, const double *dropped);

/* step = H^-1 (score - S beta), and *gain = step' H step. */
gamnum_status gn_stack_solve(gn_stack *stack, const double *beta, const double *score, double *step,
                             double *gain);

double gn_stack_logdet(const gn_stack *stack);

/* Sets the p x p root, with H^-1 = root root'. */
void gn_stack_inverse_root(gn_stack *stack, gamnum_view root);

/* Sets H^-1 (p x p), diag(H^-1 R'R) and log |H|. Lost columns join the mask, and the factor is used
 * up. */
gamnum_status gn_stack_conclude(gn_stack *stack, double *dropped, double *inverse, double *edf,
                                double *logdet);

#endif
