#include "remote/worker/footprint.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"
#include "base/saturate.h"
#include "base/size.h"
#include "base/thread.h"
#include "remote/wire/host_budget.h"
#include "remote/wire/service_host.h"

#define PAGE 4096
/* Of CPU time. Filling memory takes some, so this bounds the growth that goes unseen. */
#define WATCH_EVERY_NS (4 * NS_PER_MS)
/* What a worker may gain innocently while another has taken the tenant far past its limit. */
#define RUNAWAY_BYTES (32 * MIB)
#define ALWAYS_ADMITTED (CALL_WAITS | CALL_SYNCS | CALL_FORGETS | CALL_OPENS)

static struct {
    struct host_budget *budget;
    unsigned slot;
    int status_file;
    /* Held from measuring to reporting, so that an older figure never replaces a newer one. */
    pthread_mutex_t lock;
    char *status;
    size_t status_room;
    _Atomic uint64_t reserved, shared;
    /* The rest is under the worker's lock. */
    enum shortage told;
    bool has_freed, has_explained;
} footprint = {.lock = PTHREAD_MUTEX_INITIALIZER};

static uint64_t field(const char *text, const char *name)
{
    const char *found = strstr(text, name);
    return found ? strtoull(found + strlen(name), NULL, 10) * KIB : 0;
}

/* The figures come after the list of the user's groups, which can be far longer than a page. */
static const char *read_status(void)
{
    for (;;) {
        ssize_t size = pread(footprint.status_file, footprint.status, footprint.status_room - 1, 0);
        footprint.status[size > 0 ? size : 0] = '\0';
        bool is_whole = size < (ssize_t)footprint.status_room - 1;
        char *larger = is_whole ? NULL : realloc(footprint.status, 2 * footprint.status_room);
        if (!larger)
            return footprint.status;
        footprint.status = larger;
        footprint.status_room *= 2;
    }
}

/* Not mapped files: those are code, which all workers share, and the device's memory. */
static uint64_t measure(void)
{
    pthread_mutex_lock(&footprint.lock);
    const char *text = read_status();
    uint64_t held = field(text, "\nRssAnon:") + field(text, "\nVmSwap:") + footprint.shared;
    host_budget_report(footprint.budget, footprint.slot, size_add(held, footprint.reserved));
    pthread_mutex_unlock(&footprint.lock);
    return held;
}

/* The allocator keeps what was freed, and that would still be counted. */
static void measure_afresh(void)
{
    if (footprint.has_freed)
        malloc_trim(0);
    footprint.has_freed = false;
    measure();
}

/* It sleeps on the process's CPU clock, so an idle worker never wakes. */
static void *watch(void *unused)
{
    const struct timespec interval = clock_timespec(WATCH_EVERY_NS);
    for (uint64_t innocent = measure();;) {
        if (clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, 0, &interval, NULL))
            nanosleep(&interval, NULL);
        uint64_t held = measure();
        if (footprint.budget->total / 2 <= footprint.budget->limit || held < innocent)
            innocent = held;
        if (held - innocent > RUNAWAY_BYTES)
            service_stop(worker.service, "it went on growing at twice its tenant's host-memory");
    }
    return NULL;
}

void footprint_start(void)
{
    char *text = getenv(HOST_BUDGET_VARIABLE);
    if (!text || !worker.service)
        return;
    int fd = (int)strtol(text, &text, 10);
    footprint.slot = strtoul(text + (*text == ':'), NULL, 10) % HOST_BUDGET_SLOTS;
    footprint.status_file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    footprint.status = malloc(footprint.status_room = PAGE);
    footprint.budget = footprint.status ? host_budget_map(fd) : NULL;
    close(fd);
    if (!footprint.budget || footprint.status_file < 0 ||
        thread_start(NULL, "kerf-footprint", watch, NULL))
        service_stop(worker.service, "the worker cannot measure its memory");
}

/* Whether the tenant holds more than that many eighths of its limit. */
static bool is_past(uint64_t eighths)
{
    return footprint.budget->total / eighths > footprint.budget->limit / 8;
}

