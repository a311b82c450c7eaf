/*
 * The backend API through a server. Descriptors stay here until heuristics, an engine or a plan
 * needs the server's cuDNN, which then gets the whole tree. With the heuristics' results comes a
 * plan for the first of them, since that is what programs take. So a new graph costs one round
 * trip.
 */
#include <libs/dnn/requests.h>
#include <stdlib.h>
#include <string.h>

#include "libs/dnn/remote/reply.h"
#include "libs/dnn/remote/tree.h"

/* A plan that the worker keeps. It is the product of a plan, or of the first of heuristics'
 * results. */
struct remote_plan {
    void *kept;
    int64_t workspace;
    void *handle;
};

static void forget(void *product)
{
    send_kerfDnnForget(((struct remote_plan *)product)->kept);
    free(product);
}

/* `plan` may be NULL. It stays empty unless the worker has kept one. */
static int ask(const struct node *node, int name, int type, int64_t room, struct remote_plan *plan,
               struct node **answer)
{
    void *kept = NULL;
    struct tree tree;
    struct reply *reply = malloc(REPLY_SIZE);
    int status = tree_encode(node, false, &tree);
    if (!status)
        status = reply ? send_kerfDnnAsk(tree.handle, tree.bytes, tree.size, name, type, room,
                                         &kept, reply, REPLY_SIZE)
                       : DNN_NO_MEMORY();
    if (!status && *reply->reason)
        status_explain("%.*s", (int)sizeof reply->reason, reply->reason);
    if (!status && plan && reply->has_plan)
        *plan = (struct remote_plan){kept, reply->workspace, tree.handle};
    else if (kept)
        send_kerfDnnForget(kept);
    if (!status && !(status = reply->status))
        status = tree_decode(reply->tree, REPLY_SIZE - sizeof *reply, answer);
    free(tree.bytes);
    free(reply);
    return status;
}

/* Lets the engines among the results, which nobody else has seen yet, be sent back later. */
static int attach_engines(const struct node *heuristics, struct node *const *configs, int64_t count)
{
    static const int names[][2] = {
        {DNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, DNN_ATTR_ENGINE_OPERATION_GRAPH},
        {DNN_ATTR_ENGINEHEUR_SM_COUNT_TARGET, DNN_ATTR_ENGINE_SM_COUNT_TARGET},
        {DNN_ATTR_ENGINEHEUR_DEVICEPROP, DNN_ATTR_ENGINE_DEVICEPROP},
    };
    int status = 0;
    for (int64_t i = 0; i < count; i++)
        for (size_t j = 0; !status && j < ARRAY_SIZE(names); j++) {
            struct node *engine =
                node_child(configs[i], DNN_ATTR_ENGINECFG_ENGINE, DNN_BACKEND_ENGINE_DESCRIPTOR);
            const struct node_attribute *given = node_find(heuristics, names[j][0]);
            if (engine && given)
                status = NODE_SET(engine, names[j][1], given->type, given->count, given->values);
        }
    return status;
}

static int finalize_there(struct node *node)
{
    struct remote_plan *plan = calloc(1, sizeof *plan);
    struct node *answer = NULL;
    int status = plan ? ask(node, REPLY_USUAL, 0, 0, plan, &answer) : DNN_NO_MEMORY();
    for (size_t i = 0; !status && i < answer->count; i++)
        if (answer->attributes[i].is_answer)
            status = node_set(node, answer->attributes[i]);
    int64_t count;
    struct node *const *configs =
        node_list(answer, DNN_ATTR_ENGINEHEUR_RESULTS, DNN_TYPE_BACKEND_DESCRIPTOR, &count);
    status = status ? status : attach_engines(node, configs, count);
    if (!status && plan->kept) {
        struct node *owner = count ? *configs : node;
        owner->product = plan;
        owner->drop_product = forget;
    } else if (plan && plan->kept) {
        forget(plan);
    } else {
        free(plan);
    }
    node_release(answer);
    return status;
}

