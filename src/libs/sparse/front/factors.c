/* Incomplete LU and Cholesky factorisations, and asking any older solver for its zero pivot. */
#include <complex.h>

#include "libs/sparse/front/legacy.h"

#define PARAMETERS                                                                                 \
    void *h, int m, int count, void *descr, void *values, const int *major, const int *minor,      \
        void *info
#define DESCRIBE(kind, type, policy)                                                               \
    describe(h, kind, m, count, descr, LEGACY_ARRAYS(values, major, minor, type), info, policy)

int cusparseXbsrsv2_zeroPivot(void *h, void *info, int *position)
{
    struct call call = call_begin(h, TASK_tell_pivot);
    struct task_report report;
    call_object(&call, info, OBJECT_INFO);
    call.task.info = info;
    call_require(&call, position, "the pointer for a result is null");
    if (call.handle.has_device_scalars)
        call.task.answer = (struct task_scalar){(uintptr_t)position, CUDA_R_32I, 0};
    call_wait(&call, &report);
    int pivot = (int)creal(report.answer);
    if (!call.handle.has_device_scalars)
        call_tell(&call, position, pivot);
    return call.status || pivot < 0 ? call.status : SPARSE_ZERO_PIVOT;
}

CALL_ALIAS(cusparseXbsrsm2_zeroPivot, cusparseXbsrsv2_zeroPivot);
CALL_ALIAS(cusparseXcsrilu02_zeroPivot, cusparseXbsrsv2_zeroPivot);
CALL_ALIAS(cusparseXcsric02_zeroPivot, cusparseXbsrsv2_zeroPivot);

static struct call describe(void *h, enum task_kind kind, int m, int count, void *descr,
                            struct legacy_arrays arrays, void *info, int policy)
{
    struct call call = call_begin(h, kind);
    struct object_info given = call_object(&call, info, OBJECT_INFO).info;
    struct task *task = &call.task;
    task->a = legacy_csr(&call, m, m, count, descr, arrays);
    task->a.settings[MATRIX_HAS_UNIT_DIAGONAL] = 0;
    task->info = info;
    if (kind == TASK_factor && given.boosts_pivots) {
        task->boosts_pivots = true;
        task->alpha = given.tolerance;
        task->beta = given.boost;
    }
    call_choice(&call, policy, 0, 1);
    return call;
}

static int boost(void *h, void *info, bool is_on, const double *tolerance, const void *value,
                 int type)
{
    struct call call = call_begin(h, TASK_factor);
    struct object object = call_object(&call, info, OBJECT_INFO);
    object.info.boosts_pivots = is_on;
    if (is_on) {
        object.info.tolerance = call_scalar(&call, tolerance, CUDA_R_64F);
        object.info.boost = call_scalar(&call, value, type);
    }
    return call_update(&call, info, OBJECT_INFO, object);
}

#define STAGES(name, type, cholesky)                                                               \
    int name##_bufferSize(PARAMETERS, int *size)                                                   \
    {                                                                                              \
        struct call call = DESCRIBE(TASK_factor, type, 0);                                         \
        return call_tell(&call, size, CALL_SPARE_BYTES);                                           \
    }                                                                                              \
    int name##_analysis(PARAMETERS, int policy, void *buffer)                                      \
    {                                                                                              \
        struct call call = DESCRIBE(TASK_find_gap, LEGACY_NO_VALUES, policy);                      \
        return call_queue(&call);                                                                  \
    }                                                                                              \
    int name(PARAMETERS, int policy, void *buffer)                                                 \
    {                                                                                              \
        struct call call = DESCRIBE(TASK_factor, type, policy);                                    \
        call.task.is_cholesky = cholesky;                                                          \
        return call_queue(&call);                                                                  \
    }

#define FACTORS(letter, type)                                                                      \
    STAGES(cusparse##letter##csrilu02, type, false)                                                \
    STAGES(cusparse##letter##csric02, type, true)                                                  \
    int cusparse##letter##csrilu02_numericBoost(void *h, void *info, int is_on,                    \
                                                const double *tolerance, const void *value)        \
    {                                                                                              \
        return boost(h, info, is_on, tolerance, value, type);                                      \
    }
CALL_LETTERS(FACTORS)
