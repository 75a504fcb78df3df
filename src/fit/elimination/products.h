/* Between the design's rows and arrow matrices. The shared columns' part is the router's op on
 * their own design, and the rest goes through each block's rows on the host. */
#ifndef GN_FIT_ELIMINATION_PRODUCTS_H
#define GN_FIT_ELIMINATION_PRODUCTS_H

#include "src/fit/elimination/layout.h"

/* gram = X' diag(w) X over all shards, so it is collective. */
gamnum_status gn_arrow_gram(const gn_arrow_layout *layout, const double *w, gn_arrow_matrix *gram);

/* forms = diag(X M X'), for this shard's rows. No row needs an entry that M lacks. */
gamnum_status gn_arrow_row_forms(const gn_arrow_layout *layout, const gn_arrow_matrix *matrix,
                                 double *forms);

#endif
