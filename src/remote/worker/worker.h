/* The state of a worker process, which serves one client. */
#ifndef KERF_REMOTE_WORKER_WORKER_H
#define KERF_REMOTE_WORKER_WORKER_H

#include "remote/calls/mirror.h"
#include "remote/worker/driver.h"

#define WORKER_DEVICES_MAX 64

struct worker {
    /* These need no lock, so the driver's callback threads may use them. */
    struct service *service;
    struct mirrors mirrors;
    _Atomic uint64_t mirrors_made;

    /* Guards the rest. A job holds it, but for the time that it is paused. */
    pthread_mutex_t lock;
    struct objects objects;
    struct list paused_jobs;
    pthread_cond_t job_resumed;
    /* How many objects are being ended. */
    size_t retired_count;
    /* Blocks of pools that the client has given back, and that are not free yet. */
    struct list leavers;
    bool opened;
    /* Some graph may have been given an allocation. */
    bool has_graph_memory;
    /* How many requests have started device work, and how many of those are known to be over. */
    uint64_t started, finished;
    /* How many requests have run, apart from those that only mark a free. */
    uint64_t requests;
    /* The first error of a queued request that named no context. */
    CUresult deferred_error;
    /* The primary context of each device, as a handle, and how often the client retains it. */
    struct {
        uint64_t id;
        uint32_t references;
    } primaries[WORKER_DEVICES_MAX];
    /* Where the copies of client memory lie. */
    struct region window;
};

extern struct worker worker;

#endif
