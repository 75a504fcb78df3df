#include "gpu/many/many_arguments.h"
#include "tests/standin/kernels/kernel.h"

#include <stdlib.h>

/* Where the tally counts the rows that cannot be used. */
enum { UNUSABLE_ROWS = GN_TALLY_COUNT };

static gn_many_arguments resolved_arguments(const void *arguments) {
    gn_many_arguments args = *(const gn_many_arguments *)arguments;
    size_t count = (size_t)args.y.count;
    RESOLVE(&args.y, &args.prior_weight, &args.offset, &args.theta, &args.penalty, &args.beta,
            &args.step, &args.report, &args.trial, &args.weight, &args.score, &args.system,
            &args.rough_weight, &args.rough_gram);
    args.state = standin_resolve(args.state, count * sizeof *args.state);
    args.activity = standin_resolve(args.activity, count * sizeof *args.activity);
    args.response = standin_resolve(args.response, count * sizeof *args.response);
    args.sums = standin_resolve(args.sums,
                                count * (size_t)args.segments * GN_SUM_COUNT * sizeof *args.sums);
    args.sink = resolved_sink(args.sink, args.y.count);
    REQUIRE((int64_t)args.segments * args.segment_rows >= args.y.rows);
    return args;
}

static double *column_of(gamnum_view view, int64_t col) { return gn_at(view, 0, col, 0); }

/* One segment's room holds the sums of all a slot's rows. */
static double *sums_of(const gn_many_arguments *args, int64_t slot) {
    return args->sums + slot * args->segments * GN_SUM_COUNT;
}

static double *zeroed_sums(const gn_many_arguments *args, int64_t slot) {
    double *sums = sums_of(args, slot);
    for (int kind = 0; kind < GN_SUM_COUNT; kind++) {
        sums[kind] = 0;
    }
    return sums;
}

typedef struct observation {
    double y, prior_weight, offset;
} observation;

static observation observed(const gn_many_arguments *args, int64_t response, int64_t row) {
    return (observation){gn_element(item_of(args->y, response), row, 0),
                         element_or(item_of(args->prior_weight, response), row, 0, 1),
                         element_or(item_of(args->offset, response), row, 0, 0)};
}

static void many_products(const void *arguments, standin_grid grid) {
    gn_products_arguments args = *(const gn_products_arguments *)arguments;
    RESOLVE(&args.x, &args.products);
    REQUIRE(grid.x * grid.threads >= args.x.rows && grid.y == args.x.cols);
    for (int64_t row = 0; row < args.x.rows; row++) {
        int64_t pair = 0;
        for (int64_t j = 0; j < args.x.cols; j++) {
            for (int64_t i = j; i < args.x.cols; i++) {
                put(args.products, row, pair++,
                    gn_element(args.x, row, i) * gn_element(args.x, row, j));
            }
        }
    }
}

static void many_tally(const void *arguments, standin_grid grid) {
    gn_many_arguments args = resolved_arguments(arguments);
    REQUIRE(grid.x * grid.threads >= args.slots * args.segments * 32);
    for (int64_t slot = 0; slot < args.slots; slot++) {
        double *tally = zeroed_sums(&args, slot);
        for (int64_t row = 0; row < args.y.rows; row++) {
            observation at = observed(&args, slot, row);
            tally[UNUSABLE_ROWS] +=
                !gn_row_is_usable(args.model.family, at.y, at.prior_weight, at.offset);
            gn_tally_row(args.model.family, at.y, at.prior_weight, tally);
        }
    }
}

static void many_begin(const void *arguments, standin_grid grid) {
    gn_many_arguments args = resolved_arguments(arguments);
    REQUIRE(grid.x * grid.threads >= args.slots);
    for (int response = 0; response < args.slots; response++) {
        const double *tally = sums_of(&args, response);
        double theta = element_or(item_of(args.theta, response), 0, 0, args.model.theta[0]);
        bool begun = gn_fast_fit_begin(&args.state[response], &args.model, theta, tally);
        args.activity[response] = begun && tally[UNUSABLE_ROWS] == 0 ? GN_RUNNING : GN_ENDED;
        args.response[response] = response;
        for (int kind = 0; kind < GN_REPORT_COUNT; kind++) {
            put(item_of(args.report, response), 0, kind, 0);
        }
        report_outcome(args.sink, response, GAMNUM_OK, 0);
    }
}

