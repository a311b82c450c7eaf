/*
 * One bit for each byte of device memory, set once the byte has been written. Bits start clear, and
 * take host memory only where some have been set. Any thread, with no lock.
 */
#ifndef KERF_CHECK_EXACT_SHADOW_H
#define KERF_CHECK_EXACT_SHADOW_H

#include <stdbool.h>
#include <stdint.h>

void shadow_set(uint64_t address, uint64_t size);
void shadow_clear(uint64_t address, uint64_t size);
/* The first address in [start, end) whose bit equals `set`, or `end`. */
uint64_t shadow_find(uint64_t start, uint64_t end, bool set);
/* Whether each aligned 8 bytes with an unwritten one in [start, end) begin with a written one. */
bool shadow_looks_padded(uint64_t start, uint64_t end);

/* These set and test `count` accesses of `size` bytes, each aligned to that size, which is 64 at
 * most. */
void shadow_set_each(const uint64_t *addresses, unsigned count, unsigned size);
bool shadow_all_set(const uint64_t *addresses, unsigned count, unsigned size);

#endif
