/* Allocating and registering buffers. Any buffer is as fast as another here, so little is kept. */
#include <libs/nccl/calls.h>

#include "base/saturate.h"
#include "libs/nccl/comm.h"
#include "libs/nccl/driver.h"
#include "libs/nccl/report.h"

/* NCCL's allocations are whole pages of the device, and so aligned enough for a window. */
#define PAGE (2 * MIB)

ncclResult_t ncclMemAlloc(void **pointer, size_t size)
{
    REQUIRE(pointer, "ncclMemAlloc: the pointer is NULL");
    *pointer = NULL;
    CUcontext context;
    TRY(driver_current(&context));
    CUdeviceptr address = 0;
    if (size)
        TRY(report_cuda(driver.cuMemAlloc_v2(&address, size_round_up(size, PAGE)), "ncclMemAlloc"));
    *pointer = (void *)address;
    return ncclSuccess;
}

ncclResult_t ncclMemFree(void *pointer)
{
    CUcontext context;
    TRY(driver_current(&context));
    return pointer ? report_cuda(driver.cuMemFree_v2((uintptr_t)pointer), "ncclMemFree")
                   : ncclSuccess;
}

static ncclResult_t enter(ncclComm_t handle, bool is_window, const void *buffer, void **made)
{
    COMM_CALL(comm, handle);
    REQUIRE(made && buffer, "cannot register a buffer: a pointer is NULL");
    comms_lock();
    uint64_t id = ++comms.last_id;
    int status = map_put(is_window ? &comm->windows : &comm->registrations, id, (void *)buffer);
    comms_unlock();
    *made = status ? NULL : (void *)id;
    return status ? OUT_OF_MEMORY : ncclSuccess;
}

static ncclResult_t withdraw(ncclComm_t handle, bool is_window, const void *made)
{
    COMM_CALL(comm, handle);
    comms_lock();
    bool is_known =
        !made || map_remove(is_window ? &comm->windows : &comm->registrations, (uintptr_t)made);
    comms_unlock();
    return is_known ? ncclSuccess
                    : REPORT(ncclInvalidUsage, "%p is not registered with the communicator", made);
}

ncclResult_t ncclCommRegister(ncclComm_t comm, void *buffer, size_t size, void **handle)
{
    return enter(comm, false, buffer, handle);
}

ncclResult_t ncclCommDeregister(ncclComm_t comm, void *handle)
{
    return withdraw(comm, false, handle);
}

ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void *buffer, size_t size,
                                    ncclWindow_t *window, int flags)
{
    return enter(comm, true, buffer, (void **)window);
}

ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t window)
{
    return withdraw(comm, true, window);
}
