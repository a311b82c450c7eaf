/* Running a planned task on the software device, whose addresses are the host's. Any thread. */
#ifndef KERF_LIBS_BLAS_COMPUTE_RUN_H
#define KERF_LIBS_BLAS_COMPUTE_RUN_H

#include "base/macros.h"
#include "cuda/native.h"
#include "libs/blas/compute/view.h"
#include "libs/blas/task.h"

enum {
    /* A run has one buffer for each role, and these for its routine. */
    RUN_SCRATCH = BLAS_ROLES,
    RUN_MORE_SCRATCH, /* which run_multiply uses too */
    RUN_BUFFERS
};

/* One of a task's batch. */
struct run {
    const struct blas_task *task;
    const struct native_device *device;
    char letter; /* of the working type */
    /* 1 where the routine has none. */
    double complex alpha, beta;
    /*
     * Each operand as the program has it, and as the routine gets it: unless it is raw, that is in
     * the working type, and a vector has no gaps. All have been checked.
     */
    struct view given[BLAS_ROLES], views[BLAS_ROLES];
    void *buffers[RUN_BUFFERS];
    size_t buffer_sizes[RUN_BUFFERS];
};

/* Returns false after a message. */
typedef bool run_routine(struct run *run);

/* Such a task must not be run. */
bool run_is_too_large(const struct blas_task *task);

/* The arguments are a task. One that is all on the host needs no device. */
native_function run_task;

/* A dense matrix that lasts until the buffer's next use. Its start is NULL after a message. */
struct view run_buffer(struct run *run, int buffer, int64_t rows, int64_t columns, int type);

/* Each file's routines, and NULL for the others. */
extern run_routine *const vector_routines[BLAS_ROUTINES],
    *const rotation_routines[BLAS_ROUTINES], *const direct_routines[BLAS_ROUTINES],
                                                 *const product_routines[BLAS_ROUTINES],
                                                     *const element_routines[BLAS_ROUTINES],
                                                         *const factor_routines[BLAS_ROUTINES],
                                                             *const matmul_routines[BLAS_ROUTINES];

/* products.c: d = alpha a b + beta d, in the working type. Without `a` it only scales. */
bool run_multiply(struct run *run, struct view d, double complex alpha, struct view a,
                  struct view b, double complex beta);

/* epilogue.c */
void run_epilogue(const struct run *run);

#endif
