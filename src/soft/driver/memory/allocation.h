/* The exact ranges that the program has been given, or has registered, by address. */
#ifndef KERF_SOFT_DRIVER_MEMORY_ALLOCATION_H
#define KERF_SOFT_DRIVER_MEMORY_ALLOCATION_H

#include "cuda/observer.h"
#include "soft/driver/memory/store.h"

enum allocation_kind {
    ALLOCATION_PLAIN,
    ALLOCATION_POOLED,
    ALLOCATION_GRAPH,
    ALLOCATION_VIRTUAL,
    ALLOCATION_IMPORTED,
    ALLOCATION_VARIABLE,
    ALLOCATION_PINNED,
    ALLOCATION_REGISTERED,
};

/* Embedded, as the first member, in a structure of its kind. */
struct allocation {
    struct object object; /* never published; lets a context own it */
    uint64_t address, size;
    enum allocation_kind kind;
    CUdevice device;         /* for host memory, that of the context that made it */
    struct context *context; /* NULL for memory that outlives contexts */
    const struct mapping *mapping;
    bool on_host, managed, sync_memops;
    uint64_t id;
    const char *name;          /* a variable's */
    struct ipc_record *export; /* once it has been offered to other processes */
    struct advice *advice;     /* for each page of managed memory, once any is given */
};

/* Enters a filled-in allocation. It must not overlap another. */
CUresult allocation_add(struct allocation *allocation);
/* The same for one that has a mapping to itself: adds both, or neither. */
CUresult allocation_add_mapped(struct allocation *allocation, struct mapping *mapping);
/* Makes it at least `size` bytes long. The addresses must be its own. */
void allocation_grow(struct allocation *allocation, uint64_t size);
/* Takes it out of the table and out of its context. The caller frees it. */
void allocation_remove(struct allocation *allocation);

/* One that overlaps the range, or NULL. */
struct allocation *allocation_overlapping(uint64_t address, uint64_t size);
/* The one of this kind that starts at `address`, or NULL. */
void *allocation_at(uint64_t address, enum allocation_kind kind);
/* Whether the range lies in one allocation, or in virtual memory that is mapped side by side. */
bool allocation_covers(const struct allocation *first, uint64_t address, uint64_t size);
/* For the checker. Needs no lock, and may be called from inside a kernel's observer. */
bool allocation_describe(uint64_t address, struct observed_memory *memory);

static inline struct allocation *allocation_holding(uint64_t address)
{
    return allocation_overlapping(address, 1);
}

#endif
