/* The kernel that takes each row from X beta through its family's formulas. */
#ifndef GN_GPU_DESIGN_ROWS_H
#define GN_GPU_DESIGN_ROWS_H

#include "gpu/design/gram.h"

/* With the job's inputs, and its result as eta. */
gn_rows_arguments gn_rows_of(const gn_job *job);

/* The same for pirls_pass, with scratch for the sums and for the weights and scores that it needs.
 */
gn_rows_arguments gn_pass_rows(gn_lease *lease, const gn_job *job, gn_totals *totals);

void gn_launch_rows(gn_lease *lease, const gn_rows_arguments *rows);

static inline gamnum_view gn_scratch_column(gn_lease *lease, int64_t rows) {
    return gn_scratch_batch(lease, GAMNUM_F64, rows, 1, 1);
}

#endif
