#include "share/hook/graphs.h"

#include "base/diag.h"
#include "share/hook/account.h"
#include "share/hook/graph_plan.h"
#include "share/hook/pools.h"
#include "share/hook/state.h"

/* Takes over the reference to `plan`. NULL forgets the graph. */
static void set_plan(CUgraphExec graph, struct graph_plan *plan)
{
    pthread_mutex_lock(&hook.graphs.lock);
    graph_plan_drop(map_remove(&hook.graphs.plans, (uintptr_t)graph));
    if (plan && map_put(&hook.graphs.plans, (uintptr_t)graph, plan)) {
        DIAG_ONCE("there is no host memory to record a graph, so its allocations are not counted");
        graph_plan_drop(plan);
    }
    hook.graphs.any = hook.graphs.plans.count > 0;
    pthread_mutex_unlock(&hook.graphs.lock);
}

static struct graph_plan *hold_plan(CUgraphExec graph)
{
    if (LIKELY(!hook.graphs.any))
        return NULL;
    pthread_mutex_lock(&hook.graphs.lock);
    struct graph_plan *plan = map_get(&hook.graphs.plans, (uintptr_t)graph);
    if (plan)
        plan->references++;
    pthread_mutex_unlock(&hook.graphs.lock);
    return plan;
}

/* What is claimed from each device's graph pool while the driver maps a graph's memory. */
struct backing {
    struct pool_claim claims[DEVICES_MAX];
    uint64_t bytes[DEVICES_MAX];
};

/* What an earlier launch left live is claimed already, and this one takes its place. */
static uint64_t needed_on(const struct graph_plan *plan, struct device *device)
{
    uint64_t bytes = plan->peak[device_ordinal(device)];
    struct record earlier;
    for (size_t index = 0; index < plan->effect_count; index++) {
        const struct graph_effect *effect = &plan->effects[index];
        if (effect->device == device && records_find(RECORD_POINTER, effect->address, &earlier))
            bytes -= min_u64(bytes, effect->bytes);
    }
    return bytes;
}

/* A launch cannot be undone, so a pool that has grown more than was foreseen is simply charged. */
static void end_backing(const struct backing *backing)
{
    for (size_t ordinal = 0; ordinal < DEVICES_MAX; ordinal++) {
        if (backing->claims[ordinal].pool) {
            pool_give_back(backing->claims[ordinal].pool, backing->bytes[ordinal]);
            pool_settle(&backing->claims[ordinal]);
            tenant_note_peak(hook.devices[ordinal].budget);
        }
    }
}

static CUresult begin_backing(const struct wrapped *entry, const struct graph_plan *plan,
                              struct backing *backing)
{
    *backing = (struct backing){0};
    for (size_t ordinal = 0; ordinal < DEVICES_MAX; ordinal++) {
        if (!plan->peak[ordinal])
            continue;
        struct device *device = &hook.devices[ordinal];
        struct pool *pool = pool_register(NULL, device);
        struct pool_claim claim;
        uint64_t bytes = needed_on(plan, device);
        if (!pool || !pool_claim(pool, bytes, &claim)) {
            end_backing(backing);
            return account_refuse(entry, CALL_LAUNCH, device, bytes);
        }
        backing->claims[ordinal] = claim;
        backing->bytes[ordinal] = bytes;
    }
    return CUDA_SUCCESS;
}

/* An allocation that outlives the launch keeps its part of the claim, in a record of its own. */
static void apply_effects(const struct graph_plan *plan, struct backing *backing)
{
    for (size_t index = 0; index < plan->effect_count; index++) {
        const struct graph_effect *effect = &plan->effects[index];
        struct record record;
        if (!effect->device) {
            if (records_take(RECORD_POINTER, effect->address, &record))
                record_release(&record);
        } else if (!records_find(RECORD_POINTER, effect->address, &record)) {
            CUdevice ordinal = device_ordinal(effect->device);
            uint64_t bytes = min_u64(effect->bytes, backing->bytes[ordinal]);
            backing->bytes[ordinal] -= bytes;
            if (bytes)
                records_add(&(struct record){.key = effect->address,
                                             .driver_address = effect->address,
                                             .bytes = bytes,
                                             .device = effect->device,
                                             .pool = backing->claims[ordinal].pool,
                                             .backing = BACKED_BY_POOL});
        }
    }
}

