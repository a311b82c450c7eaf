#include "libs/dnn/compute/job.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/diag.h"
#include "base/saturate.h"
#include "libs/openblas/openblas.h"
#include "libs/operation/operation.h"

struct scratch {
    struct scratch *next;
    _Alignas(16) char bytes[];
};

struct job {
    const struct native_device *device;
    struct scratch *scratch;
    const char *what;
    CUresult result;
    jmp_buf end;
};

static CUresult run(const void *arguments, const struct native_device *device);

static struct {
    struct operation operation;
    void (*function)(struct job *, const struct task *);
    const char *what;
} kinds[] = {
#define ROW(kind)                                                                                  \
    {{.name = "cudnn_" #kind, .size = sizeof(struct task), .run = run},                            \
     run_##kind,                                                                                   \
     "a tensor of cudnn_" #kind},
    TASK_KINDS(ROW)
#undef ROW
};

CUresult task_queue(const struct task *task, CUstream stream)
{
    return operation_queue(&kinds[task->kind].operation, task, stream);
}

CUresult task_put(uint64_t address, const void *bytes, size_t size, CUstream stream)
{
    CUresult result = CUDA_SUCCESS;
    for (size_t at = 0; !result && at < size; at += TASK_BYTES) {
        int64_t count = min_u64(TASK_BYTES, size - at);
        struct task task = {.kind = TASK_put,
                            .outputs = 1,
                            .tensors = {TENSOR(DNN_DATA_UINT8, address + at, count)}};
        memcpy(task.bytes, (const char *)bytes + at, count);
        result = task_queue(&task, stream);
    }
    return result;
}

void run_put(struct job *job, const struct task *task)
{
    memcpy((void *)task->tensors->address, task->bytes, task->tensors->dims[0]);
}

void job_fail(struct job *job, CUresult result)
{
    job->result = result;
    longjmp(job->end, 1);
}

void job_check(struct job *job, const struct tensor *tensor, bool is_written)
{
    struct operand operand = {job->what, tensor->address, tensor_extent(tensor),
                              tensor_type_size(tensor->type), is_written};
    CUresult result = operation_check(job->device, operand);
    if (result)
        job_fail(job, result);
}

/* The gaps between a tensor's elements are not written. */
static void report_written(struct job *job, const struct tensor *tensor)
{
    unsigned unit = tensor_type_size(tensor->type);
    if (!tensor_count(tensor))
        return;
    if (tensor_is_dense(tensor)) {
        job->device->written(job->device, tensor->address, tensor_count(tensor) * unit);
        return;
    }
    int outer = -1;
    for (int i = 0; i < tensor->rank; i++)
        if (tensor->dims[i] > 1 && (outer < 0 || tensor->strides[i] > tensor->strides[outer]))
            outer = i;
    struct tensor part = *tensor;
    part.dims[outer] = 1;
    for (int64_t i = 0; i < tensor->dims[outer]; i++, part.address += part.strides[outer] * unit)
        report_written(job, &part);
}

static void work(struct job *job, const struct task *task)
{
    if (setjmp(job->end))
        return;
    for (int i = 0; i < TASK_TENSORS; i++)
        if (task->tensors[i].rank)
            job_check(job, &task->tensors[i], task->outputs >> i & 1);
    kinds[task->kind].function(job, task);
    for (int i = 0; i < TASK_TENSORS; i++)
        if (task->tensors[i].rank && task->outputs >> i & 1)
            report_written(job, &task->tensors[i]);
}

static CUresult run(const void *arguments, const struct native_device *device)
{
    const struct task *task = arguments;
    struct job job = {.device = device, .what = kinds[task->kind].what};
    work(&job, task);
    for (struct scratch *next; job.scratch; job.scratch = next) {
        next = job.scratch->next;
        free(job.scratch);
    }
    return job.result;
}

void *job_take(struct job *job, uint64_t count, size_t size)
{
    uint64_t bytes = size_add(size_multiply(count, size), sizeof(struct scratch));
    struct scratch *scratch = bytes < TENSOR_ELEMENTS_MAX ? calloc(1, bytes) : NULL;
    if (!scratch) {
        diag("the host has no memory left for %s", job->what);
        job_fail(job, CUDA_ERROR_OUT_OF_MEMORY);
    }
    scratch->next = job->scratch;
    job->scratch = scratch;
    return scratch->bytes;
}

struct tensor job_array(struct job *job, const struct tensor *shape, int type)
{
    void *values = job_take(job, tensor_count(shape), tensor_type_size(type));
    return tensor_array(type, (uintptr_t)values, shape->dims, shape->rank);
}

double *job_load(struct job *job, const struct tensor *tensor)
{
    struct tensor array = job_array(job, tensor, DNN_DATA_DOUBLE);
    map_copy(&array, tensor, BLEND_NONE);
    return (double *)array.address;
}

void job_store(const struct tensor *tensor, const double *values, struct blend blend)
{
    struct tensor array =
        tensor_array(DNN_DATA_DOUBLE, (uintptr_t)values, tensor->dims, tensor->rank);
    map_copy(tensor, &array, blend);
}

/* BLAS goes by columns, so it gets the transposed product. */
void job_multiply(struct job *job, int64_t m, int64_t n, int64_t k, struct factor a,
                  struct factor b, double beta, double *c, int64_t c_step)
{
    if ((m | n | k | a.step | b.step | c_step) > INT32_MAX) {
        diag("%s has 2^31 or more rows or columns, which is not supported", job->what);
        job_fail(job, CUDA_ERROR_LAUNCH_FAILED);
    }
    int sizes[] = {n, m, k, b.step, a.step, c_step};
    if (!OPENBLAS('d', "gemm", &b.form, &a.form, sizes, sizes + 1, sizes + 2, &(double){1},
                  b.values, sizes + 3, a.values, sizes + 4, &beta, c, sizes + 5))
        job_fail(job, CUDA_ERROR_LAUNCH_FAILED);
}

/* The last steps of the SplitMix generator, in which each bit of the input changes half the output.
 */
static uint64_t mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

double job_random(uint64_t key, uint64_t index)
{
    return (double)(mix(mix(key) + (index + 1) * UINT64_C(0x9e3779b97f4a7c15)) >> 11) * 0x1p-53;
}
