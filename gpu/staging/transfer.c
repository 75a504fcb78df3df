#include "gpu/staging/transfer.h"

#include "base/elements.h"
#include "gpu/runtime/device.h"
#include "gpu/staging/views_arguments.h"

typedef struct transfer {
    gn_lease *lease;
    gn_pieces pieces;
    bool in_line; /* on the lease's own queue, which spares a small transfer two waits */
    void (*carry)(struct transfer *self, gn_lease *lease, gn_carrier *carrier);
    gamnum_status status[GN_MAX_CARRIERS];
    gn_result result[GN_MAX_CARRIERS];
} transfer;

void gn_need_carriers(gn_lease *lease, int count) {
    for (int index = 0; index < count && index < GN_MAX_CARRIERS; index++) {
        gn_carrier *carrier = &lease->device->carrier[index];
        void *slabs = NULL;
        gn_need_stream(lease, &carrier->stream, 0);
        gn_need_event(lease, &carrier->slab_free[0]);
        gn_need_event(lease, &carrier->slab_free[1]);
        if (!carrier->slabs &&
            GN_CUDA(lease, cuMemHostAlloc, &slabs, 2 * (size_t)GN_SLAB_BYTES, 0)) {
            carrier->slabs = slabs;
        }
    }
}

static gamnum_view slab_view(const gn_carrier *carrier, int turn, const gn_piece *piece) {
    return gamnum_batch(piece->move->device.type, carrier->slabs + (size_t)turn * GN_SLAB_BYTES,
                        piece->rows, piece->cols, piece->count);
}

static gn_part part_of(const gn_piece *piece) {
    return piece->row == piece->col ? piece->move->part : GN_ALL;
}

static gn_copy_side copy_side(gamnum_view view) {
    bool on_host = view.memory == GAMNUM_HOST;
    return (gn_copy_side){.memory_type = on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
                          .host = on_host ? view.data : NULL,
                          .device = on_host ? 0 : gn_address(view.data),
                          .pitch = (size_t)(view.col_stride * gn_type_size(view.type)),
                          .height = (size_t)gn_max(view.item_stride / view.col_stride, view.cols)};
}

/* Queues one piece's copy, and marks the carrier's current slab as busy until it is done. */
static void send(const transfer *self, gn_lease *lease, gn_carrier *carrier, gamnum_view from,
                 gamnum_view to) {
    CUstream stream = self->in_line ? lease->queue->stream : carrier->stream;
    size_t bytes = (size_t)gn_bytes(from);
    if (!gn_is_packed(from) || !gn_is_packed(to)) {
        gn_copy_3d copy = {copy_side(from), copy_side(to),
                           (size_t)(from.rows * gn_type_size(from.type)), (size_t)from.cols,
                           (size_t)from.count};
        GN_CUDA(lease, cuMemcpy3DAsync, &copy, stream);
    } else if (from.memory == GAMNUM_HOST) {
        GN_CUDA(lease, cuMemcpyHtoDAsync, gn_address(to.data), from.data, bytes, stream);
    } else {
        GN_CUDA(lease, cuMemcpyDtoHAsync, to.data, gn_address(from.data), bytes, stream);
    }
    GN_CUDA(lease, cuEventRecord, carrier->slab_free[carrier->turn], stream);
    carrier->turn ^= 1;
    *(from.memory == GAMNUM_HOST ? &lease->result->bytes_to_device
                                 : &lease->result->bytes_from_device) += (int64_t)bytes;
}

static void check_slab(transfer *self, const gn_piece *piece, gamnum_view slab, int32_t pivot) {
    if (!piece->move->outcomes || gn_all_finite(slab, GN_ALL)) {
        return;
    }
    for (int64_t item = 0; item < slab.count; item++) {
        if (!gn_all_finite(gn_items(slab, item, 1), GN_ALL)) {
            gn_fill(gn_items(slab, item, 1), 0);
            gamnum_outcome *outcome = &piece->move->outcomes[piece->item + item];
            pthread_mutex_lock(&self->pieces.lock);
            if (outcome->status == GAMNUM_OK) {
                *outcome = (gamnum_outcome){GAMNUM_NOT_FINITE, pivot};
            }
            pthread_mutex_unlock(&self->pieces.lock);
        }
    }
}

