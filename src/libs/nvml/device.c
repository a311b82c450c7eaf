/* Finding and describing devices. */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "libs/nvml/library.h"

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned int length)
{
    READ_FIGURES(device, name);
    return nvml_copy_text(figures.name, name, length);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned int length)
{
    READ_FIGURES(device, uuid);
    return nvml_copy_text(figures.uuid, uuid, length);
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned int *minorNumber)
{
    return nvmlDeviceGetIndex(device, minorNumber);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    READ_FIGURES(device, pci);
    *pci = (nvmlPciInfo_t){
        .domain = figures.pci_domain, .bus = figures.pci_bus, .device = figures.pci_device};
    snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, NVML_DEVICE_PCI_BUS_ID_LEGACY_FMT,
             (uint16_t)pci->domain, (uint8_t)pci->bus, (uint8_t)pci->device);
    snprintf(pci->busId, sizeof pci->busId, NVML_DEVICE_PCI_BUS_ID_FMT,
             NVML_DEVICE_PCI_BUS_ID_FMT_ARGS(pci));
    return NVML_SUCCESS;
}

static bool has_uuid(const struct nvml_figures *figures, const char *uuid)
{
    return strcasecmp(figures->uuid, uuid) == 0;
}

/* The domain may be left out, or have any number of digits. */
static bool has_bus_id(const struct nvml_figures *figures, const char *id)
{
    char rest[32];
    snprintf(rest, sizeof rest, "%02x:%02x.0", figures->pci_bus, figures->pci_device);
    char *end;
    unsigned long domain = strtoul(id, &end, 16);
    return (figures->pci_domain == 0 && strcasecmp(id, rest) == 0) ||
           (*end == ':' && domain == figures->pci_domain && strcasecmp(end + 1, rest) == 0);
}

static nvmlReturn_t find(bool (*matches)(const struct nvml_figures *, const char *),
                         const char *text, nvmlDevice_t *found)
{
    unsigned count = 0;
    nvmlReturn_t result = nvmlDeviceGetCount_v2(&count);
    for (unsigned index = 0; index < count; index++) {
        nvmlDevice_t device = NULL;
        nvmlDeviceGetHandleByIndex_v2(index, &device);
        READ_FIGURES(device, text && found);
        if (matches(&figures, text)) {
            *found = device;
            return NVML_SUCCESS;
        }
    }
    return result == NVML_SUCCESS ? NVML_ERROR_NOT_FOUND : result;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    return find(has_uuid, uuid, device);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *pciBusId, nvmlDevice_t *device)
{
    return find(has_bus_id, pciBusId, device);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char *pciBusId, nvmlDevice_t *device)
{
    return find(has_bus_id, pciBusId, device);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    READ_FIGURES(device, memory);
    memory->total = figures.memory_total;
    memory->used = min_u64(figures.memory_used, figures.memory_total);
    memory->free = memory->total - memory->used;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    nvmlMemory_t plain;
    nvmlReturn_t result = nvmlDeviceGetMemoryInfo(device, memory ? &plain : NULL);
    if (result != NVML_SUCCESS)
        return result;
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    *memory = (nvmlMemory_v2_t){nvmlMemory_v2, plain.total, 0, plain.free, plain.used};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    READ_FIGURES(device, utilization);
    *utilization = (nvmlUtilization_t){.gpu = figures.busy_percent};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor)
{
    READ_FIGURES(device, major && minor);
    *major = figures.architecture / 10;
    *minor = figures.architecture % 10;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetArchitecture(nvmlDevice_t device, nvmlDeviceArchitecture_t *arch)
{
    static const struct {
        unsigned since;
        nvmlDeviceArchitecture_t name;
    } generations[] = {
        {70, NVML_DEVICE_ARCH_VOLTA},  {75, NVML_DEVICE_ARCH_TURING},
        {80, NVML_DEVICE_ARCH_AMPERE}, {89, NVML_DEVICE_ARCH_ADA},
        {90, NVML_DEVICE_ARCH_HOPPER}, {100, NVML_DEVICE_ARCH_BLACKWELL},
    };
    READ_FIGURES(device, arch);
    *arch = NVML_DEVICE_ARCH_UNKNOWN;
    for (size_t i = 0; i < ARRAY_SIZE(generations) && generations[i].since <= figures.architecture;
         i++)
        *arch = generations[i].name;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t *mode)
{
    READ_FIGURES(device, mode);
    *mode = NVML_COMPUTEMODE_DEFAULT;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t device, unsigned int *isMigDevice)
{
    READ_FIGURES(device, isMigDevice);
    *isMigDevice = false;
    return NVML_SUCCESS;
}
