/* Work in general, and the kind that calls the program back. */
#include "soft/driver/queue/work.h"

#include <stdlib.h>

#include "soft/driver/code/output.h"
#include "soft/driver/core/thread.h"
#include "soft/driver/graph/capture.h"
#include "soft/driver/memory/curtain.h"

struct host_call {
    struct work work;
    CUDA_HOST_NODE_PARAMS_v2 params;
};

struct stream_callback {
    struct work work;
    CUstreamCallback function;
    CUstream stream;
    CUresult status;
    void *argument;
};

void *work_new(const struct work_type *type, size_t size)
{
    struct work *work = calloc(1, size);
    if (work)
        *work = (struct work){.type = type, .references = 1};
    return work;
}

void work_release(struct work *work)
{
    if (!work || --work->references)
        return;
    if (work->type->destroy)
        work->type->destroy(work);
    free(work);
}

CUgraphExecUpdateResult work_compare(const struct work *old, const struct work *new, unsigned rules)
{
    if (old->type != new->type)
        return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    return old->type->compare ? old->type->compare(old, new, rules) : CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

CUresult work_run(struct work *work, struct context *context, void *ticket)
{
    const struct work_type *type = work->type;
    if (!type->observed)
        return type->run(work, context, ticket);
    enum toucher toucher =
        type->node_type == CU_GRAPH_NODE_TYPE_KERNEL ? TOUCHER_KERNEL : TOUCHER_DRIVER;
    curtain_open(toucher);
    CUresult result = type->run(work, context, ticket);
    curtain_close(toucher);
    return result;
}

/* Calls the program's `function`, without the lock. */
static void call_back(CUhostFn function, void *argument, enum callback_rule rule)
{
    driver_unlock();
    output_flush();
    this_thread.callback = rule;
    function(argument);
    this_thread.callback = CALLBACK_NONE;
    driver_lock();
}

static void describe_host_call(struct work *work, CUgraphNodeParams *params)
{
    params->host = ((struct host_call *)work)->params;
}

static CUresult run_host_call(struct work *work, struct context *context, void *ticket)
{
    const struct host_call *call = (struct host_call *)work;
    call_back(call->params.fn, call->params.userData,
              driver.hardware.strict ? CALLBACK_MAY_NOT_CALL : CALLBACK_MAY_NOT_WAIT);
    return CUDA_SUCCESS;
}

CUresult host_work(const CUgraphNodeParams *params, struct work **work)
{
    static const struct work_type type = {
        .node_type = CU_GRAPH_NODE_TYPE_HOST, .describe = describe_host_call, .run = run_host_call};
    REQUIRE(params->host.fn);
    struct host_call *call = work_new(&type, sizeof *call);
    REQUIRE_MEMORY(call);
    call->params = params->host;
    *work = &call->work;
    return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
    STREAM_CALL(stream, hStream);
    struct work *work;
    TRY(host_work(&(CUgraphNodeParams){.host = {fn, userData}}, &work));
    return stream_submit(stream, work);
}

static void invoke_callback(void *work)
{
    const struct stream_callback *callback = work;
    callback->function(callback->stream, callback->status, callback->argument);
}

static CUresult run_callback(struct work *work, struct context *context, void *ticket)
{
    ((struct stream_callback *)work)->status = context->sticky;
    call_back(invoke_callback, work, CALLBACK_MAY_NOT_CALL);
    return CUDA_SUCCESS;
}

CUresult cuStreamAddCallback(CUstream hStream, CUstreamCallback callback, void *userData,
                             unsigned int flags)
{
    static const struct work_type type = {.run = run_callback, .runs_after_failure = true};
    STREAM_CALL(stream, hStream);
    REQUIRE(callback && flags == 0);
    TRY(capture_forbid_in_stream(stream));
    struct stream_callback *work = work_new(&type, sizeof *work);
    REQUIRE_MEMORY(work);
    work->function = callback;
    work->stream = hStream;
    work->argument = userData;
    return stream_submit(stream, &work->work);
}
