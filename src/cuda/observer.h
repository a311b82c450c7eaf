/*
 * What the software device shows to a checker: each launch, block, memory access and barrier, at
 * the moment that it runs. The calls for one block never overlap; other blocks and launches run on
 * other threads. A pointer is good for the call that it is passed to, unless a comment says more.
 */
#ifndef KERF_CUDA_OBSERVER_H
#define KERF_CUDA_OBSERVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OBSERVED_LANES 32
/* The device rounds shared memory up to this, in its own checks and in `shared_written`. */
#define OBSERVED_SHARED_UNIT 16

/* An instruction, as a number that no other instruction of the launch has. Never 0. */
typedef uint32_t observed_site;

struct observed_place {
    /* Mangled. */
    const char *function;
    /* NULL without line info. */
    const char *file;
    uint32_t line;
    /* The instruction's line in the PTX text. */
    uint32_t ptx_line;
};

/* Good until launch_end. */
struct observed_launch {
    /* Mangled. */
    const char *kernel;
    uint32_t grid[3], block[3];
    /* Static and dynamic together. */
    uint32_t shared_bytes;
    /* Any thread may call this. The strings are good until launch_end. */
    struct observed_place (*locate)(const struct observed_launch *launch, observed_site site);
    /* For `locate`. */
    const void *program;
};

enum observed_space {
    OBSERVED_GLOBAL,
    OBSERVED_SHARED,
    OBSERVED_LOCAL,
};

enum observed_operation {
    OBSERVED_READ = 1,
    OBSERVED_WRITE = 2,
    OBSERVED_ATOMIC = 4,
};

/* One instruction of one warp. A generic access comes once for each space that its lanes name. */
struct observed_access {
    observed_site site;
    uint32_t warp;
    uint32_t lanes;
    /* Bytes for each lane, a whole vector's; a power of two, and the alignment that is due. */
    uint32_t size;
    enum observed_space space;
    enum observed_operation operation;
    /* Volatile, or with a memory order. */
    bool strong;
    /* A plain read, whose result the device can follow: see observed_block. */
    bool followed;
    /* For each of the 32 lanes. Shared and local addresses count from the start of their space. */
    const uint64_t *addresses;
    /* Local: a lane may touch [local_start, local_end), its live stack frames. */
    uint64_t local_start, local_end;
    /* A write to shared memory: each lane's value in the low `size` bytes. NULL for a vector. */
    const uint64_t *values;
};

/* Lanes of one warp that reach a block's barrier. */
struct observed_arrival {
    observed_site site;
    uint32_t warp;
    uint32_t lanes;
    uint32_t barrier;
    /* The thread count that the instruction gives, or 0 for the whole block. */
    uint32_t threads;
    /* bar, or barrier.aligned: all threads must use the same instruction. */
    bool aligned;
};

/* Lanes of one warp that go through bar.warp.sync, shfl, vote, match or redux together. */
struct observed_warp_sync {
    observed_site site;
    uint32_t warp;
    uint32_t lanes;
    /* The member mask that these lanes gave. Lanes with another mask come in another call. */
    uint32_t mask;
    /* Lanes that have exited, or that the block never had. */
    uint32_t gone;
    /* bar.warp.sync, which also orders memory. */
    bool orders_memory;
};

/* The `block` of the calls below starts with this. */
struct observed_block {
    /* While set, the device need not show a read of shared memory that is aligned and in bounds. */
    bool ignores_shared_reads;
    /*
     * The observer may set this in a `followed` access to unwritten shared memory, and allow no
     * lanes. The device then shows that access again, and for the rest of the block calls `use` for
     * what such reads take from the bytes whose flag in `shared_written` is 0.
     */
    bool follows_values;
    uint8_t *shared_written;
};

/* A value from unwritten shared memory decides a branch or an address, or leaves the block. */
struct observed_use {
    observed_site site;
    /* The read that it comes from. The thread is its number in the block. */
    observed_site read_site;
    uint32_t thread, address, size;
};

struct observer {
    /* Before the first block. Returns the `launch` of later calls, or NULL to run unobserved. */
    void *(*launch_begin)(void *ticket, const struct observed_launch *launch);
    /* After the last block, also where the kernel failed. */
    void (*launch_end)(void *launch);
    /* Returns the `block` of later calls, or NULL to run it unobserved. */
    void *(*block_begin)(void *launch, const uint32_t index[3]);
    void (*block_end)(void *block);

    /*
     * Before the access and the device's own checks. Returns the lanes that may go ahead. The
     * others read zeros and write nothing, and the kernel runs on.
     */
    uint32_t (*access)(void *block, const struct observed_access *access);
    void (*use)(void *block, const struct observed_use *use);
    void (*arrive)(void *block, const struct observed_arrival *arrival);
    /* The barrier opens for all who arrived. */
    void (*release)(void *block, uint32_t barrier);
    /* Also where lanes that the mask names can never come: the device then goes on without them. */
    void (*warp_sync)(void *block, const struct observed_warp_sync *sync);
    /* membar, fence, any mbarrier operation, and before a release or after an acquire access. */
    void (*fence)(void *block, uint32_t warp);
};

enum observed_owner {
    /* Memory that a driver call gave to the program. */
    OBSERVED_ALLOCATION,
    OBSERVED_VARIABLE,
    /* From malloc in a kernel, and not yet freed. */
    OBSERVED_HEAP_BLOCK,
};

struct observed_memory {
    /* Exact: not rounded up. */
    uint64_t address, size;
    enum observed_owner owner;
    /* A variable's, good while its module is loaded; else NULL. */
    const char *name;
};

/* How a checker follows work from the call that queues it to the moment that it runs. */
struct queue_observer {
    /*
     * On the program's thread, inside the call that queues a launch, a copy or a memset, or that
     * launches a graph (not while capturing). The ticket, which may be NULL, goes with that work.
     */
    void *(*ticket_take)(void);
    /* Once for each ticket_take, when its work has run or been dropped. */
    void (*ticket_drop)(void *ticket);
    /*
     * For each contiguous run of bytes that anything but a kernel writes, as it runs. `to` and
     * `from` are addresses as the call gave them, device or host; 0 stands for an array, and in
     * `from` for a memset's or a stream write's value.
     */
    void (*transfer)(void *ticket, uint64_t to, uint64_t from, uint64_t size);
};

/* The `check` member of the driver's extension table. */
struct check_extension {
    /* Before the first work is queued, perhaps before cuInit. Both tables live for ever. */
    void (*observe)(const struct observer *kernels, const struct queue_observer *queues);
    /* What holds `address`, if a kernel may touch it. Any thread, also from an observer's call. */
    bool (*find)(uint64_t address, struct observed_memory *memory);
};

#endif
