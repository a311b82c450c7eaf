#include "libs/nccl/report.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/diag.h"
#include "libs/nccl/driver.h"

#define TEXT_SIZE 512

static struct {
    pthread_mutex_t lock;
    char text[TEXT_SIZE];
} last = {.lock = PTHREAD_MUTEX_INITIALIZER};

void report_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&last.lock);
    vsnprintf(last.text, sizeof last.text, format, arguments);
    diag("NCCL: %s", last.text);
    pthread_mutex_unlock(&last.lock);
    va_end(arguments);
}

ncclResult_t report_errno(int status, const char *doing)
{
    static const char gone[] = "another rank has ended, failed or aborted";
    static const char absent[] = "nobody answers there; an id serves once, and only while the "
                                 "process that made it lives";
    static const char far[] = "another rank's machine cannot be reached; see NCCL_SOCKET_IFNAME";
    static const struct {
        int number;
        ncclResult_t result;
        const char *why;
    } causes[] = {
        {ECONNRESET, ncclRemoteError, gone},
        {EPIPE, ncclRemoteError, gone},
        {ECONNREFUSED, ncclRemoteError, absent},
        {ETIMEDOUT, ncclRemoteError, far},
        {EHOSTUNREACH, ncclRemoteError, far},
        {ENETUNREACH, ncclRemoteError, far},
        {ENODEV, ncclInvalidUsage, "no network interface fits NCCL_SOCKET_IFNAME"},
        {EPROTO, ncclInvalidUsage, "the ranks disagree on how many they are, or on who is which"},
        {EEXIST, ncclInvalidUsage, "two ranks of one process have the same device"},
    };
    if (status >= 0)
        return ncclSuccess;
    for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
        if (causes[i].number == -status)
            return REPORT(causes[i].result, "%s: %s", doing, causes[i].why);
    return REPORT(ncclSystemError, "%s: %s", doing, strerror(-status));
}

ncclResult_t report_cuda(CUresult status, const char *doing)
{
    const char *name = NULL;
    if (!status)
        return ncclSuccess;
    driver.cuGetErrorName(status, &name);
    bool is_argument = status == CUDA_ERROR_INVALID_VALUE || status == CUDA_ERROR_INVALID_HANDLE;
    return REPORT(is_argument ? ncclInvalidArgument : ncclUnhandledCudaError, "%s: %s", doing,
                  name ? name : "an unknown error of CUDA");
}

const char *report_last(void)
{
    static _Thread_local char copy[TEXT_SIZE];
    pthread_mutex_lock(&last.lock);
    memcpy(copy, last.text, sizeof copy);
    pthread_mutex_unlock(&last.lock);
    return copy;
}
