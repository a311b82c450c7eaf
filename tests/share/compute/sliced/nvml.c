/* NVML for the simulated devices, with only what the hook asks for. A handle is an index plus 1. */
#include <stdio.h>

#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

#include "share/compute/sliced/device.h"

nvmlReturn_t nvmlInit(void)
{
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount(unsigned *count)
{
    *count = SLICED_DEVICES;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *device)
{
    *device = (nvmlDevice_t)(uintptr_t)(index + 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length)
{
    snprintf(uuid, length, "GPU-736c%02x00-0000-0000-0000-000000000000",
             (unsigned)(uintptr_t)device - 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates)
{
    *rates = (nvmlUtilization_t){.gpu = sliced_utilisation((unsigned)(uintptr_t)device - 1)};
    return NVML_SUCCESS;
}
