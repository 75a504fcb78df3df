#include "tests/fit/problem.h"

#include "base/elements.h"
#include "base/family/table.h"

#include <math.h>

#define PAIR(family, link)                                                                         \
    { GAMNUM_FAMILY_##family, GAMNUM_LINK_##link }

const family_and_link every_pair[PAIR_COUNT] = {
    PAIR(GAUSSIAN, IDENTITY), PAIR(GAUSSIAN, LOG),    PAIR(GAUSSIAN, INVERSE),
    PAIR(BINOMIAL, LOGIT),    PAIR(BINOMIAL, PROBIT), PAIR(BINOMIAL, CLOGLOG),
    PAIR(BINOMIAL, CAUCHIT),  PAIR(BINOMIAL, LOG),    PAIR(POISSON, LOG),
    PAIR(POISSON, IDENTITY),  PAIR(POISSON, SQRT),    PAIR(GAMMA, INVERSE),
    PAIR(GAMMA, IDENTITY),    PAIR(GAMMA, LOG),       PAIR(NEGBIN, LOG),
    PAIR(NEGBIN, IDENTITY),   PAIR(NEGBIN, SQRT)};

family_and_link table_pair(int index) {
    family_and_link found = {0};
    int count = 0;
    for (gamnum_family family = 0; gamnum_family_name(family); family++) {
        for (gamnum_link link = 0; gamnum_link_name(link); link++) {
            if (gn_family_of(family).links >> link & 1 && count++ == index) {
                found = (family_and_link){family, link};
            }
        }
    }
    require(count == TABLE_PAIR_COUNT, "the table has %d pairs", count);
    return found;
}

gamnum_model model_for(family_and_link pair) {
    static const gamnum_theta of_t[] = {{.value = 4, .fixed = 1}, {.value = 2.5, .fixed = 1}};
    gamnum_model model = {.size = sizeof model,
                          .family = pair.family,
                          .link = pair.link,
                          .link_power = pair.link == GAMNUM_LINK_POWER ? 0.3 : 0};
    switch (pair.family) {
    case GAMNUM_FAMILY_NEGBIN: model.theta = 1.5; break;
    case GAMNUM_FAMILY_TWEEDIE: model.theta = 1.4; break;
    case GAMNUM_FAMILY_BETA: model.theta = 8; break;
    case GAMNUM_FAMILY_QUASI: model.theta = 2.5; break;
    case GAMNUM_FAMILY_SCALED_T:
        model.thetas = of_t;
        model.theta_count = 2;
        break;
    default: break;
    }
    return model;
}

gamnum_view scratch_matrix(int64_t rows, int64_t cols) {
    return scratch_batch(GAMNUM_F64, rows, cols, 1);
}

gamnum_view scratch_copy(gamnum_view view) {
    gamnum_view copy = scratch_matrix(view.rows, view.cols);
    gn_copy(view, copy, GN_ALL);
    return copy;
}

/* Not the family's own distribution, which a fit does not need. */
static double draw(gamnum_family family, double mean, double noise) {
    switch (family) {
    case GAMNUM_FAMILY_BETA: return 1 / (1 + 12 / mean * exp(noise));
    case GAMNUM_FAMILY_SCALED_T: return mean + 1.5 * tan(1.3 * noise);
    case GAMNUM_FAMILY_TWEEDIE: return noise < -0.95 ? 0 : mean * exp(0.6 * noise);
    case GAMNUM_FAMILY_QUASIBINOMIAL:
    case GAMNUM_FAMILY_BINOMIAL: return (noise + 1) / 2 < mean / (12 + mean);
    case GAMNUM_FAMILY_QUASIPOISSON:
    case GAMNUM_FAMILY_POISSON: return floor(fmax(mean + 2 * noise * sqrt(mean), 0) + 0.5);
    case GAMNUM_FAMILY_NEGBIN: return floor(-mean * log((noise + 1) / 2));
    default: return mean * exp(0.6 * noise);
    }
}

void draw_response(fit_problem *problem, double level, uint64_t seed) {
    gamnum_view x = problem->x;
    problem->model.y = scratch_matrix(x.rows, 1);
    for (int64_t i = 0; i < x.rows; i++) {
        double mean = level * exp(0.4 * sin(2 * *cell(x, i, gn_min(x.cols - 1, 1))));
        *cell(problem->model.y, i, 0) =
            draw(problem->model.family, mean, random_at(seed, (uint64_t)i));
    }
}

fit_problem random_problem(family_and_link pair, int64_t n, int64_t p, uint64_t seed) {
    fit_problem problem = {.x = scratch_matrix(n, p), .model = model_for(pair)};
    random_fill(problem.x, seed);
    gn_fill(gn_block(problem.x, 0, 0, n, 1), 1);
    draw_response(&problem, 6, seed + 1000);
    return problem;
}

void add_weights_and_offset(fit_problem *problem, uint64_t seed) {
    gamnum_model *model = &problem->model;
    model->weights = scratch_matrix(problem->x.rows, 1);
    model->offset = scratch_matrix(problem->x.rows, 1);
    for (int64_t i = 0; i < problem->x.rows; i++) {
        *cell(model->weights, i, 0) = floor(2 + 2 * random_at(seed, (uint64_t)i));
        *cell(model->offset, i, 0) = 0.02 * random_at(seed + 1, (uint64_t)i);
    }
}

void add_differences(fit_problem *problem, int64_t first, int64_t size, int order, double sp) {
    gamnum_view root = scratch_matrix(size - order, size);
    for (int64_t row = 0; row < root.rows; row++) {
        double coefficient = 1;
        for (int k = 0; k <= order; k++) {
            *cell(root, row, row + k) = coefficient;
            coefficient = -coefficient * (order - k) / (k + 1);
        }
    }
    gamnum_view s = scratch_matrix(size, size);
    gn_gemm(1, root, GN_TRANSPOSE, root, GN_AS_IS, 0, s);
    problem->roots[problem->model.penalty_count] = root;
    problem->penalties[problem->model.penalty_count++] = (gamnum_penalty){s, first, sp};
}

fit_problem smooth_problem(family_and_link pair, int64_t n) {
    fit_problem problem = random_problem(pair, n, 20, 21);
    add_weights_and_offset(&problem, 22);
    for (int64_t i = 0; i < n; i++) {
        double place = 5 + 5 * random_at(24, (uint64_t)i);
        double effect = 0.4 * sin(0.6 * place);
        for (int64_t k = 1; k <= 10; k++) {
            *cell(problem.x, i, 1 + k) = fmax(1 - fabs(place - (double)k), 0);
        }
        for (int64_t j = 12; j < 20; j++) {
            effect += 0.08 * sin((double)j) * *cell(problem.x, i, j);
        }
        if (pair.family ==
            GAMNUM_FAMILY_BINOMIAL) { /* its rows say less, and its log link has an edge */
            effect = 2.5 * effect - (pair.link == GAMNUM_LINK_LOG ? 1.5 : 0);
        }
        *cell(problem.model.y, i, 0) =
            draw(pair.family, 6 * exp(effect), random_at(25, (uint64_t)i));
    }
    add_differences(&problem, 2, 10, 2, 0);
    add_differences(&problem, 12, 8, 1, 0);
    add_differences(&problem, 14, 6, 0, 0);
    problem.reml = true;
    return problem;
}

void fix_sp(fit_problem *problem, const gamnum_fit *fit) {
    for (int64_t j = 0; j < fit->penalty_count; j++) {
        problem->penalties[j].sp = fit->sp[j];
        problem->penalties[j].fixed = true;
    }
}

gamnum_model model_of(const fit_problem *problem) {
    gamnum_model model = problem->model;
    model.penalties = problem->penalties;
    return model;
}

const gamnum_fit *fit_with_status(const fit_problem *problem, gamnum_status status) {
    static gamnum_fit *fit;
    gamnum_fit *previous = fit; /* its beta may be the start */
    gamnum_design *design = NULL;
    gamnum_model model = model_of(problem);
    assert_ok(gamnum_design_create(test_context(), problem->x, &design));
    gamnum_status actual = (problem->reml ? gamnum_reml : gamnum_pirls)(design, &model, &fit);
    gamnum_design_free(design);
    gamnum_fit_free(previous);
    require(actual == status, "%s with the %s link gave %s, not %s: %s",
            gamnum_family_name(model.family), gamnum_link_name(model.link),
            gamnum_status_name(actual), gamnum_status_name(status), gamnum_message(test_context()));
    require(fit ? fit->status == status : status != GAMNUM_OK, "the fit and its status disagree");
    return fit;
}

const gamnum_fit *fit_ok(const fit_problem *problem) { return fit_with_status(problem, GAMNUM_OK); }

const gamnum_fit *first_search(fit_problem problem) {
    problem.model.max_iterations = 30;
    return fit_ok(&problem);
}
