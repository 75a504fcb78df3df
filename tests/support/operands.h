/* Operands in every layout and memory, with every byte around their elements watched. They live in
 * the harness's scratch memory. */
#ifndef TESTS_SUPPORT_OPERANDS_H
#define TESTS_SUPPORT_OPERANDS_H

#include "tests/support/harness.h"

typedef enum layout {
    LAYOUT_PACKED,
    LAYOUT_PADDED, /* column-major, with odd gaps, and aligned only to its element */
    LAYOUT_ROW_MAJOR,
    LAYOUT_INTERLEAVED,
    LAYOUT_SCATTERED, /* interleaved by rows, with gaps along every axis */
    LAYOUT_COUNT
} layout;

typedef struct placement {
    layout layout;
    gamnum_memory memory;
} placement;

/* Every layout in each memory that the back end takes. Any index is valid: they wrap around. */
int placement_count(void);
placement placement_at(int64_t index);
const char *placement_name(placement where);

typedef struct operand {
    gamnum_view view;
    gamnum_view buffer; /* one column that holds the view and its margins */
} operand;

/* An operand that holds a host view's values. */
operand place(gamnum_view values, placement where);

/* An output, full of NaN until it is written. */
operand place_blank(gamnum_type type, int64_t rows, int64_t cols, int64_t count, placement where);

/* A packed host copy. It fails the test if anything between or around the elements was written. */
gamnum_view fetch(operand placed);

/* For packed host views of one shape. */
bool same_bits(gamnum_view a, gamnum_view b);

/* True if NaN was written to every element of a packed host view; a blank does not count. */
bool all_nan(gamnum_view view);

#endif
