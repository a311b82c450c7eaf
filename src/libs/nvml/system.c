/* Starting and stopping, and what is not about one device. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "libs/nvml/library.h"

/* Tools choose calls and structures by these. They are those of the first driver for CUDA 13.0. */
#define DRIVER_VERSION "580.00"
#define CUDA_DRIVER_VERSION 13000

static struct {
    pthread_mutex_t lock;
    unsigned users;
    unsigned device_count;
    /* A device's handle is the address of its byte. */
    char handles[NVML_SOURCE_DEVICES_MAX];
} library = {.lock = PTHREAD_MUTEX_INITIALIZER};

nvmlReturn_t nvmlInitWithFlags(unsigned int flags)
{
    pthread_mutex_lock(&library.lock);
    int count = library.users ? (int)library.device_count : nvml_source_open();
    if (count >= 0) {
        library.device_count = min_u64(count, NVML_SOURCE_DEVICES_MAX);
        library.users++;
    }
    pthread_mutex_unlock(&library.lock);
    return count >= 0 ? NVML_SUCCESS : NVML_ERROR_DRIVER_NOT_LOADED;
}

nvmlReturn_t nvmlInit_v2(void)
{
    return nvmlInitWithFlags(0);
}

nvmlReturn_t nvmlInit(void)
{
    return nvmlInitWithFlags(0);
}

nvmlReturn_t nvmlShutdown(void)
{
    pthread_mutex_lock(&library.lock);
    nvmlReturn_t result = library.users ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
    if (library.users && --library.users == 0)
        nvml_source_close();
    pthread_mutex_unlock(&library.lock);
    return result;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned int *deviceCount)
{
    pthread_mutex_lock(&library.lock);
    nvmlReturn_t result = library.users ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
    if (result == NVML_SUCCESS && deviceCount)
        *deviceCount = library.device_count;
    pthread_mutex_unlock(&library.lock);
    return result == NVML_SUCCESS && !deviceCount ? NVML_ERROR_INVALID_ARGUMENT : result;
}

nvmlReturn_t nvmlDeviceGetCount(unsigned int *deviceCount)
{
    return nvmlDeviceGetCount_v2(deviceCount);
}

static nvmlReturn_t check_index(uintptr_t index, const void *out)
{
    unsigned count = 0;
    nvmlReturn_t result = nvmlDeviceGetCount_v2(&count);
    return result == NVML_SUCCESS && (index >= count || !out) ? NVML_ERROR_INVALID_ARGUMENT
                                                              : result;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t *device)
{
    nvmlReturn_t result = check_index(index, device);
    if (result == NVML_SUCCESS)
        *device = (nvmlDevice_t)&library.handles[index];
    return result;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned int index, nvmlDevice_t *device)
{
    return nvmlDeviceGetHandleByIndex_v2(index, device);
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned int *index)
{
    uintptr_t position = (uintptr_t)device - (uintptr_t)library.handles;
    nvmlReturn_t result = check_index(position, index);
    if (result == NVML_SUCCESS)
        *index = position;
    return result;
}

nvmlReturn_t nvml_read(nvmlDevice_t device, struct nvml_figures *figures)
{
    unsigned index;
    nvmlReturn_t result = nvmlDeviceGetIndex(device, &index);
    if (result != NVML_SUCCESS)
        return result;
    pthread_mutex_lock(&library.lock);
    int status = library.users ? nvml_source_read(index, figures) : -ENODEV;
    pthread_mutex_unlock(&library.lock);
    if (status == -ENOMEM)
        return NVML_ERROR_MEMORY;
    if (status == -ENOTSUP)
        return NVML_ERROR_NOT_SUPPORTED;
    return status ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
}

nvmlReturn_t nvml_copy_text(const char *text, char *buffer, unsigned size)
{
    if (!buffer)
        return NVML_ERROR_INVALID_ARGUMENT;
    if (strlen(text) >= size)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    memcpy(buffer, text, strlen(text) + 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned int length)
{
    unsigned count;
    nvmlReturn_t result = nvmlDeviceGetCount_v2(&count);
    return result == NVML_SUCCESS ? nvml_copy_text(DRIVER_VERSION, version, length) : result;
}

nvmlReturn_t nvmlSystemGetNVMLVersion(char *version, unsigned int length)
{
    return nvml_copy_text(NVML_API_VERSION_STR "." DRIVER_VERSION, version, length);
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *cudaDriverVersion)
{
    if (!cudaDriverVersion)
        return NVML_ERROR_INVALID_ARGUMENT;
    *cudaDriverVersion = CUDA_DRIVER_VERSION;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *cudaDriverVersion)
{
    return nvmlSystemGetCudaDriverVersion(cudaDriverVersion);
}

nvmlReturn_t nvmlSystemGetProcessName(unsigned int pid, char *name, unsigned int length)
{
    char path[32];
    if (!name || !length)
        return NVML_ERROR_INVALID_ARGUMENT;
    snprintf(path, sizeof path, "/proc/%u/cmdline", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return NVML_ERROR_NOT_FOUND;
    /* The first word ends in a NUL. A longer one is cut, as NVML's is. */
    name[fread(name, 1, length - 1, file)] = 0;
    fclose(file);
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    static const char *const texts[] = {
        [NVML_SUCCESS] = "Success",
        [NVML_ERROR_UNINITIALIZED] = "Uninitialized",
        [NVML_ERROR_INVALID_ARGUMENT] = "Invalid Argument",
        [NVML_ERROR_NOT_SUPPORTED] = "Not Supported",
        [NVML_ERROR_NOT_FOUND] = "Not Found",
        [NVML_ERROR_INSUFFICIENT_SIZE] = "Insufficient Size",
        [NVML_ERROR_DRIVER_NOT_LOADED] = "Driver Not Loaded",
        [NVML_ERROR_GPU_IS_LOST] = "GPU Is Lost",
        [NVML_ERROR_MEMORY] = "Insufficient Memory",
        [NVML_ERROR_ARGUMENT_VERSION_MISMATCH] = "Argument Version Mismatch",
    };
    return result < ARRAY_SIZE(texts) && texts[result] ? texts[result] : "Unknown Error";
}
