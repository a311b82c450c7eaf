/* The operands of the older calls, which take arrays one by one, and 32-bit indices. */
#ifndef KERF_LIBS_SPARSE_FRONT_LEGACY_H
#define KERF_LIBS_SPARSE_FRONT_LEGACY_H

#include "libs/sparse/front/call.h"

/* In place of a type, for a call that takes no values. */
#define LEGACY_NO_VALUES (-1)

struct legacy_arrays {
    const void *values;
    const int *major, *minor;
    int type;
};

#define LEGACY_ARRAYS(values, major, minor, type)                                                  \
    (struct legacy_arrays)                                                                         \
    {                                                                                              \
        values, major, minor, type                                                                 \
    }

struct matrix legacy_matrix(struct call *call, int format, int rows, int columns, int64_t count,
                            struct legacy_arrays arrays, int base);
/* With the settings of a cusparseMatDescr_t. */
struct matrix legacy_csr(struct call *call, int rows, int columns, int64_t count, void *descr,
                         struct legacy_arrays arrays);
/* Takes each element of a CSR matrix for a block. */
struct matrix legacy_blocks(struct call *call, struct matrix matrix, int direction, int height,
                            int width);
/* Stored by columns. The sizes are those after the operation. */
struct matrix legacy_dense(struct call *call, int64_t rows, int64_t columns, int operation,
                           const void *values, int leading, int type);

#endif
