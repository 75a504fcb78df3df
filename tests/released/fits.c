/* X has orthogonal columns, so every answer has a closed form. With weights of 2, X'WX = 8 I. Less
 * its offset, y is X (3, 2, 1) and a residual whose weighted sum of squares is 2. */
#include "checks.h"

static const double x[] = {1, 1, 1, 1, 1, -1, 1, -1, 1, 1, -1, -1};
static const double ones[] = {1, 1, 1, 1};
static const double twos[] = {2, 2, 2, 2};
static const double y[] = {7.5, 2.5, 4.5, 1.5, 14, 4, 8, 2}; /* and a response twice as far out */

/* What follows a released struct in a caller's memory is garbage, and must not be read. */
typedef struct problem {
    gamnum_model model;
    unsigned char after_model[512];
    gamnum_penalty penalties[2];
    unsigned char after_penalties[512];
} problem;

/* The penalties make H = diag(8, 16, 32). */
static gamnum_model *ridge_model(problem *memory) {
    memset(memory, 0x7f, sizeof *memory);
    memory->penalties[0] = (gamnum_penalty){.s = gamnum_vector(ones, 1), .first = 1, .sp = 8};
    memory->penalties[1] =
        (gamnum_penalty){.s = gamnum_vector(twos, 1), .first = 2, .sp = 12, .fixed = 1};
    memory->model = (gamnum_model){.size = sizeof(gamnum_model),
                                   .y = gamnum_vector(y, 4),
                                   .weights = gamnum_vector(twos, 4),
                                   .offset = gamnum_vector(ones, 4),
                                   .penalties = memory->penalties,
                                   .penalty_count = 2};
    return &memory->model;
}

/* With one shard, the values are their own sums. */
static int count_sums(double *values, int64_t length, void *calls) {
    EXPECT(values && length > 0);
    ++*(int *)calls;
    return 0;
}

static void check_products(gamnum_design *design) {
    double rows[4] = {0};
    double gram[9] = {0};
    double columns[3] = {0};
    gamnum_view w = gamnum_vector(twos, 4);
    gamnum_view xtwx = gamnum_matrix(gram, 3, 3);
    gamnum_view b = gamnum_vector((double[]){3, 2, 1}, 3);
    EXPECT_OK(gamnum_design_multiply(design, b, gamnum_vector(rows, 4)));
    EXPECT_VALUES(rows, 6, 2, 4, 0);
    EXPECT_OK(gamnum_design_crossprod(design, w, gamnum_vector(rows, 4), xtwx,
                                      gamnum_vector(columns, 3)));
    EXPECT_VALUES(gram, 8, 0, 0, 0, 8, 0, 0, 0, 8);
    EXPECT_VALUES(columns, 12, 8, 4);
    EXPECT_OK(gamnum_design_variances(design, xtwx, gamnum_vector(rows, 4)));
    EXPECT_VALUES(rows, 24, 24, 24, 24);
    double ridge = -1;
    EXPECT_OK(gamnum_newton_step(design, w, b, xtwx, 1, gamnum_vector(columns, 3), &ridge));
    EXPECT_VALUES(columns, 3 / 16., 2 / 16., 1 / 16.);
    EXPECT(ridge == 0);

    int calls = 0;
    EXPECT_OK(gamnum_design_shard(design, 0, 1, count_sums, &calls));
    EXPECT_OK(gamnum_design_crossprod(design, w, gamnum_none(), xtwx, gamnum_none()));
    EXPECT(calls > 0 && gram[0] == 8);
    EXPECT_OK(gamnum_design_shard(design, 0, 1, NULL, NULL));
}

static int remember(const gamnum_progress *progress, void *last) {
    *(gamnum_progress *)last = *progress;
    return 0;
}

