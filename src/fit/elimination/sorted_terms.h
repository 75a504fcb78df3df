/* Copies of terms with their rows in another order, so that a block's rows are read in sequence. */
#ifndef GN_FIT_ELIMINATION_SORTED_TERMS_H
#define GN_FIT_ELIMINATION_SORTED_TERMS_H

#include "src/design/design.h"

/* A copy that owns no memory. */
gn_term gn_borrow_term(const gn_term *term);

/* Row i of each new term is row order[i] of the design's. They keep their columns, and borrow all
 * that is not by row. *sorted is for gn_terms_free, whatever the status. */
gamnum_status gn_sort_terms(const gamnum_design *design, const int64_t *order, gn_terms **sorted);

#endif
