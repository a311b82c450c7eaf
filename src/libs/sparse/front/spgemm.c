/*
 * Products of two sparse matrices. A program first learns how many entries there will be. Then the
 * product is computed into its workspace, and at last copied to the arrays that it has allocated.
 */
#include <complex.h>

#include "base/saturate.h"
#include "libs/sparse/front/call.h"

enum {
    LAST_ALGORITHM = 5,
    ALIGNMENT = 16
};

#define PARAMETERS                                                                                 \
    void *h, int op_a, int op_b, const void *alpha, void *a, void *b, const void *beta, void *c,   \
        int type, int algorithm, void *descr
#define ARGUMENTS h, op_a, op_b, alpha, a, b, beta, c, type, algorithm, descr
#define PATTERN_PARAMETERS                                                                         \
    void *h, int op_a, int op_b, void *a, void *b, void *c, int algorithm, void *descr
#define PATTERN_ARGUMENTS h, op_a, op_b, a, b, c, algorithm, descr

struct spgemm {
    struct call call;
    void *c, *descr;
    struct object_stages stages;
};

static struct spgemm describe_pattern(PATTERN_PARAMETERS)
{
    struct spgemm spgemm = {call_begin(h, TASK_combine), .c = c, .descr = descr};
    struct call *call = &spgemm.call;
    struct task *task = &call->task;
    spgemm.stages = call_object(call, descr, OBJECT_SPGEMM).stages;
    task->a = call_operand(call, a, OBJECT_SPARSE_MATRIX, op_a);
    task->b = call_operand(call, b, OBJECT_SPARSE_MATRIX, op_b);
    task->d = call_operand(call, c, OBJECT_SPARSE_MATRIX, SPARSE_AS_IS);
    call_choice(call, algorithm, 0, LAST_ALGORITHM);
    call_supports(call,
                  op_a == SPARSE_AS_IS && op_b == SPARSE_AS_IS && task->a.format == SPARSE_CSR &&
                      task->b.format == SPARSE_CSR && task->d.format == SPARSE_CSR,
                  "SpGEMM takes only CSR matrices that are not transposed");
    call_require(call,
                 task->a.rows == task->d.rows && task->a.columns == task->b.rows &&
                     task->b.columns == task->d.columns,
                 "the sizes of a product's operands do not fit together");
    return spgemm;
}

static struct spgemm describe(PARAMETERS)
{
    struct spgemm spgemm = describe_pattern(PATTERN_ARGUMENTS);
    call_types(&spgemm.call, CALL_SPGEMM, type);
    spgemm.call.task.alpha = call_scalar(&spgemm.call, alpha, type);
    spgemm.call.task.beta = call_scalar(&spgemm.call, beta, type);
    return spgemm;
}

static void leave_values_out(struct task *task)
{
    struct matrix *operands[] = {&task->a, &task->b, &task->c, &task->d};
    for (size_t i = 0; i < ARRAY_SIZE(operands); i++)
        operands[i]->parts[MATRIX_VALUES].is_used = false;
}

/*
 * NVIDIA's adds beta C to the values that it finds in the last step, which is right only where C
 * has the product's pattern. PyTorch's addmm passes any C. One with more entries gets the true sum.
 * One with fewer is refused: for CSC, PyTorch would put the sum's values under C's old indices.
 */
static int count(struct spgemm *spgemm)
{
    struct call call = spgemm->call;
    struct matrix *d = &call.task.d;
    if (matrix_array(d, MATRIX_MAJOR) && (!d->count || matrix_array(d, MATRIX_MINOR)))
        call.task.c = *d;
    *d = matrix_counted(*d);
    leave_values_out(&call.task);
    struct object_stages *stages = &spgemm->stages;
    *stages = (struct object_stages){0};
    call_wait(&call, &stages->report);
    stages->is_counted = call_require(
        &call, !stages->report.beyond_c,
        "SpGEMM adds beta C only if C has an entry wherever the product has one, and on a GPU "
        "would give wrong values; multiply with a beta of 0, and add C afterwards");
    /* After a failure too, so that no later stage goes by an older count. */
    object_set(spgemm->descr, OBJECT_SPGEMM, &(struct object){.stages = *stages});
    return call.status;
}

static int64_t count_of(struct spgemm *spgemm)
{
    call_require(&spgemm->call, spgemm->stages.is_counted,
                 "SpGEMM's estimation of work, with its buffer, must come first");
    return (int64_t)creal(spgemm->stages.report.answer);
}

/* Lays the product out from `buffer` on, and returns the bytes that it may take. */
static size_t lay_out(struct spgemm *spgemm, const void *buffer)
{
    struct matrix *kept = &spgemm->stages.kept;
    const struct matrix *d = &spgemm->call.task.d;
    uint64_t size = 0;
    *kept = matrix_sparse(SPARSE_CSR, d->rows, d->columns, count_of(spgemm), 0, 0, 0, d->type);
    kept->index_type = SPARSE_INDEX_64I;
    for (int part = MATRIX_VALUES; part >= 0; part--) {
        kept->parts[part].address = align_up((uintptr_t)buffer, ALIGNMENT) + size;
        uint64_t bytes = size_multiply(matrix_extent(kept, part), matrix_unit(kept, part));
        size = size_add(size, size_round_up(bytes, ALIGNMENT));
    }
    return size_add(size, ALIGNMENT);
}

