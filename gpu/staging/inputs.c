#include "gpu/staging/inputs.h"

#include "base/parallel.h"
#include "base/terms/terms.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { BLOCK_DOUBLES = 1 << 22, ROWS_A_TASK = 256 };

/* Terms that would grow by more than this are better left to the CPU. */
static const double most_growth = 256;

typedef struct expansion {
    const gn_terms *terms;
    int64_t first;
    gamnum_view block;
    atomic_bool failed;
} expansion;

static void expand_some(void *shared, int64_t task, int worker) {
    (void)worker;
    expansion *work = shared;
    int64_t first = task * ROWS_A_TASK;
    gamnum_view rows = gn_block(work->block, first, 0,
                                gn_min(ROWS_A_TASK, work->block.rows - first), work->block.cols);
    if (!gn_expand_rows(work->terms, work->first + first, rows)) {
        work->failed = true;
    }
}

static void upload_expanded(gn_lease *lease, const gn_job *job, gamnum_view device) {
    if (gn_job_is_compact(job) &&
        (double)device.cols > most_growth * (job->terms->row_length + 1)) {
        gn_lease_fail(lease, GAMNUM_TOO_LARGE,
                      "the terms do not fit on the device, and X is too wide to stream");
        return;
    }
    int64_t block_rows = gn_min(gn_ceil_div(BLOCK_DOUBLES, device.cols), device.rows);
    double *memory = gn_allocate(block_rows * device.cols, sizeof(double));
    for (int64_t first = 0; first < device.rows && gn_lease_ok(lease); first += block_rows) {
        int64_t rows = gn_min(block_rows, device.rows - first);
        expansion work = {job->terms, job->first_row + first,
                          gamnum_matrix(memory, rows, device.cols), !memory};
        gn_parallel_for(lease->settings.threads, memory ? gn_ceil_div(rows, ROWS_A_TASK) : 0,
                        expand_some, &work);
        if (work.failed) {
            gn_lease_fail(lease, GAMNUM_OUT_OF_MEMORY, "no host memory to expand the terms");
        }
        gn_upload(
            lease,
            &(gn_transfer){work.block, gn_block(device, first, 0, rows, device.cols), GN_ALL, NULL},
            1);
    }
    free(memory);
}

void gn_upload_inputs(gn_lease *lease, const gn_job *job, const gn_transfer *transfers, int count) {
    int expanded = job->terms && count > 0 && transfers[0].host.data == job->terms;
    if (expanded) {
        upload_expanded(lease, job, transfers[0].device);
    }
    gn_upload(lease, transfers + expanded, count - expanded);
}
