/*
 * One request on its way. Generated code calls these in their order: begin, encode the arguments,
 * send, decode the results, end. The client is locked throughout, but for the sending itself.
 *
 * A request is queued only where the client can tell that it will succeed. Whatever raises a doubt
 * makes it wait for its answer, so that the error comes from the call that caused it.
 */
#ifndef KERF_REMOTE_CLIENT_CALL_H
#define KERF_REMOTE_CLIENT_CALL_H

#include "remote/client/client.h"
#include "remote/client/thread.h"

static inline void call_next(struct route route)
{
    this_thread.route = route;
    this_thread.has_route = true;
}

struct call {
    uint32_t function;
    unsigned flags;
    bool queued, locked;
    /* It names mirrored memory. */
    bool touches_mirror;
    CUresult result;
    struct route route;
    /* The thread's context, with its server, or 0. */
    uint64_t current;
    int current_server;
    /* The context of something that it names, for when the thread's is on another server. */
    uint64_t named_context;
    /* The handles of the context that it runs in, of what it makes and of what it ends. */
    uint64_t context, created, ending;
    struct blob bulk;
    struct sink sink;
    void *allocated_reply;
    struct codec codec;
    uint8_t reply[256];
};

void call_begin(struct call *call, uint32_t function, unsigned flags, bool queued);

void call_new(struct call *call, enum object_kind kind);
void call_free(struct call *call, CUdeviceptr *address);
void call_bulk(struct call *call, struct blob bytes);
uint64_t call_parent_of(uint64_t id);

/* Whether there are results to decode. */
bool call_send(struct call *call);

void call_created(struct call *call, enum object_kind kind, void *handle);
void call_allocated(struct call *call, enum memory_type type, CUdeviceptr address, uint64_t size);
CUresult call_end(struct call *call);

static inline struct call *call_of(struct codec *codec)
{
    return CONTAINER_OF(codec, struct call, codec);
}

/* The server that the request goes to, as far as is known. */
static inline int call_server(const struct call *call)
{
    return call->route.server != SERVER_ANY ? call->route.server : call->current_server;
}

/* What handles, devices and addresses mean here. */
extern const struct codec_side call_side;

/* Room that lives with an object, for what a call returns by pointer. The next call may reuse it.
 */
void *call_keep(uint64_t id, size_t size);

#endif
