/* Running a task on the software device. Any thread. */
#ifndef KERF_LIBS_SOLVER_RUN_H
#define KERF_LIBS_SOLVER_RUN_H

#include <cuda.h>

#include "libs/solver/task.h"

/* The task is valid, and its routine has described it with these shapes. */
CUresult solver_queue(const struct solver_task *task, const struct solver_shape *shapes,
                      CUstream stream);

/* Only sets an `info` on the device. */
CUresult solver_queue_info(int *info, int value, CUstream stream);

#endif
