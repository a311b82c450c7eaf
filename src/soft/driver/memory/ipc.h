/* Device memory that another process has offered. Its owner alone is charged for it. */
#ifndef KERF_SOFT_DRIVER_MEMORY_IPC_H
#define KERF_SOFT_DRIVER_MEMORY_IPC_H

#include "soft/driver/memory/allocation.h"

/* Whether it came through cuMemPoolImportPointer, and so is freed like a pool's own. */
bool ipc_is_from_pool(const struct allocation *allocation);
/* Undoes one opening. */
void ipc_close(struct allocation *allocation);

#endif
