// Unblocked Householder QR of a tile of columns in registers, for the small, panel and tall
// kernels (Golub and Van Loan, Matrix Computations, section 5.2).
#pragma once

#include "gpu/qr/qr_arguments.h"
#include "gpu/qr/qr_reflector.cuh"

// Between `low` and `high`, a sum of squares has lost nothing. Outside, scaling the column by
// `grow` or `shrink` brings it to where it does not.
template <typename T> struct SafeSquares;
template <> struct SafeSquares<float> {
    static constexpr float low = 0x1p-80F, high = 0x1p120F, grow = 0x1p96F, shrink = 0x1p-80F;
};
template <> struct SafeSquares<double> {
    static constexpr double low = 0x1p-600, high = 0x1p1000, grow = 0x1p700, shrink = 0x1p-600;
};

// One thread's rows of H = I - tau v v'.
template <typename T, int depth> struct alignas(16) Reflector {
    T v[depth];
    T tau;

    // Member by member, or the padding would be copied too, in bytes.
    __device__ Reflector &operator=(const Reflector &from) {
#pragma unroll
        for (int r = 0; r < depth; r++) {
            v[r] = from.v[r];
        }
        tau = from.tau;
        return *this;
    }
};

// The layout is cyclic, so that all threads stay busy as finished columns drop out: a[c][r] is
// row r * row_threads + row_thread of column c * groups + group. The bounds on row_threads, and
// `reach` on the r that can hold a diagonal entry, let the compiler drop tests.
template <typename T, int depth, int thread_cols, int fewest_row_threads = 1,
          int most_row_threads = 512, int reach = depth>
struct Tile {
    using Step = Reflector<T, depth>;

    T a[thread_cols][depth];
    T taus[thread_cols];
    int row_threads, groups, row_thread, group;
    int teams, team; // of this block
    unsigned mail_turn = 0, sum_turn = 0;

    __device__ explicit Tile(gn_qr_team shape)
        : row_threads(shape.row_threads), groups(shape.groups) {
        const int size = row_threads * groups;
        const int thread = static_cast<int>(threadIdx.x);
        teams = fewest_row_threads == 1 && size < 32 ? 32 / size : 1;
        team = fewest_row_threads == 1 ? thread / size : 0;
        row_thread = thread & (row_threads - 1);
        group = (thread - team * size) / row_threads;
        if (row_threads < 32 && size > 32) {
            // Neighbouring columns go to different warps, which then take turns at the reflectors.
            group = thread % 32 / row_threads * (size / 32) + thread / 32;
        }
    }

    __device__ bool spans_warps() const { return most_row_threads > 32 && row_threads > 32; }
    __device__ int row(int r) const { return r * row_threads + row_thread; }
    __device__ int column(int c) const { return c * groups + group; }
    __device__ int width() const { return thread_cols * groups; }

    // The last r with row(r) <= limit; negative if there is none.
    __device__ int last_through(int limit) const {
        return (limit - row_thread) >> (__ffs(row_threads) - 1);
    }

    // The r with row(r) == target, or -1.
    __device__ int index_of(int target) const {
        return (target & (row_threads - 1)) == row_thread ? last_through(target) : -1;
    }

    // Loads up to `rows` rows that lie `stride` apart, and zeros after them.
    __device__ void load_column(T (&to)[depth], const T *top, int64_t stride, int rows) const {
        const int last = last_through(rows - 1);
        const T *from = top + row_thread * stride;
#pragma unroll
        for (int r = 0; r < depth; r++, from += row_threads * stride) {
            to[r] = r <= last ? *from : 0;
        }
    }

    __device__ void load(const gamnum_view &view, int64_t first_column, int64_t item) {
#pragma unroll
        for (int c = 0; c < thread_cols; c++) {
            const int64_t col = first_column + column(c);
            load_column(a[c], &gn_element<T>(view, 0, col, item), view.row_stride,
                        col < view.cols ? static_cast<int>(view.rows) : 0);
        }
    }

