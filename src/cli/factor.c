/* solve, chol, eig and qr. */
#include "src/cli/commands.h"
#include "src/cli/files/folder.h"
#include "src/cli/files/matrix_market.h"
#include "src/cli/files/messages.h"
#include "src/cli/files/writer.h"

#include <stdlib.h>

/* How many matrices of an input's size a call holds, with LAPACK's workspace. */
enum { COPIES = 2, COPIES_WITH_VECTORS = 4 };

static bool read_symmetric(const char *path, int copies, cli_symmetry_scale scale_by,
                           cli_matrix *a) {
    return cli_read_matrix(path, copies, a) && cli_require_symmetric(a, scale_by);
}

static bool print(const cli_arguments *arguments, const cli_matrix *result) {
    cli_write_matrix(stdout, result, arguments->output.triplets, NULL);
    return true;
}

bool cli_solve(gamnum_context *context, const cli_arguments *arguments) {
    cli_matrix a = {0};
    cli_matrix b = {0};
    bool ok = read_symmetric(arguments->operand[0], COPIES, CLI_BY_DIAGONAL, &a) &&
              cli_read_matrix(arguments->operand[1], COPIES, &b) && cli_require_rows_of(&b, &a) &&
              cli_succeeded(context,
                            gamnum_chol_solve(context, cli_view(&a), cli_view(&b), cli_view(&b),
                                              gamnum_none(), gamnum_none()),
                            a.name) &&
              print(arguments, &b);
    free(a.data);
    free(b.data);
    return ok;
}

bool cli_chol(gamnum_context *context, const cli_arguments *arguments) {
    cli_matrix a = {0};
    bool ok =
        read_symmetric(arguments->operand[0], COPIES, CLI_BY_DIAGONAL, &a) &&
        cli_succeeded(context,
                      gamnum_cholesky_lower(context, cli_view(&a), cli_view(&a), gamnum_none()),
                      a.name) &&
        print(arguments, &a);
    free(a.data);
    return ok;
}

bool cli_eig(gamnum_context *context, const cli_arguments *arguments) {
    const char *folder = arguments->output.folder;
    const cli_result_files files = {(const char *[]){"vectors.mtx"}, 1, 1};
    cli_matrix a = {0};
    cli_matrix values = {0};
    bool ok = cli_folder_check(&arguments->output, files) &&
              read_symmetric(arguments->operand[0], folder ? COPIES_WITH_VECTORS : COPIES,
                             CLI_BY_LARGEST_ENTRY, &a) &&
              cli_matrix_create(&values, a.name, a.rows, 1) &&
              cli_succeeded(context,
                            gamnum_syevd(context, cli_view(&a), cli_view(&values),
                                         folder ? cli_view(&a) : gamnum_none(), gamnum_none()),
                            a.name);
    ok = ok && cli_folder_write(&arguments->output, files, &a) && print(arguments, &values);
    free(a.data);
    free(values.data);
    return ok;
}

/* Fills r and q, overwriting a. */
static bool factor_with_q(gamnum_context *context, cli_matrix *a, cli_matrix *r, cli_matrix *q) {
    cli_matrix tau = {0};
    bool ok =
        cli_matrix_create(&tau, a->name, r->rows, 1) &&
        cli_matrix_create(q, a->name, a->rows, r->rows) &&
        cli_succeeded(context,
                      gamnum_qr(context, cli_view(a), cli_view(a), cli_view(&tau), gamnum_none()),
                      a->name) &&
        cli_succeeded(context,
                      gamnum_qr_q(context, cli_view(a), cli_view(&tau), cli_view(q), gamnum_none()),
                      a->name);
    for (int64_t j = 0; ok && j < r->cols; j++) {
        for (int64_t i = 0; i <= j && i < r->rows; i++) {
            *cli_at(r, i, j) = *cli_at(a, i, j);
        }
    }
    free(tau.data);
    return ok;
}

/* The CPU and the GPU may give R's rows opposite signs, so fix them by the diagonal.
 * Subtracting from zero never gives -0. */
static void make_diagonal_nonnegative(cli_matrix *r, cli_matrix *q) {
    for (int64_t k = 0; k < r->rows; k++) {
        if (*cli_at(r, k, k) >= 0) {
            continue;
        }
        for (int64_t j = k; j < r->cols; j++) {
            *cli_at(r, k, j) = 0 - *cli_at(r, k, j);
        }
        for (int64_t i = 0; i < q->rows; i++) {
            *cli_at(q, i, k) = 0 - *cli_at(q, i, k);
        }
    }
}

bool cli_qr(gamnum_context *context, const cli_arguments *arguments) {
    const char *folder = arguments->output.folder;
    const cli_result_files files = {(const char *[]){"q.mtx"}, 1, 1};
    cli_matrix a = {0};
    cli_matrix r = {0};
    cli_matrix q = {0};
    bool ok = cli_folder_check(&arguments->output, files) &&
              cli_read_matrix(arguments->operand[0], folder ? COPIES_WITH_VECTORS : COPIES, &a) &&
              cli_matrix_create(&r, a.name, a.rows < a.cols ? a.rows : a.cols, a.cols);
    if (ok && folder) {
        ok = factor_with_q(context, &a, &r, &q);
    } else if (ok) {
        gamnum_status status = gamnum_qr_r(context, cli_view(&a), cli_view(&r), gamnum_none());
        ok = cli_succeeded(context, status, a.name);
    }
    if (ok) {
        make_diagonal_nonnegative(&r, &q);
        ok = cli_folder_write(&arguments->output, files, &q) && print(arguments, &r);
    }
    free(a.data);
    free(r.data);
    free(q.data);
    return ok;
}
