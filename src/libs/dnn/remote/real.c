#include "libs/dnn/remote/real.h"

#include <stdlib.h>

#include "libs/dnn/remote/reply.h"

enum {
    ALL = 0, /* as many as the library says that there are */
};

/* What is read back. An attribute that is not an answer is needed to build the descriptor again. */
static const struct question {
    int kind, name, type, child_kind;
    int64_t room;
    enum {
        SETTING,
        ANSWER,
        RARE
    } use;
} questions[] = {
#define KIND(name) DNN_BACKEND_##name##_DESCRIPTOR
#define VALUES(kind, name, type, room, use)                                                        \
    {                                                                                              \
        KIND(kind), DNN_ATTR_##kind##_##name, DNN_TYPE_##type, 0, room, use                        \
    }
#define CHILDREN(kind, name, child, room, use)                                                     \
    {                                                                                              \
        KIND(kind), DNN_ATTR_##kind##_##name, DNN_TYPE_BACKEND_DESCRIPTOR, KIND(child), room, use  \
    }
    CHILDREN(ENGINEHEUR, RESULTS, ENGINECFG, ALL, ANSWER),
    CHILDREN(ENGINECFG, ENGINE, ENGINE, 1, SETTING),
    CHILDREN(ENGINECFG, KNOB_CHOICES, KNOB_CHOICE, DNN_KNOB_TYPE_COUNTS, SETTING),
    VALUES(ENGINE, GLOBAL_INDEX, INT64, 1, SETTING),
    VALUES(ENGINE, NUMERICAL_NOTE, NUMERICAL_NOTE, 32, ANSWER),
    VALUES(ENGINE, BEHAVIOR_NOTE, BEHAVIOR_NOTE, 32, ANSWER),
    CHILDREN(ENGINE, KNOB_INFO, KNOB_INFO, DNN_KNOB_TYPE_COUNTS, RARE),
    VALUES(KNOB_CHOICE, KNOB_TYPE, KNOB_TYPE, 1, SETTING),
    VALUES(KNOB_CHOICE, KNOB_VALUE, INT64, 1, SETTING),
    VALUES(KNOB_INFO, TYPE, KNOB_TYPE, 1, ANSWER),
    VALUES(KNOB_INFO, MAXIMUM_VALUE, INT64, 1, ANSWER),
    VALUES(KNOB_INFO, MINIMUM_VALUE, INT64, 1, ANSWER),
    VALUES(KNOB_INFO, STRIDE, INT64, 1, ANSWER),
    VALUES(EXECUTION_PLAN, WORKSPACE_SIZE, INT64, 1, ANSWER),
    CHILDREN(EXECUTION_PLAN, ENGINE_CONFIG, ENGINECFG, 1, RARE),
};

static void destroy(void *descriptor)
{
    (void)CALL(cudnnBackendDestroyDescriptor, descriptor);
}

static int create(struct node *node)
{
    node->drop_product = destroy;
    return CALL(cudnnBackendCreateDescriptor, node->kind, &node->product);
}

static int set(struct node *node, const struct node_attribute *attribute, void *handle)
{
    if (attribute->type == NODE_TYPE_CONSTANT)
        return attribute->count == 1 && node_scalar_size(node)
                   ? CALL(cudnnBackendSetAttribute, node->product, attribute->name,
                          DNN_TYPE_VOID_PTR, 1, &attribute->values)
                   : DNN_FAIL(NOT_SUPPORTED, "a constant tensor is no scalar");
    bool is_handle = attribute->type == DNN_TYPE_HANDLE;
    if (!is_handle && attribute->type != DNN_TYPE_BACKEND_DESCRIPTOR)
        return CALL(cudnnBackendSetAttribute, node->product, attribute->name, attribute->type,
                    attribute->count, attribute->values);
    if (!attribute->count)
        return 0;
    struct node **children = attribute->values;
    void **values = calloc(attribute->count, sizeof *values);
    int status = values ? 0 : DNN_NO_MEMORY();
    for (int64_t i = 0; !status && i < attribute->count; i++) {
        status = is_handle ? (handle ? 0 : DNN_BAD("a descriptor has a null handle"))
                           : real_build(children[i], handle);
        values[i] = is_handle ? handle : children[i]->product;
    }
    status = status ? status
                    : CALL(cudnnBackendSetAttribute, node->product, attribute->name,
                           attribute->type, attribute->count, values);
    free(values);
    return status;
}

