/*
 * What the rows of api/blas.txt stand on. One expression there makes a task of any routine's
 * arguments, by their names. A row's parameters hide these constants, which stand in for the rest.
 */
#ifndef KERF_LIBS_BLAS_RULES_H
#define KERF_LIBS_BLAS_RULES_H

#include "libs/blas/handle.h"
#include "libs/blas/lt/descriptors.h"
#include "libs/numbers/numbers.h"
#include "libs/table/roles.h"

#pragma GCC diagnostic ignored "-Wshadow"

static const int transa, transb, side, uplo, diag, m, n, k, kl, ku, batch = 1;
static const int lda, ldb, ldc, incx, incy, strideA, strideB, strideC, stridex, stridey;
static const int algorithm = BLAS_DEFAULT_ALGORITHM;
static const int alphaType = BLAS_IMPLIED, Atype = BLAS_IMPLIED, Btype = BLAS_IMPLIED,
                 Ctype = BLAS_IMPLIED, xType = BLAS_IMPLIED, yType = BLAS_IMPLIED,
                 resultType = BLAS_IMPLIED;
static const void *const alpha,
    *const beta, *const A, *const B, *const C, *const x, *const y, *const result, *const pivots,
                                                                                      *const infos;

#define ROUTINE(name) BLAS_##name
#define IS_LIST(pointer) _Generic(pointer, void *const * : true, default : false)
#define SAID_OR(type, otherwise) ((int)(type) == BLAS_IMPLIED ? (otherwise) : (type))
/* A place in a vector is never converted, so any type of its size will do. */
#define RESULT_TYPE(pointer, type)                                                                 \
    _Generic(pointer, int * : CUDA_R_32I, int64_t * : CUDA_R_64F, default : (type))

/* `role` is for `count` numbers on the host, in bytes. */
static inline struct table_role by_mode(bool on_device, struct table_role role, int type)
{
    role.count *= numbers_size(type);
    return on_device ? DEVICE : numbers_size(type) ? role : REFUSED;
}

static inline struct table_role lt_factor(const struct lt_product *product, bool is_beta)
{
    if (!product)
        return INVALID;
    int mode = product->matmul.pointer_mode;
    if ((unsigned)mode > LT_VECTOR_AND_HOST)
        return INVALID;
    return by_mode(mode != LT_HOST_SCALARS && !(is_beta && mode >= LT_VECTOR_AND_ZERO), SCALAR(1),
                   product->matmul.scale_type);
}

static inline struct table_role lt_transform_factor(const struct lt_sum *sum)
{
    return sum && (unsigned)sum->transform.pointer_mode <= LT_DEVICE_SCALARS
               ? by_mode(sum->transform.pointer_mode, SCALAR(1), sum->transform.scale_type)
               : INVALID;
}

#endif
