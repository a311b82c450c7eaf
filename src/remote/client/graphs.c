/* The calls on whole graphs that need more than their request. */
#include <stdio.h>
#include <stdlib.h>

#include "remote/client/call.h"
#include "remote/client/callbacks.h"
#include "remote/client/pageable.h"
#include "remote/client/pool_returns.h"

static bool graphs_use_client(void)
{
    client_lock();
    bool any = pageable_any();
    client_unlock();
    return any || callbacks_any_in_graphs();
}

/* A graph takes its memory when it is first uploaded, and again after something else has had it. */
static void make_room_for(CUgraphExec handle)
{
    if (LIKELY(!client.idle_blocks) || client.state || this_thread.in_callback)
        return;
    client_lock();
    struct object *executable = objects_get_kind(&client.objects, KIND_EXEC, (uint64_t)handle);
    bool may_take = executable && executable->takings != client.takings;
    if (may_take)
        executable->takings = client.takings;
    client_unlock();
    if (may_take)
        pools_before_call(CALL_RECLAIMS);
}

CUresult cuGraphUpload(CUgraphExec hGraphExec, CUstream hStream)
{
    make_room_for(hGraphExec);
    return send_cuGraphUpload(NULL, hGraphExec, hStream);
}

/* The client does not know which graph has which nodes, so it must know when any may be running. */
CUresult cuGraphLaunch(CUgraphExec hGraph, CUstream hStream)
{
    make_room_for(hGraph);
    CUresult result = send_cuGraphLaunch(NULL, hGraph, hStream);
    return !result && graphs_use_client() ? callbacks_mark(hStream) : result;
}

/* Host functions and pageable memory pass from graph to graph, so they go with the last one. */
static CUresult destroyed(CUresult result)
{
    if (result)
        return result;
    client_lock();
    const struct objects *objects = &client.objects;
    bool none_left = !objects->counts[KIND_GRAPH] && !objects->counts[KIND_EXEC] &&
                     !objects->captures && !callbacks_pending();
    if (none_left)
        callbacks_forget_graphs();
    client_unlock();
    if (none_left && client.threads == 1)
        pageable_leave();
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
    return destroyed(send_cuGraphDestroy(NULL, hGraph));
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    return destroyed(send_cuGraphExecDestroy(NULL, hGraphExec));
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *phGraphExec, CUgraph hGraph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *instantiateParams)
{
    CLIENT_REQUIRE(instantiateParams);
    CUDA_GRAPH_INSTANTIATE_PARAMS params = {.flags = instantiateParams->flags,
                                            .result_out = CUDA_GRAPH_INSTANTIATE_ERROR};
    if (params.flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD)
        params.hUploadStream = instantiateParams->hUploadStream;
    CUresult result = send_cuGraphInstantiateWithParams(NULL, phGraphExec, hGraph, &params);
    instantiateParams->hErrNode_out = params.hErrNode_out;
    instantiateParams->result_out = params.result_out;
    return result;
}

CUresult cuGraphDebugDotPrint(CUgraph hGraph, const char *path, unsigned int flags)
{
    CLIENT_REQUIRE(path);
    struct blob text = {0};
    CUresult result = send_remote_print_graph(NULL, hGraph, flags, &text);
    FILE *file = result ? NULL : fopen(path, "we");
    bool written = file && (!text.size || fwrite(text.bytes, text.size, 1, file) == 1);
    if (file && fclose(file))
        written = false;
    free((void *)text.bytes);
    return result || written ? result : CUDA_ERROR_OPERATING_SYSTEM;
}
