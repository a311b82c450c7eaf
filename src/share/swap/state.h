/* Private to this folder: all that the layer knows about its process, and the driver under it. */
#ifndef KERF_SHARE_SWAP_STATE_H
#define KERF_SHARE_SWAP_STATE_H

#include "base/map.h"
#include "base/spans.h"
#include "cuda/open.h"
#include "share/ledger/roster.h"
#include "share/swap/swap.h"

#define SWAP_DEVICES 64

#define SWAP_DRIVER_CALLS(X)                                                                       \
    X(cuCtxDisablePeerAccess)                                                                      \
    X(cuCtxEnablePeerAccess)                                                                       \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxGetFlags)                                                                               \
    X(cuCtxGetLimit)                                                                               \
    X(cuCtxPopCurrent_v2)                                                                          \
    X(cuCtxPushCurrent_v2)                                                                         \
    X(cuCtxRecordEvent)                                                                            \
    X(cuCtxSetFlags)                                                                               \
    X(cuCtxSynchronize)                                                                            \
    X(cuCtxSynchronize_v2)                                                                         \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGetDefaultMemPool)                                                                   \
    X(cuDeviceGetMemPool)                                                                          \
    X(cuDevicePrimaryCtxGetState)                                                                  \
    X(cuDevicePrimaryCtxRelease_v2)                                                                \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy_v2)                                                                           \
    X(cuEventQuery)                                                                                \
    X(cuEventRecord)                                                                               \
    X(cuEventSynchronize)                                                                          \
    X(cuIpcCloseMemHandle)                                                                         \
    X(cuIpcGetMemHandle)                                                                           \
    X(cuIpcOpenMemHandle_v2)                                                                       \
    X(cuMemAddressFree)                                                                            \
    X(cuMemAddressReserve)                                                                         \
    X(cuMemAllocAsync)                                                                             \
    X(cuMemAllocFromPoolAsync)                                                                     \
    X(cuMemCreate)                                                                                 \
    X(cuMemExportToShareableHandle)                                                                \
    X(cuMemFreeAsync)                                                                              \
    X(cuMemFree_v2)                                                                                \
    X(cuMemGetAccess)                                                                              \
    X(cuMemGetAddressRange_v2)                                                                     \
    X(cuMemGetAllocationGranularity)                                                               \
    X(cuMemGetAllocationPropertiesFromHandle)                                                      \
    X(cuMemGetHandleForAddressRange)                                                               \
    X(cuMemGetInfo_v2)                                                                             \
    X(cuMemHostRegister_v2)                                                                        \
    X(cuMemHostUnregister)                                                                         \
    X(cuMemImportFromShareableHandle)                                                              \
    X(cuMemMap)                                                                                    \
    X(cuMemPoolCreate)                                                                             \
    X(cuMemPoolDestroy)                                                                            \
    X(cuMemPoolGetAttribute)                                                                       \
    X(cuMemPoolSetAccess)                                                                          \
    X(cuMemPoolSetAttribute)                                                                       \
    X(cuMemPoolTrimTo)                                                                             \
    X(cuMemRelease)                                                                                \
    X(cuMemRetainAllocationHandle)                                                                 \
    X(cuMemSetAccess)                                                                              \
    X(cuMemUnmap)                                                                                  \
    X(cuMemcpy3DPeerAsync)                                                                         \
    X(cuMemcpyDtoHAsync_v2)                                                                        \
    X(cuMemcpyHtoDAsync_v2)                                                                        \
    X(cuMemcpyPeerAsync)                                                                           \
    X(cuMemsetD8Async)                                                                             \
    X(cuMulticastBindAddr)                                                                         \
    X(cuMulticastBindMem)                                                                          \
    X(cuPointerGetAttribute)                                                                       \
    X(cuPointerGetAttributes)                                                                      \
    X(cuPointerSetAttribute)                                                                       \
    X(cuStreamBeginCaptureToGraph)                                                                 \
    X(cuStreamBeginCapture_v2)                                                                     \
    X(cuStreamDestroy_v2)                                                                          \
    X(cuStreamEndCapture)                                                                          \
    X(cuStreamGetCtx)                                                                              \
    X(cuStreamGetId)                                                                               \
    X(cuStreamIsCapturing)                                                                         \
    X(cuStreamSynchronize)                                                                         \
    X(cuStreamSynchronize_ptsz)                                                                    \
    X(cuStreamWaitEvent)                                                                           \
    X(cuThreadExchangeStreamCaptureMode)

/* The driver's own. One that it lacks returns CUDA_ERROR_NOT_SUPPORTED. */
extern struct swap_driver {
    SWAP_DRIVER_CALLS(CUDA_MEMBER)
} real __attribute__((visibility("hidden")));

struct swap_device {
    struct tenant_device *_Atomic budget; /* NULL until the device is met; then the next are set */
    CUdevice ordinal;
    unsigned number; /* in the roster */
    uint64_t granule;
    bool serves_rdma;

    /* The backings that can leave, and their bytes. */
    struct list here, away;
    _Atomic uint64_t resident, swapped;
    /* From the keeper: the neighbours can see this process; and what they could give up. */
    atomic_bool is_announced;
    _Atomic uint64_t yieldable;
};

struct swap_state {
    struct swap_host host;
    bool is_on; /* the tenant swaps */
    bool is_bypassed;
    unsigned level; /* of the tenancy, which has the roster */
    struct roster roster;
    bool (*_Atomic admits_host_memory)(uint64_t bytes);

    /* For all below, and the devices' lists. The keeper needs none while the door is empty. */
    pthread_mutex_t lock;
    struct swap_device devices[SWAP_DEVICES];
    uint64_t last_id;

    /* contexts.h */
    struct list contexts, spare_marks, captures;
    unsigned spare_count, endings;
    uint64_t era;
    _Atomic unsigned recordings;

    /* arena.h */
    struct list arenas, dead_chunks;
    struct spans chunks, large;
    struct chunk *last_found;       /* or NULL */
    atomic_bool is_untidy;          /* some arena may have memory to let go of */
    _Atomic unsigned charged_frees; /* see pending_add */

    /* virtual.c */
    struct map handles;
    struct spans views;

    /* ipc.h */
    struct map exports;
    uint64_t office;            /* names the socket, or 0 */
    int office_socket, mailbox; /* the second is -1 but in a worker */
    atomic_bool has_errand;     /* some backing wants to become exportable */
};

extern struct swap_state swap __attribute__((visibility("hidden")));

/* With no lock held. An error is one that the program's call should return. */
CUresult swap_device_get(CUdevice ordinal, struct swap_device **device);

/* A call of the driver's that a file here makes in its place. Each list ends with a zero. */
struct service {
    const char *symbol;
    void *function;
    void *next; /* where the function that it would have reached is to be put, or NULL */
};

/* The condition makes the compiler compare the types. */
#define SERVES(symbol, function)                                                                   \
    {                                                                                              \
#symbol, true ? (function) : (__typeof__(symbol) *)NULL, NULL                              \
    }

extern const struct service capture_services[], plain_services[], pool_services[],
    virtual_services[], pointer_services[], copy_services[], export_services[], import_services[];

/* What a null stream means to a call whose name ends in _ptsz. */
static inline CUstream per_thread(CUstream stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD;
}

#endif
