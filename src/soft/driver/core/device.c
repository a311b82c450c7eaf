/* Finding and naming devices. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "soft/driver/core/driver.h"

CUdevice device_with_index(unsigned index)
{
    for (CUdevice device = 0; device < driver.device_count; device++)
        if (driver.device_index[device] == index)
            return device;
    return -1;
}

CUresult cuDeviceGetCount(int *count)
{
    DRIVER_CALL();
    REQUIRE(count);
    *count = driver.device_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    DRIVER_CALL();
    REQUIRE(device);
    REQUIRE_DEVICE(ordinal);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    DRIVER_CALL();
    REQUIRE(name && len > 0);
    REQUIRE_DEVICE(dev);
    snprintf(name, len, "%s", CHIP_DEVICE_NAME);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev)
{
    DRIVER_CALL();
    REQUIRE(uuid);
    REQUIRE_DEVICE(dev);
    hardware_uuid(driver.device_index[dev], (uint8_t *)uuid->bytes);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev)
{
    DRIVER_CALL();
    REQUIRE(bytes);
    REQUIRE_DEVICE(dev);
    *bytes = driver.hardware.memory;
    return CUDA_SUCCESS;
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice dev)
{
    TRY(cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, dev));
    return cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, dev);
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    DRIVER_CALL();
    REQUIRE(pciBusId && len > 0);
    REQUIRE_DEVICE(dev);
    snprintf(pciBusId, len, "0000:%02X:00.0", hardware_pci_bus(driver.device_index[dev]));
    return CUDA_SUCCESS;
}

/* Takes domain:bus:device.function, where the domain or the function may be left out. */
CUresult cuDeviceGetByPCIBusId(CUdevice *dev, const char *pciBusId)
{
    DRIVER_CALL();
    REQUIRE(dev && pciBusId);
    unsigned long fields[3] = {0};
    size_t count = 0;
    char *end;
    do {
        fields[count++] = strtoul(pciBusId, &end, 16);
        REQUIRE(end != pciBusId);
        pciBusId = end + 1;
    } while (*end == ':' && count < ARRAY_SIZE(fields));
    REQUIRE(count >= 2 && (!*end || *end == '.'));

    bool elsewhere =
        (count == 3 && fields[0]) || fields[count - 1] || (*end && strcmp(end, ".0") != 0);
    for (CUdevice device = 0; device < driver.device_count && !elsewhere; device++) {
        if (hardware_pci_bus(driver.device_index[device]) == fields[count - 2]) {
            *dev = device;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetExecAffinitySupport(int *pi, CUexecAffinityType type, CUdevice dev)
{
    DRIVER_CALL();
    REQUIRE(pi && type == CU_EXEC_AFFINITY_TYPE_SM_COUNT);
    REQUIRE_DEVICE(dev);
    *pi = 0;
    return CUDA_SUCCESS;
}
