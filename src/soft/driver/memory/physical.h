/* Memory without an address, from cuMemCreate. It lasts until it is both released and unmapped. */
#ifndef KERF_SOFT_DRIVER_MEMORY_PHYSICAL_H
#define KERF_SOFT_DRIVER_MEMORY_PHYSICAL_H

#include "soft/driver/memory/store.h"

struct physical {
    struct object object; /* published while the program holds it */
    unsigned holds, mappings;
    CUmemAllocationProp properties;
    CUdevice device; /* or ON_HOST */
    uint64_t size;
    bool charged; /* not where it is imported */
    /* A piece of the arena's file; or, for what can be shared, a file of its own. */
    struct heap_block *backing;
    int fd;
    uint64_t offset;
};

/* Frees it if nothing holds or maps it. */
void physical_collect(struct physical *physical);

#endif
