/* Memory that belongs to a context: what cuMemAlloc and its kin give. */
#ifndef KERF_SOFT_DRIVER_MEMORY_PLAIN_H
#define KERF_SOFT_DRIVER_MEMORY_PLAIN_H

#include "soft/driver/memory/allocation.h"

/* store_allocate, which on a full device first takes back what pools and graphs hold unused. */
CUresult memory_allocate(struct store *store, uint64_t size, struct heap_block **block);
/* The same for memory_charge. */
CUresult memory_charge_or_reclaim(CUdevice device, uint64_t size);

#endif
