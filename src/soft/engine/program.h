/*
 * A kernel and the functions that it calls, translated into operations on whole warps. A program
 * is immutable once built, and all threads share it.
 */
#ifndef KERF_SOFT_ENGINE_PROGRAM_H
#define KERF_SOFT_ENGINE_PROGRAM_H

#include "base/map.h"
#include "cuda/ptx/stash.h"
#include "soft/engine/supplied.h"

#define LANES EXEC_WARP_SIZE
#define ALL_LANES UINT32_MAX
/* Shared memory for the toolkit's own use, such as groups of several warps. It follows the
 * kernel's. */
#define RESERVED_SHARED_BYTES 1024

/*
 * Generic addresses of what is not host memory. Each window is 4 GiB, and lies above the 47 bits
 * that the address space can map.
 */
#define SHARED_WINDOW (UINT64_C(0x8001) << 32)
#define LOCAL_WINDOW (UINT64_C(0x8002) << 32)
#define PARAM_WINDOW (UINT64_C(0x8003) << 32)
#define CODE_WINDOW (UINT64_C(0x8004) << 32)

/*
 * How a register of 32 lanes is stored. Types of 8 and 16 bits are narrow, and the bits above them
 * hold anything. A predicate is one word with a bit for each lane.
 */
enum width {
    WIDTH_NONE,
    WIDTH_PREDICATE,
    WIDTH_NARROW,
    WIDTH_WIDE,
};

/* A slot is a register's byte offset in its frame, with its width in the low bits. */
#define SLOT_WIDTH(slot) ((enum width)((slot)&3))
#define SLOT_OFFSET(slot) ((slot) & ~UINT32_C(3))

struct op;
struct warp;
struct exchange;

/*
 * Runs `op` for the warp's active lanes, and returns the next one, or NULL once those lanes have
 * been parked, have exited or have faulted. A handler either writes all lanes of one result to
 * `out`, and the caller merges them, or it writes the active lanes of its slots by itself.
 */
typedef const struct op *op_handler(const struct op *op, char *regs, struct warp *warp, void *out);

/* One lane of a rare instruction. */
typedef uint64_t scalar_function(const uint64_t *in, uint32_t mode);
typedef void exchange_function(struct exchange *exchange);

/* What a memory operation moves for each lane. */
struct transfer {
    uint8_t space;   /* enum ptx_space; constants are global, and a function's parameters local */
    uint8_t element; /* bytes */
    uint8_t count;
    bool strong : 1;
    bool unobserved : 1;
    bool followed : 1;   /* see observed_access */
    uint8_t variant : 5; /* which atomic operation, say */
};

/* What an operation does with its inputs, for run/doubts.h. */
enum flow {
    FLOW_USE,
    FLOW_LANEWISE, /* each lane's results come from that lane's inputs alone */
    FLOW_SELECT,
    FLOW_AND, /* of predicates, like the next */
    FLOW_OR,
    FLOW_TRANSFER, /* a load or a store */
};

union op_argument {
    int64_t offset;
    const struct op *target;
    const void *data;
    op_handler *inner;
    scalar_function *scalar;
    exchange_function *exchange;
};

union op_mode {
    uint32_t bits;
    struct transfer transfer;
};

struct op {
    op_handler *run;
    uint32_t d, a, b, c; /* the offsets of the first result and of the first three inputs */
    union op_argument with;
    union op_mode mode;
    uint32_t site;
    const uint32_t *slots; /* the results, then the inputs */
    uint8_t outs, ins;
    uint8_t merge; /* the width of `out` where inactive lanes must keep their value */
    uint8_t flow;
};

/* Bytes of a frame's local memory. */
struct span {
    uint32_t offset, size;
};

struct function {
    const char *name;
    /*
     * Fills the registers that never change. A kernel's runs once for a warp of the launch, not for
     * each block. A function's runs at each call.
     */
    const struct op *prologue;
    const struct op *entry; /* NULL if it could not be translated; see `failure` */
    const char *failure;
    uint32_t register_bytes;
    uint32_t local_bytes, local_alignment;
    uint32_t declared_local_bytes; /* without the space for passing parameters */
    struct span *formals;          /* the parameters, then the results */
    uint32_t param_count, result_count;
};

struct call {
    const struct function *callee; /* NULL where the first input holds its address */
    struct span *actuals;          /* the arguments, then the results */
    uint32_t param_count, result_count;
    const struct exec_supplied *supplied; /* in the place of a callee */
};

struct jump_table {
    uint32_t count;
    const struct op *targets[];
};

struct program {
    const struct function *kernel;
    struct map functions;    /* by address */
    struct exec_site *sites; /* by an operation's `site`; the first is unused */
    size_t site_count, site_capacity;
    uint32_t shared_bytes;
    uint32_t dynamic_shared_offset;
    uint32_t callee_bytes; /* the most local memory that a function which it names declares */
    unsigned services;
    bool uses_reserved_shared;
    bool calls_supplied;
    bool polls; /* whether it may wait for other blocks */
    struct stash stash;
};

#endif
