#include "libs/dnn/common/node.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

size_t node_type_size(int type)
{
    static const uint8_t not_four[256] = {
        [DNN_TYPE_HANDLE] = 8, [DNN_TYPE_BOOLEAN] = 1,   [DNN_TYPE_INT64] = 8,
        [DNN_TYPE_DOUBLE] = 8, [DNN_TYPE_VOID_PTR] = 8,  [DNN_TYPE_BACKEND_DESCRIPTOR] = 8,
        [DNN_TYPE_CHAR] = 1,   [DNN_TYPE_FRACTION] = 16, [NODE_TYPE_CONSTANT] = NODE_SCALAR_MAX,
    };
    return (unsigned)type >= ARRAY_SIZE(not_four) ? 0 : not_four[type] ? not_four[type] : 4;
}

struct node *node_create(int kind)
{
    struct node *node = calloc(1, sizeof *node);
    if (node) {
        node->references = 1;
        node->kind = kind;
    }
    return node;
}

struct node *node_hold(struct node *node)
{
    node->references++;
    return node;
}

static int64_t children_of(const struct node_attribute *attribute)
{
    return attribute->type == DNN_TYPE_BACKEND_DESCRIPTOR ? attribute->count : 0;
}

static void drop_attribute(const struct node_attribute *attribute)
{
    for (int64_t i = 0; i < children_of(attribute); i++)
        node_release(((struct node **)attribute->values)[i]);
    free(attribute->values);
}

void node_release(struct node *node)
{
    if (!node || --node->references)
        return;
    if (node->product)
        node->drop_product(node->product);
    for (size_t i = 0; i < node->count; i++)
        drop_attribute(&node->attributes[i]);
    free(node->attributes);
    free(node);
}

int node_set(struct node *node, struct node_attribute attribute)
{
    size_t unit = node_type_size(attribute.type);
    if (!unit || (uint64_t)attribute.count > NODE_BYTES_MAX / unit ||
        (attribute.count && !attribute.values) || node->count == NODE_ATTRIBUTES_MAX)
        return DNN_BAD("the type, count or values of attribute %d are out of range",
                       attribute.name);
    struct node **children = attribute.values;
    for (int64_t i = 0; i < children_of(&attribute); i++) {
        if (!children[i]->is_final || children[i]->depth >= NODE_DEPTH_MAX)
            return DNN_FAIL(BAD_PARAM_NOT_FINALIZED,
                            "a descriptor in attribute %d is not final, or is nested too deeply",
                            attribute.name);
        node->depth = max_u64(node->depth, children[i]->depth + 1);
    }
    void *copy = malloc(attribute.count * unit + 1);
    if (!copy || ARRAY_RESERVE(node->attributes, node->capacity, node->count + 1)) {
        free(copy);
        return DNN_NO_MEMORY();
    }
    attribute.values =
        attribute.count ? memcpy(copy, attribute.values, attribute.count * unit) : copy;
    for (int64_t i = 0; i < children_of(&attribute); i++)
        node_hold(children[i]);
    struct node_attribute *old = (struct node_attribute *)node_find(node, attribute.name);
    if (old)
        drop_attribute(old);
    *(old ? old : &node->attributes[node->count++]) = attribute;
    return 0;
}

const struct node_attribute *node_find(const struct node *node, int name)
{
    for (size_t i = 0; node && i < node->count; i++)
        if (node->attributes[i].name == name)
            return &node->attributes[i];
    return NULL;
}

const void *node_list(const struct node *node, int name, int type, int64_t *count)
{
    const struct node_attribute *attribute = node_find(node, name);
    bool fits = attribute && attribute->type == type;
    *count = fits ? attribute->count : 0;
    return fits ? attribute->values : NULL;
}

struct node *node_child(const struct node *node, int name, int kind)
{
    int64_t count;
    struct node *const *children = node_list(node, name, DNN_TYPE_BACKEND_DESCRIPTOR, &count);
    return count == 1 && (*children)->kind == kind ? *children : NULL;
}

int64_t node_integer(const struct node *node, int name, int64_t otherwise)
{
    const struct node_attribute *attribute = node_find(node, name);
    if (!attribute || attribute->count != 1 || children_of(attribute))
        return otherwise;
    size_t size = node_type_size(attribute->type);
    return size == 1   ? *(uint8_t *)attribute->values
           : size == 4 ? *(int32_t *)attribute->values
                       : *(int64_t *)attribute->values;
}

double node_real(const struct node *node, int name, double otherwise)
{
    int64_t floats, doubles;
    const float *as_float = node_list(node, name, DNN_TYPE_FLOAT, &floats);
    const double *as_double = node_list(node, name, DNN_TYPE_DOUBLE, &doubles);
    return floats ? *as_float : doubles ? *as_double : otherwise;
}

bool node_tensor(const struct node *node, struct tensor *tensor)
{
    int64_t rank, stride_count;
    const int64_t *dims = node_list(node, DNN_ATTR_TENSOR_DIMENSIONS, DNN_TYPE_INT64, &rank);
    const int64_t *strides =
        node_list(node, DNN_ATTR_TENSOR_STRIDES, DNN_TYPE_INT64, &stride_count);
    *tensor = (struct tensor){.type = node_integer(node, DNN_ATTR_TENSOR_DATA_TYPE, -1)};
    if (rank != stride_count || rank > DNN_DIM_MAX)
        return false;
    for (; tensor->rank < rank; tensor->rank++) {
        tensor->dims[tensor->rank] = dims[tensor->rank];
        tensor->strides[tensor->rank] = strides[tensor->rank];
    }
    return tensor_is_valid(tensor);
}

size_t node_scalar_size(const struct node *node)
{
    struct tensor tensor;
    uint64_t size =
        node_tensor(node, &tensor) ? tensor_extent(&tensor) * tensor_type_size(tensor.type) : 0;
    return size <= NODE_SCALAR_MAX ? size : 0;
}

int node_pack(const struct node *node, struct node_pack *pack)
{
    int64_t count;
    pack->ids = node_list(node, DNN_ATTR_VARIANT_PACK_UNIQUE_IDS, DNN_TYPE_INT64, &pack->count);
    pack->pointers =
        node_list(node, DNN_ATTR_VARIANT_PACK_DATA_POINTERS, DNN_TYPE_VOID_PTR, &count);
    pack->workspace = (void *)node_integer(node, DNN_ATTR_VARIANT_PACK_WORKSPACE, 0);
    for (size_t i = 0; i < node->count; i++) {
        const struct node_attribute *attribute = &node->attributes[i];
        if (attribute->count && (attribute->name == DNN_ATTR_VARIANT_PACK_INTERMEDIATES ||
                                 attribute->name > DNN_ATTR_VARIANT_PACK_WORKSPACE))
            return DNN_FAIL(NOT_SUPPORTED, "attribute %d of a variant pack is not supported",
                            attribute->name);
    }
    return count == pack->count ? 0 : DNN_BAD("a variant pack needs one pointer for each id");
}

void *node_pack_find(const struct node_pack *pack, int64_t id)
{
    for (int64_t i = 0; i < pack->count; i++)
        if (pack->ids[i] == id)
            return pack->pointers[i];
    return NULL;
}
