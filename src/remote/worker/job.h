/*
 * One request while the worker runs it. Generated code calls these in their order: begin, decode
 * the arguments, ready, the work itself, has_results, encode the results, end.
 *
 * Decoding turns each handle into the driver's, and fails for one that the client does not own;
 * likewise for addresses. So the work sees only what it may pass to the driver.
 */
#ifndef KERF_REMOTE_WORKER_JOB_H
#define KERF_REMOTE_WORKER_JOB_H

#include "remote/worker/worker.h"

struct job {
    const struct service_request *request;
    unsigned flags;
    bool ran, touches_mirror;
    uint64_t started_before;
    /* The handles of the context, of what the request makes and of what it ends, or 0. */
    uint64_t context, created, ending;
    /* Every object that it names, in order. None of them ends while the job is paused. */
    uint64_t *used;
    size_t used_count, used_capacity;
    /* The last function or kernel among them, or NULL. */
    struct object *function;
    /* Set by the work: the `data` of the object that it makes. Freed if none is made. */
    void *created_data;
    /* Set by the work: a service_buffer that is the whole answer. */
    struct sink answer;
    /* Apart from `flags`, or the compiler reads both at once and stalls on this one's store. */
    CUresult result;
    bool stepped_aside;
    struct list paused_link;
    struct codec codec;
    /* Room for `used` and for a kernel's parameters, where there are few. */
    uint64_t first_used[8];
    void *parameters[32];
};

void job_begin(struct job *job, const struct service_request *request, unsigned flags);
/* For the basic requests, which name no context. */
void job_begin_basic(struct job *job, const struct service_request *request, unsigned flags);

void job_new(struct job *job);
void job_free(struct job *job, CUdeviceptr *address, enum memory_type type);
uint64_t job_parent_of(uint64_t id);

/* Whether the request is sound and its context is current, so that the work may run. */
bool job_ready(struct job *job);

/* Around anything that may wait for the device. In between, the worker's state is not to be used.
 */
void job_pause(struct job *job);
void job_resume(struct job *job);

/* Runs `callback` when the stream gets there: by waiting for it, if the driver refuses. */
CUresult job_after_stream(struct job *job, CUstream stream, CUstreamCallback callback, void *data);

/*
 * For work that ends an object without naming it. The first hides it from other requests and waits
 * for those that use it, and the second shows it again.
 */
void job_retire(struct job *job, uint64_t id);
void job_revive(uint64_t id);

/* The error of a queued request, which the next wait in the job's context will return. */
CUresult job_kept_error(const struct job *job);

bool job_has_results(struct job *job);
void job_created(struct job *job, enum object_kind kind, const void *value);
void job_allocated(struct job *job, enum memory_type type, CUdeviceptr address, uint64_t size);
void job_end(struct job *job);

/* Decoding takes each address for the device's. This one may be the copy of pageable memory. */
struct place job_typed(struct place place);

/* The object behind one of the driver's handles that decoding gave. */
static inline struct object *job_object(enum object_kind kind, const void *value)
{
    return objects_get_value(&worker.objects, kind, (uint64_t)value);
}

static inline struct job *job_of(struct codec *codec)
{
    return CONTAINER_OF(codec, struct job, codec);
}

/* Whether the object, or one that it ends with, is being ended. */
bool job_is_retired(const struct object *object);
void job_use(struct job *job, const struct object *object);
/* The first object of that kind that the request named, or NULL. */
struct object *job_named(const struct job *job, enum object_kind kind);

#endif
