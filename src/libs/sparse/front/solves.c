/*
 * The generic API's triangular solves. As in NVIDIA's, the analysis copies the matrix's values into
 * the program's workspace, and only an update changes those that a solve uses.
 */
#include "base/saturate.h"
#include "libs/sparse/front/call.h"

enum {
    ALIGNMENT = 16,
    UPDATE_DIAGONAL = 1
};

#define SPSV_PARAMETERS                                                                            \
    void *h, int op, const void *alpha, void *a, void *x, void *y, int type, int algorithm,        \
        void *descr
#define SPSV_ARGUMENTS h, op, alpha, a, x, y, type, algorithm, descr
#define SPSM_PARAMETERS                                                                            \
    void *h, int op_a, int op_b, const void *alpha, void *a, void *b, void *c, int type,           \
        int algorithm, void *descr
#define SPSM_ARGUMENTS h, op_a, op_b, alpha, a, b, c, type, algorithm, descr

static struct call describe(enum object_kind solver, SPSM_PARAMETERS)
{
    enum object_kind dense = solver == OBJECT_SPSV ? OBJECT_DENSE_VECTOR : OBJECT_DENSE_MATRIX;
    struct call call = call_begin(h, TASK_solve);
    struct task *task = &call.task;
    call_object(&call, descr, solver);
    task->a = call_operand(&call, a, OBJECT_SPARSE_MATRIX, op_a);
    task->b = call_operand(&call, b, dense, op_b);
    task->d = call_operand(&call, c, dense, SPARSE_AS_IS);
    call_choice(&call, algorithm, 0, 0);
    call_require(&call,
                 task->a.rows == task->a.columns && task->a.rows == task->d.rows &&
                     matrix_rows(&task->b) == task->d.rows &&
                     matrix_columns(&task->b) == task->d.columns,
                 "a solve's matrix is not square, or the other sizes do not fit it");
    call_types(&call, CALL_SOLVE, type);
    task->alpha = call_scalar(&call, alpha, type);
    return call;
}

static struct call describe_SpSV(SPSV_PARAMETERS)
{
    return describe(OBJECT_SPSV, h, op, SPARSE_AS_IS, alpha, a, x, y, type, algorithm, descr);
}

static struct call describe_SpSM(SPSM_PARAMETERS)
{
    return describe(OBJECT_SPSM, SPSM_ARGUMENTS);
}

static int tell_size(struct call call, size_t *size)
{
    const struct matrix *a = &call.task.a;
    uint64_t bytes = size_multiply(matrix_extent(a, MATRIX_VALUES), matrix_unit(a, MATRIX_VALUES));
    return call_tell_size(&call, size, size_add(bytes, ALIGNMENT));
}

static int copy_values(struct call *call, const struct matrix *kept, const void *values)
{
    int64_t count = min_u64(matrix_extent(kept, MATRIX_VALUES), INT64_MAX);
    call->task =
        (struct task){TASK_copy, .a = matrix_vector(count, values, kept->type),
                      .d = matrix_vector(count, matrix_array(kept, MATRIX_VALUES), kept->type)};
    return call_queue(call);
}

static int analyse(struct call call, void *descr, enum object_kind solver, void *buffer)
{
    struct matrix kept = call.task.a;
    kept.parts[MATRIX_VALUES].address = align_up((uintptr_t)buffer, ALIGNMENT);
    copy_values(&call, &kept, matrix_array(&call.task.a, MATRIX_VALUES));
    return call_update(&call, descr, solver, (struct object){.stages.kept = kept});
}

static struct matrix kept_by(struct call *call, void *descr, enum object_kind solver)
{
    struct matrix kept = call_object(call, descr, solver).stages.kept;
    call_require(call, kept.batches, "a solve's analysis must come first");
    return kept;
}

static int solve(struct call call, void *descr, enum object_kind solver)
{
    struct matrix kept = kept_by(&call, descr, solver), *a = &call.task.a;
    call_require(&call,
                 kept.type == a->type && kept.rows == a->rows &&
                     matrix_extent(&kept, MATRIX_VALUES) == matrix_extent(a, MATRIX_VALUES),
                 "the matrix of a solve is not the one that was analysed");
    a->parts[MATRIX_VALUES] = kept.parts[MATRIX_VALUES];
    return call_queue(&call);
}

static int update(void *h, void *descr, enum object_kind solver, const void *values, int part)
{
    struct call call = call_begin(h, TASK_fill_diagonal);
    struct matrix kept = kept_by(&call, descr, solver);
    call_choice(&call, part, 0, UPDATE_DIAGONAL);
    if (part != UPDATE_DIAGONAL)
        return copy_values(&call, &kept, values);
    call.task.a = matrix_vector(kept.rows, values, kept.type);
    call.task.d = kept;
    return call_queue(&call);
}

#define SOLVER(name, solver, parameters, arguments)                                                \
    int cusparse##name##_bufferSize(parameters, size_t *size)                                      \
    {                                                                                              \
        return tell_size(describe_##name(arguments), size);                                        \
    }                                                                                              \
    int cusparse##name##_analysis(parameters, void *buffer)                                        \
    {                                                                                              \
        return analyse(describe_##name(arguments), descr, solver, buffer);                         \
    }                                                                                              \
    int cusparse##name##_solve(parameters)                                                         \
    {                                                                                              \
        return solve(describe_##name(arguments), descr, solver);                                   \
    }                                                                                              \
    int cusparse##name##_updateMatrix(void *h, void *descr, void *values, int part)                \
    {                                                                                              \
        return update(h, descr, solver, values, part);                                             \
    }

SOLVER(SpSV, OBJECT_SPSV, SPSV_PARAMETERS, SPSV_ARGUMENTS)
SOLVER(SpSM, OBJECT_SPSM, SPSM_PARAMETERS, SPSM_ARGUMENTS)
