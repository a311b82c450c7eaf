/* Ids, and the calls that make communicators. */
#include <libs/nccl/calls.h>
#include <stdlib.h>
#include <string.h>

#include "libs/nccl/driver.h"
#include "libs/nccl/group.h"
#include "libs/nccl/net/meeting.h"
#include "libs/nccl/report.h"

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    REQUIRE(id, "ncclGetUniqueId: the pointer is NULL");
    const char *address = getenv("NCCL_COMM_ID");
    if (address && *address)
        return REPORT(ncclInvalidUsage, "NCCL_COMM_ID is not supported, since anybody could join; "
                                        "unset it, and pass one rank's id to the others");
    struct invitation invitation;
    TRY(report_errno(meeting_host(&invitation), "cannot make an id"));
    *id = (ncclUniqueId){0};
    memcpy(id, &invitation, sizeof invitation);
    return ncclSuccess;
}

/* As in NCCL, the variable goes before the program's choice. */
static ncclResult_t read_config(const ncclConfig_t *config, bool *is_blocking)
{
    REQUIRE(!config || (config->size >= sizeof *config && config->magic == NCCL_CONFIG_MAGIC),
            "an ncclConfig_t needs NCCL_CONFIG_INITIALIZER");
    if (config && config->blocking != NCCL_CONFIG_UNDEF_INT) {
        REQUIRE(config->blocking == 0 || config->blocking == 1, "blocking must be 0 or 1");
        *is_blocking = config->blocking;
    }
    const char *forced = getenv("NCCL_COMM_BLOCKING");
    if (forced && (strcmp(forced, "0") == 0 || strcmp(forced, "1") == 0))
        *is_blocking = *forced == '1';
    return ncclSuccess;
}

/* Takes the arrays of `wanted`, and a reference of its own to the parent. */
static ncclResult_t add(struct forming wanted, CUcontext context, const ncclConfig_t *config)
{
    bool is_blocking = !wanted.parent || wanted.parent->is_blocking;
    struct forming *forming = malloc(sizeof *forming);
    ncclResult_t result = forming ? read_config(config, &is_blocking) : OUT_OF_MEMORY;
    if (result || (result = comm_create(context, is_blocking, &wanted.comm))) {
        free(wanted.ids);
        free(wanted.is_absent);
        free(forming);
        return result;
    }
    if (wanted.parent)
        comm_retain(wanted.parent);
    /* So that a child outlives the parent that brought the context to life. */
    CUcontext primary;
    wanted.comm->holds_primary =
        (wanted.parent ? wanted.parent->holds_primary : wanted.is_primary) &&
        !driver.cuDevicePrimaryCtxRetain(&primary, wanted.comm->device);
    if (wanted.colour != NCCL_SPLIT_NOCOLOR)
        *wanted.variable = wanted.comm->handle;
    *forming = wanted;
    return group_add_forming(forming);
}

/* In the current context, or else in `primary`. */
static ncclResult_t add_rank(ncclComm_t *comm, int size, int rank, int id_count,
                             const ncclUniqueId *ids, const ncclConfig_t *config, CUcontext primary)
{
    REQUIRE(comm && ids, "a pointer is NULL");
    *comm = NULL;
    REQUIRE(rank >= 0 && rank < size && size <= RANKS_MAX,
            "there is no rank %d of %d; a communicator has up to %d", rank, size, RANKS_MAX);
    REQUIRE(id_count > 0 && id_count <= size, "%d ids do not suit %d ranks", id_count, size);
    CUcontext context = primary;
    if (!context)
        TRY(driver_current(&context));
    struct invitation *invitations = calloc(id_count, sizeof *invitations);
    if (!invitations)
        return OUT_OF_MEMORY;
    bool are_valid = true;
    for (int i = 0; i < id_count; i++) {
        memcpy(&invitations[i], &ids[i], sizeof *invitations);
        are_valid &= records_invitation_is_valid(&invitations[i]);
    }
    if (are_valid)
        return add((struct forming){.variable = comm,
                                    .is_primary = primary,
                                    .ids = invitations,
                                    .id_count = id_count,
                                    .rank = rank,
                                    .size = size},
                   context, config);
    free(invitations);
    return REPORT(ncclInvalidArgument, "the id is not from kerf's ncclGetUniqueId; every rank must "
                                       "run on the software device or through a server");
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t *comm, int size, int rank, int id_count,
                                      ncclUniqueId *ids, ncclConfig_t *config)
{
    group_open();
    return group_close(add_rank(comm, size, rank, id_count, ids, config, NULL));
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    return ncclCommInitRankScalable(comm, size, rank, 1, &id, config);
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank)
{
    return ncclCommInitRankScalable(comm, size, rank, 1, &id, NULL);
}

