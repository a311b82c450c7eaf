/*
 * A task while it runs, for one matrix of its batch. The first failure sticks and has said why; the
 * helpers then do nothing, so a kernel looks only before it touches memory itself. One thread.
 */
#ifndef KERF_LIBS_SPARSE_DEVICE_JOB_H
#define KERF_LIBS_SPARSE_DEVICE_JOB_H

#include <complex.h>

#include "base/list.h"
#include "cuda/native.h"
#include "libs/numbers/numbers.h"
#include "libs/sparse/rules.h"
#include "libs/sparse/task.h"

struct job {
    struct task task; /* with the scalars' values, and the addresses for this batch */
    const struct native_device *device;
    CUresult result;
    struct list memory;
};

#define JOB_KERNEL(name) void kernel_##name(struct job *job);
TASK_KINDS(JOB_KERNEL)
#undef JOB_KERNEL

void job_fail(struct job *job, CUresult result, const char *format, ...) PRINTF_LIKE(3);
/* Also notices that the context has failed, so a long loop asks now and then. */
bool job_goes_on(struct job *job);

/* Zeroed, and freed with the job at the latest. NULL after any failure. */
void *job_allocate(struct job *job, uint64_t count, size_t size);
void job_free(void *memory);

/* Whether the job may read all parts of a matrix, and write those in the mask. */
bool job_check(struct job *job, const struct matrix *matrix, unsigned written_parts);
/* Tells a checker that elements of a part have been written. */
void job_wrote(struct job *job, const struct matrix *matrix, enum matrix_part part, uint64_t first,
               uint64_t count);
void job_answer(struct job *job, double complex answer);

#define JOB_VALUES (1U << MATRIX_VALUES)
#define JOB_ALL_PARTS ((1U << MATRIX_PARTS) - 1)

/* The rest is for a matrix that has been checked, and a position inside it. */
static inline void *value_address(const struct matrix *matrix, int64_t at)
{
    return (void *)(matrix->parts[MATRIX_VALUES].address + at * sparse_type_size(matrix->type));
}

static inline double complex value_get(const struct matrix *matrix, int64_t at)
{
    if (matrix->type == CUDA_R_32F)
        return *(const float *)value_address(matrix, at);
    double complex value = numbers_get(value_address(matrix, at), matrix->type);
    return matrix->is_conjugate ? conj(value) : value;
}

static inline void value_set(const struct matrix *matrix, int64_t at, double complex value)
{
    if (matrix->type == CUDA_R_32F)
        *(float *)value_address(matrix, at) = (float)creal(value);
    else
        numbers_set(value_address(matrix, at), matrix->type, value);
}

/* Real numbers stay real: as complex ones, an infinity would meet the other's zero part. */
static inline double complex value_times(double complex a, double complex b)
{
    return cimag(a) != 0 ? (cimag(b) != 0 ? a * b : a * creal(b))
                         : (cimag(b) != 0 ? creal(a) * b : creal(a) * creal(b));
}

static inline double complex value_over(double complex a, double complex b)
{
    return cimag(b) != 0 ? a / b : cimag(a) != 0 ? a / creal(b) : creal(a) / creal(b);
}

/* Sets an element to `value` plus `factor` times what it held, which is not read for a 0. */
static inline void value_blend(const struct matrix *matrix, int64_t at, double complex value,
                               double complex factor)
{
    value_set(matrix, at, factor != 0 ? value + value_times(factor, value_get(matrix, at)) : value);
}

#endif
