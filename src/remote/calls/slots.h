/* The part of the rings' file through which long copies of pageable memory pass, on one host. */
#ifndef KERF_REMOTE_CALLS_SLOTS_H
#define KERF_REMOTE_CALLS_SLOTS_H

#include <stdalign.h>
#include <stdatomic.h>

#include "remote/wire/protocol.h"

#define SLOTS_COUNT 4

/* A piece with a number lies in that slot, modulo their count. */
struct slots {
    /* The number of the last piece that the worker has done. Its release pairs with the client's
     * load. */
    _Atomic uint64_t done;
    alignas(4096) uint8_t bytes[SLOTS_COUNT][WIRE_PIECE];
};

/* NULL where `file` is none, or too short. */
struct slots *slots_map(int file);

#endif
