/* The ops, and where each one's operands sit in a job. The ops of a family share one numbering,
 * so a kernel serves several by looking at which operands are present. */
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
    X(LEAST_SQUARES, least_squares)

#define GN_OP_ID(ID, name) GN_OP_##ID,
typedef enum gn_op_id { GN_OPS(GN_OP_ID) GN_OP_COUNT } gn_op_id;
#undef GN_OP_ID

#define GN_OP_BIT(ID) (1U << GN_OP_##ID)
#define GN_CHOLESKY_OPS                                                                            \
    (GN_OP_BIT(CHOLESKY_LOWER) | GN_OP_BIT(CHOL_SOLVE) | GN_OP_BIT(CHOL_BACKSOLVE) |               \
     GN_OP_BIT(CHOL_INVERSE) | GN_OP_BIT(CHOL_LOGDET))

enum { GN_MAX_OPERANDS = 16 };

/* GN_CHOL_A holds the factor in chol_backsolve. */
enum { GN_CHOL_A, GN_CHOL_B, GN_CHOL_L, GN_CHOL_X, GN_CHOL_INVERSE, GN_CHOL_LOGDET };

enum { GN_EIG_A, GN_EIG_VALUES, GN_EIG_VECTORS };

/* GN_QR_A holds the compact form in qr_apply and qr_q. GN_QR_RESULT is the compact form, R, the
 * product, Q or the solution. The job's parameters point to a bool `transpose` in qr_apply. */
enum { GN_QR_A, GN_QR_TAU, GN_QR_B, GN_QR_RESULT };

#endif
