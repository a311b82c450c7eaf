/*
 * Which host memory a server has, and when the program's writes go there.
 *
 * A kernel may get a pinned pointer in any way, so a server is offered all pinned memory before
 * work starts. Across a network a mirror costs memory and time, so past a budget only memory is
 * offered whose address has been sighted on its way to a device: in an upload, or in another
 * mirror.
 */
#ifndef KERF_REMOTE_CLIENT_COHERENCE_H
#define KERF_REMOTE_CLIENT_COHERENCE_H

#include "remote/client/client.h"

void coherence_init(struct server *server);

/* These with the client locked, for pinned or registered memory. */
void coherence_add(struct object *memory);
void coherence_remove(struct object *memory);
/* The program has given its address to a device. */
void coherence_name(struct object *memory);

/* Looks at bytes that will lie at the device's `address`. Any thread, under any lock. */
void coherence_inspect(const void *bytes, size_t size, uint64_t address);
/* Whether that has found what has not been offered. */
bool coherence_has_sighted(void);

/* These unlocked, also in a callback's thread. The error is that of memory that a device needs. */
CUresult coherence_offer(struct server *server);
/* Sends the program's writes, and offers what has been sighted. */
CUresult coherence_publish(struct server *server, unsigned options);

/* Whether that could have anything to do. */
static inline bool coherence_is_needed(struct server *server)
{
    return atomic_load_explicit(&server->mirrors.count, memory_order_relaxed) ||
           atomic_load_explicit(&server->reach.has_unoffered, memory_order_relaxed);
}

/* What a wait that the server has answered with `result` returns. */
CUresult coherence_judge(struct server *server, CUresult result);

#endif
