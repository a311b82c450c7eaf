/* What the software devices are, as the settings say. The driver and NVML agree through this. */
#ifndef KERF_SOFT_DRIVER_MACHINE_HARDWARE_H
#define KERF_SOFT_DRIVER_MACHINE_HARDWARE_H

#include <stdbool.h>
#include <stdint.h>

#include "cuda/chip.h"
#include "cuda/uuid.h"

#define HARDWARE_DEVICES_MAX 16
/* A constant, so that programs which size their grids by it behave the same on every machine. */
#define HARDWARE_MULTIPROCESSORS 8

struct hardware {
    unsigned device_count;
    uint64_t memory; /* of each device */
    const struct chip *chip;
    bool is_chip_set; /* as in struct chip_choice */
    bool strict;      /* harsh where only a GPU is */
};

/*
 * Reads the KERF_SOFT_ variables. False, after a message, where one cannot be read. Where they name
 * no chip, it is the one that `hardware` has already, or else one that suits this process's code.
 * So each process may see another, which is sound because they share only memory and events.
 */
bool hardware_read(struct hardware *hardware);

/* `index` counts all devices, whatever CUDA_VISIBLE_DEVICES says. It always succeeds. */
bool hardware_uuid(unsigned index, uint8_t uuid[DEVICE_UUID_SIZE]);

static inline unsigned hardware_pci_bus(unsigned index)
{
    return index + 1;
}

#endif
