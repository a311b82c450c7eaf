/* From cuBLASLt's descriptors to a task, with its statuses. Any thread. */
#ifndef KERF_LIBS_BLAS_LT_PLAN_H
#define KERF_LIBS_BLAS_LT_PLAN_H

#include "libs/blas/lt/descriptors.h"
#include "libs/blas/task.h"

/* Both leave the addresses of the scalars and the matrices to the caller. */
enum blas_status lt_plan_product(struct blas_task *task, const struct lt_product *product,
                                 void *const addresses[LT_ADDRESSES]);
enum blas_status lt_plan_sum(struct blas_task *task, const struct lt_sum *sum);

/* The types are those of A, B, C and D. */
bool lt_types_fit(int compute, int scale_type, const int types[4]);

/* For extras.c, which plans a product's scales and its epilogue once the matrices are known. */
bool lt_is_narrow(int type);
enum blas_status lt_plan_extras(struct blas_task *task, const struct lt_product *product,
                                void *const addresses[LT_ADDRESSES]);

#endif
