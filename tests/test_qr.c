/* The QR family's residuals and outcomes, on any back end. The case "quick" suits a sanitizer. */
#include "base/elements.h"
#include "gpu/backend.h"
#include "gpu/qr/qr_tall.h"
#include "gpu/runtime/device.h"
#include "tests/support/qr_trial.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

static const gamnum_type types[] = {GAMNUM_F64, GAMNUM_F32};

typedef struct shape {
    int64_t m, n, nrhs, count;
} shape;

/* Packed, and where the back end works. */
static int64_t commonest_placement(void) { return placement_count() - LAYOUT_COUNT; }

/* Makes the first `calls` calls. `turn` varies the kinds of item, and where the operands are. */
static void check_shape(gamnum_type type, shape size, int calls, int64_t turn) {
    qr_batch batch = mixed_qr_batch(type, size.m, size.n, size.nrhs, size.count, turn);
    for (int call = 0; call < calls; call++) {
        uint64_t draw = (uint64_t)(1e6 * fabs(random_at((uint64_t)turn, (uint64_t)call)));
        check_qr_trial(
            batch, (qr_trial){.call = (qr_call)call,
                              .placement = draw & 1 ? commonest_placement() : (int64_t)(draw >> 4),
                              .in_place = draw & 2,
                              .mixed_placements = (draw & 13) == 0});
    }
    release_scratch();
}

/* The short run takes the first `few`. */
static void check_shapes(gamnum_type type, const shape *sizes, int count, int few, int calls) {
    for (int index = 0; index < full_or_short(count, few); index++) {
        check_shape(type, sizes[index], calls, 3 * index + (int)type);
    }
}

START_TEST(a_few_shapes) {
    static const shape sizes[] = {
        {1, 1, 1, 15},  {3, 4, 2, 45},   {13, 7, 13, 15},  {32, 32, 1, 15},   {70, 21, 40, 15},
        {700, 9, 2, 4}, {9, 1500, 9, 2}, {100, 100, 3, 4}, {230, 230, 20, 2}, {1100, 40, 9, 2}};
    check_shapes(types[_i], sizes, LENGTH(sizes), 6, QR_CALLS);
    /* Too tall for a tile, and enough items to keep them from the vendor. */
    check_shape(types[_i], (shape){8201, 11, 1, full_or_short(7, 1)}, 1, 0);
}
END_TEST

START_TEST(every_square_to_70) {
    for (int64_t n = 1; n <= full_or_short(70, 14); n++) {
        check_shape(
            types[_i],
            (shape){n, n, 1 + n * 7 % (n + 2), n < full_or_short(12, 4) ? 75 : QR_KINDS + 1},
            n % 4 == 1 ? QR_CALLS : 3, n);
    }
}
END_TEST

START_TEST(random_rectangles) {
    for (uint64_t turn = 0; turn < (is_short_run() ? 8 : 60); turn++) {
        int64_t m = (int64_t)pow(600, fabs(random_at(turn, 0)));
        int64_t n = (int64_t)pow(150, fabs(random_at(turn, 1)));
        int64_t nrhs = (int64_t)pow(60, fabs(random_at(turn, 2)));
        check_shape(types[_i], (shape){m, n, nrhs, m * n < 5000 ? QR_KINDS : 3}, QR_CALLS,
                    (int64_t)turn);
    }
}
END_TEST

/* The edges of the largest squares, and of a strip's slots; and strips past the last row. */
START_TEST(orders_around_boundaries) {
    static const shape sizes[] = {
        {104, 104, 1, 3}, {105, 90, 1, 3},  {99, 128, 1, 3},  {129, 129, 1, 3}, {192, 161, 1, 3},
        {193, 128, 1, 3}, {130, 257, 1, 3}, {160, 290, 1, 3}, {576, 70, 1, 3},  {577, 70, 1, 3}};
    check_shapes(types[_i], sizes, LENGTH(sizes), 1, 2);
}
END_TEST

/* Strips need fast doubles and shared memory. A block goes on to further items, also from one that
 * failed in place. */
