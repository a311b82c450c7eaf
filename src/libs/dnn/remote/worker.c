/* The worker's hand-written work: answering questions about trees, and running their plans. */
#include <stdlib.h>
#include <string.h>

#include "libs/dnn/remote/real.h"
#include "libs/dnn/remote/reply.h"
#include "libs/dnn/remote/tree.h"

static void keep(struct node *plan, void **kept, struct reply *reply)
{
    int64_t count;
    reply->has_plan =
        !CALL(cudnnBackendGetAttribute, plan->product, DNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
              DNN_TYPE_INT64, 1, &count, &reply->workspace);
    if (reply->has_plan)
        *kept = node_hold(plan);
}

/* A failure only means that the client will ask for the plan that it wants. */
static void plan_first(struct node *heuristics, const struct node *answer, void *handle,
                       void **kept, struct reply *reply)
{
    int64_t count;
    struct node *const *configs =
        node_list(answer, DNN_ATTR_ENGINEHEUR_RESULTS, DNN_TYPE_BACKEND_DESCRIPTOR, &count);
    struct node *plan = count && handle ? node_create(DNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) : NULL;
    /* The last attribute keeps the graph alive, and is not the library's. */
    if (plan && !NODE_SET(plan, DNN_ATTR_EXECUTION_PLAN_HANDLE, DNN_TYPE_HANDLE, 1, &handle) &&
        !NODE_SET(plan, DNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, DNN_TYPE_BACKEND_DESCRIPTOR, 1,
                  (void *)configs) &&
        !real_build(plan, handle) &&
        !NODE_ANSWER(plan, -1, DNN_TYPE_BACKEND_DESCRIPTOR, 1, &heuristics))
        keep(plan, kept, reply);
    node_release(plan);
}

static int give(const struct node *answer, struct reply *reply, size_t reply_size)
{
    struct tree tree;
    int status = tree_encode(answer, true, &tree);
    if (!status && tree.size > reply_size - sizeof *reply)
        status = DNN_FAIL(NOT_SUPPORTED, "an answer is too large to come from a server");
    if (!status)
        memcpy(reply->tree, tree.bytes, tree.size);
    free(tree.bytes);
    return status;
}

int work_kerfDnnAsk(void *handle, const void *tree, size_t size, int name, int type, int64_t room,
                    void **kept, void *bytes, size_t reply_size)
{
    struct reply *reply = bytes;
    if (!tree || !reply || reply_size < sizeof *reply)
        return DNN_STATUS_BAD_PARAM;
    struct node *root, *answer = NULL;
    int status = tree_decode(tree, size, &root);
    status = status ? status : real_build(root, handle);
    if (!status && !(answer = node_create(root->kind)))
        status = DNN_NO_MEMORY();
    if (!status)
        status = name == REPLY_USUAL ? real_read_usual(root->product, answer)
                                     : real_read_named(root->product, name, type, room, answer);
    status_take(reply->reason, sizeof reply->reason);
    if (!*reply->reason && LIBRARY_FUNCTION(cudnnGetLastErrorString))
        LIBRARY_FUNCTION(cudnnGetLastErrorString)(reply->reason, sizeof reply->reason);
    reply->status = status ? status : give(answer, reply, reply_size);
    bool is_new = !reply->status && name == REPLY_USUAL;
    if (is_new && root->kind == DNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
        keep(root, kept, reply);
    else if (is_new)
        plan_first(root, answer, handle, kept, reply);
    node_release(answer);
    node_release(root);
    return 0;
}

int work_kerfDnnExecute(void *handle, void *kept, int64_t count, const int64_t *ids,
                        void *const *pointers, void *workspace, int is_sure)
{
    const struct node *plan = kept;
    void *pack = NULL;
    int status = plan && ids && pointers ? CALL(cudnnBackendCreateDescriptor,
                                                DNN_BACKEND_VARIANT_PACK_DESCRIPTOR, &pack)
                                         : DNN_STATUS_BAD_PARAM;
    status = status ? status
                    : CALL(cudnnBackendSetAttribute, pack, DNN_ATTR_VARIANT_PACK_UNIQUE_IDS,
                           DNN_TYPE_INT64, count, ids);
    status = status ? status
                    : CALL(cudnnBackendSetAttribute, pack, DNN_ATTR_VARIANT_PACK_DATA_POINTERS,
                           DNN_TYPE_VOID_PTR, count, pointers);
    status = status ? status
                    : CALL(cudnnBackendSetAttribute, pack, DNN_ATTR_VARIANT_PACK_WORKSPACE,
                           DNN_TYPE_VOID_PTR, 1, &workspace);
    status = status ? status : CALL(cudnnBackendFinalize, pack);
    status = status ? status : CALL(cudnnBackendExecute, handle, plan->product, pack);
    if (pack)
        (void)CALL(cudnnBackendDestroyDescriptor, pack);
    return status;
}

int work_kerfDnnForget(void *kept)
{
    node_release(kept);
    return 0;
}

/* See remote/getters.c. */
static void make_relative(void **address, const void *base)
{
    if (address && *address)
        *address = (void *)((uintptr_t)*address - (uintptr_t)base + 1);
}

int work_cudnnGetRNNWeightParams(void *handle, void *network, int part, size_t size,
                                 const void *weights, int id, void *matrix, void **matrix_address,
                                 void *bias, void **bias_address)
{
    int status = CALL(cudnnGetRNNWeightParams, handle, network, part, size, weights, id, matrix,
                      matrix_address, bias, bias_address);
    make_relative(matrix_address, weights);
    make_relative(bias_address, weights);
    return status;
}
