/*
 * The arena: the one range of addresses that all device memory comes from. A sparse memfd backs it,
 * so any part can be mapped a second time or by another process. It stays mapped for ever, so a
 * late write to freed memory cannot crash the host. What is not handed out is zero.
 */
#ifndef KERF_SOFT_DRIVER_MEMORY_ARENA_H
#define KERF_SOFT_DRIVER_MEMORY_ARENA_H

#include "base/heap.h"
#include "soft/driver/core/driver.h"

/* The unit of the arena, of what a device is charged, and of virtual memory. */
#define GRANULE (2 * MIB)
/* No request above this can succeed, and refusing it first keeps sums and rounding from wrapping.
 */
#define ALLOCATION_MAX (UINT64_C(1) << 46)
/* The memfd's name, and the bytes at its start that hold the table of exports (ipc.c). */
#define ARENA_FILE_NAME "kerf-device-memory"
#define ARENA_TABLE_SIZE (4 * MIB)

/* Room for devices with `memory` bytes in all, or what KERF_SOFT_ARENA asks for. */
CUresult arena_create(uint64_t memory);
/* For a forked child, which must not keep its parent's memory alive. Needs no lock. */
void arena_disown(void);

/* Whole granules. NULL where there is no room. */
struct heap_block *arena_take(uint64_t size, uint64_t alignment);
struct heap_block *arena_take_at(uint64_t address, uint64_t size);
/* The bytes must be zero again: see arena_clear. */
void arena_give(struct heap_block *block);
/* Zeroes a range, and gives its pages back to the system unless it is small. */
void arena_clear(uint64_t address, uint64_t size);
/* For memory that is about to be handed out: the strict device fills it with garbage. */
void arena_spoil(uint64_t address, uint64_t size);
/* A memset to zero that takes no pages of the host where there were none. Needs no lock. */
void arena_zero(uint64_t address, uint64_t size);

/* Before a large write: gets huge pages for the untouched granules in it. Needs no lock. */
void arena_prepare_write(uint64_t address, uint64_t size);
bool arena_contains(uint64_t address);

int arena_file(void);
uint64_t arena_file_offset(uint64_t address);
/* Puts part of a file at an address that we have reserved, in the arena or not. */
bool arena_overlay(uint64_t address, uint64_t size, int fd, uint64_t offset);
/* Undoes that, and leaves zeros that can be read and written. */
void arena_restore(uint64_t address, uint64_t size);

#endif
