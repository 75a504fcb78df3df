/* Fits a smooth curve and a random effect of 5000 levels to 200000 rows, with no model matrix.
 *
 *     cc terms.c $(pkg-config --cflags --libs gamnum) -lm && ./a.out
 */
#include <gamnum.h>
#include <math.h>
#include <stdio.h>

enum { N = 200000, SPLINES = 20, GROUPS = 5000 };

static double x[N], y[N];
static int32_t group[N];

/* A sine, a shift for each group, and a chirp that stands for noise. */
static void simulate(void) {
    for (int i = 0; i < N; i++) {
        x[i] = (i + 0.5) / N;
        group[i] = i % GROUPS;
        y[i] = sin(6 * x[i]) + 0.3 * cos(group[i]) + sin(1.7 * i * i);
    }
}

int main(void) {
    simulate();

    /* The basis is the B-splines themselves, so its table is the identity. They sum to one, which
     * gives the model its intercept. */
    static double knots[SPLINES + 4], table[SPLINES][SPLINES], roughness[SPLINES][SPLINES];
    for (int k = 0; k < SPLINES + 4; k++) {
        knots[k] = (k - 3.0) / (SPLINES - 3);
    }
    for (int k = 0; k < SPLINES; k++) {
        table[k][k] = 1;
        roughness[k][k] = k == 0 || k == SPLINES - 1 ? 1 : 2;
        if (k > 0) {
            roughness[k - 1][k] = -1;
        }
    }
    const double one = 1;

    gamnum_margin curve = {GAMNUM_MARGIN_CUBIC, gamnum_matrix(*table, SPLINES, SPLINES), .x = x,
                           .knots = knots};
    gamnum_margin effect = {GAMNUM_MARGIN_INDICATOR, .cols = GROUPS, .index = group};
    gamnum_term terms[] = {{.size = sizeof *terms, .margins = &curve, .margin_count = 1},
                           {.size = sizeof *terms, .margins = &effect, .margin_count = 1}};
    gamnum_penalty penalties[] = {
        {.s = gamnum_matrix(*roughness, SPLINES, SPLINES)},
        {.s = gamnum_vector(&one, 1), .first = SPLINES, .repeats = GROUPS}};
    gamnum_model model = {.size = sizeof model,
                          .y = gamnum_vector(y, N),
                          .penalties = penalties,
                          .penalty_count = 2,
                          .wants_factored = 1};

    gamnum_context *context = NULL;
    gamnum_design *design = NULL;
    gamnum_fit *fit = NULL;
    gamnum_status status = gamnum_context_create(&context);
    if (status == GAMNUM_OK) {
        status = gamnum_design_create_from_terms(context, N, terms, 2, &design);
    }
    if (status == GAMNUM_OK) {
        status = gamnum_reml(design, &model, &fit);
    }
    if (status == GAMNUM_OK) {
        printf("sd of the noise %.2f, of the groups %.2f\n", sqrt(fit->scale),
               sqrt(fit->scale / fit->sp[1]));
    } else {
        (void)fprintf(stderr, "%s\n", gamnum_message(context));
    }
    gamnum_fit_free(fit);
    gamnum_design_free(design);
    gamnum_context_free(context);
    return status != GAMNUM_OK;
}
