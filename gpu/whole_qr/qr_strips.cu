// Left-looking blocked QR on the FP64 tensor cores, with a block for each item. A strip of 32
// columns is read once and stays in registers. It meets the reflectors of every earlier strip, and
// is then factored and written. Floats are widened on the way in.
//
// A step takes x'x and every x'a in one round, from the raw column x. Then
// v'a = a(k) + x'a / (alpha - beta), and x becomes v only when it is stored.
#if __CUDA_ARCH__ >= 800 // older cards have too little shared memory

#include "gpu/whole_qr/qr_strip.cuh"

struct Panel : Strip {
    double2 head[4]; // the slot with the diagonal, while the strip is factored

    using Strip::Strip;

    // The slot holds zeros while its entries are away.
    __device__ void exchange_head(bool take) {
#pragma unroll
        for (int index = 0; index < 4 * slots; index++) {
            const int j = index % 4;
            double2 &entry = c[index / 4][j];
            const bool chosen = index / 4 == live - 1;
            if (take) {
                head[j] = chosen || index < 4 ? entry : head[j];
            }
            entry = !chosen ? entry : take ? double2{0, 0} : head[j];
        }
    }

    // Calls visit(s) for the slots below the head, and perhaps for its zeros, to save tests.
    template <typename Visit> __device__ void for_lower_slots(Visit visit) const {
#pragma unroll
        for (int s = 0; s < slots - 1; s++) {
            if (s % 2 == 0 && s >= live - 1) {
                break;
            }
            visit(s);
        }
    }

    // This lane's rows of the column that is being eliminated, with zeros down to the pivot. The
    // head's come last.
    __device__ double2 &x(int s = slots) const { return shared.panel.x[warp][s][t]; }

    __device__ void share_column(int j, int owner, int pivot) {
        if (g == owner) {
            x() = {row_in_slot() > pivot ? head[j].x : 0,
                   row_in_slot() + 4 > pivot ? head[j].y : 0};
#pragma unroll
            for (int s = 0; s < slots - 1; s++) {
                x(s) = c[s][j];
            }
        }
        __syncwarp();
    }

    // Leaves this warp's share of every x'a, and the pivot's row if it has that.
    __device__ void post_dots(int pivot, double (*post)[strip_width]) const {
        double dots[4] = {};
        const auto add_slot = [&](double2 own, const double2(&slot)[4]) {
#pragma unroll
            for (int j = 0; j < 4; j++) {
                dots[j] = fma(own.y, slot[j].y, fma(own.x, slot[j].x, dots[j]));
            }
        };
        add_slot(x(), head);
        for_lower_slots([&](int s) { add_slot(x(s), c[s]); });
        // Each exchange halves what a lane holds, until lane t has column 8 t + g.
        const auto exchange = [this](double low, double high, int distance) {
            const bool upper = (t & distance) != 0;
            return (upper ? high : low) +
                   __shfl_xor_sync(gn_full_warp, upper ? low : high, distance);
        };
        post[warp][8 * t + g] =
            exchange(exchange(dots[0], dots[1], 1), exchange(dots[2], dots[3], 1), 2);
        if (row_in_slot() == (pivot & ~4)) {
#pragma unroll
            for (int j = 0; j < 4; j++) {
                post[warps][8 * j + g] = (pivot & 4) == 0 ? head[j].x : head[j].y;
            }
        }
    }

    __device__ void grow_column(int j, int owner, int pivot) {
        const double factor = g == owner ? Scale::grow : 1;
        head[j].x *= row_in_slot() >= pivot ? factor : 1;
        head[j].y *= row_in_slot() + 4 >= pivot ? factor : 1;
        for_lower_slots([&](int s) { c[s][j] = {c[s][j].x * factor, c[s][j].y * factor}; });
        __syncthreads();
    }

