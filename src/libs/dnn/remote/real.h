/* Between nodes and the descriptors of the server's cuDNN, each of which is its node's product. */
#ifndef KERF_LIBS_DNN_REMOTE_REAL_H
#define KERF_LIBS_DNN_REMOTE_REAL_H

#include <libs/dnn/requests.h>

#include "libs/dnn/common/node.h"
#include "libs/table/module.h"

#define CALL(name, ...)                                                                            \
    (LIBRARY_FUNCTION(name) ? LIBRARY_FUNCTION(name)(__VA_ARGS__) : DNN_STATUS_NOT_SUPPORTED)

/* Makes the descriptors of a tree, all final. `handle` stands for every handle in it. */
int real_build(struct node *node, void *handle);
/* These give `answer` what programs ask of every such descriptor, or one attribute. */
int real_read_usual(void *descriptor, struct node *answer);
int real_read_named(void *descriptor, int name, int type, int64_t room, struct node *answer);

#endif
