/* Virtual memory: reserved addresses, and physical memory mapped into them. */
#ifndef KERF_SOFT_DRIVER_MEMORY_VIRTUAL_H
#define KERF_SOFT_DRIVER_MEMORY_VIRTUAL_H

#include "soft/driver/memory/allocation.h"

/* For an ALLOCATION_VIRTUAL: the reserved range that it starts in, and how it can be shared. */
void virtual_reservation(const struct allocation *allocation, uint64_t *address, uint64_t *size);
CUmemAllocationHandleType virtual_handle_types(const struct allocation *allocation);

#endif