static bool refuse(void)
{
    char limit[SIZE_TEXT_MAX];
    if (!footprint.has_explained)
        diag("the tenant's clients may hold %s of the server's own memory (host-memory), and "
             "have no room left; free modules, graphs or pinned memory, or ask for a higher limit",
             size_format(footprint.budget->limit, limit));
    footprint.has_explained = true;
    return false;
}

/* A queued request has long since returned success, so the client must know when to ask. */
static void tell_client(void)
{
    enum shortage now = is_past(8) ? SHORTAGE_PAST : is_past(6) ? SHORTAGE_NEAR : SHORTAGE_NONE;
    if (LIKELY(now == footprint.told) || service_is_plain(worker.service))
        return;
    uint8_t notice[4];
    wire_put32(notice, footprint.told = now);
    service_notify(worker.service, NOTICE_SHORTAGE, notice, sizeof notice);
}

/* These reserve for themselves. Refusing one here would leave the rest of its image staged. */
static bool carries_image(const struct job *job)
{
    uint32_t id = job->request->function;
    return id == ID_remote_stage_image || id == ID_remote_stage_kept_image ||
           id == ID_remote_load_module || id == ID_remote_load_library ||
           id == ID_remote_add_to_link || id == ID_remote_add_to_link_with;
}

/* These end no handle, but free something. A capture must end before its graph can be freed. */
static bool makes_room(const struct job *job)
{
    uint32_t id = job->request->function;
    return id == ID_remote_mark_free || id == ID_cuStreamEndCapture || id == ID_cuMemPoolTrimTo ||
           id == ID_cuDeviceGraphMemTrim;
}

bool footprint_admits(const struct job *job)
{
    if (!footprint.budget || job->ending || (job->flags & ALWAYS_ADMITTED && !job->created))
        return true;
    uint64_t eighths = job->created ? 8 : 9;
    if (LIKELY(!is_past(eighths)) || carries_image(job) || makes_room(job))
        return true;
    measure_afresh();
    return !is_past(eighths) || refuse();
}

bool footprint_reserve(uint64_t size)
{
    if (!footprint.budget)
        return true;
    if (size_add(footprint.budget->total, size) > footprint.budget->limit / 2)
        measure_afresh();
    /* Checked first, so that a request for far too much does not alarm the other workers. */
    if (size_add(footprint.budget->total, size) > footprint.budget->limit)
        return refuse();
    footprint.reserved = size;
    measure();
    return !is_past(8) || refuse();
}

/* Atomically, since a kernel or the thread that publishes mirrors may be there already. */
__attribute__((no_sanitize("thread"))) void footprint_occupy(void *memory, uint64_t size)
{
    volatile uint8_t *bytes = memory;
    for (uint64_t at = 0; footprint.budget && at < size; at += PAGE) {
        __atomic_fetch_or(&bytes[at], 0, __ATOMIC_RELAXED);
        footprint.reserved -= min_u64(footprint.reserved, PAGE);
    }
}

void footprint_count_shared(int64_t change)
{
    footprint.shared += change;
    footprint.reserved = 0;
    footprint_measure();
}

uint64_t footprint_limit(void)
{
    return footprint.budget ? footprint.budget->limit : UINT64_MAX;
}

bool footprint_has_room_for_swap(uint64_t size)
{
    footprint_measure();
    return !footprint.budget ||
           size_add(footprint.budget->total, size) <= footprint.budget->limit / 2;
}

void footprint_measure(void)
{
    if (footprint.budget)
        measure();
}

/* A worker may go idle after any answer, and its figure must then be true for the others. */
void footprint_end_job(const struct job *job)
{
    if (!footprint.budget)
        return;
    footprint.has_freed |= job->ending || (job->flags & CALL_FORGETS);
    bool is_answered = job->request->wants_answer;
    if (UNLIKELY(footprint.reserved)) {
        footprint.reserved = 0;
        measure();
    } else if (is_answered && (footprint.has_freed || job->created) && is_past(4)) {
        measure_afresh();
    }
    tell_client();
}
