/* Operands that live on a device without our kernels, and copies to and from it. */
#include "tests/routing/rig.h"

#include "tests/support/operands.h"

/* The problem's operands, moved to the device in one layout. */
typedef struct resident {
    operand placed[PROBLEM_ROLES];
    gamnum_view view[PROBLEM_ROLES];
} resident;

static resident move_to_device(const problem *call, layout chosen) {
    resident moved = {0};
    reset_problem(call);
    for (int role = 0; role < PROBLEM_ROLES; role++) {
        int twin = 0;
        while (call->operand[twin].data != call->operand[role].data) {
            twin++;
        }
        if (gn_present(call->operand[role])) {
            moved.placed[role] =
                twin < role ? moved.placed[twin]
                            : place(call->operand[role], (placement){chosen, GAMNUM_DEVICE});
        }
        moved.view[role] = moved.placed[role].view;
    }
    return moved;
}

static bool is_solved_there(problem call, const resident *moved, gamnum_status status) {
    for (int role = 0; role < PROBLEM_ROLES; role++) {
        if (gn_present(call.operand[role])) {
            gamnum_view values = fetch(moved->placed[role]);
            memcpy(call.operand[role].data, values.data, (size_t)gn_bytes(values));
        }
    }
    return is_solved(&call, status);
}

START_TEST(the_cpu_stands_in_for_missing_kernels) {
    for (int round = 0; round < 2 * LAYOUT_COUNT; round++) {
        problem call = make_problem((gn_op_id)_i, 5, 3, (output_style)(round % 2));
        spoil_item(&call, 1, -1);
        resident moved = move_to_device(&call, (layout)(round / 2));
        set_option("device", "gpu");
        assert_status(call_op(test_context(), call.op, moved.view), GAMNUM_UNSUPPORTED);
        set_option("device", round % 3 ? "auto" : "cpu");
        standin_reset();
        gamnum_status status = call_op(test_context(), call.op, moved.view);
        ck_assert_int_eq(seen.event.backend, GAMNUM_CPU);
        ck_assert_str_eq(seen.event.rule, round % 3 ? "declined" : "forced");
        ck_assert_int_eq(seen.event.bytes_from_device, standin_count(0).bytes_from_device);
        ck_assert(is_solved_there(call, &moved, status));
    }
}
END_TEST

START_TEST(operands_on_a_dead_device_are_lost) {
    problem call = make_problem(GN_OP_CHOL_SOLVE, 5, 1, SEPARATE);
    resident moved = move_to_device(&call, LAYOUT_PACKED);
    standin_kill(0);
    for (int attempt = 0; attempt < 2; attempt++) {
        assert_status(call_op(test_context(), call.op, moved.view), GAMNUM_DATA_LOST);
        assert_contains(gamnum_message(test_context()), "illegal memory access");
        assert_status(gamnum_copy(test_context(), moved.view[0], call.operand[0]),
                      GAMNUM_DATA_LOST);
    }
    assert_ok(gamnum_device_free(test_context(), moved.placed[0].buffer.data));
    open_gates(test_context());
    assert_route(&call, GAMNUM_CPU, "no_gpu");
}
END_TEST

/* False if the call ended before the fault. */
static bool is_right_or_lost(const void *nth) {
    problem call = make_problem(GN_OP_CHOL_SOLVE, 5, 2, IN_PLACE);
    resident moved = move_to_device(&call, LAYOUT_PADDED);
    standin_fail_call("", *(const int *)nth, STANDIN_ILLEGAL_ADDRESS);
    gamnum_status status = call_op(test_context(), call.op, moved.view);
    assert_device_is_idle(0);
    bool struck = !standin_fault_is_pending();
    standin_reset();
    /* A fault outside the device's context leaves it alive, and one at the very end goes unseen. */
    bool alive = gamnum_copy(test_context(), moved.view[0], call.operand[0]) == GAMNUM_OK;
    if (!alive) {
        require(status == GAMNUM_DATA_LOST || status == GAMNUM_OK, "call %d: %s", *(const int *)nth,
                gamnum_status_name(status));
    } else if (status >= 0 || !struck) {
        ck_assert(is_solved_there(call, &moved, status));
    }
    return struck;
}

START_TEST(every_call_fails_under_resident_operands) {
    int nth = 1;
    while (in_child(is_right_or_lost, &nth)) {
        nth++;
    }
    ck_assert_int_gt(nth, 10);
}
END_TEST

