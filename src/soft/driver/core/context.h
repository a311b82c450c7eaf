/* Contexts: what owns streams, memory and modules, and where a kernel's fault sticks. */
#ifndef KERF_SOFT_DRIVER_CORE_CONTEXT_H
#define KERF_SOFT_DRIVER_CORE_CONTEXT_H

#include <stdatomic.h>

#include "soft/driver/core/object.h"

#define CONTEXT_LIMITS (CU_LIMIT_PERSISTING_L2_CACHE_SIZE + 1)

/*
 * What a CUcontext stands for: the whole of a context, or a green context. That is a primary
 * context with streams and events of its own, and with only some of the multiprocessors.
 */
struct scope {
    struct object object;
    struct context *context;
    uint64_t id;
    unsigned multiprocessors;
    CUgreenCtx green; /* NULL for a whole context */
    bool has_ended;   /* only a green one ends before its context */
    struct stream *legacy_stream;
    struct fence *gate; /* what all its later work waits for, after cuCtxWaitEvent */
};

/*
 * The structure is never freed, only what it points to. So it may be kept across a wait, and a
 * thread on which a destroyed context is still current gets an error.
 */
struct context {
    struct scope whole;
    struct list link; /* in driver.contexts while active */
    CUdevice device;
    unsigned retains; /* of a primary context; of another, its attachments */
    unsigned flags;
    CUresult sticky;
    bool active;
    atomic_bool aborted; /* ends the kernels that run, and whatever polls */
    unsigned running_kernels;
    uint32_t peers; /* a bit for each device whose memory it may use */
    CUfunc_cache cache_config;
    size_t limits[CONTEXT_LIMITS];
    unsigned services_used; /* by the kernels launched so far, which fixes two of the limits */
    uint64_t code_bytes;    /* of its modules */
    uint64_t overhead;      /* what the device is charged for those two */

    struct exec_space *space;
    struct store *device_memory, *managed_memory;
    struct store *object_memory; /* arrays and variables, which share no block with the rest */
    struct list streams, busy_streams;
    struct map textures; /* by handle */
    struct list owned;
};

/* DRIVER_CALL for a call that needs a working current context, which it declares as `name`. */
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here
#define CONTEXT_CALL(name)                                                                         \
    DRIVER_CALL();                                                                                 \
    struct context *name;                                                                          \
    TRY(context_current(&name))
// NOLINTEND(bugprone-macro-parentheses)

/* Why the context cannot take work: it is destroyed, or a kernel of it has failed. */
static inline CUresult context_status(const struct context *context)
{
    return context->active ? context->sticky : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static inline bool scope_is_live(const struct scope *scope)
{
    return scope->context->active && !scope->has_ended;
}

/* A whole context covers its green ones. */
static inline bool scope_covers(const struct scope *scope, const struct scope *other)
{
    return scope == other || scope == &other->context->whole;
}

/* The scope of a handle, or for NULL this thread's. It is live, but its context may have failed. */
CUresult scope_find(CUcontext handle, struct scope **scope);
/* The context of that scope. */
CUresult context_find(CUcontext handle, struct context **context);
/* This thread's context, unless it has failed. */
CUresult context_current(struct context **context);
/* The current context if it is on `device`, or else the primary one, which this may start. */
CUresult context_on_device(CUdevice device, struct context **context);

/* Has `destroy`, which must withdraw the object, called when the context ends. Newest first. */
void context_adopt(struct context *context, struct object *object, void (*destroy)(void *object));
/* Makes `error` stick, unless another does already, and stops the context's kernels. */
void context_fail(struct context *context, CUresult error);

/* Makes the stack of each thread at least so large, as a launch does. */
CUresult context_grow_stack(struct context *context, size_t bytes);
/* Counts code that is loaded into it, or with negative `bytes` unloaded, which cannot fail. */
CUresult context_add_code(struct context *context, int64_t bytes);

/* For the files of this folder. */
CUresult context_reset_settings(struct context *context);
CUresult context_retain_primary(CUdevice device, struct context **primary);
/* Waits. */
CUresult context_release_primary(CUdevice device);

#endif
