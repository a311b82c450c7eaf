/* What makes a descriptor valid. A client that finds it so need not ask its server. */
#ifndef KERF_LIBS_SPARSE_RULES_H
#define KERF_LIBS_SPARSE_RULES_H

#include <stdbool.h>

#include "base/saturate.h"
#include "libs/sparse/abi.h"

/* 0 for a type that no descriptor takes. */
static inline unsigned sparse_type_size(int type)
{
    static const uint8_t sizes[] = {
        [CUDA_R_8I] = 1,  [CUDA_R_16F] = 2, [CUDA_R_16BF] = 2, [CUDA_R_32F] = 4,
        [CUDA_R_32I] = 4, [CUDA_C_16F] = 4, [CUDA_C_16BF] = 4, [CUDA_R_64F] = 8,
        [CUDA_C_32F] = 8, [CUDA_C_64F] = 16};
    return (unsigned)type < ARRAY_SIZE(sizes) ? sizes[type] : 0;
}

/* The type of the scalars that go with vectors of this type. */
static inline int sparse_scalar_type(int type)
{
    if (type == CUDA_R_16F || type == CUDA_R_16BF)
        return CUDA_R_32F;
    return type == CUDA_C_16F || type == CUDA_C_16BF ? CUDA_C_32F : type;
}

static inline bool sparse_values_fit(const void *values, int type)
{
    return sparse_type_size(type) && (uintptr_t)values % sparse_type_size(type) == 0;
}

static inline bool sparse_dense_fits(int64_t rows, int64_t columns, int64_t leading, int order)
{
    return rows >= 0 && columns >= 0 &&
           (order == SPARSE_BY_ROWS ? leading >= columns
                                    : order == SPARSE_BY_COLUMNS && leading >= rows);
}

static inline bool sparse_indices_fit(const void *major, const void *minor, int index_type,
                                      int base)
{
    return index_type >= SPARSE_INDEX_16U && index_type <= SPARSE_INDEX_64I &&
           (base == 0 || base == 1) &&
           ((uintptr_t)major | (uintptr_t)minor) % (1U << index_type) == 0;
}

static inline bool sparse_sizes_fit(int64_t rows, int64_t columns, int64_t count, int index_type,
                                    int base)
{
    int64_t most = (index_type == SPARSE_INDEX_64I ? INT64_MAX : INT32_MAX) - (base == 1);
    return rows >= 0 && columns >= 0 && count >= 0 && rows <= most && columns <= most &&
           count <= most && (uint64_t)count <= size_multiply(rows, columns);
}

#endif
