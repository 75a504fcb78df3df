// The passes over a design of terms, whose algebra is in base/terms/plan.h. A block of rows is
// first written out as runs, which then meet tables as meeting_arguments.h says.
#include "gpu/design/meeting_arguments.h"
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

// Meetings that add to the same column are neighbours.
GN_KERNEL(read_tables, gn_meetings_arguments, GN_COMPACT_THREADS, 6) {
    const int64_t row = thread_index() / GN_READING_LANES;
    const int lane = threadIdx.x % GN_READING_LANES;
    double sum = 0;
    for (int64_t k = 0; k < args.count; k++) {
        const gn_meeting *meeting = args.meetings + k;
        sum += row < args.rows ? gn_bilinear_form(meeting, row, lane) : 0;
        if (k + 1 < args.count && meeting[1].rows == meeting->rows) {
            continue;
        }
        sum = gn_warp_sum<GN_READING_LANES>(sum);
        if (row < args.rows && lane == 0) {
            meeting->rows[(args.first + row) * meeting->row_stride] += sum;
        }
        sum = 0;
    }
}

// The last sorting or meeting whose first block is no later than this one, and the thread's place
// among its threads.
template <typename Task>
__device__ inline const Task *find_task(const Task *tasks, int64_t count, int step,
                                        int64_t *thread) {
    for (; count > 1; count -= count / 2) {
        tasks += tasks[count / 2].first_block[step] <= blockIdx.x ? count / 2 : 0;
    }
    *thread = (blockIdx.x - tasks->first_block[step]) * blockDim.x + threadIdx.x;
    return tasks;
}

// Calls visit(place, digit) for each of a tile's encounters, 32 at a time and in order. Lanes past
// the end get the digit -1.
template <typename Visit>
__device__ inline void visit_tile(const gn_sortings_arguments &args, const gn_sorting &sorting,
                                  int tile, Visit visit) {
    constexpr int in_flight = 8;
    const int first = tile * sorting.tile_length;
    const int end = min(first + sorting.tile_length, gn_encounter_count(&sorting, args.rows));
    const int lane = threadIdx.x;
    for (int top = first; top < end; top += 32 * in_flight) {
        int places[in_flight];
        int digits[in_flight];
#pragma unroll
        for (int k = 0; k < in_flight; k++) {
            places[k] = gn_place_before(&sorting, args.pass, min(top + 32 * k + lane, end - 1));
        }
#pragma unroll
        for (int k = 0; k < in_flight; k++) {
            digits[k] = gn_digit_of(&sorting, args.pass, places[k]);
        }
#pragma unroll
        for (int k = 0; k < in_flight; k++) {
            visit(places[k], top + 32 * k + lane < end ? digits[k] : -1);
        }
    }
}

GN_KERNEL(count_digits, gn_sortings_arguments, 32, 4) {
    __shared__ int counts[1 << GN_MOST_DIGIT_BITS];
    int64_t thread = 0;
    const gn_sorting sorting = *find_task(args.sortings, args.count, GN_BY_TILE, &thread);
    if (args.pass >= sorting.passes) {
        return;
    }
    const int tile = static_cast<int>(thread / 32);
    for (int digit = threadIdx.x; digit < sorting.digits; digit += 32) {
        counts[digit] = 0;
    }
    __syncwarp();
    visit_tile(args, sorting, tile, [&](int, int digit) {
        if (digit >= 0) {
            atomicAdd(counts + digit, 1);
        }
    });
    __syncwarp();
    for (int digit = threadIdx.x; digit < sorting.digits; digit += 32) {
        sorting.counts[tile * sorting.digits + digit] = counts[digit];
    }
}

GN_KERNEL(accumulate_digits, gn_sortings_arguments, GN_COMPACT_THREADS, 8) {
    int64_t digit = 0;
    const gn_sorting sorting = *find_task(args.sortings, args.count, GN_BY_DIGIT, &digit);
    if (args.pass < sorting.passes && digit < sorting.digits) {
        gn_accumulate_digit(&sorting, static_cast<int>(digit));
    }
}

// A tile's encounters of a digit follow those of lower digits, and those of the earlier tiles.
__device__ inline void set_cursors(const gn_sorting &sorting, int tile, int *cursors) {
    const int32_t *totals = sorting.counts + sorting.tiles * sorting.digits;
    const int32_t *earlier = sorting.counts + tile * sorting.digits;
    const int lane = threadIdx.x;
    int lower = 0;
#pragma unroll 4
    for (int top = 0; top < sorting.digits; top += 32) {
        const int digit = min(top + lane, sorting.digits - 1);
        const int total = totals[digit];
        const int before = earlier[digit];
        int running = total;
#pragma unroll
        for (int distance = 1; distance < 32; distance *= 2) {
            const int other = __shfl_up_sync(gn_full_warp, running, distance);
            running += lane >= distance ? other : 0;
        }
        cursors[top + lane] = lower + running - total + before;
        lower += __shfl_sync(gn_full_warp, running, 31);
    }
    __syncwarp();
}

GN_KERNEL(place_by_digit, gn_sortings_arguments, 32, 4) {
    __shared__ int cursors[1 << GN_MOST_DIGIT_BITS];
    int64_t thread = 0;
    const gn_sorting sorting = *find_task(args.sortings, args.count, GN_BY_TILE, &thread);
    if (args.pass >= sorting.passes) {
        return;
    }
    const int tile = static_cast<int>(thread / 32);
    set_cursors(sorting, tile, cursors);
    int32_t *order = gn_order_after(&sorting, args.pass);
    visit_tile(args, sorting, tile, [&](int place, int digit) {
        const unsigned peers = __match_any_sync(gn_full_warp, digit);
        const int rank = __popc(peers & ((1U << threadIdx.x) - 1));
        const int cursor = digit >= 0 ? cursors[digit] : 0;
        __syncwarp();
        if (digit >= 0) {
            order[cursor + rank] = place;
        }
        if (digit >= 0 && rank == 0) {
            cursors[digit] = cursor + __popc(peers);
        }
        __syncwarp();
    });
}

GN_KERNEL(find_starts, gn_sortings_arguments, GN_COMPACT_THREADS, 8) {
    int64_t key = 0;
    const gn_sorting sorting = *find_task(args.sortings, args.count, GN_BY_KEY, &key);
    if (key <= sorting.keys) {
        gn_find_start(&sorting, args.rows, key);
    }
}

GN_KERNEL(sum_pieces, gn_meetings_arguments, GN_COMPACT_THREADS, 8) {
    int64_t element = 0;
    const gn_meeting *meeting = find_task(args.meetings, args.count, GN_BY_PIECE, &element);
    if (element < meeting->pieces * gn_piece_size(meeting)) {
        gn_sum_piece(meeting, args.first, element);
    }
}

GN_KERNEL(add_pieces, gn_meetings_arguments, GN_COMPACT_THREADS, 8) {
    int64_t cell = 0;
    const gn_meeting *meeting = find_task(args.meetings, args.count, GN_BY_CELL, &cell);
    if (cell < meeting->size) {
        gn_add_pieces(meeting, cell);
    }
}
