/* Fits one logistic model whose rows are spread over MPI ranks.
 *
 *     mpicc sharded.c $(pkg-config --cflags --libs gamnum) -lm && mpiexec -n 2 ./a.out
 *
 * With any argument, the cubic is in raw calendar years, which sends the fit down the QR path.
 */
#include <gamnum.h>
#include <limits.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 20000, COLUMNS = 4 };

static int sum_over_ranks(double *values, int64_t length, void *user_data) {
    (void)user_data;
    return length > INT_MAX || MPI_Allreduce(MPI_IN_PLACE, values, (int)length, MPI_DOUBLE, MPI_SUM,
                                             MPI_COMM_WORLD) != MPI_SUCCESS;
}

/* A real program would read its own rows here. */
static void make_rows(int64_t first, int64_t rows, int in_years, double *x, double *y) {
    for (int64_t i = 0; i < rows; i++) {
        double row = (double)(first + i);
        double time = 2 * row / ROWS - 1;
        for (int j = 0; j < COLUMNS; j++) {
            x[i + j * rows] = pow(in_years ? 1960 + 60 * time : time, j);
        }
        y[i] = fmod(row * sqrt(2), 1) < 0.5 + 0.3 * sin(3 * time);
    }
}

int main(int argc, char **argv) {
    int rank = 0;
    int ranks = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    int64_t first = (int64_t)ROWS * rank / ranks;
    int64_t rows = (int64_t)ROWS * (rank + 1) / ranks - first;
    double *x = calloc((size_t)rows + 1, (COLUMNS + 1) * sizeof *x);
    gamnum_context *context = NULL;
    gamnum_design *design = NULL;
    if (!x || gamnum_context_create(&context) != GAMNUM_OK ||
        gamnum_design_create(context, gamnum_matrix(x, rows, COLUMNS), &design) != GAMNUM_OK ||
        gamnum_design_shard(design, rank, ranks, sum_over_ranks, NULL) != GAMNUM_OK) {
        (void)fprintf(stderr, "%s\n", context ? gamnum_message(context) : "out of memory");
        free(x);
        return MPI_Abort(MPI_COMM_WORLD, 1);
    }
    double *y = x + rows * COLUMNS;
    make_rows(first, rows, argc > 1, x, y);

    /* Every rank gets the same status and figures, and eta for its own rows. */
    gamnum_model model = {
        .size = sizeof model, .family = GAMNUM_FAMILY_BINOMIAL, .y = gamnum_vector(y, rows)};
    gamnum_fit *fit = NULL;
    gamnum_status status = gamnum_pirls(design, &model, &fit);
    if (status != GAMNUM_OK) {
        (void)fprintf(stderr, "rank %d: %s\n", rank, gamnum_message(context));
    } else if (rank == 0) {
        printf("used_qr %d\ndeviance %.6f\nedf %.6f\nlogdet %.6f\neta_1 %.6f\n", fit->used_qr,
               fit->deviance, fit->edf, fit->logdet, fit->eta[0]);
    }
    gamnum_fit_free(fit);
    gamnum_design_free(design);
    gamnum_context_free(context);
    free(x);
    MPI_Finalize();
    return status != GAMNUM_OK;
}
