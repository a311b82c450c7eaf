/* The older conversions between CSR and matrices of blocks. */
#include "libs/sparse/front/legacy.h"

#define FROM void *descr, const void *values, const int *major, const int *minor
#define FROM_PATTERN void *descr, const int *major, const int *minor
#define TO void *to_descr, void *to_values, int *to_major, int *to_minor
#define SHAPE void *h, int direction, int m, int n

/* From blocks of one size to another. CSR has blocks of 1 by 1. */
struct reblocking {
    int direction, height, width, to_height, to_width;
};

#define REBLOCK(type, ...)                                                                         \
    reblock(h, m, n, descr, LEGACY_ARRAYS(values, major, minor, type), to_descr,                   \
            LEGACY_ARRAYS(to_values, to_major, to_minor, type),                                    \
            (struct reblocking){direction, __VA_ARGS__})
#define COUNT(...)                                                                                 \
    count_blocks(reblock(h, m, n, descr, LEGACY_ARRAYS(NULL, major, minor, LEGACY_NO_VALUES),      \
                         to_descr, LEGACY_ARRAYS(NULL, to_major, NULL, LEGACY_NO_VALUES),          \
                         (struct reblocking){direction, __VA_ARGS__}),                             \
                 total)

static struct call reblock(void *h, int m, int n, void *descr, struct legacy_arrays from,
                           void *to_descr, struct legacy_arrays to, struct reblocking sizes)
{
    struct call call = call_begin(h, TASK_convert);
    struct matrix a = legacy_csr(&call, m, n, MATRIX_ANY_COUNT, descr, from);
    struct matrix d = legacy_csr(&call, 0, 0, MATRIX_ANY_COUNT, to_descr, to);
    a = legacy_blocks(&call, a, sizes.direction, sizes.height, sizes.width);
    d = legacy_blocks(&call, d, sizes.direction, sizes.to_height, sizes.to_width);
    d.rows = (a.rows + d.block_rows - 1) / d.block_rows * d.block_rows;
    d.columns = (a.columns + d.block_columns - 1) / d.block_columns * d.block_columns;
    call_require(&call,
                 d.rows / d.block_rows < INT32_MAX && d.columns / d.block_columns < INT32_MAX,
                 "the result is too large for 32-bit indices");
    call.task.a = a;
    call.task.d = d;
    return call;
}

static int count_blocks(struct call call, int *total)
{
    call.task.d.parts[MATRIX_MINOR].is_used = false;
    return call_answer(&call, total, CUDA_R_32I);
}

static int queue(struct call call)
{
    return call_queue(&call);
}

int cusparseXcsr2bsrNnz(SHAPE, FROM_PATTERN, int block, void *to_descr, int *to_major, int *total)
{
    return COUNT(1, 1, block, block);
}

int cusparseXcsr2gebsrNnz(SHAPE, FROM_PATTERN, void *to_descr, int *to_major, int height, int width,
                          int *total, void *buffer)
{
    return COUNT(1, 1, height, width);
}

static struct call check_sizes(SHAPE, void *descr, int height, int width)
{
    struct legacy_arrays none = {.type = LEGACY_NO_VALUES};
    return reblock(h, m, n, descr, none, descr, none,
                   (struct reblocking){direction, 1, 1, height, width});
}

#define CONVERSIONS(letter, type)                                                                  \
    int cusparse##letter##csr2bsr(SHAPE, FROM, int block, TO)                                      \
    {                                                                                              \
        return queue(REBLOCK(type, 1, 1, block, block));                                           \
    }                                                                                              \
    int cusparse##letter##bsr2csr(SHAPE, FROM, int block, TO)                                      \
    {                                                                                              \
        return queue(REBLOCK(type, block, block, 1, 1));                                           \
    }                                                                                              \
    int cusparse##letter##gebsr2csr(SHAPE, FROM, int height, int width, TO)                        \
    {                                                                                              \
        return queue(REBLOCK(type, height, width, 1, 1));                                          \
    }                                                                                              \
    int cusparse##letter##csr2gebsr(SHAPE, FROM, TO, int height, int width, void *buffer)          \
    {                                                                                              \
        return queue(REBLOCK(type, 1, 1, height, width));                                          \
    }                                                                                              \
    int cusparse##letter##csr2gebsr_bufferSize(SHAPE, FROM, int height, int width, int *size)      \
    {                                                                                              \
        struct call call = check_sizes(h, direction, m, n, descr, height, width);                  \
        return call_tell(&call, size, CALL_SPARE_BYTES);                                           \
    }
CALL_LETTERS(CONVERSIONS)
