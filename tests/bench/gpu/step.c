/* One logistic PIRLS iteration against the same in plain cuBLAS and cuSOLVER, and a whole fit
 * against gamnum's own CPU route. */
#include "tests/bench/step.h"
#include "tests/bench/gpu/elementwise.h"
#include "tests/bench/gpu/suites.h"

#include <stdio.h>

static const double one = 1;
static const double zero = 0;

typedef struct plain_fit {
    int n, p;
    bool by_syrk;
    double ridge;
    const double *x, *y, *ones;
    double *beta, *step, *hessian, *residual, *scale, *scaled, *work;
    int work_length, *info;
} plain_fit;

static void restart(void *data) {
    const plain_fit *fit = data;
    CUDA(cudaMemset(fit->beta, 0, (size_t)fit->p * sizeof(double)));
}

static void iterate(void *data) {
    const plain_fit *fit = data;
    const int n = fit->n;
    const int p = fit->p;
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
    const double minus_ridge = -fit->ridge;
    cublasHandle_t blas = vendor.blas;
    CUDA(cublasDgemv(blas, CUBLAS_OP_N, n, p, &one, fit->x, n, fit->beta, 1, &zero, fit->residual,
                     1));
    launch_logistic(n, fit->y, fit->residual, fit->scale, fit->by_syrk);
    CUDA(cublasDdgmm(blas, CUBLAS_SIDE_LEFT, n, p, fit->x, n, fit->scale, 1, fit->scaled, n));
    if (fit->by_syrk) {
        CUDA(cublasDsyrk(blas, lower, CUBLAS_OP_T, p, n, &one, fit->scaled, n, &zero, fit->hessian,
                         p));
    } else {
        CUDA(cublasDgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, p, p, n, &one, fit->x, n, fit->scaled, n,
                         &zero, fit->hessian, p));
    }
    CUDA(cublasDgemv(blas, CUBLAS_OP_T, n, p, &one, fit->x, n, fit->residual, 1, &zero, fit->step,
                     1));
    CUDA(cublasDaxpy(blas, p, &fit->ridge, fit->ones, 1, fit->hessian, p + 1));
    CUDA(cublasDaxpy(blas, p, &minus_ridge, fit->beta, 1, fit->step, 1));
    CUDA(cusolverDnDpotrf(vendor.solver, lower, p, fit->hessian, p, fit->work, fit->work_length,
                          fit->info));
    CUDA(cusolverDnDpotrs(vendor.solver, lower, p, 1, fit->hessian, p, fit->step, p, fit->info));
    CUDA(cublasDaxpy(blas, p, &one, fit->step, 1, fit->beta, 1));
    CUDA(cudaStreamSynchronize(NULL));
}

static void fetch(void *data, double *beta) {
    const plain_fit *fit = data;
    bench_copy(gamnum_vector(fit->beta, fit->p), gamnum_vector(beta, fit->p));
}

static double *doubles(int64_t rows, int64_t cols) {
    return bench_device_batch(GAMNUM_F64, rows, cols, 1).data;
}

static void run_step(bench_row *row) {
    const step_problem problem = make_step_problem(row);
    const int64_t n = problem.x.rows;
    const int64_t p = problem.x.cols;
    gamnum_view ones = bench_batch(GAMNUM_F64, p, 1, 1);
    for (int64_t j = 0; j < p; j++) {
        set_element(ones, j, 0, 0, 1);
    }
    plain_fit by_gemm = {.n = (int)n,
                         .p = (int)p,
                         .ridge = problem.ridge,
                         .x = bench_upload(problem.x).data,
                         .y = bench_upload(problem.y).data,
                         .ones = bench_upload(ones).data,
                         .beta = doubles(p, 1),
                         .step = doubles(p, 1),
                         .hessian = doubles(p, p),
                         .residual = doubles(n, 1),
                         .scale = doubles(n, 1),
                         .scaled = doubles(n, p),
                         .info = bench_device_bytes(sizeof(int))};
    CUDA(cusolverDnDpotrf_bufferSize(vendor.solver, CUBLAS_FILL_MODE_LOWER, by_gemm.p,
                                     by_gemm.hessian, by_gemm.p, &by_gemm.work_length));
    by_gemm.work = doubles(by_gemm.work_length, 1);
    plain_fit by_syrk = by_gemm;
    by_syrk.by_syrk = true;
    by_syrk.beta = doubles(p, 1);
    const step_peer peers[] = {{"dgmm+syrk", restart, iterate, fetch, &by_syrk},
                               {"dgmm+gemm", restart, iterate, fetch, &by_gemm},
                               {0}};
    compare_steps(row, &problem, peers);
}

typedef struct whole_fits {
    bench_row *row;
    step_problem problem;
    gamnum_fit *fit[2]; /* by gamnum_backend */
} whole_fits;

static void fit_on(whole_fits *fits, gamnum_backend backend) {
    const bench_row *row = fits->row;
    const gamnum_model model = {
        .size = sizeof model, .family = GAMNUM_FAMILY_BINOMIAL, .y = fits->problem.y};
    gamnum_design *design = NULL;
    gamnum_fit_free(fits->fit[backend]);
    bench_require(row,
                  gamnum_set_option(row->context, "device", backend == GAMNUM_GPU ? "gpu" : "cpu"));
    bench_require(row, gamnum_design_create(row->context, fits->problem.x, &design));
    bench_require(row, gamnum_pirls(design, &model, &fits->fit[backend]));
    gamnum_design_free(design);
}

static void fit_on_gpu(void *fits) { fit_on(fits, GAMNUM_GPU); }
static void fit_on_cpu(void *fits) { fit_on(fits, GAMNUM_CPU); }

static double free_megabytes(void) {
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    CUDA(cudaMemGetInfo(&free_bytes, &total_bytes));
    return 1e-6 * (double)free_bytes;
}

/* The memory is the pool's growth, so it is the fit's own only in a program's first row. */
static void run_fit(bench_row *row) {
    whole_fits fits = {row, make_step_problem(row), {NULL}};
    bench_require(row, gamnum_warm_up(row->context));
    const double before = free_megabytes();
    const bench_side sides[] = {
        {"gamnum", fit_on_gpu, NULL}, {"device=cpu", fit_on_cpu, NULL}, {0}};
    bench_compare(row, sides, &fits);
    const int64_t n = fits.problem.x.rows;
    row->error = relative_gap(gamnum_vector(fits.fit[GAMNUM_GPU]->eta, n),
                              gamnum_vector(fits.fit[GAMNUM_CPU]->eta, n)) /
                 1e-6;
    printf("# %d iterations; %.0f MB on the device\n", (int)fits.fit[GAMNUM_GPU]->iterations,
           before - free_megabytes());
    gamnum_fit_free(fits.fit[GAMNUM_GPU]);
    gamnum_fit_free(fits.fit[GAMNUM_CPU]);
}

const bench_suite bench_gpu_step = {"gpu-step", run_step, 2,
                                    "f64:1000000x100 f64:1000000x500 f64:200000x2000"};
const bench_suite bench_gpu_fit = {"gpu-fit", run_fit, 2, "f64:100000x500 f64:1000000x500"};
