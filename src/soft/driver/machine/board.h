/*
 * The board: a shared file through which a user's processes see one and the same device. Each
 * process has a slot with its memory and busy time, and holds a file lock on it, so the kernel
 * tells who is alive and nobody ever waits for another process.
 *
 * One thread at a time may use a board. Devices are hardware indexes.
 */
#ifndef KERF_SOFT_DRIVER_MACHINE_BOARD_H
#define KERF_SOFT_DRIVER_MACHINE_BOARD_H

#include <stddef.h>

#include "soft/driver/machine/hardware.h"

#define BOARD_SLOTS 4096

struct board;

/* What one process does with one device. */
struct board_user {
    uint32_t pid;
    uint64_t memory;
    unsigned busy_percent; /* over the last second */
};

/*
 * Opens the board of devices with `memory` bytes each; a `member` takes a slot. Where the file
 * cannot be used this says so and makes a board that is private. NULL, with errno set, where
 * memory or the folder is full.
 */
struct board *board_open(uint64_t memory, bool member);
/* Gives up the slot, and removes the file if nobody else has it open. The board stays usable. */
void board_leave(struct board *board);
/* For a forked child, which must not keep its parent's slot alive. */
void board_disown(struct board *board);
void board_close(struct board *board);

/* For members. board_charge is false where the device has no such room. */
bool board_charge(struct board *board, unsigned device, uint64_t bytes);
void board_credit(struct board *board, unsigned device, uint64_t bytes);
void board_count_context(struct board *board, unsigned device, int change);
/* Around each kernel. They may overlap, and then count once. */
void board_busy_begin(struct board *board, unsigned device);
void board_busy_end(struct board *board, unsigned device);

/* The memory that live processes hold. */
uint64_t board_used(struct board *board, unsigned device);
/* The next live process that uses the device. `*cursor` starts at 0. False at the end. */
bool board_next_user(struct board *board, unsigned device, size_t *cursor, struct board_user *user);

#endif
