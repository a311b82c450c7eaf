/*
 * A descriptor of the backend API and all that it refers to, as bytes. Nothing here knows what an
 * attribute means, so a server takes any graph that its cuDNN does.
 *
 * Nodes come after those that they refer to, and the root is last. A node is its kind and its
 * number of attributes, of 32 bits each. An attribute is its name, type, count and whether it is an
 * answer, of 32 bits each, and then its values. A descriptor's value is its node's number, in 64
 * bits. A handle's is 0, since the request has the handle. A pointer never travels. The kind -1
 * ends the tree.
 */
#ifndef KERF_LIBS_DNN_REMOTE_TREE_H
#define KERF_LIBS_DNN_REMOTE_TREE_H

#include "libs/dnn/common/node.h"

enum {
    TREE_NODES_MAX = 1 << 14,
};

struct tree {
    char *bytes; /* for the caller to free, also after a failure */
    size_t size;
    void *handle; /* the first that any node has */
};

/* Both return a status. */
int tree_encode(const struct node *root, bool with_answers, struct tree *tree);
/* The bytes may be anything, and may go on past the tree. Its nodes are final. */
int tree_decode(const void *bytes, size_t size, struct node **root);

#endif
