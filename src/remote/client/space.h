/*
 * The client's address space. No device address may also be one of the program's own, or a copy
 * could not tell them apart, and managed memory needs the same address on both ends. So the client
 * keeps every device address mapped, with no access. Call with the client locked, or from cuInit.
 */
#ifndef KERF_REMOTE_CLIENT_SPACE_H
#define KERF_REMOTE_CLIENT_SPACE_H

#include "remote/client/client.h"

#define SPACE_PAGE UINT64_C(4096)

/* Sets aside a range for one server's device addresses. Empty where there is no room. */
struct region space_new_arena(void);
/* The range in which pinned memory lies, and on the servers the copies of client memory. */
struct region space_window(void);

/* Whole pages of the window, still without access. 0 where it is full. */
uint64_t space_take(uint64_t size);
/* Frees their memory, and unless `for_good` lets them be taken again. */
void space_give(uint64_t start, bool for_good);

/* Adds device memory to the client's objects. NULL, with a message, where its address is taken. */
struct object *space_add_memory(const struct object *model);
/* Whether the address cannot be the program's own. */
bool space_is_claimed(uint64_t address);

static inline bool memory_is_host(const struct object *memory)
{
    return memory->type == MEMORY_PINNED || memory->type == MEMORY_REGISTERED;
}

#endif
