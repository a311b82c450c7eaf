/*
 * One call of cuSOLVER as plain data. All the forms of a routine (its four types, 64-bit, batched,
 * Jacobi) make the same kind of task, and a routine's row says all else about it.
 */
#ifndef KERF_LIBS_SOLVER_TASK_H
#define KERF_LIBS_SOLVER_TASK_H

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"
#include "base/saturate.h"

struct solver_call;

enum solver_role {
    SOLVER_A,
    SOLVER_B,
    SOLVER_U,
    SOLVER_V,
    SOLVER_W, /* eigenvalues, singular values, or the factors of reflectors */
    SOLVER_PIVOTS,
    SOLVER_ROLES
};

/* The distances are in elements. */
struct solver_operand {
    const void *address;
    int64_t leading;
    int64_t stride; /* to the next of a batch */
};

struct solver_task {
    const struct solver_routine *routine;
    int type;        /* a cudaDataType */
    int values_type; /* of W, for a routine that has a choice */
    int64_t m, n, k, nrhs;
    /* LAPACK's letters, or 0 for a value that has none. The jobs are for U and for V. */
    char uplo, trans, side, diag, job_u, job_v;
    int problem; /* which generalised eigenproblem, from 1 */
    bool has_wide_pivots;
    bool has_adjoint_v; /* V is stored as its conjugate transpose */
    bool is_truncated;  /* to k singular values, with A left as it is */

    bool is_batched;
    bool is_listed; /* each operand's address is that of a list of addresses */
    bool is_packed; /* a batch's operands follow each other, whatever their strides say */
    int64_t batch;

    struct solver_operand operands[SOLVER_ROLES];
    const void *work;
    int *info;
    double *residuals; /* on the host, so the call waits */
};

enum solver_access {
    SOLVER_READS,
    SOLVER_WRITES,
    SOLVER_WRITES_TRIANGLE, /* the one that uplo names */
};

/* An operand that a task does not have is empty. */
struct solver_shape {
    int64_t rows, columns;
    enum solver_access access;
    int type; /* a cudaDataType; ignored for pivots */
};

struct solver_routine {
    /* Fills in the shapes. Returns the name of a parameter that is wrong, or NULL. */
    const char *(*describe)(const struct solver_task *task, struct solver_shape *shapes);
    /* The elements of device workspace for one matrix, or NULL for none. It saturates. */
    uint64_t (*work_size)(const struct solver_task *task);
    /* Does one matrix, unless A or all results are empty. False after a message. */
    bool (*compute)(struct solver_call *call);
    bool has_one_info; /* for a whole batch */
};

extern const struct solver_routine solver_potrf, solver_potrs, solver_potri, solver_trtri,
    solver_getrf, solver_getrs, solver_sytrf, solver_sytrs, solver_geqrf, solver_orgqr,
    solver_ormqr, solver_syevd, solver_sygvd, solver_geev, solver_gesvd;

/*
 * Elements that must be readable behind an array. OpenBLAS 0.3.21's complex gemv loads one more
 * of its vector than there is, and where that vector is a row, this lies a whole column on.
 */
static inline uint64_t solver_slack(const struct solver_task *task)
{
    return max_u64(task->m, task->n);
}

static inline uint64_t solver_work_size(const struct solver_task *task)
{
    return task->routine->work_size && task->n
               ? size_add(task->routine->work_size(task), solver_slack(task))
               : 0;
}

#endif
