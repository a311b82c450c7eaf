/* Pinned and registered memory. Pinned memory lies in a server's file where the two share one. */
#ifndef KERF_REMOTE_CLIENT_HOST_MEMORY_H
#define KERF_REMOTE_CLIENT_HOST_MEMORY_H

#include "remote/client/client.h"

/* Among an object's flags. Its place in the window cannot be used again. */
#define HOST_MEMORY_STRANDED (1u << 31)
/* It lies in the file of its server. */
#define HOST_MEMORY_SHARED (1u << 30)
/* Its address has been seen on its way to a device. */
#define HOST_MEMORY_NAMED (1u << 29)
/* A server may lack it until its address is seen. */
#define HOST_MEMORY_HIDDEN (1u << 28)
/* It is being freed, and no server gets it any more. */
#define HOST_MEMORY_LEAVING (1u << 27)

/* From cuInit. */
void host_memory_share_with(struct server *server);

/* Copies the object of the pinned or registered memory at `address`. Call unlocked. */
bool host_memory_find(uint64_t address, struct object *memory);
/* These need no lock. What holds all memory of a type, and whether an address is in or ends any. */
struct region host_memory_bounds(enum memory_type type);
bool host_memory_may_hold(uint64_t address);

/* Frees what the client holds for any object of KIND_MEMORY. */
void host_memory_finalize(struct object *memory);

#endif
