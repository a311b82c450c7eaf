/*
 * The handlers that are not in a kit or in access.h, for the translator. A comment lists the
 * inputs, then after "->" the results.
 */
#ifndef KERF_SOFT_ENGINE_RUN_OPS_H
#define KERF_SOFT_ENGINE_RUN_OPS_H

#include "soft/engine/program.h"

#define SCALAR_MAX_INPUTS 5

/* Control. */
op_handler op_jump;
op_handler op_branch;     /* predicate, which is XORed with the mode */
op_handler op_jump_table; /* index */
op_handler op_call;       /* the address, for an indirect call */
op_handler op_return;
op_handler op_exit;
op_handler op_trap;
op_handler op_stop;  /* ends a prologue */
op_handler op_poll;  /* says that the next operation may be waiting for another thread */
op_handler op_sleep; /* nanoseconds */

enum barrier_mode {
    BARRIER_SYNC,
    BARRIER_ARRIVE,
    BARRIER_COUNT,
    BARRIER_ALL,
    BARRIER_ANY,
    BARRIER_KIND = 7,
    BARRIER_ALIGNED = 8,
};

op_handler op_barrier; /* barrier, thread count or 0, predicate for a reduction -> its result */

/* Calls `with.scalar` for each active lane. */
op_handler op_scalar;

/* The first ones are the same in each block of a launch. Those with axes take three numbers. */
enum special {
    SPECIAL_THREAD,
    SPECIAL_BLOCK_SIZE = SPECIAL_THREAD + 3,
    SPECIAL_GRID_SIZE = SPECIAL_BLOCK_SIZE + 3,
    SPECIAL_LANE = SPECIAL_GRID_SIZE + 3,
    SPECIAL_LANES_EQUAL,
    SPECIAL_LANES_BELOW,
    SPECIAL_LANES_UP_TO,
    SPECIAL_LANES_ABOVE,
    SPECIAL_LANES_FROM,
    SPECIAL_WARP,
    SPECIAL_MULTIPROCESSORS,
    SPECIAL_LAUNCH,
    SPECIAL_WORKSPACE_HIGH,
    SPECIAL_WORKSPACE_LOW,
    SPECIAL_DYNAMIC_SHARED_OFFSET,
    SPECIAL_DYNAMIC_SHARED_BYTES,
    SPECIAL_SHARED_BYTES,
    SPECIAL_RESERVED_SHARED_OFFSET,
    SPECIAL_LOCAL_BASE,
    SPECIAL_FIRST_VARYING,
    SPECIAL_BLOCK = SPECIAL_FIRST_VARYING,
    SPECIAL_MULTIPROCESSOR = SPECIAL_BLOCK + 3,
    SPECIAL_ACTIVE_LANES,
    SPECIAL_CLOCK, /* wide, like the next */
    SPECIAL_TIMER,
};

op_handler op_special; /* -> the value that the mode names */
op_handler op_param; /* -> `transfer.element` bytes of the kernel's parameters, at `with.offset` */

/* What NVIDIA's driver links in. */
op_handler op_printf;   /* format, arguments -> count */
op_handler op_assert;   /* message, file, line, function */
op_handler op_malloc;   /* size, alignment -> address */
op_handler op_free;     /* address */
op_handler op_supplied; /* a `call` of one of supplied.h, with its arguments in local memory */

/* The size of a parameter that supplied.h describes by this letter. */
uint32_t supplied_bytes(char letter);

#endif