    // Eliminates column 8 j + owner, or grows it and returns false. In the middle part, each lane
    // stands for a column. Those before the pivot's give V'V.
    __device__ bool step(int j, int owner, bool grown) {
        const int col = 8 * j + owner;
        const int pivot = first % slot_rows + col;
        share_column(j, owner, pivot);
        auto *post = shared.panel.dots[owner % 2];
        post_dots(pivot, post);
        __syncthreads();

        const double dot = ((post[0][lane] + post[1][lane]) + (post[2][lane] + post[3][lane])) +
                           ((post[4][lane] + post[5][lane]) + (post[6][lane] + post[7][lane]));
        const double alpha = post[warps][col];
        const double below = __shfl_sync(gn_full_warp, dot, col);
        const Householder<double> scalars = Scale::reflector(alpha, below);
        if (__any_sync(gn_full_warp, !grown && Scale::is_tiny(alpha, below))) {
            grow_column(j, owner, pivot);
            return false;
        }
        const double beta = scalars.beta * (grown ? 1 / Scale::grow : 1);
        const double with_v = post[warps][lane] + scalars.inverse * dot;
        const double multiple = lane > col ? scalars.tau * with_v : 0;
        if (warp == owner) {
            shared.panel.gram[lane][col] = lane < col ? with_v : 0;
            if (lane == 0) {
                shared.tau[col] = scalars.tau;
                shared.inverse[col] = scalars.inverse;
            }
        }

        const bool in_x = row_in_slot() == pivot;
        const bool in_y = row_in_slot() + 4 == pivot;
        const double2 v = {in_x ? 1 : x().x * scalars.inverse, in_y ? 1 : x().y * scalars.inverse};
        double along_x[4];
#pragma unroll
        for (int later = j; later < 4; later++) {
            const double along_v = __shfl_sync(gn_full_warp, multiple, 8 * later + g);
            along_x[later] = along_v * scalars.inverse;
            head[later] = {head[later].x - along_v * v.x, head[later].y - along_v * v.y};
        }
        head[j] = {in_x && g == owner ? beta : head[j].x, in_y && g == owner ? beta : head[j].y};
        for_lower_slots([&](int s) {
            const double2 own = x(s);
#pragma unroll
            for (int later = j; later < 4; later++) {
                c[s][later].x -= along_x[later] * own.x;
                c[s][later].y -= along_x[later] * own.y;
            }
        });
        __syncwarp();
        return true;
    }

    // V with its ones and zeros written out.
    __device__ void save_v() const {
        double2 *to = saved_v(first / strip_width);
#pragma unroll
        for (int j = 0; j < 4; j += 2) {
            const double inverse[2] = {shared.inverse[8 * j + g], shared.inverse[8 * j + 8 + g]};
            const auto entry = [&](double x, int s, int row, int second) {
                const int gap = first + 8 * (j + second) + g - row_of(s) - row;
                return gap < 0 ? x * inverse[second] : gap == 0;
            };
#pragma unroll
            for (int s = 0; s < slots; s++) {
                if (s < live) {
                    to[s * slot_pairs + 32 * j + place_in_tile(g, 2 * t)] = {
                        entry(c[s][j].x, s, 0, 0), entry(c[s][j + 1].x, s, 0, 1)};
                    to[s * slot_pairs + 32 * j + place_in_tile(g, 2 * t + 1)] = {
                        entry(c[s][j].y, s, 4, 0), entry(c[s][j + 1].y, s, 4, 1)};
                }
            }
        }
    }

