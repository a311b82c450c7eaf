/* Contexts. Which one is current is known here alone, so asking and switching cost nothing. */
#include "base/array.h"
#include "remote/client/cache.h"
#include "remote/client/devices.h"

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    CLIENT_REQUIRE(pctx);
    *pctx = (CUcontext)this_thread.current;
    return CUDA_SUCCESS;
}

static CUresult device_of(uint64_t id, CUdevice *device)
{
    client_lock();
    const struct object *context = objects_get_kind(&client.objects, KIND_CONTEXT, id);
    if (context) {
        *device = context->device;
        client.servers[context->server].any_context = id;
    }
    client_unlock();
    if (context)
        return CUDA_SUCCESS;
    bool was_current = id && id == this_thread.current;
    return was_current ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_ERROR_INVALID_CONTEXT;
}

static bool is_context(CUcontext context)
{
    return !device_of((uint64_t)context, &(CUdevice){0});
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext ctx)
{
    CLIENT_REQUIRE(device);
    return device_of(ctx ? (uint64_t)ctx : this_thread.current, device);
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return cuCtxGetDevice_v2(device, NULL);
}

CUresult cuCtxPushCurrent_v2(CUcontext ctx)
{
    CLIENT_REQUIRE(ctx);
    struct thread *thread = &this_thread;
    if (!is_context(ctx))
        return CUDA_ERROR_INVALID_CONTEXT;
    thread_count();
    if (ARRAY_RESERVE(thread->under, thread->capacity, thread->depth + 1))
        return CUDA_ERROR_OUT_OF_MEMORY;
    thread->under[thread->depth++] = thread->current;
    thread->current = (uint64_t)ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *pctx)
{
    struct thread *thread = &this_thread;
    if (client.state || !thread->current)
        return client_refuse(CUDA_ERROR_INVALID_CONTEXT);
    if (pctx)
        *pctx = (CUcontext)thread->current;
    thread->current = thread->depth ? thread->under[--thread->depth] : 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    CLIENT_REQUIRE(true);
    if (!ctx)
        return this_thread.current ? cuCtxPopCurrent_v2(NULL) : CUDA_SUCCESS;
    if (!is_context(ctx))
        return CUDA_ERROR_INVALID_CONTEXT;
    thread_count();
    this_thread.current = (uint64_t)ctx;
    return CUDA_SUCCESS;
}

static void set_device(CUcontext context, CUdevice device, bool is_primary)
{
    client_lock();
    struct object *object = objects_get(&client.objects, (uint64_t)context);
    if (object) {
        object->device = device;
        object->inactive = false;
    }
    if (is_primary) {
        client.devices[device].primary = (uint64_t)context;
        client.devices[device].primary_references++;
    }
    client_unlock();
}

static CUresult with_flags(CUresult result, unsigned flags)
{
    if (!result && (flags & CU_CTX_SYNC_MEMOPS))
        client.syncs_memops = true;
    return result;
}

CUresult cuCtxSetFlags(unsigned int flags)
{
    return with_flags(send_cuCtxSetFlags(NULL, flags), flags);
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice dev, unsigned int flags)
{
    return with_flags(send_cuDevicePrimaryCtxSetFlags_v2(NULL, dev, flags), flags);
}

CUresult cuCtxCreate_v4(CUcontext *pctx, CUctxCreateParams *params, unsigned int flags,
                        CUdevice dev)
{
    CLIENT_REQUIRE(pctx);
    if (params && params->cigParams)
        return api_unsupported("a context shared with graphics, on a server");
    if (params && params->execAffinityParams && params->numExecAffinityParams)
        return api_unsupported("a context with execution affinity, on a server");
    CUresult result = devices_fetch_attributes(dev);
    if (!result)
        result = with_flags(send_remote_create_context(NULL, pctx, flags, dev), flags);
    if (result)
        return result;
    set_device(*pctx, dev, false);
    return cuCtxPushCurrent_v2(*pctx);
}

CUresult cuCtxDestroy_v2(CUcontext ctx)
{
    CLIENT_REQUIRE(ctx);
    CUresult result = send_cuCtxDestroy_v2(NULL, ctx);
    if (!result && this_thread.current == (uint64_t)ctx)
        cuCtxPopCurrent_v2(NULL);
    return result;
}

/* Adds to the current context's count of users, and says whether that took the last away. */
static CUresult count_users(int change, bool *was_last)
{
    client_lock();
    struct object *context = objects_get(&client.objects, this_thread.current);
    if (context) {
        *was_last = context->references == 1 && change < 0;
        context->references += *was_last ? 0 : change;
    }
    client_unlock();
    return context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxAttach(CUcontext *pctx, unsigned int flags)
{
    CLIENT_REQUIRE(pctx && !flags);
    CUresult result = count_users(1, &(bool){0});
    return result ? result : cuCtxGetCurrent(pctx);
}

CUresult cuCtxDetach(CUcontext ctx)
{
    if (client.state || (uint64_t)ctx != this_thread.current)
        return client_refuse(CUDA_ERROR_INVALID_CONTEXT);
    bool was_last = false;
    CUresult result = count_users(-1, &was_last);
    return was_last ? cuCtxDestroy_v2(ctx) : result;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    CLIENT_REQUIRE(pctx);
    CUresult result = devices_fetch_attributes(dev);
    if (!result)
        result = send_cuDevicePrimaryCtxRetain(NULL, pctx, dev);
    if (!result)
        set_device(*pctx, dev, true);
    return result;
}

static CUresult emptied(CUresult result, CUdevice dev, bool is_release)
{
    if (result)
        return result;
    client_lock();
    struct device *device = &client.devices[dev];
    bool is_last = is_release && device->primary_references && !--device->primary_references;
    struct object *primary = objects_get(&client.objects, device->primary);
    if (primary && (is_last || !is_release)) {
        objects_clear_context(&client.objects, primary->id);
        primary->inactive = true;
    }
    cache_forget();
    client_unlock();
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice dev)
{
    return emptied(send_cuDevicePrimaryCtxRelease_v2(NULL, dev), dev, true);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice dev)
{
    return emptied(send_cuDevicePrimaryCtxReset_v2(NULL, dev), dev, false);
}

CUresult cuCtxEnablePeerAccess(CUcontext peerContext, unsigned int Flags)
{
    CLIENT_REQUIRE(true);
    CUdevice own, peer;
    if (!device_of(this_thread.current, &own) && !device_of((uint64_t)peerContext, &peer) &&
        client.devices[own].server != client.devices[peer].server)
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    return send_cuCtxEnablePeerAccess(NULL, peerContext, Flags);
}
