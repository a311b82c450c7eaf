#include "soft/driver/memory/mapping.h"

#include <stdio.h>
#include <unistd.h>

#include "soft/engine/exec.h"

static struct list mappings = LIST_EMPTY_INIT(mappings);

unsigned mapping_permissions(const struct mapping *mapping, const struct context *context)
{
    const struct access *access = &mapping->access;
    uint32_t bit = 1u << context->device;
    if ((access->writers & bit) || (access->through_peers & context->peers))
        return EXEC_READ | EXEC_WRITE;
    return access->readers & bit ? EXEC_READ : 0;
}

static CUresult show(const struct mapping *mapping, const struct context *context)
{
    unsigned allowed = mapping_permissions(mapping, context);
    if (allowed)
        REQUIRE_MEMORY(exec_space_map(context->space, mapping->address, mapping->size, allowed) ==
                       0);
    else
        exec_space_unmap(context->space, mapping->address, mapping->size);
    return CUDA_SUCCESS;
}

CUresult mapping_update(struct mapping *mapping)
{
    list_for_each (context, &driver.contexts, struct context, link)
        TRY(show(mapping, context));
    return CUDA_SUCCESS;
}

CUresult mapping_add(struct mapping *mapping)
{
    mapping->id = driver_new_id();
    list_append(&mappings, &mapping->link);
    list_for_each (context, &driver.contexts, struct context, link) {
        if (mapping_permissions(mapping, context) && show(mapping, context) != CUDA_SUCCESS) {
            mapping_remove(mapping);
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
    }
    return CUDA_SUCCESS;
}

/* Ranges that a program registers may share their first or last page with another. */
static void restore_neighbours(const struct mapping *removed)
{
    uint64_t start = removed->address & ~(uint64_t)(EXEC_PAGE_SIZE - 1);
    uint64_t end = align_up(removed->address + removed->size, EXEC_PAGE_SIZE);
    if (end - start == removed->size)
        return;
    list_for_each (mapping, &mappings, struct mapping, link) {
        if (mapping->address < end && mapping->address + mapping->size > start)
            mapping_update(mapping);
    }
}

void mapping_remove(struct mapping *mapping)
{
    list_remove(&mapping->link);
    list_for_each (context, &driver.contexts, struct context, link) {
        if (mapping_permissions(mapping, context))
            exec_space_unmap(context->space, mapping->address, mapping->size);
    }
    restore_neighbours(mapping);
}

CUresult mapping_update_context(struct context *context)
{
    list_for_each (mapping, &mappings, struct mapping, link)
        TRY(show(mapping, context));
    return CUDA_SUCCESS;
}

/* A kernel without NUMA lists no nodes, and CUDA then has node 0. */
static bool has_numa_node(int node)
{
    char path[64];
    snprintf(path, sizeof path, "/sys/devices/system/node/node%d", node);
    return node == 0 || access(path, F_OK) == 0;
}

CUresult location_device(const CUmemLocation *location, CUdevice *device)
{
    REQUIRE(location && location->type >= CU_MEM_LOCATION_TYPE_DEVICE &&
            location->type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT);
    if (location->type == CU_MEM_LOCATION_TYPE_DEVICE)
        REQUIRE_DEVICE(location->id);
    REQUIRE(location->type != CU_MEM_LOCATION_TYPE_HOST_NUMA || has_numa_node(location->id));
    *device = location->type == CU_MEM_LOCATION_TYPE_DEVICE ? location->id : ON_HOST;
    return CUDA_SUCCESS;
}

CUresult access_apply(struct access *access, const CUmemAccessDesc *changes, size_t count)
{
    REQUIRE(changes || !count);
    struct access changed = *access;
    for (size_t i = 0; i < count; i++) {
        CUdevice device = ON_HOST;
        CUmemAccess_flags flags = changes[i].flags;
        bool write = flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        bool read = write || flags == CU_MEM_ACCESS_FLAGS_PROT_READ;
        REQUIRE(read || flags == CU_MEM_ACCESS_FLAGS_PROT_NONE);
        /* The number of a NUMA node counts for nothing here. */
        if (changes[i].location.type != CU_MEM_LOCATION_TYPE_HOST_NUMA)
            TRY(location_device(&changes[i].location, &device));
        if (device == ON_HOST) {
            changed.host = read;
            continue;
        }
        changed.readers = (changed.readers & ~(1u << device)) | (uint32_t)read << device;
        changed.writers = (changed.writers & ~(1u << device)) | (uint32_t)write << device;
    }
    *access = changed;
    return CUDA_SUCCESS;
}

CUmemAccess_flags access_flags(const struct access *access, CUdevice device)
{
    if (device == ON_HOST ? access->host : access->writers & (1u << device))
        return CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    if (device != ON_HOST && (access->readers & (1u << device)))
        return CU_MEM_ACCESS_FLAGS_PROT_READ;
    return CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

CUresult memory_charge(CUdevice device, uint64_t size)
{
    if (device == ON_HOST)
        REQUIRE_MEMORY(size / getpagesize() <= (uint64_t)sysconf(_SC_PHYS_PAGES));
    else
        REQUIRE_MEMORY(board_charge(driver.board, driver.device_index[device], size));
    return CUDA_SUCCESS;
}

void memory_credit(CUdevice device, uint64_t size)
{
    if (device != ON_HOST)
        board_credit(driver.board, driver.device_index[device], size);
}
