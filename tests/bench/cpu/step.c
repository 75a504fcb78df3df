/* One logistic PIRLS iteration against the same in plain BLAS and LAPACK. */
#include "tests/bench/step.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

typedef struct plain_fit {
    const bench_row *row;
    step_problem problem;
    int n, p;
    double *beta, *step, *hessian, *residual, *root_weight, *scaled;
} plain_fit;

static void restart(void *data) {
    plain_fit *fit = data;
    memset(fit->beta, 0, (size_t)fit->p * sizeof(double));
}

static void iterate(void *data) {
    plain_fit *fit = data;
    const double *x = fit->problem.x.data;
    const double *y = fit->problem.y.data;
    int n = fit->n;
    int p = fit->p;
    cblas_dgemv(CblasColMajor, CblasNoTrans, n, p, 1, x, n, fit->beta, 1, 0, fit->residual, 1);
    for (int i = 0; i < n; i++) {
        double mu = 1 / (1 + exp(-fit->residual[i]));
        fit->root_weight[i] = sqrt(mu * (1 - mu));
        fit->residual[i] = y[i] - mu;
    }
    for (int64_t j = 0; j < p; j++) {
        for (int64_t i = 0; i < n; i++) {
            fit->scaled[i + j * n] = fit->root_weight[i] * x[i + j * n];
        }
    }
    cblas_dsyrk(CblasColMajor, CblasLower, CblasTrans, p, n, 1, fit->scaled, n, 0, fit->hessian, p);
    cblas_dgemv(CblasColMajor, CblasTrans, n, p, 1, x, n, fit->residual, 1, 0, fit->step, 1);
    for (int64_t j = 0; j < p; j++) {
        fit->hessian[j + j * p] += fit->problem.ridge;
        fit->step[j] -= fit->problem.ridge * fit->beta[j];
    }
    int info = LAPACKE_dposv_work(LAPACK_COL_MAJOR, 'L', p, 1, fit->hessian, p, fit->step, p);
    bench_require(fit->row, info ? GAMNUM_NOT_POSITIVE_DEFINITE : GAMNUM_OK);
    cblas_daxpy(p, 1, fit->step, 1, fit->beta, 1);
}

static void fetch(void *data, double *beta) {
    const plain_fit *fit = data;
    memcpy(beta, fit->beta, (size_t)fit->p * sizeof(double));
}

static double *doubles(int64_t rows, int64_t cols) {
    return bench_batch(GAMNUM_F64, rows, cols, 1).data;
}

static void run_step(bench_row *row) {
    int64_t n = row->size[0];
    int64_t p = row->size[1];
    plain_fit fit = {.row = row,
                     .problem = make_step_problem(row),
                     .n = (int)n,
                     .p = (int)p,
                     .beta = doubles(p, 1),
                     .step = doubles(p, 1),
                     .hessian = doubles(p, p),
                     .residual = doubles(n, 1),
                     .root_weight = doubles(n, 1),
                     .scaled = doubles(n, p)};
    const step_peer peers[] = {{"syrk+posv", restart, iterate, fetch, &fit}, {0}};
    compare_steps(row, &fit.problem, peers);
}

const bench_suite bench_cpu_step = {"cpu-step", run_step, 2,
                                    "f64:100000x20 f64:100000x100 f64:100000x500"};
