#include "src/route/validate.h"

#include <inttypes.h>

static gamnum_status refuse(gamnum_context *context, const gn_job *job, const char *operand,
                            const char *defect) {
    return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, operand, 0, "%s: %s %s", job->op->name,
                      operand, defect);
}

int64_t gn_extent_length(const gn_job *job, gn_extent extent) {
    switch (extent) {
    case GN_M: return job->m;
    case GN_N: return job->n;
    case GN_K: return job->k;
    case GN_MIN_MN: return gn_min(job->m, job->n);
    default: return 1;
    }
}

static bool is_given(const gn_job *job, int role) {
    const gn_operand_rule *rule = &job->op->operand[role];
    return rule->name && (gn_present(job->operand[role]) || !(rule->flags & GN_OPTIONAL));
}

/* The first operand gives m and n. The first that has a k gives that, and the first that is cut
 * by items gives the count. */
static void take_sizes(gn_job *job) {
    job->m = job->operand[0].rows;
    job->n = job->operand[0].cols;
    job->k = 0;
    job->count = 1;
    for (int role = GN_MAX_OPERANDS - 1; role >= 0; role--) {
        const gn_operand_rule *rule = &job->op->operand[role];
        if (!is_given(job, role)) {
            continue;
        }
        if (rule->rows == GN_K || rule->cols == GN_K) {
            job->k = rule->cols == GN_K ? job->operand[role].cols : job->operand[role].rows;
        }
        if (job->op->axis == GN_BY_ITEMS && !(rule->flags & GN_WHOLE)) {
            job->count = job->operand[role].count;
        }
    }
}

static gamnum_status check_operand(gamnum_context *context, const gn_job *job, gamnum_view *view,
                                   const gn_operand_rule *rule, gamnum_type type) {
    const char *defect = gn_view_defect(*view, rule->flags & GN_OUT);
    if (defect) {
        return refuse(context, job, rule->name, defect);
    }
    if (view->type != type) {
        return refuse(context, job, rule->name,
                      type == GAMNUM_OUTCOME ? "must hold gamnum_outcome elements"
                      : type == GAMNUM_F32   ? "must hold floats, like the other operands"
                                             : "must hold doubles, like the other operands");
    }
    int64_t rows = rule->rows == GN_ANY ? view->rows : gn_extent_length(job, rule->rows);
    int64_t cols = rule->cols == GN_ANY ? view->cols : gn_extent_length(job, rule->cols);
    int64_t count = rule->flags & GN_WHOLE ? 1 : job->count;
    if (gn_job_is_ragged(job) && type != GAMNUM_OUTCOME) {
        rows = gn_job_ragged_length(job, (int)(rule - job->op->operand), 0, job->count);
        cols = rows > 0 ? 1 : view->cols;
        count = 1;
        if (view->rows > 1 && view->row_stride != 1) {
            return refuse(context, job, rule->name, "must have no gaps, in a ragged batch");
        }
    }
    if (view->rows != rows || view->cols != cols) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, rule->name, 0,
                          "%s: %s is %" PRId64 " x %" PRId64 " but must be %" PRId64 " x %" PRId64,
                          job->op->name, rule->name, view->rows, view->cols, rows, cols);
    }
    if (view->count != count) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, rule->name, 0,
                          "%s: %s has %" PRId64 " items but must have %" PRId64, job->op->name,
                          rule->name, view->count, count);
    }
    *view = gn_elements(*view) > 0 ? gn_normalized(*view) : gamnum_none();
    return GAMNUM_OK;
}

static gamnum_status check_overlaps(gamnum_context *context, const gn_job *job) {
    const gn_operand_rule *rules = job->op->operand;
    for (int output = 0; output < GN_MAX_OPERANDS; output++) {
        if (gn_overlap(job->operand[output], job->outcomes)) {
            return refuse(context, job, rules[output].name, "overlaps outcomes");
        }
        for (int other = 0; other < GN_MAX_OPERANDS && (rules[output].flags & GN_OUT); other++) {
            bool partner = other == gn_job_overwritten_input(job, output);
            if (other != output && gn_overlap(job->operand[output], job->operand[other]) &&
                !(partner && gn_job_in_place(job, output))) {
                return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, rules[output].name, 0,
                                  "%s: %s overlaps %s%s", job->op->name, rules[output].name,
                                  rules[other].name, partner ? " without being the same view" : "");
            }
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_validate(gamnum_context *context, gn_job *job) {
    static const gn_operand_rule outcomes_rule = {"outcomes", GN_ONE, GN_ONE, GN_OUT, NULL};
    job->type = job->operand[0].type;
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        job->operand[role] = is_given(job, role) ? job->operand[role] : gamnum_none();
    }
    if (!gn_job_is_ragged(job)) {
        take_sizes(job);
    }
    if (job->type != GAMNUM_F64 && job->type != GAMNUM_F32) {
        return refuse(context, job, job->op->operand[0].name, "must hold floats or doubles");
    }
    gamnum_status status = GAMNUM_OK;
    for (int role = 0; role < GN_MAX_OPERANDS && status == GAMNUM_OK; role++) {
        if (is_given(job, role)) {
            status = check_operand(context, job, &job->operand[role], &job->op->operand[role],
                                   job->type);
        }
    }
    if (status == GAMNUM_OK && gn_present(job->outcomes)) {
        status = check_operand(context, job, &job->outcomes, &outcomes_rule, GAMNUM_OUTCOME);
    }
    if (status != GAMNUM_OK) {
        return status;
    }
    const char *defect = job->op->defect ? job->op->defect(job) : NULL;
    if (defect) {
        return gn_fail(context, GAMNUM_INVALID_ARGUMENT, "%s: %s", job->op->name, defect);
    }
    /* LAPACK and the vendor's routines count in 32 bits. Rows alone can be cut into chunks. */
    if (job->n > INT32_MAX || job->k > INT32_MAX ||
        (job->m > INT32_MAX && job->op->axis == GN_BY_ITEMS)) {
        return gn_fail(context, GAMNUM_TOO_LARGE, "%s: a matrix has a side longer than %d",
                       job->op->name, INT32_MAX);
    }
    job->settings = context->settings;
    job->settings.may_fall_back = context->policy.device != GN_DEVICE_GPU;
    return check_overlaps(context, job);
}
