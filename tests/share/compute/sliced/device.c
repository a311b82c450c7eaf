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
#define UTILISATION_BINS 4
/* While a kernel may wait for another device, all move on together in steps of this. */
#define LOCKSTEP_NS (10 * NS_PER_US)

struct operation {
    uint64_t left_ns; /* 0 for an event */
    unsigned event;
    struct sliced_meeting meeting;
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
    uint64_t time, slice_end;
    uint64_t busy_ns[BINS];
    unsigned context_count, resident;
    struct sliced_context contexts[CONTEXTS];
};

static struct world {
    bool ready;
    pthread_mutex_t lock;
    uint64_t time;
    unsigned meetings; /* that are queued */
    uint32_t reached[SLICED_GROUPS][SLICED_RANKS];
    struct device devices[SLICED_DEVICES];
} * world;

static void prepare(void)
{
    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&world->lock, &shared);
    world->ready = true;
}

static void map_devices(void)
{
    const char *path = getenv("SLICED_DEVICE_FILE");
    int file = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file < 0 || flock(file, LOCK_EX) || ftruncate(file, sizeof *world))
        return;
    void *mapping = mmap(NULL, sizeof *world, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    world = mapping == MAP_FAILED ? NULL : mapping;
    if (world && !world->ready)
        prepare();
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
        world->meetings -= operation->meeting.step != 0;
        if (operation->event < SLICED_EVENTS && !--context->events[operation->event].pending)
            context->events[operation->event].time = time;
    }
    return NULL;
}

static bool spins(const struct sliced_meeting *meeting)
{
    uint32_t *reached = world->reached[meeting->group];
    if (!meeting->step)
        return false;
    reached[meeting->rank] = meeting->step;
    for (unsigned rank = 0; rank < meeting->ranks; rank++)
        if (reached[rank] < meeting->step)
            return true;
    return false;
}

static uint64_t step(struct sliced_context *context, uint64_t time, uint64_t most_ns)
{
    struct operation *kernels[SLICED_STREAMS];
    uint64_t count = 0, working = 0, shortest = UINT64_MAX;
    for (unsigned stream = 0; stream < SLICED_STREAMS; stream++) {
        struct operation *kernel = next_kernel(context, &context->streams[stream], time);
        count += kernel != NULL;
        if (kernel && !spins(&kernel->meeting)) {
            shortest = min_u64(shortest, kernel->left_ns);
            kernels[working++] = kernel;
        }
    }
    if (!count)
        return 0;
    uint64_t each = min_u64(shortest, (most_ns + count - 1) / count), spent = each * count;
    for (unsigned i = 0; i < working; i++)
        kernels[i]->left_ns -= each;
    context->left_ns -= each * working;
    context->busy_ns[time / SLICED_BIN_NS % BINS] += each * working;
    world->devices[context->device].busy_ns[time / SLICED_BIN_NS % BINS] += spent;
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

static void advance(struct device *device, uint64_t now)
{
    while (device->time < now && choose_resident(device)) {
        uint64_t bin_end = (device->time / SLICED_BIN_NS + 1) * SLICED_BIN_NS;
        uint64_t until = min_u64(min_u64(now, device->slice_end), bin_end);
        device->time +=
            step(&device->contexts[device->resident], device->time, until - device->time);
    }
    device->time = max_u64(device->time, now);
}

static struct device *enter(unsigned number)
{
    if (pthread_mutex_lock(&world->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&world->lock);
    for (uint64_t now = clock_now_ns(); world->time < now;) {
        world->time = world->meetings ? min_u64(now, world->time + LOCKSTEP_NS) : now;
        for (unsigned i = 0; i < SLICED_DEVICES; i++)
            advance(&world->devices[i], world->time);
    }
    return &world->devices[number];
}

static void leave(void)
{
    pthread_mutex_unlock(&world->lock);
}

static bool open_world(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_devices);
    return world;
}

struct sliced_context *sliced_open(unsigned number)
{
    if (!open_world())
        return NULL;
    struct device *device = enter(number);
    struct sliced_context *context =
        device->context_count < CONTEXTS ? &device->contexts[device->context_count++] : NULL;
    if (context)
        context->device = number;
    leave();
    return context;
}

static void enqueue(struct sliced_context *context, struct stream *stream, struct operation added)
{
    enter(context->device);
    while (stream->tail - stream->head == QUEUE) {
        leave();
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
        enter(context->device);
    }
    stream->queue[stream->tail++ % QUEUE] = added;
    context->operations++;
    world->meetings += added.meeting.step != 0;
    context->left_ns += added.left_ns;
    if (added.event < SLICED_EVENTS)
        context->events[added.event].pending++;
    leave();
}

void sliced_run(struct sliced_context *context, unsigned stream, uint64_t ns,
                struct sliced_meeting meeting)
{
    enqueue(context, &context->streams[stream], (struct operation){ns, SLICED_EVENTS, meeting});
}

void sliced_record(struct sliced_context *context, unsigned stream, unsigned event)
{
    enqueue(context, &context->streams[stream], (struct operation){.event = event});
}

uint64_t sliced_event_time(struct sliced_context *context, unsigned event)
{
    enter(context->device);
    uint64_t time = context->events[event].pending ? 0 : context->events[event].time;
    leave();
    return time;
}

bool sliced_is_idle(struct sliced_context *context, unsigned stream)
{
    enter(context->device);
    bool is_idle = context->streams[stream].head == context->streams[stream].tail;
    leave();
    return is_idle;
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
        uint64_t soonest = from + max_u64(context->left_ns, world->meetings ? 3 * LOCKSTEP_NS : 0);
        leave();
        if (drained)
            return;
        clock_sleep_until(soonest);
    }
}

uint64_t sliced_busy(struct sliced_context *context, uint64_t time_ns)
{
    enter(context->device);
    uint64_t busy = context->busy_ns[time_ns / SLICED_BIN_NS % BINS];
    leave();
    return busy;
}

unsigned sliced_utilisation(unsigned number)
{
    if (!open_world())
        return 0;
    const struct device *device = enter(number);
    uint64_t busy = 0;
    for (uint64_t back = 1; back <= UTILISATION_BINS; back++)
        busy += device->busy_ns[(world->time / SLICED_BIN_NS - back) % BINS];
    leave();
    return (unsigned)((busy * 100 + UTILISATION_BINS * SLICED_BIN_NS / 2) /
                      (UTILISATION_BINS * SLICED_BIN_NS));
}
