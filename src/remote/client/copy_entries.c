/* The entry points that copy or fill. */
#include "remote/client/call.h"
#include "remote/client/copy.h"
#include "remote/client/space.h"

static CUresult wait_for_other(CUcontext context)
{
    bool is_other = context && (uint64_t)context != this_thread.current;
    return is_other ? cuCtxSynchronize_v2(context) : CUDA_SUCCESS;
}

/* A blocking copy between peers is in order with the work of both their contexts. */
static CUresult submit(struct copy copy, bool is_async, CUstream stream)
{
    if (is_async || !(copy.target_context || copy.source_context))
        return copy_run(&copy, is_async, stream);
    CUresult result = wait_for_other(copy.target_context);
    if (!result)
        result = wait_for_other(copy.source_context);
    if (!result)
        result = copy_run(&copy, false, NULL);
    return result ? result : cuStreamSynchronize(NULL);
}

#define ENTRY_POINT(symbol, suffix, name, parameters, arguments, copy, is_async, stream)           \
    CUresult symbol parameters                                                                     \
    {                                                                                              \
        return submit(copy, is_async, stream);                                                     \
    }
CUDA_COPIES(ENTRY_POINT)

/* A memset waits only where the host could look at the result. */
static CUresult filled(CUdeviceptr address, CUresult result)
{
    if (result)
        return result;
    client_lock();
    const struct object *memory = objects_memory_at(&client.objects, address);
    bool is_visible = memory && (memory_is_host(memory) || memory_is_mirrored(memory));
    client_unlock();
    return is_visible || client.syncs_memops ? cuStreamSynchronize(NULL) : CUDA_SUCCESS;
}

#define MEMSETS(bits, type)                                                                        \
    CUresult cuMemsetD##bits##_v2(CUdeviceptr address, type value, size_t count)                   \
    {                                                                                              \
        return filled(address, cuMemsetD##bits##Async(address, value, count, NULL));               \
    }                                                                                              \
    CUresult cuMemsetD2D##bits##_v2(CUdeviceptr address, size_t pitch, type value, size_t width,   \
                                    size_t height)                                                 \
    {                                                                                              \
        return filled(address,                                                                     \
                      cuMemsetD2D##bits##Async(address, pitch, value, width, height, NULL));       \
    }

MEMSETS(8, unsigned char)
MEMSETS(16, unsigned short)
MEMSETS(32, unsigned int)
