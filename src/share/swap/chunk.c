#include "share/swap/chunk.h"

#include <stdlib.h>

#include "share/swap/contexts.h"
#include "share/tenant/tenant_state.h"

static CUresult new_memory(void *unused, struct swap_device *device, uint64_t size,
                           struct backing **backing)
{
    const CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {CU_MEM_LOCATION_TYPE_DEVICE, device->ordinal},
        .allocFlags.gpuDirectRDMACapable = device->serves_rdma,
    };
    return backing_create(device, size, &properties, backing);
}

static uint64_t piece_size(const struct swap_device *device)
{
    return max_u64(PIECE_BYTES, device->granule);
}

static CUresult add_piece(struct chunk *chunk, struct swap_device *device, struct rights rights,
                          piece_source *source, void *context)
{
    struct view *view = &chunk->views[chunk->view_count];
    uint64_t offset = chunk->view_count * piece_size(device);
    *view = (struct view){.address = chunk->address + offset,
                          .size = min_u64(chunk->size - offset, piece_size(device)),
                          .rights = rights};
    CUresult result = source(context, device, view->size, &view->backing);
    if (result)
        return result;
    if ((result = view_map(view))) {
        backing_free(view->backing);
        return result;
    }
    list_append(&view->backing->views, &view->link);
    chunk->view_count++;
    return CUDA_SUCCESS;
}

CUresult chunk_create(struct swap_device *device, uint64_t size, struct rights rights,
                      piece_source *source, void *context, struct chunk **created)
{
    /* Finding that out piece by piece would fill the device for a moment. */
    if (!source && (size > device->budget->total_bytes ||
                    (size > PIECE_BYTES && size > context_free_bytes(device->ordinal))))
        return CUDA_ERROR_OUT_OF_MEMORY;
    size_t count = (size - 1) / piece_size(device) + 1;
    struct chunk *chunk = calloc(1, sizeof *chunk + count * sizeof *chunk->views);
    if (!chunk)
        return CUDA_ERROR_OUT_OF_MEMORY;
    chunk->size = size;
    CUresult result = real.cuMemAddressReserve(&chunk->address, size, device->granule, 0, 0);
    if (result) {
        free(chunk);
        return result;
    }
    while (!result && chunk->view_count < count)
        result = add_piece(chunk, device, rights, source ? source : new_memory, context);
    if (result)
        chunk_destroy(chunk);
    else
        *created = chunk;
    return result;
}

void chunk_destroy(struct chunk *chunk)
{
    for (size_t i = 0; i < chunk->view_count; i++) {
        if (!chunk->views[i].backing->stash)
            real.cuMemUnmap(chunk->views[i].address, chunk->views[i].size);
        backing_free(chunk->views[i].backing);
    }
    real.cuMemAddressFree(chunk->address, chunk->size);
    free(chunk->smalls);
    free(chunk);
}

CUresult chunk_set_rights(struct chunk *chunk, struct rights rights)
{
    CUresult result = rights_apply(chunk->address, chunk->size, chunk->views->rights, rights);
    for (size_t i = 0; !result && i < chunk->view_count; i++)
        chunk->views[i].rights = rights;
    return result;
}

void chunk_pin(struct chunk *chunk)
{
    for (size_t i = 0; i < chunk->view_count; i++)
        backing_pin(chunk->views[i].backing);
}
