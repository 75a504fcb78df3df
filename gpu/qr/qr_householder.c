/* Blocked Householder QR, in LAPACK's compact form. A block of reflectors is I - V T V'
 * (Schreiber and Van Loan 1989). T is never formed, since T^-1 = diag(1 / tau) + the strict
 * upper triangle of V'V (Joffrain et al. 2006).
 *
 * Panels of 32 columns are factored in registers. Each then updates the rest of its block of up
 * to 128 columns, and each block the rest of the matrix: C -= V T' V'C. Scratch holds V' [V C]
 * and the diagonal blocks of R. Nothing breaks down; gn_qr_inspect judges the result. */
#include "gpu/qr/qr_householder.h"

#include "gpu/qr/qr_tiling.h"
#include "gpu/runtime/blas.h"
#include "gpu/runtime/launch.h"

enum { TILES_PER_PANEL = 4, WARP = 32, LEAST_SPLIT_ORDER = 256 };
enum { SPLIT_SHARED_BYTES = sizeof(float) * GN_QR_SPLIT_STAGES * GN_QR_SPLIT_STAGE };

/* Our panels win up to LONG_COLUMN rows, or ROWS_PER_ITEM for each item after the first few. */
enum { LONG_COLUMN = 4096, ROWS_PER_ITEM = 3000, FEW_ITEMS = 4 };

/* Up to these sizes, applying reflectors one by one in registers beats matrix products. */
enum { FEW_COLUMNS = 8, FEW_ROWS = 128 };

static gamnum_view from_corner(gamnum_view a, int64_t first, int64_t cols) {
    return gn_block(a, first, first, a.rows - first, cols);
}

static gamnum_view columns(gamnum_view a, int64_t first, int64_t count) {
    return gn_block(a, 0, first, a.rows, count);
}

static gamnum_view rows(gamnum_view a, int64_t first, int64_t count) {
    return gn_block(a, first, 0, count, a.cols);
}

static void launch_warp_per_column(gn_lease *lease, const char *name, int64_t count,
                                   const void *arguments) {
    gn_grid grid = {.x = gn_ceil_div(count, GN_QR_THREADS / WARP), .threads = GN_QR_THREADS};
    gn_launch(lease, "qr_blocked", name, grid, arguments);
}

void gn_qr_copy_upper(gn_lease *lease, gamnum_view from, gamnum_view to) {
    launch_warp_per_column(lease, GN_TYPED_NAME(to.type, "copy_upper"), to.cols * to.count,
                           &(gn_qr_upper_arguments){from, to});
}

void gn_qr_inspect(gn_lease *lease, const gn_job *job, gamnum_view r, gn_sink sink,
                   bool first_report) {
    int64_t ranked = job->op->id == GN_OP_LEAST_SQUARES ? job->n : 0;
    gn_grid grid = {.x = r.count, .threads = WARP * (int)gn_min(gn_ceil_div(r.cols, 8), WARP)};
    grid.shared_bytes = sizeof(int);
    gn_launch(lease, "qr_blocked", GN_TYPED_NAME(r.type, "inspect"), grid,
              &(gn_qr_inspect_arguments){r, sink, ranked, gn_rank_tolerance(job), first_report});
}

static void make_v_explicit(gn_lease *lease, gn_qr_explicit_v explicit_v) {
    if (explicit_v.count > 0) {
        launch_warp_per_column(lease, GN_TYPED_NAME(explicit_v.a.type, "explicit_v"),
                               explicit_v.count * explicit_v.a.count, &explicit_v);
    }
}

static void balance(gn_lease *lease, const gn_qr_plan *plan, gamnum_view a, bool undo) {
    if (plan->exponents) {
        launch_warp_per_column(lease, GN_TYPED_NAME(a.type, "balance"), a.cols * a.count,
                               &(gn_qr_balance_arguments){a, plan->exponents, undo});
    }
}

/* c -= a b, or else c = a'b. */
static void product(gn_lease *lease, gn_precision precision, gamnum_view a, gamnum_view b,
                    bool subtract, gamnum_view c) {
    if (precision == GN_PRECISION_FULL) {
        gn_gpu_gemm(lease, subtract ? -1 : 1, subtract ? a : gamnum_transposed(a), b, subtract, c);
        return;
    }
    static const char *const names[2][2] = {{"split_project_fp16", "split_project_tf32"},
                                            {"split_subtract_fp16", "split_subtract_tf32"}};
    bool tf32 = precision == GN_PRECISION_TF32;
    gn_grid grid = {.x = gn_ceil_div(c.rows, GN_QR_SPLIT_ROWS) *
                         gn_ceil_div(c.cols, GN_QR_SPLIT_COLS),
                    .y = c.count,
                    .threads = GN_QR_SPLIT_THREADS,
                    .shared_bytes = SPLIT_SHARED_BYTES};
    gn_launch(lease, "qr_split", names[subtract][tf32], grid, &(gn_qr_split_arguments){a, b, c});
    lease->result->precision = tf32 ? "tf32x3" : "fp16x3";
}