int real_build(struct node *node, void *handle)
{
    if (node->product)
        return 0;
    if (node_find(node, DNN_ATTR_TENSOR_IS_BY_VALUE) &&
        node_integer(node, DNN_ATTR_TENSOR_IS_BY_VALUE, 1) && !node_scalar_size(node))
        return DNN_FAIL(NOT_SUPPORTED, "a tensor that is passed by value is no scalar");
    int status = create(node);
    for (size_t i = 0; !status && i < node->count; i++)
        status = set(node, &node->attributes[i], handle);
    return status ? status : CALL(cudnnBackendFinalize, node->product);
}

/* `values` has room for the descriptors, and then for their nodes. */
static int read_children(void *descriptor, const struct question *question, int64_t room,
                         int64_t *count, void **values)
{
    struct node **nodes = (struct node **)values + room;
    int status = 0;
    for (int64_t i = 0; !status && i < room; i++) {
        status =
            (nodes[i] = node_create(question->child_kind)) ? create(nodes[i]) : DNN_NO_MEMORY();
        values[i] = status ? NULL : nodes[i]->product;
    }
    if (!status && room)
        status = CALL(cudnnBackendGetAttribute, descriptor, question->name, question->type, room,
                      count, values);
    for (int64_t i = 0; !status && i < *count && i < room; i++)
        nodes[i]->is_final = !(status = real_read_usual(values[i], nodes[i]));
    return status;
}

static int read_attribute(void *descriptor, const struct question *question, struct node *answer)
{
    int64_t room = question->room, count = 0;
    int status = room ? 0
                      : CALL(cudnnBackendGetAttribute, descriptor, question->name, question->type,
                             0, &room, NULL);
    if (status || (uint64_t)room > REPLY_SIZE)
        return status ? status
                      : DNN_FAIL(NOT_SUPPORTED, "attribute %d is too large to come from a server",
                                 question->name);
    bool has_children = question->type == DNN_TYPE_BACKEND_DESCRIPTOR;
    void **values = calloc(room + 1, 2 * sizeof *values);
    if (!values)
        return DNN_NO_MEMORY();
    if (has_children)
        status = read_children(descriptor, question, room, &count, values);
    else if (room)
        status = CALL(cudnnBackendGetAttribute, descriptor, question->name, question->type, room,
                      &count, values);
    if (!status)
        status = node_set(answer, (struct node_attribute){
                                      question->name, question->type, question->use != SETTING,
                                      min_u64(count, room), has_children ? values + room : values});
    for (int64_t i = 0; has_children && i < room; i++)
        node_release(((struct node **)values)[room + i]);
    free(values);
    return status;
}

int real_read_usual(void *descriptor, struct node *answer)
{
    int status = 0;
    for (size_t i = 0; !status && i < ARRAY_SIZE(questions); i++)
        if (questions[i].kind == answer->kind && questions[i].use != RARE)
            status = read_attribute(descriptor, &questions[i], answer);
    return status;
}

int real_read_named(void *descriptor, int name, int type, int64_t room, struct node *answer)
{
    for (size_t i = 0; i < ARRAY_SIZE(questions); i++)
        if (questions[i].name == name)
            return read_attribute(descriptor, &questions[i], answer);
    if (type == DNN_TYPE_BACKEND_DESCRIPTOR || type == DNN_TYPE_HANDLE ||
        type == DNN_TYPE_VOID_PTR || !node_type_size(type))
        return DNN_FAIL(NOT_SUPPORTED, "attribute %d cannot come from a server", name);
    return read_attribute(
        descriptor,
        &(struct question){
            .name = name, .type = type, .room = min_u64(room, REPLY_SIZE), .use = ANSWER},
        answer);
}
