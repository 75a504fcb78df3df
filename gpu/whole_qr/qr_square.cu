// QR of small matrices that are about square, in registers: one read, one write, and the checks on
// the way. The shape is fixed at compile time, so finished rows and columns cost nothing.
//
// A step hands the raw column x to the whole team, and every lane finds beta.
// With u = x - beta e1, a column a becomes a - (tau / u(1)^2) u u'a. Only the store turns u into v.
#include "gpu/qr/qr_reflector.cuh"
#include "gpu/whole_qr/whole_arguments.h"

// a[c][r] is row r * row_lanes + row_lane of column c * col_lanes + col_lane.
template <typename T, int order, int row_lanes, int col_lanes> struct SquareTeam {
    using Scale = ColumnScale<T>;
    static constexpr int size = row_lanes * col_lanes;
    static constexpr int depth = order / row_lanes, width = (order - 1) / col_lanes + 1;
    static constexpr int teams = GN_QR_SQUARE_THREADS(size) / size;
    static constexpr int per_word = 16 / sizeof(T);
    static_assert(order % row_lanes == 0 && col_lanes % row_lanes == 0);

    struct Shared {
        // For a team of several warps. An odd number of 16-byte words spreads it over the banks.
        alignas(16) T mail[2][row_lanes][(((depth - 1) / per_word + 1) | 1) * per_word];
        T tau[width][teams * col_lanes], inverse[width][teams * col_lanes];
        T back[width][teams * col_lanes];
    };

    T a[width][depth];
    Shared &shared;
    const int row_lane = threadIdx.x % row_lanes, col_lane = threadIdx.x / row_lanes % col_lanes;
    const int team = threadIdx.x / size, group = threadIdx.x / row_lanes;

    __device__ explicit SquareTeam(Shared &memory) : shared(memory) {}

    __device__ static void synchronize() { size > 32 ? __syncthreads() : __syncwarp(); }

    __device__ bool any(bool condition) const {
        if constexpr (size > 32) {
            return __syncthreads_or(condition) != 0;
        } else {
            const unsigned votes = __ballot_sync(gn_full_warp, condition);
            return votes >> (team * size % 32) << (32 - size) != 0;
        }
    }

    // Calls visit(entry, element) for each entry that the view has.
    template <typename Visit>
    __device__ void for_elements(const gamnum_view &view, int64_t item, Visit visit) {
        T *top = &gn_element<T>(view, row_lane, col_lane, item);
        const int rows = static_cast<int>(view.rows) - row_lane;
        const int cols = static_cast<int>(view.cols) - col_lane;
#pragma unroll
        for (int c = 0; c < width; c++, top += col_lanes * view.col_stride) {
            T *element = top;
#pragma unroll
            for (int r = 0; r < depth; r++, element += row_lanes * view.row_stride) {
                if (r * row_lanes < rows && c * col_lanes < cols) {
                    visit(a[c][r], *element);
                }
            }
        }
    }

    __device__ void load(const gamnum_view &view, int64_t item) {
#pragma unroll
        for (int index = 0; index < width * depth; index++) {
            a[index / depth][index % depth] = 0;
        }
        for_elements(view, item, [](T &entry, const T &element) { entry = element; });
#pragma unroll
        for (int c = 0; c < width; c++) {
            int largest = 0;
#pragma unroll
            for (int r = 0; r < depth; r++) {
                largest = max(largest, magnitude_bits(a[c][r]));
            }
#pragma unroll
            for (int distance = 1; distance < row_lanes; distance *= 2) {
                largest = max(largest, __shfl_xor_sync(gn_full_warp, largest, distance));
            }
            const Scale scale(largest);
#pragma unroll
            for (int r = 0; r < depth; r++) {
                a[c][r] *= scale.forth;
            }
            if (row_lane == 0) {
                shared.back[c][group] = scale.back;
                shared.tau[c][group] = shared.inverse[c][group] = 0;
            }
        }
        __syncwarp();
    }

    // Gives every lane its rows of the owner's column.
    __device__ void share_column(T (&x)[depth], int top, int first, int owner) {
        if constexpr (size <= 32) {
#pragma unroll
            for (int r = top; r < depth; r++) {
                x[r] = __shfl_sync(gn_full_warp, a[first][r], owner * row_lanes + row_lane, size);
            }
        } else {
            T *box = shared.mail[owner % 2][row_lane];
#pragma unroll
            for (int r = top; r < depth; r++) {
                if (col_lane == owner) {
                    box[r] = a[first][r];
                }
            }
            __syncthreads();
#pragma unroll
            for (int r = top; r < depth; r++) {
                x[r] = box[r];
            }
        }
    }

    __device__ static T dot(const T (&x)[depth], const T (&y)[depth], int top) {
        T sum = x[depth - 1] * y[depth - 1];
#pragma unroll
        for (int r = depth - 2; r >= top; r--) {
            sum += x[r] * y[r];
        }
        return gn_warp_sum<row_lanes>(sum);
    }

    // Eliminates column top * row_lanes + pivot_lane, or returns false for another try if a team of
    // the warp had to grow its column.
    __device__ bool step(int top, int pivot_lane, bool &grown) {
        const int first = top * row_lanes / col_lanes;
        const int owner = top * row_lanes % col_lanes + pivot_lane;
        T u[depth];
        share_column(u, top, first, owner);
        const T alpha =
            row_lanes == 1 ? u[top] : __shfl_sync(gn_full_warp, u[top], pivot_lane, row_lanes);
        u[top] = row_lane > pivot_lane ? u[top] : 0;
        const T below = dot(u, u, top);
        const Householder<T> scalars = Scale::reflector(alpha, below);
        const bool tiny = Scale::is_tiny(alpha, below) && !grown;
        if (__any_sync(gn_full_warp, tiny)) {
            grown = tiny;
            const T factor = tiny && col_lane == owner ? Scale::grow : 1;
#pragma unroll
            for (int r = top; r < depth; r++) {
                a[first][r] *= r > top || row_lane >= pivot_lane ? factor : 1;
            }
            synchronize();
            return false;
        }
        u[top] = row_lane == pivot_lane ? alpha - scalars.beta : u[top];
        const T weight = scalars.tau * scalars.inverse * scalars.inverse;
#pragma unroll
        for (int c = first; c < width; c++) {
            const T along = dot(u, a[c], top) * (c == first && col_lane <= owner ? 0 : weight);
#pragma unroll
            for (int r = top; r < depth; r++) {
                a[c][r] -= along * u[r];
            }
        }
        if (row_lane == pivot_lane && col_lane == owner) {
            a[first][top] = scalars.beta * (grown ? 1 / Scale::grow : 1);
            shared.tau[first][group] = scalars.tau;
            shared.inverse[first][group] = scalars.inverse;
        }
        grown = false;
        return true;
    }

    __device__ void factor(int steps) {
        bool grown = false;
#pragma unroll
        for (int top = 0; top < depth; top++) {
#pragma unroll 1
            for (int lane = 0; lane < min(row_lanes, steps - top * row_lanes);) {
                lane += step(top, lane, grown);
            }
        }
        synchronize();
    }

    __device__ T tau_of(int col) const {
        return shared.tau[col / col_lanes][team * col_lanes + col % col_lanes];
    }

    // Scales R back and x to v, or to zero. Whatever was not finite in the input is still so.
    __device__ bool finish(bool reflectors) {
        int largest = 0;
#pragma unroll
        for (int c = 0; c < width; c++) {
            const T above = shared.back[c][group];
            const T below = reflectors ? shared.inverse[c][group] : 0;
#pragma unroll
            for (int r = 0; r < depth; r++) {
                const bool in_r = r * row_lanes + row_lane <= c * col_lanes + col_lane;
                a[c][r] = fma(a[c][r], in_r ? above : below, T(0)); // no negative zeros
                largest = max(largest, magnitude_bits(a[c][r]));
            }
        }
        return !any(!Scale::is_finite(largest));
    }
};

