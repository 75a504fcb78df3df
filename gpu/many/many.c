/* Many responses on one design. They go through the rounds of fast_fit.h together, so that eta, the
 * scores and the Hessians of a round are each one matrix product. */
#include "gpu/many/many_arguments.h"
#include "gpu/many/operands.h"
#include "gpu/runtime/blas.h"
#include "gpu/runtime/launch.h"
#include "gpu/staging/kernel.h"
#include "gpu/staging/views.h"

enum {
    /* The kernels index a Hessian, and a response, with an int. */
    LARGEST_ORDER = 1 << 15,
    MOST_ROWS = 1 << 30,

    PRODUCTS_BYTES = 256 << 20,
    FEWEST_CHUNK_BYTES = 32 << 20,
    MOST_CHUNK_BYTES = 1 << 30,
    FEWEST_RESPONSES = 2560,
    SEGMENT_ROWS = 512,
    MOST_SEGMENTS = 256,
    COLUMN_ALIGNMENT = 4,
    STATIC_SHARED_BYTES = 1024,
    /* A typical fit takes this many rounds, so they are queued without asking which have ended. */
    FIRST_ROUNDS = 6,
    FIRST_LINEAR_ROUNDS = 2,
    /* Below this the Hessians are too small a part of a round for rough ones to pay. */
    SMALLEST_ROUGH_ORDER = 16
};

typedef struct chunk_fits {
    gn_many_arguments arguments;
    gamnum_view x;
    gamnum_view products;  /* of all X's rows, or else of a block of them at a time */
    bool has_products;     /* in the precision of this round */
    gn_activity *activity; /* on the host, like the next */
    int *response;
} chunk_fits;

static gamnum_view typed_scratch(gn_lease *lease, gamnum_type type, int64_t rows, int64_t cols) {
    gamnum_view view = gn_scratch_batch(lease, type, gn_round_up(rows, COLUMN_ALIGNMENT), cols, 1);
    view.rows = rows;
    return view;
}

static gamnum_view aligned_scratch(gn_lease *lease, int64_t rows, int64_t cols) {
    return typed_scratch(lease, GAMNUM_F64, rows, cols);
}

static gamnum_view whole_penalties(gn_lease *lease, const gn_job *job) {
    gamnum_view lower = gn_own_or_shared(job, GN_MANY_PENALTY, GN_MANY_SHARED_PENALTY);
    gamnum_view whole = gn_scratch_batch(lease, GAMNUM_F64, job->n, job->n, lower.count);
    gn_device_copy(lease, lower, whole, GN_LOWER);
    gn_device_mirror_lower(lease, whole);
    whole.item_stride = whole.count > 1 ? whole.item_stride : 0;
    return whole;
}