static void check_pirls(gamnum_design *design) {
    problem memory;
    gamnum_model *model = ridge_model(&memory);
    gamnum_progress last = {0};
    model->progress = remember;
    model->progress_data = &last;
    gamnum_fit *fit = NULL;
    if (!EXPECT_OK(gamnum_pirls(design, model, &fit))) {
        return;
    }
    double scale = 14.5 / (4 - 1.75);
    EXPECT(fit->status == GAMNUM_OK && fit->n == 4 && fit->p == 3 && fit->rank == 3);
    EXPECT(fit->iterations >= 1 && fit->iterations <= 3 && fit->saturated == 0 && !fit->used_qr);
    EXPECT_NEAR(fit->deviance, 14.5);
    EXPECT_NEAR(fit->penalized_deviance, 24);
    EXPECT_NEAR(fit->edf, 1.75);
    EXPECT_NEAR(fit->logdet, log(8 * 16 * 32));
    EXPECT_NEAR(fit->scale, scale);
    EXPECT_VALUES(fit->beta, 3, 1, 0.25);
    EXPECT_VALUES(fit->eta, 5.25, 3.25, 4.75, 2.75);
    EXPECT_VALUES(fit->se, sqrt(scale / 8), sqrt(scale / 16), sqrt(scale / 32));
    EXPECT_VALUES(fit->coefficient_edf, 1, 0.5, 0.25);
    EXPECT_VALUES(fit->covariance, 1 / 8., 0, 0, 0, 1 / 16., 0, 0, 0, 1 / 32.);
    EXPECT_TEXT(fit->warning, "");
    EXPECT(fit->penalty_count == 2);
    EXPECT_VALUES(fit->sp, 8, 12);
    EXPECT(isnan(fit->reml) && fit->reml_iterations == 0 && !fit->reml_hessian);
    EXPECT(last.iteration >= 1 && last.iteration <= fit->iterations);
    EXPECT_NEAR(last.deviance, 14.5);
    EXPECT_NEAR(last.penalized_deviance, 24);
    gamnum_fit_free(fit);
}

/* With t = sp / (8 + sp) for the free penalty, the score is
 * (32 t + 8) / (2 scale) + 3/2 log(2 pi scale) - log(t) / 2 + log(8 * 32 / 24) / 2 - 2 log(2),
 * which is least at t = 1/8 and a scale of 4. */
static void check_reml(gamnum_design *design) {
    problem memory;
    gamnum_fit *fit = NULL;
    if (!EXPECT_OK(gamnum_reml(design, ridge_model(&memory), &fit))) {
        return;
    }
    EXPECT_WITHIN(fit->sp[0], 8 / 7., 2e-3);
    EXPECT(fit->sp[1] == 12 && fit->reml_iterations > 1 && fit->reml_iterations < 50);
    EXPECT_WITHIN(fit->reml_scale, 4, 2e-3);
    EXPECT_WITHIN(fit->reml, 1.5 + 1.5 * log(8 * acos(-1)) + log(8 * 8 * 32 / 24.) / 2 - 2 * log(2),
                  1e-6);
    double hessian[] = {49 / 128., 0, -7 / 16., 0, 0, 0, -7 / 16., 0, 1.5};
    for (int i = 0; i < LENGTH(hessian); i++) {
        EXPECT_WITHIN(fit->reml_hessian[i], hessian[i], 2e-3);
    }
    gamnum_fit_free(fit);
}

/* The second response has H = diag(8, 32, 16). */
static void check_many(gamnum_design *design) {
    problem memory;
    gamnum_model *model = ridge_model(&memory);
    gamnum_progress last = {0};
    model->y.cols = 2;
    model->each_sp = gamnum_matrix((double[]){8, 12, 24, 4}, 2, 2);
    model->progress = remember;
    model->progress_data = &last;
    gamnum_fits *fits = NULL;
    if (!EXPECT_OK(gamnum_pirls_many(design, model, &fits))) {
        return;
    }
    EXPECT(fits->p == 3 && fits->count == 2 && last.finished == 2 && last.count == 2);
    EXPECT(fits->status[1] == GAMNUM_OK && fits->rank[1] == 3 && fits->saturated[1] == 0);
    EXPECT(fits->iterations[1] >= 1 && fits->iterations[1] <= 3);
    EXPECT_VALUES(fits->deviance, 14.5, 88);
    EXPECT_VALUES(fits->penalized_deviance, 24, 120);
    EXPECT_VALUES(fits->edf, 1.75, 1.75);
    EXPECT_VALUES(fits->logdet, log(4096), log(4096));
    EXPECT_VALUES(fits->scale, 14.5 / 2.25, 88 / 2.25);
    EXPECT_VALUES(fits->beta, 3, 1, 0.25, 6, 1, 1);
    EXPECT_NEAR(fits->se[4], sqrt(88 / 2.25 / 32));
    gamnum_fits_free(fits);
}

/* An intercept alone fits the mean, which here is 1/4. */
static const double quarters[] = {0.125, 0.375, 0.125, 0.375};

