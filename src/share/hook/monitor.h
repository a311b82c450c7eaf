/* What the driver's wrappers ask of NVML. Any thread. */
#ifndef KERF_SHARE_HOOK_MONITOR_H
#define KERF_SHARE_HOOK_MONITOR_H

#include <stdint.h>

struct monitored {
    int index;     /* what nvidia-smi shows; -1 where NVML is missing or does not know the device */
    uint64_t used; /* by every process */
};

/* Asks about the device with that 16-byte UUID, and loads NVML for that. */
struct monitored monitor_device(const uint8_t *uuid);

#endif
