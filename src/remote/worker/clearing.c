#include "remote/worker/clearing.h"

#include <stdlib.h>

#include "base/diag.h"
#include "cuda/array.h"
#include "cuda/copy.h"

#define THREADS 256
#define BLOCKS_MAX 1024

/* A memset would be held to the bounds of an allocation. */
static const char kernel_text[] =
    ".version 7.0\n.target sm_50\n.address_size 64\n"
    ".visible .entry kerf_clear(.param .u64 start, .param .u64 end) {\n"
    "  .reg .b32 %r<4>; .reg .b64 %at, %end, %step; .reg .pred %done;\n"
    "  ld.param.u64 %at, [start]; ld.param.u64 %end, [end];\n"
    "  mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x; mov.u32 %r3, %nctaid.x;\n"
    "  mad.lo.u32 %r0, %r0, %r1, %r2; mad.wide.u32 %at, %r0, 16, %at;\n"
    "  mul.lo.u32 %r1, %r1, %r3; mul.wide.u32 %step, %r1, 16; mov.u32 %r0, 0;\n"
    "again:\n"
    "  setp.ge.u64 %done, %at, %end; @%done ret;\n"
    "  st.global.v4.u32 [%at], {%r0, %r0, %r0, %r0}; add.u64 %at, %at, %step; bra again;\n"
    "}\n";

static CUkernel kernel;

static CUresult run_aside(struct job *job, CUresult (*queue)(const void *what, CUstream stream),
                          const void *what)
{
    CUstream stream;
    CUresult result = driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    if (result)
        return result;
    job_pause(job);
    result = queue(what, stream);
    CUresult waited = driver.cuStreamSynchronize(stream);
    job_resume(job);
    driver.cuStreamDestroy_v2(stream);
    return result ? result : waited;
}

static CUresult queue_memset(const void *what, CUstream stream)
{
    const struct region *range = what;
    return driver.own.cuMemsetD8Async(range->start, 0, range->size, stream);
}

CUresult clear_range(struct job *job, CUdeviceptr address, size_t size)
{
    return size ? run_aside(job, queue_memset, &(struct region){address, size}) : CUDA_SUCCESS;
}

/* A copy from pageable memory has read it by the time that it returns. */
static CUresult queue_copies(const void *what, CUstream stream)
{
    CUarray array = (CUarray)what;
    CUDA_ARRAY3D_DESCRIPTOR shape;
    CUresult result = driver.cuArray3DGetDescriptor_v2(&shape, array);
    if (result)
        return result;
    const struct array_format *format = array_format_of(shape.Format);
    if (!format || format->kind > ARRAY_FLOAT) {
        DIAG_ONCE("arrays of format %#x are refused, since the server cannot clear them",
                  shape.Format);
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    struct extent whole = array_extent(&shape);
    void *zeros = calloc(1, min_u64(box_volume(whole), TRANSFER_PIECE));
    if (!zeros)
        return CUDA_ERROR_OUT_OF_MEMORY;
    for (struct piece piece = {0}; !result && box_next(whole, TRANSFER_PIECE, &piece);) {
        struct place target = box_shift((struct place){.array = array}, &piece);
        struct place source = box_packed(zeros, piece.extent);
        CUDA_MEMCPY3D copy = copy_to_cuda(&target, &source, piece.extent);
        result = driver.own.cuMemcpy3DAsync_v2(&copy, stream);
    }
    free(zeros);
    return result;
}

CUresult clear_array(struct job *job, CUarray array)
{
    return run_aside(job, queue_copies, array);
}

/* Makes a context on the device current. It is the primary one, unless the job's is there. */
static CUresult enter(CUdevice device, bool *is_borrowed)
{
    CUdevice current;
    CUcontext primary;
    *is_borrowed = driver.cuCtxGetDevice(&current) || current != device;
    CUresult result = *is_borrowed ? driver.cuDevicePrimaryCtxRetain(&primary, device) : 0;
    if (!result && *is_borrowed && (result = driver.cuCtxPushCurrent_v2(primary)))
        driver.cuDevicePrimaryCtxRelease_v2(device);
    return result;
}

static void leave(CUdevice device, bool is_borrowed)
{
    if (!is_borrowed)
        return;
    driver.cuCtxPopCurrent_v2(&(CUcontext){0});
    driver.cuDevicePrimaryCtxRelease_v2(device);
}

static CUresult clear_mapped(struct job *job, CUmemGenericAllocationHandle handle, size_t size,
                             CUdevice device)
{
    CUdeviceptr address;
    CUresult result = driver.cuMemAddressReserve(&address, size, 0, 0, 0);
    if (result)
        return result;
    result = driver.cuMemMap(address, size, 0, handle, 0);
    if (!result) {
        CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device},
                                  CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
        result = driver.cuMemSetAccess(address, size, &access, 1);
        if (!result)
            result = clear_range(job, address, size);
        driver.cuMemUnmap(address, size);
    }
    driver.cuMemAddressFree(address, size);
    return result;
}

CUresult clear_physical(struct job *job, CUmemGenericAllocationHandle handle, size_t size,
                        CUdevice device)
{
    bool is_borrowed;
    CUresult result = enter(device, &is_borrowed);
    if (result)
        return result;
    result = clear_mapped(job, handle, size, device);
    leave(device, is_borrowed);
    return result;
}

static CUresult load_kernel(void)
{
    CUlibrary library;
    CUresult result =
        driver.own.cuLibraryLoadData(&library, kernel_text, NULL, NULL, 0, NULL, NULL, 0);
    return result ? result : driver.cuLibraryGetKernel(&kernel, library, "kerf_clear");
}

static CUresult queue_kernel(const void *what, CUstream stream)
{
    const struct region *block = what;
    uint64_t start = block->start, end = start + block->size;
    unsigned blocks = min_u64(block->size / (16 * THREADS) + 1, BLOCKS_MAX);
    return driver.own.cuLaunchKernel((CUfunction)kernel, blocks, 1, 1, THREADS, 1, 1, 0, stream,
                                     (void *[]){&start, &end}, NULL);
}

CUresult clear_block(struct job *job, struct region block, CUdevice device)
{
    bool is_borrowed;
    CUresult result = kernel ? CUDA_SUCCESS : load_kernel();
    if (result || (result = enter(device, &is_borrowed)))
        return result;
    result = run_aside(job, queue_kernel, &block);
    leave(device, is_borrowed);
    return result;
}
