/* What the library says about itself and its errors. */
#include <libs/nccl/calls.h>

#include "libs/nccl/report.h"

ncclResult_t ncclGetVersion(int *version)
{
    REQUIRE(version, "ncclGetVersion: the pointer is NULL");
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

const char *ncclGetLastError(ncclComm_t comm)
{
    return report_last();
}

const char *ncclGetErrorString(ncclResult_t result)
{
    static const char *const texts[] = {
        [ncclSuccess] = "no error",
        [ncclUnhandledCudaError] = "a call of CUDA failed",
        [ncclSystemError] = "a call of the system failed",
        [ncclInternalError] = "internal error",
        [ncclInvalidArgument] = "invalid argument",
        [ncclInvalidUsage] = "invalid usage",
        [ncclRemoteError] = "another rank has ended, or the network has failed",
        [ncclInProgress] = "still in progress",
    };
    return (size_t)result < ARRAY_SIZE(texts) ? texts[result] : "unknown result";
}
