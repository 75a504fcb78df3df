/* Checks a caller's margin, and builds what base/terms/terms.h keeps of it. */
#ifndef GN_DESIGN_MARGINS_H
#define GN_DESIGN_MARGINS_H

#include "base/terms/terms.h"
#include "src/design/design.h"

/* An indicator may have a column for each of very many levels. Cells are counted in 32 bits. */
enum { GN_MAX_TERM_COLUMNS = 1 << 30 };

/* The term that is being read, for messages. */
typedef struct gn_term_source {
    gamnum_context *context;
    char name[GN_NAME_SIZE];
    int64_t rows, summands;
} gn_term_source;

/* Refuses the term. `entry` counts through the summands from 0, or is -1 if no row is at fault. */
gamnum_status gn_refuse_term(const gn_term_source *source, gamnum_status status, int64_t entry,
                             const char *format, ...) GN_PRINTF(4, 5);

/* Refuses a view that is not one host matrix of finite doubles, with columns. */
gamnum_status gn_check_term_matrix(const gn_term_source *source, const char *name,
                                   gamnum_view view);

/* `twin` is NULL, or a cubic margin that was read with the same x, knots and number of rows. The
 * margin's memory is to be freed even if this fails. */
gamnum_status gn_read_margin(const gn_term_source *source, const gamnum_margin *given,
                             const gn_margin *twin, gn_margin *margin);

#endif
