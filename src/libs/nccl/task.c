#include "libs/nccl/task.h"

#include "base/saturate.h"
#include "libs/nccl/reduce.h"

// clang-format off
#define NONE {HELD_BY_NONE, false}
#define ONE(holder) {HELD_BY_##holder, false}
#define PER_RANK(holder) {HELD_BY_##holder, true}
// clang-format on

const struct task_shape task_shapes[TASK_KINDS] = {
    [TASK_SEND] = {"ncclSend", ONE(ALL), NONE, false},
    [TASK_RECEIVE] = {"ncclRecv", NONE, ONE(ALL), false},
    [TASK_BROADCAST] = {"ncclBroadcast", ONE(ROOT), ONE(ALL), false},
    [TASK_GATHER] = {"ncclGather", ONE(ALL), PER_RANK(ROOT), false},
    [TASK_SCATTER] = {"ncclScatter", PER_RANK(ROOT), ONE(ALL), false},
    [TASK_ALL_GATHER] = {"ncclAllGather", ONE(ALL), PER_RANK(ALL), false},
    [TASK_ALL_TO_ALL] = {"ncclAlltoAll", PER_RANK(ALL), PER_RANK(ALL), false},
    [TASK_REDUCE] = {"ncclReduce", ONE(ALL), ONE(ROOT), true},
    [TASK_ALL_REDUCE] = {"ncclAllReduce", ONE(ALL), ONE(ALL), true},
    [TASK_REDUCE_SCATTER] = {"ncclReduceScatter", PER_RANK(ALL), ONE(ALL), true},
};

static uint64_t size_of(const struct task *task, struct task_buffer buffer, int rank, int ranks)
{
    uint64_t size = size_multiply(task->count, reduce_unit(task->type));
    return task_is_held(task, buffer, rank) ? size_multiply(size, buffer.is_per_rank ? ranks : 1)
                                            : 0;
}

void task_measure(struct task *task, int rank, int ranks)
{
    const struct task_shape *shape = &task_shapes[task->kind];
    task->buffers[STAGED_INPUT].size = size_of(task, shape->input, rank, ranks);
    task->buffers[STAGED_OUTPUT].size = size_of(task, shape->output, rank, ranks);
    task->buffers[STAGED_FACTOR] = (struct staged){
        .device = task->factor.address, .size = task->factor.address ? reduce_unit(task->type) : 0};
}
