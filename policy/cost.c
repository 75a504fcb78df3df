/* Estimates a job's time on the CPU and on the GPU:
 *
 *     CPU = (flops / core's rate + bytes / core's bandwidth) / usable cores + starting threads
 *     GPU = flops / (half the nominal rate) + bytes / bus bandwidth + latency
 *
 * A calibration multiplies each by the geometric mean of measured / modelled time over its
 * samples, weighted by inverse distance in log size (Shepard 1968). */
#include "policy/cost.h"

#include "base/eigen.h"

#include <math.h>

/* Round figures for a middling machine. */
static const double core_flops = 25e9;
static const double core_bytes = 8e9;
static const double staging_bytes_a_thread = 4e9;
static const double expansion_bytes_a_thread = 1.5e9;
static const double bus_bytes = 20e9;
static const double call_seconds = 60e-6;
static const double thread_start_seconds = 250e-6;
static const double thread_wake_seconds = 100e-6;
static const double fraction_of_nominal = 0.5;

/* The seconds for each count of a gn_term_work, fitted to passes over designs of 3 to 11 terms on
 * one core of a Xeon and on an H100. These passes wait for memory, so that other cards are taken to
 * be slower only by the square root of their nominal rate. */
static const gn_term_work core_term_seconds = {0.55e-9, 4e-9, 0.03e-9, 12e-9, 5e-6, 20e-9};
static const gn_term_work gpu_term_seconds = {17e-12, 100e-12, 2e-12, 0.1e-9, 23e-6, 0.1e-9};
static const double timed_gpu_flops = 33e12;

/* A warp takes each search of reml_many, and waits more than it computes. An H200 runs this many at
 * once, and the longest search takes about as long as several rounds of them. */
static const double warp_flops = 7e9;
static const double resident_warps = 2000;
static const double longest_search = 4;

/* On a card with slow doubles, the arithmetic takes longer than that. */
static const gn_term_work term_flops = {2, 2, 2, 300, 0, 0};

/* Until CUDA is loaded the card is assumed to be fast, or it would never be tried. */
static const double unseen_gpu_flops = 10e12;

/* A batch of small eigenproblems goes to our own solvers, where an item's time is mostly a chain of
 * about n^2 rotations. One lane of a warp makes them, and all lanes of a vector. */
static const double core_seconds_a_rotation = 8e-9;
static const double gpu_flops_a_rotation = 4000;

static double rotations(const gn_work *work) {
    bool small = work->op->id == GN_OP_SYEVD && work->n <= GN_LARGEST_GPU_EIGEN_ORDER;
    return small ? (double)work->count * (double)work->n * (double)work->n : 0;
}

/* The eigensolver is bound by memory, and each column of a factorization waits for the last. */
static double efficiency(const gn_work *work) { return work->op->id == GN_OP_SYEVD ? 0.25 : 1; }

static double gpu_seconds_a_column(const gn_work *work) {
    if (work->op->axis == GN_BY_ROWS) {
        return 0;
    }
    return work->op->gate == GN_GATE_CHOL ? 0.5e-6 : work->op->gate == GN_GATE_SYEVD ? 12e-6 : 3e-6;
}

static bool is_on_terms(const gn_work *work) { return work->on_terms.numbers > 0; }

static double term_row_seconds(const gn_work *work, const gn_term_work *rate) {
    const gn_term_work *count = &work->on_terms;
    return (double)work->m * (count->numbers * rate->numbers + count->pairs * rate->pairs +
                              count->products * rate->products + count->formulas * rate->formulas);
}

static double term_map_seconds(const gn_work *work, const gn_term_work *rate) {
    return work->on_terms.maps * rate->maps + work->on_terms.results * rate->results;
}

static double cpu_seconds(const gn_work *work, const gn_machine *machine) {
    /* BLAS gains about a core for each 512 rows of one matrix; items are independent. */
    double cores = fmin(machine->threads, fmax((double)work->count, (double)work->m / 512));
    double rate = core_flops * efficiency(work) * (work->type == GAMNUM_F32 ? 2 : 1);
    double bytes = work->bytes_to_device + work->bytes_from_device - work->expanded_bytes;
    double alone = is_on_terms(work) ? term_row_seconds(work, &core_term_seconds)
                                     : bytes / core_bytes + work->flops / rate +
                                           work->expanded_bytes / expansion_bytes_a_thread;
    alone += rotations(work) * core_seconds_a_rotation;
    return fmin(alone, thread_start_seconds + alone / cores) +
           term_map_seconds(work, &core_term_seconds);
}

