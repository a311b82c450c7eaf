#include "libs/nccl/roster.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

#include "libs/nccl/net/flows.h"
#include "libs/nccl/net/meeting.h"
#include "libs/nccl/report.h"

/* These two are on the wire. What a rank of a parent asks for: */
struct wish {
    int32_t colour, key;
    uint32_t rank, unused;
    struct invitation invitation;
};

/* And where a rank of a new communicator runs. */
struct place {
    uint64_t process, device;
};

struct roster {
    const struct forming *forming;
    struct mesh *mesh;
    struct door door;
    struct endpoint *endpoints;
    /* Sockets that end if a rank does, before it has been connected to. */
    int *sentinels;
    struct watch watch;
};

/* Fills the others' items of `all`, which has one for each rank. */
static int share(const struct mesh *mesh, const bool *is_absent, void *all, size_t size, int cancel)
{
    struct flow *flows = calloc(mesh->size, 2 * sizeof *flows);
    if (!flows)
        return -ENOMEM;
    struct label label = {.size = size};
    for (int peer = 0; is_absent && peer < mesh->size; peer++)
        label.count = label.count * 31 + is_absent[peer];
    size_t count = 0;
    for (int peer = 0; peer < mesh->size; peer++) {
        if (peer == mesh->rank || (is_absent && is_absent[peer]))
            continue;
        flows[count++] =
            (struct flow){peer, true, label, .payload = (char *)all + mesh->rank * size};
        flows[count++] = (struct flow){peer, false, label, .payload = (char *)all + peer * size};
    }
    int status = flows_run(mesh, LANE_CONTROL, flows, count, cancel, &(struct culprit){0});
    free(flows);
    return status;
}

static int meet(struct roster *roster)
{
    const struct forming *forming = roster->forming;
    for (int i = forming->rank ? forming->rank : forming->size; i < forming->id_count;
         i += forming->size)
        meeting_dismiss(&forming->ids[i], &roster->watch);
    *roster->mesh = (struct mesh){.rank = forming->rank, .size = forming->size};
    roster->door.invitation.secrets = forming->ids->secrets;
    struct greeting greeting = {
        .rank = forming->rank, .size = forming->size, .endpoint = roster->door.invitation.endpoint};
    int host = meeting_attend(forming->ids, greeting, roster->endpoints, &roster->watch);
    if (host >= 0)
        roster->sentinels[roster->watch.peer_count++] = host;
    return host < 0 ? host : 0;
}

static int by_key(const void *one, const void *other)
{
    const struct wish *a = one, *b = other;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : (int)a->rank - (int)b->rank;
}

/* The ranks of our colour, in the order of their keys. The first one's secrets serve all. */
static void choose(struct roster *roster, struct wish *wishes)
{
    const struct forming *forming = roster->forming;
    const struct mesh *parent = &forming->parent->mesh;
    int size = 0;
    for (int rank = 0; rank < parent->size; rank++) {
        wishes[rank].rank = rank;
        if (!forming->is_absent[rank] && wishes[rank].colour == forming->colour)
            wishes[size++] = wishes[rank];
    }
    qsort(wishes, size, sizeof *wishes, by_key);
    for (int rank = 0; rank < size; rank++) {
        roster->endpoints[rank] = wishes[rank].invitation.endpoint;
        roster->sentinels[rank] = mesh_lane(parent, LANE_CONTROL)[wishes[rank].rank];
        if ((int)wishes[rank].rank == parent->rank)
            *roster->mesh = (struct mesh){.rank = rank, .size = size};
    }
    roster->watch.peer_count = size;
    roster->door.invitation.secrets = wishes->invitation.secrets;
}

static int split(struct roster *roster)
{
    const struct forming *forming = roster->forming;
    const struct mesh *parent = &forming->parent->mesh;
    struct wish *wishes = calloc(parent->size, sizeof *wishes);
    if (!wishes)
        return -ENOMEM;
    wishes[parent->rank] =
        (struct wish){forming->colour, forming->key, .invitation = roster->door.invitation};
    int status = share(parent, forming->is_absent, wishes, sizeof *wishes, roster->watch.cancel);
    if (!status && forming->colour != NCCL_SPLIT_NOCOLOR)
        choose(roster, wishes);
    free(wishes);
    return status;
}

static uint64_t this_process;

static void name_process(void)
{
    if (getentropy(&this_process, sizeof this_process))
        this_process = 0;
}

/*
 * Nobody gets past this before all are connected, so a sentinel may end afterwards. Two ranks of
 * one process on one device are refused, as NCCL does, since in one stream they would wait for each
 * other.
 */
static int compare_places(const struct roster *roster)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, name_process);
    const struct mesh *mesh = roster->mesh;
    struct place *places = calloc(mesh->size, sizeof *places);
    if (!places)
        return -ENOMEM;
    places[mesh->rank] = (struct place){this_process, roster->forming->comm->device};
    int status = share(mesh, NULL, places, sizeof *places, roster->watch.cancel);
    for (const struct place *a = places; !status && a < places + mesh->size; a++)
        for (const struct place *b = places; a->process && b < a; b++)
            if (a->process == b->process && a->device == b->device)
                status = -EEXIST;
    free(places);
    return status;
}

static int connect_all(struct roster *roster)
{
    int status = door_open(&roster->door);
    if (!status)
        status = roster->forming->parent ? split(roster) : meet(roster);
    if (!status && roster->mesh->size)
        status = mesh_connect(roster->mesh, &roster->door, roster->endpoints, &roster->watch);
    door_close(&roster->door);
    if (!status && roster->mesh->size)
        status = compare_places(roster);
    if (!roster->forming->parent && roster->watch.peer_count)
        sockets_close(roster->sentinels[0]);
    return status;
}

ncclResult_t roster_connect(const struct forming *forming, struct mesh *mesh)
{
    int most = forming->parent ? forming->parent->mesh.size : forming->size;
    struct roster roster = {
        .forming = forming,
        .mesh = mesh,
        .endpoints = calloc(most, sizeof *roster.endpoints),
        .sentinels = calloc(most, sizeof *roster.sentinels),
    };
    roster.watch = (struct watch){.cancel = forming->comm->cancel, .peers = roster.sentinels};
    int status = roster.endpoints && roster.sentinels ? connect_all(&roster) : -ENOMEM;
    free(roster.endpoints);
    free(roster.sentinels);
    /* Whoever has aborted it needs no message. */
    return status == -ECANCELED ? ncclInvalidUsage
                                : report_errno(status, "cannot form a communicator");
}