static void carry_up(transfer *self, gn_lease *lease, gn_carrier *carrier) {
    gn_piece piece;
    while (gn_next_piece(&self->pieces, &piece) &&
           GN_CUDA(lease, cuEventSynchronize, carrier->slab_free[carrier->turn])) {
        gamnum_view slab = slab_view(carrier, carrier->turn, &piece);
        gn_copy(gn_piece_of(piece.move->host, &piece), slab, part_of(&piece));
        check_slab(self, &piece, slab, 0);
        send(self, lease, carrier, slab, gn_piece_of(piece.move->device, &piece));
    }
    if (!self->in_line && lease->result->bytes_to_device > 0) {
        GN_CUDA(lease, cuStreamWaitEvent, lease->queue->stream,
                carrier->slab_free[carrier->turn ^ 1], 0);
    }
}

static bool request(transfer *self, gn_lease *lease, gn_carrier *carrier, gn_piece *piece) {
    if (!gn_next_piece(&self->pieces, piece)) {
        return false;
    }
    send(self, lease, carrier, gn_piece_of(piece->move->device, piece),
         slab_view(carrier, carrier->turn, piece));
    return true;
}

static void carry_down(transfer *self, gn_lease *lease, gn_carrier *carrier) {
    gn_piece coming;
    for (bool more = request(self, lease, carrier, &coming); more;) {
        gn_piece piece = coming;
        int turn = carrier->turn ^ 1;
        more = request(self, lease, carrier, &coming);
        if (!GN_CUDA(lease, cuEventSynchronize, carrier->slab_free[turn])) {
            return;
        }
        gamnum_view slab = slab_view(carrier, turn, &piece);
        check_slab(self, &piece, slab, GN_OVERFLOW_PIVOT);
        gn_copy(slab, gn_piece_of(piece.move->host, &piece), part_of(&piece));
    }
}

static void run_carrier(void *shared, int64_t index, int worker) {
    transfer *self = shared;
    gn_lease lease = *self->lease;
    self->result[index] = (gn_result){0};
    lease.result = &self->result[index];
    bool pushed = worker > 0 && GN_CUDA(&lease, cuCtxPushCurrent, lease.device->context);
    if (gn_lease_ok(&lease)) {
        self->carry(self, &lease, &lease.device->carrier[index]);
    }
    if (pushed) {
        CUcontext popped = NULL;
        gn_cuda.cuCtxPopCurrent(&popped);
    }
    self->status[index] = lease.status;
}

static gn_pieces cut(const gn_lease *lease, const gn_move *moves, int count) {
    return gn_cut(moves, count, (int)gn_min(lease->settings.threads, GN_MAX_CARRIERS),
                  GN_SLAB_BYTES);
}

static void run_transfer(gn_lease *lease, const gn_move *moves, int count, bool up) {
    if (count == 0 || !gn_lease_ok(lease)) {
        return;
    }
    transfer self;
    self.lease = lease;
    self.pieces = cut(lease, moves, count);
    self.carry = up ? carry_up : carry_down;
    int workers = self.pieces.workers;
    self.in_line = workers == 1 && !lease->pipelined;
    gn_need_carriers(lease, workers);
    if (!up && !self.in_line && !lease->pipelined) {
        gn_synchronize(lease);
    }
    gn_team_run(&lease->device->carrier_threads, workers, workers, run_carrier, &self);
    for (int index = 0; index < workers; index++) {
        lease->result->bytes_to_device += self.result[index].bytes_to_device;
        lease->result->bytes_from_device += self.result[index].bytes_from_device;
        if (self.status[index] != GAMNUM_OK) {
            gn_lease_fail(lease, self.status[index], "%s", self.result[index].message);
        }
    }
}

void gn_upload(gn_lease *lease, const gn_move *moves, int count) {
    run_transfer(lease, moves, count, true);
}

