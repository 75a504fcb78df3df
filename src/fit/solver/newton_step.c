/* One Newton step, for callers who own the loop. */
#include "base/workspace.h"
#include "src/fit/solver/normal.h"
#include "src/route/router.h"

#include <math.h>
#include <stdlib.h>

enum { FIRST_RIDGE_EXPONENT = -10 };

/* A singular matrix that rounding lets through the factorization shows an inflation above this. */
static const double singular_inflation = 1e14;

typedef struct newton_call {
    gn_normal normal;
    gamnum_view w, gradient, step;
    double max_ridge;
    double *answer; /* the step, then the ridge */
    double *packed_gradient;
} newton_call;

static gamnum_status check_vector(gamnum_design *design, const char *name, gamnum_view view,
                                  bool written) {
    const char *defect = gn_view_defect(view, written);
    if (!defect && (view.type != GAMNUM_F64 || view.rows != design->x.cols || view.cols != 1 ||
                    view.count != 1)) {
        defect = "must be one column of doubles, with a row for each column of x";
    }
    return defect ? gn_fail_at(design->context, GAMNUM_INVALID_ARGUMENT, name, 0,
                               "newton_step: %s %s", name, defect)
                  : GAMNUM_OK;
}

static gamnum_status name_bad_input(newton_call *call) {
    gn_normal *normal = &call->normal;
    gamnum_view penalty = normal->penalty;
    if (gn_on_host(penalty)) {
        GN_CHECK(gn_check_input(normal->design->context, "newton_step", "penalty", penalty,
                                penalty.rows, penalty.cols, GN_LOWER));
    }
    return gn_blame_inputs(normal->design, &normal->source);
}

static gamnum_status solve_with_ridges(newton_call *call) {
    gn_normal *normal = &call->normal;
    gamnum_context *context = normal->design->context;
    double *ridge = call->answer + normal->gram.cols;
    for (int exponent = FIRST_RIDGE_EXPONENT;; exponent++) {
        int64_t gpu_solves = context->calls[GN_OP_CHOL_SOLVE][GAMNUM_GPU];
        double inflation = INFINITY;
        gamnum_status status = gn_normal_solve_with_ridge(normal, *ridge, call->packed_gradient,
                                                          call->answer, &inflation);
        if (status == GAMNUM_NOT_FINITE) {
            return name_bad_input(call);
        }
        if (status < 0 || inflation < singular_inflation) {
            return status;
        }
        if (*ridge >= call->max_ridge) {
            return gn_fail(context, GAMNUM_NOT_POSITIVE_DEFINITE,
                           "newton_step: X'WX + S is not positive definite with a ridge of %g",
                           *ridge);
        }
        /* MinGW's pow misses negative powers of ten by a rounding. */
        double power = exponent < 0 ? 1 / pow(10, -exponent) : pow(10, exponent);
        *ridge = fmin(power, call->max_ridge);
        if (context->calls[GN_OP_CHOL_SOLVE][GAMNUM_GPU] > gpu_solves) {
            gn_normal_move_to_device(normal);
        }
    }
}

static gamnum_status take_step(newton_call *call) {
    gamnum_design *design = call->normal.design;
    gamnum_context *context = design->context;
    int64_t p = design->x.cols;
    if (!(call->max_ridge >= 0) || isinf(call->max_ridge)) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "max_ridge", 0,
                          "newton_step: max_ridge must be finite and not negative");
    }
    GN_CHECK(check_vector(design, "gradient", call->gradient, false));
    GN_CHECK(check_vector(design, "step", call->step, true));
    gamnum_view gradient = gamnum_vector(call->packed_gradient, p);
    GN_CHECK(gamnum_copy(context, call->gradient, gradient));
    GN_CHECK(gn_check_input(context, "newton_step", "gradient", gradient, p, 1, GN_ALL));

    gn_job job = gn_design_job(design, &gn_op_design_crossprod);
    job.operand[GN_DESIGN_W] = call->w;
    GN_CHECK(gn_normal_form(&call->normal, job));
    GN_CHECK(gn_leads(design) ? solve_with_ridges(call) : GAMNUM_OK);
    GN_CHECK(gn_shards_broadcast(design, 0, call->answer, p + 1));
    return gamnum_copy(context, gamnum_vector(call->answer, p), call->step);
}

gamnum_status gamnum_newton_step(gamnum_design *design, gamnum_view w, gamnum_view gradient,
                                 gamnum_view penalty, double max_ridge, gamnum_view step,
                                 double *ridge) {
    if (!design) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    int64_t p = design->x.cols;
    newton_call call = {.w = w, .gradient = gradient, .step = step, .max_ridge = max_ridge};
    void *memory = GN_WORKSPACE(GN_ARRAY(call.answer, p + 1), GN_ARRAY(call.packed_gradient, p));
    gamnum_status status = gn_normal_open(&call.normal, design);
    if (status == GAMNUM_OK && memory) {
        call.normal.penalty = penalty;
        status = take_step(&call);
    } else {
        status = gn_no_memory(design->context);
    }
    status = gn_shards_finish(design, status);
    if (ridge) {
        *ridge = status == GAMNUM_NOT_POSITIVE_DEFINITE ? max_ridge
                 : call.answer                          ? call.answer[p]
                                                        : 0;
    }
    gn_normal_close(&call.normal);
    free(memory);
    return status;
}
