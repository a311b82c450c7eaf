/*
 * Sharing with the tenant's other clients. Where CUDA gives a handle or a descriptor, the program
 * gets one that holds a worker's voucher, and can pass it on as it would the driver's own.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "remote/client/call.h"

/* The last character is the version of the format. */
#define MAGIC "kerfvou1"

/* What a handle or a file holds. It has no padding, since programs compare handles. */
struct token {
    char magic[sizeof MAGIC - 1];
    uint64_t worker, secret[2], zero[4];
};

_Static_assert(sizeof(struct token) == CU_IPC_HANDLE_SIZE &&
                   sizeof(struct token) == sizeof(CUmemPoolPtrExportData),
               "a token fills a handle");

static void write_token(void *bytes, const struct voucher *voucher)
{
    struct token token = {MAGIC, voucher->worker, {voucher->secret[0], voucher->secret[1]}, {0}};
    memcpy(bytes, &token, sizeof token);
}

static bool read_token(const void *bytes, struct voucher *voucher)
{
    struct token token, sound;
    memcpy(&token, bytes, sizeof token);
    *voucher = (struct voucher){(int32_t)token.worker, {token.secret[0], token.secret[1]}};
    write_token(&sound, voucher);
    return memcmp(&token, &sound, sizeof token) == 0;
}

/* Another process may look as soon as a blocking copy has returned, so none may stay queued. */
static CUresult memory_shared(CUresult result)
{
    if (!result)
        client.syncs_memops = true;
    return result;
}

static void event_shared(CUevent event)
{
    client_lock();
    struct object *object = objects_get(&client.objects, (uint64_t)event);
    if (object)
        object->is_shared = true;
    client_unlock();
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *pHandle, CUdeviceptr dptr)
{
    CLIENT_REQUIRE(pHandle);
    struct voucher voucher;
    CUresult result = memory_shared(send_remote_offer_memory(NULL, dptr, &voucher));
    if (!result)
        write_token(pHandle, &voucher);
    return result;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned int Flags)
{
    CLIENT_REQUIRE(pdptr);
    struct voucher voucher;
    if (!read_token(&handle, &voucher))
        return CUDA_ERROR_INVALID_HANDLE;
    return memory_shared(send_remote_open_memory(NULL, &voucher, Flags, pdptr, &(size_t){0}));
}

CUresult cuIpcGetEventHandle(CUipcEventHandle *pHandle, CUevent event)
{
    CLIENT_REQUIRE(pHandle);
    struct voucher voucher;
    CUresult result = send_remote_offer_event(NULL, event, &voucher);
    if (result)
        return result;
    event_shared(event);
    write_token(pHandle, &voucher);
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenEventHandle(CUevent *phEvent, CUipcEventHandle handle)
{
    CLIENT_REQUIRE(phEvent);
    struct voucher voucher;
    if (!read_token(&handle, &voucher))
        return CUDA_ERROR_INVALID_HANDLE;
    CUresult result = send_remote_open_event(NULL, phEvent, &voucher);
    if (!result)
        event_shared(*phEvent);
    return result;
}

static CUresult check_type(CUmemAllocationHandleType type)
{
    if (client.state || type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return client.state;
    return type ? api_unsupported("a shareable handle other than a file descriptor, on a server")
                : CUDA_ERROR_INVALID_VALUE;
}

static CUresult write_file(int *descriptor, const struct voucher *voucher)
{
    struct token token;
    write_token(&token, voucher);
    int file = memfd_create("kerf-voucher", MFD_CLOEXEC);
    if (file >= 0 && write(file, &token, sizeof token) == sizeof token) {
        *descriptor = file;
        return CUDA_SUCCESS;
    }
    if (file >= 0)
        close(file);
    return CUDA_ERROR_OPERATING_SYSTEM;
}

static CUresult read_file(const void *handle, CUmemAllocationHandleType type,
                          struct voucher *voucher)
{
    struct token token;
    CUresult result = check_type(type);
    if (!result && (pread((int)(intptr_t)handle, &token, sizeof token, 0) != sizeof token ||
                    !read_token(&token, voucher)))
        return CUDA_ERROR_INVALID_VALUE;
    return result;
}

CUresult cuMemExportToShareableHandle(void *shareableHandle, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType handleType,
                                      unsigned long long flags)
{
    CLIENT_REQUIRE(shareableHandle && !flags);
    struct voucher voucher;
    CUresult result = check_type(handleType);
    if (!result)
        result = memory_shared(send_remote_offer_allocation(NULL, handle, &voucher));
    return result ? result : write_file(shareableHandle, &voucher);
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle,
                                        CUmemAllocationHandleType shHandleType)
{
    struct voucher voucher;
    CUresult result = read_file(osHandle, shHandleType, &voucher);
    return result ? result : memory_shared(send_remote_open_allocation(NULL, &voucher, handle));
}

CUresult cuMemPoolExportToShareableHandle(void *handle_out, CUmemoryPool pool,
                                          CUmemAllocationHandleType handleType,
                                          unsigned long long flags)
{
    CLIENT_REQUIRE(handle_out && !flags);
    struct voucher voucher;
    CUresult result = check_type(handleType);
    if (!result)
        result = send_remote_offer_pool(NULL, pool, &voucher);
    return result ? result : write_file(handle_out, &voucher);
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool *pool_out, void *handle,
                                            CUmemAllocationHandleType handleType,
                                            unsigned long long flags)
{
    CLIENT_REQUIRE(!flags);
    struct voucher voucher;
    CUresult result = read_file(handle, handleType, &voucher);
    return result ? result : send_remote_open_pool(NULL, pool_out, &voucher);
}

CUresult cuMemPoolExportPointer(CUmemPoolPtrExportData *shareData_out, CUdeviceptr ptr)
{
    CLIENT_REQUIRE(shareData_out);
    struct voucher voucher;
    CUresult result = memory_shared(send_remote_offer_pool_memory(NULL, ptr, &voucher));
    if (!result)
        write_token(shareData_out, &voucher);
    return result;
}

CUresult cuMemPoolImportPointer(CUdeviceptr *ptr_out, CUmemoryPool pool,
                                CUmemPoolPtrExportData *shareData)
{
    struct voucher voucher;
    CLIENT_REQUIRE(shareData && read_token(shareData, &voucher));
    return memory_shared(send_remote_open_pool_memory(NULL, pool, &voucher, ptr_out, &(size_t){0}));
}