/* Finishes c -= V T V'c, or the same with T', from products = V' [V c]. */
static void reflect(gn_lease *lease, gn_precision precision, gamnum_view v, gamnum_view tau,
                    bool transpose, gamnum_view products, gamnum_view c) {
    gamnum_view w = columns(products, v.cols, c.cols);
    bool narrow = v.cols <= GN_QR_PANEL_WIDTH;
    gn_grid grid = {.x = gn_ceil_div(c.cols, GN_QR_APPLY_T_COLUMNS) * c.count,
                    .threads = GN_QR_THREADS,
                    .shared_bytes = gn_type_size(c.type) * (GN_QR_PANEL_WIDTH + 1) *
                                    (narrow ? GN_QR_PANEL_WIDTH : GN_QR_MAX_BLOCK_WIDTH)};
    gn_launch(lease, "qr_blocked",
              narrow ? GN_TYPED_NAME(c.type, "apply_t_panel")
                     : GN_TYPED_NAME(c.type, "apply_t_block"),
              grid, &(gn_qr_apply_t_arguments){columns(products, 0, v.cols), tau, w, transpose});
    product(lease, precision, v, w, true, c);
}

static gamnum_view scratch_part(gamnum_view scratch, int64_t row_count, int64_t col_count,
                                int64_t count) {
    return gn_items(gn_block(scratch, 0, 0, row_count, col_count), 0, count);
}

/* The explicit reflectors at the left of `part` update the columns after them. */
static void update(gn_lease *lease, const gn_qr_plan *plan, gn_precision precision,
                   gamnum_view part, gamnum_view tau) {
    if (part.cols == tau.rows) {
        return;
    }
    gamnum_view v = columns(part, 0, tau.rows);
    gamnum_view products = scratch_part(plan->w, v.cols, part.cols, part.count);
    product(lease, precision, v, part, false, products);
    reflect(lease, precision, v, tau, true, products, columns(part, v.cols, part.cols - v.cols));
}

/* We give each item's panel one block, where the vendor spreads it over the device. */
bool gn_qr_vendor_wins(gamnum_view a) {
    return a.rows > gn_max(LONG_COLUMN, ROWS_PER_ITEM * (a.count - FEW_ITEMS));
}

static void factor_panel(gn_lease *lease, gamnum_view panel, gamnum_view tau,
                         gn_qr_explicit_v afterwards) {
    gn_qr_tiling tiling = gn_qr_tiling_for_columns(lease, panel, GN_QR_FOR_PANEL);
    gn_qr_panel_arguments arguments = {panel, tau, panel, afterwards, tiling.team};
    if (tiling.depth > 0) {
        gn_qr_launch_tiles(lease, "qr_panel", "factor_panel", tiling, panel.count, &arguments);
        return;
    }
    gn_grid grid = {.x = panel.count,
                    .threads = GN_QR_LONG_PANEL_THREADS,
                    .shared_bytes = gn_type_size(panel.type) * 2 * GN_QR_SUM_ELEMENTS};
    gn_launch(lease, "qr_panel", GN_TYPED_NAME(panel.type, "factor_long_panel"), grid, &arguments);
}

/* A panel costs more the more tiles it takes, so the tallest ones are narrower. */
static int64_t panel_width_for(const gn_lease *lease, gamnum_view a, int64_t first) {
    gn_qr_tiling tiling =
        gn_qr_tiling_for_columns(lease, from_corner(a, first, GN_QR_PANEL_WIDTH), GN_QR_FOR_PANEL);
    return tiling.depth == 0 ? GN_QR_LONG_PANEL_WIDTH
                             : gn_min(GN_QR_PANEL_WIDTH, TILES_PER_PANEL * gn_qr_tile_cols(tiling));
}

/* Factors `width` columns from `first` on, and leaves their reflectors explicit. */
static void factor_block(gn_lease *lease, gn_qr_plan *plan, gamnum_view a, gamnum_view tau,
                         int64_t first, int64_t width) {
    gn_qr_explicit_v explicit_v = {a, plan->saved_r, first, width, plan->block_width, false};
    if (gn_qr_vendor_wins(from_corner(a, first, width))) {
        gn_vendor_geqrf(lease, &plan->vendor, from_corner(a, first, width),
                        rows(tau, first, width));
        make_v_explicit(lease, explicit_v);
        return;
    }
    int64_t panel_width = panel_width_for(lease, a, first);
    for (int64_t start = first; start < first + width; start += panel_width) {
        explicit_v.first = start;
        explicit_v.count = gn_min(panel_width, first + width - start);
        gamnum_view panel_tau = rows(tau, start, explicit_v.count);
        factor_panel(lease, from_corner(a, start, explicit_v.count), panel_tau, explicit_v);
        update(lease, plan, GN_PRECISION_FULL, from_corner(a, start, first + width - start),
               panel_tau);
    }
}

static bool is_one_panel(gamnum_view a) {
    return a.cols <= GN_QR_PANEL_WIDTH && a.rows <= gn_qr_most_tile_rows(a.type);
}

