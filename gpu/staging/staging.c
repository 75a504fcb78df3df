/* The one staging loop: a job goes through the device in chunks, each uploaded while the one
 * before it computes. */
#include "gpu/backend.h"
#include "gpu/runtime/pool.h"
#include "gpu/staging/chunk.h"
#include "gpu/staging/device_terms.h"
#include "gpu/staging/inputs.h"
#include "gpu/staging/views.h"

/* Large enough to hide a chunk's fixed costs, and to give batched kernels a few large items. */
enum { CHUNK_BYTES = 128 << 20, FEWEST_ITEMS = 16 };

static void fill_cache(gn_lease *lease, const gn_job *job, int role) {
    gn_cache *cache = job->cache[role];
    gamnum_view host = job->operand[role];
    bool terms = role == 0 && gn_job_is_compact(job);
    int64_t bytes = terms ? gn_device_terms_bytes(job->terms) : gn_bytes(host);
    /* A quarter of the room is left for the kernels' scratch. */
    if (bytes > gn_pool_room(lease) / 4 * 3) {
        cache->too_large = gn_lease_ok(lease);
        return;
    }
    lease->arena = GN_ARENA_KEPT;
    gn_transfer transfer = {host, gamnum_on_device(host), gn_rule_part(&job->op->operand[role]),
                            NULL};
    if (terms) {
        transfer.device.data = gn_scratch(lease, bytes);
    } else {
        transfer.device = gn_stage_like(lease, job->op, role, host);
    }
    lease->arena = GN_ARENA_CALL;
    if (lease->status == GAMNUM_OUT_OF_MEMORY) {
        lease->status = GAMNUM_OK;
        cache->too_large = true;
        return;
    }
    if (terms) {
        gn_upload_terms(lease, job->terms, transfer.device.data);
    } else {
        gn_upload_inputs(lease, job, &transfer, 1);
    }
    if (gn_synchronize(lease)) {
        cache->copy = transfer.device;
        cache->device = lease->device->index;
    } else {
        gn_pool_release_kept(&lease->device->pool, transfer.device.data);
    }
}

/* Swaps in the cached copies, and stages what every chunk shares. */
static gn_job stage_whole_operands(gn_lease *lease, const gn_job *job) {
    gn_job staged = *job;
    gn_transfer transfers[GN_MAX_OPERANDS];
    int count = 0;
    for (int role = 0; role < GN_MAX_OPERANDS && gn_lease_ok(lease); role++) {
        const gn_operand_rule *rule = &job->op->operand[role];
        const gn_cache *cache = job->cache[role];
        gamnum_view view = job->operand[role];
        bool on_host = gn_present(view) && !gn_on_device(view);
        if (on_host && cache && !gn_present(cache->copy) && !cache->too_large) {
            fill_cache(lease, job, role);
        }
        if (on_host && cache && gn_present(cache->copy) && cache->device == lease->device->index) {
            staged.operand[role] = cache->copy;
        } else if (gn_present(view) && (rule->flags & GN_WHOLE) && (rule->flags & GN_OUT)) {
            /* Sums accumulate in packed device memory: the caller's own, if it is that. */
            if (on_host || !gn_is_packed(view)) {
                staged.operand[role] = gn_stage_like(lease, job->op, role, view);
            }
            gn_zero(lease, staged.operand[role].data, gn_bytes(view));
        } else if (on_host && (rule->flags & GN_WHOLE)) {
            staged.operand[role] = gn_stage_like(lease, job->op, role, view);
            transfers[count++] =
                (gn_transfer){view, staged.operand[role], gn_rule_part(rule), NULL};
        }
    }
    gn_upload_inputs(lease, job, transfers, count);
    return staged;
}

