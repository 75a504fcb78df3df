/* The one staging loop: a job goes through the device in chunks, each uploaded while the one
 * before it computes. */
#include "gpu/backend.h"
#include "gpu/chunk.h"
#include "gpu/device.h"
#include "gpu/device_views.h"
#include "gpu/transfer.h"

/* Large enough to hide a chunk's fixed costs, and to give batched kernels a few large items. */
enum { CHUNK_BYTES = 128 << 20, FEWEST_ITEMS = 16 };

static void fill_cache(gn_lane *lane, const gn_job *job, int role) {
    gn_cache *cache = job->cache[role];
    gamnum_view host = job->operand[role];
    /* A quarter of the room is left for the kernels' scratch. */
    if (gn_bytes(host) > gn_pool_room(lane) / 4 * 3) {
        cache->too_large = gn_lane_ok(lane);
        return;
    }
    lane->arena = GN_ARENA_KEPT;
    gn_move move = {host, gn_stage_like(lane, job->op, role, host),
                    gn_rule_part(&job->op->operand[role]), NULL};
    lane->arena = GN_ARENA_CALL;
    if (lane->status == GAMNUM_OUT_OF_MEMORY) {
        lane->status = GAMNUM_OK;
        cache->too_large = true;
        return;
    }
    gn_upload(lane, &move, 1);
    if (gn_synchronize(lane)) {
        cache->copy = move.device;
        cache->device = lane->device->index;
    } else {
        gn_pool_release_kept(&lane->device->pool, move.device.data);
    }
}

/* Swaps in the cached copies, and stages what every chunk shares. */
static gn_job share_operands(gn_lane *lane, const gn_job *job) {
    gn_job shared = *job;
    gn_move moves[GN_MAX_OPERANDS];
    int count = 0;
    for (int role = 0; role < GN_MAX_OPERANDS && gn_lane_ok(lane); role++) {
        const gn_operand_rule *rule = &job->op->operand[role];
        const gn_cache *cache = job->cache[role];
        gamnum_view view = job->operand[role];
        bool on_host = gn_present(view) && !gn_on_device(view);
        if (on_host && cache && !gn_present(cache->copy) && !cache->too_large) {
            fill_cache(lane, job, role);
        }
        if (on_host && cache && gn_present(cache->copy) && cache->device == lane->device->index) {
            shared.operand[role] = cache->copy;
        } else if (gn_present(view) && (rule->flags & GN_WHOLE) && (rule->flags & GN_OUT)) {
            /* Sums grow in packed memory; the caller's own serves if it is that. */
            if (on_host || !gn_is_packed(view)) {
                shared.operand[role] = gn_stage_like(lane, job->op, role, view);
            }
            gn_zero(lane, shared.operand[role].data, gn_bytes(view));
        } else if (on_host && (rule->flags & GN_WHOLE)) {
            shared.operand[role] = gn_stage_like(lane, job->op, role, view);
            moves[count++] = (gn_move){view, shared.operand[role], gn_rule_part(rule), NULL};
        }
    }
    gn_upload(lane, moves, count);
    return shared;
}

/* The last chunk has delivered those that go to the host. */
static void unpack_sums(gn_lane *lane, const gn_job *job, const gn_job *shared) {
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        gamnum_view target = job->operand[role];
        if (gn_on_device(target) && target.data != shared->operand[role].data) {
            gn_device_copy(lane, shared->operand[role], target, GN_ALL);
            gn_synchronize(lane);
        }
    }
}

static int64_t chunk_length(const gn_job *job, const gn_gpu_kernel *kernel) {
    int64_t length = gn_job_length(job);
    int64_t host_bytes = 0;
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        gamnum_view view = job->operand[role];
        host_bytes += gn_present(view) && !gn_on_device(view) ? gn_bytes(view) / length : 0;
    }
    int64_t most = kernel->style == GN_PLAIN ? GN_PLAIN_MAX_ITEMS : GN_DIRECT_MAX_ITEMS;
    if (host_bytes > 0) {
        /* Two chunks are in flight, and their kernels want scratch. */
        int64_t limit = job->settings.gpu_memory_limit;
        int64_t bytes = kernel->chunk_length ? kernel->chunk_length(job) * host_bytes : CHUNK_BYTES;
        bytes = limit > 0 ? gn_min(bytes, limit / 4) : bytes;
        most = gn_min(most, gn_round_up(gn_max(bytes / host_bytes, 1), FEWEST_ITEMS));
    }
    return gn_min(length, most);
}

