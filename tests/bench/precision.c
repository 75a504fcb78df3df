/* Prints the errors of the GPU's Cholesky in each precision, by order and condition number.
 *
 *   bench-precision N...
 */
#include "base/elements.h"
#include "base/text.h"
#include "tests/support/dense.h"
#include "tests/support/random.h"
#include "tests/support/residuals.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static gamnum_context *context;
static char precision_used[16];

static void note_precision(const gamnum_event *event, void *unused) {
    (void)unused;
    gn_format(precision_used, sizeof precision_used, "%s", event->precision);
}

static void require_ok(gamnum_status status) {
    if (status != GAMNUM_OK) {
        (void)fprintf(stderr, "%s: %s\n", gamnum_status_name(status), gamnum_message(context));
        exit(EXIT_FAILURE);
    }
}

static gamnum_view as_floats(gamnum_view doubles) {
    gamnum_view floats = zero_batch(GAMNUM_F32, doubles.rows, doubles.cols, 1);
    for (int64_t at = 0; at < gn_elements(doubles); at++) {
        ((float *)floats.data)[at] = (float)((const double *)doubles.data)[at];
    }
    return floats;
}

/* Undoes the residual measures' division by their limit. */
static double relative(double error, gamnum_view a) {
    return error * 20 * (double)a.rows * epsilon_of(a.type);
}

static double distance(gamnum_view x, gamnum_view truth) {
    double sum = 0;
    for (int64_t i = 0; i < x.rows; i++) {
        sum += fabs(gn_element(x, i, 0) - gn_element(truth, i, 0));
    }
    return sum / one_norm(truth);
}

static void print_float_errors(gamnum_view a, gamnum_view b, gamnum_view truth) {
    gamnum_view narrow = as_floats(a);
    gamnum_view l = zero_batch(GAMNUM_F32, a.rows, a.rows, 1);
    gamnum_view x = as_floats(b);
    gamnum_status status = gamnum_chol_solve(context, narrow, x, x, l, gamnum_none());
    if (status == GAMNUM_NOT_POSITIVE_DEFINITE) {
        printf("\t%s\t\t\n", gamnum_status_name(status));
    } else {
        require_ok(status);
        printf("\t%s\t%.1e\t%.1e\n", precision_used, relative(cholesky_error(narrow, l), narrow),
               distance(x, truth));
    }
    free(narrow.data);
    free(l.data);
    free(x.data);
}

static void print_rows(int64_t n, double condition) {
    static const char *const precisions[] = {"full", "tf32", "fp16"};
    gamnum_view a = zero_batch(GAMNUM_F64, n, n, 1);
    gamnum_view columns = zero_batch(GAMNUM_F64, n, 1, 3);
    gamnum_view b = item_of(columns, 0);
    gamnum_view truth = item_of(columns, 1);
    random_conditioned(a, condition, 1);
    random_fill(b, 2);
    for (int index = 0; index < 3; index++) {
        gamnum_view x = index == 0 ? truth : item_of(columns, 2);
        require_ok(gamnum_set_option(context, "precision", precisions[index]));
        require_ok(gamnum_chol_solve(context, a, b, x, gamnum_none(), gamnum_none()));
        printf("%d\t%.0e\t%s\t%s\t%.1e", (int)n, condition, precisions[index], precision_used,
               relative(solve_error(a, b, x), a));
        print_float_errors(a, b, truth);
    }
    free(a.data);
    free(columns.data);
}

int main(int argc, char **argv) {
    static const double conditions[] = {1e2, 1e3, 1e4, 1e5, 1e6, 1e10, 1e14};
    require_ok(gamnum_context_create(&context));
    require_ok(gamnum_set_option(context, "device", "gpu"));
    gamnum_set_log(context, note_precision, NULL);
    printf("n\tcondition\tprecision\tf64_used\tf64_backward\tf32_used\tf32_factor\tf32_solution\n");
    for (int argument = 1; argument < argc; argument++) {
        double n = 0;
        if (!gn_parse_number(argv[argument], &n) || !(n >= 1 && n <= INT16_MAX)) {
            (void)fprintf(stderr, "%s is not an order from 1 to %d\n", argv[argument], INT16_MAX);
            return EXIT_FAILURE;
        }
        for (size_t index = 0; index < sizeof conditions / sizeof *conditions; index++) {
            print_rows((int64_t)n, conditions[index]);
        }
    }
    gamnum_context_free(context);
    return EXIT_SUCCESS;
}
