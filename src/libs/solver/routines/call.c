#include "libs/solver/routines/call.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

#include "base/diag.h"
#include "base/saturate.h"

void *solver_scratch(struct solver_call *call, uint64_t count, unsigned unit)
{
    void **slot = call->scratch;
    while (*slot)
        slot++;
    *slot = malloc(size_multiply(count + solver_slack(call->task), unit));
    if (!*slot)
        diag("a cuSOLVER call failed: the host is out of memory");
    return *slot;
}

struct solver_matrix solver_borrow(struct solver_call *call, int rows, int columns, int type)
{
    struct solver_matrix matrix = {call->work, rows, columns, rows, type};
    call->work = solver_at(&matrix, 0, columns);
    return matrix;
}

bool solver_is_finite(const struct solver_matrix *matrix, char uplo)
{
    int64_t parts = numbers_is_complex(matrix->type) ? 2 : 1;
    bool is_double = numbers_part(matrix->type) == CUDA_R_64F, is_finite = true;
    for (int column = 0; column < matrix->columns; column++) {
        const void *start = solver_at(matrix, 0, column);
        int64_t end = parts * (uplo == 'U' ? column + 1 : matrix->rows);
        /* A Hermitian matrix's diagonal is taken as real, whatever it holds. */
        int64_t ignored = uplo && parts == 2 ? 2 * column + 1 : -1;
        for (int64_t i = uplo == 'L' ? parts * column : 0; i < end; i++)
            is_finite &=
                i == ignored || isfinite(is_double ? ((double *)start)[i] : ((float *)start)[i]);
    }
    return is_finite;
}

bool solver_give_up(struct solver_call *call, int info)
{
    const struct solver_matrix *results[] = {&call->u, &call->v, &call->w};
    for (size_t i = 0; i < ARRAY_SIZE(results); i++)
        for (int column = 0; results[i]->start && column < results[i]->columns; column++)
            for (int row = 0; row < results[i]->rows; row++)
                numbers_set(solver_at(results[i], row, column), results[i]->type, NAN + NAN * I);
    call->info = info;
    return true;
}

bool solver_bad_pivot(const struct solver_call *call, int index)
{
    diag("pivot %d of a cuSOLVER call is %d, which no factorisation of order %d gives; pass the "
         "pivots that came with the factors",
         index + 1, call->pivots[index], call->n);
    return false;
}
