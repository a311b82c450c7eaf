/*
 * A byte stream over a reliable queue pair. Each end has a row of slots that the other fills in
 * turn, by a send for a few bytes and by an RDMA write for many, and only while it has credits.
 * The row is all that the peer can reach: it is the one writable region of a protection domain that
 * belongs to this connection alone, and bytes are copied out of it before they are looked at.
 */
#ifndef KERF_REMOTE_WIRE_TRANSPORT_RDMA_STREAM_H
#define KERF_REMOTE_WIRE_TRANSPORT_RDMA_STREAM_H

#include <pthread.h>
#include <rdma/rdma_cma.h>

#include "remote/wire/transport/transport.h"

#define SLOT_COUNT 32
#define SLOT_SIZE (64 * KIB)

struct rdma_stream {
    /* Its descriptor is an epoll over the completion channel and the socket. */
    struct transport transport;
    /* The handshake's, whose end tells of the peer's. -1 until the stream owns it. */
    int socket;
    struct rdma_event_channel *events;
    struct rdma_cm_id *id;
    struct ibv_pd *domain;
    struct ibv_comp_channel *completions;
    struct ibv_cq *queue;
    /* Our slots, and the copies of what is on its way to the peer's. */
    struct ibv_mr *in, *out;
    uint64_t peer_address;
    uint32_t peer_key;

    /* Any thread may ask whether the stream is ready, and that takes completions off the queue. */
    pthread_mutex_t lock;
    /* Counts of messages. */
    uint64_t sent, completed, arrived, consumed;
    uint32_t credits, owed;
    uint32_t lengths[SLOT_COUNT];
    /* How much of the oldest message has been read. */
    size_t offset;
    bool closed;
    int failure;
};

/* NULL with errno set. Free it through its transport. */
struct rdma_stream *rdma_stream_new(void);
/* Gives stream->id its queue pair and its slots. 0 or a negative errno. */
int rdma_stream_equip(struct rdma_stream *stream, int socket);

#endif