/* The last chunk has delivered those that go to the host. */
static void unpack_sums(gn_lease *lease, const gn_job *job, const gn_job *staged) {
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        gamnum_view target = job->operand[role];
        if (gn_on_device(target) && target.data != staged->operand[role].data) {
            gn_device_copy(lease, staged->operand[role], target, GN_ALL);
            gn_synchronize(lease);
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
    int64_t most =
        kernel->style == GN_LAPACK_LIKE ? GN_LAPACK_LIKE_MAX_ITEMS : GN_SELF_CHECKING_MAX_ITEMS;
    if (host_bytes > 0) {
        /* Two chunks are in flight, and their kernels want scratch. */
        int64_t limit = job->settings.gpu_memory_limit;
        int64_t bytes = kernel->chunk_length ? kernel->chunk_length(job) * host_bytes : CHUNK_BYTES;
        bytes = limit > 0 ? gn_min(bytes, limit / 4) : bytes;
        most = gn_min(most, gn_round_up(gn_max(bytes / host_bytes, 1), FEWEST_ITEMS));
    }
    return gn_min(length, most);
}

static void finish(gn_lease *lease, gn_chunk *chunk) {
    gn_chunk_finish(lease, chunk);
    if (gn_lease_ok(lease)) {
        gn_pool_release(&lease->device->pool, chunk->arena);
        /* A chunk of rows only adds to sums, so it finishes nothing that a fallback could keep. */
        lease->result->finished += chunk->source.op->axis == GN_BY_ITEMS ? chunk->source.count : 0;
    }
}

/* True if the lease can go on after a chunk found too little memory to start. */
static bool recover(gn_lease *lease, const gn_chunk *chunk) {
    if (lease->status != GAMNUM_OUT_OF_MEMORY || chunk->overwrote_input || chunk->added_to_sums) {
        return false;
    }
    lease->status = GAMNUM_OK;
    gn_lease_drain(lease);
    gn_pool_release(&lease->device->pool, chunk->arena);
    return gn_lease_ok(lease);
}

static void run_chunks(gn_lease *lease, const gn_job *job, const gn_job *totals,
                       const gn_gpu_kernel *kernel) {
    int64_t length = chunk_length(job, kernel);
    /* A chunk that overwrites its input must be seen to the end before the next one can fail. */
    bool overlap = !gn_job_overwrites_device_input(job);
    gn_chunk chunks[GN_CHUNKS_IN_FLIGHT];
    gn_chunk *running = NULL;
    gn_chunk *chunk = NULL;
    for (int64_t first = 0; first < gn_job_length(job) && gn_lease_ok(lease);) {
        length = gn_min(length, gn_job_length(job) - first);
        bool last = first + length == gn_job_length(job);
        int arena = running == &chunks[0];
        chunk = &chunks[arena];
        *chunk = (gn_chunk){.kernel = kernel,
                            .arena = arena,
                            .has_successor = overlap && !last,
                            .totals = last ? totals : NULL,
                            .first = first,
                            .source = gn_job_slice(job, first, length)};
        lease->pipelined = running != NULL;
        gn_chunk_start(lease, chunk, running);
        bool retry = (running || length > 1) && recover(lease, chunk);
        if (running && gn_lease_ok(lease)) {
            finish(lease, running);
        }
        if (retry) {
            overlap = overlap && length > 1;
            length = gn_ceil_div(length, 2);
        } else if (gn_lease_ok(lease) && !overlap) {
            finish(lease, chunk);
        }
        running = retry || !overlap ? NULL : chunk;
        first += retry ? 0 : length;
    }
    if (running && gn_lease_ok(lease)) {
        finish(lease, running);
    }
    if (chunk && chunk->overwrote_input) {
        lease->status = GAMNUM_DATA_LOST;
    }
}

static void run_job(gn_lease *lease, const gn_job *job) {
    bool on_device = gn_job_uses_device_memory(job);
    const gn_gpu_kernel *kernel = gn_gpu_choose_kernel(lease, job);
    if (!lease->has_kernels && (!kernel || on_device)) {
        gn_fail_without_kernels(lease);
        return;
    }
    if (!kernel) {
        gn_lease_fail(lease, GAMNUM_UNSUPPORTED, "no GPU kernel takes this shape and layout");
        return;
    }
    lease->result->kernel = kernel->name;
    if (on_device) {
        gn_follow_callers_stream(lease);
    }
    if (on_device && job->settings.stream && kernel->style == GN_LAPACK_LIKE) {
        /* Uploads may land straight in the caller's output, from streams of their own. */
        gn_synchronize(lease);
    }
    gn_job staged = stage_whole_operands(lease, job);
    if (gn_lease_ok(lease)) {
        run_chunks(lease, &staged, job, kernel);
    }
    if (gn_lease_ok(lease)) {
        unpack_sums(lease, job, &staged);
    }
}

gamnum_status gn_gpu_run(int device, const gn_job *job, gn_result *result) {
    gn_lease lease;
    gn_lease_open(&lease, device, &job->settings, result);
    if (gn_lease_ok(&lease)) {
        run_job(&lease, job);
    }
    return gn_lease_close(&lease);
}
