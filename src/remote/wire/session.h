/*
 * The client's end of a session with one server.
 *
 * A request is a function id and parameter bytes, whose meaning is the caller's business. The
 * requests of all threads form one stream, which the worker starts in order, each exactly once,
 * also across dropped connections. Any thread may call anything here, session_free aside.
 *
 * Functions return 0 or a negative errno: -EMSGSIZE past WIRE_DATA_MAX, -ENOMEM, -ECHILD in a
 * forked child, and -ENOTCONN for good once the session is lost or ended (see session_failure).
 *
 * Callbacks run on whichever thread reads the connection, in the order in which the worker sent
 * their causes, with the session locked. They must neither block nor call the session.
 */
#ifndef KERF_REMOTE_WIRE_SESSION_H
#define KERF_REMOTE_WIRE_SESSION_H

#include <stdbool.h>

#include "remote/wire/protocol.h"

struct session;

/* Zero means the default for every member but the address. */
struct session_options {
    /* unix:PATH, tcp://HOST:PORT or rdma://HOST:PORT. */
    const char *address;
    const char *key_file;
    bool no_tls;
    bool no_shared_memory;
    /* Calls fail when the server has not been heard for this long. */
    uint32_t timeout_ms;
    uint32_t batch_threshold;
    uint32_t batch_most;
    uint32_t batch_timeout_ms;
    /* Receives what the worker gave to service_notify. */
    void (*on_notice)(void *user, uint32_t kind, const void *data, size_t size);
    /* Called once if the session is lost, after the calls in flight have failed. */
    void (*on_lost)(void *user, const char *why);
    /* Called when the server begins to shut down, with the time that is left. */
    void (*on_drain)(void *user, uint32_t milliseconds);
    void *user;
    /* The session will only read figures, and hold no memory. */
    bool is_monitor;
};

/*
 * Sets the members for which there is a variable: KERF_KEY, KERF_NO_TLS, KERF_NO_SHM,
 * KERF_LINK_TIMEOUT, KERF_BATCH_THRESHOLD, KERF_BATCH_MOST and KERF_BATCH_TIMEOUT.
 */
int session_options_from_environment(struct session_options *options, struct wire_error *error);

/* Reads seconds, with or without a fraction, up to a day. */
bool session_parse_seconds(const char *text, uint32_t *milliseconds);
/* A variable that is on or off. Where it is not set, `value` stays. */
int session_read_switch(const char *name, bool *value, struct wire_error *error);

/* On failure, `error` names the address and the cause. */
int session_open(const struct session_options *options, struct session **session,
                 struct wire_error *error);
/* Tells the worker to stop. Calls in flight and later ones fail. Does nothing in a forked child. */
void session_end(struct session *session);
/* The same for every session that this library has open. */
void session_end_all(void);
/* Ends the session and frees it. No other thread may be using it. */
void session_free(struct session *session);
/* Why the session was lost, naming the address, or NULL while it lives. */
const char *session_failure(struct session *session);

/* A new descriptor of the file that both ends map, or -1 where they share none. */
int session_shared_file(struct session *session);

/* Queues a request that gets no answer. It waits only while the byte budget is spent. */
int session_queue(struct session *session, uint32_t function, const void *params, size_t size);

/*
 * Queues a request whose parameters are `params` and then `bulk`, without copying `bulk`. Send a
 * long copy as one such request for each WIRE_PIECE. The bulk memory must stay as it is until
 * session_settle, or a later session_call, has returned.
 */
int session_queue_bulk(struct session *session, uint32_t function, const void *params, size_t size,
                       const void *bulk, size_t bulk_size);
/* Lets go of all bulk memory: waits for its receipt or copies it, whichever is sooner done. */
int session_settle(struct session *session);

/* Sends what is queued now. */
int session_flush(struct session *session);

/* A request with an answer. Start from all zero. */
struct session_call {
    uint32_t function;
    const void *params;
    size_t params_size;
    /* Follows the parameters. Not copied: it must stay until the call is complete. */
    const void *bulk;
    size_t bulk_size;
    /*
     * Where the answer's data goes. If it is longer than the capacity, `reply` is replaced by a
     * malloc'ed buffer, which the caller frees, and `reply_allocated` is set.
     */
    void *reply;
    size_t reply_capacity;
    /* Where the pieces of service_send_piece go, one after the other, straight from the connection.
     */
    void *sink;
    size_t sink_capacity;
    /* For session_start. It may free the call. */
    void (*done)(struct session_call *call);

    /* 0, an errno as above, or -EPROTO where the worker gave `fault`. */
    int status;
    enum wire_fault fault;
    /* The CUDA error code. */
    uint32_t result;
    size_t reply_size;
    size_t sink_size;
    bool reply_allocated;

    /* The session's own. */
    uint32_t id;
    uint64_t end;
    bool complete;
};

/* Sends all that is queued and the call, and waits for its answer. Returns call->status. */
int session_call(struct session *session, struct session_call *call);

/*
 * Queues the call, with its parameters copied. If this returns 0, call->done runs exactly once,
 * also when the session is lost, and the call must live until then.
 */
int session_start(struct session *session, struct session_call *call);

/*
 * Sends what is queued, and reads the connection on this thread until `is_over` says so or the
 * session is lost. `is_over` runs as a callback does, and may depend only on what callbacks change.
 */
int session_await(struct session *session, bool (*is_over)(void *context), void *context);

/*
 * Sends up to 4 MiB to the worker's `notice` handler at once. It is handled before any later
 * request starts, and even while a request blocks the worker or the byte budget is spent.
 */
int session_notify(struct session *session, uint32_t kind, const void *data, size_t size);

struct session_stats {
    /* "shared memory", "unix", "tcp", "tls" or "rdma". */
    const char *transport;
    /* Calls that a thread waited for. */
    uint64_t round_trips;
    /* Times that session_settle got its receipt sooner than it could have copied. */
    uint64_t receipt_waits;
    uint64_t requests;
    uint64_t batches;
    uint64_t writes;
    uint64_t bytes_sent;
    uint64_t bytes_received;
    uint64_t resumes;
};

struct session_stats session_stats(struct session *session);

#endif
