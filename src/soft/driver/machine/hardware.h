/* What the software devices are, as the settings say. The driver and NVML agree through this. */
#ifndef KERF_SOFT_DRIVER_MACHINE_HARDWARE_H
#define KERF_SOFT_DRIVER_MACHINE_HARDWARE_H

#include <stdbool.h>
#include <stdint.h>

#include "cuda/uuid.h"

#define HARDWARE_DEVICES_MAX 16
#define HARDWARE_NAME "kerf software device"
/* A constant, so that programs which size their grids by it behave the same on every machine. */
#define HARDWARE_MULTIPROCESSORS 8

/* The limits that depend on the compute capability. */
struct chip {
    unsigned architecture; /* 80 for 8.0 */
    unsigned shared_kib;   /* this and the next two: of a multiprocessor */
    unsigned threads;
    unsigned blocks;
};

struct hardware {
    unsigned device_count;
    uint64_t memory; /* of each device */
    const struct chip *chip;
    bool strict; /* harsh where only a GPU is */
};

/* Reads the KERF_SOFT_ variables. False, after a message, where one cannot be read. */
bool hardware_read(struct hardware *hardware);

/* The oldest chip that runs PTX for this architecture, or NULL. */
const struct chip *hardware_chip_for(unsigned architecture);
/* `index` counts all devices, whatever CUDA_VISIBLE_DEVICES says. It always succeeds. */
bool hardware_uuid(unsigned index, uint8_t uuid[DEVICE_UUID_SIZE]);

static inline unsigned hardware_pci_bus(unsigned index)
{
    return index + 1;
}

#endif