void gn_download(gn_lease *lease, const gn_move *moves, int count) {
    run_transfer(lease, moves, count, false);
}

static void clear_above_piece(const gn_piece *piece, int64_t item, int64_t count) {
    if (part_of(piece) == GN_LOWER) {
        gamnum_view above = gn_block(piece->move->host, 0, piece->col, piece->col, piece->cols);
        gn_fill(gn_items(above, item, count), 0);
    }
}

static void clear_pieces(void *pieces, int64_t task, int worker) {
    (void)task, (void)worker;
    for (gn_piece piece; gn_next_piece(pieces, &piece);) {
        clear_above_piece(&piece, piece.item, piece.count);
    }
}

static void commit_pieces(void *pieces, int64_t task, int worker) {
    (void)task, (void)worker;
    for (gn_piece piece; gn_next_piece(pieces, &piece);) {
        const gamnum_outcome *outcomes = piece.move->outcomes;
        gamnum_view from = gn_piece_of(piece.move->device, &piece);
        gamnum_view to = gn_piece_of(piece.move->host, &piece);
        for (int64_t item = 0; item < piece.count; item++) {
            if (!outcomes || outcomes[piece.item + item].status == GAMNUM_OK) {
                gn_copy(gn_items(from, item, 1), gn_items(to, item, 1), part_of(&piece));
                clear_above_piece(&piece, piece.item + item, 1);
            }
        }
    }
}

void gn_clear_above(const gn_lease *lease, const gn_move *moves, int count) {
    gn_pieces pieces = cut(lease, moves, count);
    gn_team_run(&lease->device->carrier_threads, pieces.workers, pieces.workers, clear_pieces,
                &pieces);
}

void gn_commit_on_host(const gn_lease *lease, const gn_move *moves, int count) {
    gn_pieces pieces = cut(lease, moves, count);
    gn_team_run(&lease->device->carrier_threads, pieces.workers, pieces.workers, commit_pieces,
                &pieces);
}

/* A view as three interchangeable axes, and a fourth of length one. */
typedef struct axis {
    int64_t length, host_stride, device_stride;
} axis;

static void order_axes(axis *earlier, axis *later) {
    if (later->length > 1 &&
        (earlier->length == 1 || later->device_stride < earlier->device_stride)) {
        axis swapped = *earlier;
        *earlier = *later;
        *later = swapped;
    }
}

void gn_transfer_view(gn_lease *lease, gamnum_view from, gamnum_view to) {
    bool up = from.memory == GAMNUM_HOST;
    gamnum_view host = up ? from : to;
    gamnum_view device = up ? to : from;
    axis axes[5] = {{1, 1, 1},
                    {host.rows, host.row_stride, device.row_stride},
                    {host.cols, host.col_stride, device.col_stride},
                    {host.count, host.item_stride, device.item_stride},
                    {1, 0, 0}};
    order_axes(&axes[1], &axes[2]);
    order_axes(&axes[2], &axes[3]);
    order_axes(&axes[1], &axes[2]);
    /* Where no axis is contiguous on the device, the rows of a piece are single elements. */
    const axis *a = axes[1].device_stride == 1 ? &axes[1] : &axes[0];
    int64_t size = gn_type_size(host.type);
    for (int64_t outer = 0; outer < a[3].length; outer++) {
        gamnum_view host_part = {(char *)host.data + outer * a[3].host_stride * size,
                                 host.type,
                                 GAMNUM_HOST,
                                 a[0].length,
                                 a[1].length,
                                 a[2].length,
                                 a[0].host_stride,
                                 a[1].host_stride,
                                 a[2].host_stride};
        gamnum_view device_part = {(char *)device.data + outer * a[3].device_stride * size,
                                   host.type,
                                   GAMNUM_DEVICE,
                                   a[0].length,
                                   a[1].length,
                                   a[2].length,
                                   1,
                                   a[1].device_stride,
                                   a[2].device_stride};
        gn_move move = {gn_normalized(host_part), gn_normalized(device_part), GN_ALL, NULL};
        run_transfer(lease, &move, 1, up);
    }
}