START_TEST(strips_take_more_items_than_they_have_blocks) {
    const gn_gpu_info *card = &gn_gpu_load()->device[0];
    const gn_device *device = gn_device_at(0);
    bool suited = 4 * card->f64_flops >= card->f32_flops && device->max_shared_bytes >= 160 << 10;
    int64_t count = device->multiprocessors + QR_KINDS;
    check_qr_trial(mixed_qr_batch(types[_i], 140, 135, 1, count, 0),
                   (qr_trial){QR_FACTOR, commonest_placement(), .in_place = true});
    ck_assert_str_eq(last_call()->kernel, suited ? "strips" : "blocked");
}
END_TEST

/* Tiles hold 3 or 4 times a power of two of rows. */
START_TEST(rows_around_boundaries) {
    for (int64_t power = 32; power <= full_or_short(2048, 32); power *= 2) {
        for (int64_t turn = 0; turn < 4; turn++) {
            int64_t m = (3 + turn / 2) * power + turn % 2;
            check_shape(types[_i], (shape){m, 31 + turn, 1 + 3 * turn, 2}, turn % 3 ? 3 : QR_CALLS,
                        m + turn);
        }
    }
}
END_TEST

START_TEST(every_kind_in_blocks) {
    static const shape sizes[] = {{176, 176, 30, QR_KINDS}, {300, 260, 1, QR_KINDS}};
    check_shapes(types[_i], sizes, LENGTH(sizes), 1, QR_CALLS);
}
END_TEST

START_TEST(large_and_wide_matrices) {
    static const shape sizes[] = {{2, 1100, 5000, 1}, {40, 1300, 5, 2},   {513, 513, 513, 2},
                                  {129, 700, 129, 3}, {600, 385, 450, 1}, {800, 650, 2, 1}};
    check_shapes(types[_i], sizes, LENGTH(sizes), 2, QR_CALLS);
}
END_TEST

/* Many blocks of rows, both narrow enough for a tile and wider. */
START_TEST(tall_matrices) {
    static const shape sizes[] = {{150001, 1, 1, 2},  {60000, 12, 2, 1}, {9000, 5, 3, QR_KINDS},
                                  {8210, 35, 1, 7},   {3000, 101, 1, 3}, {300, 20, 1, 140},
                                  {12000, 40, 60, 1}, {8300, 200, 1, 2}};
    check_shapes(types[_i], sizes, LENGTH(sizes), 3, 4);
}
END_TEST

/* With little memory, wide rows go through the tall kernel's stacks in several rounds. */
START_TEST(tall_and_wide_in_little_memory) {
    assert_ok(gamnum_set_option(test_context(), "gpu_memory_limit", "48M"));
    qr_batch batch = mixed_qr_batch(types[_i], 21000, 130, 1, 1, QR_SCALED_COLUMNS);
    check_qr_trial(batch, (qr_trial){.call = QR_R_ALONE});
    check_qr_trial(batch, (qr_trial){.call = QR_LEAST_SQUARES});
}
END_TEST

START_TEST(every_layout_and_call) {
    static const shape sizes[] = {{3, 3, 2, 37}, {20, 33, 3, 15}, {90, 9, 2, 15}, {140, 135, 9, 2}};
    for (int index = 0; index < full_or_short(LENGTH(sizes), 3); index++) {
        shape size = sizes[index];
        for (int where = 0; where < placement_count(); where += is_short_run() && index ? 3 : 1) {
            qr_batch batch = mixed_qr_batch(types[_i], size.m, size.n, size.nrhs, size.count, 1);
            for (int call = 0; call < QR_CALLS; call++) {
                check_qr_trial(batch,
                               (qr_trial){(qr_call)call, where, .in_place = call == QR_APPLY_Q});
            }
            check_qr_trial(batch, (qr_trial){QR_FACTOR, where, .in_place = true});
            release_scratch();
        }
    }
}
END_TEST

START_TEST(more_items_than_a_grid_has_rows) {
    bool standin = backend_under_test() == ON_STANDIN;
    check_shape(types[_i], (shape){3, 2, 1, standin || is_short_run() ? 1000 : 65537}, 4, 0);
    if (backend_under_test() == ON_GPU) {
        check_shape(types[_i], (shape){2, 1, 1, 524281}, 1, 1);
    }
}
END_TEST