static void lay_out(gn_lease *lease, const gn_task *task, chunk_fits *fits) {
    const gn_job *job = &task->job;
    const int64_t count = job->count;
    const int64_t pairs = job->n * (job->n + 1) / 2;
    const int64_t limit = job->settings.gpu_memory_limit;
    const int64_t products_bytes = limit > 0 ? gn_min(PRODUCTS_BYTES, limit / 8) : PRODUCTS_BYTES;
    const int64_t segment_rows =
        gn_max(SEGMENT_ROWS, gn_round_up(gn_ceil_div(job->m, MOST_SEGMENTS), 32));
    gn_many_arguments *args = &fits->arguments;
    *args =
        (gn_many_arguments){.y = job->operand[GN_MANY_Y],
                            .prior_weight = gn_own_or_shared(job, GN_MANY_W, GN_MANY_SHARED_W),
                            .offset = gn_own_or_shared(job, GN_MANY_OFFSET, GN_MANY_SHARED_OFFSET),
                            .theta = job->operand[GN_MANY_THETA],
                            .beta = job->operand[GN_MANY_BETA],
                            .step = job->operand[GN_MANY_SE],
                            .report = job->operand[GN_MANY_REPORT],
                            .sink = task->sink,
                            .slots = count,
                            .segments = (int)gn_ceil_div(job->m, segment_rows),
                            .segment_rows = (int)segment_rows,
                            .model = *(const gn_many_model *)job->parameters,
                            .at_start = true};
    args->state = gn_scratch(lease, count * (int64_t)sizeof(gn_fast_fit));
    args->activity = gn_scratch(lease, count * (int64_t)sizeof(gn_activity));
    args->response = gn_scratch(lease, count * (int64_t)sizeof(int));
    args->sums = gn_scratch_batch(lease, GAMNUM_F64, GN_SUM_COUNT, args->segments, count).data;
    args->trial = aligned_scratch(lease, job->n, count);
    args->weight = aligned_scratch(lease, job->m, count);
    args->score = aligned_scratch(lease, job->m, count);
    args->system = aligned_scratch(lease, GN_SYSTEM_VECTORS * job->n + pairs, count);
    args->rough =
        job->n >= SMALLEST_ROUGH_ORDER && !gn_is_linear(args->model.family, args->model.link);
    if (args->rough) {
        args->rough_weight = typed_scratch(lease, GAMNUM_F32, job->m, count);
        args->rough_gram = typed_scratch(lease, GAMNUM_F32, pairs, count);
    }
    int64_t product_rows = gn_round_up(products_bytes / 8 / pairs + 1, COLUMN_ALIGNMENT);
    fits->products = aligned_scratch(lease, gn_min(job->m, product_rows), pairs);
    fits->has_products = false;
    fits->activity = gn_host_scratch(lease, count * (int64_t)sizeof(gn_activity));
    fits->response = gn_host_scratch(lease, count * (int64_t)sizeof(int));
    args->penalty = whole_penalties(lease, job);
    fits->x = job->operand[GN_MANY_X];
    if (!gn_is_column_major(fits->x) && !gn_is_column_major(gamnum_transposed(fits->x))) {
        fits->x = aligned_scratch(lease, job->m, job->n);
        gn_device_copy(lease, job->operand[GN_MANY_X], fits->x, GN_ALL);
    }
}

static void launch(gn_lease *lease, const char *name, int64_t threads_a_slot,
                   const gn_many_arguments *args) {
    gn_grid grid = {.x = gn_ceil_div(args->slots * threads_a_slot, GN_MANY_THREADS),
                    .threads = GN_MANY_THREADS};
    gn_launch(lease, "many", name, grid, args);
}

static const char *rows_kernel(const gn_many_model *model) {
#define KERNEL_NAME(ID, name, ...) [GAMNUM_FAMILY_##ID] = "many_rows_" #name,
    static const char *const at_fast_link[] = { GN_LIGHT_FAMILIES(KERNEL_NAME) };
#undef KERNEL_NAME
    return gn_is_light(model->family) && model->link == gn_family_of(model->family).fast_link
               ? at_fast_link[model->family]
               : "many_rows";
}

static gamnum_view of_slots(const chunk_fits *fits, gamnum_view view, int64_t first, int64_t rows) {
    return gn_block(view, first, 0, rows, fits->arguments.slots);
}

static void form_grams(gn_lease *lease, chunk_fits *fits) {
    const gn_many_arguments *args = &fits->arguments;
    const int64_t m = fits->x.rows;
    const int64_t p = fits->x.cols;
    const int64_t pairs = fits->products.cols;
    for (int64_t first = 0; first < m && gn_lease_ok(lease); first += fits->products.rows) {
        int64_t rows = gn_min(fits->products.rows, m - first);
        gn_products_arguments block = {gn_block(fits->x, first, 0, rows, p),
                                       gn_block(fits->products, 0, 0, rows, pairs)};
        block.products.type = args->rough ? GAMNUM_F32 : GAMNUM_F64;
        if (!fits->has_products) {
            gn_grid grid = {
                .x = gn_ceil_div(rows, GN_MANY_THREADS), .y = p, .threads = GN_MANY_THREADS};
            gn_launch(lease, "many", "many_products", grid, &block);
        }
        fits->has_products = rows == m;
        gamnum_view by_pair = gamnum_transposed(block.products);
        if (args->rough) {
            gn_gpu_gemm_tf32(lease, 1, by_pair, of_slots(fits, args->rough_weight, first, rows),
                             first > 0, of_slots(fits, args->rough_gram, 0, pairs));
        } else {
            gn_gpu_gemm(lease, 1, by_pair, of_slots(fits, args->weight, first, rows), first > 0,
                        of_slots(fits, args->system, GN_SYSTEM_VECTORS * p, pairs));
        }
    }
}

