/* Questions about an address. The driver sees a chunk as virtual memory, and no allocation in it.
 */
#include <string.h>

#include "share/swap/arena.h"
#include "share/swap/virtual.h"

/* No memory is there, so the driver answers for it as it would for a gap in a chunk. */
#define NOWHERE 1
/* The driver counts its own from below. */
#define OUR_IDS (UINT64_C(1) << 62)

struct facts {
    bool is_ours, is_allocated, syncs_memops, is_exportable;
    CUdeviceptr start, chunk_start;
    uint64_t size, chunk_size, id, chunk_id;
    CUcontext context;
    CUmemoryPool pool;
};

static struct facts facts_of(CUdeviceptr address)
{
    struct chunk *chunk;
    pthread_mutex_lock(&swap.lock);
    const struct allocation *allocation = allocation_holding(address, &chunk);
    struct facts facts = {.is_ours = chunk};
    if (allocation)
        facts = (struct facts){
            .is_ours = true,
            .is_allocated = true,
            .syncs_memops = allocation->syncs_memops,
            .is_exportable = chunk->arena->kind == ARENA_PLAIN,
            .start = allocation->block->address,
            .size = allocation->size,
            .id = OUR_IDS | allocation->id,
            .chunk_start = chunk->address,
            .chunk_size = chunk->size,
            .chunk_id = OUR_IDS | chunk->id,
            .context = chunk->arena->context,
            .pool = chunk->arena->pool,
        };
    pthread_mutex_unlock(&swap.lock);
    return facts;
}

#define TELL(attribute, type, value)                                                               \
    case CU_POINTER_ATTRIBUTE_##attribute:                                                         \
        memcpy(data, &(type){value}, sizeof(type));                                                \
        return true

/* False where the driver's answer is right. */
static bool tell(const struct facts *facts, CUpointer_attribute attribute, void *data)
{
    switch (attribute) {
        TELL(CONTEXT, void *, facts->context);
        TELL(SYNC_MEMOPS, bool, facts->syncs_memops);
        TELL(BUFFER_ID, uint64_t, facts->id);
        TELL(IS_LEGACY_CUDA_IPC_CAPABLE, bool, facts->is_exportable);
        TELL(RANGE_START_ADDR, uint64_t, facts->start);
        TELL(RANGE_SIZE, uint64_t, facts->size);
        TELL(ALLOWED_HANDLE_TYPES, unsigned, 0);
        TELL(MEMPOOL_HANDLE, void *, facts->pool);
        TELL(MAPPING_SIZE, uint64_t, facts->chunk_size);
        TELL(MAPPING_BASE_ADDR, uint64_t, facts->chunk_start);
        TELL(MEMORY_BLOCK_ID, uint64_t, facts->chunk_id);
    default:
        return false;
    }
}

static CUresult get_one(void *data, CUpointer_attribute attribute, CUdeviceptr address)
{
    struct facts facts = facts_of(address);
    if (facts.is_allocated && data && tell(&facts, attribute, data))
        return CUDA_SUCCESS;
    if (attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS)
        virtual_pin_range(address, 1);
    return real.cuPointerGetAttribute(data, attribute,
                                      facts.is_ours && !facts.is_allocated ? NOWHERE : address);
}

static CUresult get_many(unsigned count, CUpointer_attribute *attributes, void **data,
                         CUdeviceptr address)
{
    struct facts facts = facts_of(address);
    bool is_gap = facts.is_ours && !facts.is_allocated;
    CUresult result =
        real.cuPointerGetAttributes(count, attributes, data, is_gap ? NOWHERE : address);
    for (unsigned i = 0; !result && facts.is_ours && i < count; i++) {
        if (!is_gap)
            tell(&facts, attributes[i], data[i]);
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_HOST_POINTER &&
                 !memcmp(data[i], &(CUdeviceptr){NOWHERE}, sizeof address))
            memcpy(data[i], &address, sizeof address);
    }
    return result;
}

/* NVIDIA's driver does not take the attribute for virtual memory, only for a whole context. */
static CUresult sync_context_memops(void)
{
    unsigned flags;
    CUresult result = real.cuCtxGetFlags(&flags);
    return result ? result : real.cuCtxSetFlags(flags | CU_CTX_SYNC_MEMOPS);
}

/* Those who register memory with a network card set this first, so that memory stays. */
static CUresult set_one(const void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    struct facts facts = facts_of(address);
    bool is_sound = value && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS;
    bool is_on = is_sound && *(const uint8_t *)value;
    if (is_on)
        virtual_pin_range(address, 1);
    if (!facts.is_allocated || !is_sound)
        return real.cuPointerSetAttribute(value, attribute, facts.is_ours ? NOWHERE : address);

    /* It is never taken back, since the neighbours in the chunk may have set it too. */
    CUresult result = CUDA_SUCCESS;
    for (uint64_t at = facts.start; is_on && !result && at < facts.start + facts.size;
         at += PIECE_BYTES - (at - facts.chunk_start) % PIECE_BYTES)
        result = real.cuPointerSetAttribute(value, attribute, at);
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        result = sync_context_memops();
    pthread_mutex_lock(&swap.lock);
    struct allocation *allocation = allocation_at(facts.start);
    if (allocation && !result)
        allocation->syncs_memops = is_on;
    pthread_mutex_unlock(&swap.lock);
    return result;
}

static CUresult get_range(CUdeviceptr *start, size_t *size, CUdeviceptr address)
{
    struct facts facts = facts_of(address);
    if (!facts.is_allocated)
        return real.cuMemGetAddressRange_v2(start, size, facts.is_ours ? NOWHERE : address);
    if (start)
        *start = facts.start;
    if (size)
        *size = facts.size;
    return CUDA_SUCCESS;
}

const struct service pointer_services[] = {
    SERVES(cuPointerGetAttribute, get_one),
    SERVES(cuPointerGetAttributes, get_many),
    SERVES(cuPointerSetAttribute, set_one),
    SERVES(cuMemGetAddressRange_v2, get_range),
    {0},
};
