/*
 * A grid from the host, and all the work that it and its descendants queue. What a grid queues runs
 * once that grid has ended, in the order of the calls, which every stream and event allows. Nothing
 * here needs the driver's lock but family_init(), and the calls of running kernels may overlap.
 */
#ifndef KERF_SOFT_DRIVER_NESTED_FAMILY_H
#define KERF_SOFT_DRIVER_NESTED_FAMILY_H

#include "soft/driver/code/module.h"
#include "soft/driver/core/context.h"

/* CUDA's limit for a launch from a kernel. */
#define FAMILY_PARAM_BYTES 4096

struct child_grid {
    struct exec_kernel *kernel; /* NULL where the caller named none */
    uint32_t grid[3], block[3];
    uint32_t shared_bytes;
};

struct child_side {
    uint64_t address, pitch, slice_pitch;
};

/* A copy, or with `fills` a memset. */
struct child_transfer {
    struct child_side to, from;
    uint64_t width, height, depth;
    bool fills;
    uint8_t value;
};

struct family {
    struct module *module;
    CUdevice device;
    CUfunc_cache cache_config;
    size_t limits[CONTEXT_LIMITS];

    /* Memory for the texts and the parameter buffers that kernels are given. */
    uint64_t workspace;
    pthread_mutex_t lock;
    struct buffer_slot *slots;
    size_t slot_count, slot_capacity;
    size_t free_slot; /* plus one */
    /* Stacks: the running grid's ordinary work and tail launches, and what is to run after it. */
    struct child *queued, *tails, *waiting;
    uint64_t pending_bytes;
};

void family_init(struct family *family, struct module *module);
/* As exec_run(). It sets the launch's `user` to the family, and releases all that the family holds.
 */
enum exec_status family_run(struct family *family, struct exec_launch *launch,
                            struct exec_fault *fault);

/* Gives out room for the parameters of `grid`. 0 where too many buffers are in use. */
uint64_t family_take_buffer(struct family *family, const struct child_grid *grid);
/* Takes the buffer back, and copies out what goes with it. False where it was not given out. */
bool family_return_buffer(struct family *family, uint64_t buffer, struct child_grid *grid,
                          char params[FAMILY_PARAM_BYTES]);

/* False where too much work is pending. A tail waits for all else that the grid has queued. */
bool family_queue_grid(struct family *family, const struct child_grid *grid, const void *params,
                       bool is_tail);
bool family_queue_transfer(struct family *family, const struct child_transfer *transfer,
                           bool is_tail);

/* A copy of `text` that kernels can read. Calls with one `key` must give one text. */
uint64_t family_text(struct family *family, unsigned key, const char *text);
#define FAMILY_TEXT_KEYS 2048

#endif
