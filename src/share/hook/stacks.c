#include "share/hook/stacks.h"

#include "share/hook/graphs.h"
#include "share/hook/overhead.h"
#include "share/hook/work.h"

static void remember(uintptr_t word)
{
    size_t slot = stacks_slot_of(word);
    hook.stacks.any = true;
    hook.stacks.known[slot ^ 1] = atomic_exchange(&hook.stacks.known[slot], word);
}

void stacks_forget(void)
{
    if (!atomic_exchange(&hook.stacks.any, false))
        return;
    hook.stacks.any_large = false;
    for (size_t slot = 0; slot < ARRAY_SIZE(hook.stacks.known); slot++)
        atomic_store_explicit(&hook.stacks.known[slot], 0, memory_order_relaxed);
}

void stacks_forget_stream(void)
{
    if (hook.stacks.any_large)
        stacks_forget();
}

/* The handle is a function's or a library kernel's. False where it is neither. */
static bool read_need(CUfunction kernel, uint64_t *bytes)
{
    const CUfunction_attribute attribute = CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
    int need = 0;
    CUdevice ordinal;
    CUresult result = driver.cuFuncGetAttribute(&need, attribute, kernel);
    if (result && result != CUDA_ERROR_NOT_SUPPORTED && !driver.cuCtxGetDevice(&ordinal))
        result = driver.cuKernelGetAttribute(&need, attribute, (CUkernel)kernel, ordinal);
    *bytes = need > 0 ? (uint64_t)need : 0;
    return !result || result == CUDA_ERROR_NOT_SUPPORTED;
}

/* A kernel that needs more than the default is paid for only where it was launched. */
CUresult stacks_admit(const struct wrapped *entry, CUfunction kernel, CUstream stream, bool *is_new)
{
    uintptr_t there = forecast_key(kernel, (uintptr_t)work_context() + 3 * (uintptr_t)stream);
    bool is_captured = graph_is_capturing(stream);
    if (!is_captured && stacks_know(there))
        return CUDA_SUCCESS;
    CUcontext context;
    CUresult result = CUDA_SUCCESS;
    uint64_t bytes;
    bool entered = stream_enter(stream, &context), is_read = read_need(kernel, &bytes);
    if (bytes > STACK_DEFAULT_BYTES)
        result =
            overhead_need_stack(entry, bytes, is_captured ? STACK_FOR_GRAPH : STACK_FOR_LAUNCH);
    stream_leave(entered);
    if (!is_read || result)
        return result;
    if (bytes > STACK_DEFAULT_BYTES)
        hook.stacks.any_large = true;
    remember(bytes > STACK_DEFAULT_BYTES ? there : (uintptr_t)kernel);
    *is_new = bytes > 0;
    return CUDA_SUCCESS;
}

/* The driver may have wanted more than it said. */
void stacks_check(const struct wrapped *entry, CUstream stream)
{
    CUcontext context;
    size_t bytes = 0;
    bool entered = stream_enter(stream, &context);
    if (!driver.cuCtxGetLimit(&bytes, CU_LIMIT_STACK_SIZE) && bytes > STACK_DEFAULT_BYTES)
        overhead_need_stack(entry, bytes, STACK_TAKEN);
    stream_leave(entered);
}

/* A node names a function, or else a library's kernel and perhaps a context. */
static CUresult admit_in_graph(const struct wrapped *entry, CUfunction function, CUkernel kernel,
                               CUcontext context)
{
    CUfunction handle = function ? function : (CUfunction)kernel;
    if (stacks_know((uintptr_t)handle))
        return CUDA_SUCCESS;
    uint64_t bytes;
    bool entered = !function && context && !driver.cuCtxPushCurrent_v2(context);
    read_need(handle, &bytes);
    CUresult result = bytes > STACK_DEFAULT_BYTES
                          ? overhead_need_stack(entry, bytes, STACK_FOR_GRAPH)
                          : CUDA_SUCCESS;
    stream_leave(entered);
    return result;
}

CUresult stacks_admit_node(const struct wrapped *entry, const CUgraphNodeParams *params)
{
    if (!params || params->type != CU_GRAPH_NODE_TYPE_KERNEL)
        return CUDA_SUCCESS;
    return admit_in_graph(entry, params->kernel.func, params->kernel.kern, params->kernel.ctx);
}

#define WRAP_NODE(name, admit, parameters, arguments)                                              \
    WRAP(name, parameters, arguments)                                                              \
    {                                                                                              \
        CUresult result = params ? (admit) : CUDA_SUCCESS;                                         \
        return result ? result : next arguments;                                                   \
    }

// NOLINTBEGIN(bugprone-macro-parentheses): `type` makes declarations
#define WRAP_KERNEL_NODES(suffix, type, admit)                                                     \
    WRAP_NODE(cuGraphAddKernelNode##suffix, admit,                                                 \
              (CUgraphNode * node, CUgraph graph, const CUgraphNode *after, size_t count,          \
               const type *params),                                                                \
              (node, graph, after, count, params))                                                 \
    WRAP_NODE(cuGraphKernelNodeSetParams##suffix, admit, (CUgraphNode node, const type *params),   \
              (node, params))                                                                      \
    WRAP_NODE(cuGraphExecKernelNodeSetParams##suffix, admit,                                       \
              (CUgraphExec graph, CUgraphNode node, const type *params), (graph, node, params))
// NOLINTEND(bugprone-macro-parentheses)

WRAP_KERNEL_NODES(, CUDA_KERNEL_NODE_PARAMS_v1, admit_in_graph(entry, params->func, NULL, NULL))
WRAP_KERNEL_NODES(_v2, CUDA_KERNEL_NODE_PARAMS_v2,
                  admit_in_graph(entry, params->func, params->kern, params->ctx))
WRAP_NODE(cuGraphNodeSetParams, stacks_admit_node(entry, params),
          (CUgraphNode node, CUgraphNodeParams *params), (node, params))
WRAP_NODE(cuGraphExecNodeSetParams, stacks_admit_node(entry, params),
          (CUgraphExec graph, CUgraphNode node, CUgraphNodeParams *params), (graph, node, params))
