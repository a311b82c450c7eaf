/* What a client's NVML shows. It is read through the hook, so a tenant sees its own share. */
#include <dlfcn.h>
#include <nvml.h>

#include "cuda/uuid.h"
#include "remote/worker/job.h"

struct nvml {
    __typeof__(nvmlDeviceGetHandleByUUID) *find;
    __typeof__(nvmlDeviceGetMemoryInfo) *memory;
    __typeof__(nvmlDeviceGetUtilizationRates) *utilization;
};

/* NULL where the server has no NVML. */
static const struct nvml *open_nvml(void)
{
    static struct nvml nvml;
    void *library = nvml.find ? NULL : dlopen("libnvidia-ml.so.1", RTLD_NOW);
    __typeof__(nvmlInit_v2) *init = library ? dlsym(library, "nvmlInit_v2") : NULL;
    if (init && init() == NVML_SUCCESS)
        nvml = (struct nvml){dlsym(library, "nvmlDeviceGetHandleByUUID"),
                             dlsym(library, "nvmlDeviceGetMemoryInfo"),
                             dlsym(library, "nvmlDeviceGetUtilizationRates")};
    return nvml.find && nvml.memory && nvml.utilization ? &nvml : NULL;
}

static CUresult read_use(struct device_figures *figures)
{
    char uuid[UUID_TEXT_SIZE];
    uuid_text(&figures->uuid, uuid);
    const struct nvml *nvml = open_nvml();
    nvmlDevice_t device;
    nvmlMemory_t memory;
    nvmlUtilization_t utilization;
    if (!nvml || nvml->find(uuid, &device) || nvml->memory(device, &memory))
        return CUDA_ERROR_NOT_SUPPORTED;
    figures->memory_total = memory.total;
    figures->memory_used = memory.used;
    figures->busy_percent = nvml->utilization(device, &utilization) ? 0 : utilization.gpu;
    return CUDA_SUCCESS;
}

static uint32_t attribute(CUdevice device, CUdevice_attribute which)
{
    int value = 0;
    driver.cuDeviceGetAttribute(&value, which, device);
    return value;
}

/* An ordinal past the last device asks for the count alone. */
CUresult work_remote_device_figures(struct job *job, uint32_t ordinal, int *device_count,
                                    struct device_figures *figures)
{
    CUresult result = driver.cuDeviceGetCount(device_count);
    if (result || ordinal >= (uint32_t)*device_count)
        return result;
    CUdevice device = (CUdevice)ordinal;
    figures->pci_domain = attribute(device, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID);
    figures->pci_bus = attribute(device, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID);
    figures->pci_device = attribute(device, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID);
    figures->architecture = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                            attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    result = driver.cuDeviceGetName(figures->name, sizeof figures->name, device);
    if (!result)
        result = driver.cuDeviceGetUuid_v2(&figures->uuid, device);
    return result ? result : read_use(figures);
}
