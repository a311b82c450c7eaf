/* What the worker answers about a tree of descriptors. */
#ifndef KERF_LIBS_DNN_REMOTE_REPLY_H
#define KERF_LIBS_DNN_REMOTE_REPLY_H

#include <stdint.h>

enum {
    /* In the place of an attribute's name: all that programs ask of a descriptor that is new. */
    REPLY_USUAL = -1,
    REPLY_SIZE = 1 << 20,
};

struct reply {
    int32_t status;
    /* The worker has kept a plan as the request's new object, which needs this workspace. */
    int32_t has_plan;
    int64_t workspace;
    char reason[256];
    /* One node with the answers as its attributes. */
    char tree[];
};

#endif
