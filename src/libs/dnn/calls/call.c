#include "libs/dnn/calls/call.h"

#include <string.h>

#include "base/diag.h"

struct call call_start(void *handle, enum task_kind kind)
{
    struct call call = {.task = {.kind = kind, .blend = BLEND_NONE, .second_blend = BLEND_NONE}};
    call.status = store_peek(STORE_HANDLE, handle, &call.stream, sizeof call.stream);
    return call;
}

int call_status(CUresult result)
{
    return result ? DNN_FAIL(EXECUTION_FAILED_CUDA_DRIVER, "the driver returned %d", result) : 0;
}

int call_queue(const struct call *call)
{
    return call->status ? call->status : call_status(task_queue(&call->task, call->stream));
}

void call_support(struct call *call, bool condition, const char *what)
{
    if (call->status || condition)
        return;
    call->status = DNN_FAIL(NOT_SUPPORTED, "%s is not supported on the software device", what);
    DIAG_ONCE("cuDNN: %s is not supported on the software device", what);
}

void call_read(struct call *call, enum store_kind kind, const void *descriptor, void *data,
               size_t size)
{
    memset(data, 0, size);
    CALL_TRY(call, store_read(kind, descriptor, data, size));
}

/* cudnnGetRNNWeightParams leaves no dimensions for what a network lacks. To a task that would mean
 * an absent tensor, whose shape and memory nothing checks. */
struct tensor call_shape(struct call *call, enum store_kind kind, const void *descriptor)
{
    struct tensor shape;
    CALL_DESCRIPTOR(call, kind, descriptor, shape);
    CALL_REQUIRE(call, shape.rank, "a tensor has no dimensions");
    return shape;
}

const struct tensor *call_array(struct call *call, int place, struct tensor shape, const void *data,
                                unsigned use)
{
    struct tensor *tensor = &call->task.tensors[place];
    if (!data && use & CALL_OPTIONAL)
        return tensor;
    CALL_REQUIRE(call, data || !tensor_count(&shape), "a tensor's data is a null pointer");
    call_support(call, tensor_count(&shape) <= TENSOR_ELEMENTS_MAX, "so large a tensor");
    if (!call->status) {
        *tensor = shape;
        tensor->address = (uintptr_t)data;
        call->task.outputs |= (use & CALL_WRITE) << place;
    }
    return tensor;
}

const struct tensor *call_tensor(struct call *call, int place, const void *descriptor,
                                 const void *data, unsigned use)
{
    struct tensor shape = {0};
    if (data || !(use & CALL_OPTIONAL))
        shape = call_shape(call, use & CALL_FILTER ? STORE_FILTER : STORE_TENSOR, descriptor);
    call_support(call, tensor_type_is_real(shape.type), "a tensor of integers or of 8-bit floats");
    return call_array(call, place, shape, data, use);
}

void call_alike(struct call *call, const struct tensor *tensor, const struct tensor *other)
{
    CALL_REQUIRE(call,
                 !tensor->rank || (tensor->type == other->type && tensor_has_shape(tensor, other)),
                 "a tensor's type or sizes do not fit the others'");
}

double call_factor(struct call *call, const struct tensor *tensor, const void *factor)
{
    CALL_REQUIRE(call, factor, "a scaling factor is a null pointer");
    if (call->status || !factor)
        return 0;
    return tensor->type == DNN_DATA_DOUBLE ? *(const double *)factor : *(const float *)factor;
}

struct blend call_blend(struct call *call, const struct tensor *tensor, const void *alpha,
                        const void *beta)
{
    return (struct blend){call_factor(call, tensor, alpha), call_factor(call, tensor, beta)};
}

int call_give_size(struct call *call, size_t *size, uint64_t value)
{
    if (!CALL_REQUIRE(call, size, "there is no place for the size"))
        DNN_GIVE(size, value);
    return call->status;
}
