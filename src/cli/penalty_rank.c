#include "src/cli/penalty_rank.h"

#include "src/cli/files/messages.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The range of significant digits that suggests rounding. Shorter numbers were probably typed and
 * are exact, and longer ones are as good as a double. */
enum { FEWEST_ROUNDED = 4, MOST_ROUNDED = 14 };

/* Up to this many digits, an eigenvalue near DBL_EPSILON shows that the entries are exact. With
 * more, rounding errors are themselves that small. */
enum { MOST_PROVABLY_EXACT = 10 };

static bool has_digits(double value, int digits) {
    char text[32];
    (void)snprintf(text, sizeof text, "%.*g", digits, value);
    return strtod(text, NULL) == value;
}

/* The most significant digits in any entry; at most a float's, if every entry is a float. */
static int significant_digits(const cli_matrix *s) {
    int digits = 1;
    bool floats = true;
    for (int64_t i = 0; i < s->rows * s->cols && (digits <= MOST_ROUNDED || floats); i++) {
        double value = s->data[i];
        floats &= fabs(value) <= FLT_MAX && (float)value == value;
        while (value != 0 && digits <= MOST_ROUNDED && !has_digits(value, digits)) {
            digits++;
        }
    }
    return floats && digits > FLT_DIG + 1 ? FLT_DIG + 1 : digits;
}

/* Scales s to a unit diagonal, with a 1 in rows of zeros too. Returns the result's 1-norm. */
static double scale_to_unit_diagonal(const cli_matrix *s, const cli_matrix *scaled) {
    double norm = 0;
    for (int64_t j = 0; j < s->cols; j++) {
        double sum = 0;
        for (int64_t i = 0; i < s->rows; i++) {
            double size = sqrt(fabs(*cli_at(s, i, i))) * sqrt(fabs(*cli_at(s, j, j)));
            *cli_at(scaled, i, j) = size > 0 ? *cli_at(s, i, j) / size : i == j;
            sum += fabs(*cli_at(scaled, i, j));
        }
        norm = fmax(norm, sum);
    }
    return norm;
}

/* An eigenvalue that is zero to a double's precision suggests that nothing was rounded. But
 * rounding may spare one null vector and not the next, which then lies far below the real ones. */
static bool has_clear_rank(const double *ascending, int64_t count, double norm, int digits) {
    double zero = 16 * DBL_EPSILON * norm;
    double rounding = 5 * pow(10, -digits) * norm;
    if (count == 0 || ascending[0] > rounding || ascending[0] < -fmax(rounding, 1e-7)) {
        return true; /* the library refuses one that is plainly indefinite */
    }
    bool exact = digits <= MOST_PROVABLY_EXACT && fabs(ascending[0]) <= zero;
    for (int64_t k = 1; k + 1 < count && ascending[k] <= rounding; k++) {
        exact &= ascending[k] <= zero || ascending[k + 1] < 100 * ascending[k];
    }
    return exact;
}

bool cli_require_clear_rank(gamnum_context *context, const cli_matrix *s) {
    int digits = significant_digits(s);
    if (digits < FEWEST_ROUNDED || digits > MOST_ROUNDED) {
        return true;
    }
    cli_matrix scaled = {0};
    if (!cli_matrix_create(&scaled, s->name, s->rows, s->cols + 1)) {
        return false;
    }
    double norm = scale_to_unit_diagonal(s, &scaled);
    double *values = cli_at(&scaled, 0, s->cols);
    bool ok =
        cli_succeeded(context,
                      gamnum_syevd(context, gamnum_matrix(scaled.data, s->rows, s->cols),
                                   gamnum_vector(values, s->rows), gamnum_none(), gamnum_none()),
                      s->name);
    bool clear = has_clear_rank(values, s->rows, norm, digits);
    free(scaled.data);
    return ok && (clear || CLI_FAIL("%s: %d digits are too few to tell this penalty's rank, which "
                                    "choosing sp needs: save it with 17",
                                    s->name, digits));
}
