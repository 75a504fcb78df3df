#include "tests/support/operands.h"

#include "base/elements.h"

#include <math.h>
#include <string.h>

/* A NaN in either type, though not the one that marks a failure; and a status that no item has. */
enum { BLANK_BYTE = 0xff, MARGIN = 32 };

int placement_count(void) { return LAYOUT_COUNT * (backend_under_test() == ON_GPU ? 2 : 1); }

placement placement_at(int64_t index) {
    index %= placement_count();
    return (placement){(layout)(index % LAYOUT_COUNT),
                       index < LAYOUT_COUNT ? GAMNUM_HOST : GAMNUM_DEVICE};
}

const char *placement_name(placement where) {
    static const char *const names[2][LAYOUT_COUNT] = {
        {"packed", "padded", "row-major", "interleaved", "scattered"},
        {"packed on the device", "padded on the device", "row-major on the device",
         "interleaved on the device", "scattered on the device"}};
    return names[where.memory][where.layout];
}

static gamnum_view with_layout(gamnum_view view, layout chosen) {
    switch (chosen) {
    case LAYOUT_PADDED:
        view.col_stride = view.rows + 3;
        view.item_stride = view.col_stride * view.cols + 5;
        return view;
    case LAYOUT_ROW_MAJOR:
        return gamnum_transposed(gamnum_batch(view.type, NULL, view.cols, view.rows, view.count));
    case LAYOUT_INTERLEAVED:
        return gamnum_interleaved(view.type, NULL, view.rows, view.cols, view.count);
    case LAYOUT_SCATTERED:
        view.item_stride = 2;
        view.col_stride = 2 * view.count + 1;
        view.row_stride = view.col_stride * view.cols + 1;
        return view;
    default: return view;
    }
}

/* The same operand in another buffer. */
static operand moved_to(operand placed, void *buffer, gamnum_memory memory) {
    placed.view.data = (char *)buffer + ((char *)placed.view.data - (char *)placed.buffer.data);
    placed.buffer.data = buffer;
    placed.view.memory = placed.buffer.memory = memory;
    return placed;
}

static operand blank_on_host(gamnum_view packed, layout chosen) {
    gamnum_view view = with_layout(packed, chosen);
    int64_t start = MARGIN + (chosen == LAYOUT_PADDED);
    int64_t last = gn_max(view.rows - 1, 0) * view.row_stride +
                   gn_max(view.cols - 1, 0) * view.col_stride +
                   gn_max(view.count - 1, 0) * view.item_stride;
    gamnum_type word = view.type == GAMNUM_F32 ? GAMNUM_F32 : GAMNUM_F64;
    gamnum_view buffer = scratch_batch(word, start + last + 1 + MARGIN, 1, 1);
    memset(buffer.data, BLANK_BYTE, (size_t)gn_bytes(buffer));
    view.data = gn_at(buffer, start, 0, 0);
    return (operand){view, buffer};
}

static operand sent_to(operand on_host, gamnum_memory memory) {
    if (memory == GAMNUM_HOST) {
        return on_host;
    }
    operand sent = moved_to(on_host, scratch_on_device((size_t)gn_bytes(on_host.buffer)), memory);
    assert_ok(gamnum_copy(test_context(), on_host.buffer, sent.buffer));
    return sent;
}

operand place(gamnum_view values, placement where) {
    operand on_host = blank_on_host(gn_packed_like(values, NULL), where.layout);
    gn_copy(values, on_host.view, GN_ALL);
    return sent_to(on_host, where.memory);
}

operand place_blank(gamnum_type type, int64_t rows, int64_t cols, int64_t count, placement where) {
    return sent_to(blank_on_host(gamnum_batch(type, NULL, rows, cols, count), where.layout),
                   where.memory);
}

gamnum_view fetch(operand placed) {
    gamnum_view buffer = scratch_batch(placed.buffer.type, placed.buffer.rows, 1, 1);
    if (gn_on_device(placed.buffer)) {
        assert_ok(gamnum_copy(test_context(), placed.buffer, buffer));
    } else {
        gn_copy(placed.buffer, buffer, GN_ALL);
    }
    gamnum_view view = moved_to(placed, buffer.data, GAMNUM_HOST).view;
    gamnum_view values = scratch_batch(view.type, view.rows, view.cols, view.count);
    gn_copy(view, values, GN_ALL);

    /* With its elements blanked, the whole buffer must be blank. */
    uint64_t blank = UINT64_MAX;
    gn_copy(
        (gamnum_view){&blank, view.type, GAMNUM_HOST, view.rows, view.cols, view.count, 0, 0, 0},
        view, GN_ALL);
    const unsigned char *bytes = buffer.data;
    require(bytes[0] == BLANK_BYTE && memcmp(bytes, bytes + 1, (size_t)gn_bytes(buffer) - 1) == 0,
            "memory outside the elements of %ld items of %ld x %ld was written", (long)view.count,
            (long)view.rows, (long)view.cols);
    return values;
}

bool same_bits(gamnum_view a, gamnum_view b) {
    return memcmp(a.data, b.data, (size_t)gn_bytes(a)) == 0;
}

bool all_nan(gamnum_view view) {
    gamnum_view column = gamnum_batch(view.type, view.data, gn_elements(view), 1, 1);
    for (int64_t i = 0; i < column.rows; i++) {
        const uint64_t blank = UINT64_MAX;
        if (!isnan(gn_element(column, i, 0)) ||
            memcmp(gn_at(column, i, 0, 0), &blank, (size_t)gn_type_size(view.type)) == 0) {
            return false;
        }
    }
    return true;
}