static double gpu_seconds(const gn_work *work, const gn_machine *machine) {
    double bytes = work->bytes_to_device + work->bytes_from_device -
                   work->reusable_bytes * (1 - 1 / work->expected_uses);
    double nominal = machine->gpu_flops > 0 ? machine->gpu_flops : unseen_gpu_flops;
    double staged_bytes = fmin(bus_bytes, staging_bytes_a_thread * machine->threads);
    double transfer =
        fmin(bytes / staging_bytes_a_thread, thread_wake_seconds + bytes / staged_bytes);
    double expansion =
        work->expanded_bytes / work->expected_uses / (expansion_bytes_a_thread * machine->threads);
    double arithmetic = work->flops / (nominal * fraction_of_nominal * efficiency(work));
    arithmetic += rotations(work) * gpu_flops_a_rotation / nominal;
    if (is_on_terms(work) && work->expanded_bytes == 0) {
        arithmetic =
            fmax(term_row_seconds(work, &gpu_term_seconds) * sqrt(timed_gpu_flops / nominal),
                 term_row_seconds(work, &term_flops) / (nominal * fraction_of_nominal)) +
            term_map_seconds(work, &gpu_term_seconds);
    }
    if (work->op->id == GN_OP_REML_MANY) {
        double count = (double)work->count;
        arithmetic += (count / resident_warps + longest_search) * work->flops / count / warp_flops;
    }
    return call_seconds + expansion + gpu_seconds_a_column(work) * (double)work->n + transfer +
           arithmetic;
}

static bool same_op_group(const gn_op *a, const gn_op *b) {
    return a->axis == b->axis && a->gate == b->gate && a->breakdown == b->breakdown;
}

static double log_size(const gn_work *work) {
    return log2((double)work->m * (double)work->n * (double)work->count);
}

void gn_prepare_sample(gn_sample *sample, int threads) {
    const gn_machine machine = {.threads = threads};
    const gn_work *work = &sample->work;
    sample->log_order = log2((double)work->n);
    sample->log_size = log_size(work);
    sample->log_error =
        (gn_estimate){log(sample->seconds.cpu_seconds / cpu_seconds(work, &machine)),
                      log(sample->seconds.gpu_seconds / gpu_seconds(work, &machine))};
}

/* Falls steeply with the distance in octaves. The number of elements counts half, since
 * the model scales with it better than with the order. */
static double nearness(double order_gap, double size_gap) {
    double square = order_gap * order_gap + size_gap * size_gap / 4 + 1e-4;
    return 1 / (square * square);
}

/* Only samples of related ops correct the model, and none is of terms. */
gn_estimate gn_estimate_cost(const gn_work *work, const gn_machine *machine,
                             const gn_calibration *calibration) {
    const gn_machine as_sampled = {.threads = machine->threads};
    const int samples =
        calibration && work->flops > 0 && !is_on_terms(work) ? calibration->sample_count : 0;
    const double order = log2((double)work->n);
    const double size = log_size(work);
    double weights = 0;
    gn_estimate log_error = {0, 0};
    for (int index = 0; index < samples; index++) {
        const gn_sample *sample = &calibration->samples[index];
        if (same_op_group(work->op, sample->work.op)) {
            double weight = nearness(order - sample->log_order, size - sample->log_size);
            weights += weight;
            log_error.cpu_seconds += weight * sample->log_error.cpu_seconds;
            log_error.gpu_seconds += weight * sample->log_error.gpu_seconds;
        }
    }
    if (weights == 0) {
        return (gn_estimate){cpu_seconds(work, machine), gpu_seconds(work, machine)};
    }
    return (gn_estimate){cpu_seconds(work, &as_sampled) * exp(log_error.cpu_seconds / weights),
                         gpu_seconds(work, &as_sampled) * exp(log_error.gpu_seconds / weights)};
}