static const shape one_of_each_kernel[] = {{3, 2, 1, 1},    {30, 20, 1, 1},  {9000, 3, 1, 1},
                                           {70, 60, 1, 1},  {500, 20, 1, 1}, {200, 200, 1, 1},
                                           {3000, 40, 1, 1}};

static int kernel_count(void) { return (int)full_or_short(LENGTH(one_of_each_kernel), 3); }

static double second_diagonal(gamnum_view a, bool r_alone) {
    gamnum_view result = scratch_batch(a.type, r_alone ? a.cols : a.rows, a.cols, 1);
    gamnum_view tau = scratch_batch(a.type, a.cols, 1, 1);
    assert_ok(r_alone ? gamnum_qr_r(test_context(), a, result, gamnum_none())
                      : gamnum_qr(test_context(), a, result, tau, gamnum_none()));
    return fabs(gn_element(result, 1, 1));
}

/* The second column is (1, 3s, 0, ..., 4s), and only the first entry of the first is not zero. */
START_TEST(norms_neither_overflow_nor_underflow) {
    bool single = types[_i] == GAMNUM_F32;
    const double scales[] = {single ? 0x1p-140 : 0x1p-1060, single ? 0x1p-72 : 0x1p-535,
                             single ? 0x1p+63 : 0x1p+511, single ? 0x1p+124 : 0x1p+1020};
    for (int turn = 0; turn < 2 * LENGTH(scales) * kernel_count(); turn++) {
        double scale = scales[turn / 2 % LENGTH(scales)];
        shape size = one_of_each_kernel[turn / 2 / LENGTH(scales)];
        gamnum_view a = scratch_batch(types[_i], size.m, size.n, 1);
        gn_fill(gn_block(a, 0, 0, 1, 2), 1);
        set_element(a, 1, 1, 0, 3 * scale);
        set_element(a, size.m - 1, 1, 0, 4 * scale);
        double norm = second_diagonal(a, turn % 2) / scale;
        require(fabs(norm - 5) <= 20 * epsilon_of(a.type), "%ld rows at scale %g by %s: %.17g",
                (long)size.m, scale, last_call()->kernel, norm);
    }
}
END_TEST

START_TEST(a_norm_beyond_the_range_is_not_finite) {
    for (int index = 0; index < kernel_count(); index++) {
        shape size = one_of_each_kernel[index];
        gamnum_view a = scratch_batch(types[_i], size.m, size.n, 1);
        gamnum_view r = scratch_batch(a.type, size.n, size.n, 1);
        gamnum_view tau = scratch_batch(a.type, size.n, 1, 1);
        gn_fill(a, a.type == GAMNUM_F32 ? FLT_MAX : DBL_MAX);
        assert_status(gamnum_qr_r(test_context(), a, r, gamnum_none()), GAMNUM_NOT_FINITE);
        assert_status(gamnum_qr(test_context(), a, a, tau, gamnum_none()), GAMNUM_NOT_FINITE);
        ck_assert(all_nan(r) && all_nan(tau) && gn_all_finite(a, GN_ALL));
    }
}
END_TEST

START_TEST(results_repeat_bit_for_bit) {
    for (int index = 0; index < kernel_count(); index++) {
        shape size = one_of_each_kernel[index];
        gamnum_view a = scratch_batch(types[_i], size.m, size.n, 5);
        gamnum_view tau = scratch_batch(a.type, size.n, 1, a.count);
        gamnum_view qr[2];
        gamnum_view r[2];
        random_fill(a, 1);
        for (int run = 0; run < 2; run++) {
            qr[run] = scratch_batch(a.type, size.m, size.n, a.count);
            r[run] = scratch_batch(a.type, size.n, size.n, a.count);
            assert_ok(gamnum_qr(test_context(), a, qr[run], tau, gamnum_none()));
            assert_ok(gamnum_qr_r(test_context(), a, r[run], gamnum_none()));
        }
        ck_assert(same_bits(qr[0], qr[1]) && same_bits(r[0], r[1]));
    }
}
END_TEST

