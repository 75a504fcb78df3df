// Many responses on one design: all of a round of fast_fit.h but its three matrix products.
#include "gpu/many/called_formulas.cuh"
#include "gpu/many/many_system.cuh"

template <typename T = double>
__device__ inline T *column_of(const gamnum_view &view, int64_t col) {
    return static_cast<T *>(view.data) + col * view.col_stride;
}

__device__ inline int64_t thread_index() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

GN_KERNEL(many_products, gn_products_arguments, GN_MANY_THREADS, 8) {
    const int p = static_cast<int>(args.x.cols);
    const int j = static_cast<int>(blockIdx.y);
    const int64_t row = thread_index();
    if (row >= args.x.rows) {
        return;
    }
    const double factor = gn_element<double>(args.x, row, j, 0);
#pragma unroll 4
    for (int i = j; i < p; i++) {
        const double product = factor * gn_element<double>(args.x, row, i, 0);
        const int pair = packed_column(p, j) + i;
        if (args.products.type == GAMNUM_F32) {
            gn_element<float>(args.products, row, pair, 0) = static_cast<float>(product);
        } else {
            gn_element<double>(args.products, row, pair, 0) = product;
        }
    }
}

// ---- The rows ----

__device__ inline double read_or(const gamnum_view &view, int row, int response, double absent) {
    return view.data ? gn_element<double>(view, row, 0, response) : absent;
}

// A warp's part of one slot's rows.
struct row_segment {
    int index, slot, first, end; // `first` is the lane's own

    __device__ explicit row_segment(const gn_many_arguments &args)
        : index(static_cast<int>(thread_index() / 32)), slot(index / args.segments),
          first((index - slot * args.segments) * args.segment_rows),
          end(min(first + args.segment_rows, static_cast<int>(args.y.rows))) {
        first += threadIdx.x % 32;
    }

    // Calls visit(row, y, prior weight, offset).
    template <typename Visit>
    __device__ void walk(const gn_many_arguments &args, int response, Visit visit) const {
        const double *y = &gn_element<double>(args.y, 0, 0, response);
        const auto y_at = [&](int row) { return row < end ? y[row * args.y.row_stride] : 0; };
        double next = y_at(first);
        for (int row = first; row < end; row += 32) {
            const double now = next;
            next = y_at(row + 32);
            visit(row, now, read_or(args.prior_weight, row, response, 1),
                  read_or(args.offset, row, response, 0));
        }
    }

    __device__ void put(const gn_many_arguments &args, const double (&sums)[GN_SUM_COUNT]) const {
#pragma unroll
        for (int kind = 0; kind < GN_SUM_COUNT; kind++) {
            const double sum = gn_warp_sum(sums[kind]);
            if (threadIdx.x % 32 == 0) {
                args.sums[int64_t{index} * GN_SUM_COUNT + kind] = sum;
            }
        }
    }
};

__device__ inline double sum_of_segments(const gn_many_arguments &args, int64_t slot, int kind) {
    const double *sums = args.sums + slot * args.segments * GN_SUM_COUNT + kind;
    double sum = 0;
#pragma unroll 4
    for (int segment = 0; segment < args.segments; segment++) {
        sum += sums[segment * GN_SUM_COUNT];
    }
    return sum;
}

// The tallies travel as sums, followed by a count of the rows that cannot be used.
constexpr int unusable_rows = GN_TALLY_COUNT;
static_assert(unusable_rows < GN_SUM_COUNT);

GN_KERNEL(many_tally, gn_many_arguments, GN_MANY_THREADS, 8) {
    const row_segment segment(args);
    if (segment.slot >= args.slots) {
        return;
    }
    double tally[GN_SUM_COUNT] = {};
    segment.walk(args, segment.slot, [&](int, double y, double prior_weight, double offset) {
        tally[unusable_rows] += !gn_row_is_usable(args.model.family, y, prior_weight, offset);
        gn_tally_row(args.model.family, y, prior_weight, tally);
    });
    segment.put(args, tally);
}

GN_KERNEL(many_begin, gn_many_arguments, GN_MANY_THREADS, 1) {
    const int response = static_cast<int>(thread_index());
    if (response >= args.slots) {
        return;
    }
    double tally[GN_SUM_COUNT] = {};
#pragma unroll
    for (int kind = 0; kind < GN_SUM_COUNT; kind++) {
        tally[kind] = sum_of_segments(args, response, kind);
    }
    const double theta = read_or(args.theta, 0, response, args.model.theta[0]);
    const bool begun = gn_fast_fit_begin(&args.state[response], &args.model, theta, tally);
    args.activity[response] = begun && tally[unusable_rows] == 0 ? GN_RUNNING : GN_ENDED;
    args.response[response] = response;
    for (int kind = 0; kind < GN_REPORT_COUNT; kind++) {
        gn_element<double>(args.report, 0, kind, response) = 0;
    }
    gn_report(args.sink, response, GAMNUM_OK, 0);
}