    __device__ void store(const gamnum_view &view, int64_t first_column, int64_t item) const {
#pragma unroll
        for (int c = 0; c < thread_cols; c++) {
            const int64_t col = first_column + column(c);
            const int last = col < view.cols ? last_through(static_cast<int>(view.rows) - 1) : -1;
            T *to = &gn_element<T>(view, row_thread, col, item);
#pragma unroll
            for (int r = 0; r < depth; r++, to += row_threads * view.row_stride) {
                if (r <= last) {
                    *to = a[c][r];
                }
            }
        }
    }

    __device__ void store_taus(const gamnum_view &tau, int first_column, int64_t item) const {
#pragma unroll
        for (int c = 0; c < thread_cols; c++) {
            if (row_thread == 0 && first_column + column(c) < tau.rows) {
                gn_element<T>(tau, first_column + column(c), 0, item) = taus[c];
            }
        }
    }

    // Sums a range of values over the threads of each group. Where a group spans several warps, the
    // whole block takes part and each thread gets the sums of group `wanted`.
    template <int count> __device__ void sum(T (&values)[count], int first, int end, int wanted) {
#pragma unroll
        for (int distance = 1; distance < 32; distance *= 2) {
            if (distance >= fewest_row_threads && distance >= row_threads) {
                return;
            }
#pragma unroll
            for (int index = first; index < end; index++) {
                values[index] += __shfl_xor_sync(gn_full_warp, values[index], distance);
            }
        }
        if (!spans_warps()) {
            return;
        }
        T *partial = gn_shared<T>() + (sum_turn ^= 1) * GN_QR_SUM_ELEMENTS;
#pragma unroll
        for (int index = first; index < end; index++) {
            if (threadIdx.x % 32 == 0) {
                partial[threadIdx.x / 32 * thread_cols + index] = values[index];
            }
            values[index] = 0;
        }
        __syncthreads();
        const int warps = row_threads / 32;
#pragma unroll 1
        for (int warp = wanted * warps; warp < (wanted + 1) * warps; warp += 2) {
#pragma unroll
            for (int index = first; index < end; index++) {
                values[index] +=
                    partial[warp * thread_cols + index] + partial[(warp + 1) * thread_cols + index];
            }
        }
    }

    // Whether this warp takes part when group `owner` makes a reflector.
    __device__ bool helps(int owner) const {
        return spans_warps() || __any_sync(gn_full_warp, group == owner);
    }

    __device__ static T dot(const T (&x)[depth], const T (&y)[depth], T start) {
        T halves[2] = {start, 0};
#pragma unroll
        for (int r = 0; r < depth; r++) {
            halves[r % 2] += x[r] * y[r];
        }
        return halves[0] + halves[1];
    }

    // LAPACK's larfg. step.v holds the column below its diagonal entry, which one thread passes as
    // `diagonal` while the others pass zero. Returns the new diagonal entry.
    __device__ T make_reflector(Step &step, T diagonal, int owner) {
        using Safe = SafeSquares<T>;
        T sums[2] = {dot(step.v, step.v, 0), diagonal};
        sum(sums, 0, 2, owner);
        const T squares = sums[0] + sums[1] * sums[1];
        Householder<T> scalars(sums[1], squares); // starts while the range is checked
        T unscale = 1;
        const bool unsafe = squares < Safe::low || squares > Safe::high;
        if (__any_sync(gn_full_warp, unsafe && (spans_warps() || group == owner))) {
            const T scale = !unsafe ? 1 : squares < 1 ? Safe::grow : Safe::shrink;
            unscale = !unsafe ? 1 : squares < 1 ? 1 / Safe::grow : 1 / Safe::shrink;
#pragma unroll
            for (int r = 0; r < depth; r++) {
                step.v[r] *= scale;
            }
            sums[0] = dot(step.v, step.v, 0);
            sums[1] = diagonal * scale;
            sum(sums, 0, 2, owner);
            scalars = Householder<T>(sums[1], sums[0] + sums[1] * sums[1]);
        }
        const bool identity = sums[0] == 0;
        step.tau = identity ? 0 : scalars.tau;
#pragma unroll
        for (int r = 0; r < depth; r++) {
            step.v[r] *= identity ? 0 : scalars.inverse;
        }
        return (identity ? sums[1] : scalars.beta) * unscale;
    }

