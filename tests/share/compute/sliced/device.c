#include "share/compute/sliced/device.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLICE_NS (2 * NS_PER_MS)
#define CONTEXTS 320
#define QUEUE 4096
#define BINS 1024

struct operation {
    uint64_t left_ns; /* 0 for an event */
    unsigned event;
};

struct stream {
    unsigned head, tail;
    struct operation queue[QUEUE];
};

struct sliced_context {
    unsigned device;
    unsigned operations;
    uint64_t left_ns;
    uint64_t busy_ns[BINS];
    struct {
        uint64_t time;
        unsigned pending;
    } events[SLICED_EVENTS];
    struct stream streams[SLICED_STREAMS];
};

struct device {
    bool ready;
    pthread_mutex_t lock;
    uint64_t time, slice_end;
    unsigned context_count, resident;
    struct sliced_context contexts[CONTEXTS];
};

static struct device *devices;

static void prepare(struct device *device)
{
    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&device->lock, &shared);
    device->ready = true;
}

static void map_devices(void)
{
    const size_t size = SLICED_DEVICES * sizeof *devices;
    const char *path = getenv("SLICED_DEVICE_FILE");
    int file = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file < 0 || flock(file, LOCK_EX) || ftruncate(file, (off_t)size))
        return;
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    devices = mapping == MAP_FAILED ? NULL : mapping;
    for (unsigned i = 0; devices && i < SLICED_DEVICES; i++)
        if (!devices[i].ready)
            prepare(&devices[i]);
    flock(file, LOCK_UN);
    close(file);
}

/* Passes the events and finished kernels at the head of a stream. NULL where it is empty. */
static struct operation *next_kernel(struct sliced_context *context, struct stream *stream,
                                     uint64_t time)
{
    for (; stream->head != stream->tail; stream->head++, context->operations--) {
        struct operation *operation = &stream->queue[stream->head % QUEUE];
        if (operation->left_ns)
            return operation;
        if (operation->event < SLICED_EVENTS && !--context->events[operation->event].pending)
            context->events[operation->event].time = time;
    }
    return NULL;
}

/* Runs the resident context until one of its kernels ends, or for at most `most_ns`. */
static uint64_t step(struct sliced_context *context, uint64_t time, uint64_t most_ns)
{
    struct operation *kernels[SLICED_STREAMS];
    uint64_t count = 0, shortest = UINT64_MAX;
    for (unsigned stream = 0; stream < SLICED_STREAMS; stream++)
        if ((kernels[count] = next_kernel(context, &context->streams[stream], time)))
            shortest = min_u64(shortest, kernels[count++]->left_ns);
    if (!count)
        return 0;
    uint64_t each = min_u64(shortest, (most_ns + count - 1) / count), spent = each * count;
    for (unsigned i = 0; i < count; i++)
        kernels[i]->left_ns -= each;
    context->left_ns -= spent;
    context->busy_ns[time / SLICED_BIN_NS % BINS] += spent;
    for (unsigned stream = 0; stream < SLICED_STREAMS; stream++)
        next_kernel(context, &context->streams[stream], time + spent);
    return spent;
}

static bool choose_resident(struct device *device)
{
    if (device->time < device->slice_end && device->contexts[device->resident].operations)
        return true;
    for (unsigned i = 1; i <= device->context_count; i++) {
        unsigned next = (device->resident + i) % device->context_count;
        if (device->contexts[next].operations) {
            device->resident = next;
            device->slice_end = device->time + SLICE_NS;
            return true;
        }
    }
    return false;
}

static struct device *enter(unsigned number)
{
    struct device *device = &devices[number];
    if (pthread_mutex_lock(&device->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&device->lock);
    uint64_t now = clock_now_ns();
    while (device->time < now && choose_resident(device)) {
        uint64_t bin_end = (device->time / SLICED_BIN_NS + 1) * SLICED_BIN_NS;
        uint64_t until = min_u64(min_u64(now, device->slice_end), bin_end);
        device->time +=
            step(&device->contexts[device->resident], device->time, until - device->time);
    }
    device->time = max_u64(device->time, now);
    return device;
}

static void leave(struct device *device)
{
    pthread_mutex_unlock(&device->lock);
}

struct sliced_context *sliced_open(unsigned number)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_devices);
    if (!devices)
        return NULL;
    struct device *device = enter(number);
    struct sliced_context *context =
        device->context_count < CONTEXTS ? &device->contexts[device->context_count++] : NULL;
    if (context)
        context->device = number;
    leave(device);
    return context;
}

static void enqueue(struct sliced_context *context, struct stream *stream, struct operation added)
{
    struct device *device = enter(context->device);
    while (stream->tail - stream->head == QUEUE) {
        leave(device);
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
        enter(context->device);
    }
    stream->queue[stream->tail++ % QUEUE] = added;
    context->operations++;
    context->left_ns += added.left_ns;
    if (added.event < SLICED_EVENTS)
        context->events[added.event].pending++;
    leave(device);
}

void sliced_run(struct sliced_context *context, unsigned stream, uint64_t ns)
{
    enqueue(context, &context->streams[stream], (struct operation){ns, SLICED_EVENTS});
}

void sliced_record(struct sliced_context *context, unsigned stream, unsigned event)
{
    enqueue(context, &context->streams[stream], (struct operation){0, event});
}

uint64_t sliced_event_time(struct sliced_context *context, unsigned event)
{
    struct device *device = enter(context->device);
    uint64_t time = context->events[event].pending ? 0 : context->events[event].time;
    leave(device);
    return time;
}

void sliced_drain(struct sliced_context *context)
{
    for (;;) {
        struct device *device = enter(context->device);
        bool drained = !context->operations;
        /* It cannot end sooner than its own work takes, or than another's slice ends. */
        uint64_t from = &device->contexts[device->resident] == context
                            ? device->time
                            : max_u64(device->time, device->slice_end);
        uint64_t soonest = from + context->left_ns;
        leave(device);
        if (drained)
            return;
        clock_sleep_until(soonest);
    }
}

uint64_t sliced_busy(struct sliced_context *context, uint64_t time_ns)
{
    struct device *device = enter(context->device);
    uint64_t busy = context->busy_ns[time_ns / SLICED_BIN_NS % BINS];
    leave(device);
    return busy;
}
