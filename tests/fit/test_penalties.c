/* Penalties as blocks: how they are cut, their products, and log |S|+ by each of its routes. */
#include "base/elements.h"
#include "src/fit/laplace/penalty_logdet.h"
#include "tests/fit/problem.h"

#include <math.h>
#include <string.h>

enum { MOST = 12 };

typedef struct example {
    int64_t p, count;
    gamnum_penalty given[MOST];
    gn_penalties penalties;
    gn_penalty_logdet logdet;
} example;

static gamnum_view of_rank(int64_t size, int64_t rank, uint64_t seed) {
    gamnum_view root = scratch_matrix(size, rank);
    gamnum_view s = scratch_matrix(size, size);
    random_fill(root, seed);
    gn_syrk(1, root, GN_AS_IS, 0, s);
    gn_mirror_lower(s);
    return s;
}

/* I x s x I */
static gamnum_view between_identities(int64_t before, gamnum_view s, int64_t after) {
    int64_t period = s.rows * after;
    gamnum_view product = scratch_matrix(before * period, before * period);
    for (int64_t j = 0; j < product.cols; j++) {
        for (int64_t i = 0; i < product.rows; i++) {
            bool coupled = i / period == j / period && i % after == j % after;
            *cell(product, i, j) = coupled ? *cell(s, i % period / after, j % period / after) : 0;
        }
    }
    return product;
}

static gamnum_view filled(int64_t rows, int64_t cols, double value) {
    gamnum_view matrix = scratch_matrix(rows, cols);
    gn_fill(matrix, value);
    return matrix;
}

static void add(example *e, gamnum_view s, int64_t first, int64_t repeats) {
    e->given[e->count] = (gamnum_penalty){s, first, 0.5 + (double)e->count, .repeats = repeats};
    e->p = gn_max(e->p, first + s.rows * gn_max(repeats, 1));
    e->count++;
}

static void open_example(example *e) {
    gamnum_model model = {.size = sizeof model, .penalties = e->given, .penalty_count = e->count};
    assert_ok(gn_penalties_open(&e->penalties, test_context(), e->p, &model));
    assert_ok(
        gn_penalty_logdet_open(&e->logdet, test_context(), &e->penalties, filled(e->p, 1, 1).data));
}

static void close_example(example *e) {
    gn_penalty_logdet_close(&e->logdet);
    gn_penalties_close(&e->penalties);
}

/* The sum of the penalties from `first` to before `end`, from the caller's own numbers. */
static gamnum_view dense_sum(const example *e, int64_t first, int64_t end) {
    gamnum_view total = scratch_matrix(e->p, e->p);
    for (int64_t index = first; index < end; index++) {
        gamnum_penalty given = e->given[index];
        int64_t size = given.s.rows;
        for (int64_t j = 0; j < size * gn_max(given.repeats, 1); j++) {
            for (int64_t i = 0; i < size; i++) {
                double entry = given.s.cols > 1 ? *cell(given.s, i, j % size)
                                                : *cell(given.s, i, 0) * (i == j % size);
                *cell(total, given.first + j / size * size + i, given.first + j) +=
                    e->penalties.sp[index] * entry;
            }
        }
    }
    return total;
}

static const struct {
    int64_t blocks, groups, kronecker_sums;
} expected[] = {{1, 0, 0}, {3, 0, 0},  {2, 1, 1}, {4, 1, 1}, {3, 1, 0},
                {4, 2, 1}, {10, 1, 0}, {9, 1, 0}, {3, 1, 0}};

