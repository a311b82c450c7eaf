/* All that an NCCL rank reads from others: an id, a greeting, and a peer's part of any operation.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/macros.h"
#include "libs/nccl/exchange.h"

/* More than any operation here reads, so that none waits. */
#define STREAM_SIZE 1024

static void read_records(const uint8_t *bytes)
{
    struct invitation invitation;
    struct greeting greeting;
    memcpy(&invitation, bytes, sizeof invitation);
    memcpy(&greeting, bytes, sizeof greeting);
    if (records_invitation_is_valid(&invitation) && !invitation.endpoint.port)
        abort();
    static const struct secrets zero;
    if (records_greeting_is_valid(&greeting, &zero) &&
        (greeting.rank >= RANKS_MAX || memcmp(greeting.secret, zero.caller, SECRET_SIZE) != 0))
        abort();
}

/* The first label chooses our own call, so that it often fits. */
static struct task task_for(const uint8_t *bytes)
{
    struct label label;
    memcpy(&label, bytes, sizeof label);
    struct task task = {label.kind % TASK_KINDS, label.type % ncclNumTypes,
                        label.reduction % ncclNumOps, label.root & 1, .count = label.count % 16};
    if (task_is_message(&task))
        task = (struct task){TASK_RECEIVE, .root = 1, .count = label.size % 16};
    task.count += !task.count;
    task_measure(&task, 0, 2);
    return task;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t bytes[STREAM_SIZE] = {0};
    if (size)
        memcpy(bytes, data, min_u64(size, sizeof bytes));
    read_records(bytes);

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) ||
        write(ends[1], bytes, sizeof bytes) != sizeof bytes)
        abort();
    struct mesh mesh = {0, 2, (int[]){-1, ends[0], -1, ends[0], -1, -1}};
    struct task task = task_for(bytes);
    for (int i = 0; i < STAGED_COUNT; i++)
        task.buffers[i].host = task.buffers[i].size ? calloc(1, task.buffers[i].size) : NULL;
    struct culprit culprit;
    char text[128];
    if (exchange_run(&mesh, &task, 1, -1, &culprit))
        exchange_describe(&culprit.received, text, sizeof text);
    for (int i = 0; i < STAGED_COUNT; i++)
        free(task.buffers[i].host);
    close(ends[0]);
    close(ends[1]);
    return 0;
}
