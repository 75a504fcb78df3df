#include "tests/support/cholesky_trial.h"

#include "base/elements.h"
#include "base/text.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { A, B, FACTOR, X, INVERSE, LOGDET, OUTCOMES, ROLES };

static const char *const call_names[CALL_COUNT] = {
    "factor", "solve", "inverse and logdet", "solve and factor", "backsolve", "logdet", "inverse"};

static const unsigned call_roles[CALL_COUNT] = {
    [CALL_FACTOR] = 1 << FACTOR,
    [CALL_SOLVE] = 1 << B | 1 << X,
    [CALL_INVERSE_AND_LOGDET] = 1 << INVERSE | 1 << LOGDET,
    [CALL_SOLVE_AND_FACTOR] = 1 << B | 1 << X | 1 << FACTOR,
    [CALL_BACKSOLVE] = 1 << B | 1 << X,
    [CALL_LOGDET] = 1 << LOGDET,
    [CALL_INVERSE] = 1 << INVERSE};

static int64_t pick(uint64_t seed, uint64_t index, int64_t choices) {
    return (int64_t)(fabs(random_at(seed, index)) * (double)choices);
}

static double ill_condition(gamnum_type type) { return type == GAMNUM_F32 ? 1e4 : 1e11; }

/* Multiplies by D^left and D^right, for a diagonal D of far-apart powers of two. That is exact, so
 * undoing it holds the small entries to the same limit as the large. */
static void rescale(gamnum_view item, int left, int right) {
    double range = item.type == GAMNUM_F32 ? 20 : 200;
    double *scale = must_allocate(item.rows, sizeof(double));
    for (int64_t i = 0; i < item.rows; i++) {
        scale[i] = ldexp(1, (int)(range * random_at(0, (uint64_t)i)) * left);
    }
    for (int64_t j = 0; j < item.cols; j++) {
        for (int64_t i = 0; i < item.rows; i++) {
            set_element(item, i, j, 0, gn_element(item, i, j) * scale[i] * (right ? scale[j] : 1));
        }
    }
    free(scale);
}

static void poison_upper(gamnum_view a) {
    for (int64_t j = 1; j < a.cols; j++) {
        gn_fill(gn_block(a, 0, j, j, 1), NAN);
    }
}

cholesky_batch plain_batch(gamnum_type type, int64_t n, int64_t count, int64_t nrhs,
                           uint64_t seed) {
    cholesky_batch batch = {
        scratch_batch(type, n, n, count), scratch_batch(type, n, nrhs, count),
        scratch_batch(GAMNUM_F32, sizeof(item_plan) / sizeof(float), 1, count).data};
    random_spd(batch.a, seed);
    random_fill(batch.b, ~seed);
    poison_upper(batch.a);
    return batch;
}

void change_item(cholesky_batch batch, int64_t item, item_kind kind, uint64_t seed) {
    gamnum_view a = item_of(batch.a, item);
    gamnum_view b = item_of(batch.b, item);
    int64_t row = pick(seed, 0, a.rows);
    int64_t col = pick(seed, 1, row + 1);
    kind = kind == ITEM_OVERFLOWING_PIVOT && row == col ? ITEM_NEGATIVE_PIVOT : kind;
    gamnum_outcome at_pivot = {GAMNUM_NOT_POSITIVE_DEFINITE, (int32_t)row + 1};
    gamnum_outcome not_finite = {GAMNUM_NOT_FINITE, 0};
    item_plan *plan = &batch.plan[item];
    plan->kind = kind;
    switch (kind) {
    case ITEM_ILL_CONDITIONED:
        random_conditioned(a, ill_condition(a.type), seed);
        poison_upper(a);
        break;
    case ITEM_BADLY_SCALED:
        rescale(a, 1, 1);
        rescale(b, 1, 0);
        break;
    case ITEM_NEGATIVE_PIVOT:
        set_element(a, row, row, 0, row > 0 && seed % 2 ? 0 : -1);
        plan->outcome = at_pivot;
        break;
    case ITEM_OVERFLOWING_PIVOT:
        for (int64_t j = col; j < row; j++) {
            set_element(a, row, j, 0, a.type == GAMNUM_F32 ? FLT_MAX : DBL_MAX);
        }
        plan->outcome = at_pivot;
        break;
    case ITEM_NAN_AFTER_BAD_PIVOT: set_element(a, 0, 0, 0, -1); /* fall through */
    case ITEM_NAN:
        set_element(a, row, col, 0, NAN);
        plan->outcome = not_finite;
        break;
    case ITEM_INFINITE_DIAGONAL:
        set_element(a, row, row, 0, INFINITY);
        plan->outcome = not_finite;
        break;
    case ITEM_INFINITE_RIGHT_SIDE: set_element(b, row, pick(seed, 2, b.cols), 0, -INFINITY); break;
    default: break;
    }
}

