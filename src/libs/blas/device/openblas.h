/* A task's arithmetic, by OpenBLAS, which is loaded on first use. Any thread. */
#ifndef KERF_LIBS_BLAS_DEVICE_OPENBLAS_H
#define KERF_LIBS_BLAS_DEVICE_OPENBLAS_H

#include "libs/blas/device/view.h"
#include "libs/blas/task.h"

/* False after a message. */
bool openblas_load(void);

/* All but the epilogue. The views, by role, are all floats or all doubles, and D holds C. */
void openblas_compute(const struct blas_task *task, const struct view *views, double alpha,
                      double beta);

#endif
