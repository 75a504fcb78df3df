/* Streams and events. Work runs as late as CUDA allows, so a missing wait gives a wrong answer. */
#include "tests/standin/internal.h"

#include <stdlib.h>
#include <string.h>

enum { NON_BLOCKING = 1 };

typedef struct work_item {
    struct work_item *next;
    standin_work *run, *abandon;
    max_align_t arguments[];
} work_item;

struct CUstream_st {
    standin_handle handle;
    CUstream next_on_device;
    bool joins_default_stream;
    work_item *first, *last;
    int64_t queued, finished;
};

/* The moment at which a stream has finished so many items. */
typedef struct milestone {
    CUstream stream;
    int64_t items;
} milestone;

struct CUevent_st {
    standin_handle handle;
    milestone recorded;
};

/* Each heads the list of its device's streams. */
static struct CUstream_st default_streams[STANDIN_MAX_DEVICES];

static CUstream checked(CUstream stream) {
    return stream ? standin_check_handle(stream, "stream")
                  : &default_streams[standin_current_device()];
}

static milestone end_of(CUstream stream) { return (milestone){stream, stream->queued}; }

static work_item *take_first(CUstream stream) {
    work_item *item = stream->first;
    stream->first = item->next;
    stream->finished++;
    return item;
}

static void reach(milestone goal) {
    while (goal.stream && goal.stream->finished < goal.items) {
        work_item *item = take_first(goal.stream);
        standin_current_counters()->queued_work -= item->run != NULL;
        if (item->run) {
            item->run(item->arguments);
        } else {
            milestone awaited;
            memcpy(&awaited, item->arguments, sizeof awaited);
            reach(awaited);
        }
        free(item);
    }
}

/* An item with nothing to run is a wait, and its argument a milestone. */
static void append(CUstream stream, standin_work *run, standin_work *abandon, const void *arguments,
                   size_t bytes) {
    work_item *item = standin_allocate(sizeof *item + bytes);
    item->run = run;
    item->abandon = abandon;
    memcpy(item->arguments, arguments, bytes);
    *(stream->first ? &stream->last->next : &stream->first) = item;
    stream->last = item;
    stream->queued++;
}

static void await(CUstream stream, milestone goal) {
    if (goal.stream && goal.stream->finished < goal.items) {
        append(stream, NULL, NULL, &goal, sizeof goal);
    }
}

/* The legacy default stream and the blocking streams wait for each other. */
static void join_implicitly(CUstream stream) {
    CUstream legacy = &default_streams[standin_current_device()];
    if (stream->joins_default_stream) {
        await(stream, end_of(legacy));
    }
    for (CUstream other = legacy; stream == legacy && other; other = other->next_on_device) {
        if (other->joins_default_stream) {
            await(legacy, end_of(other));
        }
    }
}

void standin_enqueue(CUstream stream, standin_work *run, standin_work *abandon,
                     const void *arguments, size_t bytes) {
    stream = checked(stream);
    join_implicitly(stream);
    append(stream, run, abandon, arguments, bytes);
    standin_current_counters()->queued_work++;
    if (standin.eager) {
        reach(end_of(stream));
    }
}

void standin_finish_stream(CUstream stream) {
    if (!stream) {
        join_implicitly(checked(stream));
    }
    reach(end_of(checked(stream)));
}

void standin_finish_device(int device) {
    for (CUstream stream = &default_streams[device]; stream; stream = stream->next_on_device) {
        reach(end_of(stream));
    }
}

void standin_abandon_device(int device) {
    for (CUstream stream = &default_streams[device]; stream; stream = stream->next_on_device) {
        while (stream->first) {
            work_item *item = take_first(stream);
            if (item->abandon) {
                item->abandon(item->arguments);
            }
            free(item);
        }
    }
}

int cuStreamCreateWithPriority(CUstream *created, unsigned flags, int priority) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(flags <= NON_BLOCKING && priority <= 0);
    CUstream stream = standin_new_handle("stream", sizeof(struct CUstream_st));
    CUstream legacy = checked(NULL);
    stream->joins_default_stream = flags != NON_BLOCKING;
    stream->next_on_device = legacy->next_on_device;
    legacy->next_on_device = *created = stream;
    return 0;
}

int cuStreamSynchronize(CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    standin_finish_stream(stream);
    return 0;
}

int cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(flags == 0);
    standin_check_handle(event, "event");
    await(checked(stream), event->recorded);
    return 0;
}

int cuEventCreate(CUevent *event, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    (void)flags;
    *event = standin_new_handle("event", sizeof(struct CUevent_st));
    return 0;
}

int cuEventRecord(CUevent event, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    standin_check_handle(event, "event");
    join_implicitly(checked(stream));
    event->recorded = end_of(checked(stream));
    return 0;
}

int cuEventSynchronize(CUevent event) {
    ENTER(NEEDS_CONTEXT);
    standin_check_handle(event, "event");
    reach(event->recorded);
    return 0;
}