cholesky_batch mixed_batch(gamnum_type type, int64_t n, int64_t count, int64_t nrhs,
                           uint64_t seed) {
    cholesky_batch batch = plain_batch(type, n, count, nrhs, seed);
    /* In a long batch the changes thin out, so that whole groups of plain items occur too. */
    uint64_t kind = seed;
    for (int64_t item = 1; item < count; item += 1 + item / 12) {
        change_item(batch, item, (item_kind)(kind++ % ITEM_KINDS), seed * 1000 + (uint64_t)item);
    }
    return batch;
}

/* The factors of the items that have one. The others keep their faults, or get a zero pivot. */
static gamnum_view factors_of(cholesky_batch batch) {
    gamnum_view l = scratch_batch(batch.a.type, batch.a.rows, batch.a.rows, batch.a.count);
    gn_copy(batch.a, l, GN_ALL);
    for (int64_t item = 0; item < l.count; item++) {
        gamnum_outcome outcome = batch.plan[item].outcome;
        if (outcome.status == GAMNUM_OK) {
            require(gn_potrf(item_of(l, item)) == 0, "LAPACK cannot factor item %ld", (long)item);
        } else if (outcome.pivot > 0) {
            set_element(l, outcome.pivot - 1, outcome.pivot - 1, item, 0);
        }
    }
    return l;
}

static gamnum_status make_call(cholesky_call call, const operand *placed) {
    gamnum_context *context = test_context();
    gamnum_view a = placed[A].view;
    gamnum_view outcomes = placed[OUTCOMES].view;
    switch (call) {
    case CALL_FACTOR: return gamnum_cholesky_lower(context, a, placed[FACTOR].view, outcomes);
    case CALL_SOLVE:
    case CALL_SOLVE_AND_FACTOR:
        return gamnum_chol_solve(context, a, placed[B].view, placed[X].view, placed[FACTOR].view,
                                 outcomes);
    case CALL_BACKSOLVE:
        return gamnum_chol_backsolve(context, a, placed[B].view, placed[X].view, outcomes);
    case CALL_LOGDET: return gamnum_chol_logdet(context, a, placed[LOGDET].view, outcomes);
    default:
        return gamnum_chol_inverse(context, a, placed[INVERSE].view, placed[LOGDET].view, outcomes);
    }
}

/* Packed host copies of every operand before and after a call. */
typedef struct record {
    trial how;
    gamnum_view before[ROLES], after[ROLES];
    gamnum_status status;
    char name[256];
} record;

static int input_under(int role) { return role == X ? B : role <= INVERSE && role > B ? A : -1; }

static void run(record *call) {
    trial how = call->how;
    unsigned roles = call_roles[how.call] | 1U << A | (how.no_outcomes ? 0 : 1U << OUTCOMES);
    operand placed[ROLES] = {0};
    for (int role = 0; role < ROLES; role++) {
        placement where = placement_at(how.placement + (how.mixed_placements ? 3 * role : 0));
        gamnum_view like = call->before[role <= B ? role : role == X ? B : A];
        int64_t rows = role >= LOGDET ? 1 : like.rows;
        int64_t cols = role >= LOGDET ? 1 : like.cols;
        if (!(roles >> role & 1)) {
            placed[role].view = gamnum_none();
        } else if (role <= B) {
            placed[role] = place(like, where);
        } else if (how.in_place && input_under(role) >= 0) {
            placed[role] = placed[input_under(role)];
        } else {
            gamnum_type type = role == OUTCOMES ? GAMNUM_OUTCOME : like.type;
            placed[role] = place_blank(type, rows, cols, like.count, where);
        }
    }
    call->status = make_call(how.call, placed);
    gamnum_view a = call->before[A];
    gn_format(call->name, sizeof call->name, "%s, f%d, %ld x %ld, nrhs %ld, %s%s%s, kernel %s",
              call_names[how.call], a.type == GAMNUM_F32 ? 32 : 64, (long)a.count, (long)a.rows,
              (long)call->before[B].cols, placement_name(placement_at(how.placement)),
              how.mixed_placements ? " and others" : "", how.in_place ? ", in place" : "",
              last_call()->kernel);
    require(call->status >= 0, "%s: %s", call->name, gamnum_message(test_context()));
    for (int role = ROLES - 1; role >= 0; role--) {
        bool overwritten =
            how.in_place && (role == A ? roles & (1U << FACTOR | 1U << INVERSE) : role == B);
        if (roles >> role & 1 && !overwritten) {
            call->after[role] = fetch(placed[role]);
            require(role > B || same_bits(call->before[role], call->after[role]),
                    "%s: an input was changed", call->name);
        }
    }
}

