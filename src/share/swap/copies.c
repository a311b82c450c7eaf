/*
 * Copies and memsets, where virtual memory would behave otherwise than plain. The driver holds them
 * only to a chunk, not to an allocation. And it reaches virtual memory that is closed to the
 * stream's device only in a copy between peers.
 */
#include "cuda/copy.h"
#include "share/swap/arena.h"

struct side {
    bool fits;
    /* Of plain memory of the layer's; else NULL and everybody. */
    CUcontext owner;
    uint64_t open_to;
};

/* Under the lock. */
static struct side side_at(CUdeviceptr start, uint64_t reach)
{
    struct chunk *chunk;
    const struct allocation *allocation = allocation_holding(start, &chunk);
    if (!allocation)
        return (struct side){!chunk || !reach, NULL, UINT64_MAX};
    const struct arena *arena = chunk->arena;
    return (struct side){reach <= allocation->block->address + allocation->size - start,
                         arena->context, arena->context ? arena->rights.writers : UINT64_MAX};
}

static struct side side_of(const struct place *place, struct extent extent)
{
    return place->type == CU_MEMORYTYPE_ARRAY ? side_at(0, 0)
                                              : side_at(box_start(place), box_reach(place, extent));
}

/* In a context that has failed, that error comes first. */
static CUresult refuse(void)
{
    CUresult result = real.cuCtxGetLimit(&(size_t){0}, CU_LIMIT_STACK_SIZE);
    return result ? result : CUDA_ERROR_INVALID_VALUE;
}

static bool has_several_devices(void)
{
    static atomic_int known;
    int count = known;
    if (UNLIKELY(!count) && !real.cuDeviceGetCount(&count))
        known = count;
    return count > 1;
}

static CUresult copy_as_peers(struct copy copy, CUcontext target, CUcontext source, bool is_linear,
                              CUstream stream)
{
    if (is_linear && copy.extent.height == 1 && copy.extent.depth == 1)
        return real.cuMemcpyPeerAsync(box_start(&copy.target), target, box_start(&copy.source),
                                      source, copy.extent.width, stream);
    struct place to = box_completed(copy.target, copy.extent);
    struct place from = box_completed(copy.source, copy.extent);
    CUDA_MEMCPY3D_PEER peer = copy_to_peer(copy_to_cuda(&to, &from, copy.extent), target, source);
    return real.cuMemcpy3DPeerAsync(&peer, stream);
}

/* False where the program's own call is to be made. */
static bool take_over(struct copy copy, bool is_async, CUstream stream, CUresult *result)
{
    if (copy.malformed || !box_volume(copy.extent))
        return false;
    pthread_mutex_lock(&swap.lock);
    struct side target = side_of(&copy.target, copy.extent);
    struct side source = side_of(&copy.source, copy.extent);
    pthread_mutex_unlock(&swap.lock);
    if (!target.fits || !source.fits) {
        *result = refuse();
        return true;
    }
    CUcontext context;
    CUdevice device;
    if (LIKELY(!has_several_devices()) || copy.target_context || copy.source_context ||
        context_of_stream(stream, &context, &device) || device >= SWAP_DEVICES ||
        (target.open_to & source.open_to) >> device & 1)
        return false;
    bool is_on_devices = target.owner && source.owner;
    *result = copy_as_peers(copy, target.owner ? target.owner : context,
                            source.owner ? source.owner : context, is_on_devices, stream);
    if (!*result && !is_async && !is_on_devices)
        *result = real.cuStreamSynchronize(stream);
    return true;
}

static bool fill_fits(struct fill fill)
{
    uint64_t reach = box_rows(size_multiply(fill.width, fill.value_size), fill.pitch, fill.height);
    pthread_mutex_lock(&swap.lock);
    bool fits = side_at(fill.address, reach).fits;
    pthread_mutex_unlock(&swap.lock);
    return fits;
}

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are names and lists
#define COPY_AS(symbol, parameters, arguments, copy, is_async, stream)                             \
    static __typeof__(symbol) *next_##symbol;                                                      \
    static CUresult serve_##symbol parameters                                                      \
    {                                                                                              \
        CUresult result;                                                                           \
        return take_over(copy, is_async, stream, &result) ? result : next_##symbol arguments;      \
    }
#define FILL_AS(symbol, parameters, arguments, fill)                                               \
    static __typeof__(symbol) *next_##symbol;                                                      \
    static CUresult serve_##symbol parameters                                                      \
    {                                                                                              \
        return fill_fits(fill) ? next_##symbol arguments : refuse();                               \
    }
#define COPY(symbol, suffix, name, parameters, arguments, copy, is_async, stream)                  \
    COPY_AS(symbol, parameters, arguments, copy, is_async, stream)                                 \
    COPY_AS(symbol##suffix, parameters, arguments, copy, is_async, per_thread(stream))
#define FILL(symbol, suffix, name, parameters, arguments, fill, ...)                               \
    FILL_AS(symbol, parameters, arguments, fill)                                                   \
    FILL_AS(symbol##suffix, parameters, arguments, fill)
#define ROW(symbol) {#symbol, serve_##symbol, &next_##symbol},
#define ROWS(symbol, suffix, ...) ROW(symbol) ROW(symbol##suffix)
// NOLINTEND(bugprone-macro-parentheses)

CUDA_COPIES(COPY)
CUDA_FILLS(FILL)

const struct service copy_services[] = {CUDA_COPIES(ROWS) CUDA_FILLS(ROWS){0}};
