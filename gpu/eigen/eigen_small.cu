// The symmetric eigenproblem in shared memory, with a team of lanes for each item. The method, and
// the scaling that keeps it in range, are described in base/eigen.h.
#include "base/eigen.h"
#include "gpu/eigen/eigen_arguments.h"
#include "gpu/runtime/kernel.cuh"

// The teams of a warp interleave their arrays, so that neither a row nor a column has conflicts.
template <typename T> struct Strided {
    T *start;
    int stride;

    __device__ T &operator[](int index) const { return start[index * stride]; }
    __device__ Strided reversed(int count) const { return {&(*this)[count - 1], -stride}; }
};

// The chain of rotations waits for this, so it is one third-order step from the estimate.
template <typename T> __device__ inline T inverse_root(T square) {
    const T rough = gn_estimate_rsqrt(square);
    const T miss = fma(-square * rough, rough, T(1));
    return fma(rough * miss, fma(T(0.375), miss, T(0.5)), rough);
}

template <typename T> struct EigenTeam {
    static constexpr bool wide = sizeof(T) == 8;
    static constexpr T rounding = wide ? T(0x1p-53) : T(0x1p-24);

    const int n, size, teams;
    const int lane = static_cast<int>(threadIdx.x) / teams; // within the team
    const int pitch = (n | 1) * teams;
    T *const matrix = gn_shared<T>() + threadIdx.x % teams;
    Strided<T> diagonal = column(n), beside = column(n + 1);
    const Strided<T> spare[2] = {column(n + 2), column(n + 3)};
    bool reversed = false;

    __device__ EigenTeam(int order, int team_size) : n(order), size(team_size), teams(32 / size) {}

    __device__ Strided<T> column(int j) const { return {matrix + j * pitch, teams}; }
    __device__ Strided<T> row(int i) const { return {matrix + i * teams, pitch}; }

    template <typename Value, typename Join> __device__ Value reduce(Value value, Join join) const {
        for (int distance = teams; distance < 32; distance *= 2) {
            value = join(value, __shfl_xor_sync(gn_full_warp, value, distance));
        }
        return value;
    }
    __device__ T sum(T value) const {
        return reduce(value, [](T a, T b) { return a + b; });
    }
    __device__ bool any(bool condition) const {
        return reduce(int{condition}, [](int a, int b) { return a | b; }) != 0;
    }

    // Fills both triangles, times 2^exponent. An item that is not finite becomes zero.
    __device__ bool load(const gamnum_view &a, int64_t item, int &exponent) const {
        for (int i = lane; i < n; i += size) {
            for (int j = 0; j <= i; j++) {
                gn_copy_async<sizeof(T)>(&row(i)[j], &gn_element<T>(a, i, j, item));
            }
        }
        gn_commit_copies();
        gn_wait_copies<0>();
        T largest = 0;
        for (int i = lane; i < n; i += size) {
            for (int j = 0; j <= i; j++) {
                largest = isnan(row(i)[j]) ? T(INFINITY) : fmax(largest, fabs(row(i)[j]));
            }
        }
        largest = reduce(largest, [](T x, T y) { return fmax(x, y); });
        const bool finite = isfinite(largest);
        exponent = finite && largest > 0 ? GN_EIGEN_TOP_EXPONENT(sizeof(T)) - ilogb(largest) : 0;
        for (int i = lane; i < n; i += size) {
            for (int j = 0; j <= i; j++) {
                row(i)[j] = row(j)[i] = finite ? scalbn(row(i)[j], exponent) : 0;
            }
        }
        __syncwarp();
        return finite;
    }

    __device__ T dot_from(int first, Strided<T> x, Strided<T> y) const {
        T total = 0;
#pragma unroll 4
        for (int j = first; j < n; j++) {
            total += x[j] * y[j];
        }
        return total;
    }

    // Leaves column k as the reflector v that clears it, with tau on the diagonal.
    __device__ T make_reflector(int k) const {
        const Strided<T> v = column(k);
        const T alpha = v[k + 1];
        T below = 0;
        for (int i = k + 2 + lane; i < n; i += size) {
            below += v[i] * v[i];
        }
        below = sum(below);
        const bool clear = below < 1;
        const T beta = clear ? alpha : -copysign(sqrt(below + alpha * alpha), alpha);
        const T tau = clear ? 0 : (beta - alpha) / beta;
        const T inverse = clear ? 0 : 1 / (alpha - beta);
        __syncwarp();
        for (int i = k + 2 + lane; i < n; i += size) {
            v[i] *= inverse;
        }
        if (lane == 0) {
            diagonal[k] = v[k];
            beside[k] = beta;
            v[k] = tau;
            v[k + 1] = 1;
        }
        __syncwarp();
        return tau;
    }

    // Each step is A -= v w' + w v', where p = tau A v and w = p - (tau p'v / 2) v.
    __device__ void tridiagonalize() const {
        const Strided<T> w = spare[0];
        for (int k = 0; k + 2 < n; k++) {
            const T tau = make_reflector(k);
            const Strided<T> v = column(k);
            T along = 0;
            for (int i = k + 1 + lane; i < n; i += size) {
                w[i] = tau * dot_from(k + 1, row(i), v);
                along += w[i] * v[i];
            }
            along = sum(along) * tau / 2;
            for (int i = k + 1 + lane; i < n; i += size) {
                w[i] -= along * v[i];
            }
            __syncwarp();
            for (int i = k + 1 + lane; i < n; i += size) {
                const T own_v = v[i];
                const T own_w = w[i];
#pragma unroll 4
                for (int j = k + 1; j < n; j++) {
                    row(i)[j] -= own_v * w[j] + own_w * v[j];
                }
            }
            __syncwarp();
        }
        for (int k = max(n - 2, 0); k < n && lane == 0; k++) {
            diagonal[k] = column(k)[k];
            beside[k] = k + 1 < n ? column(k)[k + 1] : 0;
        }
        __syncwarp();
    }

    // Replaces the reflectors by their product, from the last corner outwards.
    __device__ void form_q() const {
        for (int first = n - 1; first >= 0; first--) {
            for (int j = first + lane; j < n; j += size) {
                column(j)[first] = column(first)[j] = j == first ? 1 : 0;
            }
            __syncwarp();
            if (first == 0 || first == n - 1) {
                continue;
            }
            const Strided<T> v = column(first - 1);
            for (int j = first + lane; j < n; j += size) {
                const T along = v[first - 1] * dot_from(first, column(j), v);
#pragma unroll 4
                for (int i = first; i < n; i++) {
                    column(j)[i] -= along * v[i];
                }
            }
            __syncwarp();
        }
    }

    __device__ void put_small_end_first() {
        reversed = fabs(diagonal[n - 1]) < fabs(diagonal[0]);
        if (reversed) {
            diagonal = diagonal.reversed(n);
            beside = beside.reversed(n - 1);
        }
    }
    __device__ Strided<T> row_of_vectors(int i) const {
        return reversed ? row(i).reversed(n) : row(i);
    }

    // Moves `top` past the finished values, and returns the end of the unreduced block there.
    __device__ int find_block(int &top) const {
        const auto splits = [this](int i) {
            const T bound = rounding * rounding * fabs(diagonal[i]) * fabs(diagonal[i + 1]);
            return beside[i] * beside[i] <= bound + 1;
        };
        while (top + 1 < n && splits(top)) {
            top++;
        }
        int end = n - 1;
        for (int i = n - 2 - lane; i > top; i -= size) {
            end = splits(i) ? i : end;
        }
        return reduce(end, [](int a, int b) { return min(a, b); });
    }

    // One implicit QL step on a block. It leaves each rotation's cosine and sine in `spare`.
    __device__ void sweep(int top, int end) const {
        const T half_gap = (diagonal[top + 1] - diagonal[top]) / 2;
        const T square = beside[top] * beside[top];
        const T shift =
            diagonal[top] -
            square / (half_gap + copysign(sqrt(half_gap * half_gap + square), half_gap));
        T lower = diagonal[end];
        T lead = lower - shift;
        T cosine = 1;
        T sine = 1;
        T upper = diagonal[end - 1];
        T link = beside[end - 1];
        for (int i = end - 1; i >= top; i--) {
            const T next_upper = diagonal[max(i - 1, top)];
            const T next_link = beside[max(i - 1, top)];
            const T bulge = sine * link;
            const T kept = cosine * link;
            const T length_squared = lead * lead + bulge * bulge;
            const T over_length = inverse_root(length_squared);
            spare[0][i] = cosine = lead * over_length;
            spare[1][i] = sine = bulge * over_length;
            if (i + 1 < n - 1) {
                beside[i + 1] = i + 1 < end ? length_squared * over_length : 0;
            }
            const T mixed = (upper - lower) * sine + 2 * kept * cosine;
            diagonal[i + 1] = lower + sine * mixed;
            lower = upper - sine * mixed;
            lead = cosine * mixed - kept;
            upper = next_upper;
            link = next_link;
        }
        diagonal[top] = lower;
        beside[top] = lead;
    }

    __device__ void rotate_vectors(int top, int end) const {
        for (int k = lane; k < n; k += size) {
            const Strided<T> z = row_of_vectors(k);
            T right = z[end];
#pragma unroll 4
            for (int i = end - 1; i >= top; i--) {
                const T left = z[i];
                const T cosine = spare[0][i];
                const T sine = spare[1][i];
                z[i + 1] = sine * left + cosine * right;
                right = cosine * left - sine * right;
            }
            z[top] = right;
        }
    }

    // The teams of a warp take each sweep together. False if this one ran out of sweeps.
    __device__ bool diagonalize(int most_sweeps, bool vectors) const {
        int top = 0;
        for (int sweeps = 0;; sweeps++) {
            const int end = find_block(top);
            __syncwarp();
            if (sweeps == most_sweeps || __all_sync(gn_full_warp, top == end)) {
                return top == end;
            }
            if (top < end && lane == 0) {
                sweep(top, end);
            }
            __syncwarp();
            if (top < end && vectors) {
                rotate_vectors(top, end);
            }
        }
    }

    // Leaves the index of each value in ascending order in spare[0]. False if one overflows.
    __device__ bool sort(int exponent) const {
        bool finite = true;
        for (int i = lane; i < n; i += size) {
            const T value = diagonal[i];
            int rank = 0;
            for (int j = 0; j < n; j++) {
                rank += diagonal[j] < value || (diagonal[j] == value && j < i);
            }
            spare[0][rank] = static_cast<T>(i);
            spare[1][rank] = scalbn(value, -exponent);
            finite = finite && isfinite(spare[1][rank]);
        }
        __syncwarp();
        return !any(!finite);
    }
};