static gamnum_outcome expected_outcome(const record *call, item_plan plan, int64_t item) {
    bool solves = call_roles[call->how.call] >> B & 1;
    bool overflowed = plan.kind == ITEM_MAY_OVERFLOW &&
                      ((gamnum_outcome *)call->after[OUTCOMES].data)[item].status != GAMNUM_OK;
    if (overflowed || (solves && plan.kind == ITEM_INFINITE_RIGHT_SIDE) ||
        (call->how.call == CALL_BACKSOLVE && plan.outcome.status != GAMNUM_OK)) {
        return (gamnum_outcome){GAMNUM_NOT_FINITE, 0};
    }
    return plan.outcome;
}

static double output_error(const record *call, int role, int64_t item, item_kind kind) {
    gamnum_view a = item_of(call->before[A], item);
    gamnum_view b = item_of(call->before[B], item);
    gamnum_view output = item_of(call->after[role], item);
    if (role == LOGDET) {
        return logdet_error(a, output) / (kind == ITEM_ILL_CONDITIONED ? ill_condition(a.type) : 1);
    }
    bool factored = call->how.call == CALL_BACKSOLVE;
    int scaled = kind == ITEM_BADLY_SCALED;
    if (scaled) {
        rescale(a, -1, factored ? 0 : -1);
        rescale(b, -1, 0);
        rescale(output, role == FACTOR ? -1 : 1, role == INVERSE);
    }
    double error = role == FACTOR    ? cholesky_error(a, output)
                   : role == INVERSE ? inverse_error(a, output)
                   : factored        ? backsolve_error(a, b, output)
                                     : solve_error(a, b, output);
    if (scaled) {
        rescale(a, 1, factored ? 0 : 1);
        rescale(b, 1, 0);
    }
    return error;
}

static void check_item(const record *call, int64_t item, item_kind kind, gamnum_outcome expected) {
    if (gn_present(call->after[OUTCOMES])) {
        gamnum_outcome found = ((gamnum_outcome *)call->after[OUTCOMES].data)[item];
        require(found.status == expected.status && found.pivot == expected.pivot,
                "%s: item %ld of kind %d has status %d and pivot %d, not %d and %d", call->name,
                (long)item, kind, found.status, found.pivot, expected.status, expected.pivot);
    }
    for (int role = FACTOR; role <= LOGDET; role++) {
        gamnum_view output = item_of(call->after[role], item);
        if (!gn_present(output)) {
            continue;
        }
        if (expected.status == GAMNUM_OK) {
            double error = output_error(call, role, item, kind);
            require(error <= 1, "%s: output %d of item %ld, of kind %d, has error %g", call->name,
                    role, (long)item, kind, error);
        } else if (call->how.in_place && input_under(role) >= 0) {
            require(same_bits(output, item_of(call->before[input_under(role)], item)),
                    "%s: failed item %ld was not left as it came", call->name, (long)item);
        } else {
            require(all_nan(output), "%s: output %d of failed item %ld is not NaN", call->name,
                    role, (long)item);
        }
    }
}

void check_trial(cholesky_batch batch, trial how) {
    scratch_mark mark = mark_scratch();
    record call = {.how = how,
                   .before = {how.call == CALL_BACKSOLVE ? factors_of(batch) : batch.a, batch.b}};
    run(&call);
    gamnum_status first_failure = GAMNUM_OK;
    for (int64_t item = 0; item < batch.a.count; item++) {
        gamnum_outcome expected = expected_outcome(&call, batch.plan[item], item);
        check_item(&call, item, batch.plan[item].kind, expected);
        first_failure = first_failure ? first_failure : (gamnum_status)expected.status;
    }
    require(call.status == first_failure, "%s: the call returned %d, not %d", call.name,
            call.status, first_failure);
    release_scratch_since(mark);
}
