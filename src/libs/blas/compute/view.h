/* Matrices that the host can address, in any type and with any steps. A vector is one column. */
#ifndef KERF_LIBS_BLAS_COMPUTE_VIEW_H
#define KERF_LIBS_BLAS_COMPUTE_VIEW_H

#include <complex.h>

#include "libs/blas/abi.h"
#include "libs/numbers/numbers.h"

struct view {
    char *start; /* NULL for an operand that is empty or not needed */
    int64_t rows, columns;
    int64_t down, across; /* elements to the next row, and to the next column */
    int type;
    unsigned unit;
    bool is_conjugated; /* only products and view_get heed it */
};

/* By columns, with no gaps. */
struct view view_dense(void *start, int64_t rows, int64_t columns, int type);
/* What a blas_fill has of one column. */
struct view view_column(const struct view *view, int64_t column, int fill);

/* Both have one shape. */
void view_copy(const struct view *to, const struct view *from);
/* A factor of 0 clears, whatever was there. */
void view_scale(const struct view *view, double complex factor, int fill);

static inline bool view_is_by_columns(const struct view *view)
{
    return view->down == 1 && view->across >= view->rows;
}

static inline void *view_at(const struct view *view, int64_t row, int64_t column)
{
    return view->start + (row * view->down + column * view->across) * (int64_t)view->unit;
}

/* After a cublasOperation_t. */
static inline struct view view_op(struct view view, int op)
{
    if (op == BLAS_OP_N)
        return view;
    bool conjugates = op == BLAS_OP_C && numbers_is_complex(view.type);
    return (struct view){view.start, view.columns, view.rows, view.across,
                         view.down,  view.type,    view.unit, view.is_conjugated != conjugates};
}

static inline struct view view_part(struct view view, int64_t row, int64_t rows, int64_t column,
                                    int64_t columns)
{
    view.start = view.start ? view_at(&view, row, column) : NULL;
    view.rows = rows;
    view.columns = columns;
    return view;
}

static inline double complex view_get(const struct view *view, int64_t row, int64_t column)
{
    const void *at = view_at(view, row, column);
    double complex value = view->type == CUDA_R_32F   ? *(const float *)at
                           : view->type == CUDA_R_64F ? *(const double *)at
                                                      : numbers_get(at, view->type);
    return view->is_conjugated ? conj(value) : value;
}

static inline void view_set(const struct view *view, int64_t row, int64_t column,
                            double complex value)
{
    void *at = view_at(view, row, column);
    if (view->type == CUDA_R_32F)
        *(float *)at = (float)creal(value);
    else
        numbers_set(at, view->type, value);
}

/* A real factor must not let an infinity in one part make a NaN of the other. */
static inline double complex view_times(double complex factor, double complex value)
{
    return cimag(factor) == 0 ? creal(factor) * value : factor * value;
}

#endif