START_TEST(memory_that_is_not_the_devices_is_refused) {
    gamnum_context *context = test_context();
    problem call = make_problem(GN_OP_CHOLESKY_LOWER, 5, 1, SEPARATE);
    gamnum_view a = call.operand[GN_CHOL_A];
    gamnum_view l = call.operand[GN_CHOL_L];
    assert_status(gamnum_cholesky_lower(context, a, gamnum_on_device(l), gamnum_none()),
                  GAMNUM_INVALID_ARGUMENT);
    assert_contains(gamnum_message(context), "l is not in device memory");
    assert_status(gamnum_copy(context, gamnum_on_device(a), l), GAMNUM_INVALID_ARGUMENT);
    assert_status(gamnum_device_free(context, a.data), GAMNUM_INVALID_ARGUMENT);

    gamnum_view too_long = gamnum_on_device(gamnum_vector(scratch_on_device(512), 65));
    assert_status(gamnum_copy(context, scratch_batch(GAMNUM_F64, 65, 1, 1), too_long),
                  GAMNUM_INVALID_ARGUMENT);
    open_gates(context);
    assert_route(&call, GAMNUM_GPU, "gate");
}
END_TEST

START_TEST(allocation_is_pooled_and_checked) {
    gamnum_context *context = test_context();
    void *memory = NULL;
    for (int round = 0; round < 2; round++) {
        standin_reset();
        assert_ok(gamnum_device_alloc(context, 1000, &memory));
        assert_ok(gamnum_device_free(context, memory));
    }
    ck_assert_int_eq(standin_count(0).allocations, 0);
    assert_status(gamnum_device_free(context, memory), GAMNUM_INVALID_ARGUMENT);
    assert_ok(gamnum_device_free(context, NULL));
    assert_status(gamnum_device_alloc(context, SIZE_MAX, &memory), GAMNUM_OUT_OF_MEMORY);
    ck_assert_ptr_null(memory);
    assert_device_is_idle(0);
}
END_TEST

static placement anywhere(int index) {
    return (placement){(layout)(index / 2), index % 2 ? GAMNUM_DEVICE : GAMNUM_HOST};
}

START_TEST(a_copy_goes_between_any_layouts_and_memories) {
    static const int64_t shapes[][3] = {{1, 1, 1},  {7, 1, 3},     {1, 6, 4},    {1, 1, 9},
                                        {5, 33, 2}, {70000, 2, 1}, {3, 4, 10000}};
    const int64_t *shape = shapes[_i];
    set_option("threads", "3");
    for (int pair = 0; pair < 4 * LAYOUT_COUNT * LAYOUT_COUNT; pair += _i < 5 ? 1 : 7) {
        gamnum_type type = pair % 3 ? GAMNUM_F64 : GAMNUM_F32;
        placement source = anywhere(pair / (2 * LAYOUT_COUNT));
        placement target = anywhere(pair % (2 * LAYOUT_COUNT));
        gamnum_view values = scratch_batch(type, shape[0], shape[1], shape[2]);
        random_fill(values, (uint64_t)pair);
        operand to = place_blank(type, shape[0], shape[1], shape[2], target);
        assert_ok(gamnum_copy(test_context(), place(values, source).view, to.view));
        assert_device_is_idle(0);
        require(same_bits(fetch(to), values), "from %s to %s", placement_name(source),
                placement_name(target));
        release_scratch();
    }
}
END_TEST

START_TEST(a_copy_refuses_views_that_differ_or_overlap) {
    gamnum_view wide = scratch_batch(GAMNUM_F64, 2, 3, 1);
    gamnum_view unlike[] = {scratch_batch(GAMNUM_F64, 3, 2, 1), scratch_batch(GAMNUM_F32, 2, 3, 1),
                            gamnum_matrix(NULL, 2, 3), wide};
    assert_status(gamnum_copy(test_context(), wide, unlike[_i]), GAMNUM_INVALID_ARGUMENT);
    assert_contains(gamnum_message(test_context()), "copy: to");
    ck_assert_int_eq(intercepted.libraries_opened, 0);
}
END_TEST

void add_device_memory_cases(Suite *suite) {
    TCase *memory = add_routing_case(suite, "device_memory");
    tcase_add_loop_test(memory, the_cpu_stands_in_for_missing_kernels, 0, FACTORIZATIONS);
    tcase_add_test(memory, operands_on_a_dead_device_are_lost);
    tcase_add_test(memory, every_call_fails_under_resident_operands);
    tcase_add_test(memory, memory_that_is_not_the_devices_is_refused);
    tcase_add_test(memory, allocation_is_pooled_and_checked);
    tcase_add_loop_test(memory, a_copy_goes_between_any_layouts_and_memories, 0, 7);
    tcase_add_loop_test(memory, a_copy_refuses_views_that_differ_or_overlap, 0, 4);
}