    // Shared memory holds the sums and then the mailboxes, both double-buffered, then a kernel's
    // extra.
    __device__ static Step *mailbox(unsigned index) {
        return reinterpret_cast<Step *>(gn_shared<char>() + 2 * GN_QR_SUM_ELEMENTS * sizeof(T) +
                                        index * GN_QR_MAILBOX_BYTES(depth, sizeof(T)));
    }

    __device__ Step &next_mailbox() {
        return *mailbox(((mail_turn ^= 1) * teams + team) * row_threads + row_thread);
    }
    __device__ T *extra_shared() const {
        return reinterpret_cast<T *>(mailbox(2 * teams * row_threads));
    }

    // Hands the reflector of group `owner` to the other groups.
    __device__ void broadcast(Step &step, int owner) {
        if (groups == 1) {
            return;
        }
        Step &box = next_mailbox();
        if (group == owner) {
            box = step;
        }
        __syncthreads();
        step = box;
    }

    // Reflects this thread's columns from `first` to before `end`, but not the first if it is
    // `finished`. `dots` comes with any part of v'a that lies outside the tile, and leaves as
    // tau v'a.
    __device__ void reflect(const Step &step, int first, int end, bool finished,
                            T (&dots)[thread_cols]) {
#pragma unroll
        for (int c = first; c < end; c++) {
            dots[c] = dot(step.v, a[c], dots[c]);
        }
        sum(dots, first, end, group);
#pragma unroll
        for (int c = first; c < end; c++) {
            dots[c] = c == first && finished ? 0 : step.tau * dots[c];
#pragma unroll
            for (int r = 0; r < depth; r++) {
                a[c][r] -= dots[c] * step.v[r];
            }
        }
    }

    // Factors the first `steps` columns, whose diagonal starts in row `first_row`.
    __device__ void factor(int first_row, int steps) {
#pragma unroll
        for (int c = 0; c < thread_cols; c++) {
            taus[c] = 0;
#pragma unroll 1
            for (int owner = 0; owner < min(groups, steps - c * groups); owner++) {
                Step step;
                if (helps(owner)) {
                    eliminate(step, c, owner, first_row + c * groups + owner);
                }
                broadcast(step, owner);
                T dots[thread_cols] = {};
                reflect(step, c, thread_cols, group <= owner, dots);
            }
        }
    }

    // Applies `count` reflectors of a compact form in memory, as Q' does or as Q does.
    __device__ void apply(const gamnum_view &qr, const gamnum_view &tau, int64_t item, int count,
                          bool transpose) {
        Step next;
#pragma unroll 1
        for (int turn = -1; turn < count; turn++) {
            Step step;
            if (turn >= 0) {
                const int pivot = transpose ? turn : count - 1 - turn;
                const int above = last_through(pivot);
                const int diagonal = index_of(pivot);
#pragma unroll
                for (int r = 0; r < depth; r++) {
                    step.v[r] = r >= reach || r > above ? next.v[r] : r == diagonal ? 1 : 0;
                }
                step.tau = next.tau;
            }
            // The next reflector is on its way while this one is applied.
            if (turn + 1 < count) {
                const int col = transpose ? turn + 1 : count - 2 - turn;
                load_column(next.v, &gn_element<T>(qr, 0, col, item), 1, static_cast<int>(qr.rows));
                next.tau = gn_element<T>(tau, col, 0, item);
            }
            if (turn >= 0) {
                T dots[thread_cols] = {};
                reflect(step, 0, thread_cols, false, dots);
            }
        }
    }

  private:
    // Turns the owner's column into its compact form, with the diagonal in row `pivot`.
    __device__ void eliminate(Step &step, int c, int owner, int pivot) {
        const int above = last_through(pivot);
        const int diagonal = index_of(pivot);
        T alpha = 0;
#pragma unroll
        for (int r = 0; r < depth; r++) {
            step.v[r] = r >= reach || r > above ? a[c][r] : 0;
            alpha = r < reach && r == diagonal ? a[c][r] : alpha;
        }
        const T beta = make_reflector(step, alpha, owner);
        if (group == owner) {
            taus[c] = step.tau;
#pragma unroll
            for (int r = 0; r < depth; r++) {
                a[c][r] = r >= reach || r > above ? step.v[r] : r == diagonal ? beta : a[c][r];
                step.v[r] = r < reach && r == diagonal ? 1 : step.v[r];
            }
        }
    }
};
