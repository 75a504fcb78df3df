#include "tests/routing/fits/trial.h"

#include "base/elements.h"
#include "src/context/context.h"

#include <math.h>

/* With TERM_ROWS, what a pass sends to describe its tables is small beside X. */
enum { ROWS = 40, TERM_ROWS = 320, STREAMED_ROWS = 700, COLUMNS = 4, RESPONSES = 3 };
enum { AMPLE_BYTES = 1 << 20, STREAMING_BYTES = 21 << 10 };

static void add_answers(fit_answer *answer, const double *values, int64_t count) {
    require(answer->count + count <= MOST_ANSWERS, "too many answers");
    memcpy(answer->values + answer->count, values, (size_t)count * sizeof *values);
    answer->count += (int)count;
}

static gamnum_status fit_one(const fit_problem *problem, gamnum_design *design,
                             fit_answer *answer) {
    gamnum_model model = model_of(problem);
    gamnum_fit *fit = NULL;
    gamnum_status status = (model.wants_factored ? gamnum_reml_at
                            : problem->reml      ? gamnum_reml
                                                 : gamnum_pirls)(design, &model, &fit);
    require(status >= 0 || !fit, "a fault came with a fit");
    if (fit) {
        add_answers(answer, fit->beta, fit->p);
        add_answers(answer, fit->se, fit->p);
        add_answers(answer, fit->sp, fit->penalty_count);
        add_answers(answer,
                    (double[]){fit->eta[0], fit->eta[fit->n - 1], fit->deviance, fit->edf,
                               fit->logdet, (double)fit->rank, fit->used_qr},
                    7);
    }
    gamnum_fit_free(fit);
    return status;
}

static gamnum_status fit_many(const fit_problem *problem, gamnum_design *design,
                              fit_answer *answer) {
    gamnum_model model = model_of(problem);
    gamnum_fits *fits = NULL;
    gamnum_status status = problem->reml ? gamnum_reml_many(design, &model, NULL, &fits)
                                         : gamnum_pirls_many(design, &model, &fits);
    require(status >= 0 || !fits, "a fault came with fits");
    if (fits) {
        add_answers(answer, fits->beta, fits->p * fits->count);
        add_answers(answer, fits->se, fits->p * fits->count);
        add_answers(answer, fits->deviance, fits->count);
        add_answers(answer, fits->edf, fits->count);
    }
    for (int64_t response = 0; fits && problem->reml && response < fits->count; response++) {
        require(!fits->careful[response], "the careful path ran");
        add_answers(answer, fits->reml + response, 1);
    }
    gamnum_fits_free(fits);
    return status;
}

static gamnum_status take_step(const fit_problem *problem, gamnum_design *design,
                               fit_answer *answer) {
    double step[COLUMNS + 1] = {0};
    gamnum_status status = gamnum_newton_step(
        design, problem->model.weights, gn_block(problem->model.y, 0, 0, COLUMNS, 1),
        problem->penalties[0].s, 1, gamnum_vector(step, COLUMNS), &step[COLUMNS]);
    add_answers(answer, step, COLUMNS + 1);
    return status;
}

static gamnum_status compute(const fit_trial *trial, gamnum_design *design, fit_answer *answer) {
    switch (trial->kind) {
    case NEWTON_STEP: return take_step(&trial->problem, design, answer);
    case MANY_FITS:
    case MANY_REML_FITS: return fit_many(&trial->problem, design, answer);
    default: return fit_one(&trial->problem, design, answer);
    }
}

gamnum_status run_on_design(fit_trial *trial, gamnum_design *design) {
    fit_answer answer = {0};
    trial->log = (fit_log){0};
    gamnum_status status = compute(trial, design, &answer);
    if (status == GAMNUM_OUT_OF_MEMORY) {
        return status;
    }
    require(status == GAMNUM_OK, "%s gave %s: %s", trial->name, gamnum_status_name(status),
            gamnum_message(test_context()));
    for (int i = 0; i < trial->expected.count; i++) {
        require(fabs(answer.values[i] - trial->expected.values[i]) < 1e-9,
                "%s: answer %d is %.17g, not %.17g", trial->name, i, answer.values[i],
                trial->expected.values[i]);
    }
    return status;
}

gamnum_status create_trial_design(const fit_trial *trial, gamnum_design **design) {
    static int32_t own_row[TERM_ROWS];
    static int32_t level[TERM_ROWS];
    gamnum_view x = trial->problem.x;
    if (trial->kind < FIT_OF_TERMS) {
        return gamnum_design_create(test_context(), x, design);
    }
    for (int32_t i = 0; i < TERM_ROWS; i++) {
        own_row[i] = i;
        level[i] = i % 2;
    }
    bool arrow = trial->kind == ARROW_FIT;
    gamnum_margin margins[] = {{GAMNUM_MARGIN_LOOKUP,
                                gn_block(x, 0, 1, TERM_ROWS, arrow ? 1 : COLUMNS - 1),
                                .index = own_row},
                               {GAMNUM_MARGIN_INDICATOR, .cols = 2, .index = level}};
    gamnum_term terms[] = {
        {sizeof *terms}, {sizeof *terms, margins, 1}, {sizeof *terms, margins + 1, 1}};
    return gamnum_design_create_from_terms(test_context(), TERM_ROWS, terms, 2 + arrow, design);
}

