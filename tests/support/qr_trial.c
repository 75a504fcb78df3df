#include "tests/support/qr_trial.h"

#include "base/elements.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>

/* With fewer rows, rounding can lift an exactly dependent column above the rank tolerance. */
enum { ROWS_FOR_SURE_RANK = 16, RESIDUAL_LIMIT = 20 };

static qr_kind kind_of(qr_batch batch, int64_t item) {
    return (qr_kind)((batch.first_kind + item) % QR_KINDS);
}

/* A place in each item, different from item to item. */
static int64_t chosen(int64_t item, int64_t length) {
    return (int64_t)(fabs(random_at((uint64_t)length, (uint64_t)item)) * (double)length);
}

static double changed_element(qr_kind kind, gamnum_view a, int64_t i, int64_t j, int64_t item,
                              int exponents) {
    double value = gn_element(a, i, j);
    double first = gn_element(a, i, 0);
    double small = sqrt(epsilon_of(a.type));
    int64_t special = chosen(item, a.cols);
    switch (kind) {
    case QR_RANK_DEFICIENT: return j > 0 && j >= special ? -2 * first : value;
    case QR_NEARLY_RANK_DEFICIENT: return j > 0 && j == special ? first + small * value : value;
    case QR_CLUSTERED: return j > 0 ? gn_element(a, i, j - 1) + small * value : value;
    case QR_ZERO_COLUMN: return j == special ? 0 : value;
    case QR_SCALED_ROWS: return ldexp(value, (int)(-i * exponents / a.rows));
    case QR_TRIANGULAR: return i > j ? 0 : i == j ? value + (double)a.cols + 1 : value;
    case QR_ZERO: return 0;
    default: return value;
    }
}

static void change_item(qr_batch batch, int64_t item) {
    gamnum_view a = item_of(batch.a, item);
    gamnum_view b = item_of(batch.b, item);
    qr_kind kind = kind_of(batch, item);
    int exponents = a.type == GAMNUM_F32 ? 100 : 980;
    for (int64_t j = 0; j < a.cols; j++) {
        double wildness = kind == QR_SCALED_COLUMNS ? random_at((uint64_t)item, (uint64_t)j)
                                                    : (kind == QR_HUGE) - (kind == QR_TINY);
        double scale = ldexp(1, (int)(wildness * exponents));
        set_element(batch.scales, j, 0, item, scale);
        for (int64_t i = 0; i < a.rows; i++) {
            set_element(a, i, j, 0, scale * changed_element(kind, a, i, j, item, exponents));
        }
    }
    if (kind == QR_WITH_NAN || kind == QR_WITH_INFINITY) {
        set_element(a, chosen(item, a.rows), chosen(item + 1, a.cols), 0,
                    kind == QR_WITH_NAN ? NAN : -INFINITY);
    } else if (kind == QR_BAD_RIGHT_SIDE) {
        set_element(b, chosen(item, b.rows), chosen(item, b.cols), 0, INFINITY);
    }
}

qr_batch mixed_qr_batch(gamnum_type type, int64_t m, int64_t n, int64_t nrhs, int64_t count,
                        int64_t first_kind) {
    qr_batch batch = {scratch_batch(type, m, n, count), scratch_batch(type, m, nrhs, count),
                      scratch_batch(GAMNUM_F64, n, 1, count), first_kind};
    random_fill(batch.a, (uint64_t)(1000 * m + n));
    random_fill(batch.b, (uint64_t)first_kind);
    for (int64_t item = 0; item < count; item++) {
        change_item(batch, item);
    }
    return batch;
}

/* ---- Checking one item ----------------------------------------------------------------------- */

/* What a call read and wrote, as packed host matrices. */
typedef struct record {
    qr_call call;
    gamnum_view a, tau, b, result, scales;
} record;

static record item_record(record all, int64_t item) {
    return (record){all.call,
                    item_of(all.a, item),
                    item_of(all.tau, item),
                    item_of(all.b, item),
                    item_of(all.result, item),
                    item_of(all.scales, item)};
}

/* A copy, for the caller to free, with the scales of the columns undone; `upper` spares the
 * reflectors. An error measured after this cannot hide behind a larger column. */
static gamnum_view unscaled(gamnum_view item, gamnum_view scales, bool upper) {
    gamnum_view copy = zero_batch(item.type, item.rows, item.cols, 1);
    for (int64_t j = 0; j < item.cols; j++) {
        double scale = gn_element(scales, j, 0);
        for (int64_t i = 0; i < item.rows; i++) {
            set_element(copy, i, j, 0, gn_element(item, i, j) / (upper && i > j ? 1 : scale));
        }
    }
    return copy;
}

static double factor_error(record item) {
    gamnum_view a = unscaled(item.a, item.scales, false);
    gamnum_view result = unscaled(item.result, item.scales, true);
    double error = item.call == QR_FACTOR ? qr_error(a, result, item.tau) : r_error(a, result);
    if (item.call == QR_FACTOR && !same_bits(a, item.a)) {
        error = fmax(error, qr_error(item.a, item.result, item.tau));
    }
    free(a.data);
    free(result.data);
    return error;
}