static example example_number(int number) {
    static const double pattern[] = {2, 2, 0, 3, 2, 2, 0, 3, 2, 2, 0, 3};
    example e = {0};
    switch (number) {
    case 0: /* a ridge */ add(&e, filled(30, 1, 2), 3, 0); break;
    case 1: /* a diagonal with a period, repeated */
        add(&e, gamnum_vector(pattern, 12), 1, 2);
        break;
    case 2: /* a tensor product of two margins, one of them wider than a tile */
        add(&e, between_identities(1, of_rank(52, 49, 1), 3), 2, 1);
        add(&e, between_identities(52, of_rank(3, 2, 2), 1), 2, 1);
        break;
    case 3: /* of three */
        add(&e, between_identities(1, of_rank(2, 1, 3), 20), 0, 1);
        add(&e, between_identities(2, of_rank(5, 3, 4), 4), 0, 1);
        add(&e, of_rank(4, 3, 5), 0, 10);
        break;
    case 4: /* three penalties for each level of a factor */
        for (int k = 0; k < 3; k++) {
            add(&e, of_rank(8, 3 - k, 6 + (uint64_t)k), 1, 5);
        }
        break;
    case 5: /* a ridge under a smooth, and two smooths that share a column */
        add(&e, of_rank(6, 4, 9), 0, 1);
        add(&e, filled(8, 1, 1), 0, 1);
        add(&e, of_rank(5, 3, 10), 8, 1);
        add(&e, of_rank(5, 4, 11), 12, 1);
        break;
    case 6: /* many on the same columns */
    case 7: /* and a chain of small ones */
        for (uint64_t k = 0; k < (uint64_t)expected[number].blocks; k++) {
            add(&e, number == 6 ? of_rank(9, 7, k) : of_rank(3, 1, k),
                number == 6 ? 0 : 2 * e.count, 1);
        }
        break;
    default: /* the sizes of a grid, without its pattern */
        add(&e, of_rank(2, 1, 12), 0, 2);
        add(&e, between_identities(1, of_rank(2, 1, 13), 2), 0, 1);
        add(&e, of_rank(2, 2, 14), 0, 2);
    }
    return e;
}

/* Row-major, with gaps, or packed. */
static gamnum_view random_in_layout(int64_t rows, int64_t cols, int layout) {
    gamnum_view view = layout == 0 ? gamnum_transposed(scratch_matrix(cols, rows))
                                   : scratch_matrix(rows * layout, cols);
    view.rows = rows;
    view.row_stride *= layout ? layout : 1;
    random_fill(view, 20);
    return view;
}

START_TEST(blocks_are_few_and_multiply_as_the_matrices_do) {
    example e = example_number(_i);
    open_example(&e);
    require(e.penalties.block_count == expected[_i].blocks, "%d blocks",
            (int)e.penalties.block_count);
    gamnum_view s = dense_sum(&e, 0, e.count);
    gamnum_view total = scratch_matrix(e.p, e.p);
    gn_penalties_add_to(&e.penalties, total.data);
    gn_mirror_lower(total);
    require_near(relative_gap(total, s), 0, 1e-13);
    for (int layout = 0; layout < 6; layout++) {
        gamnum_view v = random_in_layout(e.p, layout < 3 ? 1 : 50, layout % 3);
        gamnum_view rows = random_in_layout(e.penalties.rows, v.cols, (layout + 1) % 3);
        gamnum_view actual = random_in_layout(e.p, v.cols, layout % 3);
        gamnum_view wanted = scratch_copy(actual);
        gn_gemm(1, s, GN_AS_IS, scratch_copy(v), GN_AS_IS, 1, wanted);
        gn_penalty_root_times(&e.penalties, v, rows);
        gn_add_transposed_root_times(&e.penalties, rows, actual);
        require_near(relative_gap(actual, wanted), 0, 1e-13);
    }
    gamnum_view beta = random_in_layout(e.p, 1, 1);
    gamnum_view gradient = scratch_matrix(e.p, 1);
    gamnum_view wanted = scratch_matrix(e.p, 1);
    gn_penalties_apply(&e.penalties, beta.data, NULL, gradient.data);
    gn_gemv(-1, s, GN_AS_IS, beta, 0, wanted);
    require_near(relative_gap(gradient, wanted), 0, 1e-13);
    gamnum_view last = dense_sum(&e, e.count - 1, e.count);
    double *diagonal = scratch_matrix(e.p, 1).data;
    gn_add_penalty_diagonal(&e.penalties, e.count - 1, diagonal);
    for (int64_t j = 0; j < e.p; j++) {
        require_near(diagonal[j] * e.penalties.sp[e.count - 1], *cell(last, j, j), 1e-11);
    }
    close_example(&e);
}
END_TEST