template <typename T> __device__ void decompose(const gn_eigen_arguments &args) {
    EigenTeam<T> team(static_cast<int>(args.a.rows), args.team_size);
    const int64_t item = int64_t{blockIdx.x} * team.teams + threadIdx.x % team.teams;
    const bool vectors = args.vectors.data != nullptr;
    int exponent = 0;
    bool finite = team.load(args.a, min(item, args.a.count - 1), exponent);
    team.tridiagonalize();
    if (vectors) {
        team.form_q();
    }
    team.put_small_end_first();
    const bool converged = team.diagonalize(args.most_sweeps, vectors);
    finite = team.sort(exponent) && finite;
    if (item >= args.a.count) {
        return;
    }
    const bool good = finite && converged;
    for (int i = team.lane; i < team.n; i += team.size) {
        gn_element<T>(args.values, i, 0, item) = good ? team.spare[1][i] : T(NAN);
        const Strided<T> z = team.row_of_vectors(i);
        for (int j = 0; j < team.n && vectors && (good || !args.in_place); j++) {
            gn_element<T>(args.vectors, i, j, item) =
                good ? z[static_cast<int>(team.spare[0][j])] : T(NAN);
        }
    }
    if (team.lane == 0) {
        gn_report(args.sink, item,
                  good        ? GAMNUM_OK
                  : converged ? GAMNUM_NOT_FINITE
                              : GAMNUM_NOT_CONVERGED,
                  0);
    }
}

GN_KERNEL(decompose_f32, gn_eigen_arguments, 32, 32) { decompose<float>(args); }
GN_KERNEL(decompose_f64, gn_eigen_arguments, 32, 32) { decompose<double>(args); }
