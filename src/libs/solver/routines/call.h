/*
 * What a routine gets for one matrix of a task: operands that have been checked, and sizes as
 * LAPACK takes them. LAPACK's indexes never lie in device memory, where the program could change
 * them.
 */
#ifndef KERF_LIBS_SOLVER_ROUTINES_CALL_H
#define KERF_LIBS_SOLVER_ROUTINES_CALL_H

#include "libs/numbers/numbers.h"
#include "libs/openblas/openblas.h"
#include "libs/solver/task.h"

enum {
    /* No blocked routine of LAPACK takes more columns at a time. */
    SOLVER_BLOCK = 64,
    SOLVER_SCRATCH_MAX = 8,
};

struct solver_matrix {
    char *start; /* NULL where the task has none */
    int rows, columns, leading, type;
};

struct solver_call {
    const struct solver_task *task;
    char letter;
    int m, n, k, nrhs;
    struct solver_matrix a, b, u, v, w;
    int *pivots; /* a copy, or NULL where the program wants none */
    char *work;
    int info;
    double residual;
    void *scratch[SOLVER_SCRATCH_MAX];
};

/* Calls a routine in the call's type. */
#define LAPACK(...) OPENBLAS(call->letter, __VA_ARGS__)
/* The two arguments that stand for a matrix, and for its part from a row and a column on. */
#define MATRIX(matrix) (matrix).start, &(matrix).leading
#define CORNER(matrix, row, column) solver_at(&(matrix), row, column), &(matrix).leading
#define INTEGER(value) (&(int){value})
#define NUMBER(value) solver_number(&(double _Complex){0}, call->a.type, value)
/* For `describe`. A parameter has its name in the list of an entry point. */
#define DEMAND(condition, parameter)                                                               \
    if (!(condition))                                                                              \
    return #parameter

static inline char *solver_at(const struct solver_matrix *matrix, int64_t row, int64_t column)
{
    return matrix->start + (row + column * matrix->leading) * numbers_size(matrix->type);
}

static inline double _Complex solver_get(const struct solver_matrix *matrix, int row, int column)
{
    return numbers_get(solver_at(matrix, row, column), matrix->type);
}

static inline void *solver_number(double _Complex *room, int type, double _Complex value)
{
    numbers_set(room, type, value);
    return room;
}

/* Host memory that lasts as long as the call, with slack behind it. NULL after a message. */
void *solver_scratch(struct solver_call *call, uint64_t count, unsigned unit);

/* Takes a dense matrix from the front of the workspace. */
struct solver_matrix solver_borrow(struct solver_call *call, int rows, int columns, int type);

/* `uplo` is 0 for the whole matrix. */
bool solver_is_finite(const struct solver_matrix *matrix, char uplo);

/*
 * For an iteration whose input is not finite, on which LAPACK may hang. Fills the matrices of
 * results with NaN, and reports that it did not converge.
 */
bool solver_give_up(struct solver_call *call, int info);

/* False, after a message. */
bool solver_bad_pivot(const struct solver_call *call, int index);

#endif
