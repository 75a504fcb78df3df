/* Which path a fit takes. The slower ones give the same answers, so no other test would notice. */
#include "base/elements.h"
#include "base/family/family.h"
#include "cpu/design/row_block.h"
#include "cpu/simd/levels.h"
#include "tests/fit/problem.h"

#include <stdlib.h>
#include <string.h>

enum { ROWS = 4000, COLUMNS = 40 };

static const family_and_link poisson = {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG};

typedef struct traffic {
    int64_t x_bytes;
    int passes, qr_passes, x_uploads, hessian_uploads, notes;
} traffic;

static void count_traffic(const gamnum_event *event, void *data) {
    traffic *seen = data;
    bool is_pass = event->rows > event->cols;
    seen->passes += is_pass;
    seen->qr_passes += strcmp(event->op, "pirls_qr") == 0;
    seen->x_uploads += is_pass && event->bytes_to_device >= seen->x_bytes;
    /* Half of a matrix is the least that a triangle can be. */
    seen->hessian_uploads += !is_pass && event->bytes_to_device >= 4 * event->cols * event->cols;
    seen->notes += *event->note != '\0';
}

static traffic traffic_of(const fit_problem *problem) {
    traffic seen = {.x_bytes = gn_bytes(problem->x)};
    gamnum_set_log(test_context(), count_traffic, &seen);
    fit_ok(problem);
    gamnum_set_log(test_context(), NULL, NULL);
    return seen;
}

START_TEST(an_easy_fit_needs_only_the_normal_equations) {
    fit_problem problem = random_problem(every_pair[_i], 300, 7, 1);
    add_differences(&problem, 1, 6, 1, 3);
    traffic seen = traffic_of(&problem);
    require(seen.passes > 0 && seen.qr_passes == 0 && seen.notes == 0, "%d QR passes and %d notes",
            seen.qr_passes, seen.notes);
}
END_TEST

START_TEST(a_dropped_column_returns_the_fit_to_the_normal_equations) {
    fit_problem problem = random_problem(poisson, 300, 7, 1);
    gn_fill(gn_block(problem.x, 0, 6, 300, 1), 1);
    traffic seen = traffic_of(&problem);
    /* One pass has the weights, and one without them decides the rank. */
    require(seen.qr_passes == 2 && seen.passes > 5, "%d QR passes of %d", seen.qr_passes,
            seen.passes);
}
END_TEST

START_TEST(x_and_the_hessian_stay_on_the_device) {
    fit_problem problem = random_problem(poisson, ROWS, COLUMNS, 1);
    add_differences(&problem, 1, COLUMNS - 1, 1, 3);
    traffic seen = traffic_of(&problem);
    int once = backend_under_test() == ON_GPU;
    require(seen.passes > 2 && seen.x_uploads == once, "X was sent %d times", seen.x_uploads);
    /* That one is the penalty. */
    require(seen.hessian_uploads == once, "%d matrices were sent", seen.hessian_uploads);
}
END_TEST

START_TEST(x_streams_through_a_device_that_is_too_small) {
    fit_problem problem = random_problem(poisson, ROWS, COLUMNS, 1);
    double deviance = fit_ok(&problem)->deviance;
    assert_ok(gamnum_set_option(test_context(), "gpu_memory_limit", "1M"));
    traffic seen = traffic_of(&problem);
    require(seen.passes > 2 && seen.x_uploads == (backend_under_test() == ON_GPU ? seen.passes : 0),
            "X was sent in %d passes of %d", seen.x_uploads, seen.passes);
    require_near(fit_ok(&problem)->deviance / deviance, 1, 1e-12);
}
END_TEST

/* Only the vector loops write the rows that pad a block. */
START_TEST(each_family_has_a_vector_loop_at_its_fast_link) {
    enum { USED = GN_ROW_GROUP - 1 };
    family_and_link pair = every_pair[_i];
    fit_problem problem = random_problem(pair, USED, 1, 1);
    gn_row_model model = {
        .family = pair.family, .link = pair.link, .weights = GN_NEWTON, .theta = {1.5}};
    double beta = pair.family == GAMNUM_FAMILY_BINOMIAL ? -0.7 : 0.7;
    double sums[GN_SUM_COUNT] = {0};
    gn_block_rows rows = {0};
    void *memory = GN_WORKSPACE(GN_BLOCK_ROWS_ARRAYS(rows, GN_ROW_GROUP));
    require(memory, "no memory");
    gn_load_rows(&rows, problem.model.y, gamnum_none(), gamnum_none(), 0, USED);
    rows.weight[USED] = NAN;
    gn_evaluate_rows(&model, problem.x, &beta, &rows, sums);
    bool is_due = pair.link == gn_family_of(pair.family).fast_link &&
                  gn_simd_level_in_use() != GN_SIMD_BASELINE;
    require((rows.weight[USED] == 0) == is_due, "the %s loop ran", is_due ? "scalar" : "vector");
    for (int i = 0; i < USED; i++) {
        gn_row row = gn_row_at(&model, rows.y[i], 1, 0, beta, sums);
        require_near(rows.weight[i], row.weight, 1e-13 * (1 + fabs(row.weight)));
        require_near(rows.score[i], row.score, 1e-13 * (1 + fabs(row.score)));
    }
    free(memory);
}
END_TEST

/* Only the BLAS needs the weights replaced by their roots. */
START_TEST(the_blas_forms_only_wide_grams) {
    int64_t p = _i ? 1024 : 200;
    gamnum_view x = scratch_matrix(GN_ROW_GROUP, p);
    gamnum_view w = scratch_matrix(GN_ROW_GROUP, 1);
    gamnum_view gram = scratch_matrix(p, p);
    gn_fill(x, 1);
    gn_fill(w, 4);
    double *scratch = gn_allocate(gn_block_scratch_length(x.rows, p), sizeof(double));
    gn_add_gram(x, w.data, scratch, gram.data);
    free(scratch);
    require_near(*cell(gram, p - 1, 0), 4 * GN_ROW_GROUP, 0);
    require_near(*cell(w, 0, 0), _i ? 2 : 4, 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("paths");
    TCase *solvers = add_case(suite, "solvers");
    tcase_add_loop_test(solvers, an_easy_fit_needs_only_the_normal_equations, 0, PAIR_COUNT);
    tcase_add_test(solvers, a_dropped_column_returns_the_fit_to_the_normal_equations);
    TCase *residency = add_case(suite, "residency");
    tcase_add_test(residency, x_and_the_hessian_stay_on_the_device);
    tcase_add_test(residency, x_streams_through_a_device_that_is_too_small);
    TCase *vectors = add_case(suite, "vectors");
    tcase_add_loop_test(vectors, each_family_has_a_vector_loop_at_its_fast_link, 0, PAIR_COUNT);
    tcase_add_loop_test(vectors, the_blas_forms_only_wide_grams, 0, 2);
    return suite;
}
