#include "libs/nccl/plan.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "libs/nccl/driver.h"
#include "libs/nccl/exchange.h"
#include "libs/nccl/report.h"

/* How long a program has to notice an error, and how long to abort once it has. */
#define UNNOTICED_NS (5 * NS_PER_S)
#define NOTICED_NS (60 * NS_PER_S)
#define LOOK_NS (10 * NS_PER_MS)

struct plan {
    uint64_t id;
    struct comm *comm;
    struct list link;
    struct capture capture;
    CUgraphNode end;
    size_t count;
    struct task tasks[];
};

/* By id, under the communicators' lock. */
static struct map plans;

static void drop(struct plan *plan)
{
    map_remove(&plans, plan->id);
    list_remove(&plan->link);
    plan->comm->references -= plan->capture.graph != NULL;
    free(plan);
}

/* A graph's last launch is over before it lets go of its objects. */
static void forget(void *id)
{
    comms_lock();
    struct plan *plan = map_get(&plans, (uintptr_t)id);
    if (plan)
        drop(plan);
    comms_unlock();
}

void plans_drop_queued(struct comm *comm)
{
    list_for_each (plan, &comm->queued, struct plan, link)
        drop(plan);
}

static ncclResult_t explain(const struct comm *comm, int status, const struct culprit *culprit)
{
    char ours[128], theirs[128];
    if (status != -EPROTO) {
        snprintf(ours, sizeof ours, "rank %d cannot go on", comm->mesh.rank);
        if (culprit->peer >= 0)
            snprintf(ours, sizeof ours, "rank %d has lost rank %d", comm->mesh.rank, culprit->peer);
        return report_errno(status, ours);
    }
    exchange_describe(&culprit->expected, ours, sizeof ours);
    exchange_describe(&culprit->received, theirs, sizeof theirs);
    return REPORT(ncclInvalidUsage, "the calls do not match: rank %d has %s, and rank %d has %s",
                  comm->mesh.rank, ours, culprit->peer, theirs);
}

/*
 * With the lock. What follows in the stream must not take the staging's stale bytes for a result.
 * NVIDIA's kernels would wait for an abort, after which a program may go on with a new
 * communicator, so we wait too. But not for ever: a program that does not abort gets its error from
 * CUDA.
 */
static void hold(const struct plan *plan)
{
    struct comm *comm = plan->comm;
    uint64_t start = clock_now_ns();
    for (bool has_failed = false, has_spoken = false; !has_failed;) {
        bool is_stale = comm->phase == PHASE_DESTROYED || (plan->capture.graph && comm->is_cut_off);
        if (comm->phase >= PHASE_REVOKED && !is_stale)
            return;
        uint64_t patience = is_stale ? 0 : comm->knows_error ? NOTICED_NS : UNNOTICED_NS;
        comms_unlock();
        bool is_due = clock_now_ns() - start >= patience;
        /* First, since a program may exit as soon as its context has failed. */
        if (is_due && !has_spoken)
            report_text(is_stale ? "a graph was launched after its communicator was destroyed, "
                                   "aborted or revoked; capture it again with a new one"
                                 : "an operation failed and ncclCommAbort was not called, so the "
                                   "context fails too");
        has_spoken |= is_due;
        has_failed = is_due && driver_fail_context(comm->context);
        if (!has_failed)
            clock_sleep_until(clock_now_ns() + LOOK_NS);
        comms_lock();
    }
}

/* With the lock. */
static bool exchange(const struct plan *plan)
{
    struct comm *comm = plan->comm;
    struct culprit culprit;
    pthread_mutex_unlock(&comms.lock);
    int status = exchange_run(&comm->mesh, plan->tasks, plan->count, comm->cancel, &culprit);
    comms_lock();
    if (status && comm->phase < PHASE_REVOKED)
        comm_fail(comm, explain(comm, status, &culprit));
    return !status;
}

static void run(void *id)
{
    struct plan *plan;
    comms_lock();
    while ((plan = map_get(&plans, (uintptr_t)id)) && plan->comm->is_running)
        pthread_cond_wait(&comms.changed, &comms.lock);
    if (plan) {
        struct comm *comm = plan->comm;
        comm->is_running = true;
        if (comm->error || comm->phase >= PHASE_REVOKED || !exchange(plan))
            hold(plan);
        comm->is_running = false;
        if (!plan->capture.graph)
            drop(plan);
    }
    comms_unlock();
}

static uint64_t add(struct comm *comm, const struct task *tasks, size_t count,
                    struct capture capture)
{
    struct plan *plan = malloc(sizeof *plan + count * sizeof *tasks);
    if (!plan)
        return 0;
    *plan = (struct plan){.comm = comm, .capture = capture, .count = count};
    memcpy(plan->tasks, tasks, count * sizeof *tasks);
    comms_lock();
    uint64_t id = plan->id = ++comms.last_id;
    /* The newest captured plan comes first. */
    list_append(capture.graph ? comm->captured.next : &comm->queued, &plan->link);
    comm->references += capture.graph != NULL;
    if (map_put(&plans, id, plan)) {
        drop(plan);
        id = 0;
    }
    comms_unlock();
    return id;
}

static CUresult give_to_graph(void *id, CUgraph graph)
{
    CUuserObject object;
    CUresult status =
        driver.cuUserObjectCreate(&object, id, forget, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    if (!status &&
        (status = driver.cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE)))
        driver.cuUserObjectRelease(object, 1);
    return status;
}

CUresult plan_queue(struct comm *comm, const struct task *tasks, size_t count, CUstream stream,
                    struct capture capture, uint64_t *id)
{
    if (!(*id = add(comm, tasks, count, capture)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult status = capture.graph ? give_to_graph((void *)*id, capture.graph) : CUDA_SUCCESS;
    if (status || (status = driver.cuLaunchHostFunc(stream, run, (void *)*id)))
        forget((void *)*id);
    return status;
}

void plan_set_end(uint64_t id, CUgraphNode node)
{
    comms_lock();
    struct plan *plan = map_get(&plans, id);
    if (plan)
        plan->end = node;
    comms_unlock();
}

CUgraphNode plans_end_in(struct comm *comm, struct capture capture)
{
    CUgraphNode end = NULL;
    comms_lock();
    list_for_each (plan, &comm->captured, struct plan, link)
        if (plan->capture.id == capture.id && plan->capture.graph == capture.graph &&
            (end = plan->end))
            break;
    comms_unlock();
    return end;
}
