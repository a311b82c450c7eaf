/*
 * A user object ends when its last reference does, which may be a graph's, at any time. So the
 * worker counts the client's own, and lets it name the object only while one is sure to be left.
 */
#include <stdlib.h>

#include "remote/worker/job.h"
#include "remote/worker/tickets.h"

struct user_object {
    uint64_t references;
    /* Those that the client gave to the graph that it named last, and may take back. */
    uint64_t graph, graph_references;
};

CUresult work_remote_create_user_object(struct job *job, CUuserObject *object, uint64_t callback,
                                        uint32_t references, uint32_t flags)
{
    struct user_object *counts = job->created_data = calloc(1, sizeof *counts);
    if (!counts)
        return CUDA_ERROR_OUT_OF_MEMORY;
    counts->references = references;
    return driver.cuUserObjectCreate(object, (void *)callback, tickets_call_client, references,
                                     flags);
}

static struct user_object *counts_of(const struct job *job)
{
    return job_named(job, KIND_USER_OBJECT)->data;
}

CUresult work_cuUserObjectRetain(struct job *job, CUuserObject object, unsigned int count)
{
    struct user_object *counts = counts_of(job);
    CUresult result =
        counts->references ? driver.cuUserObjectRetain(object, count) : CUDA_ERROR_INVALID_VALUE;
    if (!result)
        counts->references += count;
    return result;
}

CUresult work_cuUserObjectRelease(struct job *job, CUuserObject object, unsigned int count)
{
    struct user_object *counts = counts_of(job);
    if (!count || count > counts->references)
        return CUDA_ERROR_INVALID_VALUE;
    counts->references -= count;
    job_pause(job);
    CUresult result = driver.cuUserObjectRelease(object, count);
    job_resume(job);
    return result;
}

CUresult work_cuGraphRetainUserObject(struct job *job, CUgraph graph, CUuserObject object,
                                      unsigned int count, unsigned int flags)
{
    struct user_object *counts = counts_of(job);
    uint64_t moved = flags & CU_GRAPH_USER_OBJECT_MOVE ? count : 0;
    if (!counts->references || moved > counts->references)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = driver.cuGraphRetainUserObject(graph, object, count, flags);
    if (result)
        return result;
    counts->references -= moved;
    counts->graph_references =
        count + (counts->graph == job_named(job, KIND_GRAPH)->id ? counts->graph_references : 0);
    counts->graph = job_named(job, KIND_GRAPH)->id;
    return CUDA_SUCCESS;
}

CUresult work_cuGraphReleaseUserObject(struct job *job, CUgraph graph, CUuserObject object,
                                       unsigned int count)
{
    struct user_object *counts = counts_of(job);
    if (counts->graph == job_named(job, KIND_GRAPH)->id && count <= counts->graph_references &&
        count)
        counts->graph_references -= count;
    else if (!counts->references)
        return CUDA_ERROR_INVALID_VALUE;
    job_pause(job);
    CUresult result = driver.cuGraphReleaseUserObject(graph, object, count);
    job_resume(job);
    return result;
}
