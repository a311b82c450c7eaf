#include "libs/nccl/comm.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "libs/nccl/driver.h"
#include "libs/nccl/plan.h"
#include "libs/nccl/report.h"

struct comms comms = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .changed = PTHREAD_COND_INITIALIZER,
    .all = LIST_EMPTY_INIT(comms.all),
    .spares = LIST_EMPTY_INIT(comms.spares),
    /* So that a small number is no handle. */
    .last_id = UINT64_C(1) << 48,
};

/* After a fault the wait returns at once, and the plans that are left never run. */
static void disconnect(struct comm *comm)
{
    struct visit visit = driver_enter(comm->context);
    if (!visit.status && comm->staging.count)
        driver.cuEventSynchronize(comm->last);
    driver_leave(visit);
    comms_lock();
    while (comm->is_running)
        pthread_cond_wait(&comms.changed, &comms.lock);
    plans_drop_queued(comm);
    comms_unlock();
    mesh_close(&comm->mesh);
}

static void destroy(struct comm *comm)
{
    struct visit visit = driver_enter(comm->context);
    /* A context that has ended has taken these along, and their addresses may be others' now. */
    if (!visit.status && comm->last && !driver.cuEventDestroy_v2(comm->last)) {
        driver.cuEventDestroy_v2(comm->joint);
        driver.cuEventDestroy_v2(comm->cutoff);
        staging_free(&comm->staging);
    }
    driver_leave(visit);
    if (comm->holds_primary)
        driver.cuDevicePrimaryCtxRelease_v2(comm->device);
    free(comm->staging.blocks);
    if (comm->cancel >= 0)
        close(comm->cancel);
    map_for_each (slot, &comm->factors)
        free(slot->value);
    map_clear(&comm->factors);
    map_clear(&comm->registrations);
    map_clear(&comm->windows);
    free(comm);
}

static void inherit_staging(struct comm *comm)
{
    struct comm *donor = NULL;
    comms_lock();
    list_for_each (spare, &comms.spares, struct comm, link)
        donor = spare->context == comm->context ? spare : donor;
    if (donor)
        list_remove(&donor->link);
    comms_unlock();
    if (!donor)
        return;
    if (!driver.cuEventQuery(donor->last)) {
        comm->staging = donor->staging;
        donor->staging = (struct staging){0};
    }
    destroy(donor);
}

static ncclResult_t equip(struct comm *comm)
{
    comm->cancel = eventfd(0, EFD_CLOEXEC);
    TRY(report_errno(comm->cancel < 0 ? -errno : 0, "cannot make a communicator"));
    struct visit visit = driver_enter(comm->context);
    CUresult status = visit.status ? visit.status : driver.cuCtxGetDevice(&comm->device);
    if (!status)
        inherit_staging(comm);
    if (!status)
        status = driver.cuEventCreate(&comm->last, CU_EVENT_DISABLE_TIMING);
    if (!status)
        status = driver.cuEventCreate(&comm->joint, CU_EVENT_DISABLE_TIMING);
    if (!status)
        status = driver.cuEventCreate(&comm->cutoff, CU_EVENT_DISABLE_TIMING);
    driver_leave(visit);
    return report_cuda(status, "cannot make a communicator");
}

static ncclResult_t enrol(struct comm *comm)
{
    comms_lock();
    comm->handle = (ncclComm_t)++comms.last_id;
    int status = map_put(&comms.by_handle, (uintptr_t)comm->handle, comm);
    if (!status)
        list_append(&comms.all, &comm->link);
    comms_unlock();
    return status ? OUT_OF_MEMORY : ncclSuccess;
}

ncclResult_t comm_create(CUcontext context, bool is_blocking, struct comm **made)
{
    struct comm *comm = malloc(sizeof *comm);
    if (!comm)
        return OUT_OF_MEMORY;
    *comm = (struct comm){.is_blocking = is_blocking, .context = context, .references = 1};
    list_init(&comm->queued);
    list_init(&comm->captured);
    ncclResult_t result = equip(comm);
    if (result || (result = enrol(comm)))
        destroy(comm);
    else
        *made = comm;
    return result;
}

ncclResult_t comm_find(ncclComm_t handle, struct comm **comm)
{
    pthread_mutex_lock(&comms.lock);
    if ((*comm = map_get(&comms.by_handle, (uintptr_t)handle)))
        (*comm)->references++;
    pthread_mutex_unlock(&comms.lock);
    REQUIRE(*comm, "%p is no communicator, or one that has ended", (void *)handle);
    return ncclSuccess;
}

