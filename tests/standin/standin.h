/* A stand-in for the CUDA driver, cuSOLVER and cuBLAS, under their own file names, which computes
 * on the CPU. Any program gets it by putting this directory's build on LD_LIBRARY_PATH, or on PATH
 * on Windows; a test that links its driver can also steer it from here.
 *
 * It is stricter than a GPU. The host cannot read device memory, which starts as NaN. Queued work
 * runs only when something waits for it. Misuse, such as a range outside an allocation or a call
 * after fork, aborts with a message. It rejects every module, so that only vendor routines run,
 * unless `runs_kernels` is set. */
#ifndef GN_TESTS_STANDIN_H
#define GN_TESTS_STANDIN_H

#include <stdbool.h>
#include <stdint.h>

enum { STANDIN_MAX_DEVICES = 4 };

/* Driver codes. cuSOLVER and cuBLAS return their nearest equivalent. */
enum {
    STANDIN_INVALID_VALUE = 1,
    STANDIN_OUT_OF_MEMORY = 2,
    STANDIN_STUB_LIBRARY = 34,
    STANDIN_ILLEGAL_ADDRESS = 700, /* kills the device */
    STANDIN_NOT_SUPPORTED = 801,
    STANDIN_UNKNOWN_ERROR = 999
};

typedef struct standin_device {
    int64_t memory_bytes;
    int multiprocessors;
    int f32_to_f64_ratio;
    int capability;   /* such as 75; 0 is 90 */
    int module_error; /* the code with which it rejects our modules, whatever runs_kernels says */
    bool compiles_ptx;
} standin_device;

typedef struct standin_settings {
    int device_count;
    standin_device device[STANDIN_MAX_DEVICES];
    bool is_stub;           /* the toolkit's link-time stub, on which every call fails */
    bool eager;             /* queued work runs at once, the other end of what a GPU may do */
    bool syevd_diverges;    /* the eigensolver reports no convergence and leaves NaN */
    bool runs_kernels;      /* those in kernels/, for a program that links images.c */
    const char *error_text; /* replaces the words of cuGetErrorString */
    /* Runs first in each call, with no lock held. `device` is -1 without a current context. */
    void (*before_call)(const char *function, int device);
} standin_settings;

/* One large device unless changed. Change it only while no call is running. */
extern standin_settings standin;

/* Fails the nth call from now, counted from 1, among functions whose name contains `name`. A wait
 * never runs out of memory, so such a fault passes over them. */
void standin_fail_call(const char *name, int64_t nth, int code);

/* The driver's codes after which every call in the context fails. */
enum { STANDIN_STICKY_CODES = 16 };
extern const int standin_sticky_codes[STANDIN_STICKY_CODES];

/* Whether the call chosen above is yet to come. */
bool standin_fault_is_pending(void);

/* Every later call on the device fails, and its unfinished downloads deliver rubbish. */
void standin_kill(int device);

typedef struct standin_counters {
    /* Since the last reset. */
    int64_t calls;
    int64_t allocations; /* of device or pinned memory */
    int64_t bytes_to_device, bytes_from_device;
    int64_t factored_items;
    int64_t peak_device_bytes;
    /* Now. */
    int64_t device_bytes, pinned_bytes;
    int64_t handles; /* streams, events and library handles */
    int64_t queued_work;
    int64_t pushed_contexts;
} standin_counters;

standin_counters standin_count(int device);

/* Calls with or without a device. */
int64_t standin_total_calls(void);

/* Zeroes the counters that accumulate, and withdraws a pending fault. */
void standin_reset(void);

#endif
