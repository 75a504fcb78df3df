// Smoothing selection for many responses. A warp takes one response through its whole search, and
// then takes the next, so that none waits for another and none's result depends on another.
#include "gpu/many/selection_rows.cuh"

#include "base/many/selection.h"
#include "gpu/many/selection_tile.cuh"

__device__ inline double *own_column(const gamnum_view &view) {
    return &gn_element<double>(view, 0, blockIdx.x, 0);
}

struct observation {
    double y, prior_weight, offset;
};

struct response_rows {
    const double *y, *prior_weight, *offset;
    int count;

    __device__ response_rows(const gn_selection_arguments &args, int response)
        : y(static_cast<double *>(gn_item_view(args.y, response).data)),
          prior_weight(static_cast<double *>(gn_item_view(args.prior_weight, response).data)),
          offset(static_cast<double *>(gn_item_view(args.offset, response).data)),
          count(static_cast<int>(args.y.rows)) {}

    // The lane's row of a tile. One that is missing, or past the last, has zero weight.
    __device__ observation in_tile(int first) const {
        const int row = first + static_cast<int>(threadIdx.x);
        if (row >= count) {
            return {0, 0, 0};
        }
        const double value = __ldg(y + row);
        const double weight = prior_weight ? __ldg(prior_weight + row) : 1;
        return {value, isnan(value) ? 0 : weight, offset ? __ldg(offset + row) : 0};
    }
};

__device__ __noinline__ void put_total(double sum, double *total) {
    sum = gn_warp_sum(sum);
    if (threadIdx.x == 0) {
        *total = sum;
    }
}

__device__ inline void put_totals(const double *sums, int count, double *totals) {
#pragma unroll
    for (int kind = 0; kind < count; kind++) {
        put_total(sums[kind], totals + kind);
    }
}

// ---- The saturated likelihood ----

// A count's saturated likelihood takes gamma functions, so rows of one small count share it.
struct count_bins {
    double weight;   // of all rows whose y is this lane's number
    bool has_others; // rows of positive weight that are in no bin
};

__device__ inline bool has_bin(gamnum_family family, double y) {
    const gn_family facts = gn_family_of(family);
    return facts.counts && facts.weighting == GN_REPEATS && y < GN_TILE_ROWS && y == floor(y);
}

__device__ __noinline__ void sum_saturated(response_rows rows, const gn_pass &pass,
                                           count_bins bins) {
    gn_saturated sum = {};
    const int end = bins.has_others ? rows.count : 0;
    for (int first = -GN_TILE_ROWS; first < end; first += GN_TILE_ROWS) {
        observation at = {static_cast<double>(threadIdx.x), bins.weight, 0};
        if (first >= 0) {
            at = rows.in_tile(first);
            at.prior_weight = has_bin(pass.rows.family, at.y) ? 0 : at.prior_weight;
        }
        if (at.prior_weight > 0) {
            const gn_saturated term =
                gn_saturated_at(&pass.rows, at.y, at.prior_weight, pass.precision);
            gn_saturated_add(&sum, 1, &term);
        }
    }
    put_totals(reinterpret_cast<const double *>(&sum), sizeof sum / sizeof(double),
               reinterpret_cast<double *>(pass.saturated));
}

// ---- The passes ----

__device__ __noinline__ count_bins tally(response_rows rows, const gn_pass &pass) {
    const gn_row_model model = pass.rows;
    double sums[GN_PASS_SUMS] = {};
    count_bins bins = {0, false};
    double of_zeros = 0; // the usual count, which need not wait its turn for the shuffles
    GN_ROLLED for (int first = 0; first < rows.count; first += GN_TILE_ROWS) {
        const observation at = rows.in_tile(first);
        gn_add_moments(&model, at.y, at.prior_weight, at.offset, sums);
        const bool binned = at.prior_weight > 0 && has_bin(model.family, at.y);
        bins.has_others |= at.prior_weight > 0 && !binned;
        of_zeros += binned && at.y == 0 ? at.prior_weight : 0;
        GN_ROLLED for (unsigned left = __ballot_sync(gn_full_warp, binned && at.y != 0); left;
                       left &= left - 1) {
            const double y = __shfl_sync(gn_full_warp, at.y, __ffs(left) - 1);
            const double weight = __shfl_sync(gn_full_warp, at.prior_weight, __ffs(left) - 1);
            bins.weight += y == threadIdx.x ? weight : 0;
        }
    }
    put_totals(sums, GN_PASS_SUMS, pass.sums);
    of_zeros = gn_warp_sum(of_zeros);
    bins.weight += threadIdx.x == 0 ? of_zeros : 0;
    bins.has_others = __any_sync(gn_full_warp, bins.has_others);
    return bins;
}

template <bool usual>
__device__ __noinline__ void pass_over_rows(const gn_selection_arguments &args, response_rows rows,
                                            const gn_pass &request) {
    const gn_pass pass = request;
    const gn_row_model model = usual ? as_usual(pass.rows) : pass.rows;
    const bool fit = pass.kind == GN_FIT_PASS;
    const int n = args.model.n;
    const auto *x = static_cast<const double *>(args.x.data);
    const int64_t x_stride = args.x.col_stride;
    const row_tile tile(n,
                        usual || !args.tiles.data ? gn_shared<double>() : own_column(args.tiles));
    double sums[GN_PASS_SUMS] = {};
    GN_ROLLED for (int first = 0; first < rows.count; first += GN_TILE_ROWS) {
        tile.request(x, x_stride, first, rows.count);
        const observation at = rows.in_tile(first);
        tile.await();
        const double xb = tile.times(pass.beta);
        tile.put(
            fit ? gn_fit_row(&model, pass.with_thetas, at.y, at.prior_weight, at.offset, xb, sums)
                : gn_slope_row(&model, pass.with_thetas, at.y, at.prior_weight, at.offset, xb,
                               tile.quadratic(pass.form), sums));
        tile.add_products(pass.gram, pass.scores, fit ? 0 : n, n + (fit ? GN_PASS_SCORES : 1),
                          first == 0);
    }
    put_totals(sums, GN_PASS_SUMS, pass.sums);
}

// ---- The search ----

__device__ inline int next_response(const gn_selection_arguments &args) {
    return __shfl_sync(gn_full_warp, threadIdx.x == 0 ? atomicAdd(args.taken, 1) : 0, 0);
}

GN_KERNEL(select_many, gn_selection_arguments, GN_TEAM_SIZE, GN_SELECTION_BLOCKS) {
    for (int response = next_response(args); response < args.y.count;
         response = next_response(args)) {
        const response_rows rows(args, response);
        gn_selection state;
        const gn_pass &pass = state.pass;
        count_bins bins = {0, false};
        gn_selection_begin(&state, &args.model, args.numbers, own_column(args.workspaces));
        do {
            __syncwarp();
            if (pass.kind == GN_TALLY_PASS) {
                bins = tally(rows, pass);
            } else if (is_usual(&pass.rows) && !args.tiles.data) {
                pass_over_rows<true>(args, rows, pass);
            } else {
                pass_over_rows<false>(args, rows, pass);
            }
            if (pass.kind == GN_FIT_PASS && pass.with_saturated) {
                sum_saturated(rows, pass, bins);
            }
            __syncwarp();
        } while (gn_selection_advance(&state));
        const gn_batch_outputs outputs = gn_outputs_of(&args.outputs, response);
        gn_selection_deliver(&state, &outputs);
        GN_ONCE { gn_report(args.sink, response, GAMNUM_OK, 0); }
    }
}
