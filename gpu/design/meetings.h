/* Sweeps over a job's rows, in which the runs of a plan's sides meet tables of cells. */
#ifndef GN_GPU_DESIGN_MEETINGS_H
#define GN_GPU_DESIGN_MEETINGS_H

#include "gpu/design/meeting_arguments.h"
#include "gpu/runtime/lease.h"

typedef struct gn_sweeper {
    gn_lease *lease;
    const gn_job *job;
    const gn_compact_plan *plan;
    gn_device_runs *runs; /* for each side */
    int64_t block_rows;
    int64_t loaded; /* the first row of the block that the runs hold, or -1 */
} gn_sweeper;

/* The calls below need the lease to be good after this. */
gn_sweeper gn_open_sweeper(gn_lease *lease, const gn_job *job, const gn_compact_plan *plan);

/* Either part may be left out. `vectors` has the plan's vector_cells, with a column for each of
 * `columns`. `tables` has its table_doubles, and goes with the one column of `of_tables`. */
typedef struct gn_sweep {
    gamnum_view vectors, columns;
    double *tables;
    gamnum_view of_tables;
} gn_sweep;

/* columns += B vectors, and of_tables += diag(B tables B'). */
void gn_read_tables(gn_sweeper *sweeper, gn_sweep sweep);

/* vectors += B' columns, and tables += B' diag(of_tables) B, where that is ones if absent. */
void gn_add_to_tables(gn_sweeper *sweeper, gn_sweep sweep);

#endif
