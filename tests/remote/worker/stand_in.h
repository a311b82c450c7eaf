/*
 * Runs arbitrary requests over a driver that agrees to almost anything, as a careless one would,
 * and aborts when it is given an address or a handle that the client does not own.
 */
#ifndef KERF_TESTS_REMOTE_WORKER_STAND_IN_H
#define KERF_TESTS_REMOTE_WORKER_STAND_IN_H

#include <stddef.h>
#include <stdint.h>

/* Each run starts with these: two allocations, and one handle of each kind from the first on. */
#define STAND_IN_MEMORY UINT64_C(0x10000)
#define STAND_IN_OTHER_MEMORY UINT64_C(0x20000)
#define STAND_IN_MEMORY_SIZE 1024
#define STAND_IN_FIRST_HANDLE 4096

/*
 * `script` is requests, each a u16 function (top bit: queued), a u16 size, and the parameters.
 * Returns the CUDA error of the last, or its protocol fault, which is negative.
 */
int stand_in_run(const uint8_t *script, size_t size);

#endif
