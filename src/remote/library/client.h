/* The inside of the public client. */
#ifndef KERF_REMOTE_LIBRARY_CLIENT_H
#define KERF_REMOTE_LIBRARY_CLIENT_H

#include <kerf/client.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "base/list.h"
#include "remote/wire/session.h"

struct kerf_client {
    struct session *session;
    pid_t process;
    _Atomic uint64_t next_handle;
    /* Parts of operations that were started, and lack an answer. */
    atomic_size_t unanswered;

    /* Users' callbacks get a thread of their own, since the session's must not block. */
    pthread_t caller;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct list answered;
    /* Those whose callback has not returned. */
    size_t unfinished;
    bool closing;
};

/* What the user asked for. A copy that has host memory travels as a request for each piece. */
struct request {
    uint32_t function;
    uint8_t params[80];
    size_t params_size;
    /* Follows the parameters. */
    const void *tail;
    size_t tail_size;
    /* Of a copy to or from the host. */
    enum wire_copy_kind direction;
    uint64_t device_address;
    uint8_t *host;
    size_t host_size;
    /* What a success gives the user: a handle that we chose, or else what malloc answers. */
    uint64_t value;
};

void request_add32(struct request *request, uint32_t value);
void request_add64(struct request *request, uint64_t value);
struct request request_copy(enum wire_copy_kind kind, uint64_t to, uint64_t from, uint64_t size);

/* `value` may be NULL. */
int operation_run(struct kerf_client *client, const struct request *request, uint64_t *value);
/* Without a callback, the request is queued and gets no answer. */
int operation_start(struct kerf_client *client, const struct request *request,
                    kerf_callback callback, void *user_data);
/* The body of client->caller. */
void *operation_call_back(void *client);

#endif