static CUresult launch_or_upload(const struct wrapped *entry, CUgraphExec graph, CUstream stream,
                                 bool runs)
{
    __typeof__(cuGraphLaunch) *next = entry->next;
    struct graph_plan *plan = hold_plan(graph);
    if (LIKELY(!plan))
        return next(graph, stream);

    struct backing backing;
    CUresult result = begin_backing(entry, plan, &backing);
    if (!result) {
        result = next(graph, stream);
        if (!result && runs)
            apply_effects(plan, &backing);
        end_backing(&backing);
    }
    graph_plan_drop(plan);
    return result;
}

CUresult graph_launch(const struct wrapped *entry, CUgraphExec graph, CUstream stream)
{
    return launch_or_upload(entry, graph, stream, true);
}

WRAP_BOTH(cuGraphUpload, _ptsz, (CUgraphExec graph, CUstream stream), (graph, stream))
{
    return launch_or_upload(entry, graph, stream, false);
}

static CUresult keep_plan(CUresult result, const CUgraphExec *graph, struct graph_plan *plan)
{
    if (result)
        graph_plan_drop(plan);
    else
        set_plan(*graph, plan);
    return result;
}

/* For a call that makes `executable` do what `source` says. */
#define WRAP_PLANNING(name, executable, parameters, arguments)                                     \
    WRAP(name, parameters, arguments)                                                              \
    {                                                                                              \
        struct graph_plan *plan;                                                                   \
        CUresult result = graph_plan_read(source, &plan);                                          \
        return result ? result : keep_plan(next arguments, executable, plan);                      \
    }

#define WRAP_OLD_INSTANTIATE(name)                                                                 \
    WRAP_PLANNING(name, graph,                                                                     \
                  (CUgraphExec * graph, CUgraph source, CUgraphNode * at, char *log, size_t size), \
                  (graph, source, at, log, size))

WRAP_OLD_INSTANTIATE(cuGraphInstantiate)
WRAP_OLD_INSTANTIATE(cuGraphInstantiate_v2)
WRAP_PLANNING(cuGraphInstantiateWithFlags, graph,
              (CUgraphExec * graph, CUgraph source, unsigned long long flags),
              (graph, source, flags))
WRAP_PLANNING(cuGraphExecUpdate, &graph,
              (CUgraphExec graph, CUgraph source, CUgraphNode *at, CUgraphExecUpdateResult *why),
              (graph, source, at, why))
WRAP_PLANNING(cuGraphExecUpdate_v2, &graph,
              (CUgraphExec graph, CUgraph source, CUgraphExecUpdateResultInfo *why),
              (graph, source, why))

/* This form can upload the graph too. */
WRAP_BOTH(cuGraphInstantiateWithParams, _ptsz,
          (CUgraphExec * graph, CUgraph source, CUDA_GRAPH_INSTANTIATE_PARAMS *params),
          (graph, source, params))
{
    struct graph_plan *plan;
    struct backing backing = {0};
    CUresult result = graph_plan_read(source, &plan);
    if (plan && params && params->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD)
        result = begin_backing(entry, plan, &backing);
    if (!result) {
        result = next(graph, source, params);
        end_backing(&backing);
    }
    return keep_plan(result, graph, plan);
}

WRAP(cuGraphExecDestroy, (CUgraphExec graph), (graph))
{
    if (hook.graphs.any)
        set_plan(graph, NULL);
    return next(graph);
}
