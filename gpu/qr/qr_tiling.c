#include "gpu/qr/qr_tiling.h"

#include "gpu/runtime/launch.h"

#include <math.h>

enum { WARP = 32, SCHEDULERS = 4 };

typedef struct instance {
    int element_size, depth, thread_cols, most_threads;
} instance;

#define INSTANCE(suffix, real, depth, thread_cols, threads)                                        \
    {sizeof(real), depth, thread_cols, threads},
static const instance instances[] = {GN_QR_TILES(INSTANCE){0}};

/* A candidate, and about how many cycles it takes for each reflector. */
typedef struct choice {
    gn_qr_tiling tiling;
    double cycles;
} choice;

static int power_of_two_from(int64_t least) {
    int power = 1;
    while (power < least) {
        power *= 2;
    }
    return power;
}

/* The fewest groups from `least` on that make whole warps, or divide one evenly. */
static int whole_groups(int row_threads, int64_t least, bool shared_warp) {
    if (shared_warp && row_threads * least < WARP) {
        return power_of_two_from(least);
    }
    return (int)gn_round_up(least, gn_max(WARP / row_threads, 1));
}

static int threads_of(gn_qr_team team) {
    return (int)gn_max((int64_t)team.row_threads * team.groups, WARP);
}
static int teams_in_block(gn_qr_team team) {
    return threads_of(team) / (team.row_threads * team.groups);
}

static gn_qr_tiling tiling_of(const gn_lease *lease, gamnum_type type, const instance *kernel,
                              gn_qr_team team) {
    int blocks = lease->multiprocessors * (kernel->most_threads / threads_of(team));
    return (gn_qr_tiling){
        type, kernel->depth, kernel->thread_cols, team, blocks * teams_in_block(team), 0};
}

/* A step is a chain of shuffles, a root and a division, then the work of the warps that share a
 * scheduler. The numbers are rough: they only rank tilings. */
static double step_cycles(const gn_lease *lease, gn_qr_tiling tiling, int64_t teams) {
    double words = tiling.type == GAMNUM_F64 ? 2 : 1;
    double stages = log2(tiling.team.row_threads);
    double chain = 150 * words + 60 * stages + (tiling.team.row_threads > WARP ? 150 : 0);
    double work = words * tiling.thread_cols * (2.5 * tiling.depth + 5 * stages) + 50;
    double blocks = ceil((double)gn_min(teams, tiling.resident) / teams_in_block(tiling.team) /
                         lease->multiprocessors);
    double warps = ceil(blocks * threads_of(tiling.team) / (WARP * SCHEDULERS));
    return (chain + work * (warps + 1)) * (double)gn_ceil_div(teams, tiling.resident);
}

static void consider(choice *best, gn_qr_tiling tiling, double cycles) {
    if (best->tiling.depth == 0 || cycles < best->cycles) {
        *best = (choice){tiling, cycles};
    }
}

static int64_t most_rows(const instance *kernel) {
    return (int64_t)kernel->depth * (power_of_two_from(kernel->most_threads + 1) / 2);
}

static bool serves(const instance *kernel, gamnum_type type) {
    return kernel->element_size == gn_type_size(type);
}

gn_qr_tiling gn_qr_tiling_for_columns(const gn_lease *lease, gamnum_view view, gn_qr_use use) {
    choice best = {0};
    for (const instance *kernel = instances; kernel->depth; kernel++) {
        if (!serves(kernel, view.type) || view.rows > most_rows(kernel)) {
            continue;
        }
        bool panel = use == GN_QR_FOR_PANEL;
        int row_threads = power_of_two_from(gn_max(gn_ceil_div(view.rows, kernel->depth),
                                                   panel ? GN_QR_FEWEST_PANEL_ROW_THREADS : 1));
        int64_t needed = gn_ceil_div(view.cols, kernel->thread_cols);
        int64_t passes = gn_ceil_div(needed, kernel->most_threads / row_threads);
        if (passes == 1 || use != GN_QR_FOR_WHOLE) {
            gn_qr_team team = {row_threads,
                               whole_groups(row_threads, gn_ceil_div(needed, passes), !panel)};
            gn_qr_tiling tiling = tiling_of(lease, view.type, kernel, team);
            /* Very few threads also read and write memory uncoalesced. */
            consider(&best, tiling,
                     step_cycles(lease, tiling, view.count) * (double)(passes + 1) *
                         (1 + 32.0 / (row_threads * row_threads * kernel->element_size)));
        }
    }
    return best.tiling;
}

gn_qr_tiling gn_qr_tiling_for_rows(const gn_lease *lease, gamnum_type type, int64_t rows,
                                   int64_t cols, int64_t count) {
    choice best = {0};
    int64_t needed = gn_ceil_div(cols, GN_QR_THREAD_COLS);
    for (const instance *kernel = instances; kernel->depth; kernel++) {
        for (int row_threads = GN_QR_THREAD_COLS; serves(kernel, type) && row_threads <= WARP &&
                                                  row_threads * needed <= kernel->most_threads;
             row_threads *= 2) {
            gn_qr_team team = {row_threads, whole_groups(row_threads, needed, false)};
            gn_qr_tiling tiling = tiling_of(lease, type, kernel, team);
            tiling.extra_elements = cols * (cols + 1) / 2;
            int64_t tiles = count * gn_ceil_div(rows, gn_qr_tile_rows(tiling));
            /* The more teams share an item, the more triangles there are to merge. */
            double sharers = ceil((double)gn_min(tiles, tiling.resident) / (double)count);
            double merges = log(sharers) / log(1 + (double)gn_qr_tile_rows(tiling) / (double)cols);
            consider(&best, tiling,
                     step_cycles(lease, tiling, tiles) +
                         merges * step_cycles(lease, tiling, count));
        }
    }
    return best.tiling;
}

int64_t gn_qr_most_tile_rows(gamnum_type type) {
    int64_t most = 0;
    for (const instance *kernel = instances; kernel->depth; kernel++) {
        if (serves(kernel, type)) {
            most = gn_max(most, most_rows(kernel));
        }
    }
    return most;
}

void gn_qr_launch_tiles(gn_lease *lease, const char *module, const char *name, gn_qr_tiling tiling,
                        int64_t teams, const void *arguments) {
    char instance_name[64];
    gn_format(instance_name, sizeof instance_name, "%s_%d_%d%s", name, tiling.depth,
              tiling.thread_cols, GN_TYPED_NAME(tiling.type, ""));
    gn_qr_team team = tiling.team;
    int64_t size = gn_type_size(tiling.type);
    int64_t mailboxes =
        team.groups > 1 || team.row_threads <= WARP ? threads_of(team) / team.groups : 0;
    gn_grid grid = {.x = gn_ceil_div(teams, teams_in_block(team)),
                    .threads = threads_of(team),
                    .shared_bytes = size * tiling.extra_elements +
                                    2 * (size * GN_QR_SUM_ELEMENTS +
                                         mailboxes * GN_QR_MAILBOX_BYTES(tiling.depth, size))};
    gn_launch(lease, module, instance_name, grid, arguments);
}