int cusparseSpGEMM_workEstimation(PARAMETERS, size_t *size, void *buffer)
{
    struct spgemm spgemm = describe(ARGUMENTS);
    return buffer ? count(&spgemm) : call_tell_size(&spgemm.call, size, CALL_SPARE_BYTES);
}

int cusparseSpGEMM_getNumProducts(void *descr, int64_t *products)
{
    struct spgemm spgemm = {0};
    spgemm.stages = call_object(&spgemm.call, descr, OBJECT_SPGEMM).stages;
    count_of(&spgemm);
    return call_tell_64(&spgemm.call, products, spgemm.stages.report.products);
}

int cusparseSpGEMM_estimateMemory(PARAMETERS, float fraction, size_t *size, void *buffer,
                                  size_t *compute_size)
{
    struct spgemm spgemm = describe(ARGUMENTS);
    if (compute_size)
        call_tell_size(&spgemm.call, compute_size, lay_out(&spgemm, NULL));
    return buffer ? spgemm.call.status : call_tell_size(&spgemm.call, size, CALL_SPARE_BYTES);
}

int cusparseSpGEMM_compute(PARAMETERS, size_t *size, void *buffer)
{
    struct spgemm spgemm = describe(ARGUMENTS);
    struct call *call = &spgemm.call;
    struct matrix result = call->task.d;
    size_t needed = lay_out(&spgemm, buffer);
    if (!buffer)
        return call_tell_size(call, size, needed);
    call_require(call, size, "the pointer to the workspace's size is null");
    call_check(call, size && *size >= needed, SPARSE_INSUFFICIENT_RESOURCES,
               "SpGEMM's workspace is too small");
    if (spgemm.stages.report.beyond_product)
        call->task.c = result;
    call->task.d = spgemm.stages.kept;
    call_recount(call, &result, count_of(&spgemm));
    call_queue(call);
    call_update(call, descr, OBJECT_SPGEMM, (struct object){.stages = spgemm.stages});
    return call_update(call, c, OBJECT_SPARSE_MATRIX, (struct object){.matrix = result});
}

int cusparseSpGEMM_copy(PARAMETERS)
{
    struct spgemm spgemm = describe(ARGUMENTS);
    struct task *task = &spgemm.call.task;
    const struct matrix *kept = &spgemm.stages.kept;
    call_require(&spgemm.call,
                 kept->batches && kept->rows == task->d.rows && kept->columns == task->d.columns &&
                     kept->count == task->d.count,
                 "SpGEMM has not computed a product for this matrix");
    struct task_scalar gamma = task->beta;
    *task = (struct task){TASK_convert, .a = *kept, .d = task->d};
    if (!spgemm.stages.report.beyond_product)
        task->gamma = gamma;
    return call_queue(&spgemm.call);
}

/* The calls for reuse write the pattern once, and then only ever the values. */
int cusparseSpGEMMreuse_workEstimation(PATTERN_PARAMETERS, size_t *size, void *buffer)
{
    struct spgemm spgemm = describe_pattern(PATTERN_ARGUMENTS);
    return buffer ? count(&spgemm) : call_tell_size(&spgemm.call, size, CALL_SPARE_BYTES);
}

int cusparseSpGEMMreuse_nnz(PATTERN_PARAMETERS, size_t *size2, void *buffer2, size_t *size3,
                            void *buffer3, size_t *size4, void *buffer4)
{
    struct spgemm spgemm = describe_pattern(PATTERN_ARGUMENTS);
    struct call *call = &spgemm.call;
    if (!buffer2 && !buffer3 && !buffer4) {
        call_tell_size(call, size2, CALL_SPARE_BYTES);
        call_tell_size(call, size3, CALL_SPARE_BYTES);
        return call_tell_size(call, size4, CALL_SPARE_BYTES);
    }
    call_recount(call, &call->task.d, count_of(&spgemm));
    return call_update(call, c, OBJECT_SPARSE_MATRIX, (struct object){.matrix = call->task.d});
}

int cusparseSpGEMMreuse_copy(PATTERN_PARAMETERS, size_t *size, void *buffer)
{
    struct spgemm spgemm = describe_pattern(PATTERN_ARGUMENTS);
    if (!buffer)
        return call_tell_size(&spgemm.call, size, CALL_SPARE_BYTES);
    call_require(&spgemm.call, count_of(&spgemm) == spgemm.call.task.d.count,
                 "SpGEMM has not sized this matrix");
    leave_values_out(&spgemm.call.task);
    return call_queue(&spgemm.call);
}

int cusparseSpGEMMreuse_compute(PARAMETERS)
{
    struct spgemm spgemm = describe(ARGUMENTS);
    struct task *task = &spgemm.call.task;
    call_require(&spgemm.call, count_of(&spgemm) == task->d.count,
                 "SpGEMM has not sized this matrix");
    task->gamma = task->beta;
    task->d.parts[MATRIX_MAJOR].is_used = task->d.parts[MATRIX_MINOR].is_used = false;
    return call_queue(&spgemm.call);
}