/* Wider blocks pass over the matrix less often, but cost more to build. */
static int block_width_for(int64_t reflectors) {
    return reflectors <= 400 ? GN_QR_PANEL_WIDTH : GN_QR_MAX_BLOCK_WIDTH;
}

bool gn_qr_splits_products(const gn_lease *lease, gamnum_view a, gn_precision precision) {
    return precision != GN_PRECISION_FULL && a.type == GAMNUM_F32 &&
           gn_min(a.rows, a.cols) >= LEAST_SPLIT_ORDER &&
           SPLIT_SHARED_BYTES <= lease->max_shared_bytes;
}

gn_qr_plan gn_qr_make_plan(gn_lease *lease, gamnum_view a, gn_precision precision) {
    int64_t reflectors = gn_min(a.rows, a.cols);
    bool split = gn_qr_splits_products(lease, a, precision);
    gn_qr_plan plan = {.block_width = split ? GN_QR_MAX_BLOCK_WIDTH : block_width_for(reflectors),
                       .precision = split ? precision : GN_PRECISION_FULL};
    if (is_one_panel(a)) {
        return plan;
    }
    int64_t width = gn_min(plan.block_width, reflectors);
    plan.saved_r = gn_scratch_batch(lease, a.type, width, reflectors, a.count);
    plan.w = gn_scratch_batch(lease, a.type, width, a.cols, a.count);
    if (split) {
        plan.exponents = gn_scratch(lease, a.cols * a.count * (int64_t)sizeof(int));
    }
    return plan;
}

void gn_qr_factor(gn_lease *lease, gn_qr_plan *plan, gamnum_view a, gamnum_view tau) {
    balance(lease, plan, a, false);
    int64_t done = 0;
    while (done < tau.rows && gn_lease_ok(lease)) {
        gamnum_view rest = from_corner(a, done, a.cols - done);
        if (is_one_panel(rest)) {
            factor_panel(lease, rest, rows(tau, done, tau.rows - done),
                         (gn_qr_explicit_v){.count = 0});
            break;
        }
        int64_t width = gn_min(plan->block_width, tau.rows - done);
        factor_block(lease, plan, a, tau, done, width);
        update(lease, plan, plan->precision, rest, rows(tau, done, width));
        done += width;
    }
    make_v_explicit(lease, (gn_qr_explicit_v){a, plan->saved_r, 0, done, plan->block_width, true});
    balance(lease, plan, a, true);
}

/* Where c starts as the identity, a block of reflectors leaves the columns before it alone. */
static void multiply(gn_lease *lease, gamnum_view qr, gamnum_view tau, bool transpose,
                     gamnum_view c, bool from_identity) {
    if (c.rows <= gn_qr_most_tile_rows(c.type) &&
        (c.cols <= FEW_COLUMNS || c.rows <= FEW_ROWS || tau.rows <= FEW_COLUMNS)) {
        gn_qr_tiling tiling = gn_qr_tiling_for_columns(lease, c, GN_QR_FOR_APPLY);
        gn_qr_launch_tiles(lease, "qr_panel", "apply_reflectors", tiling,
                           gn_ceil_div(c.cols, gn_qr_tile_cols(tiling)) * c.count,
                           &(gn_qr_apply_arguments){qr, tau, c, tiling.team, transpose});
        return;
    }
    int block_width = (int)gn_min(block_width_for(tau.rows), tau.rows);
    gamnum_view w = gn_scratch_batch(lease, c.type, block_width, block_width + c.cols, c.count);
    make_v_explicit(lease, (gn_qr_explicit_v){qr, gamnum_none(), 0, tau.rows, block_width, false});
    int64_t blocks = gn_ceil_div(tau.rows, block_width);
    for (int64_t turn = 0; turn < blocks; turn++) {
        int64_t first = (transpose ? turn : blocks - 1 - turn) * block_width;
        int64_t width = gn_min(block_width, tau.rows - first);
        int64_t skipped = from_identity ? first : 0;
        gamnum_view v = from_corner(qr, first, width);
        gamnum_view part = gn_block(c, first, skipped, v.rows, c.cols - skipped);
        gamnum_view products = scratch_part(w, width, width + part.cols, c.count);
        gn_gpu_gemm(lease, 1, gamnum_transposed(v), v, 0, columns(products, 0, width));
        gn_gpu_gemm(lease, 1, gamnum_transposed(v), part, 0, columns(products, width, part.cols));
        reflect(lease, GN_PRECISION_FULL, v, rows(tau, first, width), transpose, products, part);
    }
}

void gn_qr_multiply(gn_lease *lease, gamnum_view qr, gamnum_view tau, bool transpose,
                    gamnum_view c) {
    multiply(lease, qr, tau, transpose, c, false);
}

void gn_qr_form_q(gn_lease *lease, gamnum_view qr, gamnum_view tau, gamnum_view q) {
    gn_qr_copy_upper(lease, gamnum_none(), q);
    multiply(lease, qr, rows(tau, 0, gn_min(tau.rows, q.cols)), false, q, true);
}
