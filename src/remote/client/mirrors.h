/*
 * The client's half of each mirror: managed memory, host memory that a device can reach, and
 * pageable memory that a graph copies. Call unlocked, unless a function says otherwise.
 */
#ifndef KERF_REMOTE_CLIENT_MIRRORS_H
#define KERF_REMOTE_CLIENT_MIRRORS_H

#include "remote/client/call.h"

#define MANAGED_ON_TWO_SERVERS "code with a __managed__ variable on the devices of two servers"

/* The `data` of an object of KIND_MIRROR. */
struct client_mirror {
    struct mirror mirror;
    enum mirror_form form;
    /* 0 for managed memory. */
    CUdeviceptr device_address;
    /* The part of the window that it took, where registered memory cannot have its own address. */
    uint64_t borrowed;
    /* For pageable memory. */
    struct zone *zone;
    bool is_spare, dropped_on_server;
};

/* Lets the program use managed memory that was just added to the objects. */
CUresult mirrors_open_managed(CUdeviceptr address);
/* The same for a mapping of host memory. The caller drops the mirror `id`, also after a failure. */
CUresult mirrors_open_mapping(struct region range, uint64_t *id);

/* Has the server reach pinned or registered memory: if it is not needed, only within the budget. */
CUresult mirrors_offer(int server, const struct object *memory, bool is_needed);
/* Turns an address in such memory into the device's, which from then on reaches it. */
CUresult mirrors_reach_host(int server, CUdeviceptr *address);
/* From its return on, the host memory with this handle gets no new mirror. */
void mirrors_bar(uint64_t id);
/* Drops the mirrors of the host memory at `address`. */
void mirrors_leave_host(CUdeviceptr address);

/* Around making mirrors, so that two threads do not make the same. Before the client's lock. */
CUresult mirrors_begin(int server);
void mirrors_end(void);
/* In between: makes both halves of one at `place`, which is an address of the client's. */
CUresult mirrors_create(struct route route, struct client_mirror model, uint64_t place);
/* Drops the mirror that `first` gives, with the client locked, until it gives none. */
void mirrors_drop_each(struct client_mirror *(*first)(uint64_t), uint64_t detail);

/* The rest with the client locked. */
/* The mirror of some host memory on a server, or NULL. */
struct client_mirror *mirrors_on(int server, const struct object *memory);
/* The server that mirrors some host memory: `preferred` if that does, else any, or SERVER_ANY. */
int mirrors_server_of(const struct object *memory, int preferred);
/* The host address that a device address mirrors, or 0. */
uint64_t mirrors_host_address(CUdeviceptr address);
void mirrors_finalize(struct object *object);

static inline CUdeviceptr mirrors_device_address(const struct client_mirror *mirror, uint64_t host)
{
    return host - (uint64_t)mirror->mirror.memory + mirror->device_address;
}

#endif
