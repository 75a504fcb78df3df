/* A ragged batch, as batches of equal order for the other kernels. A large run of equal neighbours
 * is such a batch as it lies. The other items are sorted by order and copied together, since the
 * vector code and the threads both work across items. */
#include "base/workspace.h"
#include "cpu/backend.h"

#include <stdlib.h>
#include <string.h>

enum { LARGE_ORDER = 512, LARGE_RUN = LARGE_ORDER * LARGE_ORDER, GATHERED_ELEMENTS = 1 << 21 };

static gamnum_status no_memory(gn_result *result) {
    return gn_result_fail(result, GAMNUM_OUT_OF_MEMORY, "no memory to sort the items by order");
}

static gamnum_status run_as_they_lie(const gn_job *job, int64_t first, int64_t count,
                                     gn_result *result) {
    gn_job batch = gn_job_of_equal_orders(job, first, count);
    gn_result own = {0};
    gamnum_status status = gn_cpu_run(&batch, &own);
    gn_result_merge(result, &own, first);
    return status;
}

/* Copies an item's inputs into its place in the batch, or its outputs back. */
static void copy_item(const gn_job *job, int64_t item, const gn_job *batch, int64_t place,
                      unsigned direction) {
    for (int role = 0; role <= GN_CHOL_X; role++) {
        if (gn_present(batch->operand[role]) && (job->op->operand[role].flags & direction)) {
            gamnum_view own = gn_job_operand_items(job, role, item, 1);
            void *copy = gn_at(batch->operand[role], 0, 0, place);
            memcpy(direction == GN_IN ? copy : own.data, direction == GN_IN ? own.data : copy,
                   (size_t)gn_bytes(own));
        }
    }
}

/* The copies are worked on in place. `room` has space for their A and B. */
static gamnum_status run_gathered(const gn_job *job, const int64_t *items, int64_t count,
                                  char *room, gamnum_outcome *outcomes, gn_result *result) {
    gn_job batch = gn_job_of_equal_orders(job, items[0], 1);
    batch.count = count;
    batch.outcomes = gamnum_outcomes(outcomes, count);
    for (int role = 0; role <= GN_CHOL_X; role++) {
        gamnum_view *view = &batch.operand[role];
        int input = gn_job_overwritten_input(job, role);
        if (gn_present(*view) && input >= 0) {
            *view = batch.operand[input];
        } else if (gn_present(*view)) {
            *view = gamnum_batch(job->type, room, view->rows, view->cols, count);
            room += gn_bytes(*view);
        }
    }
    for (int64_t place = 0; place < count; place++) {
        copy_item(job, items[place], &batch, place, GN_IN);
    }
    gn_result own = {0};
    gamnum_status status = gn_cpu_run(&batch, &own);
    own.failure.status = GAMNUM_OK;
    gn_result_merge(result, &own, 0);
    for (int64_t place = 0; place < count && status == GAMNUM_OK; place++) {
        if (outcomes[place].status == GAMNUM_OK) {
            copy_item(job, items[place], &batch, place, GN_OUT);
        }
        gn_job_close_item(job, items[place], outcomes[place], result);
    }
    return status;
}

static gamnum_status run_order(const gn_job *job, const int64_t *items, int64_t count,
                               gn_result *result) {
    if (items[count - 1] - items[0] == count - 1) {
        return run_as_they_lie(job, items[0], count, result);
    }
    gn_job one = gn_job_of_equal_orders(job, items[0], 1);
    int64_t elements = one.n * (one.n + one.k);
    int64_t most = gn_min(gn_ceil_div(GATHERED_ELEMENTS, elements), count);
    char *room = NULL;
    gamnum_outcome *outcomes = NULL;
    void *memory = GN_UNZEROED_WORKSPACE(
        GN_ARRAY_2D(room, most * elements, gn_type_size(job->type)), GN_ARRAY(outcomes, most));
    gamnum_status status = memory ? GAMNUM_OK : no_memory(result);
    for (int64_t done = 0; done < count && status == GAMNUM_OK; done += most) {
        status =
            run_gathered(job, items + done, gn_min(most, count - done), room, outcomes, result);
    }
    free(memory);
    return status;
}

/* Sorts the `count` items by counting. ends[n] comes as the number that have the order n - 1. */
static gamnum_status run_by_order(const gn_job *job, const int64_t *items, int64_t count,
                                  int64_t *ends, gn_result *result) {
    int64_t *sorted = gn_allocate(count + 1, sizeof *sorted);
    if (!sorted) {
        return no_memory(result);
    }
    for (int64_t order = 1; order < LARGE_ORDER; order++) {
        ends[order] += ends[order - 1];
    }
    for (int64_t index = 0; index < count; index++) {
        sorted[ends[gn_job_order(job, items[index])]++] = items[index];
    }
    gamnum_status status = GAMNUM_OK;
    for (int64_t order = 1; order < LARGE_ORDER && status == GAMNUM_OK; order++) {
        if (ends[order] > ends[order - 1]) {
            status =
                run_order(job, sorted + ends[order - 1], ends[order] - ends[order - 1], result);
        }
    }
    free(sorted);
    return status;
}

static gamnum_status run(const gn_job *job, gn_result *result) {
    const int64_t *starts = job->ragged.square_starts;
    int64_t tallies[LARGE_ORDER + 1] = {0};
    int64_t left = 0;
    int64_t *items = gn_allocate(job->count, sizeof *items);
    gamnum_status status = items ? GAMNUM_OK : no_memory(result);
    for (int64_t first = 0, end = 0; items && first < job->count && status == GAMNUM_OK;
         first = end) {
        int64_t order = gn_job_order(job, first);
        while (end < job->count && starts[end + 1] - starts[end] == order * order) {
            end++;
        }
        if (starts[end] - starts[first] >= LARGE_RUN) {
            status = run_as_they_lie(job, first, end - first, result);
            continue;
        }
        for (int64_t item = first; item < end; item++) {
            if (order == 0) {
                gn_job_close_item(job, item, (gamnum_outcome){GAMNUM_OK, 0}, result);
            } else {
                items[left++] = item;
                tallies[order + 1]++;
            }
        }
    }
    status = status == GAMNUM_OK ? run_by_order(job, items, left, tallies, result) : status;
    free(items);
    result->kernel = "by_order";
    return status;
}

const gn_cpu_kernel gn_cpu_ragged = {"by_order", GN_CHOLESKY_OPS, gn_job_is_ragged, run};
