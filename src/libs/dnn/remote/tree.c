#include "libs/dnn/remote/tree.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/map.h"

struct encoder {
    struct tree *tree;
    size_t capacity;
    struct map numbers; /* one more than each node's */
    bool with_answers;
    int status;
};

static void put(struct encoder *encoder, const void *bytes, size_t size)
{
    struct tree *tree = encoder->tree;
    if (encoder->status || !size)
        return;
    if (ARRAY_RESERVE(tree->bytes, encoder->capacity, tree->size + size)) {
        encoder->status = DNN_NO_MEMORY();
        return;
    }
    memcpy(tree->bytes + tree->size, bytes, size);
    tree->size += size;
}

static void put_attribute(struct encoder *encoder, const struct node_attribute *attribute)
{
    int32_t head[] = {attribute->name, attribute->type, (int32_t)attribute->count,
                      attribute->is_answer};
    put(encoder, head, sizeof head);
    if (attribute->type == DNN_TYPE_VOID_PTR)
        encoder->status =
            DNN_FAIL(NOT_SUPPORTED, "attribute %d is a pointer, which cannot go to a server",
                     attribute->name);
    if (attribute->type != DNN_TYPE_BACKEND_DESCRIPTOR && attribute->type != DNN_TYPE_HANDLE) {
        put(encoder, attribute->values, attribute->count * node_type_size(attribute->type));
        return;
    }
    for (int64_t i = 0; !encoder->status && i < attribute->count; i++) {
        void *value = ((void **)attribute->values)[i];
        bool is_handle = attribute->type == DNN_TYPE_HANDLE;
        uint64_t number =
            is_handle ? 0 : (uintptr_t)map_get(&encoder->numbers, (uintptr_t)value) - 1;
        if (is_handle && !encoder->tree->handle)
            encoder->tree->handle = value;
        put(encoder, &number, sizeof number);
    }
}

static void put_node(struct encoder *encoder, const struct node *node)
{
    if (encoder->status || map_get(&encoder->numbers, (uintptr_t)node))
        return;
    const struct node_attribute *sent[NODE_ATTRIBUTES_MAX];
    int32_t count = 0;
    for (size_t i = 0; i < node->count; i++)
        if (encoder->with_answers || !node->attributes[i].is_answer)
            sent[count++] = &node->attributes[i];
    for (int i = 0; i < count; i++)
        for (int64_t j = 0; sent[i]->type == DNN_TYPE_BACKEND_DESCRIPTOR && j < sent[i]->count; j++)
            put_node(encoder, ((struct node **)sent[i]->values)[j]);
    put(encoder, (int32_t[]){node->kind, count}, 2 * sizeof count);
    for (int i = 0; i < count; i++)
        put_attribute(encoder, sent[i]);
    if (map_put(&encoder->numbers, (uintptr_t)node, (void *)(encoder->numbers.count + 1)))
        encoder->status = DNN_NO_MEMORY();
}

int tree_encode(const struct node *root, bool with_answers, struct tree *tree)
{
    *tree = (struct tree){0};
    struct encoder encoder = {.tree = tree, .with_answers = with_answers};
    put_node(&encoder, root);
    put(&encoder, (int32_t[]){-1, 0}, 2 * sizeof(int32_t));
    map_clear(&encoder.numbers);
    return encoder.status;
}

struct decoder {
    const char *at, *end;
    struct node **nodes;
    size_t count, capacity;
};

#define MALFORMED() DNN_BAD("a tree of descriptors is malformed")

static bool take(struct decoder *decoder, void *to, size_t size)
{
    if (size > (size_t)(decoder->end - decoder->at))
        return false;
    memcpy(to, decoder->at, size);
    decoder->at += size;
    return true;
}

static int take_attribute(struct decoder *decoder, struct node *node)
{
    int32_t head[4];
    if (!take(decoder, head, sizeof head) || head[1] == DNN_TYPE_VOID_PTR || head[2] < 0)
        return MALFORMED();
    struct node_attribute attribute = {head[0], head[1], head[3], head[2], NULL};
    size_t size = attribute.count * node_type_size(attribute.type);
    if (size > (size_t)(decoder->end - decoder->at))
        return MALFORMED();
    uint64_t *values = attribute.values = calloc(size + 1, 1);
    int status = values && take(decoder, values, size) ? 0 : DNN_NO_MEMORY();
    for (int64_t i = 0;
         !status && attribute.type == DNN_TYPE_BACKEND_DESCRIPTOR && i < attribute.count; i++)
        if (values[i] < decoder->count - 1)
            ((struct node **)attribute.values)[i] = decoder->nodes[values[i]];
        else
            status = MALFORMED();
    status = status ? status : node_set(node, attribute);
    free(values);
    return status;
}

static int take_nodes(struct decoder *decoder)
{
    for (int32_t head[2]; take(decoder, head, sizeof head);) {
        if (head[0] == -1 && decoder->count)
            return 0;
        if ((unsigned)head[0] >= NODE_KINDS || decoder->count == TREE_NODES_MAX)
            break;
        struct node *node = ARRAY_RESERVE(decoder->nodes, decoder->capacity, decoder->count + 1)
                                ? NULL
                                : node_create(head[0]);
        if (!node)
            return DNN_NO_MEMORY();
        decoder->nodes[decoder->count++] = node;
        for (int32_t i = 0; i < head[1]; i++) {
            int status = take_attribute(decoder, node);
            if (status)
                return status;
        }
        node->is_final = true;
    }
    return MALFORMED();
}

int tree_decode(const void *bytes, size_t size, struct node **root)
{
    struct decoder decoder = {.at = bytes, .end = (const char *)bytes + size};
    int status = take_nodes(&decoder);
    *root = status ? NULL : node_hold(decoder.nodes[decoder.count - 1]);
    for (size_t i = 0; i < decoder.count; i++)
        node_release(decoder.nodes[i]);
    free(decoder.nodes);
    return status;
}