static gn_score minus_half_logdet(const example *e) {
    gn_score score = {.gradient = scratch_matrix(e->count, 1).data,
                      .hessian = scratch_matrix(e->count, e->count).data};
    assert_ok(gn_penalty_logdet_subtract(&e->logdet, &score));
    return score;
}

/* From the dense total's eigenvectors. Returns log |S|+, and sets E S^+ E'. */
static double dense_logdet(const example *e, gamnum_view hat) {
    gamnum_view vectors = dense_sum(e, 0, e->count);
    gamnum_view values = scratch_matrix(e->p, 1);
    gamnum_view q = scratch_matrix(hat.rows, e->p);
    ck_assert_int_eq(gn_syevd(vectors, values, true), 0);
    gn_penalty_root_times(&e->penalties, vectors, q);
    double logdet = 0;
    for (int64_t j = 0; j < e->p; j++) {
        double value = *cell(values, j, 0);
        bool real = value > 1e-13 * *cell(values, e->p - 1, 0);
        require(real == (j >= e->p - e->logdet.rank), "the rank is not %d", (int)e->logdet.rank);
        logdet += real ? log(value) : 0;
        for (int64_t i = 0; i < q.rows; i++) {
            *cell(q, i, j) *= real ? 1 / sqrt(value) : 0;
        }
    }
    gn_syrk(1, q, GN_AS_IS, 0, hat);
    return logdet;
}

static void require_dense_answer(const example *e) {
    int64_t rows = e->penalties.rows;
    gamnum_view hat = scratch_matrix(rows, rows);
    gn_score score = minus_half_logdet(e);
    require_near(score.value, -dense_logdet(e, hat) / 2, 1e-7);
    int64_t *places = scratch_matrix(rows, 1).data;
    for (int64_t j = 0; j < e->count; j++) {
        for (int64_t k = 0; k <= j; k++) {
            double trace = 0;
            double squares = 0;
            for (int64_t a = gn_first_penalty_row(&e->penalties, j);
                 a < gn_first_penalty_row(&e->penalties, j + 1); a++) {
                places[a] = j > 0 ? a : -1;
                trace += *cell(hat, a, a);
                for (int64_t b = gn_first_penalty_row(&e->penalties, k);
                     b < gn_first_penalty_row(&e->penalties, k + 1); b++) {
                    squares += pow(*cell(hat, gn_max(a, b), gn_min(a, b)), 2);
                }
            }
            require_near(score.gradient[j], -trace / 2, 1e-7);
            require_near(score.hessian[j + k * e->count], (squares - (j == k) * trace) / 2, 1e-7);
            require(score.hessian[j + k * e->count] == score.hessian[k + j * e->count], "skew");
        }
    }
    gamnum_view placed = scratch_matrix(rows, rows);
    assert_ok(gn_overlap_hat(&e->logdet, places, placed));
    for (int64_t b = 0; b < rows; b++) {
        bool lone = *cell(placed, b, b) == 0 && fabs(*cell(hat, b, b) - 1) < 1e-7;
        for (int64_t a = b; a < rows; a++) {
            require_near(*cell(placed, a, b), places[b] < 0 || lone ? 0 : *cell(hat, a, b), 1e-7);
        }
    }
}

START_TEST(every_route_to_the_log_determinant_gets_the_dense_answer) {
    example e = example_number(_i);
    open_example(&e);
    int64_t kronecker_sums = 0;
    for (int64_t g = 0; g < e.logdet.group_count; g++) {
        kronecker_sums += e.logdet.groups[g].kronecker != NULL;
    }
    ck_assert_int_eq(e.logdet.group_count, expected[_i].groups);
    ck_assert_int_eq(kronecker_sums, expected[_i].kronecker_sums);
    static const double factors[] = {0.01, 100, 200};
    for (int step = 0; step < 3; step++) {
        e.penalties.sp[0] *= factors[step];
        require_dense_answer(&e);
        if (kronecker_sums <
            e.logdet.group_count) { /* only the last step is too far for Cholesky */
            ck_assert_int_eq(e.logdet.groups[e.logdet.group_count - 1].general.anchors,
                             step < 2 || _i == 5 ? 1 : 2);
        }
    }
    close_example(&e);
}
END_TEST