static ncclResult_t add_device(ncclComm_t *comm, int size, int rank, const ncclUniqueId *id,
                               CUdevice device)
{
    CUcontext primary;
    CUresult status = driver.cuDevicePrimaryCtxRetain(&primary, device);
    REQUIRE(status != CUDA_ERROR_INVALID_DEVICE, "ncclCommInitAll: there is no device %d", device);
    TRY(report_cuda(status, "cannot get a context"));
    ncclResult_t result = add_rank(comm, size, rank, 1, id, NULL, primary);
    driver.cuDevicePrimaryCtxRelease_v2(device);
    return result;
}

ncclResult_t ncclCommInitAll(ncclComm_t *all, int size, const int *devices)
{
    REQUIRE(all && size >= 0, "ncclCommInitAll: the array is NULL, or its length is negative");
    if (!size)
        return ncclSuccess;
    ncclUniqueId id;
    TRY(driver_start());
    TRY(ncclGetUniqueId(&id));
    ncclResult_t result = ncclSuccess;
    group_open();
    for (int rank = 0; !result && rank < size; rank++)
        result = add_device(&all[rank], size, rank, &id, devices ? devices[rank] : rank);
    if (result) {
        struct invitation invitation;
        memcpy(&invitation, &id, sizeof invitation);
        meeting_dismiss(&invitation, &(struct watch){.cancel = -1});
    }
    return group_close(result);
}

static ncclResult_t add_child(struct comm *parent, struct forming wanted, const int *absent,
                              int absent_count, const ncclConfig_t *config)
{
    wanted.parent = parent;
    if (!(wanted.is_absent = calloc(parent->mesh.size, sizeof *wanted.is_absent)))
        return OUT_OF_MEMORY;
    for (int i = 0; i < absent_count; i++)
        wanted.is_absent[absent[i]] = true;
    return add(wanted, parent->context, config);
}

static ncclResult_t add_split(ncclComm_t handle, int colour, int key, ncclComm_t *child,
                              const ncclConfig_t *config)
{
    COMM_CALL(parent, handle);
    REQUIRE(child, "ncclCommSplit: the pointer is NULL");
    *child = NULL;
    TRY(comm_check(parent, PHASE_REVOKED));
    return add_child(parent, (struct forming){.variable = child, .colour = colour, .key = key},
                     NULL, 0, config);
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int colour, int key, ncclComm_t *child,
                           ncclConfig_t *config)
{
    group_open();
    return group_close(add_split(comm, colour, key, child, config));
}

static ncclResult_t add_shrink(ncclComm_t handle, const int *absent, int count, ncclComm_t *child,
                               const ncclConfig_t *config, int flags)
{
    COMM_CALL(parent, handle);
    REQUIRE(child && absent && count > 0 && !(flags & ~NCCL_SHRINK_ABORT),
            "ncclCommShrink: a pointer is NULL, no rank is named, or a flag is unknown");
    *child = NULL;
    TRY(comm_check(parent, PHASE_REVOKED));
    for (int i = 0; i < count; i++)
        REQUIRE(absent[i] >= 0 && absent[i] < parent->mesh.size && absent[i] != parent->mesh.rank,
                "ncclCommShrink: %d is no rank, or the caller's own", absent[i]);
    if (flags & NCCL_SHRINK_ABORT)
        comm_advance(parent, PHASE_REVOKED);
    return add_child(parent, (struct forming){.variable = child}, absent, count, config);
}

ncclResult_t ncclCommShrink(ncclComm_t comm, int *absent, int count, ncclComm_t *child,
                            ncclConfig_t *config, int flags)
{
    group_open();
    return group_close(add_shrink(comm, absent, count, child, config, flags));
}