static void many_trials(const void *arguments, standin_grid grid) {
    gn_many_arguments args = resolved_arguments(arguments);
    REQUIRE(grid.x * grid.threads >= args.slots * args.trial.rows);
    for (int64_t slot = 0; slot < args.slots; slot++) {
        int response = args.response[slot];
        gamnum_view beta = item_of(args.beta, response);
        gamnum_view step = item_of(args.step, response);
        for (int64_t j = 0; j < args.trial.rows; j++) {
            if (args.at_start) {
                put(beta, j, 0, 0);
                put(step, j, 0, 0);
            }
            put(args.trial, j, slot,
                gn_element(beta, j, 0) + args.state[response].length * gn_element(step, j, 0));
        }
    }
}

static void many_rows(const void *arguments, standin_grid grid) {
    gn_many_arguments args = resolved_arguments(arguments);
    REQUIRE(grid.x * grid.threads >= args.slots * args.segments * 32);
    for (int64_t slot = 0; slot < args.slots; slot++) {
        int response = args.response[slot];
        double *sums = zeroed_sums(&args, slot);
        bool takes_part = gn_takes_part(args.activity[response], args.rough);
        for (int64_t row = 0; takes_part && row < args.y.rows; row++) {
            observation at = observed(&args, response, row);
            double xb = args.at_start ? 0 : gn_element(args.weight, row, slot);
            gn_row result =
                gn_row_at(&args.state[response].rows, at.y, at.prior_weight, at.offset, xb, sums);
            put(args.rough ? args.rough_weight : args.weight, row, slot, result.weight);
            put(args.score, row, slot, result.score);
        }
    }
}

/* The equations of one slot, in one round. */
typedef struct slot_system {
    int64_t p;
    gn_fast_fit *state;
    const double *sums, *trial, *penalty;
    gamnum_view beta, step, report;
    double *gradient, *diagonal, *solution;
    double *hessian, *inverse; /* p x p; the Hessian becomes its factor */
} slot_system;

/* Also brings the penalty into the gradient and the Hessian. */
static gn_verdict judge_trial(const slot_system *system, const double *packed_gram) {
    int64_t p = system->p;
    double penalty = 0;
    double size = 0;
    for (int64_t j = 0; j < p; j++) {
        const double *column = system->penalty + j * p;
        double pull = 0;
        for (int64_t i = 0; i < p; i++) {
            pull += column[i] * system->trial[i];
            system->hessian[i + j * p] = i >= j ? *packed_gram++ + column[i] : 0;
        }
        system->gradient[j] -= pull;
        penalty += pull * system->trial[j];
        size += column[j] * system->trial[j] * system->trial[j];
    }
    return gn_judge_trial(system->state, system->sums, penalty, size);
}

static bool accept_trial(const slot_system *system) {
    bool in_range = true;
    for (int64_t j = 0; j < system->p; j++) {
        put(system->beta, j, 0, system->trial[j]);
        system->diagonal[j] = system->hessian[j + j * system->p];
        system->solution[j] = system->gradient[j];
        in_range &= gn_hessian_scale(system->diagonal[j]) < GN_LARGEST_SCALE;
    }
    return in_range && factor_lower(system->hessian, system->p) == 0;
}

static bool bears_rounding(const slot_system *system) {
    bool bears = true;
    for (int64_t j = 0; j < system->p; j++) {
        bears &= gn_bears_rounding(system->diagonal[j], 1 / system->hessian[j + j * system->p]);
    }
    return bears;
}

static gn_verdict solve(const slot_system *system, const gn_many_model *model) {
    solve_with_factor(system->hessian, system->p, system->solution);
    double gain = 0;
    double size = 0;
    for (int64_t j = 0; j < system->p; j++) {
        gain += system->solution[j] * system->gradient[j];
        size += system->diagonal[j] * system->trial[j] * system->trial[j];
        put(system->step, j, 0, system->solution[j]);
    }
    return gn_judge_step(system->state, model, system->sums, gain, size);
}

