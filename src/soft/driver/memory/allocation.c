#include "soft/driver/memory/allocation.h"

#include <stdlib.h>

#include "base/spans.h"
#include "soft/driver/memory/ipc_table.h"

static struct spans tree;
/*
 * Changing the tree takes this as well as the driver's lock, and reading takes either. Observers
 * cannot take the driver's lock, since its holder may be waiting for their kernel to move on.
 */
static pthread_rwlock_t tree_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

CUresult allocation_add(struct allocation *allocation)
{
    allocation->id = driver_new_id();
    pthread_rwlock_wrlock(&tree_lock);
    int error = spans_insert(&tree, allocation->address, max_u64(allocation->size, 1), allocation);
    pthread_rwlock_unlock(&tree_lock);
    REQUIRE_MEMORY(!error);
    return CUDA_SUCCESS;
}

CUresult allocation_add_mapped(struct allocation *allocation, struct mapping *mapping)
{
    allocation->mapping = mapping;
    TRY(mapping_add(mapping));
    CUresult result = allocation_add(allocation);
    if (result != CUDA_SUCCESS)
        mapping_remove(mapping);
    return result;
}

void allocation_grow(struct allocation *allocation, uint64_t size)
{
    pthread_rwlock_wrlock(&tree_lock);
    allocation->size = max_u64(allocation->size, size);
    spans_set(&tree, (struct span){.start = allocation->address,
                                   .end = allocation->address + allocation->size,
                                   .value = (uintptr_t)allocation});
    pthread_rwlock_unlock(&tree_lock);
}

void allocation_remove(struct allocation *allocation)
{
    pthread_rwlock_wrlock(&tree_lock);
    spans_remove(&tree, allocation->address);
    pthread_rwlock_unlock(&tree_lock);
    object_withdraw(&allocation->object);
    if (allocation->export)
        ipc_revoke(allocation->export);
    free(allocation->advice);
}

struct allocation *allocation_overlapping(uint64_t address, uint64_t size)
{
    return spans_find(&tree, address, size);
}

void *allocation_at(uint64_t address, enum allocation_kind kind)
{
    struct allocation *allocation = allocation_holding(address);
    return allocation && allocation->address == address && allocation->kind == kind ? allocation
                                                                                    : NULL;
}

bool allocation_covers(const struct allocation *first, uint64_t address, uint64_t size)
{
    const struct allocation *allocation = first;
    while (allocation && allocation->kind == first->kind) {
        uint64_t end = allocation->address + allocation->size;
        if (size <= end - address)
            return true;
        allocation = first->kind == ALLOCATION_VIRTUAL ? allocation_holding(end) : NULL;
    }
    return false;
}

bool allocation_describe(uint64_t address, struct observed_memory *memory)
{
    pthread_rwlock_rdlock(&tree_lock);
    const struct allocation *allocation = allocation_holding(address);
    if (allocation)
        *memory = (struct observed_memory){
            .address = allocation->address,
            .size = allocation->size,
            .owner = allocation->name ? OBSERVED_VARIABLE : OBSERVED_ALLOCATION,
            .name = allocation->name,
        };
    pthread_rwlock_unlock(&tree_lock);
    return allocation;
}
