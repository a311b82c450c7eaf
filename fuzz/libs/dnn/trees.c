/*
 * Damages the bytes of a graph on its way to a server. What still decodes must encode to a tree
 * that stays the same from then on, and is planned and run as the worker's library would do.
 */
#include <stdlib.h>
#include <string.h>

#include "device.h"
#include "libs/dnn/building.h"
#include "libs/dnn/common/store.h"
#include "libs/dnn/graph/program.h"
#include "libs/dnn/remote/tree.h"

#define SHAPE(id, flag, ...) building_tensor(id, (int64_t[]){__VA_ARGS__}, flag)
#define BETWEEN(id, ...) SHAPE(id, DNN_ATTR_TENSOR_IS_VIRTUAL, __VA_ARGS__)

static struct tree sound_tree(void *handle)
{
    void *sums = BETWEEN(5, 1, 4, 2, 2), *scaled = BETWEEN(6, 1, 4, 2, 2),
         *view = BETWEEN(7, 2, 2, 2, 2), *products = BETWEEN(8, 2, 2, 2, 2);
    void *attended = BETWEEN(9, 2, 2, 2, 2);
    void *operations[] = {
        MAKE(OPERATION_SDPA_FWD, CHILD(OPERATION_SDPA_FWD_QDESC, view),
             CHILD(OPERATION_SDPA_FWD_KDESC, products),
             CHILD(OPERATION_SDPA_FWD_VDESC, SHAPE(2, 0, 2, 1, 2, 2)),
             CHILD(OPERATION_SDPA_FWD_ODESC, attended),
             CHILD(OPERATION_SDPA_FWD_STATSDESC, BETWEEN(10, 2, 2, 2, 1))),
        building_convolution(0, SHAPE(1, 0, 1, 2, 3, 2), SHAPE(2, 0, 4, 1, 2, 1), sums),
        building_pointwise(DNN_POINTWISE_MUL, sums,
                           SHAPE(3, DNN_ATTR_TENSOR_IS_BY_VALUE, 1, 1, 1, 1), scaled),
        MAKE(OPERATION_RESHAPE, CHILD(OPERATION_RESHAPE_XDESC, scaled),
             CHILD(OPERATION_RESHAPE_YDESC, view)),
        MAKE(OPERATION_MATMUL, CHILD(OPERATION_MATMUL_ADESC, view),
             CHILD(OPERATION_MATMUL_BDESC, SHAPE(1, 0, 1, 2, 2, 2)),
             CHILD(OPERATION_MATMUL_CDESC, products),
             CHILD(OPERATION_MATMUL_DESC,
                   building_make(DNN_BACKEND_MATMUL_DESCRIPTOR, &(struct setting){0}))),
        MAKE(OPERATION_REDUCTION, CHILD(OPERATION_REDUCTION_XDESC, attended),
             CHILD(OPERATION_REDUCTION_YDESC, SHAPE(4, 0, 2, 1, 2, 1)),
             CHILD(OPERATION_REDUCTION_DESC,
                   MAKE(REDUCTION, ENUM(REDUCTION_OPERATOR, REDUCTION_OPERATOR_TYPE, 0))))};
    int64_t size;
    struct node *plan;
    struct tree tree;
    if (store_read(STORE_BACKEND, building_plan(handle, 6, operations, &size), &plan,
                   sizeof plan) ||
        tree_encode(plan, true, &tree) || building_end())
        abort();
    return tree;
}

/* As the worker does, it makes every node final anew. A long task is no fault, but would stall the
 * search. */
static bool finalize(struct node *node)
{
    for (size_t i = 0; i < node->count; i++)
        for (int64_t j = 0; node->attributes[i].type == DNN_TYPE_BACKEND_DESCRIPTOR &&
                            j < node->attributes[i].count;
             j++)
            if (!finalize(((struct node **)node->attributes[i].values)[j]))
                return false;
    struct tensor tensor;
    return !(node_tensor(node, &tensor) && tensor_count(&tensor) > 4096) && !backend_finalize(node);
}

static void check_stable(const struct node *root)
{
    struct tree first, second;
    struct node *again;
    if (tree_encode(root, true, &first) || tree_decode(first.bytes, first.size, &again) ||
        tree_encode(again, true, &second) || first.size != second.size ||
        memcmp(first.bytes, second.bytes, first.size) != 0)
        abort();
    free(first.bytes);
    free(second.bytes);
    node_release(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct tree sound;
    void *handle = device_start(data, size);
    if (!sound.bytes)
        sound = sound_tree(handle);
    char bytes[sound.size];
    memcpy(bytes, sound.bytes, sound.size);
    for (int count = device_pick(1, 4); count; count--)
        bytes[(device_pick(0, 255) * 256 + device_pick(0, 255)) % sound.size] =
            (char)device_pick(-1, device_pick(0, 1) ? 4 : 254);
    struct node *root;
    if (!tree_decode(data, size, &root))
        node_release(root);
    if (tree_decode(bytes, sound.size, &root))
        return 0;
    check_stable(root);
    void *pointers[] = {device_address(), device_address(), &(double){2}, device_address()};
    if (root->kind == DNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR && finalize(root))
        backend_execute(
            handle, root,
            &(struct node_pack){4, (int64_t[]){1, 2, 3, 4}, pointers, device_address()});
    node_release(root);
    return 0;
}