static void take_steps(gn_lease *lease, const gn_many_arguments *args) {
    int64_t bytes = args->system.col_stride * (int64_t)sizeof(double);
    bool on_chip = bytes + STATIC_SHARED_BYTES <= lease->max_shared_bytes;
    gn_grid grid = {.x = args->slots,
                    .threads =
                        (int)gn_min(gn_round_up(args->trial.rows, 32), GN_MANY_MOST_STEP_THREADS),
                    .shared_bytes = on_chip ? bytes : 0};
    gn_launch(lease, "many", on_chip ? "many_step_on_chip" : "many_step", grid, args);
}

static void queue_round(gn_lease *lease, chunk_fits *fits) {
    gn_many_arguments *args = &fits->arguments;
    const int64_t m = fits->x.rows;
    const int64_t p = fits->x.cols;
    launch(lease, "many_trials", p, args);
    if (!args->at_start) {
        gn_gpu_gemm(lease, 1, fits->x, of_slots(fits, args->trial, 0, p), 0,
                    of_slots(fits, args->weight, 0, m));
    }
    launch(lease, rows_kernel(&args->model), (int64_t)args->segments * 32, args);
    gn_gpu_gemm(lease, 1, gamnum_transposed(fits->x), of_slots(fits, args->score, 0, m), 0,
                of_slots(fits, args->system, GN_SYSTEM_GRADIENT * p, p));
    form_grams(lease, fits);
    take_steps(lease, args);
    args->at_start = false;
}

/* Waits for the rounds so far, and gives the slots to the unfinished responses. False if there
 * are none. */
static bool drop_finished(gn_lease *lease, chunk_fits *fits) {
    gn_many_arguments *args = &fits->arguments;
    if (!gn_read(lease, fits->activity, args->activity,
                 args->y.count * (int64_t)sizeof(gn_activity))) {
        return false;
    }
    args->slots = 0;
    for (int response = 0; response < args->y.count; response++) {
        if (fits->activity[response] != GN_ENDED) {
            fits->response[args->slots++] = response;
        }
    }
    if (args->slots > 0) {
        gn_write(lease, args->response, fits->response, args->slots * (int64_t)sizeof(int));
    }
    return args->slots > 0;
}

static void run_many(gn_lease *lease, gn_task *task) {
    chunk_fits *fits = gn_host_scratch(lease, sizeof *fits);
    if (!fits) {
        return;
    }
    lay_out(lease, task, fits);
    gn_many_arguments *args = &fits->arguments;
    launch(lease, "many_tally", (int64_t)args->segments * 32, args);
    launch(lease, "many_begin", 1, args);
    bool linear = gn_is_linear(args->model.family, args->model.link);
    for (int left = linear ? FIRST_LINEAR_ROUNDS : FIRST_ROUNDS; left > 0 && gn_lease_ok(lease);
         left--) {
        if (left == 1 && args->rough) {
            args->rough = fits->has_products = false;
        }
        queue_round(lease, fits);
    }
    task->state = fits;
}

static void resume_many(gn_lease *lease, gn_task *task) {
    while (drop_finished(lease, task->state)) {
        queue_round(lease, task->state);
    }
}

/* The first chunk's upload overlaps no work, which favours short chunks; but the products need
 * many responses to run at speed. */
static int64_t even_chunk_length(const gn_job *job) {
    int64_t bytes = job->m * (int64_t)sizeof(double);
    int64_t good = gn_min(gn_max(FEWEST_CHUNK_BYTES / bytes, FEWEST_RESPONSES),
                          gn_ceil_div(MOST_CHUNK_BYTES, bytes));
    return gn_ceil_div(job->count, gn_max((job->count + good / 2) / good, 1));
}

static bool can_run_many(const gn_lease *lease, const gn_job *job) {
    (void)lease;
    return job->n <= LARGEST_ORDER && job->m <= MOST_ROWS;
}

const gn_gpu_kernel gn_gpu_many_fits = {.name = "many_fits",
                                        .ops = GN_OP_BIT(PIRLS_MANY),
                                        .style = GN_SELF_CHECKING,
                                        .can_run = can_run_many,
                                        .run = run_many,
                                        .resume = resume_many,
                                        .chunk_length = even_chunk_length};
