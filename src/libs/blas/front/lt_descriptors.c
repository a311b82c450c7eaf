#include <stdlib.h>

#include "base/diag.h"
#include "libs/blas/front/lt.h"

struct attribute {
    enum lt_kind kind;
    int number;
    size_t offset, size;
};

#define FIELD(type, member) offsetof(struct type, member), sizeof(((struct type *)0)->member)

static const struct attribute attributes[] = {
    {LT_MATMUL, LT_COMPUTE_TYPE, FIELD(lt_matmul, compute)},
    {LT_MATMUL, LT_SCALE_TYPE, FIELD(lt_matmul, scale_type)},
    {LT_MATMUL, LT_POINTER_MODE, FIELD(lt_matmul, pointer_mode)},
    {LT_MATMUL, LT_TRANSA, FIELD(lt_matmul, transa)},
    {LT_MATMUL, LT_TRANSB, FIELD(lt_matmul, transb)},
    {LT_MATMUL, LT_TRANSC, FIELD(lt_matmul, transc)},
    {LT_MATMUL, LT_EPILOGUE, FIELD(lt_matmul, epilogue)},
    {LT_MATMUL, LT_BIAS_POINTER, FIELD(lt_matmul, bias)},
    {LT_MATMUL, LT_BIAS_BATCH_STRIDE, FIELD(lt_matmul, bias_stride)},
    {LT_MATMUL, LT_SM_COUNT_TARGET, FIELD(lt_matmul, sm_target)},
    {LT_MATMUL, LT_FAST_ACCUM, FIELD(lt_matmul, fast_accumulation)},
    {LT_MATMUL, LT_BIAS_DATA_TYPE, FIELD(lt_matmul, bias_type)},
    {LT_LAYOUT, LT_TYPE, FIELD(lt_layout, type)},
    {LT_LAYOUT, LT_ORDER, FIELD(lt_layout, order)},
    {LT_LAYOUT, LT_ROWS, FIELD(lt_layout, rows)},
    {LT_LAYOUT, LT_COLS, FIELD(lt_layout, columns)},
    {LT_LAYOUT, LT_LD, FIELD(lt_layout, step)},
    {LT_LAYOUT, LT_BATCH_COUNT, FIELD(lt_layout, batch)},
    {LT_LAYOUT, LT_BATCH_OFFSET, FIELD(lt_layout, stride)},
    /* Preferences only narrow a choice of algorithms, and we have one. */
    {LT_PREFERENCE, 0, FIELD(lt_preference, search_mode)},
    {LT_PREFERENCE, 1, FIELD(lt_preference, workspace_size)},
    {LT_PREFERENCE, 3, FIELD(lt_preference, reductions)},
    {LT_PREFERENCE, 5, FIELD(lt_preference, alignments[0])},
    {LT_PREFERENCE, 6, FIELD(lt_preference, alignments[1])},
    {LT_PREFERENCE, 7, FIELD(lt_preference, alignments[2])},
    {LT_PREFERENCE, 8, FIELD(lt_preference, alignments[3])},
    {LT_PREFERENCE, 9, FIELD(lt_preference, waves)},
    {LT_PREFERENCE, 12, FIELD(lt_preference, implementations)},
};

struct lt_matmul lt_matmul_of(int compute, int scale_type)
{
    return (struct lt_matmul){compute, scale_type, .epilogue = BLAS_NO_EPILOGUE, .bias_type = -1};
}

struct lt_layout lt_layout_of(int type, uint64_t rows, uint64_t columns, int64_t step)
{
    return (struct lt_layout){type, LT_BY_COLUMNS, 1, (int64_t)rows, (int64_t)columns, step, 0};
}

struct lt_preference lt_preference_of(void)
{
    return (struct lt_preference){
        .reductions = 7, .alignments = {256, 256, 256, 256}, .implementations = UINT64_MAX};
}

int lt_init(void *room, size_t room_size, const void *initial, size_t size)
{
    if (!room || room_size < size)
        return room ? BLAS_ALLOC_FAILED : BLAS_INVALID_VALUE;
    memcpy(room, initial, size);
    return BLAS_SUCCESS;
}

int lt_create(void **descriptor, const void *initial, size_t size)
{
    if (!descriptor)
        return BLAS_INVALID_VALUE;
    *descriptor = malloc(size);
    return *descriptor ? lt_init(*descriptor, size, initial, size) : BLAS_ALLOC_FAILED;
}

int lt_destroy(void *descriptor)
{
    free(descriptor);
    return BLAS_SUCCESS;
}

static const struct attribute *find(enum lt_kind kind, int number)
{
    static const char *const kinds[] = {"matmul", "layout", "preference"};
    for (const struct attribute *at = attributes; at < attributes + ARRAY_SIZE(attributes); at++)
        if (at->kind == kind && at->number == number)
            return at;
    DIAG_ONCE("cuBLASLt's %s attribute %d is not supported on this device", kinds[kind], number);
    return NULL;
}

int lt_set(enum lt_kind kind, void *descriptor, int attribute, const void *value, size_t size)
{
    const struct attribute *field = find(kind, attribute);
    if (!field)
        return BLAS_NOT_SUPPORTED;
    if (!descriptor || !value || size != field->size)
        return BLAS_INVALID_VALUE;
    memcpy((char *)descriptor + field->offset, value, size);
    return BLAS_SUCCESS;
}

int lt_get(enum lt_kind kind, const void *descriptor, int attribute, void *value, size_t size,
           size_t *written)
{
    const struct attribute *field = find(kind, attribute);
    if (!field)
        return BLAS_NOT_SUPPORTED;
    /* A size of 0 asks for the size. */
    if (!descriptor || (size ? !value || size != field->size : !written))
        return BLAS_INVALID_VALUE;
    if (size)
        memcpy(value, (const char *)descriptor + field->offset, size);
    if (written)
        *written = field->size;
    return BLAS_SUCCESS;
}
