/* Questions about a communicator, and the calls that end one. */
#include <libs/nccl/calls.h>

#include "libs/nccl/comm.h"
#include "libs/nccl/driver.h"
#include "libs/nccl/report.h"

#define QUESTION(name, member)                                                                     \
    ncclResult_t name(ncclComm_t handle, int *answer)                                              \
    {                                                                                              \
        COMM_CALL(comm, handle);                                                                   \
        REQUIRE(answer, #name ": the pointer is NULL");                                            \
        TRY(comm_check(comm, PHASE_REVOKED));                                                      \
        *answer = comm->member;                                                                    \
        return ncclSuccess;                                                                        \
    }

QUESTION(ncclCommCount, mesh.size)
QUESTION(ncclCommUserRank, mesh.rank)
QUESTION(ncclCommCuDevice, device)

/* `call` waits for the communicator's last operation, or asks about it. */
static CUresult on_last(const struct comm *comm, CUresult (*call)(CUevent event))
{
    struct visit visit = driver_enter(comm->context);
    CUresult status = visit.status ? visit.status : call(comm->last);
    driver_leave(visit);
    return status;
}

static ncclResult_t take_error(struct comm *comm)
{
    pthread_mutex_lock(&comms.lock);
    /* A revoked communicator has only to become quiet, so that it can be shrunk. */
    ncclResult_t error = comm->phase == PHASE_REVOKED ? ncclSuccess : comm->error;
    comm->knows_error |= error;
    pthread_mutex_unlock(&comms.lock);
    return error;
}

/* In this order, since what ends may leave an error. */
static ncclResult_t state_of(struct comm *comm)
{
    pthread_mutex_lock(&comms.lock);
    bool is_busy = comm->formings;
    bool is_draining = !comm->is_blocking && comm->phase != PHASE_OPEN;
    pthread_mutex_unlock(&comms.lock);
    is_busy |= is_draining && on_last(comm, driver.cuEventQuery) == CUDA_ERROR_NOT_READY;
    TRY(take_error(comm));
    return is_busy ? ncclInProgress : ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t handle, ncclResult_t *error)
{
    COMM_CALL(comm, handle);
    REQUIRE(error, "ncclCommGetAsyncError: the pointer is NULL");
    *error = state_of(comm);
    return ncclSuccess;
}

/* Waits for all that the communicator has been given. */
static ncclResult_t drain(struct comm *comm)
{
    CUresult status = on_last(comm, driver.cuEventSynchronize);
    TRY(take_error(comm));
    /* A program may reset its device first, or end its communicators as it exits. */
    if (status == CUDA_ERROR_INVALID_HANDLE || status == CUDA_ERROR_CONTEXT_IS_DESTROYED ||
        status == CUDA_ERROR_INVALID_CONTEXT || status == CUDA_ERROR_DEINITIALIZED)
        return ncclSuccess;
    return report_cuda(status, "cannot wait for a communicator's operations");
}

static ncclResult_t wind_down(ncclComm_t handle, enum comm_phase latest, enum comm_phase phase)
{
    COMM_CALL(comm, handle);
    TRY(comm_check(comm, latest));
    comm_advance(comm, phase);
    return comm->is_blocking ? drain(comm) : state_of(comm);
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    return comm ? wind_down(comm, PHASE_OPEN, PHASE_FINALIZED) : ncclSuccess;
}

ncclResult_t ncclCommRevoke(ncclComm_t comm, int flags)
{
    REQUIRE(!flags, "ncclCommRevoke: a flag is unknown");
    return comm ? wind_down(comm, PHASE_REVOKED, PHASE_REVOKED) : ncclSuccess;
}

/* A program that knows of an error expects no results, and is not made to wait for them. */
static ncclResult_t end(ncclComm_t handle, bool is_abort)
{
    COMM_CALL(comm, handle);
    comms_lock();
    while (!is_abort && comm->formings)
        pthread_cond_wait(&comms.changed, &comms.lock);
    is_abort |= comm->knows_error || comm->phase >= PHASE_REVOKED;
    comms_unlock();
    ncclResult_t result = is_abort ? ncclSuccess : drain(comm);
    comm_advance(comm, is_abort ? PHASE_ABORTED : PHASE_DESTROYED);
    return result;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    ncclResult_t result = comm ? end(comm, false) : ncclSuccess;
    comms_sweep();
    return result;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    ncclResult_t result = comm ? end(comm, true) : ncclSuccess;
    comms_sweep();
    return result;
}
