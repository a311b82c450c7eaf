#include "libs/nccl/net/meeting.h"

#include <errno.h>
#include <stdlib.h>

#include "base/thread.h"
#include "libs/nccl/net/door.h"

enum verdict {
    VERDICT_COMPLETE,
    VERDICT_DISAGREEMENT,
};

struct meeting {
    struct door door;
    uint32_t size, present;
    int guests[RANKS_MAX + 1];            /* in the order of arrival */
    struct endpoint endpoints[RANKS_MAX]; /* by rank */
};

static struct watch guests_of(const struct meeting *meeting)
{
    return (struct watch){-1, meeting->guests, meeting->present};
}

static int gather(struct meeting *meeting)
{
    do {
        struct greeting greeting;
        struct watch guests = guests_of(meeting);
        int guest = door_admit(&meeting->door, &greeting, &guests);
        if (guest < 0)
            return guest;
        if (!meeting->present)
            meeting->size = greeting.size;
        meeting->guests[meeting->present++] = guest;
        if (greeting.purpose != PURPOSE_JOIN)
            return -ECANCELED;
        if (greeting.size != meeting->size || meeting->endpoints[greeting.rank].port)
            return -EPROTO;
        meeting->endpoints[greeting.rank] = greeting.endpoint;
    } while (meeting->present < meeting->size);
    return 0;
}

/* A guest that cannot be told has gone, which the wait afterwards finds. */
static void announce(const struct meeting *meeting, uint32_t verdict)
{
    const struct watch nothing = {.cancel = -1};
    size_t size = verdict == VERDICT_COMPLETE ? meeting->size * sizeof *meeting->endpoints : 0;
    for (uint32_t i = 0; i < meeting->present; i++)
        if (!sockets_write(meeting->guests[i], &verdict, sizeof verdict, &nothing))
            sockets_write(meeting->guests[i], meeting->endpoints, size, &nothing);
}

static void *hold(void *argument)
{
    struct meeting *meeting = argument;
    int status = gather(meeting);
    door_close(&meeting->door);
    if (!status || status == -EPROTO)
        announce(meeting, status ? VERDICT_DISAGREEMENT : VERDICT_COMPLETE);
    struct watch guests = guests_of(meeting);
    if (!status)
        sockets_wait(&(struct pollfd){.fd = -1}, 1, &guests);
    for (uint32_t i = 0; i < meeting->present; i++)
        sockets_close(meeting->guests[i]);
    free(meeting);
    return NULL;
}

int meeting_host(struct invitation *invitation)
{
    struct meeting *meeting = calloc(1, sizeof *meeting);
    if (!meeting)
        return -ENOMEM;
    int status = door_open(&meeting->door);
    *invitation = meeting->door.invitation;
    if (status || (status = thread_start(NULL, "kerf-nccl-host", hold, meeting))) {
        door_close(&meeting->door);
        free(meeting);
    }
    return status;
}

int meeting_attend(const struct invitation *invitation, struct greeting greeting,
                   struct endpoint *endpoints, const struct watch *watch)
{
    greeting.purpose = PURPOSE_JOIN;
    int host = door_call(invitation, greeting, watch);
    if (host < 0)
        return host;
    uint32_t verdict;
    int status = sockets_read(host, &verdict, sizeof verdict, watch);
    if (!status)
        status = verdict == VERDICT_COMPLETE
                     ? sockets_read(host, endpoints, greeting.size * sizeof *endpoints, watch)
                     : -EPROTO;
    if (status)
        sockets_close(host);
    return status ? status : host;
}

void meeting_dismiss(const struct invitation *invitation, const struct watch *watch)
{
    struct greeting greeting = {
        .purpose = PURPOSE_DISMISS, .size = 1, .endpoint = invitation->endpoint};
    sockets_close(door_call(invitation, greeting, watch));
}
