/*
 * Communicators: their state, and how long they live. A handle is a number that is never used
 * again. Any thread. Host functions take the lock, so nobody calls the driver while holding it.
 */
#ifndef KERF_LIBS_NCCL_COMM_H
#define KERF_LIBS_NCCL_COMM_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/list.h"
#include "base/map.h"
#include "libs/nccl/net/mesh.h"
#include "libs/nccl/staging.h"

/* A communicator only moves down this list. */
enum comm_phase {
    PHASE_OPEN,
    PHASE_FINALIZED,
    /* From here on, what was queued is skipped, and a new launch of a graph fails. */
    PHASE_REVOKED,
    PHASE_ABORTED,
    PHASE_DESTROYED,
};

struct comm {
    ncclComm_t handle;
    bool is_blocking, holds_primary;
    CUcontext context;
    CUdevice device;
    /* Recorded after each operation, and awaited before the next, whatever their streams. */
    CUevent last;
    /* For joining the streams of a group. */
    CUevent joint;
    /* Graphs await it. It is recorded once, behind what was queued when PHASE_REVOKED began. */
    CUevent cutoff;
    /* An eventfd, which is readable from PHASE_REVOKED on. */
    int cancel;

    /* For the thread that has set the flag. */
    atomic_flag is_queueing;
    struct staging staging;

    /* Under the lock. The mesh is empty until the communicator has been formed, and then fixed. */
    struct mesh mesh;
    struct list link;
    enum comm_phase phase;
    ncclResult_t error;
    bool knows_error; /* the program has been given it */
    /* Calls, groups, graphs and threads that use it. */
    unsigned references;
    /* Formings, its own or its children's, that have not ended; children take turns. */
    unsigned formings, turns_given, turns_done;
    /* Its plans that wait in streams, those in graphs, and whether one runs. */
    struct list queued, captured;
    bool is_running;
    /* The cutoff has passed, so a graph that runs now was launched too late. */
    bool is_cut_off;
    /* By their handles. Only the factors are allocated. */
    struct map factors, registrations, windows;
};

extern struct comms {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct map by_handle;
    struct list all;
    /* Those that have ended, and are kept only for their staging. */
    struct list spares;
    uint64_t last_id;
} comms;

static inline void comms_lock(void)
{
    pthread_mutex_lock(&comms.lock);
}

/* Also wakes all who wait for a change. */
static inline void comms_unlock(void)
{
    pthread_cond_broadcast(&comms.changed);
    pthread_mutex_unlock(&comms.lock);
}

/* These give a reference. */
ncclResult_t comm_create(CUcontext context, bool is_blocking, struct comm **comm);
ncclResult_t comm_find(ncclComm_t handle, struct comm **comm);
void comm_retain(struct comm *comm);
void comm_release(struct comm **comm);

/* Declares `name`, with a reference until the end of the block, or returns an error. */
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here
#define COMM_CALL(name, handle)                                                                    \
    __attribute__((cleanup(comm_release))) struct comm *name = NULL;                               \
    TRY(comm_find(handle, &name))
// NOLINTEND(bugprone-macro-parentheses)

/* Whether it has been formed and is not past `latest`. An error counts before PHASE_REVOKED. */
ncclResult_t comm_check(struct comm *comm, enum comm_phase latest);

/* With the lock. Peers that wait for this rank then fail too. */
void comm_fail(struct comm *comm, ncclResult_t error);
/* Does nothing if it is there already. From PHASE_ABORTED on, the handle is stale. */
void comm_advance(struct comm *comm, enum comm_phase phase);

/* Frees those that have ended and are no longer used, unless that could block for long. */
void comms_sweep(void);

#endif