    // Saves -T, from T(i, k) = tau(k) ([i = k] - sum over j < k of T(i, j) v(j)'v(k)) as in
    // LAPACK's larft. Eight lanes share a row.
    __device__ void save_t() const {
        const int row = thread >> 3;
        const int part = thread & 7;
        double *to = reinterpret_cast<double *>(saved_t(first / strip_width));
        double sums[4];
#pragma unroll
        for (int j = 0; j < 4; j++) {
            sums[j] = 8 * j + part == row ? -1 : 0;
        }
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const double factor = shared.tau[8 * j + part] * shared.inverse[8 * j + part];
#pragma unroll
            for (int owner = 0; owner < 8; owner++) {
                const double entry = __shfl_sync(gn_full_warp, sums[j] * factor, owner, 8);
#pragma unroll
                for (int later = j; later < 4; later++) {
                    sums[later] -= entry * shared.panel.gram[8 * j + owner][8 * later + part];
                }
            }
            to[(j * 4 + row / 8) * 64 + part * 8 + row % 4 * 2 + row / 4 % 2] =
                sums[j] * shared.tau[8 * j + part];
        }
    }

    template <typename T> __device__ void factor() {
        begin_phase();
        const int reflectors = min(rows, cols);
        const int panels = (min(first, reflectors) + strip_width - 1) / strip_width;
#pragma unroll 1
        for (int half = 0; half < 2 && panels > 0; half++) {
#pragma unroll 1
            for (int s = 0; s < all_slots; s++) {
                fetch(saved_v(0), half, s);
            }
            gn_commit_copies();
        }
        load<T>();
        live = all_slots;
        scale_columns();
#pragma unroll 1
        for (int panel = 0; panel < panels; panel++) {
            apply(panel, panels);
            live -= panel % 2;
        }
        prefetch_next<T>();
        const int steps = min(reflectors - first, strip_width);
#pragma unroll 1
        for (int col = max(steps, 0) + warp; col < strip_width; col += warps) {
            shared.panel.gram[lane][col] = 0;
        }
        exchange_head(true);
#pragma unroll
        for (int j = 0; j < 4; j++) {
            begin_phase();
            bool grown = false;
#pragma unroll 1
            for (int owner = 0; owner < min(8, steps - 8 * j); owner += !grown) {
                grown = !step(j, owner, grown);
            }
        }
        exchange_head(false);
        __syncthreads();
        begin_phase();
        const bool needed = steps > 0 && first + strip_width < cols;
        if (needed) {
            save_v();
        }
        store<T>();
        if (needed) {
            save_t();
        }
        if (args.whole.tau.data != nullptr && thread < steps) {
            gn_element<T>(args.whole.tau, first + thread, 0, item) = T(shared.tau[thread]);
        }
        __syncthreads();
    }
};

template <typename T> __device__ void undo(const gn_qr_strips_arguments &args, int64_t item) {
    const gn_qr_whole_arguments &whole = args.whole;
    const int thread = static_cast<int>(threadIdx.x);
    if (whole.tau.data != nullptr) {
        gn_fill_item(whole.tau, item, T(NAN), thread, threads);
    }
#pragma unroll 1
    for (int col = 0; col < whole.result.cols; col++) {
#pragma unroll 1
        for (int row = thread; row < whole.result.rows; row += threads) {
            gn_element<T>(whole.result, row, col, item) =
                whole.in_place ? gn_element<T>(args.backup, row, col, blockIdx.x) : T(NAN);
        }
    }
}

template <typename T> __device__ void factor_strips(const gn_qr_strips_arguments &args) {
    for (int item = blockIdx.x; item < args.whole.a.count; item += gridDim.x) {
        Panel strip(args, item);
        for (strip.first = 0; strip.first < strip.cols; strip.first += strip_width) {
            strip.factor<T>();
        }
        // Whatever was not finite in the input is still so in the result.
        const bool failed = __syncthreads_or(!ColumnScale<T>::is_finite(strip.largest)) != 0;
        if (failed) {
            undo<T>(args, item);
            __syncthreads();
        }
        if (threadIdx.x == 0) {
            gn_report(args.whole.sink, item, failed ? GAMNUM_NOT_FINITE : GAMNUM_OK, 0);
        }
    }
}

GN_KERNEL(factor_strips_f32, gn_qr_strips_arguments, threads, 1) { factor_strips<float>(args); }
GN_KERNEL(factor_strips_f64, gn_qr_strips_arguments, threads, 1) { factor_strips<double>(args); }

#endif
