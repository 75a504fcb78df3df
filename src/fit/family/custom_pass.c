#include "src/fit/family/custom_pass.h"

#include "src/fit/family/rows.h"
#include "src/route/router.h"

typedef struct pass_work {
    const gamnum_model *model;
    const gn_point *point;
    double *scores; /* X beta, until its row has been visited */
} pass_work;

static double offset_at(const gamnum_model *model, int64_t row) {
    return gn_present(model->offset) ? gn_element(model->offset, row, 0) : 0;
}

/* What eta still has of the start from the data. */
static double borrowed_at(const pass_work *work, int64_t row) {
    double start = gn_element(work->model->custom->start_eta, row, 0);
    return work->point->rows.start_fraction * (start - offset_at(work->model, row));
}

/* As gn_row_at, whose unit has the prior weight here. */
static void add_rows(const gn_family_block *block, void *shared, double *sums) {
    const pass_work *work = shared;
    const gamnum_family_rows *rows = &block->rows;
    const gn_point *point = work->point;
    for (int64_t i = 0, row = rows->first; i < rows->count; i++, row++) {
        gn_unit unit = {.fisher = gn_greater(0, rows->fisher[i]), .newton = rows->newton[i]};
        double weight = gn_working_weight(&point->rows, unit);
        double score = rows->score[i] + weight * borrowed_at(work, row);
        double xb = work->scores[row];
        double offset = offset_at(work->model, row);
        bool valid = isfinite(rows->deviance[i] + unit.newton + unit.fisher + score);
        point->newton[row] = valid ? unit.newton : 0;
        point->fisher[row] = valid ? unit.fisher : 0;
        work->scores[row] = valid ? score : 0;
        sums[GN_SUM_INVALID] += !valid;
        if (valid) {
            sums[GN_SUM_DEVIANCE] += rows->deviance[i];
            sums[GN_SUM_PEARSON] += rows->pearson ? rows->pearson[i] : 0;
            sums[GN_SUM_ROUNDING] += unit.fisher * (xb * xb + offset * offset);
            sums[GN_SUM_NEGATIVE] += weight < 0;
        }
    }
}

gamnum_status gn_custom_pass(gn_data *data, gn_point *point) {
    gamnum_design *design = data->design;
    int64_t n = design->x.rows;
    pass_work work = {data->model, point, data->row_scores};
    gamnum_view scores = gamnum_vector(work.scores, n);
    gn_job job = gn_by_row_job(design, &gn_op_design_multiply,
                               gamnum_vector(point->beta, design->x.cols), scores);
    GN_CHECK(gn_route(design->context, &job));
    for (int64_t i = 0; i < n; i++) {
        point->eta[i] = work.scores[i] + offset_at(data->model, i) + borrowed_at(&work, i);
    }
    gn_row_sweep sweep = {GN_ROW_WEIGHTS, false, add_rows, &work, point->totals, GN_SUM_COUNT};
    GN_CHECK(gn_sweep_rows(data, &point->rows, point->eta, &sweep));
    job = gn_design_job(design, &gn_op_design_crossprod);
    job.operand[GN_DESIGN_V] = scores;
    job.operand[GN_DESIGN_XTV] = gamnum_vector(point->score, design->x.cols);
    return gn_route(design->context, &job);
}