static const struct remote_plan *plan_of(const struct node *plan)
{
    const struct node *config =
        node_child(plan, DNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, DNN_BACKEND_ENGINECFG_DESCRIPTOR);
    return plan->product || !config ? plan->product : config->product;
}

int backend_finalize(struct node *node)
{
    if (node->kind == DNN_BACKEND_ENGINEHEUR_DESCRIPTOR ||
        node->kind == DNN_BACKEND_ENGINE_DESCRIPTOR)
        return finalize_there(node);
    if (node->kind != DNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
        return 0;
    /* The plan that came with the heuristics has the graph's handle, and no other settings. */
    const struct remote_plan *ready = plan_of(node);
    void *handle = (void *)node_integer(node, DNN_ATTR_EXECUTION_PLAN_HANDLE, 0);
    if (!ready || node->count != (handle ? 2 : 1) || (handle && handle != ready->handle))
        return finalize_there(node);
    return NODE_ANSWER(node, DNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, DNN_TYPE_INT64, 1,
                       (void *)&ready->workspace);
}

int backend_ask(struct node *node, int name, int type, int64_t room, struct node **answer)
{
    int status =
        name < 0 ? DNN_BAD("%d is no attribute", name) : ask(node, name, type, room, NULL, answer);
    return status || node_find(*answer, name)
               ? status
               : DNN_FAIL(INTERNAL_ERROR, "the server gave another attribute");
}

/* A pack on its way. A value is copied, or one in pinned memory would be read after the call. */
struct operands {
    const struct node_pack *pack;
    void **pointers;
    char (*values)[NODE_SCALAR_MAX];
    /* The pack has an aligned pointer for each tensor. If not, the server is asked. */
    bool is_sure;
};

static void take_tensor(struct operands *operands, const struct node *node)
{
    const struct node_pack *pack = operands->pack;
    int64_t at = 0, id = node_integer(node, DNN_ATTR_TENSOR_UNIQUE_ID, 0);
    while (at < pack->count && pack->ids[at] != id)
        at++;
    const void *given = at < pack->count ? pack->pointers[at] : NULL;
    int64_t alignment = node_integer(node, DNN_ATTR_TENSOR_BYTE_ALIGNMENT, 1);
    size_t size =
        given && node_integer(node, DNN_ATTR_TENSOR_IS_BY_VALUE, 0) ? node_scalar_size(node) : 0;
    if (size)
        operands->pointers[at] = memcpy(operands->values[at], given, size);
    else
        operands->is_sure &= given && alignment > 0 && (uintptr_t)given % alignment == 0;
}

static void take_tensors(struct operands *operands, const struct node *node)
{
    if (node->kind == DNN_BACKEND_TENSOR_DESCRIPTOR) {
        if (!node_integer(node, DNN_ATTR_TENSOR_IS_VIRTUAL, 0))
            take_tensor(operands, node);
        return;
    }
    for (size_t i = 0; i < node->count; i++)
        for (int64_t j = 0; node->attributes[i].type == DNN_TYPE_BACKEND_DESCRIPTOR &&
                            j < node->attributes[i].count;
             j++)
            take_tensors(operands, ((struct node **)node->attributes[i].values)[j]);
}

int backend_execute(void *handle, const struct node *plan, const struct node_pack *pack)
{
    const struct remote_plan *remote = plan_of(plan);
    if (!remote)
        return DNN_FAIL(INTERNAL_ERROR, "the server has not kept the plan");
    void **pointers = calloc(pack->count + 1, sizeof *pointers + NODE_SCALAR_MAX);
    if (!pointers)
        return DNN_NO_MEMORY();
    for (int64_t i = 0; i < pack->count; i++)
        pointers[i] = pack->pointers[i];
    struct operands operands = {pack, pointers, (void *)(pointers + pack->count),
                                pack->workspace || !remote->workspace};
    take_tensors(&operands, plan);
    int status = send_kerfDnnExecute(handle, remote->kept, pack->count, pack->ids, pointers,
                                     pack->workspace, operands.is_sure);
    free(pointers);
    return status;
}