/* The larger penalty then holds its whole rank, and the others what is left. */
START_TEST(parameters_far_apart_lose_no_digits) {
    example e = example_number(_i ? 4 : 3);
    open_example(&e);
    double rank = (double)gn_first_penalty_row(&e.penalties, 1);
    e.penalties.sp[0] = 1e40;
    double before = minus_half_logdet(&e).value;
    for (int step = 0; step < 2; step++) {
        e.penalties.sp[0] = step ? 1e200 : 1e43;
        gn_score score = minus_half_logdet(&e);
        require_near(score.value, before - rank * log(e.penalties.sp[0] / 1e40) / 2, 1e-9);
        require_near(score.gradient[0], -rank / 2, 1e-11);
    }
    close_example(&e);
}
END_TEST

START_TEST(many_repeats_are_one_group) {
    enum { LEVELS = 100000 };
    example few = example_number(4);
    example many = few;
    many.p = 1 + 8 * LEVELS;
    for (int64_t j = 0; j < many.count; j++) {
        many.given[j].repeats = LEVELS;
    }
    open_example(&few);
    open_example(&many);
    require(many.penalties.block_count == 3 && many.logdet.group_count == 1, "they were not");
    require_near(minus_half_logdet(&many).value / LEVELS, minus_half_logdet(&few).value / 5, 1e-12);
    close_example(&few);
    close_example(&many);
}
END_TEST

START_TEST(a_stated_rank_removes_only_rounding) {
    static const double noise[] = {2e-13, 2e-13, 1e-6};
    gamnum_view s = of_rank(6, 5, 1);
    gamnum_view low = of_rank(6, 4, 2);
    for (int64_t i = 0; i < 36; i++) {
        *cell(s, i, 0) = *cell(low, i, 0) + noise[_i] * *cell(s, i, 0);
    }
    example e = {0};
    add(&e, between_identities(2, s, 3), 0, 2);
    e.given[0].rank = _i ? 24 : 0;
    open_example(&e);
    ck_assert_int_eq(e.penalties.rows / 12 > 4, _i != 1);
    close_example(&e);
}
END_TEST

START_TEST(repeats_fit_as_their_matrix_does_and_bad_ones_are_refused) {
    fit_problem problem = smooth_problem(every_pair[0], 300);
    gamnum_view block = of_rank(4, 3, 1);
    problem.penalties[1].s = between_identities(2, block, 1);
    *cell(problem.penalties[1].s, 7, 0) = 1e-300; /* which hides the blocks */
    double score = fit_ok(&problem)->reml;
    problem.penalties[1] = (gamnum_penalty){block, 12, .repeats = 2, .rank = 3};
    require_near(fit_ok(&problem)->reml, score, 1e-7);
    problem.penalties[1].repeats = INT64_MAX;
    fit_with_status(&problem, GAMNUM_INVALID_ARGUMENT);
    require_message("penalty 2 has 9223372036854775807 times 4 rows at offset 12");
    problem.penalties[1].repeats = -1;
    fit_with_status(&problem, GAMNUM_INVALID_ARGUMENT);
    require_message("penalty 2 has a negative number of repeats");
    problem.penalties[1] = (gamnum_penalty){block, 12, .rank = 5};
    fit_with_status(&problem, GAMNUM_INVALID_ARGUMENT);
    require_message("penalty 2 has a rank that");
}
END_TEST

Suite *test_suite(void) {
    const int examples = sizeof expected / sizeof *expected;
    Suite *suite = suite_create("penalties");
    TCase *blocks = add_case(suite, "blocks");
    tcase_add_loop_test(blocks, blocks_are_few_and_multiply_as_the_matrices_do, 0, examples);
    tcase_add_loop_test(blocks, a_stated_rank_removes_only_rounding, 0, 3);
    tcase_add_test(blocks, repeats_fit_as_their_matrix_does_and_bad_ones_are_refused);
    TCase *logdet = add_case(suite, "logdet");
    tcase_add_loop_test(logdet, every_route_to_the_log_determinant_gets_the_dense_answer, 0,
                        examples);
    tcase_add_loop_test(logdet, parameters_far_apart_lose_no_digits, 0, 2);
    tcase_add_test(logdet, many_repeats_are_one_group);
    return suite;
}