gamnum_status run_fit_trial(fit_trial *trial) {
    gamnum_design *design = NULL;
    gamnum_status status = create_trial_design(trial, &design);
    status = status ? status : run_on_design(trial, design);
    gamnum_design_free(design);
    return status;
}

static void count_event(const gamnum_event *event, void *data) {
    fit_trial *trial = data;
    fit_log *log = &trial->log;
    bool on_gpu = event->backend == GAMNUM_GPU && event->status >= 0;
    bool gave_up = strcmp(event->rule, "fault") == 0 || strcmp(event->rule, "declined") == 0;
    bool no_gpu = strcmp(event->rule, "no_gpu") == 0;
    bool is_explained = gave_up ? event->fell_back && strstr(event->reason, "; the GPU ")
                                : no_gpu && strstr(event->reason, "retired");
    bool is_pass = event->rows == trial->problem.x.rows;
    log->on_gpu += on_gpu;
    log->on_cpu += event->backend == GAMNUM_CPU;
    log->setbacks += gave_up || no_gpu;
    log->unexplained += event->backend == GAMNUM_CPU && !is_explained;
    log->passes += is_pass;
    log->x_uploads += is_pass && event->bytes_to_device >= gn_bytes(trial->problem.x);
    log->arrow_factors += strstr(event->note, "arrow solver") != NULL;
    log->qr_passes += strcmp(event->op, "pirls_qr") == 0;
    log->resident_solves += strstr(event->op, "chol_") && strcmp(event->rule, "resident") == 0;
    log->split += on_gpu && strchr(event->devices, ',');
    log->on_gpu_after_fault += on_gpu && log->fault_has_struck;
    log->fault_has_struck = !standin_fault_is_pending();
}

static void draw_responses(fit_problem *problem) {
    gamnum_view y = scratch_matrix(ROWS, RESPONSES);
    for (int response = 0; response < RESPONSES; response++) {
        draw_response(problem, 3 + response, (uint64_t)response);
        gn_copy(problem->model.y, gn_block(y, 0, response, ROWS, 1), GN_ALL);
    }
    problem->model.y = y;
}

/* A loose tolerance saves iterations that would only repeat the same calls. */
static fit_problem problem_for(fit_kind kind) {
    family_and_link poisson = {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG};
    int64_t rows = kind == STREAMED_FIT ? STREAMED_ROWS : kind >= FIT_OF_TERMS ? TERM_ROWS : ROWS;
    fit_problem problem = random_problem(poisson, rows, COLUMNS, 1);
    problem.model.tolerance = 1e-2;
    problem.model.wants_roots = problem.reml = kind == REML_FIT;
    if (kind != STREAMED_FIT) { /* these would fill its device */
        add_weights_and_offset(&problem, 2);
    }
    if (kind == ARROW_FIT) { /* the last two columns are a random effect */
        for (int64_t i = 0; i < rows; i++) {
            *cell(problem.x, i, 2 + i % 2) = 1;
            *cell(problem.x, i, 3 - i % 2) = 0;
        }
        problem.model.wants_factored = problem.model.wants_roots = 1;
        add_differences(&problem, 2, 2, 0, 0.5);
        return problem;
    }
    add_differences(&problem, 0, COLUMNS, 1, 0.5);
    if (kind == QR_FIT) { /* a column that is the intercept again */
        gn_fill(gn_block(problem.x, 0, COLUMNS - 1, ROWS, 1), 1);
        problem.model.penalty_count = 0;
    } else if (kind == NEWTON_STEP) { /* a singular Hessian, so that a ridge is needed */
        gn_fill(gn_block(problem.x, 0, COLUMNS - 1, ROWS, 1), 0);
        gn_fill(gn_block(problem.penalties[0].s, COLUMNS - 1, 0, 1, COLUMNS), 0);
        *cell(problem.model.y, COLUMNS - 1, 0) = 0;
    } else if (is_many(kind)) {
        problem.reml = kind == MANY_REML_FITS;
        draw_responses(&problem);
    }
    return problem;
}

void prepare_fit_trial(fit_trial *trial, fit_kind kind) {
    static const char *const names[FIT_KINDS] = {
        "a fit",     "a fit by QR",    "a REML fit",     "a Newton step", "a streamed fit",
        "many fits", "many REML fits", "a fit of terms", "an arrow fit"};
    *trial = (fit_trial){.kind = kind,
                         .name = names[kind],
                         .problem = problem_for(kind),
                         .memory_limit = kind == STREAMED_FIT ? STREAMING_BYTES : AMPLE_BYTES};
    gamnum_design *design = NULL;
    set_option("device", "cpu");
    set_option("threads", "1");
    set_option("solver", kind == ARROW_FIT ? "arrow" : "dense");
    assert_ok(gamnum_design_create(test_context(), trial->problem.x, &design));
    assert_ok(compute(trial, design, &trial->expected));
    gamnum_design_free(design);

    char limit[32];
    gn_format(limit, sizeof limit, "%ld", (long)trial->memory_limit);
    set_option("gpu_memory_limit", limit);
    set_option("device", "auto");
    open_gates(test_context());
    test_context()->settings.poison_scratch = false; /* which would add calls, and waits */
    gamnum_set_log(test_context(), count_event, trial);
}
