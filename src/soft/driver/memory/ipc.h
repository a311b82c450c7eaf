/* Device memory that another process has offered. Its owner alone is charged for it. */
#ifndef KERF_SOFT_DRIVER_MEMORY_IPC_H
#define KERF_SOFT_DRIVER_MEMORY_IPC_H

#include "soft/driver/memory/allocation.h"

struct pool;

/* The pool that it was imported into, or NULL, also where that has been destroyed. */
struct pool *ipc_pool_of(const struct allocation *allocation);
/* After the access of an imported pool has changed. */
CUresult ipc_update_access(const struct pool *pool);
/* Whether it came through cuMemPoolImportPointer, and so is freed like a pool's own. */
bool ipc_is_from_pool(const struct allocation *allocation);
/* Undoes one opening. */
void ipc_close(struct allocation *allocation);
/* The same, but the memory stays mapped until the stream has run what it holds. */
CUresult ipc_close_in_turn(struct allocation *allocation, struct stream *stream);

#endif
