#include "libs/runtime/copy.h"

#include "libs/runtime/context.h"
#include "libs/runtime/registry.h"

cudaError_t copy_linear(void *to, const void *from, size_t count, enum cudaMemcpyKind kind,
                        struct order order)
{
    if ((unsigned)kind > cudaMemcpyDefault)
        return cudaErrorInvalidMemcpyDirection;
    if (!count)
        return cudaSuccess;
    if (!to || !from)
        return cudaErrorInvalidValue;

    switch (kind) {
    case cudaMemcpyHostToDevice:
        return DRIVER_IN_ORDER(order, cuMemcpyHtoD, (CUdeviceptr)to, from, count);
    case cudaMemcpyDeviceToHost:
        return DRIVER_IN_ORDER(order, cuMemcpyDtoH, to, (CUdeviceptr)from, count);
    case cudaMemcpyDeviceToDevice:
        return DRIVER_IN_ORDER(order, cuMemcpyDtoD, (CUdeviceptr)to, (CUdeviceptr)from, count);
    default:
        return DRIVER_IN_ORDER(order, cuMemcpy, (CUdeviceptr)to, (CUdeviceptr)from, count);
    }
}

cudaError_t copy_peer(void *to, int to_device, const void *from, int from_device, size_t count,
                      struct order order)
{
    CUcontext to_context, from_context;
    TRY(context_primary(to_device, &to_context));
    TRY(context_primary(from_device, &from_context));
    if (!count)
        return cudaSuccess;
    return DRIVER_IN_ORDER(order, cuMemcpyPeer, (CUdeviceptr)to, to_context, (CUdeviceptr)from,
                           from_context, count);
}

cudaError_t copy_symbol_range(const void *shadow, size_t count, size_t offset,
                              enum cudaMemcpyKind kind, enum cudaMemcpyKind host_kind,
                              void **pointer)
{
    CUdeviceptr address;
    size_t size;
    TRY(registry_variable(shadow, &address, &size));
    if (offset > size || count > size - offset)
        return cudaErrorInvalidValue;
    if (kind != host_kind && kind != cudaMemcpyDeviceToDevice && kind != cudaMemcpyDefault)
        return cudaErrorInvalidMemcpyDirection;
    *pointer = (void *)(address + offset);
    return cudaSuccess;
}

cudaError_t copy_to_symbol(const void *shadow, const void *from, size_t count, size_t offset,
                           enum cudaMemcpyKind kind, struct order order)
{
    void *to;
    TRY(copy_symbol_range(shadow, count, offset, kind, cudaMemcpyHostToDevice, &to));
    return copy_linear(to, from, count, kind, order);
}

cudaError_t copy_from_symbol(void *to, const void *shadow, size_t count, size_t offset,
                             enum cudaMemcpyKind kind, struct order order)
{
    void *from;
    TRY(copy_symbol_range(shadow, count, offset, kind, cudaMemcpyDeviceToHost, &from));
    return copy_linear(to, from, count, kind, order);
}

cudaError_t copy_batch_12(void **to, void **from, size_t *sizes, size_t count,
                          struct cudaMemcpyAttributes *attributes, size_t *starts,
                          size_t attribute_count, size_t *failed, cudaStream_t stream)
{
    if (failed)
        *failed = SIZE_MAX;
    return DRIVER(cuMemcpyBatchAsync, SAME_LAYOUT(CUdeviceptr *, to),
                  SAME_LAYOUT(CUdeviceptr *, from), sizes, count,
                  SAME_LAYOUT(CUmemcpyAttributes *, attributes), starts, attribute_count, stream);
}

cudaError_t copy_3d_batch_12(size_t count, struct cudaMemcpy3DBatchOp *copies, size_t *failed,
                             unsigned long long flags, cudaStream_t stream)
{
    if (failed)
        *failed = SIZE_MAX;
    return DRIVER(cuMemcpy3DBatchAsync, count, SAME_LAYOUT(CUDA_MEMCPY3D_BATCH_OP *, copies), flags,
                  stream);
}

cudaError_t fill_linear(void *to, int value, size_t count, struct order order)
{
    if (!count)
        return cudaSuccess;
    return DRIVER_IN_ORDER(order, cuMemsetD8, (CUdeviceptr)to, (unsigned char)value, count);
}

cudaError_t fill_2d(void *to, size_t pitch, int value, size_t width, size_t height,
                    struct order order)
{
    if (!width || !height)
        return cudaSuccess;
    return DRIVER_IN_ORDER(order, cuMemsetD2D8, (CUdeviceptr)to, pitch, (unsigned char)value, width,
                           height);
}

cudaError_t fill_3d(struct cudaPitchedPtr to, int value, struct cudaExtent extent,
                    struct order order)
{
    if (!extent.width || !extent.height || !extent.depth)
        return cudaSuccess;
    size_t rows;
    if (__builtin_mul_overflow(extent.height, extent.depth, &rows) ||
        (extent.depth > 1 && extent.height > to.ysize))
        return cudaErrorInvalidValue;
    if (extent.height == to.ysize)
        return fill_2d(to.ptr, to.pitch, value, extent.width, rows, order);

    for (size_t z = 0; z < extent.depth; z++) {
        void *slice = (void *)((uintptr_t)to.ptr + z * to.pitch * to.ysize);
        TRY(fill_2d(slice, to.pitch, value, extent.width, extent.height, order));
    }
    return cudaSuccess;
}