static void conclude(const slot_system *system) {
    int64_t p = system->p;
    invert_with_factor(system->hessian, p, system->inverse);
    double inflation = 0;
    double edf = (double)p;
    for (int64_t j = 0; j < p; j++) {
        inflation += system->inverse[j + j * p] * system->diagonal[j];
        for (int64_t i = 0; i < p; i++) {
            edf -= system->inverse[i + j * p] * system->penalty[i + j * p];
        }
    }
    double report[GN_REPORT_COUNT];
    gn_fast_fit_report(system->state, system->sums, inflation, edf,
                       logdet_from_factor(system->hessian, p), report);
    for (int kind = 0; kind < GN_REPORT_COUNT; kind++) {
        put(system->report, 0, kind, report[kind]);
    }
    for (int64_t j = 0; j < p; j++) {
        put(system->step, j, 0, sqrt(report[GN_REPORT_SCALE] * system->inverse[j + j * p]));
    }
}

static gn_activity take_step(const gn_many_arguments *args, int64_t slot) {
    int64_t p = args->trial.rows;
    int response = args->response[slot];
    double *vectors = column_of(args->system, slot);
    double *squares = standin_allocate((size_t)(2 * p * p) * sizeof(double));
    slot_system system = {.p = p,
                          .state = &args->state[response],
                          .sums = sums_of(args, slot),
                          .trial = column_of(args->trial, slot),
                          .penalty = item_of(args->penalty, response).data,
                          .beta = item_of(args->beta, response),
                          .step = item_of(args->step, response),
                          .report = item_of(args->report, response),
                          .gradient = vectors + GN_SYSTEM_GRADIENT * p,
                          .diagonal = vectors + GN_SYSTEM_DIAGONAL * p,
                          .solution = vectors + GN_SYSTEM_SPARE * p,
                          .hessian = squares,
                          .inverse = squares + p * p};
    double *gram = vectors + GN_SYSTEM_VECTORS * p;
    for (int64_t pair = 0; args->rough && pair < args->rough_gram.rows; pair++) {
        gram[pair] = gn_element(args->rough_gram, pair, slot);
    }
    gn_verdict verdict = judge_trial(&system, gram);
    bool accepted = verdict == GN_SOLVE || verdict == GN_CONCLUDE;
    bool factored = accepted && accept_trial(&system) && (!args->rough || bears_rounding(&system));
    verdict = accepted && !factored ? GN_GIVE_UP : verdict;
    verdict = verdict == GN_SOLVE ? solve(&system, &args->model) : verdict;
    if (verdict == GN_CONCLUDE && !args->rough) {
        conclude(&system);
    }
    free(squares);
    return gn_activity_after(system.state, verdict, args->rough && accepted, factored);
}

static void many_step(const void *arguments, standin_grid grid) {
    gn_many_arguments args = resolved_arguments(arguments);
    REQUIRE(grid.x == args.slots);
    for (int64_t slot = 0; slot < args.slots; slot++) {
        gn_activity *activity = &args.activity[args.response[slot]];
        *activity = gn_takes_part(*activity, args.rough) ? take_step(&args, slot) : *activity;
    }
}

#define ROWS_AT_FAST_LINK(ID, name, ...) {"many_rows_" #name, many_rows, sizeof(gn_many_arguments)},
const standin_kernel standin_module_many[] = {
    {"many_products", many_products, sizeof(gn_products_arguments)},
    {"many_tally", many_tally, sizeof(gn_many_arguments)},
    {"many_begin", many_begin, sizeof(gn_many_arguments)},
    {"many_trials", many_trials, sizeof(gn_many_arguments)},
    {"many_rows", many_rows, sizeof(gn_many_arguments)},
    {"many_step", many_step, sizeof(gn_many_arguments)},
    {"many_step_on_chip", many_step, sizeof(gn_many_arguments)},
    GN_LIGHT_FAMILIES(ROWS_AT_FAST_LINK){0}};