/* The last of three items lies more than 2^31 elements on. */
START_TEST(offsets_beyond_32_bits) {
    const int64_t apart = (1 << 30) + 8;
    const int64_t room = 1 << 20;
    void *data = NULL;
    if (gamnum_device_alloc(test_context(), (size_t)(2 * (apart + room)) * sizeof(float), &data)) {
        printf("SKIP: %s\n", gamnum_message(test_context()));
        return;
    }
    for (int index = 0; index < LENGTH(one_of_each_kernel); index++) {
        shape size = one_of_each_kernel[index];
        gamnum_view a = scratch_batch(GAMNUM_F32, size.m, size.n, 3);
        gamnum_view result = scratch_batch(a.type, size.m, size.n, a.count);
        gamnum_view tau = scratch_batch(a.type, size.n, 1, a.count);
        gamnum_view far_a = gamnum_on_device(gn_packed_like(a, data));
        far_a.item_stride = apart;
        gamnum_view far_result = far_a;
        far_result.data = (float *)data + room;
        random_fill(a, 1);
        assert_ok(gamnum_copy(test_context(), a, far_a));
        assert_ok(gamnum_qr(test_context(), far_a, far_result, tau, gamnum_none()));
        assert_ok(gamnum_copy(test_context(), far_result, result));
        ck_assert_double_le(qr_error(a, result, tau), 1);
        far_result.rows = result.rows = size.n;
        assert_ok(gamnum_qr_r(test_context(), far_a, far_result, gamnum_none()));
        assert_ok(gamnum_copy(test_context(), far_result, result));
        ck_assert_double_le(r_error(a, result), 1);
    }
    assert_ok(gamnum_device_free(test_context(), data));
}
END_TEST

/* Split products are held to the limits of full precision. Only floats use them, on a GPU with more
 * than 64 KB of shared memory. */
static void check_split(int format, shape size) {
    static const char *const names[2][2] = {{"tf32", "tf32x3"}, {"fp16", "fp16x3"}};
    assert_ok(gamnum_set_option(test_context(), "precision", names[format][0]));
    qr_batch batch = mixed_qr_batch(GAMNUM_F32, size.m, size.n, size.nrhs, size.count, 0);
    check_qr_trial(batch, (qr_trial){.call = QR_FACTOR});
    bool split = backend_under_test() == ON_GPU && gn_device_at(0)->max_shared_bytes > 64 << 10;
    ck_assert_str_eq(last_call()->precision, split ? names[format][1] : "full");
}

START_TEST(split_products_on_one_matrix) {
    check_split(_i, (shape){301, full_or_short(270, 27), 1, 1});
}
END_TEST

START_TEST(split_products_on_every_kind) {
    check_split(_i, (shape){400, 330, 1, QR_KINDS});
    check_shape(GAMNUM_F32, (shape){290, 261, 2, 5}, 3, 0);
    check_shape(GAMNUM_F64, (shape){290, 261, 2, 1}, 1, 0);
    ck_assert_str_eq(last_call()->precision, "full");
}
END_TEST

/* The rows go in as three parts, of which the first is a single row. */
START_TEST(weighted_rows_accumulate) {
    static const shape sizes[] = {
        {4, 9, 0, 1}, {5000, 17, 0, 1}, {700, 200, 0, 1}, {8000, 700, 0, 1}};
    shape size = sizes[_i];
    gamnum_view x = scratch_batch(GAMNUM_F64, size.m, size.n, 1);
    gamnum_view weights = scratch_batch(GAMNUM_F64, size.m, 1, 1);
    random_fill(x, 1);
    random_fill(weights, 2);
    operand rows = place(x, (placement){LAYOUT_PADDED, GAMNUM_DEVICE});
    operand scales = place(weights, (placement){LAYOUT_PACKED, GAMNUM_DEVICE});
    operand r = place(scratch_batch(GAMNUM_F64, size.n, size.n, 1),
                      (placement){LAYOUT_PACKED, GAMNUM_DEVICE});
    const int64_t cuts[] = {0, 1, size.m / 2, size.m};
    gn_lease lease;
    gn_result result = {0};
    int device = gn_gpu_acquire(1U << gn_gpu_locate(r.view.data), true);
    gn_lease_open(&lease, device, &(gn_settings){.threads = 1}, &result);
    for (int part = 0; part < 3; part++) {
        gn_accumulate_r(&lease,
                        gn_block(rows.view, cuts[part], 0, cuts[part + 1] - cuts[part], size.n),
                        gn_at(scales.view, cuts[part], 0, 0), r.view);
    }
    gn_synchronize(&lease);
    gamnum_status status = gn_lease_close(&lease);
    gn_gpu_release(device);
    ck_assert_msg(status == GAMNUM_OK, "%s", result.message);
    ck_assert(same_bits(fetch(rows), x));
    for (int64_t at = 0; at < gn_elements(x); at++) {
        ((double *)x.data)[at] *= gn_element(weights, at % size.m, 0);
    }
    ck_assert_double_le(r_error(x, fetch(r)), 1);
}
END_TEST