/* Rounding errors add up like the root of the number of rows, and a limit that grew with that
 * number would pass anything in a tall float matrix. */
static double limit_for(gamnum_view a) {
    return RESIDUAL_LIMIT * epsilon_of(a.type) *
           fmax(sqrt((double)a.rows), (double)gn_min(a.rows, a.cols));
}

/* The residual of a solution is orthogonal to A's columns. */
static double solution_error(record item) {
    gamnum_view plain = unscaled(item.a, item.scales, false);
    gamnum_view a = dense_copy(plain);
    gamnum_view residual = dense_copy(item.b);
    gamnum_view x = dense_copy(item.result);
    gamnum_view gradient = zero_batch(GAMNUM_F64, x.rows, x.cols, 1);
    for (int64_t at = 0; at < gn_elements(x); at++) {
        ((double *)x.data)[at] *= gn_element(item.scales, at % x.rows, 0);
    }
    subtract_product(residual, a, GN_AS_IS, x, GN_AS_IS);
    subtract_product(gradient, a, GN_TRANSPOSE, residual, GN_AS_IS);
    double size = one_norm(gamnum_transposed(a)) * (one_norm(a) * one_norm(x) + one_norm(item.b));
    double error = one_norm(gradient) / size / limit_for(item.a);
    free(plain.data);
    free(a.data);
    free(residual.data);
    free(x.data);
    free(gradient.data);
    return error;
}

/* Against LAPACK in double, from the same reflectors. */
static double product_error(record item) {
    gamnum_view result = item.result;
    gamnum_view qr = dense_copy(gn_block(item.a, 0, 0, item.a.rows, item.tau.rows));
    gamnum_view tau = dense_copy(item.tau);
    gamnum_view c =
        item.call == QR_FORM_Q ? dense_identity(result.rows, result.cols) : dense_copy(item.b);
    require(gn_ormqr(qr, tau, item.call == QR_APPLY_TRANSPOSE ? GN_TRANSPOSE : GN_AS_IS, c) == 0,
            "ormqr failed");
    double size = one_norm(c);
    for (int64_t at = 0; at < gn_elements(c); at++) {
        ((double *)c.data)[at] -= gn_element(result, at % c.rows, at / c.rows);
    }
    double error = one_norm(c) / size / limit_for(item.a);
    free(qr.data);
    free(tau.data);
    free(c.data);
    return item.call == QR_FORM_Q ? fmax(error, orthogonality_error(result)) : error;
}

static double error_of(record item) {
    switch (item.call) {
    case QR_FACTOR:
    case QR_R_ALONE: return factor_error(item);
    case QR_LEAST_SQUARES: return solution_error(item);
    default: return product_error(item);
    }
}

static bool is_outcome(gamnum_outcome outcome, gamnum_status status, int64_t pivot) {
    return outcome.status == (int32_t)status && outcome.pivot == pivot;
}

static bool reads_b(qr_call call) {
    return call == QR_LEAST_SQUARES || call == QR_APPLY_Q || call == QR_APPLY_TRANSPOSE;
}

static bool is_fair_outcome(qr_batch batch, int64_t item, qr_call call, gamnum_outcome outcome) {
    qr_kind kind = kind_of(batch, item);
    if (kind == QR_WITH_NAN || kind == QR_WITH_INFINITY ||
        (kind == QR_BAD_RIGHT_SIDE && reads_b(call))) {
        return is_outcome(outcome, GAMNUM_NOT_FINITE, 0);
    }
    bool good = is_outcome(outcome, GAMNUM_OK, 0);
    bool deficient = outcome.status == GAMNUM_RANK_DEFICIENT && outcome.pivot > 1;
    int64_t special = chosen(item, batch.a.cols) + 1;
    switch (call == QR_LEAST_SQUARES ? kind : QR_PLAIN) {
    case QR_ZERO: return is_outcome(outcome, GAMNUM_RANK_DEFICIENT, 1);
    case QR_ZERO_COLUMN: return is_outcome(outcome, GAMNUM_RANK_DEFICIENT, special);
    case QR_RANK_DEFICIENT:
        return batch.a.rows < ROWS_FOR_SURE_RANK || batch.a.cols == 1
                   ? good || deficient
                   : is_outcome(outcome, GAMNUM_RANK_DEFICIENT, gn_max(special, 2));
    case QR_NEARLY_RANK_DEFICIENT:
    case QR_CLUSTERED:
    case QR_SCALED_ROWS: return good || deficient;
    default: return good;
    }
}

/* ---- One call -------------------------------------------------------------------------------- */

/* LAPACK's factors of the batch, in which an item that was not finite stays as it was. */
static void factor_on_host(record *all) {
    gamnum_view a = all->a;
    all->a = scratch_batch(a.type, a.rows, a.cols, a.count);
    gn_copy(a, all->a, GN_ALL);
    for (int64_t item = 0; item < a.count; item++) {
        if (gn_all_finite(item_of(a, item), GN_ALL)) {
            require(gn_geqrf(item_of(all->a, item), item_of(all->tau, item)) == 0, "geqrf failed");
        }
    }
}

