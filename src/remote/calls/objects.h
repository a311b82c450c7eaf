/*
 * What a client owns: handles and ranges of memory. Each end keeps such a table, and changes it by
 * the same rules, so the client can tell beforehand what the worker will accept. Not locked.
 */
#ifndef KERF_REMOTE_CALLS_OBJECTS_H
#define KERF_REMOTE_CALLS_OBJECTS_H

#include <stdbool.h>

#include "base/list.h"
#include "base/map.h"
#include "base/spans.h"
#include "remote/calls/requests.h"

enum object_kind {
    KIND_CONTEXT,
    KIND_STREAM,
    KIND_EVENT,
    KIND_MODULE,
    KIND_FUNCTION,
    KIND_LIBRARY,
    KIND_KERNEL,
    KIND_LINK,
    KIND_ARRAY,
    KIND_MIPMAP,
    KIND_TEXTURE,
    KIND_SURFACE,
    KIND_POOL,
    KIND_ALLOCATION,
    KIND_GRAPH,
    KIND_NODE,
    KIND_EXEC,
    KIND_CONDITION,
    KIND_USER_OBJECT,
    /* A green context. As a context it has a second handle, which is its child. */
    KIND_GREEN,
    /* A CUdevResourceDesc. */
    KIND_PARTITION,
    KIND_MIRROR,
    /* A CUdevResource, whose hidden bytes stay on the worker. */
    KIND_RESOURCE,
    /* A handle or descriptor of one of NVIDIA's libraries. */
    KIND_DESCRIPTOR,
    /* An event of the worker's own behind a free, which no request can name. */
    KIND_MARK,
    KIND_MEMORY,
    KIND_COUNT,
};

struct kind_rules {
    /* What CUDA answers for a bad handle of this kind. */
    CUresult error;
    /* It ends with the context in which it was made. */
    bool in_context;
    /* Kernels use the value, so it travels as the driver gave it. */
    bool verbatim;
    /* One that has a parent belongs to it, and no call may end it. */
    bool lent;
};

extern const struct kind_rules kind_rules[KIND_COUNT];

enum memory_type {
    MEMORY_DEVICE,
    MEMORY_POOLED,
    /* A pool's memory that the client divides, and the same for a pool that the host can touch. */
    MEMORY_BLOCK,
    MEMORY_MIRRORED_BLOCK,
    MEMORY_MANAGED,
    /* A graph's allocation, which comes back at each launch, so that freeing does not end it. */
    MEMORY_GRAPH,
    MEMORY_GLOBAL,
    MEMORY_MANAGED_GLOBAL,
    /* Addresses with or without memory behind them. */
    MEMORY_RESERVED,
    /* The worker's copy of client memory. */
    MEMORY_SHADOW,
    /* The same for pageable memory, which only copies may name. */
    MEMORY_PAGEABLE,
    /* Another client's, by an IPC handle or through a pool. It counts how often it is open. */
    MEMORY_OPENED,
    MEMORY_POOL_OPENED,
    /* On the client only. */
    MEMORY_PINNED,
    MEMORY_REGISTERED,
};

struct object {
    /* The handle on the wire. It is never used twice. */
    uint64_t id;
    /* The driver's handle, on the worker. */
    uint64_t value;
    /* The context that it ends with, or 0. */
    uint64_t context;
    enum object_kind kind;
    uint32_t references;
    /* On the client, the index of the server that has it. */
    int server;
    /* On the client, for a library: that of the one whose managed variables it shows, plus one. */
    int managed_home;
    /* On the worker, a call that ends it is under way. */
    bool ending;
    /* For a stream: a capture began on it. */
    bool capturing;
    /* On the client, for an event: another process has it too. */
    bool is_shared;
    /* On the client: the requests that have named the stream, and how many are known to be done. */
    uint64_t uses, settled_uses;
    /* On the client, for an executable graph: the client's `takings` when it was last uploaded. */
    uint64_t takings;
    /* For a context, and on the client also for a pool and for memory. */
    CUdevice device;
    /* A primary context that was emptied and not retained since, or an event that tells nothing. */
    bool inactive;
    CUresult deferred_error;
    /* For memory. */
    enum memory_type type;
    unsigned flags;
    uint64_t start, size;
    /* It ends with its parent. */
    struct object *parent;
    struct list children, sibling;
    /* Belongs to the end that keeps the table. */
    void *data;
};