static void check_families(gamnum_design *intercept) {
    const struct {
        gamnum_family family;
        gamnum_link link;
        double eta;
    } cases[] = {{GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_DEFAULT, 0.25},
                 {GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_LOG, -log(4)},
                 {GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_INVERSE, 4},
                 {GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_DEFAULT, -log(3)},
                 {GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_LOGIT, -log(3)},
                 {GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_PROBIT, -0.674489750196},
                 {GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_CLOGLOG, log(-log(0.75))},
                 {GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_CAUCHIT, -1},
                 {GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_LOG, -log(4)},
                 {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_DEFAULT, -log(4)},
                 {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_IDENTITY, 0.25},
                 {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_SQRT, 0.5},
                 {GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_DEFAULT, 4},
                 {GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_IDENTITY, 0.25},
                 {GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_LOG, -log(4)},
                 {GAMNUM_FAMILY_NEGBIN, GAMNUM_LINK_DEFAULT, -log(4)},
                 {GAMNUM_FAMILY_NEGBIN, GAMNUM_LINK_IDENTITY, 0.25},
                 {GAMNUM_FAMILY_NEGBIN, GAMNUM_LINK_SQRT, 0.5}};
    for (int i = 0; i < LENGTH(cases); i++) {
        gamnum_model model = {.size = sizeof model,
                              .family = cases[i].family,
                              .link = cases[i].link,
                              .theta = cases[i].family == GAMNUM_FAMILY_NEGBIN ? 2 : 0,
                              .y = gamnum_vector(quarters, 4)};
        gamnum_fit *fit = NULL;
        if (EXPECT_OK(gamnum_pirls(intercept, &model, &fit))) {
            EXPECT_WITHIN(fit->beta[0], cases[i].eta, 1e-5);
        }
        gamnum_fit_free(fit);
    }
}

/* The intercept's variance is (1 + mu / theta) / (n mu). */
static void check_theta_and_limits(gamnum_design *intercept) {
    gamnum_model model = {.size = sizeof model,
                          .family = GAMNUM_FAMILY_NEGBIN,
                          .y = gamnum_vector(quarters, 4),
                          .each_theta = gamnum_vector((double[]){0.25}, 1)};
    gamnum_fits *fits = NULL;
    if (EXPECT_OK(gamnum_pirls_many(intercept, &model, &fits))) {
        EXPECT_WITHIN(fits->se[0], sqrt(2), 1e-5);
    }
    gamnum_fits_free(fits);

    model.each_theta = gamnum_none();
    model.theta = 0.125;
    model.start = gamnum_vector((double[]){-log(4)}, 1);
    model.max_iterations = 1;
    gamnum_fit *fit = NULL;
    if (EXPECT_OK(gamnum_pirls(intercept, &model, &fit))) {
        EXPECT_NEAR(fit->se[0], sqrt(3));
    }
    gamnum_fit_free(fit);

    model.start = gamnum_vector((double[]){-1}, 1);
    model.max_iterations = 2;
    EXPECT(gamnum_pirls(intercept, &model, &fit) == GAMNUM_NOT_CONVERGED);
    EXPECT(fit && fit->status == GAMNUM_NOT_CONVERGED);
    gamnum_fit_free(fit);
    model.tolerance = 0.1;
    EXPECT_OK(gamnum_pirls(intercept, &model, &fit));
    gamnum_fit_free(fit);
}

/* The second column is zero, and the first separates the classes. */
static void check_warnings(gamnum_design *degenerate) {
    gamnum_model model = {.size = sizeof model,
                          .family = GAMNUM_FAMILY_BINOMIAL,
                          .y = gamnum_vector((double[]){1, 0, 1, 0}, 4)};
    gamnum_fit *fit = NULL;
    if (EXPECT_OK(gamnum_pirls(degenerate, &model, &fit))) {
        EXPECT(fit->rank == 1 && fit->dropped[0] == 1 && fit->saturated == 4);
        EXPECT(strstr(fit->warning, "separat") != NULL);
    }
    gamnum_fit_free(fit);
}

void check_designs_and_fits(gamnum_context *context) {
    static const double degenerate[8] = {1, -1, 1, -1};
    const struct {
        void (*check)(gamnum_design *);
        const double *x;
        int64_t p;
    } checks[] = {{check_products, x, 3},
                  {check_pirls, x, 3},
                  {check_reml, x, 3},
                  {check_many, x, 3},
                  {check_families, ones, 1},
                  {check_theta_and_limits, ones, 1},
                  {check_warnings, degenerate, 2}};
    for (int i = 0; i < LENGTH(checks); i++) {
        gamnum_design *design = NULL;
        if (EXPECT_OK(gamnum_design_create(context, gamnum_matrix(checks[i].x, 4, checks[i].p),
                                           &design))) {
            checks[i].check(design);
        }
        gamnum_design_free(design);
    }
}
