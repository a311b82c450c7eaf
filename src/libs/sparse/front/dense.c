/* From sparse matrices to dense ones, and back. */
#include <complex.h>

#include "libs/sparse/front/call.h"

static struct call describe(void *h, bool makes_dense, void *from, void *to, int algorithm)
{
    static const enum object_kind kinds[] = {OBJECT_DENSE_MATRIX, OBJECT_SPARSE_MATRIX};
    struct call call = call_begin(h, makes_dense ? TASK_add : TASK_convert);
    struct task *task = &call.task;
    task->a = call_operand(&call, from, kinds[makes_dense], SPARSE_AS_IS);
    task->d = call_operand(&call, to, kinds[!makes_dense], SPARSE_AS_IS);
    task->alpha.value = 1;
    call_choice(&call, algorithm, 0, 0);
    call_require(&call, task->a.rows == task->d.rows && task->a.columns == task->d.columns,
                 "the matrices' sizes differ");
    call_supports(&call, task->a.type == task->d.type, "the matrices' types differ");
    call_supports(&call, task->d.format <= SPARSE_BLOCKED_ELL,
                  "a dense matrix can become only COO, CSR, CSC or blocked ELL");
    /* For this format the program has chosen the blocks. */
    if (task->d.format == SPARSE_BLOCKED_ELL)
        task->kind = TASK_gather;
    return call;
}

int cusparseSparseToDense_bufferSize(void *h, void *from, void *to, int algorithm, size_t *size)
{
    struct call call = describe(h, true, from, to, algorithm);
    return call_tell_size(&call, size, CALL_SPARE_BYTES);
}

int cusparseSparseToDense(void *h, void *from, void *to, int algorithm, void *buffer)
{
    struct call call = describe(h, true, from, to, algorithm);
    return call_queue(&call);
}

int cusparseDenseToSparse_bufferSize(void *h, void *from, void *to, int algorithm, size_t *size)
{
    struct call call = describe(h, false, from, to, algorithm);
    return call_tell_size(&call, size, CALL_SPARE_BYTES);
}

int cusparseDenseToSparse_analysis(void *h, void *from, void *to, int algorithm, void *buffer)
{
    struct call call = describe(h, false, from, to, algorithm);
    struct matrix result = call.task.d;
    struct task_report report;
    if (call.task.kind == TASK_gather)
        return call.status;
    call.task.d = matrix_counted(result);
    if (result.format != SPARSE_COO && matrix_array(&result, MATRIX_MAJOR)) {
        call.task.d.parts[MATRIX_MAJOR] = result.parts[MATRIX_MAJOR];
        call.task.d.index_type = result.index_type;
    }
    call_wait(&call, &report);
    call_recount(&call, &result, (int64_t)creal(report.answer));
    return call_update(&call, to, OBJECT_SPARSE_MATRIX, (struct object){.matrix = result});
}

int cusparseDenseToSparse_convert(void *h, void *from, void *to, int algorithm, void *buffer)
{
    struct call call = describe(h, false, from, to, algorithm);
    return call_queue(&call);
}
