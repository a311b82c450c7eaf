/* The state of the remote libcuda.so.1: its servers, their devices, and what the program owns. */
#ifndef KERF_REMOTE_CLIENT_CLIENT_H
#define KERF_REMOTE_CLIENT_CLIENT_H

#include <remote/calls/send.h>

#include "cuda/exports/driver.h"
#include "remote/calls/watcher.h"
#include "remote/wire/session.h"

#define CLIENT_SERVERS_MAX 16
#define CLIENT_DEVICES_MAX 256
/* In place of a server's index: not yet known, or for a library and its kernels, all of them. */
#define SERVER_ANY (-1)

/* How many more objects than ever before the client makes without asking. */
#define CLIENT_CHECKPOINT_STEP 4096

/* The host memory that a server's devices can reach. */
struct reach {
    /* Its mirrors and the pages that it shares. Changed under the client's lock, as is the next. */
    atomic_size_t count;
    /* How much of that no call has named, and is there in case a kernel has the address. */
    uint64_t spare_size;
    /* Host memory whose handle is here is offered before more work starts. Under the same lock. */
    struct map unoffered;
    atomic_bool has_unoffered;
    /* The file in which pinned memory is shared with it, or -1. */
    int file;
    /* What open_mirrors has said. Under the lock with which mirrors are made. */
    bool is_open;
    uint64_t spare_size_most;
};

struct server {
    char *address;
    struct session *session;
    struct mirrors mirrors;
    struct watcher watcher;
    struct reach reach;
    /*
     * Under the client's lock: how many requests have started work, and how many of those are known
     * to be over, in all streams and in those that the legacy stream waits for.
     */
    uint64_t started, finished, finished_for_legacy;
    /* From its last NOTICE_STUCK. */
    atomic_bool is_stuck;
    /* Its last wait failed. Errors may be sticky, so nothing is queued until one succeeds. */
    atomic_bool in_doubt;
    /* An enum shortage, from its last notice. */
    _Atomic uint32_t shortage;
    /* Some context there, for a request that needs one and has none. Under the client's lock. */
    uint64_t any_context;
    /* When a wait for a stream last succeeded there. Under the client's lock. */
    uint64_t settled_ns;
    /* Only for the thread that is sending an image. */
    enum {
        KEEPING_UNKNOWN,
        KEEPS_IMAGES,
        KEEPS_NO_IMAGES
    } keeping;
};

struct device {
    int server;
    /* Its number on the server. */
    CUdevice ordinal;
    /* Set once, before the device has a context. */
    struct device_attributes *_Atomic attributes;
    /* Under the client's lock. */
    uint64_t primary;
    uint32_t primary_references;
};

struct client {
    /* What every call returns, unless it is CUDA_SUCCESS. Servers and devices are fixed by then. */
    _Atomic CUresult state;
    struct server servers[CLIENT_SERVERS_MAX];
    int server_count;
    struct device devices[CLIENT_DEVICES_MAX];
    int device_count;
    /* The threads that have made a request and still live. */
    atomic_uint threads;
    /* Blocking copies and memsets all wait, since memory is shared or something has asked for it.
     */
    atomic_bool syncs_memops;
    /* How many blocks of pools have no piece, or are being returned. Changed under the lock. */
    atomic_size_t idle_blocks;
    /* How many requests may have made a pool shrink: any pool, and one that keeps no memory. */
    _Atomic uint64_t reclaims, waits;
    /* How many may have taken device memory, and for that the memory of graphs. */
    _Atomic uint64_t takings;

    /* Guards the rest. The connection's callbacks never take it, and no answer is awaited under it.
     */
    pthread_mutex_t lock;
    struct objects objects;
    /* The number of objects at which making another next asks the server. */
    size_t checkpoint;
    /* Rises whenever a cached answer may have changed. */
    uint64_t generation;
    /* The limits on shared memory that came with the modules may be out of date. */
    bool shared_limits_changed;
    /* A stream has been told to wait for a value, which any thread, also a new one, may write. */
    bool waits_on_values;
    /* How many pinned or registered ranges the program has named to a device. */
    size_t named_host_count;
};

extern struct client client;

static inline void client_lock(void)
{
    pthread_mutex_lock(&client.lock);
}

static inline void client_unlock(void)
{
    pthread_mutex_unlock(&client.lock);
}

/* For an entry point that answers by itself: the error that any call would give now, or `error`. */
CUresult client_refuse(CUresult error);

/* Begins such an entry point. */
#define CLIENT_REQUIRE(arguments_are_valid)                                                        \
    do {                                                                                           \
        if (client.state || !(arguments_are_valid))                                                \
            return client_refuse(CUDA_ERROR_INVALID_VALUE);                                        \
    } while (0)

#endif