static void finish(gn_lane *lane, gn_chunk *chunk) {
    gn_chunk_finish(lane, chunk);
    if (gn_lane_ok(lane)) {
        gn_pool_release(&lane->device->pool, chunk->slot);
        /* Rows only add to sums, which are worth nothing until they are whole. */
        lane->result->finished += chunk->source.op->axis == GN_BY_ITEMS ? chunk->source.count : 0;
    }
}

/* True if the lane can go on after a chunk found too little memory to start. */
static bool recover(gn_lane *lane, const gn_chunk *chunk) {
    if (lane->status != GAMNUM_OUT_OF_MEMORY || chunk->overwrote_input) {
        return false;
    }
    lane->status = GAMNUM_OK;
    gn_lane_drain(lane);
    gn_pool_release(&lane->device->pool, chunk->slot);
    return gn_lane_ok(lane);
}

static void run_chunks(gn_lane *lane, const gn_job *job, const gn_job *totals,
                       const gn_gpu_kernel *kernel) {
    int64_t length = chunk_length(job, kernel);
    /* A chunk that overwrites its input must be seen to the end before the next one can fail. */
    bool overlap = !gn_job_overwrites_device_input(job);
    gn_chunk chunks[GN_CHUNKS_IN_FLIGHT];
    gn_chunk *running = NULL;
    gn_chunk *chunk = NULL;
    for (int64_t first = 0; first < gn_job_length(job) && gn_lane_ok(lane);) {
        length = gn_min(length, gn_job_length(job) - first);
        bool last = first + length == gn_job_length(job);
        int slot = running == &chunks[0];
        chunk = &chunks[slot];
        *chunk = (gn_chunk){.kernel = kernel,
                            .slot = slot,
                            .followed = overlap && !last,
                            .totals = last ? totals : NULL,
                            .first = first,
                            .source = gn_job_slice(job, first, length)};
        lane->pipelined = running != NULL;
        gn_chunk_start(lane, chunk, running);
        bool retry = (running || length > 1) && recover(lane, chunk);
        if (running && gn_lane_ok(lane)) {
            finish(lane, running);
        }
        if (retry) {
            overlap = overlap && length > 1;
            length = gn_ceil_div(length, 2);
        } else if (gn_lane_ok(lane) && !overlap) {
            finish(lane, chunk);
        }
        running = retry || !overlap ? NULL : chunk;
        first += retry ? 0 : length;
    }
    if (running && gn_lane_ok(lane)) {
        finish(lane, running);
    }
    if (chunk && chunk->overwrote_input) {
        lane->status = GAMNUM_DATA_LOST;
    }
}

static void run_job(gn_lane *lane, const gn_job *job) {
    bool on_device = gn_job_uses_device_memory(job);
    const gn_gpu_kernel *kernel = gn_gpu_choose_kernel(lane, job);
    if (!lane->has_kernels && (!kernel || on_device)) {
        gn_lane_fail(lane, GAMNUM_UNSUPPORTED, "this call needs gamnum's own kernels, which %s",
                     gn_gpu_load()->built_with_kernels ? "the device rejected"
                                                       : "were not built for want of nvcc");
        return;
    }
    if (!kernel) {
        gn_lane_fail(lane, GAMNUM_UNSUPPORTED, "no GPU kernel takes this shape and layout");
        return;
    }
    lane->result->kernel = kernel->name;
    if (on_device) {
        gn_follow_callers_stream(lane);
    }
    if (on_device && job->settings.stream && kernel->style == GN_PLAIN) {
        /* Uploads may land straight in the caller's output, from streams of their own. */
        gn_synchronize(lane);
    }
    gn_job shared = share_operands(lane, job);
    if (gn_lane_ok(lane)) {
        run_chunks(lane, &shared, job, kernel);
    }
    if (gn_lane_ok(lane)) {
        unpack_sums(lane, job, &shared);
    }
}

gamnum_status gn_gpu_run(int device, const gn_job *job, gn_result *result) {
    gn_lane lane;
    gn_lane_open(&lane, device, &job->settings, result);
    if (gn_lane_ok(&lane)) {
        run_job(&lane, job);
    }
    return gn_lane_close(&lane);
}
