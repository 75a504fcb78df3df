// The passes over a design of terms, whose algebra is in base/terms/plan.h. A block of rows is
// first written out as runs. Reading a table then takes a thread for each row. Adding to one takes
// a warp for each part of the table and slice of the rows, which adds its rows in order into shared
// memory of its own. The slices are summed in order too, so results repeat bit for bit.
#include "gpu/design/compact_arguments.h"
#include "gpu/runtime/kernel.cuh"

__device__ inline int64_t thread_index() {
    return int64_t{blockIdx.x} * GN_COMPACT_THREADS + threadIdx.x;
}

GN_KERNEL(load_runs, gn_load_arguments, GN_COMPACT_THREADS, 8) {
    const int64_t run = thread_index() / args.runs.length;
    const int64_t row = args.runs.per_row == 1 ? run : run / args.runs.per_row;
    if (row < args.rows) {
        gn_load_element(&args, row, static_cast<int>(run - row * args.runs.per_row),
                        static_cast<int>(thread_index() - run * args.runs.length));
    }
}

GN_KERNEL(unfold, gn_unfolding, GN_COMPACT_THREADS, 8) {
    if (thread_index() < gn_unfolded_count(&args)) {
        gn_unfold_element(&args, thread_index());
    }
}

GN_KERNEL(read_tables, gn_meetings_arguments, GN_COMPACT_THREADS, 8) {
    const int64_t row = thread_index();
    for (int64_t k = 0; row < args.rows && k < args.count; k++) {
        const gn_meeting meeting = args.meetings[k];
        meeting.rows[(args.first + row) * meeting.row_stride] += gn_bilinear_form(&meeting, row);
    }
}

// The last meeting whose first warp, or first part, is no later than `wanted`.
__device__ inline gn_meeting find_meeting(const gn_meetings_arguments &args,
                                          int64_t gn_meeting::*first, int64_t wanted) {
    int64_t low = 0;
    for (int64_t left = args.count; left > 1; left -= left / 2) {
        low += args.meetings[low + left / 2].*first <= wanted ? left / 2 : 0;
    }
    return args.meetings[low];
}

// The warp adds weight inner outer' for runs a and b, whose first cell is `offset` from the part's.
// Only the columns that reach the part are visited.
__device__ inline void add_outer_product(const gn_meeting &meeting, int64_t a, int64_t b,
                                         double weight, int64_t offset, double *part) {
    const int length = meeting.inner.length;
    const int64_t col_stride = meeting.table.col_stride;
    int first = 0;
    int end = meeting.outer.length;
    if (length * int64_t{end} > 64 && end > 1) {
        first = static_cast<int>(max(-offset - length + col_stride, int64_t{0}) / col_stride);
        end = static_cast<int>(
            min((GN_PART_CELLS - offset + col_stride - 1) / col_stride, int64_t{end}));
    }
    for (int element = threadIdx.x % 32; element < (end - first) * length; element += 32) {
        const int j = first + element / length;
        const int k = element % length;
        const int64_t cell = offset + k + j * col_stride;
        if (cell >= 0 && cell < GN_PART_CELLS) {
            part[cell] += weight * gn_run_element(meeting.outer, b, j) *
                          meeting.inner.values[a * meeting.inner.stride + k];
        }
    }
    __syncwarp();
}

GN_KERNEL(add_to_parts, gn_meetings_arguments, GN_COMPACT_THREADS, 6) {
    __shared__ double parts[GN_COMPACT_THREADS / 32][GN_PART_CELLS];
    const int64_t warp = thread_index() / 32;
    if (warp >= args.warps) {
        return;
    }
    const int lane = threadIdx.x % 32;
    const gn_meeting meeting = find_meeting(args, &gn_meeting::first_warp, warp);
    const int64_t slice = (warp - meeting.first_warp) % meeting.slices;
    const int64_t first_cell = (warp - meeting.first_warp) / meeting.slices * GN_PART_CELLS;
    double *part = parts[threadIdx.x / 32];
    for (int cell = lane; cell < GN_PART_CELLS; cell += 32) {
        part[cell] = 0;
    }
    __syncwarp();

    // Each lane looks at one row, and then the warp takes in turn those that reach its part.
    const int64_t span =
        (meeting.outer.length - 1) * meeting.table.col_stride + meeting.inner.length;
    const int inner_runs = meeting.inner.per_row;
    const int outer_runs = meeting.outer.per_row;
    const int64_t end = min((slice + 1) * meeting.slice_rows, args.rows);
    for (int64_t top = slice * meeting.slice_rows; top < end; top += 32) {
        const int64_t row = min(top + lane, end - 1);
        const double weight =
            meeting.rows ? meeting.rows[(args.first + row) * meeting.row_stride] : 1;
        for (int b = 0; b < outer_runs; b++) {
            for (int a = 0; a < inner_runs; a++) {
                const int64_t offset =
                    gn_first_cell(&meeting, row * inner_runs + a, row * outer_runs + b) -
                    first_cell;
                const bool reaches =
                    top + lane < end && offset < GN_PART_CELLS && offset + span > 0;
                for (unsigned left = __ballot_sync(gn_full_warp, reaches); left; left &= left - 1) {
                    const int source = __ffs(left) - 1;
                    add_outer_product(meeting, (top + source) * inner_runs + a,
                                      (top + source) * outer_runs + b,
                                      __shfl_sync(gn_full_warp, weight, source),
                                      __shfl_sync(gn_full_warp, offset, source), part);
                }
            }
        }
    }
    double *sums = args.partial + meeting.partial_offset + slice * meeting.size + first_cell;
    for (int cell = lane; cell < GN_PART_CELLS && first_cell + cell < meeting.size; cell += 32) {
        sums[cell] = part[cell];
    }
}

// A thread takes one cell.
GN_KERNEL(add_slices, gn_meetings_arguments, GN_COMPACT_THREADS, 8) {
    const gn_meeting meeting =
        find_meeting(args, &gn_meeting::first_part, thread_index() / GN_PART_CELLS);
    const int64_t cell = thread_index() - meeting.first_part * GN_PART_CELLS;
    if (cell >= meeting.size) {
        return;
    }
    double sum = 0;
#pragma unroll 8
    for (int64_t slice = 0; slice < meeting.slices; slice++) {
        sum += args.partial[meeting.partial_offset + slice * meeting.size + cell];
    }
    meeting.table.cells[cell] += sum;
}
