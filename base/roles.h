/* The ops, and the role of each operand: its index in a job. Related ops share one numbering, so
 * a kernel serves several by looking at which operands are present. */
#ifndef GN_BASE_ROLES_H
#define GN_BASE_ROLES_H

#define GN_OPS(X)                                                                                  \
    X(CHOLESKY_LOWER, cholesky_lower)                                                              \
    X(CHOL_SOLVE, chol_solve)                                                                      \
    X(CHOL_BACKSOLVE, chol_backsolve)                                                              \
    X(CHOL_INVERSE, chol_inverse)                                                                  \
    X(CHOL_LOGDET, chol_logdet)                                                                    \
    X(SYEVD, syevd)                                                                                \
    X(QR, qr)                                                                                      \
    X(QR_R, qr_r)                                                                                  \
    X(QR_APPLY, qr_apply)                                                                          \
    X(QR_Q, qr_q)                                                                                  \
    X(LEAST_SQUARES, least_squares)                                                                \
    X(DESIGN_MULTIPLY, design_multiply)                                                            \
    X(DESIGN_CROSSPROD, design_crossprod)                                                          \
    X(DESIGN_VARIANCES, design_variances)                                                          \
    X(PIRLS_PASS, pirls_pass)                                                                      \
    X(PIRLS_QR, pirls_qr)                                                                          \
    X(PIRLS_MANY, pirls_many)                                                                      \
    X(REML_MANY, reml_many)                                                                        \
    X(SCALE_HESSIAN, scale_hessian)                                                                \
    X(INVERT_HESSIAN, invert_hessian)                                                              \
    X(PENALTY_TRACES, penalty_traces)                                                              \
    X(GRAM_ROOT, gram_root)

#define GN_OP_ID(ID, name) GN_OP_##ID,
typedef enum gn_op_id { GN_OPS(GN_OP_ID) GN_OP_COUNT } gn_op_id;
#undef GN_OP_ID

#define GN_OP_BIT(ID) (1U << GN_OP_##ID)
#define GN_CHOLESKY_OPS                                                                            \
    (GN_OP_BIT(CHOLESKY_LOWER) | GN_OP_BIT(CHOL_SOLVE) | GN_OP_BIT(CHOL_BACKSOLVE) |               \
     GN_OP_BIT(CHOL_INVERSE) | GN_OP_BIT(CHOL_LOGDET))
#define GN_QR_OPS                                                                                  \
    (GN_OP_BIT(QR) | GN_OP_BIT(QR_R) | GN_OP_BIT(QR_APPLY) | GN_OP_BIT(QR_Q) |                     \
     GN_OP_BIT(LEAST_SQUARES))

/* The design ops that need no row of X itself, where that is held as terms. */
#define GN_COMPACT_OPS                                                                             \
    (GN_OP_BIT(DESIGN_MULTIPLY) | GN_OP_BIT(DESIGN_CROSSPROD) | GN_OP_BIT(DESIGN_VARIANCES) |      \
     GN_OP_BIT(PIRLS_PASS))

enum { GN_MAX_OPERANDS = 16 };

/* GN_CHOL_A holds the factor in chol_backsolve. */
enum { GN_CHOL_A, GN_CHOL_B, GN_CHOL_L, GN_CHOL_X, GN_CHOL_INVERSE, GN_CHOL_LOGDET };

enum { GN_EIG_A, GN_EIG_VALUES, GN_EIG_VECTORS };

/* GN_QR_A holds the compact form in qr_apply and qr_q. GN_QR_RESULT is the compact form, R, the
 * product, Q or the solution. The job's parameters point to a bool `transpose` in qr_apply. */
enum { GN_QR_A, GN_QR_TAU, GN_QR_B, GN_QR_RESULT };

/* The design ops go by rows of X (m x n), in double. They report no outcome: NaN and infinity
 * flow into the results, also from rows of zero weight, and the caller looks for them there.
 *
 * design_multiply
 *     RESULT (m x k) = X B.
 * design_variances
 *     RESULT (m x 1) = diag(X B X'), from the lower triangle of B.
 * design_crossprod
 *     GRAM = lower(X' diag(W) X) and XTV (n x k) = X' V. An absent W is all ones.
 * pirls_pass
 *     The job's parameters point to a gn_row_model. Each row goes through gn_row_at with Y, W
 *     (the prior weight; 1 if absent), OFFSET and X B (each 0 if absent). That gives its eta,
 *     weight and score, and adds to SUMS (1 x GN_SUM_COUNT). The optional outputs are
 *     GRAM = lower(X' diag(weight) X), XTV (n x 1) = X' score and RESULT (m x 1) = eta.
 * pirls_qr
 *     From the inputs of pirls_pass, ROOT = the R of a QR of diag(sqrt(max(weight, 0))) X. It is
 *     n x n and zero below the diagonal, even when m < n. Chunks do not add: each replaces ROOT
 *     by the R of [ROOT; its own rows]. */
