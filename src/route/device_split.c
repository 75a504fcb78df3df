#include "src/route/device_split.h"

#include "base/parallel.h"
#include "policy/split.h"
#include "policy/work.h"

typedef struct split_job {
    const gn_job *job;
    gn_device_run *runs;
    int count;
} split_job;

static void run_on_one_device(void *shared, int64_t index, int worker) {
    (void)worker;
    const split_job *all = shared;
    gn_device_run *run = &all->runs[index];
    gn_job slice = gn_job_slice(all->job, run->first, run->length);
    slice.settings.threads = (int)gn_max(1, slice.settings.threads / all->count);
    if (all->count > 1) {
        /* A cache holds one device's copy. */
        for (int role = 0; role < GN_MAX_OPERANDS; role++) {
            slice.cache[role] = NULL;
        }
    }
    run->status = gn_gpu_run(run->device, &slice, &run->result);
    gn_gpu_release(run->device);
}

static void split(const gn_job *job, const int *held, int devices, int64_t *lengths) {
    gn_capacity capacity[GN_MAX_DEVICES];
    for (int index = 0; index < devices; index++) {
        const gn_gpu_info *info = &gn_gpu_load()->device[held[index]];
        capacity[index].flops = job->type == GAMNUM_F32 ? info->f32_flops : info->f64_flops;
        capacity[index].free_bytes = (double)gn_gpu_free_bytes(held[index], &job->settings);
    }
    gn_work work = gn_work_of(job);
    gn_split_batch(job->count, (work.bytes_to_device + work.bytes_from_device) / (double)job->count,
                   capacity, devices, lengths);
}

int gn_run_on_devices(const gn_job *job, unsigned devices, gn_device_run runs[GN_MAX_DEVICES]) {
    int held[GN_MAX_DEVICES];
    int holding = 0;
    while (devices && holding < job->count) {
        int device = gn_gpu_acquire(devices, holding == 0);
        if (device < 0) {
            break;
        }
        held[holding++] = device;
        devices &= ~(1U << device);
    }
    int64_t lengths[GN_MAX_DEVICES] = {gn_job_length(job)};
    if (holding > 1) {
        split(job, held, holding, lengths);
    }
    split_job all = {job, runs, 0};
    int64_t first = 0;
    for (int index = 0; index < holding; index++) {
        if (lengths[index] == 0) {
            gn_gpu_release(held[index]);
            continue;
        }
        runs[all.count++] =
            (gn_device_run){.device = held[index], .first = first, .length = lengths[index]};
        first += lengths[index];
    }
    gn_parallel_for(all.count, all.count, run_on_one_device, &all);
    return all.count;
}
