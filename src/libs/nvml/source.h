/*
 * Where a libnvidia-ml.so.1 of ours gets its answers. This folder has NVML's entry points, and each
 * library (see library.cmake) defines these three functions. One thread at a time calls them.
 */
#ifndef KERF_LIBS_NVML_SOURCE_H
#define KERF_LIBS_NVML_SOURCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NVML_SOURCE_DEVICES_MAX 256

struct nvml_process {
    uint32_t pid;
    uint32_t busy_percent;
    uint64_t memory;
};

/* One device, now. */
struct nvml_figures {
    /* The caller's. Without it, a source may leave the processes out. */
    bool wants_processes;
    char name[96], uuid[96]; /* each ends in a NUL; the UUID as "GPU-…" */
    uint32_t pci_domain, pci_bus, pci_device;
    uint32_t architecture; /* 80 for 8.0 */
    uint64_t memory_total, memory_used;
    uint32_t busy_percent;
    /* From malloc, or NULL. The caller frees it, also after a failure. */
    struct nvml_process *processes;
    size_t process_count;
};

/* For the first nvmlInit. The number of devices, or a negative errno after a message. */
int nvml_source_open(void);
/* For the last nvmlShutdown. */
void nvml_source_close(void);
/* Fills `figures`, which is otherwise zero. 0 or a negative errno: -ENOTSUP for the processes. */
int nvml_source_read(unsigned index, struct nvml_figures *figures);

#endif