/* An intercept, the year, and the year less 2000; alone, and in a batch. */
START_TEST(a_difference_of_larger_columns_is_rank_deficient) {
    enum { YEARS = 20, MOST = 16 };
    int64_t count = _i ? MOST : 1;
    gamnum_view a = scratch_batch(GAMNUM_F64, YEARS, 3, count);
    gamnum_view b = scratch_batch(GAMNUM_F64, YEARS, 1, count);
    random_fill(b, 1);
    for (int64_t item = 0; item < count; item++) {
        for (int64_t i = 0; i < YEARS; i++) {
            set_element(a, i, 0, item, 1);
            set_element(a, i, 1, item, (double)(2001 + item + i));
            set_element(a, i, 2, item, (double)(1 + i));
        }
    }
    gamnum_outcome outcomes[MOST];
    assert_status(gamnum_least_squares(test_context(), a, b, scratch_batch(GAMNUM_F64, 3, 1, count),
                                       gamnum_outcomes(outcomes, count)),
                  GAMNUM_RANK_DEFICIENT);
    for (int64_t item = 0; item < count; item++) {
        ck_assert_int_eq(outcomes[item].pivot, 3);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("qr");
    TCase *quick = add_case(suite, "quick");
    tcase_add_loop_test(quick, a_few_shapes, 0, LENGTH(types));
    add_sampled_test(quick, split_products_on_one_matrix, 2, 2);
    if (backend_under_test() == ON_GPU) {
        tcase_add_loop_test(quick, weighted_rows_accumulate, 0, 3);
    }
    TCase *shapes = add_case(suite, "shapes");
    tcase_add_loop_test(shapes, every_square_to_70, 0, LENGTH(types));
    tcase_add_loop_test(add_slow_case(suite), random_rectangles, 0, LENGTH(types));
    tcase_add_loop_test(shapes, orders_around_boundaries, 0, LENGTH(types));
    tcase_add_loop_test(shapes, rows_around_boundaries, 0, LENGTH(types));
    tcase_add_loop_test(shapes, every_layout_and_call, 0, LENGTH(types));

    TCase *bulk = add_bulk_case(suite);
    tcase_add_loop_test(bulk, every_kind_in_blocks, 0, LENGTH(types));
    tcase_add_loop_test(bulk, large_and_wide_matrices, 0, LENGTH(types));
    tcase_add_loop_test(bulk, tall_matrices, 0, LENGTH(types));
    tcase_add_loop_test(bulk, more_items_than_a_grid_has_rows, 0, LENGTH(types));
    if (backend_under_test() == ON_GPU) {
        TCase *large = add_case(suite, "large");
        tcase_add_loop_test(large, tall_and_wide_in_little_memory, 0, LENGTH(types));
        tcase_add_loop_test(large, weighted_rows_accumulate, 3, 4);
        tcase_add_loop_test(large, strips_take_more_items_than_they_have_blocks, 0, LENGTH(types));
        tcase_add_test(large, offsets_beyond_32_bits);
    }
    TCase *numbers = add_case(suite, "numbers");
    tcase_add_loop_test(numbers, norms_neither_overflow_nor_underflow, 0, LENGTH(types));
    tcase_add_loop_test(numbers, a_norm_beyond_the_range_is_not_finite, 0, LENGTH(types));
    tcase_add_loop_test(numbers, a_difference_of_larger_columns_is_rank_deficient, 0, 2);
    tcase_add_loop_test(numbers, results_repeat_bit_for_bit, 0, LENGTH(types));
    add_sampled_test(bulk, split_products_on_every_kind, 2, 2);
    return suite;
}
