/* NCCL's types, as of version 2.28. */
#ifndef KERF_LIBS_NCCL_ABI_H
#define KERF_LIBS_NCCL_ABI_H

#include <cuda.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>

enum {
    NCCL_VERSION_CODE = 22809,
    NCCL_CONFIG_UNDEF_INT = INT_MIN,
    NCCL_SPLIT_NOCOLOR = -1,
    NCCL_SHRINK_ABORT = 1,
};

#define NCCL_CONFIG_MAGIC 0xcafebeefU
#define NCCL_SIM_INFO_MAGIC 0x74685283U

typedef int ncclResult_t;
enum {
    ncclSuccess,
    ncclUnhandledCudaError,
    ncclSystemError,
    ncclInternalError,
    ncclInvalidArgument,
    ncclInvalidUsage,
    ncclRemoteError,
    ncclInProgress,
};

typedef int ncclRedOp_t;
enum {
    ncclSum,
    ncclProd,
    ncclMax,
    ncclMin,
    ncclAvg,
    ncclNumOps,
};

typedef int ncclDataType_t;
enum {
    ncclInt8,
    ncclUint8,
    ncclInt32,
    ncclUint32,
    ncclInt64,
    ncclUint64,
    ncclFloat16,
    ncclFloat32,
    ncclFloat64,
    ncclBfloat16,
    ncclFloat8e4m3,
    ncclFloat8e5m2,
    ncclNumTypes,
};

typedef int ncclScalarResidence_t;
enum {
    ncclScalarDevice,
    ncclScalarHostImmediate,
};

typedef struct ncclComm *ncclComm_t;
typedef struct ncclWindow_vidmem *ncclWindow_t;

typedef struct {
    char internal[128];
} ncclUniqueId;

/* The members that follow these only tune NVIDIA's kernels and transports. */
typedef struct {
    size_t size;
    unsigned magic, version;
    int blocking;
} ncclConfig_t;

/* Of version 2.32. An older one is shorter. */
typedef struct {
    size_t size;
    unsigned magic, version;
    uint64_t tuning[6];
    CUevent launchCompletionEvent;
} ncclCollConfig_t;

typedef struct {
    size_t size;
    unsigned magic, version;
    float estimatedTime;
} ncclSimInfo_t;

#endif