template <typename Team, typename T>
__device__ void factor_square(const gn_qr_whole_arguments &args) {
    __shared__ typename Team::Shared shared;
    Team team(shared);
    const int64_t item = int64_t{blockIdx.x} * Team::teams + team.team;
    const bool present = item < args.a.count;
    const bool reflectors = args.tau.data != nullptr;
    gamnum_view input = args.a;
    input.cols = present ? input.cols : 0;
    team.load(input, item);
    team.factor(static_cast<int>(min(args.a.rows, args.a.cols)));
    const bool good = team.finish(reflectors);
    if (!present) {
        return;
    }
    if (good) {
        team.for_elements(args.result, item, [](const T &entry, T &element) { element = entry; });
    }
    const int lane = threadIdx.x % Team::size;
    if (!good && !args.in_place) {
        gn_fill_item(args.result, item, T(NAN), lane, Team::size);
    }
    for (int col = lane; reflectors && col < args.tau.rows; col += Team::size) {
        gn_element<T>(args.tau, col, 0, item) = good ? team.tau_of(col) : T(NAN);
    }
    if (lane == 0) {
        gn_report(args.sink, item, good ? GAMNUM_OK : GAMNUM_NOT_FINITE, 0);
    }
}

#define INSTANCE(suffix, T, order, row_lanes, col_lanes, blocks)                                   \
    GN_KERNEL(factor_square_##order##_##suffix, gn_qr_whole_arguments,                             \
              GN_QR_SQUARE_THREADS((row_lanes) * (col_lanes)), blocks) {                           \
        factor_square<SquareTeam<T, order, row_lanes, col_lanes>, T>(args);                        \
    }
#define INSTANCES(...) INSTANCE(f32, float, __VA_ARGS__) INSTANCE(f64, double, __VA_ARGS__)
GN_QR_SQUARES(INSTANCES)
