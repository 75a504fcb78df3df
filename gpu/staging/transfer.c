#include "gpu/staging/transfer.h"

#include "base/elements.h"
#include "gpu/staging/views_arguments.h"

typedef struct copy_job {
    gn_lease *lease;
    gn_box_iterator boxes;
    bool on_lease_stream; /* on the lease's own stream, which spares a small transfer two waits */
    void (*copy_boxes)(struct copy_job *self, gn_lease *lease, gn_copier *copier);
    gamnum_status status[GN_MAX_COPIERS];
    gn_result result[GN_MAX_COPIERS];
} copy_job;

void gn_need_copiers(gn_lease *lease, int count) {
    for (int index = 0; index < count && index < GN_MAX_COPIERS; index++) {
        gn_copier *copier = &lease->device->copier[index];
        void *buffers = NULL;
        gn_need_stream(lease, &copier->stream, 0);
        gn_need_event(lease, &copier->buffer_free[0]);
        gn_need_event(lease, &copier->buffer_free[1]);
        if (!copier->buffers &&
            GN_CUDA(lease, cuMemHostAlloc, &buffers, 2 * (size_t)GN_PINNED_BUFFER_BYTES, 0)) {
            copier->buffers = buffers;
        }
    }
}

static gamnum_view buffer_view(const gn_copier *copier, int turn, const gn_box *box) {
    return gamnum_batch(box->transfer->device.type,
                        copier->buffers + (size_t)turn * GN_PINNED_BUFFER_BYTES, box->rows,
                        box->cols, box->count);
}

static gn_part part_of(const gn_box *box) {
    return box->row == box->col ? box->transfer->part : GN_ALL;
}

static gn_copy_side copy_side(gamnum_view view) {
    bool on_host = view.memory == GAMNUM_HOST;
    return (gn_copy_side){.memory_type = on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
                          .host = on_host ? view.data : NULL,
                          .device = on_host ? 0 : gn_address(view.data),
                          .pitch = (size_t)(view.col_stride * gn_type_size(view.type)),
                          .height = (size_t)gn_max(view.item_stride / view.col_stride, view.cols)};
}

/* Queues one box's copy, and marks the copier's current buffer as busy until it is done. */
static void queue_copy(const copy_job *self, gn_lease *lease, gn_copier *copier, gamnum_view from,
                       gamnum_view to) {
    CUstream stream = self->on_lease_stream ? lease->stream->handle : copier->stream;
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
    GN_CUDA(lease, cuEventRecord, copier->buffer_free[copier->turn], stream);
    copier->turn ^= 1;
    *(from.memory == GAMNUM_HOST ? &lease->result->bytes_to_device
                                 : &lease->result->bytes_from_device) += (int64_t)bytes;
}

static void check_buffer(copy_job *self, const gn_box *box, gamnum_view buffer, int32_t pivot) {
    if (!box->transfer->outcomes || gn_all_finite(buffer, GN_ALL)) {
        return;
    }
    for (int64_t item = 0; item < buffer.count; item++) {
        if (!gn_all_finite(gn_items(buffer, item, 1), GN_ALL)) {
            gn_fill(gn_items(buffer, item, 1), 0);
            gamnum_outcome *outcome = &box->transfer->outcomes[box->item + item];
            gn_lock(&self->boxes.lock);
            if (outcome->status == GAMNUM_OK) {
                *outcome = (gamnum_outcome){GAMNUM_NOT_FINITE, pivot};
            }
            gn_unlock(&self->boxes.lock);
        }
    }
}

static void upload_boxes(copy_job *self, gn_lease *lease, gn_copier *copier) {
    gn_box box;
    while (gn_next_box(&self->boxes, &box) &&
           GN_CUDA(lease, cuEventSynchronize, copier->buffer_free[copier->turn])) {
        gamnum_view buffer = buffer_view(copier, copier->turn, &box);
        gn_copy(gn_box_of(box.transfer->host, &box), buffer, part_of(&box));
        check_buffer(self, &box, buffer, 0);
        queue_copy(self, lease, copier, buffer, gn_box_of(box.transfer->device, &box));
    }
    if (!self->on_lease_stream && lease->result->bytes_to_device > 0) {
        GN_CUDA(lease, cuStreamWaitEvent, lease->stream->handle,
                copier->buffer_free[copier->turn ^ 1], 0);
    }
}

static bool queue_next_download(copy_job *self, gn_lease *lease, gn_copier *copier, gn_box *box) {
    if (!gn_next_box(&self->boxes, box)) {
        return false;
    }
    queue_copy(self, lease, copier, gn_box_of(box->transfer->device, box),
               buffer_view(copier, copier->turn, box));
    return true;
}

