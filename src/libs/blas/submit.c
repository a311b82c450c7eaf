/* From a call to queued work on the software device. */
#include <string.h>

#include "base/diag.h"
#include "libs/blas/compute/run.h"
#include "libs/blas/handle.h"
#include "libs/operation/operation.h"
#include "libs/table/refusal.h"

static struct operation operation = {
    .name = "cublas_operation", .size = sizeof(struct blas_task), .run = run_task};

static void take_scalars(struct blas_task *task)
{
    for (int role = BLAS_ALPHA; role <= BLAS_BETA; role++) {
        struct blas_operand *scalar = &task->operands[role];
        if (scalar->access == BLAS_READ && scalar->place == BLAS_ON_HOST) {
            memcpy(task->values[role], scalar->address, scalar->rows * numbers_size(scalar->type));
            scalar->place = BLAS_IN_TASK;
        }
    }
}

int blas_queue(struct blas_task *planned, CUstream stream)
{
    if (!planned->batch)
        return BLAS_SUCCESS;
    if (run_is_too_large(planned)) {
        REFUSE("a cuBLAS matrix with a size above 2^31 - 1", true);
        return BLAS_NOT_SUPPORTED;
    }
    take_scalars(planned);
    bool uses_host = false, uses_device = false;
    for (int role = 0; role < BLAS_ROLES; role++) {
        const struct blas_operand *operand = &planned->operands[role];
        uses_host |= operand->access && operand->place == BLAS_ON_HOST;
        uses_device |= operand->access && operand->place <= BLAS_LISTED;
    }
    CUresult result = !uses_device ? run_task(planned, NULL)
                      : uses_host  ? operation_finish(&operation, planned, stream)
                                   : operation_queue(&operation, planned, stream);
    return result ? BLAS_EXECUTION_FAILED : BLAS_SUCCESS;
}

static int plan(const struct blas_handle *handle, const char *name, struct blas_task *task,
                const char **culprit)
{
    if (!blas_is_live(handle))
        return BLAS_NOT_INITIALIZED;
    task->name = name;
    task->has_device_scalars = handle->settings[BLAS_POINTER_MODE];
    int status = blas_plan(task, culprit);
    if (status == BLAS_INVALID_VALUE)
        diag("%s was given an invalid value for its %s", name, *culprit);
    if (status == BLAS_NOT_SUPPORTED)
        DIAG_ONCE("%s with these arguments is not supported", name);
    return status;
}

int blas_submit(const struct blas_handle *handle, const char *name, struct blas_task *task)
{
    int status = plan(handle, name, task, &(const char *){0});
    return status ? status : blas_queue(task, handle->stream);
}

int blas_submit_telling(const struct blas_handle *handle, const char *name, struct blas_task *task,
                        int *info)
{
    static const char *const parameters[][11] = {
        [0] = {"trans", "n", "nrhs", "", "lda", "", "result", "ldb", "", "batchCount"},
        [BLAS_GEQRF - BLAS_GETRS] = {"m", "n", "result", "lda", "", "", "batchCount"},
        [BLAS_GELS - BLAS_GETRS] = {"trans", "m", "n", "nrhs", "result", "lda", "", "ldc", "", "",
                                    "batchCount"},
    };
    const char *culprit = NULL, *const *names = parameters[task->routine - BLAS_GETRS];
    int status = plan(handle, name, task, &culprit);
    if (!info)
        return status ? status : BLAS_INVALID_VALUE;
    *info = 0;
    for (size_t i = 0; culprit && i < ARRAY_SIZE(*parameters) && names[i]; i++)
        if (strcmp(names[i], culprit) == 0)
            *info = -(int)i - 1;
    return status ? status : blas_queue(task, handle->stream);
}

static int64_t size_at(const struct blas_groups *groups, const void *sizes, int64_t group)
{
    return groups->index_size == sizeof(int) ? ((const int *)sizes)[group]
                                             : ((const int64_t *)sizes)[group];
}

/* `first` is the group's first place in the lists of pointers. */
static struct blas_task task_of_group(struct blas_task task, const struct blas_groups *groups,
                                      int64_t group, uint64_t first)
{
    task.trans_a = groups->trans_a[group];
    task.trans_b = groups->trans_b[group];
    task.m = size_at(groups, groups->m, group);
    task.n = size_at(groups, groups->n, group);
    task.k = size_at(groups, groups->k, group);
    task.batch = size_at(groups, groups->batch, group);
    task.operands[BLAS_ALPHA].address = (char *)groups->alpha + group * numbers_size(task.type);
    task.operands[BLAS_BETA].address = (char *)groups->beta + group * numbers_size(task.type);
    for (int i = 0; i < 3; i++) {
        struct blas_operand *operand = &task.operands[BLAS_A + i];
        operand->address = (void *)((uintptr_t)operand->address + first * sizeof(void *));
        operand->step = size_at(groups, groups->steps[i], group);
    }
    return task;
}

static bool is_whole(const struct blas_groups *g)
{
    return g->trans_a && g->trans_b && g->m && g->n && g->k && g->alpha && g->beta && g->steps[0] &&
           g->steps[1] && g->steps[2] && g->batch;
}

int blas_submit_groups(const struct blas_handle *handle, const char *name,
                       const struct blas_task *task, const struct blas_groups *groups)
{
    if (!blas_is_live(handle))
        return BLAS_NOT_INITIALIZED;
    if (groups->count < 0 || (groups->count && !is_whole(groups)))
        return BLAS_INVALID_VALUE;
    if (handle->settings[BLAS_POINTER_MODE])
        return BLAS_NOT_SUPPORTED;
    /* No group is queued until all have passed. */
    int status = BLAS_SUCCESS;
    for (int queues = 0; queues < 2; queues++) {
        uint64_t first = 0;
        for (int64_t group = 0; group < groups->count && !status; group++) {
            struct blas_task one = task_of_group(*task, groups, group, first);
            first += one.batch;
            status = queues ? blas_submit(handle, name, &one)
                            : plan(handle, name, &one, &(const char *){0});
        }
    }
    return status;
}
