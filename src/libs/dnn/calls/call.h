/*
 * Turning a call's arguments into a task. The first failure sticks, so that the calls read straight
 * through. After one, tensors may be absent, so the caller must not divide by their sizes.
 */
#ifndef KERF_LIBS_DNN_CALLS_CALL_H
#define KERF_LIBS_DNN_CALLS_CALL_H

#include "libs/dnn/compute/task.h"
#include "libs/dnn/descriptors/kinds.h"

struct call {
    int status;
    CUstream stream;
    struct task task;
};

enum call_use {
    CALL_READ = 0,
    CALL_WRITE = 1,
    /* With a null pointer the tensor is absent. */
    CALL_OPTIONAL = 2,
    /* The descriptor is a filter's. */
    CALL_FILTER = 4,
};

struct call call_start(void *handle, enum task_kind kind);
int call_queue(const struct call *call);
/* The status for what the driver returned. */
int call_status(CUresult result);

#define CALL_TRY(call, next) ((call)->status = (call)->status ? (call)->status : (next))
#define CALL_REQUIRE(call, condition, ...) CALL_TRY(call, (condition) ? 0 : DNN_BAD(__VA_ARGS__))
/* For what NVIDIA's library may do, and ours does not. */
void call_support(struct call *call, bool condition, const char *what);

void call_read(struct call *call, enum store_kind kind, const void *descriptor, void *data,
               size_t size);
#define CALL_DESCRIPTOR(call, kind, descriptor, data)                                              \
    call_read(call, kind, descriptor, &(data), sizeof(data))
/* Of a tensor or a filter. */
struct tensor call_shape(struct call *call, enum store_kind kind, const void *descriptor);

/* Each gives the task a tensor of a real type, and returns it. */
const struct tensor *call_tensor(struct call *call, int place, const void *descriptor,
                                 const void *data, unsigned use);
/* This one is of any type. */
const struct tensor *call_array(struct call *call, int place, struct tensor shape, const void *data,
                                unsigned use);

/* Requires the same type and sizes, unless `tensor` is absent. */
void call_alike(struct call *call, const struct tensor *tensor, const struct tensor *other);
/* Reads a factor, whose type follows from the tensor's. */
double call_factor(struct call *call, const struct tensor *tensor, const void *factor);
struct blend call_blend(struct call *call, const struct tensor *tensor, const void *alpha,
                        const void *beta);
/* Answers a query for a size, unless the call has failed. */
int call_give_size(struct call *call, size_t *size, uint64_t value);

/* Stands for a query's data, which is not there. */
#define CALL_NO_DATA ((void *)256)

#endif