enum {
    GN_DESIGN_X,
    GN_DESIGN_B,
    GN_DESIGN_W,
    GN_DESIGN_V,
    GN_DESIGN_Y,
    GN_DESIGN_OFFSET,
    GN_DESIGN_RESULT,
    GN_DESIGN_GRAM,
    GN_DESIGN_XTV,
    GN_DESIGN_SUMS,
    GN_DESIGN_ROOT
};

/* pirls_many fits each item of Y (m x 1) to the one X (m x n, finite) by the fast path of
 * fast_fit.h, in double. Its parameters point to a gn_many_model. An item's W, OFFSET, PENALTY (the
 * total S, lower triangle) and THETA (1 x 1) are its own if present, or else the shared ones, or
 * else 1, 0 and the model's theta; one of the penalties is always there. Anything but X may hold
 * NaN. No item fails: REPORT (1 x k, with k = GN_REPORT_COUNT) says whether BETA and SE (n x 1)
 * were reached. */
enum {
    GN_MANY_X,
    GN_MANY_Y,
    GN_MANY_W,
    GN_MANY_OFFSET,
    GN_MANY_PENALTY,
    GN_MANY_THETA,
    GN_MANY_SHARED_W,
    GN_MANY_SHARED_OFFSET,
    GN_MANY_SHARED_PENALTY,
    GN_MANY_BETA,
    GN_MANY_SE,
    GN_MANY_REPORT
};

/* reml_many chooses the smoothing parameters, thetas and scale of each item of Y (m x 1), in which
 * NaN is a missing value, by the decisions of base/many. Its parameters point to a gn_batch_model,
 * and X (m x n, finite, column-major and never terms) and NUMBERS are as base/many/batch.h says. W
 * and OFFSET are as in pirls_many, with the same roles. No item fails: REPORT (1 x k, with k =
 * GN_CHOSEN_COUNT) says whether the others were reached. They are COEFFICIENTS (p x
 * GN_BATCH_COLUMNS), PARAMETERS (one column: each sp, then each theta; absent if there are none),
 * and optionally COVARIANCE = H^-1 and INFORMATION = X'WX (p x p, both triangles). */
enum {
    GN_MANY_COEFFICIENTS = GN_MANY_BETA,
    GN_MANY_NUMBERS = GN_MANY_REPORT + 1,
    GN_MANY_PARAMETERS,
    GN_MANY_COVARIANCE,
    GN_MANY_INFORMATION
};

/* The Hessian ops take one item of packed doubles, and never fail it: NaN flows into the results.
 * Their parameters point to a gn_hessian_parameters. NUMBERS is the field of its penalties.
 *
 * scale_hessian
 *     H = A + PENALTY (lower triangles) + the penalties' S, each 0 if absent. SCALE(j) is
 *     gn_hessian_scale of H(j, j), or 0 where DROPPED (n x 1, optional) is nonzero. RESULT(i, j) is
 *     SCALE(i) H(i, j) SCALE(j) plus the ridge on the diagonal, except that a dropped row and
 * column are the identity's. PENALTY alone may have any layout. invert_hessian A is the Cholesky
 * factor L of such a result, and SCALE an input. RESULT = H^-1 and ROOT = diag(SCALE) L'^-1 are
 * optional. DIAGONALS (n x 2) gets that of L, and with RESULT that of (L L')^-1. penalty_traces A
 * is H^-1, with both triangles. For c penalties S(j), each with its sp, RESULT (c x (c + 1)) has
 * trace(A S(j) A S(k)), and in its last column trace(A S(j)). gram_root A is a result of
 * scale_hessian that may be singular, and SCALE an input. ROOT gets an R with R'R = H, by a pivoted
 * Cholesky factorization that stops at GN_LEAST_PIVOT. Its dropped columns are zero. */
enum {
    GN_HESSIAN_A,
    GN_HESSIAN_PENALTY,
    GN_HESSIAN_NUMBERS,
    GN_HESSIAN_DROPPED,
    GN_HESSIAN_SCALE,
    GN_HESSIAN_RESULT,
    GN_HESSIAN_ROOT,
    GN_HESSIAN_DIAGONALS
};

typedef struct gn_hessian_parameters {
    const struct gn_penalties *penalties; /* read only where NUMBERS is present */
    double ridge;
} gn_hessian_parameters;

#define GN_LEAST_PIVOT 0x1p-50 /* 4 eps */

#endif
