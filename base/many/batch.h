/* What all responses of the op reml_many share, and what it reports of each.
 *
 * The op works in n coefficients of its own, in which every penalty is diagonal and the penalized
 * ones come first. The caller's p coefficients are `basis` times those. */
#ifndef GN_BASE_MANY_BATCH_H
#define GN_BASE_MANY_BATCH_H

#include "base/family/formula.h"

/* Elements of the squares are counted with an int. */
enum { GN_BATCH_LARGEST_ORDER = 1024 };

typedef struct gn_batch_model {
    gn_row_model rows; /* its family, link and link_power */
    gamnum_criterion criterion;
    double gamma;
    double scale; /* 0 if it is to be estimated */
    double tolerance;
    int max_iterations;

    int p, n, penalized;
    bool has_intercept;                  /* X constant is 1, at no penalty */
    int penalty_count, theta_count;      /* the thetas are all of the family's */
    gamnum_theta thetas[GN_MOST_THETAS]; /* with their bounds; the upper may be infinite */

    double unpenalized; /* the order of the total penalty's null space, dropped columns and all */

    /* What log |H|, and twice a likelihood's score, gain in the caller's coefficients. */
    double hessian_shift, score_shift;
} gn_batch_model;

/* The columns of gn_batch_numbers.sp. A rival is another free penalty on one of the same columns.
 */
enum { GN_SP_GIVEN, GN_SP_LEAST, GN_SP_IS_FREE, GN_SP_HAS_RIVAL, GN_SP_COLUMNS };

/* The parts of the operand NUMBERS, each packed by columns. */
typedef struct gn_batch_numbers {
    double *diagonals;   /* n x penalty_count */
    double *sp;          /* penalty_count x GN_SP_COLUMNS */
    double *constant;    /* n: coefficients that bring X beta nearest to 1 */
    double *basis;       /* n x p: its transpose */
    double *coordinates; /* n x p: its left inverse */
} gn_batch_numbers;

GN_FORMULA int64_t gn_batch_number_count(const gn_batch_model *model) {
    int64_t n = model->n;
    return (n + GN_SP_COLUMNS) * model->penalty_count + n + 2 * n * model->p;
}

GN_FORMULA gn_batch_numbers gn_batch_numbers_in(const gn_batch_model *model, double *memory) {
    int64_t n = model->n;
    gn_batch_numbers numbers;
    numbers.diagonals = memory;
    numbers.sp = numbers.diagonals + n * model->penalty_count;
    numbers.constant = numbers.sp + (int64_t)GN_SP_COLUMNS * model->penalty_count;
    numbers.basis = numbers.constant + n;
    numbers.coordinates = numbers.basis + n * model->p;
    return numbers;
}

/* The columns of the output COEFFICIENTS. With F = H^-1 X'WX, the last two are the diagonals of F
 * and of 2 F - F F. */
enum { GN_BATCH_BETA, GN_BATCH_SE, GN_BATCH_EDF, GN_BATCH_EDF1, GN_BATCH_COLUMNS };

/* The output REPORT, whose entries mean what gamnum_fits says. The first is 1 if the response's
 * other outputs are set, and 0 if it is left to the careful path. */
enum {
    GN_CHOSEN_FINISHED,
    GN_CHOSEN_ITERATIONS,
    GN_CHOSEN_REML_ITERATIONS,
    GN_CHOSEN_ROWS_IN_USE,
    GN_CHOSEN_SATURATED,
    GN_CHOSEN_DEVIANCE,
    GN_CHOSEN_PENALIZED_DEVIANCE,
    GN_CHOSEN_EDF,
    GN_CHOSEN_LOGDET,
    GN_CHOSEN_SCALE,
    GN_CHOSEN_FLETCHER_SCALE,
    GN_CHOSEN_REML,
    GN_CHOSEN_REML_SCALE,
    GN_CHOSEN_COUNT
};

#endif
