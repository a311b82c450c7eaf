/* The launching thread's side. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "share/compute/lane.h"

/* A launch that is only watched is never held back, so past this many it is not measured. */
#define WATCHED_SPANS 1024
/* A program may end a context to be rid of a kernel that never ends. */
#define PAUSE_NS (250 * NS_PER_MS)

struct governor *governor_create(struct tenant *tenant, const struct governor_driver *driver)
{
    int saved = errno;
    struct governor *governor = aligned_alloc(alignof(struct governor), sizeof *governor);
    if (governor) {
        memset(governor, 0, sizeof *governor);
        governor->active = LANES_WANTED;
        governor->tenant = tenant;
        governor->driver = *driver;
        governor->pid = getpid();
        pthread_mutex_init(&governor->lock, NULL);
    }
    errno = saved;
    return governor;
}

void governor_expect(struct governor *governor, struct tenant_device *device)
{
    int saved = errno;
    /* Early, so that tenants with no limit are ready to take turns by our first launch. */
    if (governor->tenant->has_share)
        lane_of(governor, device);
    else if (!governor->lanes[device->number])
        governor->active |= LANES_WANTED;
    errno = saved;
}

/* Launches are not looked at while no lane is measured, so each device needs its monitor now. */
static void start_lanes(struct governor *governor)
{
    struct tenant *tenant = governor->tenant;
    governor->active &= ~LANES_WANTED;
    for (unsigned number = 0; number < tenant->device_count; number++)
        if (tenant->devices[number]->used)
            lane_of(governor, tenant->devices[number]);
}

static void mark_used(struct tenant_device *device)
{
    pthread_mutex_lock(&device->tenant->lock);
    tenant_mark_used(device);
    pthread_mutex_unlock(&device->tenant->lock);
}

/* `*run_length` gets the launches that the ticket's run may hold. */
static struct governor_ticket begin(struct lane *lane, const struct governor_launch *launch,
                                    unsigned *run_length)
{
    struct governor *governor = lane->governor;
    struct meter *meter = &lane->meter;
    struct governor_ticket ticket = {0};
    bool held = governor->tenant->has_share || turns_contended(&lane->turns);
    if (!lane_is_measured(lane, clock_now_ns()) || (!held && meter->in_flight >= WATCHED_SPANS))
        return ticket;
    /* Whatever is open must be seen by the calls that end runs. */
    governor->active |= UINT64_C(1) << meter->pace.device->number;

    /* An update can change a graph's length at any time. */
    bool is_brief = !launch->is_graph && forecast_brief(&meter->forecasts, launch->key);
    *run_length = is_brief ? sampler_run_length(&meter->sampler) : 0;
    ticket.run = *run_length ? runs_claim(&governor->runs, launch) : NULL;
    if (!ticket.run && forecast_count_single(&meter->forecasts, launch->key))
        sampler_count_doubted(&meter->sampler);

    struct bill bill;
    lane_admit(lane, launch->key, ticket.run, &bill);
    ticket.span = governor->stopping ? NULL : meter_begin(meter, launch, &bill, ticket.run);
    /* Only the monitor may ever close the run, and so give up the turn. */
    if (ticket.run)
        monitor_attend(lane, clock_now_ns());
    return ticket;
}

static struct governor_ticket start(struct governor_ticket ticket, unsigned run_length)
{
    if (ticket.span && !meter_mark_start(ticket.span)) {
        struct run_content alone = {.launches = 1, .expected_ns = ticket.span->expected_ns};
        lane_submit(ticket.span, ticket.run ? &alone : NULL, SPAN_UNTIMED);
        ticket.span = NULL;
    }
    if (!ticket.run)
        return ticket;
    if (!ticket.span) {
        run_free(ticket.run);
        return (struct governor_ticket){0};
    }
    run_open(ticket.run, ticket.span, run_length);
    return (struct governor_ticket){.run = ticket.run};
}

struct governor_ticket governor_before(struct governor *governor, struct tenant_device *device,
                                       const struct governor_launch *launch)
{
    int saved = errno;
    struct governor_ticket ticket = {0};
    unsigned run_length = 0;
    if (!device->used)
        mark_used(device);
    tenant_refresh(governor->tenant);
    if (governor->active & LANES_WANTED)
        start_lanes(governor);
    struct lane *lane = lane_of(governor, device);
    if (lane) {
        runs_interrupt(&governor->runs, &lane->meter, launch->context, launch->stream);
        pthread_mutex_lock(&lane->lock);
        ticket = begin(lane, launch, &run_length);
        pthread_mutex_unlock(&lane->lock);
        ticket = start(ticket, run_length);
    }
    ticket.is_refused = !lane && governor->tenant->has_share;
    errno = saved;
    return ticket;
}

void lane_submit(struct meter_span *span, const struct run_content *content,
                 enum span_outcome outcome)
{
    struct lane *lane = CONTAINER_OF(span->meter, struct lane, meter);
    pthread_mutex_lock(&lane->lock);
    if (content)
        meter_fill_run(span, content);
    meter_submit(span, outcome);
    lane->active_at = clock_now_ns();
    monitor_attend(lane, lane->active_at);
    pthread_mutex_unlock(&lane->lock);
}

void governor_submit(struct meter_span *span, bool launched)
{
    int saved = errno;
    lane_submit(span, NULL,
                !launched              ? SPAN_EMPTY
                : meter_mark_end(span) ? SPAN_TIMED
                                       : SPAN_UNTIMED);
    errno = saved;
}

void governor_interrupt(struct governor *governor, CUstream stream)
{
    runs_interrupt(&governor->runs, NULL, NULL, stream);
}

/* Events that are added meanwhile cannot be why the first answer was no, and may never stop. */
CUresult governor_query(const struct governor *governor, CUresult (*query)(CUstream),
                        CUstream stream)
{
    uint64_t asked_at = clock_now_ns();
    CUresult result = query(stream);
    for (uint64_t until = governor->runs.pending_until;
         result == CUDA_ERROR_NOT_READY && asked_at < until; result = query(stream))
        asked_at = clock_now_ns();
    return result;
}

static void pause_lane(struct lane *lane, const struct governor_ending *ending)
{
    uint64_t deadline = clock_now_ns() + lane->meter.queued_ns + PAUSE_NS;
    lane->want_room++;
    for (bool hurry = true; meter_is_using(&lane->meter, ending) && !lane->governor->stopping &&
                            clock_now_ns() < deadline;
         hurry = false)
        monitor_await(lane, hurry, deadline);
    lane->want_room--;
    meter_pause(&lane->meter, ending);
}

void governor_pause(struct governor *governor, const struct governor_ending *ending)
{
    int saved = errno;
    governor_interrupt(governor, NULL);
    for (unsigned number = 0; number < LEDGER_DEVICES; number++) {
        struct lane *lane = governor->lanes[number];
        if (!lane)
            continue;
        pthread_mutex_lock(&lane->lock);
        pause_lane(lane, ending);
        pthread_mutex_unlock(&lane->lock);
    }
    errno = saved;
}

void governor_resume(struct governor *governor, const struct governor_ending *ending,
                     bool has_ended)
{
    for (unsigned number = 0; number < LEDGER_DEVICES; number++) {
        struct lane *lane = governor->lanes[number];
        if (!lane)
            continue;
        pthread_mutex_lock(&lane->lock);
        meter_resume(&lane->meter, ending, has_ended);
        pthread_mutex_unlock(&lane->lock);
    }
}