void comm_retain(struct comm *comm)
{
    pthread_mutex_lock(&comms.lock);
    comm->references++;
    pthread_mutex_unlock(&comms.lock);
}

void comm_release(struct comm **comm)
{
    pthread_mutex_lock(&comms.lock);
    if (*comm)
        (*comm)->references--;
    pthread_mutex_unlock(&comms.lock);
}

ncclResult_t comm_check(struct comm *comm, enum comm_phase latest)
{
    pthread_mutex_lock(&comms.lock);
    bool is_formed = comm->mesh.size, is_past = comm->phase > latest;
    ncclResult_t error = latest < PHASE_REVOKED || !is_formed ? comm->error : ncclSuccess;
    comm->knows_error |= error;
    pthread_mutex_unlock(&comms.lock);
    TRY(error);
    REQUIRE(is_formed, "the communicator is not ready; wait for ncclCommGetAsyncError to say so");
    return is_past ? REPORT(ncclInvalidUsage, "the communicator has been finalized or revoked")
                   : ncclSuccess;
}

static void hang_up(const struct comm *comm)
{
    mesh_hang_up(&comm->mesh, LANE_COLLECTIVES);
    mesh_hang_up(&comm->mesh, LANE_MESSAGES);
}

void comm_fail(struct comm *comm, ncclResult_t error)
{
    if (!comm->error)
        comm->error = error;
    hang_up(comm);
}

/* By its handle, since the communicator may have been freed meanwhile. */
static void cut_off(void *handle)
{
    comms_lock();
    list_for_each (comm, &comms.all, struct comm, link)
        comm->is_cut_off |= comm->handle == handle;
    comms_unlock();
}

/*
 * A graph that was launched before an abort is skipped, and one that is launched after it must
 * fail. We see no launches, so the order of streams tells them apart.
 */
static void queue_cutoff(struct comm *comm)
{
    CUstream stream = NULL;
    struct visit visit = driver_enter(comm->context);
    if (visit.status || driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) ||
        driver.cuStreamWaitEvent(stream, comm->last, 0) ||
        driver.cuLaunchHostFunc(stream, cut_off, comm->handle) ||
        driver.cuEventRecordWithFlags(comm->cutoff, stream, 0))
        cut_off(comm->handle);
    if (stream)
        driver.cuStreamDestroy_v2(stream);
    driver_leave(visit);
}

void comm_advance(struct comm *comm, enum comm_phase phase)
{
    comms_lock();
    bool ends_work = comm->phase < PHASE_REVOKED && phase >= PHASE_REVOKED;
    bool may_have_launches = phase != PHASE_DESTROYED && !list_empty(&comm->captured);
    comm->is_cut_off |= ends_work && !may_have_launches;
    if (phase > comm->phase)
        comm->phase = phase;
    if (phase >= PHASE_REVOKED) {
        eventfd_write(comm->cancel, 1);
        hang_up(comm);
    }
    if (phase >= PHASE_ABORTED) {
        mesh_hang_up(&comm->mesh, LANE_CONTROL);
        map_remove(&comms.by_handle, (uintptr_t)comm->handle);
    }
    comms_unlock();
    if (ends_work && may_have_launches)
        queue_cutoff(comm);
}

static void move(struct comm *comm, struct list *list)
{
    list_remove(&comm->link);
    list_append(list, &comm->link);
}

/*
 * Its last operation may stand behind another communicator's. A program that aborts them one by one
 * must not hang in the first abort for what the second would end.
 */
static void take_unused(struct list *unused)
{
    bool may_block = false;
    comms_lock();
    list_for_each (comm, &comms.all, struct comm, link)
        may_block |=
            comm->phase < PHASE_REVOKED && (comm->is_running || !list_empty(&comm->queued));
    list_for_each (comm, &comms.all, struct comm, link)
        if (!may_block && comm->phase >= PHASE_ABORTED && !comm->references)
            move(comm, unused);
    comms_unlock();
}

/*
 * Freeing pinned memory waits for every device, where another thread's rank may be waiting for this
 * thread's. So until no communicator is left, the memory is kept for the next that is made.
 */
void comms_sweep(void)
{
    struct list unused = LIST_EMPTY_INIT(unused);
    take_unused(&unused);
    list_for_each (comm, &unused, struct comm, link)
        disconnect(comm);
    comms_lock();
    list_for_each (comm, &unused, struct comm, link)
        if (comm->staging.count)
            move(comm, &comms.spares);
    if (!comms.by_handle.count)
        list_for_each (comm, &comms.spares, struct comm, link)
            move(comm, &unused);
    comms_unlock();
    list_for_each (comm, &unused, struct comm, link)
        destroy(comm);
}
