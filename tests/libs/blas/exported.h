/* Which routines the exports ask for in a type, for tests that make tasks by themselves. */
#ifndef KERF_TESTS_LIBS_BLAS_EXPORTED_H
#define KERF_TESTS_LIBS_BLAS_EXPORTED_H

#include "libs/blas/task.h"
#include "libs/numbers/numbers.h"

static inline bool is_exported(enum blas_routine routine, int type)
{
    if (numbers_is_complex(type))
        return routine != BLAS_ROTM && routine != BLAS_ROTMG;
    return routine != BLAS_HEMV && routine != BLAS_GERC && routine != BLAS_HER &&
           routine != BLAS_HER2 && routine != BLAS_HEMM && routine != BLAS_HERK &&
           routine != BLAS_HER2K && routine != BLAS_HERKX;
}

#endif
