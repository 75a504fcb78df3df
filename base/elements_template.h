/* Included once for each element size, with REAL, BITS (an unsigned type as wide) and TYPED(name).
 * Each function takes one item. */

static void TYPED(copy_item)(gamnum_view from, gamnum_view to, gn_part part) {
    const BITS *source = from.data;
    BITS *target = to.data;
    if (from.row_stride == 1 && to.row_stride == 1) {
        for (int64_t j = 0; j < from.cols; j++) {
            int64_t top = first_row(from, j, part);
            memset(target + j * to.col_stride, 0, (size_t)top * sizeof(BITS));
            memcpy(target + j * to.col_stride + top, source + j * from.col_stride + top,
                   (size_t)(from.rows - top) * sizeof(BITS));
        }
        return;
    }
    /* Strips of rows keep the lines of a row-major side in cache until they are used up. */
    for (int64_t strip = 0; strip < from.rows; strip += STRIP_ROWS) {
        int64_t end = gn_min(strip + STRIP_ROWS, from.rows);
        for (int64_t j = 0; j < from.cols; j++) {
            int64_t top = first_row(from, j, part);
            for (int64_t i = strip; i < end; i++) {
                target[i * to.row_stride + j * to.col_stride] =
                    i < top ? 0 : source[i * from.row_stride + j * from.col_stride];
            }
        }
    }
}

static void TYPED(fill_item)(gamnum_view view, double value) {
    REAL *data = view.data;
    for (int64_t j = 0; j < view.cols; j++) {
        for (int64_t i = 0; i < view.rows; i++) {
            data[i * view.row_stride + j * view.col_stride] = (REAL)value;
        }
    }
}

/* Adding one to an exponent of all ones carries into the sign bit. Integer arithmetic vectorizes
 * where a floating-point reduction may not. */
static bool TYPED(item_is_finite)(gamnum_view view, gn_part part) {
    const int fraction_bits = sizeof(BITS) == 8 ? 52 : 23;
    const BITS one = (BITS)1 << fraction_bits;
    const BITS sign = (BITS)1 << (8 * sizeof(BITS) - 1);
    BITS carries = 0;
    for (int64_t j = 0; j < view.cols; j++) {
        const BITS *column = (const BITS *)view.data + j * view.col_stride;
        for (int64_t i = first_row(view, j, part); i < view.rows; i++) {
            carries |= (column[i * view.row_stride] & (sign - one)) + one;
        }
    }
    return (carries & sign) == 0;
}

#undef REAL
#undef BITS
#undef TYPED