static void download_boxes(copy_job *self, gn_lease *lease, gn_copier *copier) {
    gn_box coming;
    for (bool more = queue_next_download(self, lease, copier, &coming); more;) {
        gn_box box = coming;
        int turn = copier->turn ^ 1;
        more = queue_next_download(self, lease, copier, &coming);
        if (!GN_CUDA(lease, cuEventSynchronize, copier->buffer_free[turn])) {
            return;
        }
        gamnum_view buffer = buffer_view(copier, turn, &box);
        check_buffer(self, &box, buffer, GN_OVERFLOW_PIVOT);
        gn_copy(buffer, gn_box_of(box.transfer->host, &box), part_of(&box));
    }
}

static void run_copier(void *shared, int64_t index, int worker) {
    copy_job *self = shared;
    gn_lease lease = *self->lease;
    self->result[index] = (gn_result){0};
    lease.result = &self->result[index];
    bool pushed = worker > 0 && GN_CUDA(&lease, cuCtxPushCurrent, lease.device->context);
    if (gn_lease_ok(&lease)) {
        self->copy_boxes(self, &lease, &lease.device->copier[index]);
    }
    if (pushed) {
        CUcontext popped = NULL;
        gn_cuda.cuCtxPopCurrent(&popped);
    }
    self->status[index] = lease.status;
}

static gn_box_iterator cut(const gn_lease *lease, const gn_transfer *transfers, int count) {
    return gn_cut_into_boxes(transfers, count, (int)gn_min(lease->settings.threads, GN_MAX_COPIERS),
                             GN_PINNED_BUFFER_BYTES);
}

static void run_transfers(gn_lease *lease, const gn_transfer *transfers, int count, bool up) {
    if (count == 0 || !gn_lease_ok(lease)) {
        return;
    }
    copy_job self;
    self.lease = lease;
    self.boxes = cut(lease, transfers, count);
    self.copy_boxes = up ? upload_boxes : download_boxes;
    int workers = self.boxes.workers;
    self.on_lease_stream = workers == 1 && !lease->pipelined;
    gn_need_copiers(lease, workers);
    if (!up && !self.on_lease_stream && !lease->pipelined) {
        gn_synchronize(lease);
    }
    gn_thread_pool_run(&lease->device->copier_threads, workers, workers, run_copier, &self);
    for (int index = 0; index < workers; index++) {
        lease->result->bytes_to_device += self.result[index].bytes_to_device;
        lease->result->bytes_from_device += self.result[index].bytes_from_device;
        if (self.status[index] != GAMNUM_OK) {
            gn_lease_fail(lease, self.status[index], "%s", self.result[index].message);
        }
    }
}

void gn_upload(gn_lease *lease, const gn_transfer *transfers, int count) {
    run_transfers(lease, transfers, count, true);
}

void gn_download(gn_lease *lease, const gn_transfer *transfers, int count) {
    run_transfers(lease, transfers, count, false);
}

static void clear_above_box(const gn_box *box, int64_t item, int64_t count) {
    if (part_of(box) == GN_LOWER) {
        gamnum_view above = gn_block(box->transfer->host, 0, box->col, box->col, box->cols);
        gn_fill(gn_items(above, item, count), 0);
    }
}

static void clear_boxes(void *boxes, int64_t task, int worker) {
    (void)task, (void)worker;
    for (gn_box box; gn_next_box(boxes, &box);) {
        clear_above_box(&box, box.item, box.count);
    }
}

static void commit_boxes(void *boxes, int64_t task, int worker) {
    (void)task, (void)worker;
    for (gn_box box; gn_next_box(boxes, &box);) {
        const gamnum_outcome *outcomes = box.transfer->outcomes;
        gamnum_view from = gn_box_of(box.transfer->device, &box);
        gamnum_view to = gn_box_of(box.transfer->host, &box);
        for (int64_t item = 0; item < box.count; item++) {
            if (!outcomes || outcomes[box.item + item].status == GAMNUM_OK) {
                gn_copy(gn_items(from, item, 1), gn_items(to, item, 1), part_of(&box));
                clear_above_box(&box, box.item + item, 1);
            }
        }
    }
}

void gn_clear_above(const gn_lease *lease, const gn_transfer *transfers, int count) {
    gn_box_iterator boxes = cut(lease, transfers, count);
    gn_thread_pool_run(&lease->device->copier_threads, boxes.workers, boxes.workers, clear_boxes,
                       &boxes);
}

void gn_commit_on_host(const gn_lease *lease, const gn_transfer *transfers, int count) {
    gn_box_iterator boxes = cut(lease, transfers, count);
    gn_thread_pool_run(&lease->device->copier_threads, boxes.workers, boxes.workers, commit_boxes,
                       &boxes);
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
    /* Where no axis is contiguous on the device, the rows of a box are single elements. */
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
        gn_transfer transfer = {gn_normalized(host_part), gn_normalized(device_part), GN_ALL, NULL};
        run_transfers(lease, &transfer, 1, up);
    }
}
