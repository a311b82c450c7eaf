/* NVML's view of the software devices: all of them, whatever CUDA_VISIBLE_DEVICES says. */
#include <errno.h>

#include "base/array.h"
#include "base/macros.h"
#include "libs/nvml/source.h"
#include "soft/driver/machine/board.h"

static struct hardware hardware;

int nvml_source_open(void)
{
    hardware = (struct hardware){0};
    return hardware_read(&hardware) ? (int)hardware.device_count : -EINVAL;
}

void nvml_source_close(void)
{
}

static int read_users(struct board *board, unsigned index, struct nvml_figures *figures)
{
    struct board_user user;
    size_t capacity = 0;
    for (size_t cursor = 0; board_next_user(board, index, &cursor, &user);) {
        if (ARRAY_RESERVE(figures->processes, capacity, figures->process_count + 1) != 0)
            return -ENOMEM;
        figures->processes[figures->process_count++] =
            (struct nvml_process){user.pid, user.busy_percent, user.memory};
        figures->memory_used += user.memory;
        figures->busy_percent = min_u64(100, figures->busy_percent + user.busy_percent);
    }
    return 0;
}

/* The board is opened for each reading, so a monitor holds nothing, and works in a forked child. */
int nvml_source_read(unsigned index, struct nvml_figures *figures)
{
    *figures = (struct nvml_figures){.name = CHIP_DEVICE_NAME,
                                     .pci_bus = hardware_pci_bus(index),
                                     .architecture = hardware.chip->architecture,
                                     .memory_total = hardware.memory};
    uint8_t uuid[DEVICE_UUID_SIZE];
    hardware_uuid(index, uuid);
    uuid_text(uuid, figures->uuid);
    struct board *board = board_open(hardware.memory, false);
    if (!board)
        return -errno;
    int status = read_users(board, index, figures);
    board_close(board);
    return status;
}
