#include "libs/nccl/forming.h"

#include <stdlib.h>

#include "base/thread.h"
#include "libs/nccl/report.h"
#include "libs/nccl/roster.h"

static void release(struct forming *forming)
{
    comm_release(&forming->comm);
    comm_release(&forming->parent);
    free(forming->ids);
    free(forming->is_absent);
    free(forming);
}

void forming_abandon(struct forming *forming)
{
    *forming->variable = NULL;
    comm_advance(forming->comm, PHASE_ABORTED);
    release(forming);
}

/* A parent's children share its control lane, in the order of the calls. */
static void wait_for_turn(const struct forming *forming)
{
    comms_lock();
    while (forming->parent && forming->parent->turns_done != forming->turn)
        pthread_cond_wait(&comms.changed, &comms.lock);
    comms_unlock();
}

static void publish(struct forming *forming, struct mesh *mesh)
{
    struct comm *comm = forming->comm, *parent = forming->parent;
    comms_lock();
    if (!forming->result && comm->phase == PHASE_OPEN)
        comm->mesh = *mesh;
    else
        mesh_close(mesh);
    comm->error = forming->result;
    comm->formings--;
    if (parent && forming->result) {
        /* The other ranks may be waiting for this one, and what is left in the lane is of no use.
         */
        mesh_hang_up(&parent->mesh, LANE_CONTROL);
        if (!comm->is_blocking)
            comm_fail(parent, forming->result);
    }
    if (parent) {
        parent->formings--;
        parent->turns_done++;
    }
    comms_unlock();
}

static void *form(void *argument)
{
    struct forming *forming = argument;
    struct mesh mesh = {0};
    wait_for_turn(forming);
    forming->result = roster_connect(forming, &mesh);
    if (forming->colour == NCCL_SPLIT_NOCOLOR)
        comm_advance(forming->comm, PHASE_ABORTED);
    publish(forming, &mesh);
    if (!forming->comm->is_blocking)
        release(forming);
    return NULL;
}

/* The thread does nothing before it has had the lock. */
static ncclResult_t start(struct forming *forming)
{
    comms_lock();
    int status = thread_start(forming->comm->is_blocking ? &forming->thread : NULL,
                              "kerf-nccl-form", form, forming);
    forming->comm->formings += !status;
    if (!status && forming->parent) {
        forming->parent->formings++;
        forming->turn = forming->parent->turns_given++;
    }
    comms_unlock();
    return report_errno(status, "cannot start a thread");
}

/* Or for the first failure. The array may hold NULL. */
static ncclResult_t wait_for_all(struct forming **formings, size_t count)
{
    ncclResult_t result = ncclSuccess;
    comms_lock();
    for (;;) {
        bool is_busy = false;
        for (size_t i = 0; !result && i < count; i++) {
            is_busy |= formings[i] && formings[i]->comm->formings;
            result = formings[i] ? formings[i]->comm->error : ncclSuccess;
        }
        if (result || !is_busy)
            break;
        pthread_cond_wait(&comms.changed, &comms.lock);
    }
    comms_unlock();
    return result;
}

ncclResult_t formings_run(struct forming **formings, size_t count)
{
    ncclResult_t result = ncclSuccess;
    bool is_in_progress = false;
    for (size_t i = 0; i < count; i++) {
        bool is_blocking = formings[i]->comm->is_blocking;
        if (result || (result = start(formings[i])))
            forming_abandon(formings[i]);
        if (result || !is_blocking)
            formings[i] = NULL;
        is_in_progress |= !is_blocking;
    }
    if (!result)
        result = wait_for_all(formings, count);
    /* The others could wait for ever for one that has failed. */
    for (size_t i = 0; result && i < count; i++)
        if (formings[i])
            comm_advance(formings[i]->comm, PHASE_ABORTED);
    for (size_t i = 0; i < count; i++) {
        if (formings[i]) {
            pthread_join(formings[i]->thread, NULL);
            (result ? forming_abandon : release)(formings[i]);
        }
    }
    if (result)
        comms_sweep();
    return !result && is_in_progress ? ncclInProgress : result;
}