/* Whether it is a server's memory of which the client has a copy. */
static inline bool memory_is_mirrored(const struct object *memory)
{
    return memory->type == MEMORY_MANAGED || memory->type == MEMORY_MANAGED_GLOBAL ||
           memory->type == MEMORY_SHADOW || memory->type == MEMORY_PAGEABLE ||
           memory->type == MEMORY_MIRRORED_BLOCK ||
           (memory->type == MEMORY_RESERVED && !list_empty(&memory->children));
}

static inline bool memory_is_block(const struct object *memory)
{
    return memory->type == MEMORY_BLOCK || memory->type == MEMORY_MIRRORED_BLOCK;
}

/* Some types have a call of their own that frees them. MEMORY_DEVICE stands for all the others. */
static inline bool memory_is_freed_as(const struct object *memory, enum memory_type type)
{
    bool has_own_call = memory_is_block(memory) || memory->type == MEMORY_OPENED;
    return type == (has_own_call ? memory->type : MEMORY_DEVICE);
}

static inline bool memory_is_opened(const struct object *memory)
{
    return memory->type == MEMORY_OPENED || memory->type == MEMORY_POOL_OPENED;
}

/* What is made in a green context belongs to the primary one, but for streams and events. */
static inline bool context_is_green(const struct object *context)
{
    return context->parent;
}

struct objects {
    struct map by_id;
    struct map by_value;
    struct spans ranges;
    uint64_t next_id;
    size_t counts[KIND_COUNT];
    /* How many streams have `capturing` set. */
    size_t captures;
    /* Runs for each object that is dropped, after its children. */
    void (*finalize)(struct object *object);
};

static inline struct object *objects_get(const struct objects *objects, uint64_t id)
{
    return map_get(&objects->by_id, id);
}

/* The same for one kind only. A kernel passes for a function. */
struct object *objects_get_kind(const struct objects *objects, enum object_kind kind, uint64_t id);
struct object *objects_get_value(const struct objects *objects, enum object_kind kind,
                                 uint64_t value);

/*
 * Adds an object like `model`, of which only the id (0: the next free one), value, kind, context,
 * server and parent count. See context_is_green for an exception. NULL where memory is short.
 */
struct object *objects_add(struct objects *objects, const struct object *model);
void objects_set_parent(struct object *object, struct object *parent);
/* Drops an object and its children. */
void objects_drop(struct objects *objects, struct object *object);
/* Drops all that ends with a context, but not the context. */
void objects_clear_context(struct objects *objects, uint64_t context);
/* What a call that ends `object` does to it on success. */
void objects_end(struct objects *objects, struct object *object);

/* The model for memory that a call allocated in `context`. */
struct object objects_memory_model(const struct objects *objects, enum memory_type type,
                                   uint64_t context, uint64_t start, uint64_t size);
/* The same for a variable of a module or library. */
struct object objects_global_model(struct object *owner, uint64_t context, uint64_t start,
                                   uint64_t size, bool managed);
/*
 * Adds KIND_MEMORY like `model`, whose type, start and size count too. It takes the place of what
 * lay there, which the driver must have freed. A variable or opened memory that is given again is
 * the same object.
 */
struct object *objects_add_memory(struct objects *objects, const struct object *model);
struct object *objects_memory_at(const struct objects *objects, uint64_t address);
/* Any memory that has a byte of a range that is not empty. */
struct object *objects_overlapping(const struct objects *objects, uint64_t start, uint64_t size);
/* The memory at `address`, where all `size` bytes are the client's. */
struct object *objects_cover(const struct objects *objects, uint64_t address, uint64_t size);

void objects_begin_capture(struct objects *objects, struct object *stream);
/* Gives the client `graph`, if not NULL. A failure drops the graphs that were seen while capturing.
 */
void objects_end_capture(struct objects *objects, struct object *stream, struct object *graph,
                         bool succeeded);

#endif
