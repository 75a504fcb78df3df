#include "src/cli/commands.h"

#define FLAG(name) (1U << CLI_##name)

const cli_command cli_commands[] = {
    {"solve", "A.mtx B.mtx", 2, FLAG(TRIPLETS), "Print X, where A X = B and A is positive definite",
     cli_solve, CLI_CALLS_BLAS},
    {"chol", "A.mtx", 1, FLAG(TRIPLETS), "Print the lower Cholesky factor of A", cli_chol,
     CLI_CALLS_BLAS},
    {"eig", "A.mtx", 1, FLAG(OUT) | FLAG(TRIPLETS),
     "Print symmetric A's eigenvalues; --out adds vectors.mtx", cli_eig, CLI_CALLS_BLAS},
    {"qr", "A.mtx", 1, FLAG(OUT) | FLAG(TRIPLETS), "Print R, where A = Q R; --out adds q.mtx",
     cli_qr, CLI_CALLS_BLAS},
    {"fit", "X.mtx y.mtx", 2,
     FLAG(PENALTY) | FLAG(SP) | FLAG(MIN_SP) | FLAG(H) | FLAG(METHOD) | FLAG(GAMMA) | FLAG(SCALE) |
         FLAG(FAMILY) | FLAG(LINK) | FLAG(THETA) | FLAG(WEIGHTS) | FLAG(OFFSET) | FLAG(TOLERANCE) |
         FLAG(MAX_ITERATIONS) | FLAG(OUT) | FLAG(TRIPLETS),
     "Fit a penalized GLM; --out adds beta.mtx, eta.mtx and se.mtx", cli_fit, CLI_CALLS_BLAS},
    {"route", "OP --p N", 1, FLAG(P) | FLAG(ROWS) | FLAG(BATCH) | FLAG(NRHS),
     "Say where chol_solve, cholesky_lower, syevd or another op would run", cli_route,
     CLI_ONLY_REPORTS},
    {"doctor", "", 0, 0, "Report on the BLAS, the GPUs and the options, with advice", cli_doctor,
     CLI_ONLY_REPORTS},
    {"calibrate", "", 0, 0, "Measure where the GPU starts to pay, and save that", cli_calibrate,
     CLI_CALLS_BLAS},
    {0},
};
