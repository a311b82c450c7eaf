/* One collective, send or receive, as plain data. */
#ifndef KERF_LIBS_NCCL_TASK_H
#define KERF_LIBS_NCCL_TASK_H

#include <stdbool.h>
#include <stdint.h>

#include "libs/nccl/abi.h"

/* These numbers are on the wire. */
enum task_kind {
    TASK_SEND,
    TASK_RECEIVE,
    TASK_BROADCAST,
    TASK_GATHER,
    TASK_SCATTER,
    TASK_ALL_GATHER,
    TASK_ALL_TO_ALL,
    TASK_REDUCE,
    TASK_ALL_REDUCE,
    TASK_REDUCE_SCATTER,
    TASK_KINDS,
};

/* Who has a buffer, and whether it holds `count` elements or so many for each rank. */
struct task_buffer {
    enum {
        HELD_BY_NONE,
        HELD_BY_ROOT,
        HELD_BY_ALL
    } holder;
    bool is_per_rank;
};

extern const struct task_shape {
    const char *name;
    struct task_buffer input, output;
    bool reduces;
} task_shapes[TASK_KINDS];

/* What a pre-multiplied sum multiplies by: the element at `address`, or if that is 0 `value`. */
struct factor {
    bool is_given;
    ncclDataType_t type;
    CUdeviceptr address;
    _Alignas(8) char value[8];
};

/* A buffer of the program's, and where its copy is on the host. */
struct staged {
    CUdeviceptr device;
    char *host;
    uint64_t size; /* 0 where this rank has no such buffer */
};

enum {
    STAGED_INPUT,
    STAGED_FACTOR,
    STAGED_OUTPUT,
    STAGED_COUNT,
};

struct task {
    enum task_kind kind;
    ncclDataType_t type;
    ncclRedOp_t reduction;
    int root; /* or the peer; 0 where there is neither */
    uint64_t count;
    struct factor factor;
    struct staged buffers[STAGED_COUNT];
    CUevent started; /* the program's, to be recorded when the task's turn has come; or NULL */
};

static inline bool task_is_message(const struct task *task)
{
    return task->kind <= TASK_RECEIVE;
}

static inline bool task_is_held(const struct task *task, struct task_buffer buffer, int rank)
{
    return buffer.holder == HELD_BY_ALL || (buffer.holder == HELD_BY_ROOT && rank == task->root);
}

/* Sets the sizes of its buffers, which stop at UINT64_MAX. */
void task_measure(struct task *task, int rank, int ranks);

#endif
