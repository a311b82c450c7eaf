/* Running tasks: their scalars, batches, memory and checks. */
#include "libs/sparse/device/job.h"

#include <stdlib.h>

#include "base/diag.h"
#include "base/saturate.h"
#include "libs/operation/operation.h"

struct block {
    struct list link;
    _Alignas(max_align_t) char bytes[];
};

void job_fail(struct job *job, CUresult result, const char *format, ...)
{
    if (job->result)
        return;
    job->result = result;
    va_list arguments;
    va_start(arguments, format);
    diag_line("kerf: cuSPARSE: ", format, arguments);
    va_end(arguments);
}

bool job_goes_on(struct job *job)
{
    if (!job->result && job->device->is_aborted(job->device))
        job->result = CUDA_ERROR_LAUNCH_FAILED;
    return !job->result;
}

void *job_allocate(struct job *job, uint64_t count, size_t size)
{
    uint64_t bytes = size_add(size_multiply(count, size), sizeof(struct block));
    struct block *block = job->result || bytes > PTRDIFF_MAX ? NULL : calloc(1, bytes);
    if (!block) {
        job_fail(job, CUDA_ERROR_OUT_OF_MEMORY, "the host has no memory for an operation's work");
        return NULL;
    }
    list_append(&job->memory, &block->link);
    return block->bytes;
}

void job_free(void *memory)
{
    if (memory) {
        struct block *block = CONTAINER_OF(memory, struct block, bytes);
        list_remove(&block->link);
        free(block);
    }
}

static bool check(struct job *job, struct operand operand)
{
    if (!job->result)
        job->result = operation_check(job->device, operand);
    return !job->result;
}

bool job_check(struct job *job, const struct matrix *matrix, unsigned written_parts)
{
    static const char *const names[] = {"a cuSPARSE operand's first array of indices",
                                        "a cuSPARSE operand's second array of indices",
                                        "a cuSPARSE operand's array of values"};
    for (int part = 0; part < MATRIX_PARTS; part++)
        check(job, (struct operand){names[part], matrix->parts[part].address,
                                    matrix_extent(matrix, part), matrix_unit(matrix, part),
                                    written_parts >> part & 1});
    return !job->result;
}

void job_wrote(struct job *job, const struct matrix *matrix, enum matrix_part part, uint64_t first,
               uint64_t count)
{
    unsigned unit = matrix_unit(matrix, part);
    if (count && !job->result)
        job->device->written(job->device, matrix->parts[part].address + first * unit, count * unit);
}

static bool is_on_device(struct job *job, const struct task_scalar *scalar, bool is_written)
{
    return scalar->address &&
           check(job, (struct operand){"a cuSPARSE call's scalar", scalar->address, 1,
                                       numbers_size(scalar->type), is_written});
}

void job_answer(struct job *job, double complex answer)
{
    const struct task_scalar *place = &job->task.answer;
    if (job->task.report)
        job->task.report->answer = answer;
    if (is_on_device(job, place, true)) {
        numbers_set((void *)place->address, place->type, answer);
        job->device->written(job->device, place->address, numbers_size(place->type));
    }
}

static void fetch(struct job *job, struct task_scalar *scalar)
{
    if (is_on_device(job, scalar, false))
        scalar->value = numbers_get((void *)scalar->address, scalar->type);
}

/* An address that wraps is checked like any other. */
static void advance(struct matrix *matrix)
{
    for (int part = 0; matrix->batches > 1 && part < MATRIX_PARTS; part++)
        matrix->parts[part].address +=
            (uint64_t)matrix->parts[part].stride * matrix_unit(matrix, part);
}

static CUresult run(const void *arguments, const struct native_device *device)
{
#define KERNEL(name) kernel_##name,
    static void (*const kernels[])(struct job *) = {TASK_KINDS(KERNEL)};
    struct job job = {.task = *(const struct task *)arguments, .device = device};
    struct task *task = &job.task;
    fetch(&job, &task->alpha);
    fetch(&job, &task->beta);
    fetch(&job, &task->gamma);
    for (int batch = 0; (!batch || batch < task->d.batches) && job_goes_on(&job); batch++) {
        list_init(&job.memory);
        kernels[task->kind](&job);
        list_for_each (block, &job.memory, struct block, link)
            free(block);
        advance(&task->a);
        advance(&task->b);
        advance(&task->d);
    }
    return job.result;
}

CUresult task_queue(const struct task *task, CUstream stream)
{
#define OPERATION(kind) {.name = "cusparse_" #kind, .size = sizeof(struct task), .run = run},
    static struct operation operations[] = {TASK_KINDS(OPERATION)};
    return (task->report ? operation_finish : operation_queue)(&operations[task->kind], task,
                                                               stream);
}
