/*
 * A descriptor of the backend API: a kind and a list of attributes, whatever they mean. A node that
 * is final never changes, so any thread may read it, and only such a node can be another's
 * attribute. Nodes are counted, and outlive their handles.
 */
#ifndef KERF_LIBS_DNN_COMMON_NODE_H
#define KERF_LIBS_DNN_COMMON_NODE_H

#include <stdatomic.h>

#include "libs/dnn/backend_abi.h"
#include "libs/dnn/common/status.h"
#include "libs/dnn/common/tensor.h"

enum {
    NODE_KINDS = 256, /* with room for those of newer versions */
    /* Our own type for a tensor's constant, which the program gives by a pointer: its bytes. */
    NODE_TYPE_CONSTANT = 255,
    NODE_SCALAR_MAX = 16,
    NODE_DEPTH_MAX = 16,
    NODE_ATTRIBUTES_MAX = 64,
    NODE_BYTES_MAX = 1 << 24, /* of one attribute */
};

struct node_attribute {
    int name, type;
    bool is_answer; /* from the library, and not from the program */
    int64_t count;
    void *values; /* descriptors are held as pointers to nodes */
};

struct node {
    atomic_int references;
    int kind, depth;
    bool is_final;
    struct node_attribute *attributes;
    size_t count, capacity;
    /* What the library made of it, which ends with it. */
    void *product;
    void (*drop_product)(void *product);
};

/* Of one value of an attribute. 0 for a number that is no type. */
size_t node_type_size(int type);

/* NULL without memory. */
struct node *node_create(int kind);
struct node *node_hold(struct node *node);
/* Takes NULL. */
void node_release(struct node *node);

/* Adds or replaces an attribute with a copy of these values. Returns a status. */
int node_set(struct node *node, struct node_attribute attribute);

#define NODE_SET(node, name, type, count, values)                                                  \
    node_set(node, (struct node_attribute){name, type, false, count, values})
#define NODE_ANSWER(node, name, type, count, values)                                               \
    node_set(node, (struct node_attribute){name, type, true, count, values})

/* The readers take NULL for a node that has no attributes. */
const struct node_attribute *node_find(const struct node *node, int name);
/* NULL unless the attribute has this type. */
const void *node_list(const struct node *node, int name, int type, int64_t *count);
/* NULL unless it is one descriptor of this kind. */
struct node *node_child(const struct node *node, int name, int kind);
/* One value of any type that is a whole number, or an enumeration. */
int64_t node_integer(const struct node *node, int name, int64_t otherwise);
double node_real(const struct node *node, int name, double otherwise);
/* False where the node does not describe a valid tensor of up to 8 dimensions. */
bool node_tensor(const struct node *node, struct tensor *tensor);
/* The bytes of a tensor that is constant or passed by value. 0 where no request could carry them.
 */
size_t node_scalar_size(const struct node *node);

/* What a variant pack holds, in the node's memory. */
struct node_pack {
    int64_t count;
    const int64_t *ids;
    void *const *pointers, *workspace;
};

int node_pack(const struct node *node, struct node_pack *pack);
/* NULL where it lacks the id. */
void *node_pack_find(const struct node_pack *pack, int64_t id);

/* These three are defined by the software device's library, and by the client's. */

/* Checks a node that is about to become final, and adds the answers that go with it. */
int backend_finalize(struct node *node);
/* Gives a new node with an attribute that `node` lacks. The caller has room for so many values. */
int backend_ask(struct node *node, int name, int type, int64_t room, struct node **answer);
int backend_execute(void *handle, const struct node *plan, const struct node_pack *pack);

#endif
