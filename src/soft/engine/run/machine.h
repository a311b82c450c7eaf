/*
 * The state of a running launch. A block, with its warps and frames, belongs to one thread from its
 * start to its end; only `struct run` is shared.
 */
#ifndef KERF_SOFT_ENGINE_RUN_MACHINE_H
#define KERF_SOFT_ENGINE_RUN_MACHINE_H

#include <stdalign.h>

#include "base/list.h"
#include "cuda/observer.h"
#include "soft/engine/lanes/kit.h"
#include "soft/engine/space.h"

#define MAX_WARPS (EXEC_MAX_BLOCK_THREADS / LANES)
#define BARRIERS 16
#define FRAME_CLASSES 32
/* After shared memory, so that a row of words can be read from anywhere in it. */
#define SHARED_PADDING (LANES * sizeof(uint32_t))

/* A warp gives way after this many backward branches and calls, and much sooner if it polls. */
#define WARP_FUEL 2048
#define POLL_FUEL 128

#define OP_HANDLER(name)                                                                           \
    const struct op *name(const struct op *op, char *regs, struct warp *warp, void *out)

#define LANE_BIT(lane) (UINT32_C(1) << (lane))

/* Declares `lane`, for each bit of `mask`. */
// NOLINTBEGIN(bugprone-macro-parentheses): `lane` is declared here
#define for_each_lane(lane, mask)                                                                  \
    for (uint32_t lane##_rest = (mask), lane;                                                      \
         lane##_rest && (lane = __builtin_ctz(lane##_rest), true); lane##_rest &= lane##_rest - 1)
// NOLINTEND(bugprone-macro-parentheses)

/* Memory that is aligned for vectors, and has never held anything but zeros and kernels' data. */
struct buffer {
    char *bytes;
    size_t size;
};

/* Keeps the content. False where memory runs out. */
bool buffer_reserve(struct buffer *buffer, size_t size);

/* One call of a function by some lanes of a warp. */
struct frame {
    const struct function *function;
    char *regs;
    struct frame *caller;
    const struct op *call;
    uint32_t lanes; /* those that have not yet returned or exited */
    uint32_t depth;
    uint32_t local_base, local_end;
    uint32_t recursion_bytes;
    struct frame *next_spare, *next_made;
    uint8_t size_class;
};

enum path_state {
    PATH_READY,
    PATH_DEFERRED, /* ready, but it has been polling, perhaps for other lanes of its warp */
    PATH_MEETING,
    PATH_BARRIER,
};

/* Lanes that share a program counter, while they are not running. */
struct path {
    const struct op *op;
    struct frame *frame;
    uint32_t lanes;
    enum path_state state;
};

struct warp {
    uint32_t active; /* the running lanes, which are on no path */
    uint32_t live;
    int32_t fuel;
    uint32_t shared_bytes;
    char *shared;
    const struct exec_space *space;
    struct frame *frame; /* of the running lanes */
    struct block *block;
    const struct op *resume; /* where the running lanes go on, once the block has doubts */
    uint32_t index;
    uint32_t meeting;    /* the lanes in PATH_MEETING */
    uint32_t at_barrier; /* the lanes in PATH_BARRIER */
    uint32_t path_count;
    bool polled; /* since it was last given fuel */
    uint64_t wake_ns;
    /* Word N of each lane's stack lies in row N, so a warp's usual access is one row. */
    struct buffer local;
    struct frame root;
    struct path paths[LANES];
    uint32_t thread_words[LANES]; /* for the functions of supplied.h */
};

struct barrier {
    uint32_t warps;   /* a bit for each that has arrived */
    uint32_t waiting; /* those of them that wait */
    uint32_t arrivals;
    uint32_t expected; /* warps, or 0 for all that live */
    uint32_t voters, votes;
};

struct block {
    /* For results on their way to registers. On the stack, inactive lanes would show the host's
     * data. */
    alignas(64) uint64_t scratch[LANES];
    alignas(64) char staged[LANES * 16];
    struct run *run;
    void *observed;        /* the observer's, or NULL */
    struct doubts *doubts; /* see doubts.h; usually NULL */
    uint32_t index[3];
    uint32_t live_warps, ready_warps; /* a bit for each */
    uint32_t open_barriers;           /* a bit for each at which warps have arrived */
    bool failed;
    uint64_t serial; /* of the launch whose prologue has run in these registers */
    struct barrier barriers[BARRIERS];
    struct buffer registers, shared;
    struct frame *spare_frames[FRAME_CLASSES], *made_frames;
    size_t frame_bytes;
    struct list link;
    struct warp warps[MAX_WARPS];
};

/* What the threads of one launch share. */
struct run {
    const struct exec_launch *launch;
    const struct program *program;
    const struct lane_kit *kit;
    uint64_t serial;
    uint64_t block_count, chunk;
    uint32_t thread_count, warp_count, shared_bytes, param_bytes;
    uint64_t grid_workspace;
    bool hides; /* whether the observer is spared some memory: that, or the launch's hidden part */
    void *observed; /* the observer's, or NULL */
    struct exec_fault *fault;
    atomic_bool stopped; /* whoever sets it fills `fault` */
    char
        apart[64]; /* keeps the counter, which all threads write, out of the lines that they read */
    _Atomic uint64_t next_block;
};

static inline const struct observer *observer_of(const struct block *block)
{
    return block->run->launch->observer;
}

static inline uint32_t *local_word(const struct warp *warp, uint32_t address, uint32_t lane)
{
    return (uint32_t *)warp->local.bytes + address / 4 * LANES + lane;
}

/* A lane of any register. A predicate gives 0 or 1. */
static inline uint64_t slot_read(const char *regs, uint32_t slot, uint32_t lane)
{
    const void *at = regs + SLOT_OFFSET(slot);
    if (SLOT_WIDTH(slot) == WIDTH_NARROW)
        return ((const uint32_t *)at)[lane];
    return SLOT_WIDTH(slot) == WIDTH_WIDE ? ((const uint64_t *)at)[lane]
                                          : *(const uint32_t *)at >> lane & 1;
}

static inline void slot_write(char *regs, uint32_t slot, uint32_t lane, uint64_t value)
{
    uint32_t *at = (void *)(regs + SLOT_OFFSET(slot));
    if (SLOT_WIDTH(slot) == WIDTH_NARROW)
        at[lane] = value;
    else if (SLOT_WIDTH(slot) == WIDTH_WIDE)
        ((uint64_t *)at)[lane] = value;
    else
        *at = (*at & ~LANE_BIT(lane)) | (uint32_t)(value & 1) << lane;
}

static inline uint64_t op_input(const struct op *op, const char *regs, uint32_t index,
                                uint32_t lane)
{
    return slot_read(regs, op->slots[op->outs + index], lane);
}

/* All lanes of a narrow input, or the one word of a predicate. */
static inline const uint32_t *narrow_input(const struct op *op, const char *regs, uint32_t index)
{
    return (const uint32_t *)(regs + SLOT_OFFSET(op->slots[op->outs + index]));
}

static inline uint32_t first_lane(uint32_t lanes)
{
    return __builtin_ctz(lanes);
}

/* For an operation that may be part of a wait. Only a branch or call may use up the last of the
 * fuel. */
static inline void warp_hurry(struct warp *warp)
{
    warp->fuel = warp->fuel > POLL_FUEL ? warp->fuel - POLL_FUEL : 1;
}

/* Lanes that poll may be waiting for lanes further on, which would otherwise never get to run. */
static inline enum path_state warp_readiness(const struct warp *warp)
{
    return warp->fuel <= 0 && warp->polled ? PATH_DEFERRED : PATH_READY;
}

/* warp.c */

/* Puts lanes on a path, or on an equal one that exists. */
void warp_park(struct warp *warp, struct path path);
/* Takes lanes off the path at `index`. An emptied path is replaced by the last one. */
void warp_unpark(struct warp *warp, uint32_t index, uint32_t lanes);
/* Parks the running lanes, and returns the NULL that their handler must return. */
const struct op *warp_wait(struct warp *warp, const struct op *op, enum path_state state);
/* Runs until the warp has no fuel, or no lanes that can run. */
void warp_run(struct warp *warp);
/* Runs the prologue of the function of `frame`. */
void warp_run_prologue(struct warp *warp, struct frame *frame);

/* fault.c */

struct fault_place {
    const struct op *op;
    uint32_t lane;
    uint64_t address;
};

/* Ends the launch, and returns the NULL that a handler must return. */
const struct op *warp_fault(struct warp *warp, enum exec_status status, struct fault_place place,
                            const char *format, ...) PRINTF_LIKE(4);
/* The same for what is no thread's doing. */
void run_fail(struct run *run, enum exec_status status, const char *reason);
void thread_index(const struct warp *warp, uint32_t lane, uint32_t index[3]);

/* barrier.c */

/* For a warp whose live lanes all wait at barriers. */
void barrier_arrive(struct warp *warp);
/* Opens the barriers that only waited for a warp that has now exited. */
void barrier_warp_exited(struct block *block);
/* For a block in which nothing can run. */
void barrier_report_deadlock(struct block *block);

/* call.c */

void frames_free(struct block *block);

/* block.c */

enum block_state {
    BLOCK_DONE, /* or failed */
    BLOCK_BUSY,
    BLOCK_POLLING,
    BLOCK_ASLEEP,
};

struct block *block_create(void);
void block_destroy(struct block *block);
size_t block_footprint(const struct block *block);
/* Makes this the block of `run` with that linear index. False after failing the launch. */
bool block_start(struct block *block, struct run *run, uint64_t number);
/* Runs for a bounded time. For BLOCK_ASLEEP it lowers `wake_ns` to when there is more to do. */
enum block_state block_advance(struct block *block, uint64_t *wake_ns);
void block_finish(struct block *block);

#endif
