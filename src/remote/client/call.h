/*
 * One request on its way. Generated code calls these in their order: begin, encode the arguments,
 * send, decode the results, end. The client is locked throughout, but for the sending itself,
 * so whatever the encoding has looked up stays true until it is done. Where it finds that another
 * request must go first, the attempt is dropped, and the next starts from the beginning.
 *
 * A request is queued only where the client can tell that it will succeed. Whatever raises a doubt
 * makes it wait for its answer, so that the error comes from the call that caused it.
 */
#ifndef KERF_REMOTE_CLIENT_CALL_H
#define KERF_REMOTE_CLIENT_CALL_H

#include "remote/client/client.h"
#include "remote/client/thread.h"

/* What hand-written code can decide about a request. NULL decides nothing. */
struct route {
    /* SERVER_ANY lets the arguments and the current context decide. */
    int server;
    /* In place of the current context, or 0. */
    uint64_t context;
    /* The handle to make, where that is chosen already. */
    uint64_t handle;
    bool must_ask;
    /* It neither publishes nor waits for the device, since the request before it has. */
    bool never_waits;
    /* The caller lets go of the bulk data, with session_settle. */
    bool keeps_bulk;
    /* The object that it ends lives on, on another server. */
    bool keeps_object;
    /* cuInit has not returned yet. */
    bool while_starting;
    /* The caller can do without it, so an older server that refuses it needs no message. */
    bool may_be_unknown;
};

/* What an attempt lacked, and only another request can bring. */
struct call_need {
    enum {
        NEED_NOTHING,
        /* This thread's default stream. */
        NEED_OWN_STREAM,
        /* The parameters of the function whose handle is `subject`. */
        NEED_DESCRIPTION,
        /* A mirror of the pinned or registered memory at `subject`. */
        NEED_HOST_MIRROR,
        /* A mirror of `size` bytes of pageable memory there. */
        NEED_PAGEABLE_MIRROR,
    } kind;
    uint64_t subject, size;
};

struct call {
    uint32_t function;
    unsigned flags;
    bool queued, locked;
    /* What it names: any memory, mirrored or shared memory, and the legacy stream. */
    bool touches_memory, touches_mirror, names_legacy;
    CUresult result;
    struct route route;
    struct call_need need;
    /* The thread's context, with its server, or 0. */
    uint64_t current;
    int current_server;
    /* While it is encoded: that context, and the last function that it named. Either may be NULL.
     */
    const struct object *current_context, *named_function;
    /* The context of something that it names, for when the thread's is on another server. */
    uint64_t named_context;
    /* The device that it names, itself or through a pool, plus one. 0 for none. */
    int named_device;
    /* The handles of the context that it runs in, of what it makes and of what it ends. */
    uint64_t context, created, ending;
    struct blob bulk;
    struct sink sink;
    void *allocated_reply;
    struct codec codec;
    uint8_t reply[256];
};

void call_begin(struct call *call, const struct route *route, uint32_t function, unsigned flags,
                bool queued);

void call_new(struct call *call, enum object_kind kind);
void call_free(struct call *call, CUdeviceptr *address, enum memory_type type);
void call_bulk(struct call *call, struct blob bytes);
uint64_t call_parent_of(uint64_t id);

/* Whether there are results to decode. */
bool call_send(struct call *call);

void call_created(struct call *call, enum object_kind kind, void *handle);
void call_allocated(struct call *call, enum memory_type type, CUdeviceptr address, uint64_t size);
/* False where the request must be tried again. Otherwise `result` is the call's. */
bool call_end(struct call *call);

/* Fails this attempt. While results are decoded, only a request without effects may do that. */
static inline void call_require(struct call *call, struct call_need need)
{
    if (!call->codec.result)
        call->need = need;
    codec_fail(&call->codec, CUDA_ERROR_NOT_READY);
}

/* The device's address for pinned or registered memory, which the call needs to be mirrored. */
CUdeviceptr call_reach_host(struct call *call, CUdeviceptr address);

static inline struct call *call_of(struct codec *codec)
{
    return CONTAINER_OF(codec, struct call, codec);
}

/* The server that the request goes to, as far as is known. */
static inline int call_server(const struct call *call)
{
    return call->route.server != SERVER_ANY ? call->route.server : call->current_server;
}

/* Room that lives with an object, for what a call returns by pointer. The next call may reuse it.
 */
void *call_keep(uint64_t id, size_t size);

#endif
