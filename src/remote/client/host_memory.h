/* Pinned and registered memory. It is ordinary memory, of which no server hears until it must. */
#ifndef KERF_REMOTE_CLIENT_HOST_MEMORY_H
#define KERF_REMOTE_CLIENT_HOST_MEMORY_H

#include "remote/client/client.h"

/* Among an object's flags: its place in the window cannot be used again. */
#define HOST_MEMORY_STRANDED (1u << 31)

/* Copies the object of the pinned or registered memory at `address`. Call unlocked. */
bool host_memory_find(uint64_t address, struct object *memory);
/* Whether `address` could be in any. Needs no lock. */
bool host_memory_may_hold(uint64_t address);

/* Frees what the client holds for any object of KIND_MEMORY. */
void host_memory_finalize(struct object *memory);

#endif
