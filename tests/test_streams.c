/* Calls with device operands wait for the work that the caller has queued. */
#include "base/elements.h"
#include "gpu/runtime/lease.h"
#include "tests/support/operands.h"

enum { NON_BLOCKING = 1, DELAY_BYTES = 16 << 20, ITEMS = 3 };

/* Queues the copy of `from` to `to` behind some milliseconds of other work, as a caller would. */
static CUstream copy_later(gamnum_view from, gamnum_view to) {
    CUdeviceptr delay = gn_address(scratch_on_device(DELAY_BYTES));
    CUdevice device = 0;
    CUcontext context = NULL;
    CUstream stream = NULL;
    ck_assert_int_eq(gn_cuda.cuDeviceGet(&device, 0), 0);
    ck_assert_int_eq(gn_cuda.cuDevicePrimaryCtxRetain(&context, device), 0);
    ck_assert_int_eq(gn_cuda.cuCtxPushCurrent(context), 0);
    ck_assert_int_eq(gn_cuda.cuStreamCreateWithPriority(&stream, NON_BLOCKING, 0), 0);
    /* The stand-in runs nothing until it is waited for, and so needs no delay. */
    for (int round = 0; backend_under_test() == ON_GPU && round < 900; round++) {
        require(gn_cuda.cuMemsetD8Async(delay, 0, DELAY_BYTES, stream) == 0, "no delay");
    }
    int status = gn_cuda.cuMemcpyDtoDAsync(gn_address(to.data), gn_address(from.data),
                                           (size_t)gn_bytes(from), stream);
    require(status == 0 && gn_cuda.cuCtxPopCurrent(&context) == 0, "the copy was not queued");
    return stream;
}

START_TEST(a_call_sees_what_the_stream_writes) {
    static const int64_t orders[] = {4, 40, 300};
    const int64_t n = orders[_i];
    const placement where = {LAYOUT_PACKED, GAMNUM_DEVICE};
    gamnum_view a = scratch_batch(GAMNUM_F64, n, n, ITEMS);
    gamnum_view l = scratch_batch(GAMNUM_F64, n, n, ITEMS);
    random_spd(a, 1);
    if (backend_under_test() == ON_STANDIN) {
        /* With no kernels, the CPU takes device operands. */
        assert_ok(gamnum_set_option(test_context(), "device", "auto"));
    }
    gamnum_view given = a;
    if (backend_under_test() != ON_CPU) {
        /* A first call loads its modules, which would wait for every stream by itself. */
        gamnum_view ready = place(a, where).view;
        assert_ok(gamnum_cholesky_lower(test_context(), ready, l, gamnum_none()));
        gn_fill(l, 0);
        given = place_blank(GAMNUM_F64, n, n, ITEMS, where).view;
        gamnum_set_stream(test_context(), copy_later(ready, given));
    } else {
        gamnum_set_stream(test_context(), &given); /* never used for host operands */
    }
    assert_ok(gamnum_cholesky_lower(test_context(), given, l, gamnum_none()));
    ck_assert_double_le(cholesky_error(a, l), 1);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("streams");
    tcase_add_loop_test(add_case(suite, "order"), a_call_sees_what_the_stream_writes, 0, 3);
    return suite;
}