static operand blank_result(record all, placement where) {
    int64_t rows = all.call == QR_R_ALONE         ? all.tau.rows
                   : all.call == QR_LEAST_SQUARES ? all.a.cols
                                                  : all.a.rows;
    int64_t cols = all.call == QR_FORM_Q ? gn_min(all.a.rows, all.b.cols)
                   : reads_b(all.call)   ? all.b.cols
                                         : all.a.cols;
    return place_blank(all.a.type, rows, cols, all.a.count, where);
}

static gamnum_status make_call(qr_call call, gamnum_view a, gamnum_view tau, gamnum_view b,
                               gamnum_view result, gamnum_view outcomes) {
    gamnum_context *context = test_context();
    switch (call) {
    case QR_FACTOR: return gamnum_qr(context, a, result, tau, outcomes);
    case QR_R_ALONE: return gamnum_qr_r(context, a, result, outcomes);
    case QR_LEAST_SQUARES: return gamnum_least_squares(context, a, b, result, outcomes);
    case QR_FORM_Q: return gamnum_qr_q(context, a, tau, result, outcomes);
    default:
        return gamnum_qr_apply(context, a, tau, call == QR_APPLY_TRANSPOSE, b, result, outcomes);
    }
}

/* `overwritten` is the input that an in-place call replaced, or absent. */
static void check_items(qr_batch batch, record all, gamnum_view overwritten,
                        const gamnum_outcome *outcomes, const char *title) {
    for (int64_t index = 0; index < all.a.count; index++) {
        record item = item_record(all, index);
        gamnum_outcome outcome = outcomes[index];
        qr_kind kind = kind_of(batch, index);
        require(is_fair_outcome(batch, index, all.call, outcome),
                "%s: item %ld of kind %d has status %d at %d", title, (long)index, kind,
                outcome.status, outcome.pivot);
        if (outcome.status == GAMNUM_OK) {
            double error = error_of(item);
            require(error <= 1, "%s: item %ld of kind %d has error %g", title, (long)index, kind,
                    error);
        } else {
            bool marked = gn_present(overwritten)
                              ? same_bits(item.result, item_of(overwritten, index))
                              : all_nan(item.result);
            require(marked && (all.call != QR_FACTOR || all_nan(item.tau)),
                    "%s: failed item %ld has the wrong outputs", title, (long)index);
        }
    }
}

void check_qr_trial(qr_batch batch, qr_trial how) {
    gamnum_view shape = batch.a;
    if (how.call == QR_LEAST_SQUARES && shape.rows < shape.cols) {
        return;
    }
    record all = {.call = how.call, .a = batch.a, .b = batch.b, .scales = batch.scales};
    all.tau = scratch_batch(shape.type, gn_min(shape.rows, shape.cols), 1, shape.count);
    if (how.call >= QR_APPLY_Q) {
        factor_on_host(&all);
    }
    int64_t step = how.mixed_placements;
    bool over_a = how.in_place && how.call == QR_FACTOR;
    bool over_b = how.in_place && (how.call == QR_APPLY_Q || how.call == QR_APPLY_TRANSPOSE);
    operand a = place(all.a, placement_at(how.placement));
    operand b = place(all.b, placement_at(how.placement + step));
    operand tau = place(all.tau, placement_at(how.placement + 2 * step));
    operand result = over_a   ? a
                     : over_b ? b
                              : blank_result(all, placement_at(how.placement + 3 * step));
    operand outcomes =
        place_blank(GAMNUM_OUTCOME, 1, 1, shape.count, placement_at(how.placement + 4 * step));
    gamnum_status status =
        make_call(how.call, a.view, tau.view, b.view, result.view, outcomes.view);

    char title[512];
    gn_format(title, sizeof title, "call %d on %ld of %ld x %ld and %ld, %s%s, by %s (%s)",
              how.call, (long)shape.count, (long)shape.rows, (long)shape.cols, (long)all.b.cols,
              placement_name(placement_at(how.placement)), how.in_place ? ", in place" : "",
              last_call()->kernel, gamnum_message(test_context()));
    require(status >= GAMNUM_OK, "%s failed", title);
    const gamnum_outcome *outcome = fetch(outcomes).data;
    int64_t first_failure = 0;
    while (first_failure + 1 < shape.count && outcome[first_failure].status == GAMNUM_OK) {
        first_failure++;
    }
    require((int32_t)status == outcome[first_failure].status, "%s returned %d", title, status);
    require((over_a || same_bits(fetch(a), all.a)) && (over_b || same_bits(fetch(b), all.b)) &&
                (how.call == QR_FACTOR || same_bits(fetch(tau), all.tau)),
            "%s changed an input", title);
    all.tau = fetch(tau);
    all.result = fetch(result);
    check_items(batch, all, over_a ? all.a : over_b ? all.b : gamnum_none(), outcome, title);
}
