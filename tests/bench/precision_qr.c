/* Prints the errors of the GPU's float QR in each precision, by order and condition number. */
#include "tests/support/dense.h"
#include "tests/support/random.h"

#include <stdio.h>
#include <stdlib.h>

/* |A - QR| / |A| and |Q'Q - I|, with Q formed in double. */
static void print_errors(gamnum_view a, gamnum_view qr, gamnum_view tau) {
    gamnum_view parts[] = {dense_copy(a), dense_copy(qr), dense_lower(gamnum_transposed(qr)),
                           dense_copy(tau), dense_identity(a.cols, a.cols)};
    enum { RESIDUAL, Q, R_TRANSPOSED, TAU, DEFECT, PARTS };
    if (gn_orgqr(parts[Q], parts[TAU]) != 0) {
        abort();
    }
    subtract_product(parts[RESIDUAL], parts[Q], GN_AS_IS, parts[R_TRANSPOSED], GN_TRANSPOSE);
    subtract_product(parts[DEFECT], parts[Q], GN_TRANSPOSE, parts[Q], GN_AS_IS);
    printf("\t%.1e\t%.1e", one_norm(parts[RESIDUAL]) / one_norm(a), one_norm(parts[DEFECT]));
    for (int part = 0; part < PARTS; part++) {
        free(parts[part].data);
    }
}

static gamnum_status print_row(gamnum_context *context, int64_t n, double condition) {
    static const char *const precisions[] = {"full", "tf32", "fp16"};
    gamnum_view matrices = zero_batch(GAMNUM_F32, n, n, 3);
    gamnum_view a = item_of(matrices, 0);
    gamnum_view qr = item_of(matrices, 1);
    gamnum_view tau = gn_block(item_of(matrices, 2), 0, 0, n, 1);
    random_conditioned(a, condition, 1);
    printf("%d\t%.0e", (int)n, condition);
    gamnum_status status = GAMNUM_OK;
    for (int index = 0; index < 3 && !status; index++) {
        status = gamnum_set_option(context, "precision", precisions[index]);
        status = status ? status : gamnum_qr(context, a, qr, tau, gamnum_none());
        print_errors(a, qr, tau);
    }
    printf("\n");
    free(matrices.data);
    return status;
}

int main(void) {
    static const int64_t orders[] = {256, 1024, 2048};
    static const double conditions[] = {1e1, 1e4, 1e7};
    gamnum_context *context = NULL;
    gamnum_status status = gamnum_context_create(&context);
    status = status ? status : gamnum_set_option(context, "device", "gpu");
    printf("n\tcondition\tfull_residual\tfull_orthogonality\ttf32_residual\ttf32_orthogonality"
           "\tfp16_residual\tfp16_orthogonality\n");
    for (int row = 0; row < 9 && !status; row++) {
        status = print_row(context, orders[row / 3], conditions[row % 3]);
    }
    if (status) {
        (void)fprintf(stderr, "%s\n", context ? gamnum_message(context) : "out of memory");
    }
    gamnum_context_free(context);
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