GN_KERNEL(many_trials, gn_many_arguments, GN_MANY_THREADS, 8) {
    const int64_t slot = thread_index() / args.trial.rows;
    const int64_t j = thread_index() - slot * args.trial.rows;
    if (slot >= args.slots) {
        return;
    }
    const int64_t response = args.response[slot];
    double &beta = gn_element<double>(args.beta, j, 0, response);
    double &step = gn_element<double>(args.step, j, 0, response);
    if (args.at_start) {
        beta = step = 0;
    }
    column_of(args.trial, slot)[j] = beta + args.state[response].length * step;
}

// Where the family and link are constants, the other formulas cost no registers.
template <auto unit_at>
__device__ __forceinline__ void evaluate_rows(const gn_many_arguments &args, gamnum_family family,
                                              gamnum_link link) {
    const row_segment segment(args);
    if (segment.slot >= args.slots ||
        !gn_takes_part(args.activity[args.response[segment.slot]], args.rough)) {
        return;
    }
    const int response = args.response[segment.slot];
    gn_row_model model = args.state[response].rows;
    model.family = family;
    model.link = link;
    if (link == gn_family_of(family).canonical_link) {
        model.weights = GN_FISHER; // which are Newton's too
    }
    double *weight = column_of(args.weight, segment.slot);
    float *rough_weight = column_of<float>(args.rough_weight, segment.slot);
    double *score = column_of(args.score, segment.slot);
    const auto product_at = [&](int row) {
        return row < segment.end && !args.at_start ? weight[row] : 0;
    };
    double sums[GN_SUM_COUNT] = {};
    double next = product_at(segment.first);
    segment.walk(args, response, [&](int row, double y, double prior_weight, double offset) {
        const double xb = next;
        next = product_at(row + 32);
        const gn_mixed_eta mixed = gn_mix_start(&model, y, prior_weight, offset, xb);
        const gn_unit unit = unit_at(&model, y, mixed.eta); // the fast path has no barrier
        const gn_row result = gn_row_from_unit(&model, unit, prior_weight, offset, xb, mixed, sums);
        if (args.rough) {
            rough_weight[row] = static_cast<float>(result.weight);
        } else {
            weight[row] = result.weight;
        }
        score[row] = result.score;
    });
    segment.put(args, sums);
}

GN_KERNEL(many_rows, gn_many_arguments, GN_MANY_THREADS, 4) {
    evaluate_rows<gn_family_unit>(args, args.model.family, args.model.link);
}

#define FAST_LINK_KERNEL(ID, name, scale, FAST, blocks, ...)                                       \
    GN_KERNEL(many_rows_##name, gn_many_arguments, GN_MANY_THREADS, blocks) {                      \
        evaluate_rows<gn_##name##_unit>(args, GAMNUM_FAMILY_##ID, GAMNUM_LINK_##FAST);             \
    }
GN_LIGHT_FAMILIES(FAST_LINK_KERNEL)

// ---- The step: a block takes one slot, and its first thread updates the fit's state ----

// What only the first thread changes.
struct state_on_chip {
    gn_fast_fit state;
    double sums[GN_SUM_COUNT];
    double report[GN_REPORT_COUNT];
    gn_verdict verdict;
};

__device__ inline void copy_state(const gn_fast_fit *from, gn_fast_fit *to) {
    for_rows(0, sizeof(gn_fast_fit) / sizeof(double), [&](int word) {
        reinterpret_cast<double *>(to)[word] = reinterpret_cast<const double *>(from)[word];
    });
}

// H is not scaled here: within GN_LARGEST_SCALE that would change only the rounding.
struct one_step {
    const gn_many_arguments &args;
    state_on_chip &shared;
    const int response;
    const packed_system system;
    const double *penalty = &gn_element<double>(args.penalty, 0, 0, response);
    const double *trial = column_of(args.trial, blockIdx.x);

    __device__ double &step_at(int j) const {
        return gn_element<double>(args.step, j, 0, response);
    }

    template <typename Judge> __device__ gn_verdict decide(Judge judge) const {
        if (threadIdx.x == 0) {
            shared.verdict = judge();
        }
        __syncthreads();
        return shared.verdict;
    }

    // Also brings the penalty into the system.
    __device__ gn_verdict judge_trial() const {
        constexpr int in_flight = 8;
        const int p = system.p;
        double size = 0;
        double total = 0;
        for_rows(0, p, [&](int i) {
            double penalty_gradient = 0;
            for (int first = 0; first < p; first += in_flight) {
                double elements[in_flight];
#pragma unroll
                for (int step = 0; step < in_flight; step++) {
                    const int j = first + step;
                    elements[step] = j < p ? penalty[i + j * p] : 0;
                    penalty_gradient += elements[step] * (j < p ? trial[j] : 0);
                }
#pragma unroll
                for (int step = 0; step < in_flight; step++) {
                    if (first + step <= i && elements[step] != 0) {
                        system.column(first + step)[i] += elements[step];
                    }
                }
            }
            system.spare[i] = system.gradient[i] -= penalty_gradient;
            total += penalty_gradient * trial[i];
            size += penalty[i + i * p] * trial[i] * trial[i];
        });
        total = block_sum(total);
        size = block_sum(size);
        return decide([&] { return gn_judge_trial(&shared.state, shared.sums, total, size); });
    }

