#include "libs/nccl/exchange.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "libs/nccl/reduce.h"

struct exchange {
    const struct mesh *mesh;
    int cancel;
    struct culprit *culprit;
    struct flow *flows; /* room for two for each rank, or one for each task */
};

/* The piece for each peer: `size` bytes at its rank times `stride`, cut off at `end`. */
struct pieces {
    char *start;
    uint64_t stride, size, end;
    struct task_buffer far; /* a peer that does not hold this has an empty piece */
};

static const struct task_buffer everybody = {.holder = HELD_BY_ALL};

static struct flow flow_of(const struct task *task, int step, const struct pieces *pieces, int peer,
                           bool is_outgoing)
{
    uint64_t offset = min_u64(peer * pieces->stride, pieces->end);
    uint64_t size =
        task_is_held(task, pieces->far, peer) ? min_u64(pieces->size, pieces->end - offset) : 0;
    uint8_t reduction = task->factor.is_given ? ncclNumOps : task->reduction;
    struct label label = {task->kind, task->type, reduction, step, task->root, task->count, size};
    return (struct flow){peer, is_outgoing, label, .payload = size ? pieces->start + offset : NULL};
}

static int swap(const struct exchange *exchange, const struct task *task, int step,
                struct pieces out, struct pieces in)
{
    size_t count = 0;
    for (int peer = 0; peer < exchange->mesh->size; peer++) {
        exchange->flows[count++] = flow_of(task, step, &out, peer, true);
        exchange->flows[count++] = flow_of(task, step, &in, peer, false);
    }
    return flows_run(exchange->mesh, LANE_COLLECTIVES, exchange->flows, count, exchange->cancel,
                     exchange->culprit);
}

static int move(const struct exchange *exchange, const struct task *task)
{
    const struct task_shape *shape = &task_shapes[task->kind];
    const struct staged *in = &task->buffers[STAGED_INPUT], *out = &task->buffers[STAGED_OUTPUT];
    uint64_t size = task->count * reduce_unit(task->type);
    return swap(
        exchange, task, 0,
        (struct pieces){in->host, shape->input.is_per_rank * size, size, in->size, shape->output},
        (struct pieces){out->host, shape->output.is_per_rank * size, size, out->size,
                        shape->input});
}

/* Each rank reduces one slice of the input, and then, unless that is its result, passes it on. */
static int reduce(const struct exchange *exchange, const struct task *task)
{
    const struct staged *in = &task->buffers[STAGED_INPUT], *out = &task->buffers[STAGED_OUTPUT];
    int ranks = exchange->mesh->size;
    uint64_t unit = reduce_unit(task->type), slice = (in->size / unit + ranks - 1) / ranks * unit;
    uint64_t own = min_u64(slice, in->size - min_u64(exchange->mesh->rank * slice, in->size));
    char *parts = malloc(own * ranks + 1);
    if (!parts)
        return -ENOMEM;
    if (task->factor.is_given)
        reduce_scale(in->host, in->size / unit, task->type,
                     task->factor.address ? task->buffers[STAGED_FACTOR].host : task->factor.value);
    int status =
        swap(exchange, task, 0, (struct pieces){in->host, slice, slice, in->size, everybody},
             (struct pieces){parts, own, own, own * ranks, everybody});
    bool is_result = task->kind == TASK_REDUCE_SCATTER;
    if (!status)
        reduce_arrays(is_result ? out->host : parts, parts, own, ranks, own / unit, task->type,
                      task->reduction);
    if (!status && !is_result)
        status = swap(exchange, task, 1,
                      (struct pieces){parts, 0, own, own, task_shapes[task->kind].output},
                      (struct pieces){out->host, slice, slice, out->size, everybody});
    free(parts);
    return status;
}

/* The two ends of a message need agree only on its size. */
static int pass_messages(const struct exchange *exchange, const struct task *tasks, size_t count)
{
    size_t flows = 0;
    for (const struct task *task = tasks; task < tasks + count; task++) {
        bool is_send = task->kind == TASK_SEND;
        const struct staged *buffer = &task->buffers[is_send ? STAGED_INPUT : STAGED_OUTPUT];
        if (task_is_message(task))
            exchange->flows[flows++] = (struct flow){task->root,
                                                     is_send,
                                                     {.kind = TASK_SEND, .size = buffer->size},
                                                     .payload = buffer->host};
    }
    return flows_run(exchange->mesh, LANE_MESSAGES, exchange->flows, flows, exchange->cancel,
                     exchange->culprit);
}

int exchange_run(const struct mesh *mesh, const struct task *tasks, size_t count, int cancel,
                 struct culprit *culprit)
{
    *culprit = (struct culprit){.peer = -1};
    struct flow *flows = calloc(max_u64(2 * mesh->size, count), sizeof *flows);
    struct exchange exchange = {mesh, cancel, culprit, flows};
    int status = flows ? 0 : -ENOMEM;
    for (const struct task *task = tasks; !status && task < tasks + count; task++)
        if (!task_is_message(task))
            status = (task_shapes[task->kind].reduces ? reduce : move)(&exchange, task);
    if (!status)
        status = pass_messages(&exchange, tasks, count);
    free(flows);
    return status;
}

void exchange_describe(const struct label *label, char *text, size_t size)
{
    if (label->kind == TASK_SEND)
        snprintf(text, size, "a message of %" PRIu64 " bytes", label->size);
    else if (label->kind < TASK_KINDS)
        snprintf(text, size, "%s (count %" PRIu64 ", type %u, reduction %u, root %d)",
                 task_shapes[label->kind].name, label->count, label->type, label->reduction,
                 label->root);
    else
        snprintf(text, size, "an unknown call");
}
