/*
 * The descriptors of a process. Each is plain data, which is copied in and out under one lock. A
 * handle is a number that is never used again, so a stale or made-up one is only unknown. Any
 * thread. The calls return a status of cuDNN's, and have said why.
 */
#ifndef KERF_LIBS_DNN_COMMON_STORE_H
#define KERF_LIBS_DNN_COMMON_STORE_H

#include "libs/dnn/common/status.h"

enum store_kind {
    STORE_HANDLE,
    STORE_BACKEND,
    STORE_TENSOR,
    STORE_FILTER,
    STORE_CONVOLUTION,
    STORE_ACTIVATION,
    STORE_POOLING,
    STORE_TRANSFORMER,
    STORE_CTC,
    STORE_DROPOUT,
    STORE_RNN,
    STORE_SEQUENCES,
    STORE_LRN,
    STORE_OPERATOR,
    STORE_REDUCTION,
};

int store_create(enum store_kind kind, void **handle);
/* NULL succeeds. */
int store_destroy(enum store_kind kind, const void *handle);

int store_write(enum store_kind kind, const void *handle, const void *data, size_t size);
/* What was never written reads as zeros, and so does all after a failure. */
int store_peek(enum store_kind kind, const void *handle, void *data, size_t size);
/* Also fails for a descriptor that was never written. */
int store_read(enum store_kind kind, const void *handle, void *data, size_t size);
/* All that was written, for the caller to free. */
int store_copy(enum store_kind kind, const void *handle, void **data, size_t *size);

/* Defines the calls that create and destroy one kind. */
#define STORE_CALLS(Name, kind)                                                                    \
    int cudnnCreate##Name##Descriptor(void **handle)                                               \
    {                                                                                              \
        return store_create(kind, handle);                                                         \
    }                                                                                              \
    int cudnnDestroy##Name##Descriptor(void *handle)                                               \
    {                                                                                              \
        return store_destroy(kind, handle);                                                        \
    }

#endif
