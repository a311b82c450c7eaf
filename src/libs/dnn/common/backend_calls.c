/* The calls that make and read the descriptors of the backend API. */
#include <libs/dnn/calls.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "libs/dnn/common/node.h"
#include "libs/dnn/common/store.h"

/* The store has a pointer for each handle, and this keeps its node alive until it is held. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Holds the node. With a `kind` that is not negative, it must be final and of that kind. */
static int backend_node(const void *handle, int kind, struct node **node)
{
    pthread_mutex_lock(&lock);
    int status = store_read(STORE_BACKEND, handle, node, sizeof *node);
    if (!status && kind >= 0 && (*node)->kind != kind)
        status = DNN_FAIL(BAD_PARAM_DESCRIPTOR_TYPE, "a descriptor is not of type %d", kind);
    if (!status && kind >= 0 && !(*node)->is_final)
        status = DNN_FAIL(BAD_PARAM_NOT_FINALIZED, "a descriptor of type %d is not final", kind);
    *node = status ? NULL : node_hold(*node);
    pthread_mutex_unlock(&lock);
    return status;
}

/* Lets a handle stand for another node, or ends it. */
static int rebind(const void *handle, struct node *node)
{
    struct node *old;
    pthread_mutex_lock(&lock);
    int status = store_peek(STORE_BACKEND, handle, &old, sizeof old);
    if (!status)
        status = node ? store_write(STORE_BACKEND, handle, &node, sizeof node)
                      : store_destroy(STORE_BACKEND, handle);
    if (!status && node)
        node_hold(node);
    pthread_mutex_unlock(&lock);
    if (!status)
        node_release(old);
    return status;
}

int cudnnBackendCreateDescriptor(int kind, void **handle)
{
    if ((unsigned)kind >= NODE_KINDS)
        return DNN_FAIL(NOT_SUPPORTED, "%d is no type of descriptor", kind);
    struct node *node = node_create(kind);
    int status = node ? store_create(STORE_BACKEND, handle) : DNN_NO_MEMORY();
    if (!status && (status = rebind(*handle, node)))
        rebind(*handle, NULL);
    node_release(node);
    return status;
}

int cudnnBackendDestroyDescriptor(void *handle)
{
    return handle ? rebind(handle, NULL) : 0;
}

static int set_children(struct node *node, int name, int64_t count, void *const *handles)
{
    struct node **children = calloc(count, sizeof *children);
    int status = children ? 0 : DNN_NO_MEMORY();
    for (int64_t i = 0; !status && i < count; i++)
        status = backend_node(handles[i], -1, &children[i]);
    if (!status)
        status = NODE_SET(node, name, DNN_TYPE_BACKEND_DESCRIPTOR, count, children);
    for (int64_t i = 0; children && i < count; i++)
        node_release(children[i]);
    free(children);
    return status;
}

static int set_constant(struct node *tensor, int name, const void *value)
{
    char bytes[NODE_SCALAR_MAX] = {0};
    size_t size = tensor_type_size((int)node_integer(tensor, DNN_ATTR_TENSOR_DATA_TYPE, -1));
    if (!value || !size || size > sizeof bytes)
        return DNN_BAD("a tensor's constant is a null pointer, or comes before its type");
    return NODE_SET(tensor, name, NODE_TYPE_CONSTANT, 1, memcpy(bytes, value, size));
}

int cudnnBackendSetAttribute(void *handle, int name, int type, int64_t count, const void *values)
{
    struct node *node;
    int status = backend_node(handle, -1, &node);
    if (status)
        return status;
    if (node->is_final)
        status = DNN_FAIL(NOT_INITIALIZED, "a descriptor that is final cannot be changed");
    else if (type == DNN_TYPE_BACKEND_DESCRIPTOR && values && count > 0 && count <= NODE_BYTES_MAX)
        status = set_children(node, name, count, values);
    else if (type == DNN_TYPE_VOID_PTR && node->kind == DNN_BACKEND_TENSOR_DESCRIPTOR && values &&
             count == 1)
        status = set_constant(node, name, *(void *const *)values);
    else
        status = NODE_SET(node, name, type, count, (void *)values);
    node_release(node);
    return status;
}

int cudnnBackendFinalize(void *handle)
{
    struct node *node;
    int status = backend_node(handle, -1, &node);
    if (status)
        return status;
    if (node->is_final)
        status = DNN_BAD("a descriptor is already final");
    else if (!(status = node->kind == DNN_BACKEND_VARIANT_PACK_DESCRIPTOR
                            ? node_pack(node, &(struct node_pack){0})
                            : backend_finalize(node)))
        node->is_final = true;
    node_release(node);
    return status;
}

static int kind_of(const void *handle)
{
    struct node *node;
    int kind = backend_node(handle, -1, &node) ? -1 : node->kind;
    node_release(node);
    return kind;
}

/* A descriptor is given by letting the caller's own, which is of the same type, stand for it. */
static int give(const struct node_attribute *attribute, int type, int64_t room, int64_t *count,
                void *values)
{
    if (attribute->type != type)
        return DNN_FAIL(BAD_PARAM_ATTRIBUTE_TYPE, "attribute %d is not of type %d", attribute->name,
                        type);
    int64_t given = min_u64(room, attribute->count);
    DNN_GIVE(count, room ? given : attribute->count);
    if (type != DNN_TYPE_BACKEND_DESCRIPTOR && given)
        memcpy(values, attribute->values, given * node_type_size(type));
    for (int64_t i = 0; type == DNN_TYPE_BACKEND_DESCRIPTOR && i < given; i++) {
        struct node *child = ((struct node **)attribute->values)[i];
        void *handle = ((void **)values)[i];
        if (kind_of(handle) != child->kind || rebind(handle, child))
            return DNN_BAD("attribute %d needs descriptors of type %d", attribute->name,
                           child->kind);
    }
    return 0;
}

int cudnnBackendGetAttribute(void *handle, int name, int type, int64_t room, int64_t *count,
                             void *values)
{
    if (room < 0 || !node_type_size(type))
        return DNN_BAD("the type or count of attribute %d is out of range", name);
    room = values ? room : 0;
    struct node *node, *answer = NULL;
    int status = backend_node(handle, -1, &node);
    if (!status && !node->is_final)
        status = DNN_FAIL(NOT_INITIALIZED, "a descriptor must be final before it is read");
    if (!status && !node_find(node, name))
        status = backend_ask(node, name, type, room, &answer);
    if (!status)
        status = give(node_find(answer ? answer : node, name), type, room, count, values);
    node_release(answer);
    node_release(node);
    return status;
}

int cudnnBackendExecute(void *handle, void *plan_handle, void *pack_handle)
{
    struct node *plan, *node = NULL;
    struct node_pack pack;
    int status = backend_node(plan_handle, DNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, &plan);
    status =
        status ? status : backend_node(pack_handle, DNN_BACKEND_VARIANT_PACK_DESCRIPTOR, &node);
    status = status ? status : node_pack(node, &pack);
    status = status ? status : backend_execute(handle, plan, &pack);
    node_release(node);
    node_release(plan);
    return status;
}
