/*
 * The memory that kernels may touch. Like a GPU's page tables this is coarse: a mapping is a whole
 * chunk, whatever allocations lie in it.
 */
#ifndef KERF_SOFT_DRIVER_MEMORY_MAPPING_H
#define KERF_SOFT_DRIVER_MEMORY_MAPPING_H

#include "soft/driver/core/context.h"

/* In place of a device: memory of the host, which no device is charged for. */
#define ON_HOST (-1)
#define ALL_DEVICES UINT32_MAX

/* A bit for each device. */
struct access {
    uint32_t readers, writers;
    /* Whoever has enabled peer access to one of these devices may read and write too. */
    uint32_t through_peers;
    bool host; /* only the strict device holds the host to it */
};

struct mapping {
    struct list link;
    uint64_t address, size;
    uint64_t id; /* set by mapping_add */
    struct access access;
};

/* Shows a filled-in mapping to all contexts. */
CUresult mapping_add(struct mapping *mapping);
/* After its `access` has changed. */
CUresult mapping_update(struct mapping *mapping);
/* When this returns, no kernel touches it. */
void mapping_remove(struct mapping *mapping);
/* For a new context, or after its peers have changed. */
CUresult mapping_update_context(struct context *context);

/* What the context's kernels may do with it: EXEC_READ, both that and EXEC_WRITE, or 0. */
unsigned mapping_permissions(const struct mapping *mapping, const struct context *context);

/* What cuMemAlloc gives: the device itself, and its peers. */
static inline struct access access_of_device(CUdevice device)
{
    return (struct access){1u << device, 1u << device, 1u << device, false};
}

/* A location as a device or ON_HOST. A NUMA node must be one that this machine has. */
CUresult location_device(const CUmemLocation *location, CUdevice *device);
/* Applies what cuMemSetAccess and its kin take. `access` is left alone on failure. */
CUresult access_apply(struct access *access, const CUmemAccessDesc *changes, size_t count);
CUmemAccess_flags access_flags(const struct access *access, CUdevice device);

/* Counts `size` against a device's memory, which all processes share; nothing for ON_HOST. */
CUresult memory_charge(CUdevice device, uint64_t size);
void memory_credit(CUdevice device, uint64_t size);

#endif
