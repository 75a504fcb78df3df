/* Smooths yearly counts: a Poisson rate for each year, with a penalty on the second differences of
 * their logs whose weight REML chooses.
 *
 *     cc fit.c $(pkg-config --cflags --libs gamnum) -lm && ./a.out
 */
#include <gamnum.h>
#include <math.h>
#include <stdio.h>

enum { N = 20 };

static const double counts[N] = {2, 1, 4, 3, 7, 9, 8, 14, 17, 13, 15, 11, 12, 7, 5, 6, 3, 4, 1, 2};

/* s = D'D, where each row of D is a second difference. */
static void add_second_differences(double s[N][N]) {
    const double difference[] = {1, -2, 1};
    for (int row = 0; row + 2 < N; row++) {
        for (int i = 0; i < 3; i++) {
            for (int j = 0; j < 3; j++) {
                s[row + i][row + j] += difference[i] * difference[j];
            }
        }
    }
}

static void print_fit(const gamnum_fit *fit) {
    printf("%ssp %.1f, edf %.2f, score %.2f\n", fit->warning, fit->sp[0], fit->edf, fit->reml);
    for (int i = 0; i < N; i++) {
        printf("count %2.0f, rate %5.2f\n", counts[i], exp(fit->eta[i]));
    }
}

int main(void) {
    double x[N][N] = {{0}};
    double s[N][N] = {{0}};
    for (int i = 0; i < N; i++) {
        x[i][i] = 1;
    }
    add_second_differences(s);
    gamnum_penalty penalty = {.s = gamnum_matrix(*s, N, N)};
    gamnum_model model = {.size = sizeof model,
                          .family = GAMNUM_FAMILY_POISSON,
                          .y = gamnum_vector(counts, N),
                          .penalties = &penalty,
                          .penalty_count = 1};

    gamnum_context *context = NULL;
    gamnum_design *design = NULL;
    gamnum_fit *fit = NULL;
    gamnum_status status = gamnum_context_create(&context);
    if (status == GAMNUM_OK) {
        status = gamnum_design_create(context, gamnum_matrix(*x, N, N), &design);
    }
    if (status == GAMNUM_OK) {
        status = gamnum_reml(design, &model, &fit);
    }
    if (status == GAMNUM_OK) {
        print_fit(fit);
    } else {
        (void)fprintf(stderr, "%s\n", gamnum_message(context));
    }
    gamnum_fit_free(fit);
    gamnum_design_free(design);
    gamnum_context_free(context);
    return status != GAMNUM_OK;
}