    // False if H cannot be factored.
    __device__ bool accept_trial() const {
        bool in_range = true;
        for_rows(0, system.p, [&](int j) {
            gn_element<double>(args.beta, j, 0, response) = trial[j];
            system.diagonal[j] = system.column(j)[j];
            in_range &= gn_hessian_scale(system.diagonal[j]) < GN_LARGEST_SCALE;
        });
        return __syncthreads_or(!in_range) == 0 && system.factor();
    }

    __device__ bool bears_rounding() const {
        bool bears = true;
        for_rows(0, system.p,
                 [&](int j) { bears &= gn_bears_rounding(system.diagonal[j], system.roots[j]); });
        return __syncthreads_or(!bears) == 0;
    }

    __device__ gn_verdict solve() const {
        system.solve_backward();
        double gain = 0;
        double size = 0;
        for_rows(0, system.p, [&](int j) {
            size += system.diagonal[j] * trial[j] * trial[j];
            gain += system.spare[j] * system.gradient[j];
            step_at(j) = system.spare[j];
        });
        gain = block_sum(gain);
        size = block_sum(size);
        return decide(
            [&] { return gn_judge_step(&shared.state, &args.model, shared.sums, gain, size); });
    }

    __device__ void conclude() const {
        const int p = system.p;
        system.invert_factor();
        double inflation = 0;
        double shrinkage = 0;
        double logdet = 0;
        for_rows(0, p, [&](int i) {
            system.spare[i] = system.inverse_at(i, i);
            inflation += system.spare[i] * system.diagonal[i];
            logdet -= 2 * log(system.roots[i]);
            shrinkage += system.spare[i] * penalty[i + i * p];
            for (int j = 0; j < i; j++) {
                const double element = penalty[i + j * p];
                shrinkage += element == 0 ? 0 : 2 * element * system.inverse_at(i, j);
            }
        });
        inflation = block_sum(inflation);
        logdet = block_sum(logdet);
        const double edf = p - block_sum(shrinkage);
        if (threadIdx.x == 0) {
            gn_fast_fit_report(&shared.state, shared.sums, inflation, edf, logdet, shared.report);
        }
        __syncthreads();
        for_rows(0, GN_REPORT_COUNT, [&](int kind) {
            gn_element<double>(args.report, 0, kind, response) = shared.report[kind];
        });
        for_rows(0, p, [&](int j) {
            step_at(j) = sqrt(shared.report[GN_REPORT_SCALE]) * sqrt(system.spare[j]);
        });
    }
};

template <bool on_chip> __device__ __forceinline__ void take_step(const gn_many_arguments &args) {
    __shared__ state_on_chip shared;
    const int response = args.response[blockIdx.x];
    if (!gn_takes_part(args.activity[response], args.rough)) {
        return;
    }
    double *memory = column_of(args.system, blockIdx.x);
    const int p = static_cast<int>(args.trial.rows);
    if constexpr (on_chip) {
        const int64_t doubles = args.rough ? GN_SYSTEM_VECTORS * p : args.system.col_stride;
        for_rows(0, static_cast<int>(doubles / 2), [&](int pair) {
            gn_copy_async<16>(gn_shared<double>() + 2 * pair, memory + 2 * pair);
        });
        gn_commit_copies();
        memory = gn_shared<double>();
    }
    const packed_system system(memory, p);
    if (args.rough) {
        const float *__restrict__ gram = column_of<float>(args.rough_gram, blockIdx.x);
#pragma unroll 8
        for (int pair = threadIdx.x; pair < args.rough_gram.rows; pair += blockDim.x) {
            system.triangle[pair] = __ldg(gram + pair);
        }
    }
    copy_state(&args.state[response], &shared.state);
    for_rows(0, GN_SUM_COUNT,
             [&](int kind) { shared.sums[kind] = sum_of_segments(args, blockIdx.x, kind); });
    gn_wait_copies<0>();
    __syncthreads();

    const one_step step{args, shared, response, system};
    gn_verdict verdict = step.judge_trial();
    const bool accepted = verdict == GN_SOLVE || verdict == GN_CONCLUDE;
    const bool factored = accepted && step.accept_trial() && (!args.rough || step.bears_rounding());
    verdict = accepted && !factored ? GN_GIVE_UP : verdict;
    verdict = verdict == GN_SOLVE ? step.solve() : verdict;
    if (verdict == GN_CONCLUDE && !args.rough) {
        step.conclude();
    }
    if (threadIdx.x == 0) {
        args.activity[response] =
            gn_activity_after(&shared.state, verdict, args.rough && accepted, factored);
    }
    __syncthreads();
    copy_state(&shared.state, &args.state[response]);
}

GN_KERNEL(many_step_on_chip, gn_many_arguments, GN_MANY_MOST_STEP_THREADS, 3) {
    take_step<true>(args);
}

GN_KERNEL(many_step, gn_many_arguments, GN_MANY_MOST_STEP_THREADS, 3) { take_step<false>(args); }
